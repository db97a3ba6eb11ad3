"""What our own networks read: a burst behind explicit registration.

Shapes: B bursts, T frames (frame 0 is the reference), P planes, H x W packed pixels.
A packed pixel is a 2 x 2 cell of the sensor. Bayer frames have P = 4 (R, G, G, B); RGB frames
have P = 12 (`pixel_unshuffle` by 2). Values are linear, black at 0, not white-balanced.
"""

from typing import NamedTuple

import torch
from torch import Tensor, nn


class Registered(NamedTuple):
    """A burst seen from the reference frame's pixel grid. The last three may be by block: see `Description`."""

    samples: Tensor  # (B, T, P, H, W) the nearest sample, not interpolated: it keeps the aliasing
    smooth: Tensor  # (B, T, P, H, W) bilinear interpolation at the same place
    phase: Tensor  # (B, T, 2, H, W) x, y in -0.5..0.5; a sample lies at its pixel minus its phase
    valid: Tensor  # (B, T, 1, H, W) how much a sample counts: 0 outside the frame or clipped, under 1 if doubted
    scatter: Tensor | None = None  # (B, 1, H, W) variance by which frames may differ beyond their noise, and agree


class Restored(NamedTuple):
    """What a network makes of a `Registered` burst."""

    pictures: list[Tensor]  # (B, 3, 2 s H, 2 s W) linear camera RGB for each scale s asked for, pixel centres aligned
    mean: Tensor  # (B, P, H, W) the plain average of the frames that agree with the reference
    frames_used: Tensor  # (B, 1, H, W) how many equal frames that average is worth


class Restorer(nn.Module):
    """A network for any number of registered frames. H and W must be multiples of 4.

    noise: (B, T, 2) shot and read, for variance = shot * value + read; read must be above 0.
        Divide a frame exposed g times more than the reference by g, its shot by g, its read by g^2.
    camera: (B, 13) from `models.traits.camera_traits`.
    """

    def restore(self, burst: Registered, noise: Tensor, camera: Tensor, scales: tuple[int, ...]) -> Restored:
        raise NotImplementedError

    def forward(
        self, burst: Registered, noise: Tensor, camera: Tensor, scales: tuple[int, ...] = (1, 2, 4)
    ) -> list[Tensor]:
        return self.restore(burst, noise, camera, scales).pictures


def warp(frames: Tensor, flow: Tensor) -> Registered:
    """`flow` (B, T, 2, H, W): reference pixel p shows at p + flow in that frame; x first, packed pixels."""
    b, t, p, h, w = frames.shape
    x = torch.arange(w, device=flow.device) + flow[:, :, 0]
    y = torch.arange(h, device=flow.device)[:, None] + flow[:, :, 1]

    def at(col: Tensor, row: Tensor) -> Tensor:
        index = row.clamp(0, h - 1).long() * w + col.clamp(0, w - 1).long()
        return frames.flatten(3).gather(3, index.view(b, t, 1, -1).expand(-1, -1, p, -1)).view_as(frames)

    col, row = x.round(), y.round()
    phase = torch.stack([x - col, y - row], 2)
    next_col, next_row = col + phase[:, :, 0].sign(), row + phase[:, :, 1].sign()
    fx, fy = phase.abs().split(1, 2)
    samples = at(col, row)
    smooth = samples.lerp(at(next_col, row), fx).lerp(at(col, next_row).lerp(at(next_col, next_row), fx), fy)
    valid = (col >= 0) & (col < w) & (row >= 0) & (row < h)
    return Registered(samples, smooth, phase, valid[:, :, None].to(frames.dtype))
