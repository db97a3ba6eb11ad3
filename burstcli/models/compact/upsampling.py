"""The layers that work on fused features: the U-Net and adaptive group upsampling."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from burstcli.models.compact.config import CONTEXT
from burstcli.models.layers import LEAK, conv, features_last, pointwise


class Block(nn.Module):
    def __init__(self, width: int, gated: bool = False) -> None:
        super().__init__()
        self.first, self.second = conv(width, width, gain=1.3), conv(width, width, gain=0.3)
        self.gate = conv(CONTEXT, width, 1, bias=True, gain=0.3) if gated else None

    def forward(self, x: Tensor, context: Tensor | None = None) -> Tensor:
        y = F.leaky_relu_(self.first(x), LEAK)
        return self.second(y if self.gate is None else y * self.gate(context, features_last()).add_(1)).add_(x)


class MultiScale(nn.Module):
    """The two coarser levels of the paper's three-level U-Net."""

    def __init__(self, w0: int, w1: int, w2: int) -> None:
        super().__init__()
        self.encode = nn.Sequential(conv(w0, w1, 2, stride=2), Block(w1), Block(w1))
        self.coarse = nn.Sequential(
            conv(w1, w2, 2, stride=2), Block(w2), Block(w2), conv(w2, 4 * w1, 1, gain=0.3), nn.PixelShuffle(2)
        )
        self.decode = nn.Sequential(Block(w1), Block(w1), conv(w1, 4 * w0, 1, gain=0.3), nn.PixelShuffle(2))

    def forward(self, x: Tensor) -> Tensor:
        y = self.encode(x)
        return x + self.decode(y + self.coarse(y))


class GroupAttention(nn.Module):
    """Dense softmax attention over four groups of channels."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.attend = nn.Sequential(
            conv(width // 4, 16, 1, bias=True, gain=1.3), nn.LeakyReLU(LEAK), conv(16, width, 1, bias=True, gain=0.3)
        )

    def attended(self, x: Tensor) -> tuple[Tensor]:
        groups = x.contiguous().unflatten(1, (4, -1))
        total = groups.sum(1).float()
        total = total * torch.rsqrt(total.square().mean(1, keepdim=True) + 1e-12)
        attention = self.attend(total).unflatten(1, (4, -1)).softmax(1)
        return ((groups * 4 * attention).flatten(1, 2),)

    def forward(self, x: Tensor) -> Tensor:
        return pointwise(self.attended, x)[0]


class GroupUpsampling(GroupAttention):
    """Adaptive group upsampling: that attention, then x2."""

    def __init__(self, width: int, out: int) -> None:
        super().__init__(width)
        self.up = conv(width, 4 * out, 1)

    def attended(self, x: Tensor) -> tuple[Tensor]:
        return (F.pixel_shuffle(self.up(*super().attended(x), features_last()), 2),)
