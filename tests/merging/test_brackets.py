"""Brackets that are wide, or went through a camera's tone curve."""

from dataclasses import replace

import cv2
import numpy as np
import pytest
from bursts import analysed, linear, psnr, scene

from burstcli import Camera, Frame, Options, merge_frames, pipeline
from burstcli.registration.registering import rungs
from burstcli.registration.sampling import Samples
from burstcli.scene import Window
from burstcli.simulation.shoot import Shoot, shoot_burst

SIZE = (160, 256)
DARKEST = np.s_[16:-16, -64:-16]


def dimming(stops):
    """Light that falls by that much from left to right."""
    return np.exp2(-stops * np.linspace(-0.1, 1.2, SIZE[1], dtype=np.float32).clip(0, 1))[:, None]


def bracket(stops, layout="RGGB", seed=0):
    how = Shoot(len(stops), 3, stops=stops, layout=layout, shot=2e-4, read=1e-6, seed=seed)
    return shoot_burst(scene(seed, SIZE) * dimming(max(stops) + 1), how)


def shadow_psnr(picture, burst, stops):
    return psnr(*((image / dimming(max(stops) + 1))[DARKEST] for image in (picture, burst.truth)), 0)


def as_jpegs(burst, contrast=1.4):
    """Through an S-curve, and rounded to 256 levels."""
    power = burst.mosaics.clip(0) ** contrast
    shown = power * (1 + 0.15) / (power + 0.15) if contrast > 1 else power
    counts = np.rint((np.rint(shown ** (1 / 2.2) * 255) / 255) ** 2.2 * 65535).astype(np.uint16)
    camera = Camera(rendered=True, lossy=True)
    return [Frame(str(i), pixels, "rgb", np.zeros(3), 65535, camera, processed=True) for i, pixels in enumerate(counts)]


@pytest.mark.parametrize("stated", [True, False])
@pytest.mark.parametrize("stops", [(0, 4, 8), (0, 2, 4, 6, 8), (4, 0, 8, 2, 6, 10)])
def test_every_frame_of_a_wide_bracket_is_used_at_its_exposure(stops, stated):
    frames = [frame if stated else replace(frame, exposure=None) for frame in bracket(stops).as_frames()]
    report = analysed(frames, quality="fast").report
    assert [frame.dropped for frame in report.frames] == [None] * len(stops)
    measured = np.array([frame.exposure_ev for frame in report.frames])
    assert measured - measured.min() == pytest.approx(stops, abs=0.1)


def test_the_brightest_frame_is_registered_in_shadows_that_the_reference_cannot_see():
    burst = bracket((0, 2, 4, 6, 8, 10))
    flow = 2 * analysed(burst.as_frames(), quality="fast", reference=0).flow.dense(Window(104, 16, 16, 48))[5]
    centre = np.array([224, 80, 1])
    assert np.hypot(*(flow.mean((1, 2)) - burst.motions[5] @ centre + centre[:2])) < 0.15


def test_only_a_wide_bracket_is_registered_in_rungs():
    assert rungs([1, 1, 1.1, 0.9]) == [[3, 1, 2]]
    assert rungs([1, 1, 64]) == [[1, 2]]
    assert rungs([1, 256, 4, 64, 16]) == [[2], [4], [3], [1]]


@pytest.mark.parametrize(("quality", "gain", "least"), [("fast", 0, 34.45), ("standard", 2, 37.4)])
def test_the_references_noise_stays_out_of_the_shadows(monkeypatch, quality, gain, least):
    stops = (0, 2, 4, 6, 8, 10)
    burst = bracket(stops)
    calmed = linear(burst.as_frames(), quality=quality)
    monkeypatch.setattr(pipeline.Calming, "of", lambda *_: None)
    plain = linear(burst.as_frames(), quality=quality)
    assert shadow_psnr(calmed, burst, stops) > max(shadow_psnr(plain, burst, stops) + gain, least)


def test_a_subject_that_only_the_reference_shows_is_kept():
    frames = bracket((0, 3, 6)).as_frames()
    frames[0].pixels[60:100, 190:230] += 1400
    assert linear(frames, quality="fast")[70:90, 200:220].mean() == pytest.approx(0.1, rel=0.15)


def test_calming_lets_no_bright_background_through_a_dark_subject():
    calming = pipeline.Calming.of(np.float32([[0, 1e-7], [0, 1e-11]]), processed=True)
    values = np.float32([1e-3, 0.1]).reshape(2, 1, 1, 1).repeat(16, 2).repeat(16, 3)
    calming.calm(Samples(values, values, np.zeros((2, 2, 16, 16)), np.ones((2, 1, 16, 16), np.float32)))
    assert values[0].max() < 1.5e-3


def test_a_tone_curve_is_undone_so_that_frames_differ_by_one_gain():
    found = analysed(as_jpegs(bracket((0, 2, 4), "rgb")), quality="fast")
    darker, brighter = (cv2.blur(frame.grey(), (15, 15)).mean(0) for frame in found.frames[:2])
    unclipped = brighter * found.frames[1].gain[1] < 0.3
    assert found.report.frames_used == 3 and unclipped.sum() > 60
    assert np.ptp(np.log2(brighter / darker)[unclipped][5:-5]) < 0.3


def test_a_bracket_of_jpegs_has_the_shadows_of_its_middle_frame_and_the_highlights_of_its_darkest():
    frames = as_jpegs(bracket((0, 2, 4), "rgb"))
    picture = merge_frames("denoise", frames, Options(quality="fast")).pixels
    darkest, middle = (255 * (frame.pixels / 65535) ** (1 / 2.2) for frame in frames[:2])
    assert picture[:, 100:200].mean() == pytest.approx(middle[:, 100:200].mean(), rel=0.1)
    recorded = (middle > 253) & (darkest < 215)
    assert recorded.sum() > 1000 and (picture[recorded] > 253).mean() < 0.05


@pytest.mark.parametrize("case", ["no curve", "a narrow bracket", "another light"])
def test_frames_that_show_no_curve_are_left_alone(case):
    burst = bracket({"no curve": (0, 1, 2), "a narrow bracket": (0, 0, 0.7), "another light": (0, 0, 0)}[case], "rgb")
    if case == "another light":
        burst.mosaics[1] *= np.geomspace(0.5, 16, SIZE[0], dtype=np.float32)[:, None, None]
    assert analysed(as_jpegs(burst, 1 if case == "no curve" else 1.4), quality="fast").frames[0].headroom_ev == 0


def with_floor(burst, floor):
    """As JPEGs whose black lies at `floor`, by colour."""
    return as_jpegs(replace(burst, mosaics=burst.mosaics.clip(0) + np.float32(floor)), contrast=1)


def test_a_coloured_floor_in_the_darkest_frames_does_not_tint_the_picture():
    burst = shoot_burst(scene(0, SIZE), Shoot(4, 3, stops=(0, 2, 4, 6), layout="rgb", light=0.01, shot=2e-4, read=1e-6))
    colour = linear(with_floor(burst, (6e-4, 0, 9e-4)), quality="fast").mean((0, 1)) / burst.truth.mean((0, 1))
    assert colour / colour[1] == pytest.approx([1, 1, 1], abs=0.08)


def test_a_lifted_black_is_taken_off_and_the_frames_that_it_drowns_are_dropped():
    burst = shoot_burst(scene(0, SIZE), Shoot(4, 3, stops=(0, 3, 5, 7), layout="rgb", light=0.01, shot=2e-5, read=1e-8))
    found = analysed(with_floor(burst, 0.005), quality="fast")
    assert [frame.dropped for frame in found.report.frames] == ["too dark", None, None, None]
    exposure = burst.gains[int(found.report.reference)]
    assert [frame.grey().mean() for frame in found.frames[:2]] == pytest.approx(
        [exposure * burst.truth.mean()] * 2, rel=0.1
    )


def test_a_bracket_whose_frames_all_state_one_exposure_is_led_by_its_darkest():
    frames = [replace(frame, exposure=0.01) for frame in bracket((0, 2, 4)).as_frames()]
    assert analysed(frames, quality="fast").report.reference == frames[0].name


def test_a_frame_whose_flash_failed_does_not_lead():
    frames = [replace(frame, exposure=0.01) for frame in bracket((2, 2, 0, 2)).as_frames()]
    assert analysed(frames, quality="fast").report.reference != frames[2].name


@pytest.mark.parametrize(("quality", "layout"), [("standard", "RGGB"), ("standard", "rgb"), ("fast", "RGGB")])
def test_the_wall_beside_a_window_has_no_speckle(quality, layout):
    room = np.full((*SIZE, 3), 0.4 / 512, np.float32)
    room[37:123, 43:125] = 0.5
    burst = shoot_burst(room, Shoot(4, 3, stops=(0, 3, 6, 9), layout=layout, shot=2e-4, read=1e-6))
    beside = linear(burst.as_frames(), quality=quality)[40:120, 129:141]
    assert beside.std() < 0.15 * room.min()
