"""Upsampling to x2, on the square roots of `network`.

The U-Net's few features are spent on the x1 picture, so this stage reads the fit's terms again, which hold the detail
that one frame aliases. The lens's blur, which x2 undoes, steers its gate directly.
"""

import torch
from torch import Tensor, nn

from burstcli.models.fast.layers import depthwise, gate, repeat
from burstcli.models.layers import blur, conv, double, shuffle


class Enlarger(nn.Module):
    def __init__(self, signals: int, features: int, context: int, width: int) -> None:
        super().__init__()
        self.from_signals, self.from_features = conv(signals, width, 1, gain=0.7), conv(features, width, 1, gain=0.7)
        self.spread, self.detail = depthwise(width, 1.0), conv(width, 48, 1, gain=0.03)
        self.gate, self.hear_lens = gate(context, width), conv(3, context, 1)
        self.sharpening = conv(3, 1, 1, bias=True, gain=0.01)

    def forward(self, picture: Tensor, signals: Tensor, features: Tensor, context: Tensor, camera: Tensor) -> Tensor:
        """`picture` is (B, 3, 2H, 2W), `context` is at H / 2, and `camera` holds the sensor's traits."""
        softness, _, processed, _ = camera[:, :, None, None].split(1, 1)
        lens = torch.cat([softness, softness * softness, processed], 1)
        kept = self.gate(context + self.hear_lens(lens))
        x = self.spread(self.from_signals(signals) + self.from_features(features)) * repeat(kept)
        sharpened = picture + 5 * self.sharpening(lens) * (picture - blur(picture))
        return double(sharpened) + shuffle(self.detail(x), 4)
