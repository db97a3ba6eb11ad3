"""A last, small stage that sees the merged picture in sRGB, as its viewer will.

The stages before it know no camera.
Its corrections are in units of the local error, so a clean picture stays as it is.
"""

from functools import partial
from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from burstcli.models.compact.config import CONTEXT, PolishedConfig
from burstcli.models.compact.equalising import Equaliser
from burstcli.models.floor import floor_corrections, floor_guides, local_error, stated_colours
from burstcli.models.layers import blur, box_mean, conv, double, mix_colours, nhwc, squash
from burstcli.models.levels import Level, coarse_bands
from burstcli.models.planes import BAYER_SITES

HINTS = 16  # channels read from the fused features


class Draft(NamedTuple):
    """What the first three stages leave."""

    pictures: dict[int, Tensor]  # by scale, up to the largest that is wanted
    mean: Tensor  # (B, P, H, W)
    frames_used: Tensor  # (B, 1, H, W)
    sigma: Tensor  # (B, 1, H, W) the noise of `mean`
    features: Tensor
    context: Tensor


class GatedBlock(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.spread, self.mix = conv(width, width, bias=True, gain=1.2), conv(width // 2, width, 1, gain=0.6)

    def forward(self, x: Tensor) -> Tensor:
        return x + self.mix(F.glu(self.spread(x), 1))


def asinh(x: Tensor) -> Tensor:
    """From operations that a CPU has vectorised; PyTorch's own is five to ten times slower."""
    return (x.abs() + (x.square() + 1).sqrt()).log().copysign(x)


def without_tint(step: Tensor) -> Tensor:
    """Takes out the mean over some 16 pixels, so that no flat colour changes."""
    return step - F.interpolate(blur(F.avg_pool2d(step, 8)), scale_factor=8, mode="bilinear")


class Polisher(nn.Module):
    def __init__(self, config: PolishedConfig) -> None:
        super().__init__()
        fine, middle, coarse = config.polish_widths
        self.hints = conv(config.widths[0], HINTS, 1, gain=0.3)
        self.embed = conv(29 + config.planes + HINTS + CONTEXT, fine, 1, bias=True)
        self.encode, self.decode = GatedBlock(fine), GatedBlock(fine)
        self.coarser = Level(GatedBlock, fine, middle, Level(GatedBlock, middle, coarse))
        self.head, self.detail = conv(fine, 12 + 6, 1, bias=True, gain=0.01), conv(fine, 48, 1, gain=0.01)
        self.equalise = Equaliser(fine) if config.equalised else None

    def look(self, draft: Draft, light: Tensor) -> tuple[Tensor, Tensor]:
        """Features of the x1 picture, whose sRGB is `light`, and the size (B, 1, H, W) of its errors."""
        cells = box_mean(light, 2, 2)
        low = blur(cells)
        fine = F.pixel_unshuffle(light - double(low), 2)
        unit = local_error(draft.sigma, fine)
        sites = F.pixel_unshuffle(draft.pictures[1], 2)
        if draft.mean.shape[1] == 4:  # a list as index would be sent to the device, which a CUDA graph cannot do
            sites = torch.stack([sites[:, site] for site in BAYER_SITES], 1)
        removed = draft.mean - sites
        colour = low.clamp(min=0) + unit
        cues = [
            squash(fine / unit) / 2,
            asinh(F.pixel_unshuffle(light, 2) * (2 / unit)) / 2 - 1,
            2 * (colour / colour.mean(1, keepdim=True) - 1),
            torch.log(unit / draft.sigma),
            draft.frames_used.clamp(max=14).log() / 2 - 0.5,
            squash(removed / draft.sigma),
            squash(self.hints(draft.features, last=False) / unit) / 2,
            draft.context,
        ]
        x = self.encode(nhwc(self.embed(torch.cat(cues, 1), last=True)))
        return self.decode(self.coarser(x, *map(squash, coarse_bands(cells, unit)))), unit

    def forward(self, draft: Draft, camera: Tensor, scales: tuple[int, ...]) -> list[Tensor]:
        to_srgb, to_camera, stated = stated_colours(camera, draft.mean.shape[1])
        if not (self.training or stated.any()):  # in training, every step needs its gradients
            return [draft.pictures[scale] for scale in scales]
        x, unit = self.look(draft, mix_colours(to_srgb, draft.pictures[1]))
        sites, softness, share = self.head(x, last=False).float().split([12, 3, 3], 1)
        steps = {1: without_tint(F.pixel_shuffle(sites, 2) / 2)}
        if max(scales) > 1:
            detail = self.detail(x, last=False).float().unflatten(1, (3, 16))
            steps[2] = double(steps[1]) + F.pixel_shuffle((detail - detail.mean(2, keepdim=True)).flatten(1, 2), 4) / 2
        guides, believed = floor_guides(unit, softness, share), stated.view(-1, 1, 1, 1)
        finish = partial(self.equalise, x) if self.equalise else None
        corrections = floor_corrections(draft.pictures, scales, guides, to_srgb, to_camera, steps, finish)
        return [draft.pictures[scale].addcmul(part, believed) for scale, part in zip(scales, corrections, strict=True)]
