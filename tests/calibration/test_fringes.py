import struct
from dataclasses import replace

import cv2
import numpy as np
import pytest
from bursts import analysed, linear, psnr, scene
from dng_files import opcode_list

from burstcli import Camera, Options, merge_frames
from burstcli.burst import pack
from burstcli.calibration.fringes import Fringes, remove_fringes
from burstcli.calibration.fringes.measuring import BLUE, RED, Fringe
from burstcli.calibration.noise import Noise
from burstcli.reading import opcodes
from burstcli.scene import Window
from burstcli.simulation.shoot import WHITE_DN, Shoot, shoot_burst

SIZE = (384, 512)
HOW = Shoot(frames=3, shot=2e-4, read=1e-6, blur_px=0.65)


def textured(seed=0):
    grain = cv2.GaussianBlur(np.random.default_rng(seed).normal(0, 0.5, SIZE), (0, 0), 1.2)
    return (scene(seed, SIZE) * np.exp(grain)[..., None]).astype(np.float32)


def through_lens(picture, widest_px):
    """Red is drawn larger, by `widest_px` in the corners, and blue half as much smaller."""
    size = SIZE[::-1]

    def zoomed(channel, share):
        zoom = cv2.getRotationMatrix2D(np.subtract(size, 1) / 2, 0, 1 + 2 * share * widest_px / np.hypot(*size))
        return cv2.warpAffine(channel, zoom, size, flags=cv2.INTER_LANCZOS4, borderMode=cv2.BORDER_REFLECT)

    return cv2.merge([zoomed(*pair) for pair in zip(cv2.split(picture), (1, 0, -0.5), strict=True)])


@pytest.mark.parametrize(("layout", "widest_px"), [("RGGB", 1), ("GRBG", -1.5), ("BGGR", 4)])
def test_fringes_are_measured_and_removed(layout, widest_px):
    how = replace(HOW, layout=layout)
    truth = shoot_burst(textured(), how).truth
    frames = shoot_burst(through_lens(textured(), widest_px), how).as_frames()
    assert analysed(frames).report.fringes_px == pytest.approx(abs(widest_px), abs=0.2)
    kept, removed = (psnr(linear(frames, quality="fast", keep_fringes=keep), truth) for keep in (True, False))
    assert removed > kept + 2


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize(("shot", "light"), [(2e-4, 1), (2e-4, 3), (3e-2, 1)])
def test_a_perfect_lens_shows_none(seed, shot, light):
    frames = shoot_burst(textured(seed), replace(HOW, frames=1, shot=shot, light=light)).as_frames()
    assert analysed(frames).report.fringes_px == 0


def test_a_crop_is_corrected_as_that_part_of_the_whole():
    frames = shoot_burst(through_lens(textured(), 2), HOW).as_frames()
    whole, crop = (linear(frames, quality="fast", crop=crop) for crop in (None, (400, 300, 96, 64)))
    assert psnr(crop, whole[300:364, 400:496], border=0) > 45


def shifted(frame, shift, noise):
    packed = pack(frame)
    size = np.array(packed.planes.shape[2:0:-1])
    fringes = Fringes(size, {site: Fringe(np.array([*shift, 0, 0]), 1.0) for site in (RED, BLUE)})
    remove_fringes([packed], fringes, Window(0, 0, *size.tolist()), noise, 1.0)
    return packed.planes[0]


def test_a_shift_by_whole_cells_is_exact_across_blocks_and_spares_green():
    (frame,) = shoot_burst(textured(), replace(HOW, frames=1)).as_frames()
    before, after = pack(frame).planes[0], shifted(frame, (2, -4), Noise(2e-4, 1e-6))
    assert np.array_equal(after[..., 1:3], before[..., 1:3])
    assert np.array_equal(after[2:, :-1, ::3], before[:-2, 1:, ::3])


def test_flat_noise_keeps_its_mean_and_takes_little_of_greens():
    (frame,) = shoot_burst(np.full((*SIZE, 3), 0.01), Shoot(frames=1, shot=2e-3, read=1e-4)).as_frames()
    before, after = (
        cells.astype(float) for cells in (pack(frame).planes[0], shifted(frame, (1, 0), Noise(2e-3, 1e-4)))
    )
    assert after[..., RED].mean() == pytest.approx(before[..., RED].mean(), abs=0.03 * before[..., RED].std())
    assert abs(np.corrcoef(after[..., RED].ravel(), before[..., 1].ravel())[0, 1]) < 0.2


def test_a_clipped_lamp_stays_clipped_and_draws_no_dark_ring():
    night = np.full((*SIZE, 3), 0.01)
    night[100:120, 100:120] = 5
    (frame,) = shoot_burst(night, replace(HOW, frames=1, shot=1e-5, read=1e-8)).as_frames()
    before, after = pack(frame).planes[0], shifted(frame, (0.9, 0.6), Noise(1e-5, 1e-8))
    assert (after[before == WHITE_DN] == WHITE_DN).all()
    assert after.min() >= before.min()


@pytest.mark.parametrize("keep", [False, True])
def test_a_dngs_warp_no_longer_corrects_fringes_that_are_gone(keep):
    red, green, blue = ([scale, 0.02, 0, 0, 0, 0] for scale in (1.002, 1, 0.999))
    body = struct.pack(">I20d", 3, *red, *green, *blue, 0.4, 0.6)
    listed = opcode_list((1, body))[2]
    camera = Camera(dng_tags={51022: (7, len(listed), listed)})
    frames = shoot_burst(through_lens(textured(), 1), HOW).as_frames(camera)
    _, length, block = merge_frames("denoise", frames, Options(quality="fast", keep_fringes=keep)).camera.dng_tags[
        51022
    ]
    assert length == len(block)
    assert [warp.body for warp in opcodes.parse(block)] == [body if keep else struct.pack(">I8d", 1, *green, 0.4, 0.6)]
