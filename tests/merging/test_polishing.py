"""What the bundled polisher does with a camera's colours, and what it leaves alone."""

import numpy as np
import pytest
from bursts import linear, scene

from burstcli import Camera
from burstcli.models.compact import CompactBIPNet, PolishedBIPNet
from burstcli.models.compact.equalising import Equaliser
from burstcli.simulation.shoot import Shoot, shoot_burst

CAMERA = Camera(
    white_balance=(2.0, 1.0, 1.6),
    camera_to_srgb=np.array([[1.7, -0.6, -0.1], [-0.2, 1.6, -0.4], [0.0, -0.5, 1.5]], np.float32),
)


def shot_in_srgb(srgb, layout="RGGB"):
    """The frames, and their truth in sRGB."""
    burst = shoot_burst(srgb @ np.linalg.inv(CAMERA.sensor_to_srgb).T, Shoot(shot=8e-3, read=2e-4, layout=layout))
    return burst.as_frames(CAMERA), burst.truth @ CAMERA.sensor_to_srgb.T


@pytest.mark.parametrize("layout", ["RGGB", "rgb"])
def test_saturated_detail_gets_fewer_black_specks(monkeypatch, layout):
    frames, truth = shot_in_srgb(scene() ** 2 * (1, 0.5, 0.08), layout)
    polished = linear(frames)
    monkeypatch.setattr(PolishedBIPNet, "finish", CompactBIPNet.finish)
    plain = linear(frames)
    assert (polished <= 0).mean() < 0.5 * (plain <= 0).mean()
    errors = [np.square(picture.clip(0) ** 0.5 - truth.clip(0) ** 0.5).mean() for picture in (polished, plain)]
    assert errors[0] < 0.95 * errors[1]


@pytest.mark.parametrize("layout", ["RGGB", "rgb"])
@pytest.mark.parametrize("colour", [(0, 0, 0), (0.02, 0.02, 0.02), (-0.08, 0.4, 0.1), (0.5, 0.1, -0.04)])
def test_black_and_colours_outside_srgb_keep_their_level(colour, layout):
    frames, _ = shot_in_srgb(np.full((64, 64, 3), colour), layout)
    assert linear(frames).mean((0, 1)) == pytest.approx(colour, abs=0.003)


@pytest.mark.parametrize("task", ["denoise", "sr"])
def test_the_equaliser_takes_false_colour_off_grey_detail(monkeypatch, task):
    frames, _ = shot_in_srgb(scene()[..., [1, 1, 1]])
    equalised = linear(frames, task)
    monkeypatch.setattr(Equaliser, "forward", lambda *_: 0.0)
    roots = [picture.clip(0) ** 0.5 for picture in (equalised, linear(frames, task))]
    speckle = [np.diff(picture - picture.mean(2, keepdims=True), axis=0).std() for picture in roots]
    assert speckle[0] < 0.9 * speckle[1]


def test_bayer_frames_of_unstated_colours_are_not_polished(monkeypatch):
    frames = shoot_burst(scene(), Shoot(frames=2)).as_frames()
    picture = linear(frames)
    monkeypatch.setattr(PolishedBIPNet, "finish", CompactBIPNet.finish)
    assert np.array_equal(picture, linear(frames))


def test_a_colour_matrix_without_an_inverse_is_not_used():
    burst, to_grey = shoot_burst(scene(), Shoot(frames=2)), np.full((3, 3), 1 / 3, np.float32)
    grey = linear(burst.as_frames(Camera(camera_to_srgb=to_grey)))
    assert np.allclose(grey, linear(burst.as_frames()) @ to_grey, atol=1e-5)
