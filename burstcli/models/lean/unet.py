"""A U-Net of gated blocks. Scaling its features and their noise together scales its result."""

from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from burstcli.models.compact.config import CONTEXT
from burstcli.models.layers import blur, box_mean, conv, features_last


class Situation(NamedTuple):
    """What the gates of one level read beside the features."""

    context: Tensor  # (B, CONTEXT, H, W)
    variance: Tensor  # (B, 1, H, W) of the base picture's noise

    def halved(self) -> "Situation":
        return Situation(*(F.avg_pool2d(part, 2) for part in self))

    def relative(self, x: Tensor) -> Tensor:
        """(B, 1, H, W): the factor that brings features near 1, unless they are under the noise."""
        return torch.rsqrt((x * x).mean(1, keepdim=True) + self.variance).to(x.dtype)


class Block(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.spread, self.mix = conv(width, 2 * width, gain=1.5), conv(width, width, 1, gain=0.4)
        self.gate = conv(CONTEXT, width, 1, bias=True, gain=0.5)

    def forward(self, x: Tensor, situation: Situation) -> Tensor:
        signal, opening = self.spread(x).chunk(2, 1)
        gate = self.gate(situation.context, features_last()).addcmul_(opening, situation.relative(x)).sigmoid_()
        return self.mix(gate * signal).add_(x)


class Blocks(nn.ModuleList):
    def __init__(self, width: int, count: int) -> None:
        super().__init__(Block(width) for _ in range(count))

    def forward(self, x: Tensor, situation: Situation) -> Tensor:
        for block in self:
            x = block(x, situation)
        return x


class Coarser(nn.Module):
    """One level and those below it. Each is given its own band of the picture, which finer ones hardly see."""

    def __init__(self, widths: tuple[int, ...], depths: tuple[int, ...]) -> None:
        """`widths` begins with that of the level above."""
        super().__init__()
        outer, width = widths[:2]
        self.down, self.band = conv(outer, width, 2, stride=2), conv(3, width, 1)
        self.encode, self.decode = Blocks(width, depths[0] // 2), Blocks(width, (depths[0] + 1) // 2)
        self.inner = Coarser(widths[1:], depths[1:]) if depths[1:] else None
        self.up = conv(width, 4 * outer, 1, gain=0.3)

    def forward(self, x: Tensor, picture: Tensor, situation: Situation) -> Tensor:
        picture, situation = box_mean(picture, 2, 2), situation.halved()
        y = self.encode(self.down(x) + self.band(picture - blur(picture), features_last()), situation)
        if self.inner is not None:
            y = self.inner(y, picture, situation)
        return x + F.pixel_shuffle(self.up(self.decode(y, situation)), 2)
