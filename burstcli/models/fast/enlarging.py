"""Upsampling to x2, on the square roots of `network`.

The U-Net's few features are spent on the x1 picture, so this stage reads the fit's terms again, which hold the detail
that one frame aliases. The lens's blur, which x2 undoes, steers its gate directly.
"""

import torch
from torch import Tensor, nn

from burstcli.models.fast.layers import depthwise, gate, repeat
from burstcli.models.layers import conv


class Enlarger(nn.Module):
    def __init__(self, signals: int, features: int, context: int, width: int) -> None:
        super().__init__()
        self.from_signals, self.from_features = conv(signals, width, 1, gain=0.7), conv(features, width, 1, gain=0.7)
        self.spread, self.detail = depthwise(width, 1.0), conv(width, 48, 1, gain=0.03)
        self.gate, self.hear_lens = gate(context, width), conv(3, context, 1)
        self.sharpening = conv(3, 1, 1, bias=True, gain=0.01)

    def forward(self, signals: Tensor, features: Tensor, context: Tensor, camera: Tensor) -> tuple[Tensor, Tensor]:
        """The detail of x2 by cell, and how much x1 is sharpened first. `context` is at H / 2."""
        softness, _, processed, _ = camera[:, :, None, None].split(1, 1)
        lens = torch.cat([softness, softness * softness, processed], 1)
        kept = self.gate(context + self.hear_lens(lens.expand(-1, -1, *context.shape[2:])))
        x = self.spread(self.from_signals(signals) + self.from_features(features)) * repeat(kept)
        return self.detail(x), 5 * self.sharpening(lens)
