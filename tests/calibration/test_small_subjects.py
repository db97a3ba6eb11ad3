"""A moon in a black sky, or a bird in a blue one: most of the frame says nothing about the subject."""

from dataclasses import replace
from functools import cache

import cv2
import numpy as np
import pytest
from bursts import analysed, scene

from burstcli.calibration.sharpness import BLURRED_SHARE
from burstcli.simulation.shoot import Shoot, shoot_burst

SHOT, READ = 1e-3, 4e-6
LARGE, SMALL = (1500, 2200), (700, 700)  # the first has its noise probed in places, and the second all over


@cache
def disc_burst(size, width, level, sky, reach_px=0):
    """The disc lies between the lattice's probes, and the frames show it up to `reach_px` apart."""
    side, rng = width + 32, np.random.default_rng(0)
    inside = np.hypot(*(np.indices((side, side)) - side / 2)) < width / 2
    surface = cv2.GaussianBlur(scene(0, (side, side))[..., 1], (0, 0), 3)
    disc = np.where(inside, level * (0.7 + surface), sky).astype(np.float32)
    burst = shoot_burst(np.dstack([disc] * 3), Shoot(4, roll_deg=0, shot=0, read=0))
    mosaics = np.full((4, *size), sky, np.float32)
    for mosaic, view in zip(mosaics, burst.mosaics, strict=True):
        top, left = (np.subtract(size, side) // 2 + rng.integers(-reach_px, reach_px + 1, 2)) // 2 * 2
        mosaic[top : top + side, left : left + side] = view
    mosaics += rng.standard_normal(mosaics.shape, np.float32) * np.sqrt(SHOT * mosaics.clip(0) + READ)
    return replace(burst, mosaics=mosaics).as_frames()


@pytest.mark.parametrize(
    ("size", "width", "level", "sky"),
    [(LARGE, 200, 0.3, 0), (LARGE, 400, 0.3, 0), (SMALL, 120, 0.3, 0), (LARGE, 60, 0.05, 0.4), (LARGE, 240, 0.2, 2)],
    ids=["small moon", "moon", "moon in a small frame", "bird", "on burnt-out white"],
)
def test_the_subjects_own_noise_is_found(size, width, level, sky):
    found = analysed(disc_burst(size, width, level, sky), quality="fast").noise
    assert found.variance(level) == pytest.approx(SHOT * level + READ, rel=0.4)


@pytest.mark.parametrize("width", [80, 300])
def test_a_wandering_moon_seems_neither_to_turn_nor_to_fade_nor_to_blur(width):
    reports = analysed(disc_burst(LARGE, width, 0.3, 0, 150), quality="fast", reference=0).report.frames
    assert max(abs(np.radians(report.roll_deg)) for report in reports) * width < 0.5  # pixels across the disc
    assert max(abs(report.exposure_ev) for report in reports) < 0.025
    assert min(report.sharpness for report in reports) > 2 * BLURRED_SHARE
