from dataclasses import replace

import cv2
import numpy as np
import pytest
from bursts import analysed, scene, shoot, with_pixels

from burstcli import BipnetError, Options, merge_frames
from burstcli.simulation.shoot import BLACK_DN, Shoot, shoot_burst

SIZE = (192, 256)


def good(count=5, **how):
    return shoot(size=SIZE, frames=count, **how).as_frames()


def spoilt(kind, frames):
    if kind == "blurred":
        return good(blur_px=4)[2]
    if kind == "black":
        return with_pixels(frames[2], np.random.default_rng(0).normal(BLACK_DN, 40, SIZE))
    if kind == "damaged":
        return with_pixels(frames[2], frames[2].pixels * (np.arange(SIZE[0]) < 185)[:, None])
    return frames[1] if kind == "a duplicate" else shoot(7, SIZE, frames=1).as_frames()[0]


@pytest.mark.parametrize("place", [0, 2, 4])
@pytest.mark.parametrize("kind", ["blurred", "black", "damaged", "a duplicate", "another scene"])
def test_a_bad_frame_is_dropped_and_named(kind, place):
    frames = good()
    frames[place] = replace(spoilt(kind, frames), name="bad")

    report = analysed(frames).report

    (dropped,) = [frame for frame in report.frames if not frame.used]
    assert dropped.dropped.startswith(kind)
    assert "bad" in dropped.name + dropped.dropped


@pytest.mark.parametrize("how", [{"light": 0.01, "read": 1e-4}, {"shift_px": 40, "roll_deg": 2}, {"stops": (0, 2, 4)}])
def test_hard_but_good_frames_are_all_kept(how):
    assert analysed(good(6, **how)).report.frames_used == 6


def test_a_burst_shot_while_walking_is_one_scene():
    view = scene(size=(288, 384))
    nearer = (cv2.getRotationMatrix2D((192, 144), 0, 1.09**step) for step in range(5))
    shots = (shoot_burst(cv2.warpAffine(view, zoom, (384, 288)), Shoot(frames=1, seed=1)) for zoom in nearer)
    assert analysed([shot.as_frames()[0] for shot in shots]).report.frames_used == 5


def test_a_slightly_sharper_frame_leads_only_if_the_scene_has_not_changed_since():
    def reference(step_px):
        frames = []
        for index in range(7):
            view, left = scene(size=SIZE), 20 + step_px * index
            view[40:150, left : left + 90] = scene(5, (110, 90))
            shot = shoot_burst(view, Shoot(frames=1, seed=index, blur_px=0.65 if index else 0.4))
            frames.append(replace(shot.as_frames()[0], name=str(index)))
        return analysed(frames).report.reference

    assert reference(0) == "0"
    assert reference(8) in "234"


def test_a_damaged_frame_cannot_be_the_reference():
    frames = good()
    frames[2] = spoilt("damaged", frames)
    with pytest.raises(BipnetError, match="frame_02: cannot be the reference: it is damaged"):
        analysed(frames, reference=2)


def test_blank_rows_that_every_frame_has_are_no_damage():
    frames = [with_pixels(frame, frame.pixels * (np.arange(SIZE[0]) < 188)[:, None]) for frame in good()]
    assert analysed(frames).report.frames_used == 5


def test_two_bursts_are_refused_with_both_listed():
    frames = [
        replace(f, name=f"{seed}{i}") for seed in (1, 2) for i, f in enumerate(shoot(seed, SIZE, frames=3).as_frames())
    ]
    with pytest.raises(BipnetError, match=r"10 to 12 \(3 frames\); 20 to 22 \(3 frames\)"):
        analysed(frames)


def test_a_reference_picks_its_scene_from_a_clip_with_a_cut():
    shots = good(3) + shoot(7, SIZE, frames=4).as_frames()
    frames = [replace(frame, name=f"a.mp4#{index}") for index, frame in enumerate(shots, 1)]
    with pytest.raises(BipnetError, match="Trim the clip"):
        analysed(frames)
    assert [frame.used for frame in analysed(frames, reference="a.mp4#2").report.frames] == [True] * 3 + [False] * 4


def test_a_reference_is_used_alone_if_no_two_frames_match():
    frames = [shoot(seed, SIZE, frames=1).as_frames()[0] for seed in range(3)]
    assert analysed(frames, reference=1).report.frames_used == 1


def test_a_bracket_keeps_its_brightness_when_its_longest_frame_is_blurred():
    frames = good(3, stops=(0, 2, 4), light=0.05)
    spoilt = [*frames[:2], good(3, stops=(0, 2, 4), light=0.05, blur_px=5)[2]]
    assert analysed(spoilt).report.frames[2].dropped == "blurred"
    whole, short = (merge_frames("denoise", each, Options(quality="fast")).pixels.mean() for each in (frames, spoilt))
    assert short == pytest.approx(whole, rel=0.05)


def test_the_sharpest_frame_leads():
    frames = good(blur_px=0.9)
    frames[3] = good()[3]
    assert analysed(frames).report.reference == frames[3].name


@pytest.mark.parametrize("stated", [True, False])
def test_a_bracket_is_led_by_its_darkest_frame_and_its_exposures_are_measured(stated):
    frames = good(3, stops=(2, 0, 3.5), light=0.5)
    frames = [
        replace(frame, exposure=exposure if stated else None)
        for frame, exposure in zip(frames, (4, 1, 16), strict=True)
    ]
    report = analysed(frames).report
    assert report.reference == frames[1].name
    assert [frame.exposure_ev for frame in report.frames] == pytest.approx([2, 0, 3.5], abs=0.04)


def test_unrecorded_flicker_is_fitted_by_colour():
    frames = good(3)
    gains = cv2.repeat(np.array([[0.9, 0.95], [0.95, 1.05]]), SIZE[0] // 2, SIZE[1] // 2)
    frames[1] = with_pixels(frames[1], (frames[1].pixels - float(BLACK_DN)) * gains + BLACK_DN)
    assert analysed(frames, reference=0).frames[1].gain == pytest.approx([0.9, 0.95, 1.05], abs=0.01)


def test_an_unknown_reference_is_refused():
    with pytest.raises(BipnetError, match="nowhere: the reference is not one of the frames"):
        analysed(good(2), reference="nowhere")


@pytest.mark.parametrize("stops", [7, 9])
def test_a_burnt_out_frame_of_a_bracket_is_neither_black_nor_another_scene(stops):
    report = analysed(good(3, stops=(0, 1, stops), light=0.5)).report
    assert [frame.dropped for frame in report.frames] == [None] * 3


def test_another_subject_on_a_clipped_background_is_dropped():
    frames = [*good(4, shift_px=0), replace(shoot(7, SIZE, frames=1).as_frames()[0], name="other")]
    for index, frame in enumerate(frames):
        frame.pixels[:, : 200 if index < 4 else 0] = frame.pixels[:, 256 if index < 4 else 56 :] = frame.white_dn
    assert [frame.dropped for frame in analysed(frames).report.frames] == [None] * 4 + ["another scene"]


def test_a_burnt_out_frame_is_kept_beside_a_stray():
    frames = [*good(4, stops=(0, 1, 7, 0), light=0.5), replace(shoot(7, SIZE, frames=1).as_frames()[0], name="other")]
    assert [frame.dropped for frame in analysed(frames).report.frames] == [None] * 4 + ["another scene"]


@pytest.mark.parametrize("count", [1, 3])
def test_frames_that_average_below_their_black_level_are_not_all_dropped_as_black(count):
    frames = [replace(frame, black_dn=frame.black_dn + 9000) for frame in good(count, light=0.4)]
    assert analysed(frames).report.frames_used == count


def test_a_bright_passer_by_is_no_other_exposure():
    views = [0.1 + 0.1 * scene(size=SIZE) for _ in range(5)]
    views[3][40:150, 30:130] = 0.9
    frames = [shoot_burst(view, Shoot(frames=1, seed=index)).as_frames()[0] for index, view in enumerate(views)]
    found = analysed(frames, reference=2)
    assert np.array([frame.gain for frame in found.frames]) == pytest.approx(np.ones((len(found.frames), 3)), abs=0.02)
    assert found.frames[0].black_dn == pytest.approx(BLACK_DN)
    assert "too dark" not in [frame.dropped for frame in found.report.frames]
