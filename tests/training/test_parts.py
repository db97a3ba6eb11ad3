from dataclasses import replace
from pathlib import Path

import pytest
import torch
import torch.nn.functional as F
from photo_folders import photo_batch, write_photos

from burstcli.datasets import Sample
from burstcli.evaluation.interpolation import interpolate_frame
from burstcli.models.description import Description
from burstcli.training import TrainingOptions
from burstcli.training.losses import viewed_errors
from burstcli.training.optimisers import Descent, Muon
from burstcli.training.recorded import flipped
from burstcli.training.settings import settle
from burstcli.training.simulated import split_photos
from burstcli.training.team import Team

PAPER = Description("paper", "bayer", "camera", (4,), 14)
COMPACT = Description("compact", "bayer", "camera", (1, 2, 4), None)
ALONE, FOUR_GPUS = Team(0, 1, torch.device("cpu")), Team(0, 4, torch.device("cuda"))
OPTIONS = TrainingOptions(task="sr", data=Path("photos"), output=Path("run"))


def packed(picture):
    return F.pixel_unshuffle(picture, 2)[..., [0, 5, 6, 11], :, :]


def test_each_architecture_defaults_to_its_own_recipe():
    paper, compact = (
        settle(OPTIONS, PAPER, "photos", 46_839, FOUR_GPUS),
        settle(OPTIONS, COMPACT, "photos", 800, FOUR_GPUS),
    )
    assert (paper.steps, paper.batch, paper.side, paper.scale) == (300 * 46_839 // 4, 1, 48, 4)
    assert (compact.steps, compact.batch, compact.rate) == (38_000, 64, 0.007)
    assert settle(OPTIONS, COMPACT, "burstsr", 5405, ALONE).scale == 4
    assert settle(replace(OPTIONS, epochs=3), COMPACT, "photos", 800, ALONE).steps == 300

    cosine, ramp = Descent(torch.nn.Conv2d(1, 16, 1), True, paper), Descent(torch.nn.Conv2d(1, 16, 1), False, compact)
    assert [cosine.rate(share * paper.steps) for share in (0, 0.5, 1)] == pytest.approx([1e-4, 5.05e-5, 1e-6])
    assert [ramp.rate(step) for step in (99, 5000, 23_750, 38_000)] == pytest.approx([0.0035, 0.007, 0.0035, 0])


def test_muon_moves_equally_along_strong_and_weak_directions():
    weight = torch.zeros(16, 4, 3, 3)
    weight.grad = torch.randn(weight.shape, generator=torch.Generator().manual_seed(0))
    weight.grad *= torch.logspace(0, -1.5, 16).view(-1, 1, 1, 1)
    optimiser = Muon([weight])
    optimiser.param_groups[0]["lr"] = 1.0
    optimiser.step()
    values = torch.linalg.svdvals(weight.flatten(1))
    assert values.min() > 0.6 and values.max() < 1.25 and (weight * weight.grad).sum() < 0


def test_gradients_that_are_not_finite_change_nothing():
    network = torch.nn.Conv2d(1, 16, 1)
    before, descent = network.weight.clone(), Descent(network, False, settle(OPTIONS, COMPACT, "photos", 9, ALONE))
    network(torch.full((1, 1, 2, 2), torch.nan)).sum().backward()
    descent.set_rate(500)
    assert not descent.descend() and torch.equal(network.weight, before) and network.weight.grad is None


def test_errors_count_as_a_viewer_sees_them():
    vivid = torch.tensor([[[1.9, -0.7, -0.2], [-0.3, 1.6, -0.3], [0.0, -0.6, 1.6]]])

    def seen(offset, matrix=vivid, level=0.1):
        target = torch.full((1, 3, 8, 8), level)
        return float(viewed_errors({1: target + torch.tensor(offset).view(3, 1, 1)}, {1: target}, matrix)[1])

    grey, tint = [0.01, 0.01, 0.01], [0.01, -0.01, 0.01]
    assert seen([0.0] * 3) == 0
    assert seen(tint, torch.eye(3)[None]) == pytest.approx(seen(grey), rel=0.01)
    assert seen(tint) > 1.5 * seen(grey)
    assert seen(grey, 3 * vivid) == pytest.approx(seen(grey))
    assert seen(grey, level=0.02) > 3 * seen(grey)


@pytest.mark.parametrize("axis", [-1, -2])
def test_a_flip_keeps_the_bayer_phase_and_the_targets_place(axis):
    target = photo_batch(1, 32, grain=4)[0] / 255
    sample = flipped(Sample("", packed(F.avg_pool2d(target, 4))[None], target), axis)
    assert torch.allclose(sample.frames[0], packed(F.avg_pool2d(sample.target, 4)))
    assert torch.equal(sample.target.narrow(axis, 0, 28), target.flip(axis).narrow(axis, 4, 28))


def test_interpolation_is_exact_on_a_ramp():
    def ramp(count, step, shift=0.0):
        return ((torch.arange(count) + 0.5) * step - shift).expand(1, 3, count, count)

    picture = interpolate_frame(packed(ramp(16, 1.0, 0.375)), 4, torch.full((1, 2), 0.375))
    assert torch.allclose(picture[..., 12:-12], ramp(64, 0.25)[..., 12:-12], atol=1e-4)


def test_held_out_photographs_are_never_trained_on(tmp_path):
    write_photos(tmp_path / "a", 32, side=8)
    training, kept = split_photos(tmp_path, None)
    assert (len(training), len(kept), len({*training, *kept})) == (30, 2, 32)
    training, kept = split_photos(tmp_path, write_photos(tmp_path / "b", 3, side=8))
    assert {path.parent.name for path in training} == {"a"} and len(kept) == 3
