"""Pseudo-burst fusion: any number of frames become six, the terms of a quadratic in sub-pixel position.

All the cells of a block share their phases and weights, so they share one least-squares fit, and the work that
grows with the number of frames is one small matrix product per block.
"""

from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from burstcli.models.description import FAST_BLOCK
from burstcli.models.fast.trust import Trust
from burstcli.models.layers import conv, effective_frames, shuffle

TERMS = 6
HEAVIEST = 1024  # weight of a frame; a wide bracket's would be past what `solve` bears in float32
FIT_CUES = 3 * TERMS - 2


class Blocks(NamedTuple):
    """A `Registered` burst that moves block by block. There are h x w blocks."""

    samples: Tensor  # (B, h, w, T, side * side * P)
    phase: Tensor  # (B, T, 2, h, w)
    valid: Tensor  # (B, T, 1, h, w)
    scatter: Tensor | None  # (B, 1, h, w)

    @staticmethod
    def of(cells: Tensor, phase: Tensor, valid: Tensor, scatter: Tensor | None = None) -> "Blocks":
        """`cells` are (B, T, H, W, P)."""
        batch, frames, _, height, width = phase.shape
        rows = cells.reshape(batch, frames, height, FAST_BLOCK, width, -1).permute(0, 2, 4, 1, 3, 5)
        return Blocks(rows.reshape(batch, height, width, frames, -1), phase, valid, scatter)


class Fused(NamedTuple):
    mean: Tensor  # (B, P, H, W) the constant term
    terms: Tensor  # (B, TERMS - 1, P, H, W) the others: the detail that one frame aliases
    noise: Tensor  # (B, 2, h, w) shot and read of the mean
    frames_used: Tensor  # (B, 1, h, w)
    cues: Tensor  # (B, FIT_CUES, h, w) how much of each term the fit recovers, its noise, and what leaks into the mean


def solve(matrix: Tensor, right: Tensor) -> Tensor:
    """(B, K, K, h, w), positive definite, against (B, K, T, h, w). By elimination, since ONNX has no solver."""
    rows = torch.cat([matrix, right], 2)
    for index, unit in enumerate(torch.eye(TERMS, device=rows.device)[:, :, None, None, None]):
        column, rest = rows[:, :, :1], rows[:, :, 1:]
        rows = rest - (column - unit) * (rest[:, index : index + 1] / column[:, index : index + 1])
    return rows


class PseudoBurst(nn.Module):
    def __init__(self, planes: int, by_pixel: bool = False) -> None:
        super().__init__()
        self.planes, self.by_pixel = planes, by_pixel
        self.trust = Trust(planes)
        self.damping = conv(3, TERMS - 1, 1, bias=True, gain=0.01)

    def cells(self, blocks: Tensor) -> Tensor:
        """(B, h, w, TERMS, side * side * P) to (B, TERMS, P, H, W), in the steps that ONNX Runtime takes fastest."""
        batch, height, width, _, _ = blocks.shape
        channels = blocks.reshape(batch, height * width, -1).transpose(1, 2)
        order = torch.arange(TERMS * FAST_BLOCK**2 * self.planes, device=blocks.device)
        order = order.view(TERMS, -1, self.planes).transpose(1, 2).flatten()
        planes = shuffle(channels.index_select(1, order).reshape(batch, len(order), height, width), FAST_BLOCK)
        return planes.reshape(batch, TERMS, self.planes, FAST_BLOCK * height, FAST_BLOCK * width)

    def forward(self, burst: Blocks, noise: Tensor) -> Fused:
        weight, texture = self.trust(*burst, noise)
        weight = weight / (weight.amax(1, keepdim=True) / HEAVIEST).clamp(min=1)
        total = weight.sum(1, keepdim=True)
        x, y = (2 * burst.phase if self.by_pixel else burst.phase)[:, None].unbind(3)
        # Each term has mean 0 and variance 1 over evenly spread phases.
        basis = torch.cat([torch.ones_like(x), 3.5 * x, 3.5 * y, 12 * x * y, 13 * x * x - 1.08, 13 * y * y - 1.08], 1)
        weighted = basis * weight[:, None]
        damping = torch.exp((3 * self.damping(torch.cat([texture, total.log()], 1))).clamp(-4, 8))
        diagonal = torch.eye(TERMS, device=x.device)[:, 1:, None, None] * damping[:, None]
        normal = (weighted[:, :, None] * basis[:, None]).sum(3) + F.pad(diagonal, (0, 0, 0, 0, 1, 0))
        shares = solve(normal, weighted)

        power = shares * shares
        left = (power[:, 0, :, None] * noise[..., None, None]).sum(1)
        gain = power.sum(2)
        recovered, leaked = (shares[:, 1:] * basis[:, 1:]).sum(2), (shares[:, :1] * basis[:, 1:]).sum(2)
        cues = torch.cat([2 * recovered - 1, torch.log(gain + 0.01) / 2 + 1, leaked], 1)
        mean, terms = self.cells(shares.permute(0, 3, 4, 1, 2) @ burst.samples).split([1, TERMS - 1], 1)
        return Fused(mean.flatten(1, 2), terms, left, effective_frames(weight)[:, None], cues)
