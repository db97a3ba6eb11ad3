"""Turns the finest two bands of a picture up or down, place by place, as its viewer sees them.

The stages before it work on linear light. Behind a display's gamma, their finest colour detail is mostly error.
"""

import torch.nn.functional as F
from torch import Tensor, nn

from burstcli.models.layers import blur, conv, squash

GAINS = 3  # of a band: for its colour, its brightness, and the colour that its brightness implies
TOE = 0.3  # of the local error, added under the square root


class Equaliser(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.head = conv(width, 2 * 2 * GAINS, 1, bias=True, gain=0.01)  # two bands, at x1 and x2

    def forward(self, features: Tensor, light: Tensor, unit: Tensor, scale: int) -> Tensor:
        """What to add to the linear sRGB `light`, whose local error is `unit`. `features` are by cell."""
        gains = squash(self.head(features, last=False).float().chunk(2, 1)[scale - 1])
        gains = F.interpolate(gains, scale_factor=2 * scale, mode="bilinear")
        roots = light.clamp(min=0).add(unit, alpha=TOE).sqrt()
        soft = blur(roots)
        softer = blur(soft if scale == 1 else blur(soft))
        hue = soft / soft.mean(1, keepdim=True) - 1

        def change(band: Tensor, gains: Tensor) -> Tensor:
            colour, brightness, implied = gains.split(1, 1)
            grey = band.mean(1, keepdim=True)
            return (grey * (brightness - colour)).addcmul(band, colour).addcmul_(hue, grey * implied)

        fine, wider = gains.split(GAINS, 1)
        return (change(roots - soft, fine) + change(soft - softer, wider)) * (2 * roots)
