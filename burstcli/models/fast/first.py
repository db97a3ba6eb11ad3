"""The fast network of weights format 1, so that files trained with bipnet 0.1 still open. Nothing new is made of it.

Frames are weighed and reduced to their mean and its moments over sub-pixel position. A small U-Net, which sees
everything in units of the local noise, corrects a plain demosaic of the mean. Shapes are as in `models.registered`.
"""

from dataclasses import dataclass
from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from burstcli.models.layers import blur, conv, double, slopes
from burstcli.models.levels import Level, coarse_bands
from burstcli.models.planes import colour_means, demosaic_taps
from burstcli.models.registered import Registered, Restored, Restorer
from burstcli.models.traits import SENSOR_TRAITS

CUES = 12


@dataclass(frozen=True)
class FirstFastConfig:
    planes: int = 4
    widths: tuple[int, int, int] = (24, 48, 64)


class Fused(NamedTuple):
    mean: Tensor  # (B, P, H, W)
    sigma: Tensor  # (B, 3, H, W) its noise, by colour
    frames_used: Tensor  # (B, 1, H, W)
    signals: Tensor  # (B, 7 P, H, W) pseudo-frames, in units of that noise
    cues: Tensor  # (B, CUES, H, W) signal-to-noise ratios, coverage and camera traits


class Trust(nn.Module):
    """How far each frame agrees with the reference, judged on cells of 2 x 2 packed pixels."""

    def __init__(self) -> None:
        super().__init__()
        self.judge = nn.Sequential(conv(8, 8, 1, bias=True, gain=1.3), nn.ReLU(), conv(8, 1, 1, bias=True, gain=0.1))

    def forward(self, cells: Tensor, phase: Tensor, variance: Tensor, level: Tensor) -> Tensor:
        """cells (B, T, 3, h, w), phase (B, T, 2, h, w), variance (B, T, 1, h, w), level (B, 3, h, w)."""
        across, down = (slope[:, None] / 2 for slope in slopes(level))
        placed = cells + phase[:, :, :1] * across + phase[:, :, 1:] * down
        precision = 4 / (variance + variance[:, :1])
        z = ((placed - placed[:, :1]) * precision.sqrt()).flatten(0, 1)
        edge = ((across * across + down * down).mean(2, keepdim=True) * precision).flatten(0, 1)
        near = torch.cat([z, (z * z).mean(1, keepdim=True)], 1)
        wide = F.conv2d(near, z.new_full((4, 1, 5, 5), 1 / 25), padding=2, groups=4)
        luma, wide_luma = z[:, 1:2], wide[:, 1:2]
        drift = (wide[:, :3] * wide[:, :3]).mean(1, keepdim=True)
        energies = torch.cat([near[:, 3:], wide[:, 3:], 25 * drift, edge, luma * luma, 25 * wide_luma * wide_luma], 1)
        cues = torch.cat([torch.log(energies + 0.5) / 2, torch.tanh(luma / 3), torch.tanh(2 * wide_luma)], 1)
        trust = torch.sigmoid(3 + 3 * self.judge(cues).float() - cues[:, 1:2])
        return trust.reshape(variance.shape)


class Block(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.spread, self.mix = conv(width, width, bias=True, gain=1.3), conv(width, width, 1, gain=0.3)

    def forward(self, x: Tensor) -> Tensor:
        return x + self.mix(F.relu(self.spread(x)))


class FirstFastBIPNet(Restorer):
    to_colours: Tensor
    demosaic: Tensor

    def __init__(self, config: FirstFastConfig) -> None:
        super().__init__()
        self.config = config
        fine, middle, coarse = config.widths
        self.trust = Trust()
        self.embed = conv(7 * config.planes, fine, 1)
        self.sense = nn.Sequential(conv(CUES, 16, 1, bias=True), nn.ReLU())
        self.gate, self.offset = conv(16, fine, 1, bias=True, gain=0.3), conv(16, fine, 1, gain=0.3)
        self.decode = Block(fine)
        self.coarser = Level(Block, fine, middle, Level(Block, middle, coarse))
        self.head, self.detail = conv(fine, 12, gain=0.1), conv(fine, 48, 1, gain=0.03)
        self.register_buffer("to_colours", colour_means(config.planes)[..., None, None], persistent=False)
        self.register_buffer("demosaic", demosaic_taps(config.planes), persistent=False)

    def weigh(self, burst: Registered, noise: Tensor) -> Tensor:
        """(B, T, 1, H, W): each frame's share in the mean."""
        samples, _, phase, valid, _ = burst

        def by_frame(x: Tensor) -> Tensor:
            return x.reshape(samples.shape[0], samples.shape[1], int(x.shape[1]), x.shape[2], x.shape[3])

        cells = by_frame(F.conv2d(samples.flatten(0, 1), self.to_colours.expand(-1, -1, 2, 2) / 4, stride=2))
        level = blur(cells[:, 0])
        shot, read = noise[..., None, None, None].unbind(2)
        variance = shot * level.mean(1, keepdim=True).clamp(min=0)[:, None] + read
        trust = self.trust(cells, phase[..., ::2, ::2], variance, level) * variance[:, :1] / variance
        others = by_frame(F.interpolate(trust.flatten(0, 1), scale_factor=2.0)) * valid
        weight = torch.cat([torch.ones_like(others[:, :1]), others[:, 1:]], 1)
        return weight / weight.sum(1, keepdim=True)

    def fuse(self, burst: Registered, noise: Tensor, camera: Tensor) -> Fused:
        samples, phase = burst.samples, burst.phase
        share = self.weigh(burst, noise)
        centre = (share * phase).sum(1)
        mean = (share * samples).sum(1)
        across, down = slopes(mean)
        mean = mean + centre[:, :1] * across + centre[:, 1:] * down

        # What the samples show beyond the mean and its slopes is the detail that one frame aliases.
        x, y = phase[:, :, :1], phase[:, :, 1:]
        residual = share * (samples - mean[:, None] + x * across[:, None] + y * down[:, None])
        along_x, along_y = residual * x, residual * y
        tilt_x, tilt_y = along_x.sum(1), along_y.sum(1)
        bends = [(along_x * x).sum(1), (along_x * y).sum(1), (along_y * y).sum(1)]
        spread = (share * phase * phase).sum(1) - centre * centre

        low = blur(mean)
        level = F.conv2d(low, self.to_colours).clamp(min=0)
        power = share * share
        shot, read = ((power * part[..., None, None, None]).sum(1) for part in noise.unbind(2))
        sigma = (shot * level + read).sqrt()
        snr = level / sigma
        unit = 0.5 / F.conv2d(sigma, (self.to_colours > 0).to(sigma).transpose(0, 1))
        detail = (mean - low) * unit * 2
        tilts = torch.cat([tilt_x * unit, tilt_y * unit], 1) * 3.5
        unit = unit * 12
        finer = [part * unit for part in (*bends, centre[:, :1] * tilt_x + centre[:, 1:] * tilt_y)]
        energy = torch.cat([(part * part).mean(1, keepdim=True) for part in (detail, tilts)], 1)
        softness, clipped, processed, _ = camera[:, :SENSOR_TRAITS, None, None].split(1, 1)
        frames_used, one = 1 / power.sum(1), torch.ones_like(shot)
        cues = [
            torch.log(snr + 1) / 2 - 1,
            1 - torch.log(frames_used.clamp(max=10)) / 2,
            6 * spread.sum(1, keepdim=True) - 0.5,
            torch.log(torch.cat([energy, blur(energy)], 1) + 0.1) / 2,
            softness * one,
            clipped / (1 + snr[:, 1:2] * snr[:, 1:2] / frames_used),
            processed * one,
        ]
        return Fused(mean, sigma, frames_used, torch.cat([detail, tilts, *finer], 1), torch.cat(cues, 1))

    def restore(self, burst: Registered, noise: Tensor, camera: Tensor, scales: tuple[int, ...]) -> Restored:
        """`burst.smooth` is not read, and x4 is x2 enlarged."""
        with torch.autocast(noise.device.type, enabled=False):  # the mean carries the picture: keep it exact
            mean, sigma, frames_used, signals, cues = self.fuse(burst, noise, camera)
            plain = F.conv2d(F.pad(mean, (1, 1, 1, 1), mode="replicate"), self.demosaic)
            colours = F.conv2d(mean, self.to_colours)
        context = self.sense(cues)
        x = self.embed(signals) * (1 + self.gate(context)) + self.offset(context)
        middle, coarse = coarse_bands(colours, sigma)
        x = self.decode(self.coarser(x, middle, 2 * coarse))  # each level has half the noise of the one before

        def in_signal_units(correction: Tensor) -> Tensor:
            return (correction.unflatten(1, (3, -1)) * sigma[:, :, None]).flatten(1, 2)

        pictures = {1: F.pixel_shuffle(plain + in_signal_units(self.head(x)), 2)}
        if max(scales) > 1:
            pictures[2] = double(pictures[1]) + F.pixel_shuffle(in_signal_units(self.detail(x)), 4)
        if max(scales) > 2:
            pictures[4] = F.interpolate(pictures[2], scale_factor=2.0, mode="bicubic")
        return Restored([pictures[scale] for scale in scales], mean, frames_used)
