"""Frames that show something else than the rest."""

from dataclasses import replace

import cv2
import numpy as np
import pytest
from bursts import analysed, linear, psnr, scene

from burstcli import Camera, pipeline
from burstcli.simulation.shoot import Shoot, shoot_burst

SIZE = (192, 256)


def frames_of(views, **how):
    shots = (shoot_burst(np.float32(view), Shoot(frames=1, seed=seed, **how)) for seed, view in enumerate(views))
    return [replace(shot.as_frames()[0], name=str(index)) for index, shot in enumerate(shots)]


def reasons(report):
    return [frame.dropped for frame in report.frames]


@pytest.mark.parametrize("place", [3, 6])
def test_a_passer_by_in_one_frame_neither_leads_nor_makes_the_others_blurred(place):
    views = [cv2.GaussianBlur(scene(size=SIZE), (0, 0), 2) for _ in range(7)]
    views[place][50:, 90:160] = np.random.default_rng(0).random((142, 70, 3)) ** 2
    report = analysed(frames_of(views, shot=3e-4)).report
    assert report.reference != str(place) and report.frames_used == 7


@pytest.mark.parametrize("blur_px", [2, 4, 8])
def test_the_one_sharp_frame_among_blurred_ones_leads(blur_px):
    views = [scene(size=SIZE)] + [cv2.GaussianBlur(scene(size=SIZE), (0, 0), blur_px)] * 4
    assert analysed(frames_of(views, shot=3e-4)).report.reference == "0"


def test_a_frame_without_the_others_colours_is_dropped_unless_it_is_the_reference():
    views = [scene(size=SIZE)] * 5
    views[2] = views[2].mean(2, keepdims=True).repeat(3, 2)
    assert reasons(analysed(frames_of(views)).report) == [None, None, "unlike the others", None, None]
    assert analysed(frames_of(views), reference=2).report.frames_used == 5


def test_weighing_tints_leaves_fewer_stains_under_coloured_lights_that_change(monkeypatch):
    rng, view = np.random.default_rng(0), 0.5 * scene(size=SIZE)
    lights = [np.exp(cv2.resize(rng.normal(0, 0.4, (3, 3, 3)), SIZE[::-1])) for _ in range(7)]
    frames = frames_of([view, *(view * light for light in lights)], shot=8e-3, read=2e-4)

    def wide_psnr():
        return psnr(*(cv2.GaussianBlur(each, (0, 0), 6) for each in (linear(frames, quality="fast"), view)))

    weighed = wide_psnr()
    monkeypatch.setattr(pipeline, "weigh_tints", lambda *_, **__: None)
    assert weighed > wide_psnr() + 2


def test_a_frame_that_is_focused_on_a_busy_background_does_not_lead():
    subject, busy = scene(size=SIZE), np.random.default_rng(0).random((*SIZE, 1)).repeat(3, 2) ** 2
    inside = np.zeros((*SIZE, 1), bool)
    inside[30:170, 70:190] = True
    views = [np.where(inside, subject, cv2.GaussianBlur(busy, (0, 0), 4))] * 5
    views[4] = np.where(inside, cv2.GaussianBlur(subject, (0, 0), 4), cv2.GaussianBlur(busy, (0, 0), 1))
    report = analysed(frames_of(views, shot=1e-4)).report
    assert report.reference != "4" and reasons(report)[:4] == [None] * 4


def test_the_picture_is_turned_as_most_frames_are_unless_a_reference_is_named():
    frames = frames_of([scene(size=SIZE)] * 5, blur_px=0.8)
    frames[2] = replace(frames_of([scene(size=SIZE)], blur_px=0.3)[0], name="turned", camera=Camera(orientation=6))
    assert analysed(frames).report.reference == "turned"
    assert linear(frames, quality="fast", reference=None).shape[:2] == SIZE
    assert linear(frames, quality="fast", reference=2).shape[:2] == SIZE[::-1]
