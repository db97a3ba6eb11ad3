"""Brackets that are led by a longer exposure than their shortest."""

from dataclasses import replace

import cv2
import numpy as np
import pytest
from bursts import analysed, linear, psnr, scene, write_burst

from burstcli import Camera, Options, job, merge, merge_arrays, merge_frames
from burstcli.simulation.shoot import BLACK_DN, WHITE_DN, Shoot, shoot_burst

SIZE = (160, 256)
WINDOW, VIEW = np.s_[24:104, 24:120], np.s_[32:96, 32:112]
WALL, PASSER_BY = np.s_[16:-16, 140:-16], np.s_[40:80, 50:80]


def room(stops, layout="RGGB", contrast=7, window=WINDOW, **how):
    """A window that many stops brighter than its wall."""
    light = np.full((*SIZE, 1), 2.0**-contrast, np.float32)
    light[window] = 1
    how = {"shift_px": 3, "shot": 2e-4, "read": 1e-6} | how
    return shoot_burst(scene(0, SIZE) * light, Shoot(len(stops), stops=stops, layout=layout, **how))


def leader(frames):
    return int(analysed(frames, quality="fast").report.reference[-1])


def test_a_wide_bracket_is_led_by_the_first_exposure_that_sees_its_shadows():
    assert leader(room((0, 3, 6)).as_frames()) == 1
    assert leader(room((0, 2, 4, 6, 8, 10, 12)).as_frames()) == 2


def test_the_darkest_frame_leads_if_it_sees_the_scene_or_the_bracket_is_narrow():
    assert leader(room((0, 3, 6), contrast=3).as_frames()) == 0
    assert leader(room((0, 2, 4)).as_frames()) == 0


def test_the_darkest_frame_leads_if_something_hides_the_highlights_in_it():
    frames = room((0, 3, 6)).as_frames()
    frames[0].pixels[PASSER_BY] = BLACK_DN + 20
    assert leader(frames) == 0


@pytest.mark.parametrize("stops", [(0, 3), (0, 3, 6)])
def test_finished_pictures_give_up_a_small_highlight_rather_than_lead_with_crushed_shadows(stops):
    frames = [replace(frame, processed=True) for frame in room(stops, "rgb").as_frames()]
    frames[0].pixels[40:60, 50:70] = BLACK_DN + 20
    assert leader(frames) == 1


def test_the_darkest_frame_leads_if_it_misses_an_edge_that_the_next_one_clips():
    assert leader(room((0, 3, 6), shift_px=12, window=np.s_[:, 24:120]).as_frames()) == 0


def test_linear_output_keeps_the_darkest_frames_white_unless_a_reference_is_named():
    burst = room((0, 3, 6), shift_px=0, roll_deg=0)
    level = burst.truth[VIEW].mean()
    assert linear(burst.as_frames(), quality="fast", reference=None)[VIEW].mean() == pytest.approx(level, rel=0.03)
    assert linear(burst.as_frames(), quality="fast", reference=1)[VIEW].mean() == pytest.approx(8 * level, rel=0.03)
    assert merge_arrays(burst.mosaics, "RGGB", Options(quality="fast"))[VIEW].mean() == pytest.approx(level, rel=0.03)


def view_psnr(burst, quality):
    return psnr(linear(burst.as_frames(), quality=quality)[VIEW] / burst.gains[0], burst.truth[VIEW], 0)


@pytest.mark.parametrize(
    ("quality", "layout"), [("fast", "RGGB"), ("fast", "rgb"), ("standard", "GBRG"), ("best", "rgb")]
)
def test_filled_highlights_are_nearly_as_good_as_those_of_a_dark_reference(quality, layout):
    filled, own = (room(stops, layout, contrast=4, shot=3e-3) for stops in ((3, 0, 5), (0, 3, 5)))
    assert view_psnr(filled, quality) > view_psnr(own, quality) - 1.5


def test_highlights_that_no_frame_shows_turn_white():
    frames = room((3, 0, 6), shift_px=0, roll_deg=0).as_frames(Camera(white_balance=(2, 1, 1.5)))
    frames[0].pixels[PASSER_BY], frames[1].pixels[PASSER_BY] = WHITE_DN, BLACK_DN + 20
    hidden = linear(frames, quality="fast")[PASSER_BY][8:-8, 8:-8]
    assert hidden == pytest.approx(np.full_like(hidden, 2), rel=0.1)


@pytest.mark.parametrize("task", ["denoise", "lowlight"])
def test_the_tones_do_not_depend_on_the_reference(task):
    frames = room((0, 2, 4), contrast=4, shift_px=0, roll_deg=0).as_frames()
    darkest, *others = (
        cv2.blur(merge_frames(task, frames, Options(quality="fast", reference=index)).pixels, (9, 9)).astype(int)
        for index in range(3)
    )
    assert max(np.quantile(np.abs(picture - darkest), 0.99) for picture in others) <= 4


def test_the_comparison_page_shows_the_references_clipped_window_white(tmp_path, monkeypatch):
    shown = []
    monkeypatch.setattr(job, "write_comparison", lambda page, before, *_: shown.append(before))
    frames = room((0, 3, 6), shift_px=0, roll_deg=0).as_frames()
    frames[1].pixels[PASSER_BY], frames[0].pixels[PASSER_BY] = WHITE_DN, 6000
    write_burst(tmp_path / "burst", frames, camera=Camera("Test", "Bench", (2, 1, 1.5)))
    report = merge(
        "denoise", tmp_path / "burst", tmp_path / "out.png", Options(quality="fast"), compare=tmp_path / "page.html"
    )
    assert report.burst.reference == "IMG_2.dng" and shown[0][PASSER_BY][4:-4, 4:-4].min() > 250


def test_a_frame_whose_flash_failed_makes_no_bracket():
    frames = [replace(frame, exposure=0.01) for frame in room((0, 0, -2, 0), contrast=1).as_frames()]
    options = Options(quality="fast", reference=0)
    with_it, without = (merge_frames("denoise", each, options).pixels for each in (frames, frames[:2] + frames[3:]))
    assert with_it[WALL].mean() == pytest.approx(without[WALL].mean(), abs=2)
