import pytest
import torch
from registered_bursts import NOISE, camera, noisy_burst

from burstcli.models import layers
from burstcli.models.floor import stated_colours
from burstcli.models.lean.network import USUAL_GAIN, white_balance
from burstcli.training import TrainingOptions
from burstcli.training.start import seeded_network, starting_network
from burstcli.weights import load_weights, oldest_format, save_weights

TO_SRGB = (1.3 * torch.eye(3) - 0.1) * torch.tensor([2.0, 1.0, 1.5])


def network(planes=4):
    return seeded_network("lean", {"planes": planes, "widths": (48, 16, 16), "depth": 1, "slots": 3}, 0)


@pytest.mark.parametrize("planes", [4, 12])
def test_inference_at_one_scale_gives_that_picture_of_training(monkeypatch, planes):
    lean, inputs = network(planes), (noisy_burst(planes), NOISE, camera(TO_SRGB))
    expected = lean(*inputs)
    monkeypatch.setattr(layers, "BAND_PIXELS", 150)
    with torch.inference_mode():
        for scale, wanted in zip((1, 2, 4), expected, strict=True):
            assert wanted.shape == (1, 3, 56 * scale, 72 * scale)
            assert torch.allclose(lean(*inputs, (scale,))[0], wanted, atol=1e-4)


@torch.no_grad()
def test_scaling_a_burst_with_its_noise_scales_the_picture():
    bright, dark = (
        network()(noisy_burst(light=light), NOISE * torch.tensor([light, light**2]), camera(TO_SRGB), (2,))[0]
        for light in (1.0, 0.01)
    )
    assert torch.allclose(100 * dark, bright, atol=2e-3)


def test_white_balance_comes_from_the_matrix_or_is_a_usual_sensors():
    def gains(to_srgb, planes):
        return white_balance(*stated_colours(camera(to_srgb), planes)[1:]).flatten().tolist()

    assert gains(TO_SRGB, 4) == pytest.approx([2, 1, 1.5])
    assert gains(torch.eye(3), 4) == pytest.approx([USUAL_GAIN, 1, USUAL_GAIN])
    assert gains(torch.eye(3), 12) == pytest.approx([1, 1, 1])


def test_an_rgb_network_starts_from_a_bayer_ones_layers(tmp_path):
    bayer = network()
    save_weights(bayer, tmp_path / "bayer")
    options = TrainingOptions(task="sr", data=tmp_path, output=tmp_path, weights=tmp_path / "bayer", rgb=True, seed=1)
    rgb = starting_network(options)
    assert rgb.config.planes == 12
    assert torch.equal(rgb.encode[0].first.weight, bayer.encode[0].first.weight)


@torch.no_grad()
def test_its_file_is_of_format_5_and_gives_the_same_picture(tmp_path):
    save_weights(network(), tmp_path / "lean")
    model, inputs = load_weights(tmp_path / "lean"), (noisy_burst(), NOISE, camera(TO_SRGB), (1,))
    assert (model.description.architecture, oldest_format(model.network)) == ("lean", "5")
    assert torch.equal(model.network(*inputs)[0], network()(*inputs)[0])
