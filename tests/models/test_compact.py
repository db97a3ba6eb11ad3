"""CPU inference takes its own route through the compact network: bands, strips, folded layers and matrix products."""

import pytest
import torch
import torch.nn.functional as F
from registered_bursts import NOISE, camera, noisy_burst

from burstcli.merging.engine import BUNDLED
from burstcli.models import floor, layers
from burstcli.models.compact import polishing
from burstcli.models.compact.equalising import Equaliser
from burstcli.weights import load_weights


def bundled(name, planes):
    """The network, and its inputs."""
    network = load_weights(BUNDLED / f"{name}.safetensors").network.requires_grad_()
    return network, (noisy_burst(planes), NOISE, camera(1.3 * torch.eye(3) - 0.1))


@pytest.mark.parametrize("bf16, error", [(False, 1e-5), (True, 2e-3)])
@pytest.mark.parametrize("name, planes", [("bayer", 4), ("rgb", 12)])
def test_inference_gives_the_pictures_of_training(monkeypatch, name, planes, bf16, error):
    network, inputs = bundled(name, planes)
    expected = network(*inputs)
    assert expected[0].requires_grad
    monkeypatch.setattr(layers, "BAND_PIXELS", 250)
    monkeypatch.setattr(layers, "STRIP_PIXELS", 400)
    with torch.inference_mode(), torch.autocast("cpu", torch.bfloat16, enabled=bf16):
        pictures = network(*inputs)
    for picture, wanted in zip(pictures, expected, strict=True):
        assert (picture - wanted).square().mean().sqrt() < error


@pytest.mark.parametrize("scale", [1, 2])
def test_folded_layers_give_every_pixel_of_the_plain_ones(monkeypatch, scale):
    network, inputs = bundled("bayer", 4)
    (expected,) = network(*inputs, (scale,))
    monkeypatch.setattr(layers, "STRIP_PIXELS", 400)
    with torch.inference_mode():
        (picture,) = network(*inputs, (scale,))
    assert (picture - expected).abs().max() < 1e-4


@pytest.mark.parametrize(
    "ours, theirs",
    [
        (polishing.asinh, torch.asinh),
        (floor.softplus, F.softplus),
        (lambda x: floor.inverse(x[:, 0, :3, :3].tanh()), lambda x: x[:, 0, :3, :3].tanh().inverse()),
        (lambda x: layers.box_mean(x, 2, 2), lambda x: F.avg_pool2d(x, 2)),
        (lambda x: layers.window_mean(x, 5), lambda x: F.avg_pool2d(x, 5, 1, 2, count_include_pad=False)),
    ],
)
def test_faster_operations_equal_pytorchs(ours, theirs):
    x = torch.randn(2, 3, 8, 12, generator=torch.Generator().manual_seed(0)) ** 5
    assert torch.allclose(ours(x), theirs(x), rtol=1e-5, atol=1e-5)


@pytest.mark.parametrize(
    "operation", [layers.blur, lambda x: torch.cat(layers.slopes(x)), lambda x: layers.mix_colours(x[:, 0, :3, :3], x)]
)
def test_compiled_operations_equal_plain_ones(monkeypatch, operation):
    x = torch.randn(2, 3, 8, 12, generator=torch.Generator().manual_seed(0))
    plain = operation(x)
    monkeypatch.setattr(torch.compiler, "is_compiling", lambda: True)
    assert torch.allclose(operation(x), plain, atol=1e-5)


@pytest.mark.parametrize("scale", [1, 2])
def test_the_equaliser_keeps_flat_colours_and_ignores_exposure(scale):
    generator = torch.Generator().manual_seed(0)
    equaliser, features = Equaliser(4), 100 * torch.randn(1, 4, 4, 6, generator=generator)
    light = torch.randn(1, 3, 8 * scale, 12 * scale, generator=generator) + 1
    unit = torch.full_like(light[:, :1], 0.1)
    change = equaliser(features, light, unit, scale)
    assert change.std() > 0.01
    assert torch.allclose(equaliser(features, light / 50, unit / 50, scale), change / 50, atol=1e-6)
    flat = torch.tensor([0.5, 0.1, -0.04]).view(1, 3, 1, 1).expand_as(light)
    assert equaliser(features, flat, unit, scale).abs().max() < 1e-5
