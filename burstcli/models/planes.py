"""Between packed planes and colours."""

import torch
import torch.nn.functional as F
from torch import Tensor

from burstcli.models.layers import BINOMIAL

BAYER_SITES = [0, 5, 6, 11]  # of packed RGB


def colour_means(planes: int) -> Tensor:
    """(3, P): the matrix that averages each colour's planes."""
    members = F.one_hot(torch.tensor([0, 1, 1, 2]) if planes == 4 else torch.arange(12) // 4).T.float()
    return members / members.sum(1, keepdim=True)


def demosaic_taps(planes: int) -> Tensor:
    """(12, P, 3, 3): packed planes to packed RGB, bilinearly for Bayer planes and unchanged for RGB."""
    taps = torch.zeros(3, 2, 2, planes, 3, 3)
    if planes == 12:
        taps.view(12, 12, 3, 3)[:, :, 1, 1] = torch.eye(12)
        return taps.flatten(0, 2)
    cross = torch.tensor([[0, 1, 0], [1, 4, 1], [0, 1, 0]]) / 4
    for row, column, dy, dx in torch.cartesian_prod(*[torch.arange(2)] * 2, *[torch.arange(-1, 2)] * 2).tolist():
        y, x = row + dy, column + dx
        colour = y % 2 + x % 2
        weight = (cross if colour == 1 else 4 * torch.tensor(BINOMIAL))[dy + 1, dx + 1]
        taps[colour, row, column, 2 * (y % 2) + x % 2, y // 2 + 1, x // 2 + 1] = weight
    return taps.flatten(0, 2)


def demosaic(packed: Tensor) -> Tensor:
    """(B, P, H, W) to (B, 3, 2H, 2W), by `demosaic_taps`."""
    taps = demosaic_taps(packed.shape[1]).to(packed)
    return F.pixel_shuffle(F.conv2d(F.pad(packed, (1, 1, 1, 1), mode="replicate"), taps), 2)
