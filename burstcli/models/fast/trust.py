"""Alignment: how far each block of each frame agrees with the reference."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from burstcli.models.description import FAST_BLOCK
from burstcli.models.layers import BINOMIAL, conv
from burstcli.models.planes import colour_means


def probes(planes: int) -> Tensor:
    """(6, side, side, P), all with the same noise: a block's brightness, two hues, and three contrasts."""
    red, green, blue = colour_means(planes)
    grey, *hues = (
        F.normalize(mix, dim=0) / planes**0.5 for mix in (torch.ones(planes), red - blue, 2 * green - red - blue)
    )
    flat = torch.ones(FAST_BLOCK) / FAST_BLOCK
    step = flat * torch.linspace(-1, 1, FAST_BLOCK).sign()
    parts = [(flat, flat, mix) for mix in (grey, *hues)] + [(flat, step, grey), (step, flat, grey), (step, step, grey)]
    return torch.stack([torch.einsum("y,x,p->yxp", *factors) for factors in parts])


class Trust(nn.Module):
    probes: Tensor
    slope_probes: Tensor
    window: Tensor

    def __init__(self, planes: int) -> None:
        super().__init__()
        self.judge = nn.Sequential(conv(10, 16, 1, bias=True, gain=1.3), nn.ReLU(), conv(16, 1, 1, bias=True, gain=0.1))
        taps, derivative = probes(planes), torch.gradient(torch.eye(FAST_BLOCK), dim=0)[0]
        sloped = torch.cat([torch.einsum(along, taps, derivative) for along in ("kyip,ix->kyxp", "kixp,iy->kyxp")])
        self.register_buffer("probes", taps.flatten(1).T.contiguous(), persistent=False)
        self.register_buffer("slope_probes", sloped.flatten(1).T.contiguous(), persistent=False)
        self.register_buffer("window", torch.tensor(BINOMIAL).repeat(5, 1, 1, 1), persistent=False)

    def forward(
        self, samples: Tensor, phase: Tensor, valid: Tensor, scatter: Tensor | None, noise: Tensor
    ) -> tuple[Tensor, Tensor]:
        """Each frame's weight (B, T, h, w), 1 for the reference, and the log of that one's texture (B, 2, h, w)."""
        batch, height, width, frames, _ = samples.shape
        seen = (samples.flatten(1, 3) @ self.probes).reshape(batch, height * width, -1).transpose(1, 2)
        seen = seen.reshape(batch, frames, 6, height, width)
        slopes = (samples[:, :, :, 0] @ self.slope_probes).permute(0, 3, 1, 2)[:, None]
        shot, read = noise[..., None, None, None].unbind(2)
        variance = shot * seen[:, :1, :1].clamp(min=0) + read
        allowed = variance if scatter is None else variance + scatter[:, None]
        precision = len(self.probes) / (allowed + allowed[:, :1])

        apart = phase - phase[:, :1]
        placed = seen + apart[:, :, :1] * slopes[:, :, :6] + apart[:, :, 1:] * slopes[:, :, 6:]
        z = (placed - seen[:, :1]) * precision.sqrt()
        brightness, hue, contrast = (z * z).split([1, 2, 3], 2)
        texture = (slopes * slopes).mean(2, keepdim=True) * precision
        near = torch.cat([brightness, hue.mean(2, keepdim=True), contrast.mean(2, keepdim=True), texture], 2)
        spread = torch.cat([near, z[:, :, :1]], 2).flatten(0, 1)
        wide, drift = F.conv2d(spread, self.window, padding=1, groups=5).split(4, 1)
        aliasing = (apart * apart).sum(2, keepdim=True) * texture  # what frames may differ by and still agree
        cues = torch.log(torch.cat([near.flatten(0, 1), wide, 7 * drift * drift, aliasing.flatten(0, 1)], 1) + 0.5) / 2

        misfit = 0.5 * (cues[:, :1] + cues[:, 4:5] + cues[:, 6:7]) - 0.4 * cues[:, 9:]
        trust = torch.sigmoid(4 + 3 * self.judge(cues) - misfit).reshape(valid.shape)
        others = (trust * valid * variance[:, :1] / variance)[:, :, 0]
        weight = torch.cat([torch.ones_like(others[:, :1]), others[:, 1:]], 1)
        return weight, cues.reshape(batch, frames, 10, height, width)[:, 0, 3::4]
