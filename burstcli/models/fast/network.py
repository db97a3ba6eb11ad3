"""A U-Net whose signal path is linear: only its gates, which see the signal's energy over the noise, are not.

It works on `Roots`, and every operation is one that ONNX Runtime runs well.
Shapes are as in `models.registered` and `fusion`.
"""

from dataclasses import dataclass
from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from burstcli.models.description import FAST_BLOCK
from burstcli.models.fast.enlarging import Enlarger
from burstcli.models.fast.fusion import FIT_CUES, TERMS, Blocks, Fused, PseudoBurst
from burstcli.models.fast.layers import depthwise, gate, repeat
from burstcli.models.layers import blur, conv, double, nhwc
from burstcli.models.planes import colour_means
from burstcli.models.registered import Registered, Restored, Restorer
from burstcli.models.roots import Roots
from burstcli.models.traits import SENSOR_TRAITS


@dataclass(frozen=True)
class FastConfig:
    planes: int = 4
    widths: tuple[int, int, int] = (24, 32, 48)
    context: int = 16  # channels that the gates read
    by_pixel: bool = False  # see `Description`
    up_width: int = 0  # of the enlarger; without one, x2 is a single layer


class Layers(NamedTuple):
    """The pictures' roots, before any step at their own size. The exported graphs end here."""

    mean: Tensor  # this and the next as in `Restored`
    frames_used: Tensor
    colours: Tensor  # (B, 3, H / 2, W / 2)
    detail: Tensor  # (B, 3 * 4, H, W) of x1, by cell
    finer: Tensor | None = None  # (B, 3 * 16, H, W) of x2
    sharpening: Tensor | None = None  # (B, 1, 1, 1) of x1, before it is doubled

    def added_up(self) -> dict[int, Tensor]:
        """By scale."""
        one = double(double(self.colours)) + F.pixel_shuffle(self.detail, 2)
        if self.finer is None:
            return {1: one}
        sharpened = one if self.sharpening is None else one + self.sharpening * (one - blur(one))
        return {1: one, 2: double(sharpened) + F.pixel_shuffle(self.finer, 4)}


def loudness(energy: Tensor, precision: Tensor) -> Tensor:
    return torch.log(energy * precision + 0.3) / 3


class Block(nn.Module):
    """`finer`: it works at twice the size of its context."""

    def __init__(self, width: int, context: int, finer: bool = False) -> None:
        super().__init__()
        self.finer = finer
        self.spread = nn.Sequential(conv(width, width, 1), depthwise(width, 1.3))
        self.gate, self.mix = gate(context, width), conv(width, width, 1, gain=0.3)

    def forward(self, x: Tensor, context: Tensor) -> Tensor:
        kept = self.gate(context)
        return x + self.mix(self.spread(x) * (repeat(kept) if self.finer else kept))


class FastBIPNet(Restorer):
    to_colours: Tensor
    to_planes: Tensor

    def __init__(self, config: FastConfig) -> None:
        super().__init__()
        self.config = config
        (fine, middle, coarse), context = config.widths, config.context
        self.fuse = PseudoBurst(config.planes, config.by_pixel)
        self.embed, self.first_gate = conv(TERMS * config.planes, fine, 1), gate(context, fine)
        self.sense = nn.Sequential(
            conv(FIT_CUES + 12, 2 * context, 1, bias=True, gain=1.3),
            nn.ReLU(),
            conv(2 * context, context, 1, bias=True),
        )
        self.hear_fine = nn.Sequential(conv(fine + 3, context, 1, bias=True), depthwise(context, 1.0))
        self.hear_coarse = nn.Sequential(
            conv(coarse + context, 2 * context, 1, bias=True),
            depthwise(2 * context, 1.0),
            nn.ReLU(),
            conv(2 * context, context, 1, bias=True),
        )
        self.down = nn.ModuleList([conv(fine, middle, 2, stride=2), conv(middle, coarse, 2, stride=2)])
        self.band = nn.ModuleList([conv(3, middle, 1, gain=0.5), conv(3, coarse, 1, gain=0.5)])
        self.encode = Block(middle, context)
        self.coarse = nn.ModuleList(Block(coarse, context) for _ in range(2))
        self.up = nn.ModuleList([conv(middle, fine, 1, gain=0.3), conv(coarse, middle, 1, gain=0.3)])
        self.recall = conv(context, context, 1, gain=0.3)
        self.decode = nn.ModuleList([Block(fine, context, finer=True), Block(middle, context)])
        self.spread = depthwise(fine, 0.3, identity=0.8)
        self.head_coarse, self.head_middle = conv(coarse, 3, 1, gain=0.025), conv(middle, 3, 1, gain=0.05)
        self.head_offset = conv(context, 3, 1, gain=0.005)
        self.head = conv(fine, 12, 1, gain=0.1)
        if config.up_width:
            self.enlarge = Enlarger(TERMS * config.planes, fine, context, config.up_width)
        else:
            self.detail = conv(fine, 48, 1, gain=0.03)
        to_colours = colour_means(config.planes)[..., None, None]
        self.register_buffer("to_colours", to_colours, persistent=False)
        self.register_buffer("to_planes", (to_colours > 0).float().transpose(0, 1).contiguous(), persistent=False)

    def situation(self, fused: Fused, roots: Roots, level: Tensor, camera: Tensor) -> tuple[Tensor, Tensor]:
        """By block: cues to light, hue and camera, and the precision of the mean's roots, whose colours are `level`."""
        light = roots.decode(level).clamp(min=0)
        variance = fused.noise[:, :1] * light + fused.noise[:, 1:]
        precision = (roots.variance(light) / variance).mean(1, keepdim=True)
        snr, lifted = light / variance.sqrt(), level.clamp(min=0) + precision.rsqrt()
        softness, clipped, processed, _ = camera[:, :, None, None].split(1, 1)
        green, one = snr[:, 1:2], torch.ones_like(precision)
        cues = [
            fused.cues,
            torch.log(snr + 1) / 2 - 1,
            5 * (lifted / lifted.mean(1, keepdim=True) - 1),
            softness * one,
            clipped / (1 + green * green / fused.frames_used),
            processed * one,
        ]
        return torch.cat(cues, 1), precision

    def unet(self, x: Tensor, bands: list[Tensor], cues: Tensor, precision: Tensor) -> tuple[Tensor, ...]:
        """Features at the size of `x`; and at half that size, their context and a correction to the colours."""
        finer = repeat(precision)
        wide = self.sense(torch.cat([cues, loudness(bands[1] * bands[1], precision)], 1))
        energy = torch.cat([F.avg_pool2d(x * x, 2), bands[0] * bands[0]], 1)
        near = F.relu(self.hear_fine(loudness(energy, finer)) + repeat(wide))

        x = x * repeat(self.first_gate(near))
        y = self.encode(self.down[0](x) + self.band[0](bands[0]), near)
        z = self.down[1](y) + self.band[1](bands[1])
        wide = F.relu(wide + self.hear_coarse(torch.cat([loudness(z * z, precision), F.avg_pool2d(near, 2)], 1)))
        for block in self.coarse:
            z = block(z, wide)
        near = near + repeat(self.recall(wide))
        y = self.decode[1](y + double(self.up[1](z)), near)
        x = self.decode[0](x + double(self.up[0](y)), near)
        # Clipped noise and square roots both bias the darkest tones, which no gate could undo.
        coarse = self.head_coarse(z) + self.head_offset(wide) * precision.rsqrt()
        return self.spread(x), near, self.head_middle(y) + double(coarse)

    def layers(self, burst: Blocks, noise: Tensor, camera: Tensor, enlarged: bool) -> Layers:
        fused, roots = self.fuse(burst, noise), Roots(noise)
        mean, sigma = roots.encode(fused.mean)
        middle = F.conv2d(F.avg_pool2d(mean, 2), self.to_colours)
        coarse = F.avg_pool2d(middle, 2)
        around = F.avg_pool2d(coarse, 3, 1, 1, count_include_pad=False)
        bands = [2 * (middle - double(coarse)), 3 * (coarse - around)]
        detail = mean - double(F.conv2d(middle, self.to_planes))
        signals = torch.cat([detail, (fused.terms / sigma[:, None]).flatten(1, 2)], 1)
        signals = nhwc(signals) if self.training else signals
        cues, precision = self.situation(fused, roots, coarse, camera)
        x, context, correction = self.unet(self.embed(signals), bands, cues, precision)
        layers = Layers(fused.mean, repeat(fused.frames_used, FAST_BLOCK), middle + correction, self.head(x))
        if not enlarged:
            return layers
        finer, sharpening = (
            self.enlarge(signals, x, context, camera) if self.config.up_width else (self.detail(x), None)
        )
        return layers._replace(finer=finer, sharpening=sharpening)

    def restore(self, burst: Registered, noise: Tensor, camera: Tensor, scales: tuple[int, ...]) -> Restored:
        """`phase` and `valid` hold one value per block, and `smooth` is not read. x4 is x2 enlarged."""
        blocks = Blocks.of(burst.samples.permute(0, 1, 3, 4, 2), burst.phase, burst.valid, burst.scatter)
        with torch.autocast(noise.device.type, enabled=False):  # the features carry the picture: keep them exact
            layers = self.layers(blocks, noise, camera[:, :SENSOR_TRAITS], max(scales) > 1)
            roots = layers.added_up()
            light = {scale: Roots(noise).decode(roots[scale]) for scale in {min(scale, 2) for scale in scales}}
            if max(scales) > 2:
                light[4] = F.interpolate(light[2], scale_factor=2.0, mode="bicubic")
        return Restored([light[scale] for scale in scales], layers.mean, layers.frames_used)
