"""Bursts in which some frames shook during their exposure."""

import numpy as np
import pytest
from bursts import analysed, linear, psnr, scene, shoot

from burstcli import Options, pipeline
from burstcli.burst import pack
from burstcli.calibration.noise import noise_by_frame
from burstcli.calibration.shake import measure_shake
from burstcli.progress import silent
from burstcli.simulation.shoot import Shoot, shoot_burst

SMEARS = ((0, 0), (3, 0), (0, 2), (2, 2), (3, -2), (1, 3))
BRIGHT = {"shot": 5e-4, "read": 5e-6}


def measured(frames):
    found = analysed(frames, reference=0, screen_frames=False)
    return measure_shake(found.frames, found.flow, noise_by_frame(found.noise, found.frames), 1.0)


def with_and_without(monkeypatch, frames, *task, **options):
    steadied = linear(frames, *task, **options)
    monkeypatch.setattr(pipeline, "measure_shake", lambda frames, *_: np.zeros((len(frames), 3)))
    return steadied, linear(frames, *task, **options)


@pytest.mark.parametrize("layout", ["GRBG", "rgb", "grey"])
def test_each_smear_is_measured_with_its_direction(layout):
    burst = shoot(size=(192, 256), frames=6, smears=SMEARS, layout=layout, light=0.8, **BRIGHT)
    covariances = np.array([(x * x, x * y, y * y) for x, y in SMEARS]) / 12
    assert measured(burst.as_frames()) == pytest.approx(covariances, abs=0.15)


@pytest.mark.parametrize("how", [{}, {"shot": 8e-3, "read": 2e-4}, {"stops": (0, 2, 3), "light": 0.1, "shot": 2e-3}])
@pytest.mark.parametrize("seed", range(3))
def test_a_steady_burst_needs_no_steadying(how, seed):
    frames = [pack(frame) for frame in shoot(seed, (192, 256), frames=6, seed=seed, **how).as_frames()]
    assert pipeline.plan_merge(frames, "denoise", Options(quality="fast"), silent).merger.steadying is None


def test_a_subject_that_only_the_reference_shows_does_not_get_the_rest_sharpened(monkeypatch):
    burst = shoot(size=(192, 256), frames=4, light=0.8, **BRIGHT)
    frames = burst.as_frames()
    frames[0].pixels[40:120, 20:120] = 9000
    steadied, plain = (p[:, 140:] for p in with_and_without(monkeypatch, frames, quality="fast"))
    assert psnr(steadied, burst.truth[:, 140:]) > psnr(plain, burst.truth[:, 140:]) - 0.1


@pytest.mark.parametrize(
    ("quality", "layout"), [("fast", "RGGB"), ("fast", "grey"), ("standard", "rgb"), ("best", "GBRG")]
)
def test_shaken_frames_cost_less_sharpness(monkeypatch, quality, layout):
    burst = shoot(size=(96, 128), frames=6, smears=SMEARS, layout=layout, light=0.8, **BRIGHT)
    truth = burst.truth[..., 1:2] if layout == "grey" else burst.truth
    steadied, plain = with_and_without(monkeypatch, burst.as_frames(), quality=quality)
    assert psnr(steadied, truth) > psnr(plain, truth) + (0.3 if quality == "fast" else 0.7)


@pytest.mark.parametrize("scale", [2, 4])
def test_sr_gains_too(monkeypatch, scale):
    sharp = scene(size=(128 * scale, 160 * scale))
    frames = shoot_burst(sharp, Shoot(6, oversampling=scale, smears=SMEARS, light=0.8, **BRIGHT)).as_frames()
    steadied, plain = with_and_without(monkeypatch, frames, "sr", scale=scale, quality="fast")
    assert psnr(steadied, 0.8 * sharp, 16) > psnr(plain, 0.8 * sharp, 16) + 0.3


@pytest.mark.parametrize("smear_px", [0, 5])
def test_an_edge_becomes_as_steep_as_the_references_and_no_steeper(monkeypatch, smear_px):
    edge = np.full((64, 96, 3), 0.05, np.float32)
    edge[:, 48:] = 0.7
    burst = shoot_burst(edge, Shoot(6, roll_deg=0, smears=((0, 0), *[(smear_px, 0)] * 5), **BRIGHT))
    monkeypatch.setattr(pipeline, "measure_shake", lambda *_: np.array([(0, 0, 0)] + [(25 / 12, 0, 0)] * 5))
    profile, true = (picture[8:-8, 8:-8].mean((0, 2)) for picture in (linear(burst.as_frames()), burst.truth))
    assert profile == pytest.approx(true, rel=0.1)


def test_tiles_leave_no_seams():
    frames = shoot(size=(160, 200), frames=4, smears=SMEARS, light=0.8, **BRIGHT).as_frames()
    assert np.abs(linear(frames, quality="fast", tile=72) - linear(frames, quality="fast")).max() < 0.01


@pytest.mark.filterwarnings("error::RuntimeWarning")
@pytest.mark.parametrize("noise", [(0, 1e-3), (0, 1e-12), (1e-3, 1e-12)])
def test_any_stated_noise_gives_a_true_picture(noise):
    burst = shoot(frames=4, smears=SMEARS, light=0.8, **BRIGHT)
    assert psnr(linear(burst.as_frames(), quality="fast", noise=noise), burst.truth) > 28
