"""The coarser levels of a small U-Net. Each is also given its own band of the picture, which finer ones hardly see."""

from collections.abc import Callable, Iterator, Sequence

import torch.nn.functional as F
from torch import Tensor, nn

from burstcli.models.layers import blur, conv


def coarse_bands(picture: Tensor, unit: Tensor) -> Iterator[Tensor]:
    """The detail of (B, 3, H, W) at half and a quarter of its size, over `unit`."""
    for _ in range(2):
        picture, unit = F.avg_pool2d(picture, 2), F.avg_pool2d(unit, 2)
        yield (picture - blur(picture)) / unit


class Level(nn.Module):
    def __init__(self, block: Callable[[int], nn.Module], outer: int, width: int, inner: "Level | None" = None) -> None:
        super().__init__()
        self.down, self.band = conv(outer, width, 2, stride=2), conv(3, width, 1, gain=0.5)
        self.encode, self.inner, self.decode = block(width), inner, block(width)
        self.up = conv(width, 4 * outer, 1, gain=0.3)

    def forward(self, x: Tensor, band: Tensor, *inner_bands: Tensor, context: Sequence[Tensor] = ()) -> Tensor:
        """`context`: the blocks' further arguments, at the size of `x`."""
        context = [F.avg_pool2d(part, 2) for part in context]
        y = self.encode(self.down(x) + self.band(band), *context)
        if self.inner is not None:
            y = self.inner(y, *inner_bands, context=context)
        return x + F.pixel_shuffle(self.up(self.decode(y, *context)), 2)
