"""The fast network's small parts."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from burstcli.models.layers import conv


def depthwise(width: int, gain: float, identity: float = 0.0) -> nn.Conv2d:
    layer = nn.Conv2d(width, width, 3, padding=1, groups=width, bias=False)
    with torch.no_grad():
        layer.weight.normal_(std=gain / 3)[:, :, 1, 1] += identity
    return layer


def gate(context: int, width: int) -> nn.Sequential:
    layer = conv(context, width, 1, bias=True, gain=0.3)
    nn.init.ones_(layer.get_parameter("bias"))
    return nn.Sequential(layer, nn.Sigmoid())


def repeat(x: Tensor, times: int = 2) -> Tensor:
    return F.interpolate(x, scale_factor=float(times))
