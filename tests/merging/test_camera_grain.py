"""Finished pictures whose noise is as cameras leave it: a grain of about two pixels, and wide patches of colour."""

from dataclasses import replace

import cv2
import numpy as np
import pytest
from bursts import analysed, linear, psnr, scene

from burstcli import Camera, Frame, Options
from burstcli.burst import pack
from burstcli.calibration import grain
from burstcli.developing import Look, develop
from burstcli.merging import blotches, ghosts
from burstcli.pipeline import plan_merge
from burstcli.progress import silent
from burstcli.simulation.shoot import Shoot, shoot_burst

SIZE, SIGMA = (192, 256), 0.015


def field(rng, width_px, channels):
    values = rng.standard_normal((*SIZE, channels), np.float32)
    values = cv2.GaussianBlur(values, (0, 0), width_px).reshape(values.shape) if width_px else values
    return values / values.std()


def as_jpeg(light, index):
    counts = np.rint(light.clip(0, 1) * 65535).astype(np.uint16)
    return Frame(str(index), counts, "rgb", np.zeros(3), 65535, Camera(rendered=True, lossy=True), processed=True)


def jpegs(grain_px=0.6, mottle=0.5, count=6):
    smooth = cv2.GaussianBlur(scene(0, SIZE), (0, 0), 6)[..., 1:2] * np.float32([0.9, 1, 0.7])
    burst, rng, frames = shoot_burst(smooth, Shoot(count, layout="rgb", shot=0, read=0)), np.random.default_rng(0), []
    for index, clean in enumerate(burst.mosaics):
        patches = field(rng, 4, 3)
        noisy = clean + SIGMA * (field(rng, grain_px, 1) + mottle * (patches - patches.mean(2, keepdims=True)))
        frames.append(as_jpeg(noisy, index))
    return frames, burst.truth


@pytest.mark.parametrize("count", [1, 6])
def test_a_wide_grain_counts_for_more_than_white_noise_of_its_strength(count):
    white, wide = (analysed(jpegs(width, 0, count)[0], quality="fast").noise.variance(0.2) for width in (0, 0.6))
    assert white == pytest.approx(SIGMA**2, rel=0.35)
    assert wide > 1.4 * white


@pytest.mark.parametrize(
    ("module", "constant", "off", "quality"),
    [
        (grain, "GRAIN_WEIGHT", 0, "fast"),
        (blotches, "LOSSY_MOTTLE", 1, "fast"),
        (ghosts, "RENDERED_MOTTLE", 1, "standard"),
    ],
)
def test_each_allowance_for_such_noise_gives_a_cleaner_picture(monkeypatch, module, constant, off, quality):
    frames, truth = jpegs()
    allowed = psnr(linear(frames, quality=quality), truth)
    monkeypatch.setattr(module, constant, off)
    assert allowed > psnr(linear(frames, quality=quality), truth) + 0.2


def developed(scene, shot):
    """Through a camera that strengthens red and blue, and whose tone curve has a toe and a shoulder."""

    def curve(light):
        power = (4 * light.clip(0)) ** 1.5
        return power / (1 + power) * 9 / 8

    clean = shoot_burst(scene, Shoot(6, shift_px=0, roll_deg=0, layout="rgb", shot=0, read=0))
    rng, frames = np.random.default_rng(0), []
    for index, light in enumerate(clean.mosaics):
        noisy = curve(light + np.sqrt(shot * light.clip(0)) * field(rng, 0.7, 3) * np.float32([1.5, 0.7, 2]))
        frames.append(as_jpeg(noisy, index))
    return frames, curve(clean.truth)


def ramp(darkest, brightest):
    """Under stripes, by which the frames can be told to be of one scene."""
    levels = np.linspace(darkest**0.5, brightest**0.5, SIZE[1], dtype=np.float32) ** 2
    stripes = np.where(np.arange(SIZE[0]) // 48 % 2, 1, 0.6).astype(np.float32)
    return np.outer(stripes, levels)[..., None].repeat(3, 2)


def test_the_mid_tones_noise_counts_and_not_that_of_green_or_of_the_highlights():
    frames, truth = developed(ramp(0.01, 1), 1e-3)
    middle = np.abs(truth - 0.3) < 0.1
    errors = (frames[0].pixels / 65535 - truth)[middle]
    assert 0.8 < analysed(frames, quality="fast").noise.variance(0.3) / errors.var() < 3


def test_a_bright_pictures_shoulder_does_not_pass_for_noise_in_the_shadows():
    found = analysed(developed(ramp(0.2, 1), 1e-3)[0], quality="fast").noise
    assert found.variance(0.01) < 0.05 * found.variance(0.5)


def test_a_subject_that_fills_half_of_the_picture_does_not_pass_for_grain():
    frames, _ = developed(ramp(0.01, 0.3), 1e-4)
    still = analysed(frames, quality="fast", reference=0, screen_frames=False).noise
    for index, frame in enumerate(frames):
        frame.pixels[:, 64:192] = (
            frame.pixels[:, 64:192] * np.exp(0.2 * field(np.random.default_rng(index), 6, 1))[:, :128]
        )
    moving = analysed(frames, quality="fast", reference=0, screen_frames=False).noise
    assert moving.variance(0.2) < 1.5 * still.variance(0.2)


def test_lowlight_takes_out_the_fog_of_noise_that_was_cut_off_at_black():
    night = ramp(0.01, 0.02)
    night[:, :100] = 0.003
    frames, _ = developed(night, 2e-3)
    planned = plan_merge([pack(frame) for frame in frames], "lowlight", Options(quality="fast"), silent)
    patches = list(planned.patches(silent))
    scenes = planned.scene, replace(planned.scene, fog_level=0)
    clear, foggy = (develop(patches, each, Look(lift=True)).pixels for each in scenes)
    assert clear[:, :90].mean() < 0.75 * foggy[:, :90].mean()
    assert clear[:, -20:].mean() > 0.9 * foggy[:, -20:].mean()


def test_mottled_frames_of_a_plain_wall_are_one_scene():
    rng = np.random.default_rng(0)
    frames = [as_jpeg(0.1 + 0.003 * field(rng, 4, 1).repeat(3, 2), index) for index in range(4)]
    assert analysed(frames, quality="fast").report.frames_used == 4


def test_noise_that_a_video_codec_copies_from_frame_to_frame_is_found():
    rng, light = np.random.default_rng(0), ramp(0.05, 0.3)
    grains = [SIGMA * field(rng, 0.6, 1) for _ in range(3)]
    frames = [as_jpeg(light + grains[index // 6] + 0.5 * SIGMA * field(rng, 0.6, 1), index) for index in range(18)]
    assert analysed(frames, quality="fast", reference=0).noise.variance(0.15) > SIGMA**2


def test_what_only_far_frames_differ_by_does_not_all_pass_for_noise():
    rng, light = np.random.default_rng(0), ramp(0.05, 0.3)
    ripples = [SIGMA * field(rng, 0.6, 1) for _ in range(3)]
    frames = [as_jpeg(light + ripples[index // 6] + 0.1 * SIGMA * field(rng, 0, 1), index) for index in range(18)]
    assert analysed(frames, quality="fast", reference=0).noise.variance(0.15) < 0.2 * SIGMA**2
