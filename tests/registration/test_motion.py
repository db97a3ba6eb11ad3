"""Scenes that are not rigid."""

import cv2
import numpy as np
import pytest
from bursts import analysed, linear, psnr, scene, shoot

from burstcli import Frame, burst
from burstcli.registration.flow import Flow
from burstcli.scene import Window

SIZE = (320, 384)
NOISY = {"shot": 4e-3, "read": 5e-5}


@pytest.fixture(params=["small", "large"])
def any_size(request, monkeypatch):
    if request.param == "large":
        monkeypatch.setattr(burst, "LARGE_FRAME", 0)


def grey_frames(*pictures):
    noise = np.random.default_rng(0).normal(0, 0.005, (len(pictures), *pictures[0].shape))
    return [Frame(str(i), pixels, "grey", np.zeros(1), 1) for i, pixels in enumerate(pictures + noise)]


def flow_px(frames):
    found = analysed(frames, reference=0, screen_frames=False)
    return 2 * found.flow.dense(found.frames[0].whole)[1]


def with_subject(background, left, side=128):
    picture = background.copy()
    picture[100 : 100 + side, left : left + side] = scene(5, SIZE)[:side, :side, 1]
    return picture


def test_leaves_in_wind_merge_almost_as_well_as_still_ones(any_size):
    still, windy = (shoot(size=(192, 256), frames=5, sway_px=sway, **NOISY) for sway in (0, 2))
    assert psnr(linear(windy.as_frames()), windy.truth) > psnr(linear(still.as_frames()), still.truth) - 0.8


@pytest.mark.parametrize("step_px", [8, 14, 36])
def test_a_subject_is_followed_up_to_its_outline(step_px, any_size):
    background = scene(size=SIZE)[..., 1]
    x, y = flow_px(grey_frames(*(with_subject(background, left) for left in (100, 100 + step_px))))
    assert np.mean(np.hypot(x - step_px, y)[54:110, 54:110] < 0.5) > 0.9
    assert np.mean(np.hypot(x, y)[54:110, 20:46] < 0.5) > 0.9


def test_a_rigid_scene_is_neither_searched_nor_refined(monkeypatch):
    monkeypatch.setattr(burst, "LARGE_FRAME", 0)
    monkeypatch.delattr(cv2, "DISOpticalFlow")
    assert analysed(shoot(size=SIZE, frames=3, **NOISY).as_frames()).flow.cell == 8


def test_refining_in_patches_leaves_no_seams(monkeypatch):
    monkeypatch.setattr(burst, "LARGE_FRAME", 0)
    frames = shoot(size=SIZE, frames=2, sway_px=2, shift_px=30).as_frames()
    whole = flow_px(frames)
    monkeypatch.setattr("burstcli.registration.refining.PATCH", 8)
    assert np.percentile(np.abs(flow_px(frames) - whole), 90) < 0.1


@pytest.mark.parametrize("size", [(34, 900), (900, 34), (66, 1400), (1400, 66), (70, 70), (131, 77)])
def test_frames_of_any_shape_can_be_searched(size, any_size, monkeypatch):
    monkeypatch.setattr("burstcli.registration.rematching.FEWEST_LOST", 0)
    flow = flow_px(shoot(size=size, frames=2, sway_px=5).as_frames())
    assert np.isfinite(flow).all() and flow.any()


def test_flow_is_interpolated_along_slopes_but_not_across_outlines():
    grid = np.zeros((1, 2, 12, 12), np.float32)
    grid[0, 0] = 0.4 * np.arange(12)
    window = Window(0, 0, 48, 48)
    assert np.allclose(np.diff(Flow(grid, 8).dense(window)[0, 0]), 0.05, atol=1e-5)
    grid[0, 0] = 20 * (np.arange(12) >= 6)
    assert set(Flow(grid, 8).dense(window)[0, 0].ravel()) == {0, 20}
