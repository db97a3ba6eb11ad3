from dataclasses import replace

import numpy as np
import pytest
from bursts import analysed, scene, shoot, with_pixels

from burstcli.burst import softened, unpack_cells
from burstcli.calibration import hot_pixels
from burstcli.simulation.shoot import BLACK_DN, WHITE_DN, Shoot, shoot_burst

SIZE = (192, 256)


@pytest.mark.parametrize("frames", [1, 2, 6])
@pytest.mark.parametrize(("shot", "read"), [(4e-3, 5e-5), (1e-3, 3e-4)])
def test_noise_is_measured_from_any_number_of_frames(frames, shot, read):
    noise = analysed(shoot(size=SIZE, frames=frames, shot=shot, read=read).as_frames()).noise
    assert noise.variance(0.15) == pytest.approx(shot * 0.15 + read, rel=0.25)


def test_a_plausible_noise_profile_is_used_and_an_absurd_one_is_not():
    frames = shoot(size=SIZE, frames=3, shot=4e-3, read=5e-5).as_frames()
    assert analysed([replace(f, noise=(5e-3, 6e-5)) for f in frames]).noise == (5e-3, 6e-5)
    assert analysed([replace(f, noise=(1e-6, 1e-9)) for f in frames]).noise.shot > 2e-3


@pytest.mark.parametrize("clipped", [False, True])
def test_clipping_at_black_is_read_from_the_data_and_does_not_hide_noise(clipped):
    frames = shoot(size=SIZE, frames=4, light=0.05, shot=1e-3, read=1e-4).as_frames()
    found = analysed([with_pixels(f, np.maximum(f.pixels, BLACK_DN * clipped)) for f in frames])
    assert found.calibration.clipped == clipped
    assert found.noise.variance(0.005) == pytest.approx(1.05e-4, rel=0.25)


@pytest.mark.parametrize("real_white", [12000, WHITE_DN])
def test_the_real_clipping_point_is_found(real_white):
    frames = [with_pixels(f, np.minimum(f.pixels, real_white)) for f in shoot(frames=2, light=2).as_frames()]
    expected = (real_white - BLACK_DN) / (WHITE_DN - BLACK_DN)
    assert analysed(frames).calibration.clip_level == pytest.approx(expected, abs=0.003)


def test_values_above_the_stated_white_clip_at_it():
    frames = [replace(f, white_dn=9000) for f in shoot(frames=2, light=2).as_frames()]
    assert analysed(frames).calibration.clip_level == 1


def test_a_bright_plain_wall_is_not_taken_for_clipping():
    wall = np.full((96, 128, 3), 0.7, np.float32)
    assert analysed(shoot_burst(wall, Shoot(frames=2, shot=2e-5, read=1e-7)).as_frames()).calibration.clip_level == 1


def test_a_softer_lens_measures_softer_and_heavy_noise_keeps_the_usual_blur():
    cells = np.random.default_rng(0).choice([0.05, 0.7], (24, 32)).repeat(19, 0).repeat(19, 1)

    def measured(blur_px, shot):
        how = Shoot(frames=1, blur_px=blur_px, shot=shot, read=1e-6, oversampling=2)
        return analysed(shoot_burst(np.dstack([cells] * 3), how).as_frames()).blur_px

    assert measured(0.35, 1e-4) < 0.45 < 0.6 < measured(0.8, 1e-4)
    assert measured(0.8, 3e-2) == 0.45


@pytest.mark.parametrize("smoothing", [0, 0.2, 0.3])
def test_noise_that_the_camera_smoothed_is_measured_by_what_is_left_of_its_coarse_part(smoothing):
    rng, sigma_dn = np.random.default_rng(0), 150
    frames = shoot(size=SIZE, frames=4, light=0.1, shot=1e-9, read=1e-12).as_frames()
    for index, frame in enumerate(frames):
        cells = softened(rng.normal(0, sigma_dn, (SIZE[0] // 2, SIZE[1] // 2, 4)).astype("f4"), smoothing, smoothing)
        frames[index] = with_pixels(frame, frame.pixels + unpack_cells(cells))

    sigma = analysed(frames).noise.variance(0.02) ** 0.5

    assert sigma * (WHITE_DN - BLACK_DN) == pytest.approx(sigma_dn, rel=0.2)


@pytest.mark.parametrize("shift_px", [0, 4])
@pytest.mark.parametrize("batch", [1, hot_pixels.BATCH])
def test_hot_and_dead_pixels_are_repaired_and_stars_survive(shift_px, batch, monkeypatch):
    monkeypatch.setattr(hot_pixels, "BATCH", batch)
    sky = scene() * 0.02 + 0.1
    stars = [(20, 30), (51, 77), (70, 101)]
    for star in stars:
        sky[star] = 1.5
    stars += [(85, 80), (85, 81)]  # one between two pixels
    sky[85, 80:82] = 1
    clean = shoot_burst(
        sky, Shoot(frames=5, shift_px=shift_px, roll_deg=0, blur_px=0.6, shot=2e-4, read=1e-6)
    ).as_frames()
    faults = {(10, 11): 15000, (41, 40): 6000, (0, 0): 9000, (60, 20): BLACK_DN}
    faults |= {(80, 50): 12000, (80, 51): 9000, (30, 90): 8000, (32, 92): 8000}  # in pairs
    frames = [replace(frame, pixels=frame.pixels.copy()) for frame in clean]
    for frame in frames:
        for place, value in faults.items():
            frame.pixels[place] = value

    found = analysed(frames, reference=0)

    assert found.report.repaired_pixels == len(faults)
    planes = found.frames[0].planes[0]
    for y, x in [*faults, *stars]:
        assert abs(int(planes[y // 2, x // 2, 2 * (y % 2) + x % 2]) - int(clean[0].pixels[y, x])) < 400
    assert analysed(frames, keep_hot_pixels=True).report.repaired_pixels == 0
