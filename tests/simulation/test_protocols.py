import math

import cv2
import numpy as np
import pytest
import torch
import torch.nn.functional as F
from photo_folders import photo_batch

from burstcli.models.layers import mix_colours
from burstcli.models.registered import warp
from burstcli.simulation import DENOISING_GAINS, Denoising, LowLight, SyntheticBurst, protocols, render
from burstcli.simulation.motion import true_flow


def simulate(protocol, count=3, grain=12):
    photos = photo_batch(count, protocol.photo_px, grain)
    return photos, protocol.simulate(photos, torch.Generator().manual_seed(0))


@pytest.fixture
def noiseless(monkeypatch):
    monkeypatch.setattr(protocols, "add_noise", lambda frames, *_: frames)


@pytest.mark.parametrize("scale", [2, 4, 8])
def test_the_base_frame_is_what_opencv_makes_of_the_truth(scale, noiseless):
    _, bursts = simulate(SyntheticBurst(scale, side=8, frames=2), 1)
    assert bursts.truth.shape == (1, 3, 16 * scale, 16 * scale)
    truth = (bursts.truth[0].permute(1, 2, 0).numpy() * 255).astype(np.uint8)
    shift = scale / 2 - 0.5
    moved = cv2.warpAffine(truth, np.float32([[1, 0, shift], [0, 1, shift]]), truth.shape[:2])
    small = torch.from_numpy(cv2.resize(moved, (16, 16))).permute(2, 0, 1) / 255
    error = (bursts.frames[0, 0] - F.pixel_unshuffle(small, 2)[[0, 5, 6, 11]])[:, 1:, 1:]
    assert error.abs().mean() < 0.5 / 255


def test_true_flow_brings_every_frame_onto_the_truth(noiseless):
    _, bursts = simulate(SyntheticBurst(side=16, frames=5), grain=64)
    aligned = warp(bursts.frames, true_flow(bursts.motion, (32, 32))).smooth[..., 4:-4, 4:-4]
    cells = F.pixel_unshuffle(F.avg_pool2d(bursts.truth, 4), 2)[:, None, [0, 5, 6, 11], 4:-4, 4:-4]
    assert (aligned - cells).abs().mean() < 0.1 * (bursts.frames[..., 4:-4, 4:-4] - cells).abs().mean()
    assert bursts.motion.shift.abs().max() <= 6 and bursts.motion.roll.abs().max() <= math.radians(1)


def test_the_truth_renders_to_the_photograph():
    photos, bursts = simulate(SyntheticBurst(side=8, frames=2))
    assert (render(bursts.truth, bursts.camera_to_srgb) - photos[..., 24:-24, 24:-24] / 255).abs().mean() < 0.002
    assert bursts.frames.min() >= 0 and bursts.frames.max() <= 1


def test_low_light_frames_are_the_finished_truth_in_camera_colours(noiseless):
    photos, bursts = simulate(LowLight(side=8))
    assert bursts.frames.shape == (3, 8, 4, 8, 8)
    assert (bursts.truth - F.avg_pool2d(photos / 255, 2)[..., 2:-2, 2:-2]).abs().mean() < 0.005
    linear = (0.5 - torch.sin(torch.asin(1 - 2 * bursts.truth) / 3)) ** 2.2
    cells = F.pixel_unshuffle(mix_colours(bursts.camera_to_srgb.inverse(), linear), 2)[:, [0, 5, 6, 11]]
    assert torch.allclose(bursts.frames[:, 0], cells, atol=1e-4)


@pytest.mark.parametrize("grey", [False, True])
@pytest.mark.parametrize("gain", [*DENOISING_GAINS, None])
def test_denoising_noise_is_as_stated(grey, gain):
    _, bursts = simulate(Denoising(grey, gain, side=32, frames=2))
    assert bursts.frames.shape == (3, 2, 1 if grey else 3, 32, 32)
    shot, read = bursts.noise[..., None, None, None].unbind(1)
    assert ((bursts.frames[:, 0] - bursts.truth) / (shot * bursts.truth + read).sqrt()).std() == pytest.approx(
        1, abs=0.05
    )
    assert (bursts.truth.amax((1, 2, 3)) <= bursts.white_level).all()
    if gain == 4:
        assert bursts.noise[0].tolist() == pytest.approx([10**-1.8, 10**-2.8])
