"""Edge-boosting alignment."""

import torch
from torch import Tensor

from burstcli.models.compact.alignment import Alignment
from burstcli.models.compact.fusion import Evidence
from burstcli.models.layers import blur, colours, slopes
from burstcli.models.registered import Registered
from burstcli.models.traits import SENSOR_TRAITS


def weigh(align: Alignment, burst: Registered, noise: Tensor, camera: Tensor) -> tuple[Tensor, Tensor, Evidence]:
    """The trusted mean (B, P, H, W) as base picture, its blur, and each frame's residual against it."""
    samples, smooth, phase, valid, scatter = burst
    shot, read = noise[..., None, None, None].unbind(2)
    prior = valid / (read + 0.1 * shot * smooth[:, :1].abs().mean(2, keepdim=True) + 1e-14)
    prior = torch.cat([prior[:, :1] + 1e-3 / (read[:, :1] + shot[:, :1]), prior[:, 1:]], 1)
    mean = (smooth * prior).sum(1) / prior.sum(1)
    variance = shot * blur(mean).clamp(min=0)[:, None] + read
    allowed = variance if scatter is None else variance + scatter[:, None]
    trust, offset = align(burst, allowed, mean)
    phase = phase + offset

    mean_variance = variance.mean(2, keepdim=True)
    usable = torch.cat([torch.ones_like(valid[:, :1]), valid[:, 1:]], 1)
    weight = trust * usable * mean_variance[:, :1] / mean_variance
    share = weight / weight.sum(1, keepdim=True)
    base = (smooth * share).sum(1)
    sigma = (share.square() * mean_variance).sum(1).sqrt()
    gx, gy = slopes(base)
    residual = samples - base[:, None] + phase[:, :, :1] * gx[:, None] + phase[:, :, 1:] * gy[:, None]

    low = blur(base)
    activity = (
        torch.cat([t.square().mean(1, keepdim=True) for t in (base - low, gx, gy)], 1) / sigma.square()
    ).detach()
    cues = [
        torch.log((colours(low).abs() / sigma).detach() + 1) / 2 - 1,
        torch.log(activity + 0.5) / 3,
        torch.log(blur(activity) + 0.5) / 3,
        torch.log(share[:, 0] + 0.03) / 2 + 1,
        camera[:, :SENSOR_TRAITS, None, None].expand(-1, -1, *base.shape[-2:]),
    ]
    return base, low, Evidence(residual, phase, weight, allowed, sigma.detach(), torch.cat(cues, 1))
