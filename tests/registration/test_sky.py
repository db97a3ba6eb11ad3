"""Stars that drift over a still land."""

from dataclasses import replace
from functools import cache

import cv2
import numpy as np
import pytest
from bursts import analysed, linear, psnr, scene, with_pixels
from night_skies import night

from burstcli import Options, analysis, merge_frames
from burstcli.simulation.shoot import Shoot, shoot_burst

night = cache(night)


def shown(picture):
    return (16 * picture).clip(0, 1) ** (1 / 2.2)


def well_inside(mask, margin=20):
    return cv2.erode(mask.astype(np.uint8), np.ones((2 * margin + 1,) * 2)) > 0


def misses_px(burst, found, index):
    """How far the flow to frame `index` is off at each star that is well inside the sky."""
    start, end = burst.places[len(burst.frames) // 2], burst.places[int(found.frames[index].name[-2:])]
    height, width = burst.sky.shape
    inside = (start.real > 0) & (start.real < width - 1) & (start.imag > 0) & (start.imag < height - 1)
    points, shifts = np.column_stack([start.real, start.imag])[inside].astype(int), (end - start)[inside]
    flow = found.flow.at(points // 2)[index] @ (2, 2j)
    return np.abs(flow - shifts)[well_inside(burst.sky)[points[:, 1], points[:, 0]]]


@pytest.mark.parametrize(
    "how", [{}, {"drift_px": 0.7}, {"drift_px": 12}, {"pole": (0.1, -0.2, 1)}, {"count": 2}, {"horizon": 2, "seed": 1}]
)
def test_every_star_is_followed(how):
    burst = night(**how)
    found = analysed(burst.frames, reference=len(burst.frames) // 2, quality="fast")
    for index in range(1, len(burst.frames)):
        assert np.quantile(misses_px(burst, found, index), 0.9) < 0.6


@pytest.mark.parametrize("land", [0.003, 0.5])
def test_the_land_stands_still_and_is_not_sky(land):
    burst = night(land=land, horizon=0.8)
    flow = analysed(burst.frames, reference=3, quality="fast").flow
    mask = cv2.resize(flow.sky.mask.astype(np.uint8), burst.sky.shape[::-1], interpolation=cv2.INTER_NEAREST) > 0
    assert mask[well_inside(burst.sky)].mean() > 0.97
    assert not mask[well_inside(~burst.sky, 1)].any()
    assert np.abs(flow.at(np.argwhere(~burst.sky)[::50, ::-1] // 2)).mean() < 0.1


@pytest.mark.parametrize(("quality", "size"), [("fast", (384, 512)), ("standard", (256, 320))])
def test_the_sky_gains_and_the_land_loses_nothing(monkeypatch, quality, size):
    burst = night(size, stars=400, drift_px=6)
    followed = shown(linear(burst.frames, quality=quality, reference=3))
    monkeypatch.setattr(analysis, "find_sky", lambda frames: None)
    plain, truth = shown(linear(burst.frames, quality=quality, reference=3)), shown(burst.truth)
    for part, gain in ((burst.sky, 2), (~burst.sky, -0.1)):
        assert psnr(followed[part], truth[part], 0) > psnr(plain[part], truth[part], 0) + gain


def test_a_crop_with_few_stars_shows_what_the_whole_does():
    frames = night().frames
    whole, part = (linear(frames, quality="fast", reference=3, crop=crop) for crop in (None, (300, 160, 64, 64)))
    assert psnr(shown(part), shown(whole[160:224, 300:364])) > 48


def test_a_frame_without_stars_gives_the_sky_nothing():
    burst = night()
    frames = list(burst.frames)
    frames[0] = with_pixels(frames[0], night(stars=0).frames[0].pixels)
    sky = analysed(frames, reference=3, quality="fast", screen_frames=False).flow.sky
    assert sorted(sky.followed) == [False] + [True] * 6


@pytest.mark.parametrize("count", [2, 6])
def test_a_handheld_burst_under_stars_is_registered_as_a_whole(count):
    burst = shoot_burst(
        np.vstack([night().truth[:250], 0.02 * scene(size=(134, 512))]), Shoot(count, 12, shot=5e-4, read=1e-6)
    )
    assert analysed(burst.as_frames(), reference=0, quality="fast").flow.sky is None


def test_short_exposures_are_not_searched_for_stars():
    frames = [replace(frame, exposure=1600 / 30 / 4, iso=1600, f_number=2) for frame in night().frames]
    assert analysed(frames, quality="fast").flow.sky is None


def test_banding_does_not_make_several_scenes_of_one_sky():
    rng, size = np.random.default_rng(0), (384, 512)
    frames = [
        with_pixels(frame, frame.pixels + cv2.resize(rng.normal(0, 12, (48, 1)) + rng.normal(0, 12, 64), size[::-1]))
        for frame in night(horizon=2, stars=400).frames
    ]
    assert analysed(frames, quality="fast").report.frames_used == 7


def test_two_different_skies_share_no_drift():
    frames = [night(horizon=2, seed=seed).frames[3] for seed in (1, 2)]
    assert analysed(frames, quality="fast", screen_frames=False).flow.sky is None


def test_lowlight_keeps_a_starry_sky_dark():
    burst = night(land=0.001)
    picture = merge_frames("lowlight", burst.frames, Options(quality="fast")).pixels
    assert 40 < np.median(picture[burst.sky][:, 1]) < 90
