"""From fused features to the detail that is added to the base picture: upsampling, one block, and the heads."""

from itertools import product

import torch
import torch.nn.functional as F
from torch import Tensor

from burstcli.models.compact.upsampling import Block, GroupAttention, GroupUpsampling
from burstcli.models.layers import LEAK, convolve, cpu_inference, features_last, in_strips, pointwise

MOST_FOLDED_HEADS = 15  # those of x1 and x2; with more, folding costs more than it saves


def on_cells(kernel: Tensor) -> Tensor:
    """A kernel of 3 x 3 or 5 x 5 pixels, as the 3 x 3 one that does the same to their `pixel_unshuffle` by 2."""
    outputs, inputs, side, _ = kernel.shape
    site, cell = torch.arange(2), torch.arange(3)
    tap = 2 * cell + site[:, None] - site[:, None, None] + 1  # by output site, input site and cell
    taps = F.pad(kernel, [(7 - side) // 2] * 4)[:, :, tap][..., tap]
    return taps.permute(0, 2, 5, 1, 3, 6, 4, 7).reshape(4 * outputs, 4 * inputs, 3, 3)


def folded_details(x: Tensor, upsampling: GroupUpsampling, block: Block, heads: Tensor) -> Tensor:
    """With the linear layers on each side of the block's activation multiplied into one, which works on cells.

    The outermost pixels are wrong, since nothing is padded between the block and the heads.
    """
    first, second = block.first.weight, block.second.weight
    before = torch.einsum("oihw,ij->ojhw", on_cells(torch.cat([first, heads])), upsampling.up.weight.flatten(1))
    after = on_cells(F.conv2d(second.transpose(0, 1), heads.flip(2, 3), padding=2).transpose(0, 1))

    def step(strip: Tensor) -> Tensor:
        (attended,) = pointwise(lambda band: GroupAttention.attended(upsampling, band), strip)
        hidden, skipped = convolve(attended, before).split([4 * len(first), 4 * len(heads)], 1)
        return F.pixel_shuffle(convolve(F.leaky_relu_(hidden, LEAK), after).add_(skipped), 2)

    return in_strips(step, x, 2)


def details(x: Tensor, upsampling: GroupUpsampling, block: Block, heads: Tensor) -> Tensor:
    """(B, C, H, W) -> (B, len(heads), 2 H, 2 W). Under Winograd's convolution, folding saves up to 40% of the time."""

    def plain(part: Tensor) -> Tensor:
        return convolve(block(upsampling(part)), heads)

    if len(heads) > MOST_FOLDED_HEADS or not cpu_inference(x) or features_last():
        return in_strips(plain, x, 2).float()
    result = folded_details(x, upsampling, block, heads)
    for axis, (start, edge) in product((2, 3), ((0, 0), (-2, -1))):
        result.select(axis, edge).copy_(plain(x.narrow(axis, start, 2)).select(axis, edge))
    return result
