from dataclasses import replace

import numpy as np
import pytest
from developed_scenes import CAMERA, developed, landscape, seen_by_camera

from burstcli.developing import Look, render
from burstcli.frame import Camera

LIFT = Look(lift=True)


def noise(shape, sigma):
    return np.random.default_rng(1).normal(0, sigma, shape).astype(np.float32)


@pytest.mark.parametrize("light", [1 / 30, 1 / 500])
@pytest.mark.parametrize("lamps", [False, True])
def test_a_dark_scene_becomes_well_lit_with_or_without_lamps(light, lamps):
    scene = landscape(192, 256) * light
    if lamps:
        scene[10::40, 10::40] = scene[11::40, 10::40] = 1
    picture = render(seen_by_camera(scene), CAMERA, LIFT)
    shadows, middle, lights = np.percentile(picture[..., 1], (2, 50, 98))
    assert 25 < shadows < 90 and 105 < middle < 150 and 160 < lights < 235
    assert not lamps or picture[10::40, 10::40].min() >= 254


def test_a_rendered_dark_picture_is_lifted_too():
    assert 105 < np.median(render(landscape() / 30, Camera(rendered=True), LIFT)) < 150


def test_a_dark_room_is_lifted_beside_a_large_window():
    scene = landscape(192, 256) / 40
    scene[20:130, 20:140] = 0.3 + landscape(110, 120, seed=1) / 3
    plain, lifted = (render(seen_by_camera(scene), CAMERA, look)[..., 1] for look in (Look(), LIFT))
    assert np.median(plain[140:]) < 25 and np.median(lifted[140:]) > 50
    assert np.median(lifted[20:130, 20:140]) < 245


def test_a_bright_scene_is_barely_changed():
    pixels = seen_by_camera(landscape() / 2)
    assert np.abs(render(pixels, CAMERA, LIFT).astype(int) - render(pixels, CAMERA, Look())).max() <= 3


@pytest.mark.parametrize("sigma", [0, 1e-4])
def test_a_capped_lens_stays_black(sigma):
    assert render(noise((128, 128, 3), sigma), CAMERA, LIFT).mean() < 0.5


def test_a_lit_window_keeps_its_detail_and_casts_no_halo():
    scene = np.full((200, 300, 3), 0.001)
    scene[70:130, 120:150], scene[70:130, 150:180] = 0.1, 0.2
    picture = render(seen_by_camera(scene), CAMERA, LIFT)[..., 1].astype(int)
    assert np.ptp(picture[scene[..., 1] < 0.01]) <= 1
    assert picture[0, 0] > 90 and picture[100, 135] + 3 < picture[100, 165] < 255


def test_a_gradient_is_not_reversed():
    scene = np.geomspace(1e-4, 1, 400)[None, :, None] * np.ones((50, 1, 3))
    assert np.diff(render(seen_by_camera(scene), CAMERA, replace(LIFT, bits=32))[..., 1]).min() > -1e-4


@pytest.mark.parametrize("error", [-6e-5, 0, 6e-5])
def test_blacks_get_no_cast_from_noise_or_a_count_of_black_level_error(error):
    scene = landscape(192, 256) / 500
    scene[:, :50] = 0
    scene[:, 50:100] = 1e-4
    picture = render(seen_by_camera(scene) + error + noise(scene.shape, 5e-6), CAMERA, LIFT)
    black, shadow = picture[:, :50].mean(axis=(0, 1)), picture[:, 50:100].mean(axis=(0, 1))
    assert black.max() < 6 and np.ptp(black) < 1.5
    assert shadow.min() > 20 and np.ptp(shadow) < 3


def test_in_camera_colours_the_lift_only_changes_the_exposure():
    pixels = seen_by_camera(landscape() / 64)
    plain, lifted = (developed(pixels, Look(lift=lift, space="camera", bits=16)) for lift in (False, True))
    assert plain.exposure_ev == 0 and 4 < lifted.exposure_ev < 6
    assert np.abs(plain.pixels.astype(int) - lifted.pixels).max() < 0.03 * plain.pixels.max()


def test_a_jpegs_darkest_levels_are_not_lifted_to_full_brightness():
    scene = landscape() / 1000
    lossless, lossy = (np.median(render(scene, Camera(rendered=True, lossy=lossy), LIFT)) for lossy in (False, True))
    assert lossy < 60 and lossless > 105


def test_a_jpegs_first_level_is_not_lifted_into_a_colour_cast():
    sky = np.zeros((96, 128, 3), np.float32)
    sky[:, 40:, 0], sky[5::20, 5::20] = 3e-4, 1
    lossless, lossy = (render(sky, Camera(rendered=True, lossy=lossy), LIFT)[15, 95] for lossy in (False, True))
    assert np.ptp(lossy) < 8 and np.ptp(lossless) > 40


@pytest.mark.parametrize("least", [-1, 0], ids=["black sky", "noise cut off at black"])
@pytest.mark.parametrize("level", [0.01, 0.2])
def test_a_moon_is_shown_well_lit_and_its_sky_stays_dark(level, least):
    disc = np.hypot(*(np.indices((400, 600)) - 200)) < 30
    light = level * disc[..., None] + noise((400, 600, 3), 5e-3 * level)
    shown = render(np.maximum(light, least).astype(np.float32), Camera(), LIFT)
    assert 90 < np.median(shown[disc]) < 200
    assert np.median(shown[~disc]) < 10
