"""Clean JPEGs whose camera draws the same detail a little differently in each frame."""

from dataclasses import replace

import cv2
import numpy as np
import pytest
from bursts import analysed, linear, psnr, scene

from burstcli import Camera, Frame, analysis
from burstcli.calibration.scatter import scatter_map
from burstcli.registration.sampling import Samples
from burstcli.simulation.shoot import Shoot, shoot_burst

SIZE = (160, 224)


def jpegs(picture, scatter, changing=None):
    """`changing`: a part that shows other fine detail in each frame, as leaves do in wind."""
    burst, rng, frames = shoot_burst(picture, Shoot(6, layout="rgb", shot=0, read=0)), np.random.default_rng(0), []
    for index, clean in enumerate(burst.mosaics):
        detail = np.sqrt(cv2.GaussianBlur((clean - cv2.GaussianBlur(clean, (0, 0), 2)) ** 2, (0, 0), 3))
        grain = rng.standard_normal(clean.shape[:2], np.float32)[..., None]
        light = clean + grain * (scatter * detail + 0.002)
        if changing:
            light[changing] *= np.exp(cv2.GaussianBlur(grain, (0, 0), 1)[changing])[..., None]
        counts = np.rint(light.clip(0, 1) * 65535).astype(np.uint16)
        frames.append(Frame(str(index), counts, "rgb", np.zeros(3), 65535, Camera(rendered=True), processed=True))
    return frames, burst.truth


def bricks_under_a_plain_sky():
    texture = cv2.GaussianBlur(np.random.default_rng(1).standard_normal(SIZE, np.float32), (0, 0), 1.2)
    picture = (0.15 + 0.5 * scene(0, SIZE)) * np.exp(texture)[..., None]
    picture[:64] = np.linspace(0.1, 0.6, SIZE[1])[:, None]
    return picture


@pytest.mark.parametrize("quality", ["fast", "standard"])
def test_textured_parts_are_merged_and_not_left_to_the_reference(monkeypatch, quality):
    frames, truth = jpegs(bricks_under_a_plain_sky(), 0.35)
    allowed = psnr(linear(frames, quality=quality), truth)
    monkeypatch.setattr(analysis, "measure_scatter", lambda probes, noise: 0.0)
    assert allowed > psnr(linear(frames, quality=quality), truth) + 1


def test_frames_that_agree_get_no_allowance_even_if_a_part_moves():
    frames, _ = jpegs(bricks_under_a_plain_sky(), 0, np.s_[64:, :100])
    assert analysed(frames, quality="fast", reference=0).scatter == 0


def test_a_crop_of_leaves_in_wind_has_the_whole_frames_noise():
    frames, _ = jpegs(cv2.resize(scene(0, SIZE), (1000, 500)), 0, np.s_[:, :450])
    whole, cropped = (analysed(frames, quality="fast", crop=crop).noise for crop in (None, (50, 200, 100, 100)))
    assert cropped.variance(0.2) == pytest.approx(whole.variance(0.2), rel=0.1)


def test_leaves_that_fill_the_frame_cannot_be_noisier_than_its_iso_allows():
    leaves = np.exp(4 * cv2.GaussianBlur(np.random.default_rng(1).standard_normal(SIZE, np.float32), (0, 0), 1.2))
    frames, _ = jpegs(np.dstack([0.1 * leaves] * 3), 0, np.s_[:, :])
    unstated, stated = (
        analysed([replace(frame, iso=iso) for frame in frames], quality="fast", screen_frames=False).noise
        for iso in (None, 100)
    )
    assert stated.variance(0.15) < 3e-4 < unstated.variance(0.15) / 2


def test_the_dark_beside_a_lamp_gets_no_more_allowance_than_its_own_light_could_need():
    planes = np.full((1, 12, 16, 16), 0.01, np.float32)
    planes[:, :, 8] = 1
    allowance = scatter_map(Samples(planes, planes, planes[:, :2], planes[:, :1]), 0.3)[0, :, 8]
    assert allowance[7] < 0.01**2 < allowance[8]
