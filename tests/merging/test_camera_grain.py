"""Finished pictures whose noise is as cameras leave it: a grain of about two pixels, and wide patches of colour."""

import cv2
import numpy as np
import pytest
from bursts import analysed, linear, psnr, scene

from burstcli import Camera, Frame
from burstcli.calibration import noise
from burstcli.merging import blotches, ghosts
from burstcli.simulation.shoot import Shoot, shoot_burst

SIZE, SIGMA = (192, 256), 0.015


def field(rng, width_px, channels):
    values = rng.standard_normal((*SIZE, channels), np.float32)
    values = cv2.GaussianBlur(values, (0, 0), width_px).reshape(values.shape) if width_px else values
    return values / values.std()


def jpegs(grain_px=0.6, mottle=0.5, count=6):
    smooth = cv2.GaussianBlur(scene(0, SIZE), (0, 0), 6)[..., 1:2] * np.float32([0.9, 1, 0.7])
    burst, rng, frames = shoot_burst(smooth, Shoot(count, layout="rgb", shot=0, read=0)), np.random.default_rng(0), []
    for index, clean in enumerate(burst.mosaics):
        patches = field(rng, 4, 3)
        noisy = clean + SIGMA * (field(rng, grain_px, 1) + mottle * (patches - patches.mean(2, keepdims=True)))
        counts = np.rint(noisy.clip(0, 1) * 65535).astype(np.uint16)
        frames.append(
            Frame(str(index), counts, "rgb", np.zeros(3), 65535, Camera(rendered=True, lossy=True), processed=True)
        )
    return frames, burst.truth


@pytest.mark.parametrize("count", [1, 6])
def test_a_wide_grain_counts_for_more_than_white_noise_of_its_strength(count):
    white, wide = (analysed(jpegs(width, 0, count)[0], quality="fast").noise.variance(0.2) for width in (0, 0.6))
    assert white == pytest.approx(SIGMA**2, rel=0.35)
    assert wide > 1.4 * white


@pytest.mark.parametrize(
    ("module", "constant", "quality"),
    [(noise, "MOST_GRAIN", "fast"), (blotches, "LOSSY_MOTTLE", "fast"), (ghosts, "RENDERED_MOTTLE", "standard")],
)
def test_each_allowance_for_such_noise_gives_a_cleaner_picture(monkeypatch, module, constant, quality):
    frames, truth = jpegs()
    allowed = psnr(linear(frames, quality=quality), truth)
    monkeypatch.setattr(module, constant, 1)
    assert allowed > psnr(linear(frames, quality=quality), truth) + 0.2
