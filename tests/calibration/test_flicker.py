from dataclasses import replace

import numpy as np
import pytest
from bursts import analysed, linear, psnr, scene, shoot, with_pixels

from burstcli.calibration.flicker.fitting import centred
from burstcli.simulation.shoot import BLACK_DN, Shoot, shoot_burst

SIZE = (192, 256)
ROWS, COLUMNS = np.mgrid[: SIZE[0], : SIZE[1]]
PHASES = (0.05, 0.2, 0.9, 0.35, 0.15, 0.6)  # uneven, so that the frames' mean has bands too


def wave(phase, bands=4.3):
    return np.sin(2 * np.pi * (ROWS * bands / SIZE[0] + phase))


def lit(frames, lighting):
    def relit(frame, phase):
        gain = lighting(phase).reshape(*SIZE, *[1] * (frame.pixels.ndim - 2))
        return with_pixels(frame, BLACK_DN + (frame.pixels.astype(float) - BLACK_DN) * gain)

    return [relit(frame, phase) for frame, phase in zip(frames, np.resize(PHASES, len(frames)), strict=True)]


def steady(**how):
    return shoot(size=SIZE, **{"frames": 6, "shot": 1e-4, "read": 1e-6, "light": 0.8} | how).as_frames()


def merged(frames):
    return linear(frames, quality="fast")


def flickered(frames):
    return analysed(frames).calibration.flickered


@pytest.mark.parametrize("layout", ["RGGB", "GBRG", "rgb", "grey"])
@pytest.mark.parametrize("bands", [1.9, 11.4])
def test_bands_leave_the_picture_as_steady_light_would(layout, bands):
    frames = steady(layout=layout)
    banded = lit(frames, lambda phase: 1 + 0.25 * wave(phase, bands))

    assert psnr(merged(banded), merged(frames)) > 48
    assert psnr(linear(banded, quality="fast", screen_frames=False), merged(frames)) < 33


def test_what_a_window_lights_gets_no_bands():
    frames = steady()
    banded = lit(frames, lambda phase: 1 + 0.25 * wave(phase) * (COLUMNS < 150))

    window = np.s_[:, 165:]
    assert psnr(merged(banded)[window], merged(frames)[window]) > 50
    assert psnr(merged(banded), merged(frames)) > 44


def test_a_lamp_stays_white_and_a_wall_that_only_bands_clip_does_not_turn_white():
    room = 0.8 * scene(size=SIZE)
    room[20:170, 20:70], room[40:140, 180:200] = 0.88, 5
    frames = shoot_burst(room, Shoot(frames=6, shot=1e-4, read=1e-6, light=0.7)).as_frames()
    picture = merged(lit(frames, lambda phase: (1 + 0.25 * wave(phase)) / 0.7))

    assert np.abs(picture[35:155, 35:55] - 0.88).max() < 0.05
    assert picture[45:135, 185:195].min() > 0.97


def test_a_plain_wall_with_bands_is_one_scene():
    frames = shoot_burst(0.3 + 0.1 * scene(size=SIZE), Shoot(frames=6, shot=1e-4, read=1e-6)).as_frames()

    report = analysed(lit(frames, lambda phase: 1 + 0.3 * wave(phase) * COLUMNS / SIZE[1])).report

    assert report.frames_used == 6
    assert any("flicker" in tip for tip in report.advice)


def test_each_exposure_of_a_bracket_has_its_own_depth():
    short, long = steady(light=0.2), [replace(frame, exposure=4.0) for frame in steady(seed=1)]
    banded = lit(short, lambda phase: 1 + 0.3 * wave(phase)) + lit(long, lambda phase: 1 + 0.1 * wave(phase))

    assert psnr(merged(banded), merged(short + long)) > 58


@pytest.mark.parametrize("damaged", [False, True])
def test_a_stray_frame_does_not_hide_the_bands(damaged):
    frames = lit(steady(frames=8), lambda phase: 1 + 0.25 * wave(phase))
    pixels = frames[2].pixels * (ROWS < 186) if damaged else shoot(7, SIZE, frames=1).as_frames()[0].pixels
    frames[2] = with_pixels(frames[2], pixels, name="stray")

    found = analysed(frames)

    assert found.calibration.flickered
    assert [frame.name for frame in found.report.frames if not frame.used] == ["stray"]


@pytest.mark.parametrize(
    "lighting",
    [
        lambda phase: np.ones(SIZE),
        lambda phase: 1 + 0.3 * phase * wave(0),
        lambda phase: 1 - 0.4 * (40 + 120 * phase > ROWS),
        lambda phase: 1 + 0.1 * np.sin(9000 / (ROWS + 40) + 6 * phase),
    ],
    ids=["steady light", "sun through blinds", "a passing shadow", "waves"],
)
def test_other_light_is_left_alone(lighting):
    assert not flickered(lit(steady(shift_px=0.5), lighting))


@pytest.mark.parametrize("posts", [0, 0.4])
def test_stripes_of_the_scene_are_left_alone(posts):
    door = (0.3 + 0.15 * wave(0, 9)) * (1 + posts * (COLUMNS % 70 < 20))
    assert not flickered(shoot_burst(np.dstack([door] * 3), Shoot(frames=6, shift_px=12, roll_deg=0)).as_frames())


def test_slats_that_move_in_front_of_the_scene_are_left_alone():
    frames = [
        with_pixels(frame, np.where(wave(phase, 9) > 0.4, BLACK_DN + 600, frame.pixels))
        for frame, phase in zip(steady(), PHASES, strict=True)
    ]
    assert not flickered(frames)


@pytest.mark.parametrize("seed", range(5))
def test_the_bands_common_to_all_frames_follow_from_their_differences(seed):
    rng = np.random.default_rng(seed)
    angles = rng.uniform(0, 4, 7)[:, None] * [1, 2] + [0, 1]
    amplitudes = (np.stack([np.cos(angles), np.sin(angles)], -1) * [[0.3], [0.05]]).reshape(7, 4, 1) * [1, 0.8, 1.3]

    assert centred(amplitudes + rng.normal(size=(4, 3))) == pytest.approx(amplitudes, abs=0.003)
