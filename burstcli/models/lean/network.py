"""Lean BIPNet. Shapes are as in `models.registered`.

It works on white-balanced `Roots`, so that a grey edge is the same in every plane and a lamp is tens of times brighter
than the night, not thousands. Its features carry detail alone, never the level, so bfloat16 is exact enough.
"""

from dataclasses import dataclass
from functools import partial

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from burstcli.models.compact.alignment import Alignment
from burstcli.models.compact.config import CONTEXT, FusionConfig
from burstcli.models.compact.fusion import CUES, BackProjection, Evidence, PseudoBurst
from burstcli.models.compact.upsampling import Block, GroupAttention
from burstcli.models.compact.weighing import weigh
from burstcli.models.floor import floor_corrections, floor_guides, local_error, stated_colours
from burstcli.models.layers import blur, colours, conv, double, effective_frames, mix_colours, slopes, unpacked
from burstcli.models.levels import Level, coarse_bands
from burstcli.models.registered import Registered, Restored, Restorer
from burstcli.models.roots import Roots

USUAL_GAIN = 1.9  # of a Bayer sensor's red and blue
COLOUR_CUES = 10


@dataclass(frozen=True)
class LeanConfig(FusionConfig):
    widths: tuple[int, int, int] = (48, 80, 128)
    depth: int = 2  # blocks at each level of the U-Net, each way; and those that only x2 and x4 run


class Blocks(nn.ModuleList):
    def __init__(self, count: int, width: int) -> None:
        super().__init__(Block(width, gated=True) for _ in range(count))

    def forward(self, x: Tensor, context: Tensor) -> Tensor:
        for block in self:
            x = block(x, context)
        return x


def white_balance(to_camera: Tensor, stated: Tensor) -> Tensor:
    """(B, 3, 1, 1) gains, of which green's is 1."""
    white = to_camera.sum(2).clamp(min=1e-3)
    usual = torch.where(torch.arange(3, device=white.device) == 1, 1.0, USUAL_GAIN)
    return torch.where(stated[:, None], white[:, 1:2] / white, usual).clamp(0.25, 5)[..., None, None]


def by_plane(values: Tensor, planes: int) -> Tensor:
    """(B, 3, ...) -> (B, P, ...)."""
    return torch.cat([values[:, :2], values[:, 1:]], 1) if planes == 4 else values.repeat_interleave(4, 1)


def colour_cues(light: Tensor, sigma: Tensor, gains: Tensor, to_srgb: Tensor, stated: Tensor) -> Tensor:
    """Hue, how near each of sRGB's colours is to black, and the white balance. `light` is (B, 3, H, W)."""
    lifted = (light * gains).clamp(min=0) + sigma
    grey = lifted.mean(1, keepdim=True)
    known = stated.view(-1, 1, 1, 1).to(light.dtype)
    shown = mix_colours(to_srgb, light).clamp(min=0) + sigma
    constant = torch.cat([gains.log() - 0.3, known], 1).expand(-1, -1, *light.shape[2:])
    return torch.cat([2 * (lifted / grey - 1), known * torch.log(shown / grey + 0.02) / 2, constant], 1).detach()


class LeanBIPNet(Restorer):
    def __init__(self, config: LeanConfig) -> None:
        super().__init__()
        self.config = config
        (width, middle, coarse), blocks = config.widths, partial(Blocks, config.depth)
        self.align = Alignment()
        self.fuse = PseudoBurst(config, 2 * config.planes + 7, 4 * width // 3, 1.0, CUES + COLOUR_CUES)
        self.encode, self.decode = blocks(width), blocks(width)
        self.coarser = Level(blocks, width, middle, Level(blocks, middle, coarse))
        self.project = BackProjection(config, width, CUES + COLOUR_CUES)
        self.enlarge = blocks(width)
        self.attend = GroupAttention(width)
        self.heads = nn.ModuleList(conv(width, 12 * scale**2, gain=0.03) for scale in (1, 2, 4))
        self.floor = conv(CONTEXT, 6, 1, bias=True, gain=0.01)

    def features(self, base: Tensor, seen: Evidence) -> tuple[Tensor, Tensor]:
        """And their context. `base` and `seen` are in roots."""
        picture = colours(base)
        extra = torch.cat([seen.residual[:, 0], 3 * (base - blur(base)), *slopes(picture), 2 * seen.sigma], 1)
        x, context = self.fuse(seen, extra)
        bands = coarse_bands(picture, torch.full_like(seen.sigma, 0.5))
        x = self.coarser(self.encode(x, context), *bands, context=[context])
        x, context = self.project(x, context, seen)
        return self.decode(x, context), context

    def upsample(self, x: Tensor, context: Tensor, base: Tensor, largest: int) -> dict[int, Tensor]:
        """Roots by scale. Each is the one before it enlarged, plus detail."""
        x = self.attend(x)
        pictures = {1: unpacked(base) + F.pixel_shuffle(self.heads[0](x).float(), 2)}
        if largest > 1:
            x = self.enlarge(x, context)
        for scale, head in ((2, self.heads[1]), (4, self.heads[2])):
            if scale <= largest:
                pictures[scale] = double(pictures[scale // 2].detach()) + F.pixel_shuffle(head(x).float(), 2 * scale)
        return pictures

    def restore(self, burst: Registered, noise: Tensor, camera: Tensor, scales: tuple[int, ...]) -> Restored:
        mean, low, seen = weigh(self.align, burst, noise, camera)
        to_srgb, to_camera, stated = stated_colours(camera, self.config.planes)
        roots, gains = Roots(noise), white_balance(to_camera, stated)
        plane_gains = by_plane(gains, self.config.planes)
        base, _ = roots.encode(mean * plane_gains)
        slope = plane_gains * roots.variance(low.detach() * plane_gains).rsqrt()
        rooted = seen._replace(
            residual=seen.residual * slope[:, None],
            variance=seen.variance * slope.square()[:, None],
            sigma=seen.sigma * slope.mean(1, keepdim=True),
            cues=torch.cat([seen.cues, colour_cues(colours(low), seen.sigma, gains, to_srgb, stated)], 1),
        )
        x, context = self.features(base, rooted)
        pictures = self.upsample(x, context, base, max(scales))
        light = {scale: roots.decode(pictures[scale]) / gains for scale in {*scales, min(2, max(scales))}}

        softness, share = self.floor(context, last=False).float().chunk(2, 1)
        guides = floor_guides(local_error(seen.sigma, mean - low), softness, share)
        lifts = floor_corrections(light, scales, guides, to_srgb, to_camera * stated.view(-1, 1, 1))
        floored = [light[scale] + lift for scale, lift in zip(scales, lifts, strict=True)]
        return Restored(floored, mean, effective_frames(seen.weight))
