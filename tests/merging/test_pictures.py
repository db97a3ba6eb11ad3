"""What the bundled weights make of simulated bursts."""

from dataclasses import replace

import cv2
import numpy as np
import pytest
from bursts import linear, psnr, scene, shoot, with_pixels

from burstcli import BipnetError, Camera, Options, merge_arrays, merge_frames
from burstcli.frame import BAYER_LAYOUTS
from burstcli.merging.lights import Knees
from burstcli.simulation.shoot import BLACK_DN, Shoot, shoot_burst

NOISY = {"shot": 8e-3, "read": 2e-4}
QUALITIES = ["fast", "standard"]


@pytest.mark.parametrize("quality", QUALITIES)
@pytest.mark.parametrize("layout", [*BAYER_LAYOUTS, "rgb", "grey"])
def test_a_burst_of_any_layout_and_odd_size_beats_one_frame(layout, quality):
    burst = shoot(size=(75, 101), layout=layout, **NOISY)
    truth = burst.truth[..., 1:2] if layout == "grey" else burst.truth
    frames = burst.as_frames()
    picture = linear(frames, quality=quality)
    assert picture.shape == (75, 101, 3)
    assert psnr(picture, truth) > psnr(linear(frames[:1], quality=quality), truth) + 2
    assert psnr(picture, truth, border=0) > {"fast": 33, "standard": 35}[quality]


@pytest.mark.parametrize("quality", QUALITIES)
@pytest.mark.parametrize("scale", [2, 4])
def test_sr_holds_more_than_an_enlarged_denoise(scale, quality):
    sharp = scene(size=(64 * scale, 80 * scale))
    frames = shoot_burst(sharp, Shoot(oversampling=scale, shot=1e-4, read=1e-6, layout="GBRG")).as_frames()
    enlarged = cv2.resize(linear(frames, quality=quality), None, fx=scale, fy=scale)
    assert psnr(linear(frames, "sr", scale=scale, quality=quality), sharp, 16) > psnr(enlarged, sharp, 16) + 0.5


@pytest.mark.parametrize("layout", ["rgb", "grey"])
def test_fast_recovers_lines_that_one_frame_aliases(layout):
    period_px = 1.8  # one frame shows no period under 2 pixels
    wave = np.broadcast_to(np.sin(np.arange(160) * np.pi / period_px), (128, 160))
    sharp = scene(size=(128, 160)) * 0.5 + 0.1 + 0.08 * wave[..., None]
    how = Shoot(frames=14, oversampling=2, blur_px=0.3, shot=1e-4, read=1e-6, layout=layout)
    frames = shoot_burst(sharp, how).as_frames()

    def share_of_wave(frames):
        picture = linear(frames, "sr", quality="fast", blur_px=0.3, noise=(1e-4, 1e-6))[..., 1]
        return np.mean((picture - picture.mean()) * wave) / np.mean(0.08 * wave**2)

    assert share_of_wave(frames) == pytest.approx(1, abs=0.2)
    assert share_of_wave(frames[:1]) < 0.5


def test_each_quality_is_better_than_the_one_before():
    burst = shoot(**NOISY)
    fast, standard, best = (psnr(linear(burst.as_frames(), quality=q), burst.truth) for q in (*QUALITIES, "best"))
    assert fast < standard < best


@pytest.mark.parametrize("quality", QUALITIES)
def test_tiles_leave_no_seams_and_a_crop_is_part_of_the_whole(quality):
    frames = shoot(size=(160, 200), frames=3, layout="GRBG").as_frames()
    whole = linear(frames, quality=quality)
    assert np.abs(linear(frames, quality=quality, tile=72) - whole).max() < 0.01
    assert psnr(linear(frames, quality=quality, crop=(33, 51, 41, 30)), whole[51:81, 33:74], 0) > 55


@pytest.mark.parametrize("quality", QUALITIES)
def test_a_moving_subject_leaves_no_ghost(quality):
    frames = shoot(frames=6, shift_px=0, roll_deg=0, light=0.4).as_frames()
    still = linear(frames, quality=quality)
    for index, frame in enumerate(frames):
        frame.pixels[40:56, 8 + 18 * index : 24 + 18 * index] = 12000
    trail = np.s_[38:58, 30:120]
    assert np.abs(linear(frames, quality=quality)[trail] - still[trail]).mean() < 0.008


@pytest.mark.parametrize("reference", [0, 2])
def test_a_bracket_cleans_the_shadows_and_keeps_the_highlights(reference):
    burst = shoot(frames=3, stops=(0, 2, 4), shift_px=0, roll_deg=0, **NOISY)
    picture = linear(burst.as_frames(), reference=reference) / burst.gains[reference]
    alone = linear(burst.as_frames()[:1])
    dark, bright = burst.truth.max(2) < 0.05, burst.truth[..., 1] > 0.4
    assert np.std((picture - burst.truth)[dark]) < 0.75 * np.std((alone - burst.truth)[dark])
    assert picture[bright].mean() == pytest.approx(burst.truth[bright].mean(), rel=0.05)


def test_small_lights_keep_their_brightness_and_spare_their_surroundings(monkeypatch):
    night = scene() / 200
    night[30:35, 40:45] = night[60:63, 90:94] = (0.5, 0.7, 0.4)
    burst = shoot_burst(night, Shoot(shot=2.4e-4, read=2e-7))
    around = cv2.dilate((night[..., 1] > 0.1).astype(np.uint8), np.ones((21, 21))) & (burst.truth.max(2) < 0.005)
    tamed = linear(burst.as_frames())
    monkeypatch.setattr(Knees, "lit_part", lambda *_: None)
    errors = [np.std((picture - burst.truth)[around > 0]) for picture in (tamed, linear(burst.as_frames()))]
    assert errors[0] < 0.6 * errors[1]
    assert tamed[31:34, 41:44].mean((0, 1)) == pytest.approx((0.5, 0.7, 0.4), rel=0.1)


def test_the_edges_that_tiles_overhang_get_no_streaks():
    flat = np.full((128, 128, 3), 0.1, np.float32)
    picture = linear(shoot_burst(flat, Shoot(frames=1, layout="BGGR", shot=0.04, read=6e-3)).as_frames())
    first, last = (np.diff([picture[at], picture[:, at]], axis=1).std() for at in (0, -1))
    assert last < 2 * first


def test_a_long_burst_keeps_gaining():
    burst = shoot(size=(64, 80), frames=100, light=0.3, **NOISY)
    scores = [psnr(linear(burst.as_frames()[:count]), burst.truth) for count in (8, 30, 100)]
    assert np.diff(scores).min() > 1


def test_strength_trades_grain_for_smoothness():
    frames = shoot_burst(np.full((64, 64, 3), 0.2, np.float32), Shoot(frames=4, **NOISY)).as_frames()
    grain = [np.diff(linear(frames, strength=strength), axis=0).std() for strength in (0, 0.5, 1, 2)]
    assert grain[0] > 1.3 * grain[1] > 1.3**2 * grain[2] > 1.3**2 * grain[3]


@pytest.mark.parametrize("quality", ["standard", "best"])
def test_returning_grain_leaves_fine_detail_as_strong(quality, monkeypatch):
    wave = np.broadcast_to(np.sin(np.arange(96) * 2 * np.pi / 5), (96, 96))
    frames = shoot_burst(np.dstack([0.3 + 0.04 * wave] * 3), Shoot(blur_px=0.3, shot=4e-3, read=5e-5)).as_frames()

    def amplitude(share):
        monkeypatch.setattr("burstcli.merging.texture.NATURAL_SHARE", share)
        picture = linear(frames, quality=quality, noise=(4e-3, 5e-5))[..., 1]
        return np.mean((picture - picture.mean()) * wave) / np.mean(wave**2)

    assert amplitude(1) > 0.95 * amplitude(0) > 0.02


def test_sharpness_steepens_edges():
    frames = shoot(size=(64, 64), blur_px=0.6, shot=1e-4, read=1e-6).as_frames()
    soft, crisp = (np.diff(linear(frames, "sr", sharpness=s), axis=0).std() for s in (0.5, 1.5))
    assert crisp > 1.05 * soft


def test_black_and_white_replace_the_stated_levels():
    frames = shoot(frames=2).as_frames()
    wrong = [replace(frame, black_dn=frame.black_dn * 0, white_dn=65535) for frame in frames]
    assert np.array_equal(linear(wrong, black=BLACK_DN, white=frames[0].white_dn), linear(frames))


@pytest.mark.parametrize("quality", QUALITIES)
@pytest.mark.parametrize("task", ["sr", "denoise", "lowlight"])
@pytest.mark.parametrize(("level", "shown"), [(0, 0), (BLACK_DN, 0), (16383, 255)])
def test_a_blank_burst_gives_a_blank_picture(level, shown, task, quality):
    frames = [with_pixels(frame, np.full((32, 32), level)) for frame in shoot(frames=3).as_frames()]
    assert np.abs(merge_frames(task, frames, Options(quality=quality)).pixels.astype(int) - shown).max() <= 3


@pytest.mark.parametrize("seed", range(12))
def test_any_small_burst_gives_finite_values_and_is_left_unchanged(seed):
    rng = np.random.default_rng(seed)
    layout = str(rng.choice([*BAYER_LAYOUTS, "rgb", "grey"]))
    size = tuple(rng.integers(16, 70, 2).tolist())
    how = {"light": 10 ** rng.uniform(-4, 1), "shot": 10 ** rng.uniform(-6, -1), "read": 10 ** rng.uniform(-9, -2)}
    frames = shoot(seed, size, frames=int(rng.integers(1, 5)), layout=layout, shift_px=1, **how).mosaics
    before = frames.copy()
    picture = merge_arrays(frames, layout, Options(quality=QUALITIES[seed % 2], scale=2))
    assert picture.shape == (2 * size[0], 2 * size[1], 3)
    assert np.isfinite(picture).all()
    assert np.array_equal(frames, before)


@pytest.mark.parametrize(
    ("frames", "layout", "message"),
    [
        (np.zeros((0, 32, 32)), "RGGB", "no frames"),
        (np.zeros((2, 32, 32, 3)), "RGGB", r"expected \(H, W\) pixels"),
        (np.zeros((2, 32, 32)), "RGBW", "layout must be"),
        (np.zeros((2, 8, 32)), "grey", "too small"),
        (np.full((2, 32, 32), np.nan), "grey", "NaN"),
    ],
)
def test_bad_arrays_are_refused(frames, layout, message):
    with pytest.raises(BipnetError, match=message):
        merge_arrays(frames, layout)


def test_photon_counts_without_read_noise_keep_their_light():
    light = scene(size=(128, 160))[..., 1]
    frames = np.random.default_rng(0).poisson(light, (12, *light.shape)).astype(np.float32) / 10
    assert merge_arrays(frames, "grey", Options(quality="fast")).mean() == pytest.approx(frames.mean(), rel=0.05)


def test_tiles_leave_no_seams_in_a_plain_night_sky():
    frames = shoot_burst(np.full((128, 256, 3), 1e-3, np.float32), Shoot(8, shot=3e-4, read=2e-6)).as_frames()
    columns = cv2.blur(linear(frames, tile=128, strength=2), (1, 24))[:, 16:-16]
    steps = np.abs(np.diff(columns, axis=1)).mean((0, 2))
    assert steps.max() < 2.5 * np.median(steps)


def test_one_black_level_stands_for_every_site_and_a_wrong_count_is_refused():
    frames = shoot(frames=2).as_frames()
    alike = linear([replace(frame, black_dn=frame.black_dn[0, 0]) for frame in frames], quality="fast")
    assert np.array_equal(alike, linear(frames, quality="fast"))
    with pytest.raises(BipnetError, match="one black level"):
        linear([replace(frame, black_dn=np.zeros(3)) for frame in frames])
    with pytest.raises(BipnetError, match="white_balance must have the shape"):
        Camera(white_balance=(2, 1, 1.5, 1))
