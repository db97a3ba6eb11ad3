import cv2
import numpy as np
import pytest
import torch
from bursts import analysed, scene, shoot

from burstcli import Frame
from burstcli.burst import pack
from burstcli.models.registered import warp
from burstcli.registration.flow import Flow
from burstcli.registration.sampling import gather
from burstcli.scene import Window
from burstcli.simulation.broad.report import warp_by_pixel

HEIGHT, WIDTH = 256, 320
WHOLE = Window(0, 0, WIDTH // 2, HEIGHT // 2)
Y, X = np.mgrid[0.5:HEIGHT:2, 0.5:WIDTH:2]


def flow_px(found, index):
    return 2 * found.flow.dense(WHOLE)[index]


@pytest.mark.parametrize("quality", ["fast", "standard"])
@pytest.mark.parametrize(
    ("how", "tolerance_px"),
    [({}, 0.06), ({"shift_px": 60, "roll_deg": 2}, 0.12), ({"light": 0.03, "shot": 1.5e-3, "read": 8e-6}, 0.25)],
)
def test_handheld_motion_is_recovered(quality, how, tolerance_px):
    burst = shoot(size=(HEIGHT, WIDTH), frames=4, **how)
    found = analysed(burst.as_frames(), reference=0, quality=quality)
    for index, motion in enumerate(burst.motions):
        x, y = np.einsum("ij,jyx->iyx", motion, np.stack([X, Y, np.ones_like(X)]))
        seen = (x > 0) & (x < WIDTH) & (y > 0) & (y < HEIGHT)
        assert np.median(np.hypot(*(flow_px(found, index) - [x - X, y - Y]))[seen]) < tolerance_px


def test_parallax_is_followed():
    grey = scene(size=(HEIGHT, WIDTH))[..., 1]
    y, x = np.mgrid[:HEIGHT, :WIDTH].astype(np.float32)
    bent = cv2.remap(grey, x - 3 * np.sin(y / 25), y, cv2.INTER_CUBIC, borderMode=cv2.BORDER_REFLECT)
    noise = np.random.default_rng(0).normal(0, 0.01, (2, HEIGHT, WIDTH))
    found = analysed(
        [Frame(str(i), pixels, "grey", np.zeros(1), 1) for i, pixels in enumerate(np.stack([grey, bent]) + noise)],
        reference=0,
    )
    assert np.median(np.abs(flow_px(found, 1)[0] - 3 * np.sin(Y / 25))) < 0.15


def test_merging_samples_frames_as_training_does():
    found = analysed(shoot(size=(HEIGHT, WIDTH), frames=3, roll_deg=1).as_frames(), reference=0)
    planes = np.stack([np.moveaxis(frame.linear(frame.planes)[0], -1, 0) for frame in found.frames])
    flow = found.flow.dense(WHOLE)[:3]
    expected = warp(torch.from_numpy(planes)[None], torch.from_numpy(flow)[None])
    for window in (WHOLE, Window(36, 20, 52, 44)):
        for ours, theirs in zip(gather(found.frames, found.flow, window, smooth=True), expected[:4], strict=True):
            assert np.mean(np.abs(ours - theirs[0].numpy()[..., *window.slices]) > 0.02) < 1e-3


@pytest.mark.parametrize("layout", ["GRBG", "rgb"])
@pytest.mark.parametrize("back", [(False, False), (True, False), (True, True)])
@pytest.mark.parametrize("shift", [(0.3, -2.6), (-7.2, 5.4), (500, -500)])
def test_blocks_hold_what_single_pixels_would_under_a_plain_shift(layout, back, shift):
    frames = [pack(frame) for frame in shoot(size=(45, 70), frames=2, layout=layout).as_frames()]
    grid = np.zeros((2, 2, 12, 12), np.float32)
    grid[1] = np.reshape(shift, (2, 1, 1))
    for window in (Window(0, 0, 36, 24), Window(12, 8, 8, 4)):
        pixels, blocks = (gather(frames, Flow(grid, 8), window, back=back, block=block) for block in (1, 4))
        assert np.array_equal(blocks.nearest, pixels.nearest)
        assert np.allclose(blocks.phase, pixels.phase[..., ::4, ::4], atol=1e-4)
        shown = pixels.valid[:, 0].reshape(2, -1, 4, window.width // 4, 4).mean((2, 4))
        assert blocks.valid[:, 0][shown == 1].all() and not blocks.valid[:, 0][shown < 0.25].any()


@pytest.mark.parametrize("layout", ["grey", "rgb"])
@pytest.mark.parametrize("back", [(False, False), (True, False), (True, True)])
@pytest.mark.parametrize("shift", [(0.3, -2.6), (-7.2, 5.4), (1.1, 0.9), (500, -500)])
def test_blocks_that_move_by_pixel_are_those_that_training_sees(layout, back, shift):
    frames = [pack(frame) for frame in shoot(size=(48, 72), frames=2, layout=layout).as_frames()]
    grid = np.zeros((2, 2, 12, 12), np.float32)
    grid[1] = np.reshape(shift, (2, 1, 1))
    planes = torch.from_numpy(np.array([frame.linear(frame.planes) for frame in frames])).permute(0, 1, 4, 2, 3)
    flow = torch.from_numpy(grid[None, :, :, :1, :1] - np.float32(back)[:, None, None] / 2).expand(-1, -1, -1, 24, 36)
    expected = warp_by_pixel(planes.flatten(1, 2)[None], flow)
    swapped = [axis for axis, mirrored in zip((3, 2), back, strict=True) if mirrored]
    cells = expected.samples[0].unflatten(1, (-1, 2, 2)).flip(swapped).flatten(1, 3)
    for window in (Window(0, 0, 36, 24), Window(12, 8, 8, 4)):
        blocks = gather(frames, Flow(grid, 8), window, back=back, block=4, by_pixel=True)
        assert np.allclose(blocks.nearest, cells[..., *window.slices], atol=1e-6)
        assert np.allclose(blocks.phase, expected.phase[0, ..., :1, :1], atol=1e-4)
