"""Colour noise that is wider than the networks can see."""

import cv2
import numpy as np
import pytest
from bursts import linear

from burstcli import pipeline
from burstcli.calibration.noise import Noise
from burstcli.merging.blotches import blotching_noise, without_blotches
from burstcli.merging.tiling import split
from burstcli.scene import Patch, Window
from burstcli.simulation.shoot import Shoot, shoot_burst

NOISE, FRAMES = Noise(1.5e-3, 8e-6), 8
HEIGHT, WIDTH = 256, 320


def shaded(colour=(0.6, 1.0, 0.7)):
    return (np.linspace(0.002, 0.004, WIDTH)[:, None] * colour * np.ones((HEIGHT, 1, 1))).astype(np.float32)


def blotchy(picture):
    waves = cv2.GaussianBlur(np.random.default_rng(0).normal(size=picture.shape).astype(np.float32), (0, 0), 8)
    return picture + 4e-5 * waves / waves.std()


def evened(picture, side=1000, scale=1):
    picture = picture.copy()
    tiles = [tile.times(2 * scale) for tile in split(Window(0, 0, WIDTH // 2, HEIGHT // 2), side)]
    patches = (Patch(tile.left, tile.top, picture[tile.slices].copy()) for tile in tiles)
    frames_used = np.full((HEIGHT // 8, WIDTH // 8), FRAMES, np.float32)
    result = np.full_like(picture, np.nan)
    for left, top, pixels in without_blotches(patches, frames_used, NOISE, 8 * scale):
        result[top : top + pixels.shape[0], left : left + pixels.shape[1]] = pixels
    return result


def colour_error(picture, truth):
    error = picture - truth
    return cv2.blur(error[..., ::2] - error[..., 1:2], (16, 16)).std()


def test_blotches_fade_and_brightness_stays():
    truth = shaded()
    before = blotchy(truth)
    after = evened(before)
    assert colour_error(after, truth) < 0.6 * colour_error(before, truth)
    assert (after - before) @ (0.25, 0.5, 0.25) == pytest.approx(0, abs=1e-8)


@pytest.mark.parametrize(("step", "most_lost"), [(0.2, 0.2), (0.6, 0.02)])  # the first is about one block's noise
def test_a_patch_of_another_colour_is_kept_and_does_not_spread(step, most_lost):
    truth = shaded()
    truth[96:144, 128:176] *= 1 + step * np.float32([1, -0.125, -0.5])  # as bright as its surroundings
    assert np.abs(evened(truth) / truth - 1).max() < most_lost * step


@pytest.mark.parametrize("scale", [1, 2])
@pytest.mark.parametrize("side", [16, 60])
def test_tiles_do_not_show(side, scale):
    picture = cv2.resize(blotchy(shaded()), None, fx=scale, fy=scale)
    assert np.abs(evened(picture, side, scale) - evened(picture, scale=scale)).max() < 1e-7


def test_black_and_blinding_light_stay_finite_and_black():
    picture = np.zeros((HEIGHT, WIDTH, 3), np.float32)
    picture[100:108, 100:108] = 16
    picture[200:] = -1e-4
    assert np.abs(evened(picture) - picture).max() < 2e-5


def test_only_heavy_noise_is_treated():
    noises = np.tile(np.float32(NOISE), (FRAMES, 1))
    assert blotching_noise(noises, shaded(), lossy=False) == pytest.approx(NOISE)
    assert blotching_noise(noises, 50 * shaded(), lossy=False) is None
    assert blotching_noise(noises, 50 * shaded(), lossy=True) is not None


@pytest.mark.parametrize("quality", ["fast", "standard"])
def test_a_dark_wall_comes_out_more_even(monkeypatch, quality):
    burst = shoot_burst(shaded(), Shoot(4, shot=NOISE.shot, read=NOISE.read))
    treated = linear(burst.as_frames(), quality=quality)
    monkeypatch.setattr(pipeline, "blotching_noise", lambda *_: None)
    plain = linear(burst.as_frames(), quality=quality)
    assert colour_error(treated, burst.truth) < 0.8 * colour_error(plain, burst.truth)
