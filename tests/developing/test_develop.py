import tracemalloc
from dataclasses import replace

import numpy as np
import pytest
from developed_scenes import CAMERA, GAINS, developed, landscape, seen_by_camera
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from PIL import Image, ImageOps

from burstcli.developing import Look, develop, render, sensor_window, upright
from burstcli.errors import BipnetError
from burstcli.frame import Camera
from burstcli.scene import Patch, Scene, Window

LINEAR = Look(space="linear", bits=32)
SHADING = np.random.default_rng(0).uniform(1, 2, (5, 7, 3)).astype(np.float32)


@pytest.mark.parametrize("orientation", range(1, 9))
def test_orientation_agrees_with_pillow(orientation):
    pixels = np.random.default_rng(0).integers(0, 256, (5, 7, 3), np.uint8)
    image = Image.fromarray(pixels)
    image.getexif()[274] = orientation
    assert np.array_equal(upright(pixels, orientation), ImageOps.exif_transpose(image))


@pytest.mark.parametrize("orientation", range(1, 9))
def test_a_crop_in_small_patches_equals_that_part_of_the_whole(orientation):
    camera = replace(CAMERA, orientation=orientation, shading=SHADING)
    pixels = seen_by_camera(landscape() / 50)
    pixels[30:40, 50:60] = 1
    look = Look(lift=True, white_balance="auto", bits=32)
    whole = developed(pixels, look, camera, scale=2)
    window = sensor_window(Window(5, 9, 37, 30), (48, 64), orientation)
    part = developed(pixels, look, camera, scale=2, window=window, patch_px=17)
    assert part.cropped and not whole.cropped
    assert np.abs(part.pixels - whole.pixels[18:78, 10:84]).max() < 0.25 / 255


@pytest.mark.parametrize("crop", [(-1, 0, 5, 5), (0, 0, 0, 5), (0, 0, 41, 5), (0, 56, 5, 5), (9, 9, -3, 5)])
def test_a_crop_outside_the_upright_picture_is_refused(crop):
    with pytest.raises(BipnetError, match="40 x 60"):
        sensor_window(Window(*crop), (40, 60), 6)


def test_linear_is_the_scene_whatever_the_lift_bracket_and_baseline():
    scene = landscape() / 30
    scene[0, :2] = (-0.01, 0.0, 0.01), (1.6, 0.3, 0.1)
    picture = developed(seen_by_camera(scene), replace(LINEAR, lift=True), replace(CAMERA, baseline_ev=1), bracket_ev=2)
    assert np.abs(picture.pixels - scene).max() < 1e-5


def test_linear_integers_are_rounded_and_saturate():
    scene = np.array([[[-0.1] * 3, [0.1] * 3, [0.8] * 3]])
    pixels = render(seen_by_camera(scene), CAMERA, Look(space="linear", bits=16, ev=2))
    assert pixels[0].tolist() == [[0] * 3, [26214] * 3, [65535] * 3]


def test_bright_lamps_that_did_not_clip_are_untouched():
    lamps = np.random.default_rng(0).choice([0.0, 0.3, 0.7, 0.9, 0.95], (40, 40, 3))
    assert np.abs(render(seen_by_camera(lamps), CAMERA, LINEAR) - lamps).max() < 1e-5


@pytest.mark.parametrize("shading", [None, SHADING])
@pytest.mark.parametrize("clip_level", [1.0, 0.8])
def test_clipped_areas_are_neutral_though_their_values_waver(clip_level, shading):
    pixels = (clip_level * np.random.default_rng(0).uniform(0.96, 1.04, (20, 20, 3))).astype(np.float32)
    camera = replace(CAMERA, shading=shading)
    assert np.ptp(developed(pixels, LINEAR, camera, clip_level=clip_level).pixels, axis=2).max() < 1e-4
    assert developed(pixels, Look(), camera, clip_level=clip_level).pixels.min() == 255


@pytest.mark.parametrize("colour", [(1, 1, 1), (1, 0.7, 0.4), (0.5, 0.7, 1)])
def test_a_glow_that_runs_into_clipping_has_no_magenta_and_no_rim(colour):
    glow = np.geomspace(0.4, 8, 300)[None, :, None] * colour
    pixels = render(np.minimum(seen_by_camera(glow), 1), CAMERA, Look(ev=-2))[0].astype(int)
    assert (pixels[:, [0, 2]].min(axis=1) - pixels[:, 1]).max() <= 3
    assert np.abs(np.diff(pixels, axis=0)).max() <= 5


def test_greys_stay_grey_and_span_the_display():
    greys = np.array([0, 0.01, 0.1, 0.5, 0.9, 1])[None, :, None] * np.ones(3)
    pixels = render(seen_by_camera(greys), CAMERA, Look())[0]
    assert np.ptp(pixels, axis=1).max() == 0
    black, shadow, middle, light, bright, white = pixels[:, 1]
    assert black == 0 < shadow < 110 < middle < 140 < light < bright < white == 255


def test_the_tone_curve_keeps_hue():
    oranges = np.geomspace(0.02, 0.9, 20)[None, :, None] * (1, 0.4, 0.1)
    red, green, blue = render(seen_by_camera(oranges), CAMERA, Look(bits=32))[0].T
    assert np.ptp((green - blue) / (red - blue)) < 1e-3


def test_ev_and_baseline_exposure_brighten_alike():
    pixels = seen_by_camera(landscape())
    brighter = render(pixels, CAMERA, Look(ev=1))
    assert np.array_equal(brighter, render(pixels, replace(CAMERA, baseline_ev=1), Look()))
    assert brighter.mean() > render(pixels, CAMERA, Look()).mean() + 20


def test_a_rendered_picture_keeps_its_tones_exactly():
    codes = np.random.default_rng(0).integers(0, 256, (64, 64, 3))
    linear = np.where(codes <= 10, codes / 255 / 12.92, ((codes / 255 + 0.055) / 1.055) ** 2.4)
    assert np.array_equal(render(linear, Camera(rendered=True), Look()), codes)


def test_a_bracket_has_the_median_frames_middle_tones_and_keeps_its_highlights():
    light = np.geomspace(0.002, 1, 200)[None, :, None] * np.ones((8, 1, 3))
    merged = developed(seen_by_camera(light), Look(), bracket_ev=3).pixels[0, :, 1].astype(int)
    median = render(np.minimum(seen_by_camera(light * 8), 1), CAMERA, Look())[0, :, 1].astype(int)
    assert np.abs(merged - median)[median < 130].max() <= 4
    burnt = merged[median == 255]
    assert burnt[0] < 240 and burnt[-1] == 255 and np.all(np.diff(burnt) >= 0)


def test_an_overexposed_bracket_is_not_shown_pale():
    light = np.geomspace(0.02, 1, 200)[None, :, None] * np.ones((8, 1, 3))
    too_long, longer_still = (developed(seen_by_camera(light), Look(), bracket_ev=ev).pixels for ev in (3, 5))
    assert np.array_equal(too_long, longer_still) and too_long.min() < 80


def test_lowlight_opens_a_brackets_shadows():
    light = np.repeat([0.003, 0.2], 100)[None, :, None] * np.ones((8, 1, 3))
    plain, opened = (developed(seen_by_camera(light), Look(lift=lift), bracket_ev=2).pixels for lift in (False, True))
    assert opened[0, 0, 1] > 1.3 * plain[0, 0, 1] and opened[0, -1, 1] == plain[0, -1, 1]


def test_auto_white_balance_finds_the_light_despite_a_coloured_wall_and_a_lamp():
    scene = landscape()
    scene[:, :25] = (0.5, 0.05, 0.05)
    pixels = seen_by_camera(scene) * np.float32([1.5, 1, 0.6])
    pixels[:20, -20:] = 1
    found = developed(pixels, Look(white_balance="auto")).white_balance
    assert found == pytest.approx((2 / 1.5, 1, 1.6 / 0.6), rel=0.08)


def test_auto_white_balance_does_not_take_foliage_for_green_light():
    scene = landscape()
    leaves = np.random.default_rng(0).lognormal(0, 0.15, scene.shape) * (0.12, 0.25, 0.05)
    scene[:, 8:] = leaves[:, 8:]
    found = developed(seen_by_camera(scene), Look(white_balance="auto")).white_balance
    assert found == pytest.approx((2, 1, 1.6), rel=0.1)


def test_auto_white_balance_serves_frames_that_state_none():
    found = developed(seen_by_camera(landscape()), Look(white_balance="auto"), Camera()).white_balance
    assert found == pytest.approx((2, 1, 1.6), rel=0.08)


def test_given_gains_replace_the_cameras():
    pixels = np.full((4, 4, 3), (0.1, 0.3, 0.2), np.float32)
    assert np.allclose(render(pixels, CAMERA, replace(LINEAR, white_balance=(6, 2, 3))), 0.3)


def test_shading_is_undone_between_the_grids_cells():
    shading = np.float32([[[1] * 3, [3] * 3]])
    pixels = render(np.full((2, 8, 3), 0.1), Camera(shading=shading), LINEAR)
    assert pixels[0, :, 0] == pytest.approx([0.1, 0.1, 0.125, 0.175, 0.225, 0.275, 0.3, 0.3])


def test_camera_colours_keep_shaded_corners_and_leave_exposure_to_the_editor():
    camera = replace(CAMERA, shading=np.full((2, 2, 3), 4, np.float32), baseline_ev=0.5)
    pixels = seen_by_camera(landscape() * 0.9)
    picture = developed(pixels, Look(space="camera", bits=16, ev=1), camera, bracket_ev=2)
    assert picture.white_balance == pytest.approx(GAINS)
    assert np.allclose(picture.pixels / 65535 * 2**picture.exposure_ev, pixels * 4 * 2**3.5, atol=1e-3)


def test_finished_patches_are_only_quantised_and_turned():
    pixels = np.float32([[[-1, 0.2, 2], [0.4, 0.6, 0.8]]])
    picture = developed(pixels, Look(lift=True), replace(CAMERA, orientation=8), finished=True)
    assert picture.pixels.tolist() == [[[102, 153, 204]], [[0, 51, 255]]]
    with pytest.raises(BipnetError, match="finished"):
        developed(pixels, LINEAR, finished=True)


@pytest.mark.parametrize(
    "choice",
    [
        {"ev": float("nan")},
        {"ev": 200},
        {"white_balance": "sunny"},
        {"white_balance": (1, 0, 1)},
        {"white_balance": (1, 1)},
        {"white_balance": (1e30, 1, 1)},
        {"bits": 12},
        {"space": "camera", "bits": 8},
    ],
)
def test_impossible_looks_are_refused(choice):
    with pytest.raises(BipnetError):
        Look(**choice)


@pytest.mark.filterwarnings("error")
@settings(max_examples=80, deadline=None, derandomize=True, database=None)
@given(
    arrays(
        np.float32,
        st.tuples(st.integers(1, 6), st.integers(1, 6), st.just(3)),
        elements=st.floats(width=32) | st.floats(-0.125, 1, width=32),
    ),
    st.builds(
        Look,
        lift=st.booleans(),
        ev=st.floats(-16, 16),
        white_balance=st.sampled_from(["camera", "auto"]),
        space=st.sampled_from(["srgb", "linear"]),
        bits=st.just(32),
    ),
    st.booleans(),
)
def test_any_values_give_finite_pixels_and_are_left_unchanged(pixels, look, rendered):
    before = pixels.copy()
    picture = render(pixels, replace(CAMERA, rendered=rendered), look)
    assert picture.shape == pixels.shape and np.isfinite(picture).all()
    assert np.array_equal(pixels, before, equal_nan=True)


def test_no_float_copy_of_the_picture_is_made():
    tile = seen_by_camera(landscape(250, 250) / 50)
    scene = Scene(CAMERA, (750, 750), Window(0, 0, 750, 750), 4, tile)
    patches = (Patch(x, y, tile.copy()) for y in range(0, 3000, 250) for x in range(0, 3000, 250))
    tracemalloc.start()
    picture = develop(patches, scene, Look(lift=True))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 2.5 * picture.pixels.nbytes
