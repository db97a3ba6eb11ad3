"""Pseudo-burst fusion, and the back-projection that repeats it."""

from typing import NamedTuple

import torch
from torch import Tensor, nn

from burstcli.models.compact.config import CONTEXT, FusionConfig
from burstcli.models.layers import contract, conv, effective_frames, features_last, pointwise

CUES = 14  # channels that `weigh` gives


class Evidence(NamedTuple):
    """What every fusion pass reads."""

    residual: Tensor  # (B, T, P, H, W) samples minus the base picture at their places: the edges to boost
    phase: Tensor  # (B, T, 2, H, W)
    weight: Tensor  # (B, T, 1, H, W) trust over variance
    variance: Tensor  # (B, T, P, H, W) by which a sample may be off
    sigma: Tensor  # (B, 1, H, W) noise left in the base picture
    cues: Tensor  # (B, C, H, W)


class PseudoBurst(nn.Module):
    """Pseudo-burst fusion: T frames, however many, become K pseudo-frames, one per sub-pixel slot."""

    def __init__(self, config: FusionConfig, extra: int, hidden: int, gain: float, cues: int = CUES) -> None:
        super().__init__()
        self.slots, count = config.slots, config.slots**2
        self.sharpness = nn.Parameter(torch.zeros(()))
        self.sense = nn.Sequential(
            conv(count + 2 + cues, CONTEXT, 1, bias=True, gain=1.3),
            nn.SiLU(),
            conv(CONTEXT, CONTEXT, 1, bias=True, gain=1.3),
            nn.SiLU(),
        )
        self.mix = conv(count * config.planes + extra, hidden, 1)
        self.gate = conv(CONTEXT, hidden, 1, bias=True, gain=0.3)
        self.out = conv(hidden, config.widths[0], gain=gain)

    def kernel(self, phase: Tensor) -> Tensor:
        """(B, T, K, H, W): each sample's share in each slot; sums to 1 over K."""
        centres = ((torch.arange(self.slots, device=phase.device) + 0.5) / self.slots - 0.5).view(-1, 1, 1)
        steepness = -1.5 * self.slots**2 * self.sharpness.exp()
        # A Gaussian of phase + centres; the softmax cancels its term in the phase alone.
        along = (phase[:, :, :, None] * (2 * steepness * centres)).add_(steepness * centres.square()).softmax(3)
        return (along[:, :, 1, :, None] * along[:, :, 0, None]).flatten(2, 3)

    def mixed(
        self, kernel: Tensor, weight: Tensor, values: Tensor, seen: Evidence, *extra: Tensor
    ) -> tuple[Tensor, Tensor]:
        """The gated mix of the pseudo-frames, which `out` then filters, and the context for later gates."""
        share = weight / weight.sum(1, keepdim=True) * kernel.shape[2]
        sums = contract(kernel, torch.cat([values * share, share], 2))
        cover = sums[:, :, -1] + 0.2
        pseudo = (sums[:, :, :-1] / cover[:, :, None]).flatten(1, 2)
        energy = pseudo.detach().square().mean(1, keepdim=True) / seen.sigma.square()
        frames = effective_frames(weight).clamp(max=14)
        context = self.sense(torch.cat([cover.log(), frames.log() - 2, torch.log(energy + 0.5) / 2 - 1, seen.cues], 1))
        last = features_last()
        return self.mix(torch.cat([pseudo, *extra], 1), last) * self.gate(context, last).add_(1), context

    def forward(self, seen: Evidence, extra: Tensor) -> tuple[Tensor, Tensor]:
        def step(extra: Tensor, *parts: Tensor) -> tuple[Tensor, Tensor]:
            seen = Evidence(*parts)
            return self.mixed(self.kernel(seen.phase), seen.weight, seen.residual, seen, extra)

        mixed, context = pointwise(step, extra, *seen)
        return self.out(mixed), context


class BackProjection(nn.Module):
    """Predicts every sample from the features so far, and fuses what is still unexplained."""

    def __init__(self, config: FusionConfig, hidden: int = 64, cues: int = CUES) -> None:
        super().__init__()
        self.predict = conv(config.widths[0], config.slots**2 * config.planes, 1, gain=0.3)
        self.doubt = conv(CONTEXT, 2, 1, bias=True, gain=0.1)
        self.fuse = PseudoBurst(config, 0, hidden, 0.5, cues)

    def unexplained(self, x: Tensor, context: Tensor, *parts: Tensor) -> tuple[Tensor, Tensor]:
        seen = Evidence(*parts)
        kernel = self.fuse.kernel(seen.phase)
        slots = self.predict(x, last=False).float().unflatten(1, (kernel.shape[2], -1))
        left = seen.residual - contract(kernel.transpose(1, 2), slots)
        level, slope = self.doubt(context).float()[:, None].split(1, 2)
        misfit = torch.log((left.detach().square() / seen.variance).mean(2, keepdim=True) + 1)
        fit = torch.sigmoid(4 + 3 * level - (1 + slope) * misfit) + 1e-3
        return self.fuse.mixed(kernel, seen.weight * fit, left, seen)

    def forward(self, x: Tensor, context: Tensor, seen: Evidence) -> tuple[Tensor, Tensor]:
        mixed, context = pointwise(self.unexplained, x, context, *seen)
        return self.fuse.out(mixed).add_(x), context
