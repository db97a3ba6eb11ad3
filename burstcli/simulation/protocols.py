"""The paper's ways of making bursts from photographs, for training its network and for scoring any network.

Each protocol takes (B, 3, S, S) uint8 crops, with S = `photo_px`, and a generator on the same device.
"""

import math
from dataclasses import dataclass

import torch
from torch import Tensor

from burstcli.models.layers import box_mean, mix_colours
from burstcli.simulation import colour
from burstcli.simulation.dice import Dice, wide
from burstcli.simulation.motion import Motion, look, sights
from burstcli.simulation.noise import add_noise, benchmark_noise

DENOISING_GAINS = {1: (-2.2, -2.6), 2: (-1.8, -2.2), 4: (-1.4, -1.8), 8: (-1.1, -1.5)}
"""log10 of the read noise's sigma and of the shot factor."""


@dataclass(frozen=True, eq=False)
class Bursts:
    """Simulated bursts and their answers. Frame 0 is the reference."""

    frames: Tensor  # (B, T, C, H, W) linear; C = 4 is packed R, G, G, B, else colour or grey pixels
    truth: Tensor  # (B, 3 or 1, h, w) linear in the frames' colours; finished sRGB for low light
    noise: Tensor  # (B, 2) shot and read, for variance = shot * value + read
    motion: Motion  # from the truth to each frame
    camera_to_srgb: Tensor  # (B, 3, 3) frames' colours to linear sRGB, gains included; see `colour.render`
    white_level: Tensor  # (B,) what the photograph's white became in a denoising burst; 1 in the others


def inner(pictures: Tensor, border: int) -> Tensor:
    return pictures[..., border:-border, border:-border]


@dataclass(frozen=True)
class SyntheticBurst:
    """Super-resolution (Bhat et al., CVPR 2021). The benchmark is x4 with 48 packed pixels and 14 frames."""

    scale: int = 4
    side: int = 48  # packed pixels; the truth has 2 * side * scale
    frames: int = 14

    BORDER = 24  # pixels of the truth; also the largest shift

    @property
    def photo_px(self) -> int:
        return 2 * self.side * self.scale + 2 * self.BORDER

    def simulate(self, photos: Tensor, generator: torch.Generator) -> Bursts:
        dice = Dice(generator, len(photos))
        matrix = colour.blend_cameras(dice.uniform(0, 1, 4))
        overall = 0.8 + 0.1 * dice.normal()
        gains = torch.stack([overall / dice.uniform(1.9, 2.4), overall, overall / dice.uniform(1.5, 1.9)], 1)
        scene = colour.dim_sparing_highlights(mix_colours(matrix, colour.unrender(photos)), gains).clamp_(0, 1)

        shift = dice.uniform(-self.BORDER, self.BORDER, self.frames, 2)
        roll = dice.uniform(-1, 1, self.frames) * math.radians(1)
        shift[:, 0], roll[:, 0] = self.scale / 2 - 0.5, 0
        motion = Motion(shift / self.scale, roll)
        # The benchmark warps in 8 bits, and shrinks without anti-aliasing: a sample is the mean of 2 x 2 pixels.
        levels = box_mean((scene * 255).floor_(), 2, 1)
        frames = look(levels, sights(motion, (2 * self.side,) * 2, bayer=True), self.scale, "zeros")
        frames = (frames + 0.501).floor_() / 255  # halves round up, as in OpenCV

        shot, read = benchmark_noise(dice)
        frames = add_noise(frames, shot, read, dice).clamp_(0, 1)
        to_srgb = torch.linalg.inv(gains[:, :, None] * matrix)
        noise = torch.stack([shot, read], 1)
        return Bursts(frames, inner(scene, self.BORDER), noise, motion, to_srgb, torch.ones_like(shot))


@dataclass(frozen=True)
class LowLight:
    """Our stand-in for SID: one camera, underexposed 100 to 300 times and amplified; the finished picture as truth."""

    side: int = 64  # packed pixels; the truth has 2 * side
    frames: int = 8

    OVERSAMPLING = 2
    SHIFT_PX = 2
    GAINS = (0.8 / 2.1, 0.8, 0.8 / 1.7)  # fixed, as the camera is: a network has to learn its colours
    SHOT, READ_SIGMA = 2e-4, 3e-4  # before amplifying

    @property
    def photo_px(self) -> int:
        return self.OVERSAMPLING * 2 * (self.side + self.SHIFT_PX)

    def simulate(self, photos: Tensor, generator: torch.Generator) -> Bursts:
        dice = Dice(generator, len(photos))
        matrix = colour.blend_cameras(torch.ones(len(photos), 4, device=dice.device))
        matrix = matrix.new_tensor(self.GAINS)[:, None] * matrix
        scene = mix_colours(matrix, colour.unrender(photos))

        shift = dice.uniform(-self.SHIFT_PX, self.SHIFT_PX, self.frames, 2)
        shift[:, 0] = 0
        motion = Motion(shift, torch.zeros_like(shift[..., 0]))
        frames = look(scene, sights(motion, (2 * self.side,) * 2, bayer=True), self.OVERSAMPLING)

        amplification = dice.log_uniform(100, 300)
        shot, read = self.SHOT * amplification, (self.READ_SIGMA * amplification).square()
        frames = add_noise(frames, shot, read, dice).clamp_(0, 1)
        to_srgb = torch.linalg.inv(matrix)
        truth = colour.render(inner(box_mean(scene, self.OVERSAMPLING, self.OVERSAMPLING), self.SHIFT_PX), to_srgb)
        return Bursts(frames, truth, torch.stack([shot, read], 1), motion, to_srgb, torch.ones_like(shot))


@dataclass(frozen=True)
class Denoising:
    """Grey or colour denoising (Mildenhall et al., CVPR 2018)."""

    grey: bool = False
    gain: int | None = None  # a key of DENOISING_GAINS, or None for the range of noise used in training
    side: int = 128  # pixels
    frames: int = 8

    OVERSAMPLING = 4
    SHIFT_PX, STRAY_SHIFT_PX = 2, 16
    STRAY_SHARE = 1.5 / 8  # of the frames take the larger shift

    @property
    def photo_px(self) -> int:
        return self.OVERSAMPLING * (self.side + 2 * self.STRAY_SHIFT_PX)

    def simulate(self, photos: Tensor, generator: torch.Generator) -> Bursts:
        dice, fine = Dice(generator, len(photos)), self.OVERSAMPLING
        scene = colour.through_curves(photos, colour.srgb_to_linear(colour.eight_bit_levels(dice.device)))
        scene = scene.mean(1, keepdim=True) if self.grey else scene
        white_level = dice.log_uniform(0.1, 1)

        reach = torch.where(dice.chance(self.STRAY_SHARE, self.frames, 1), self.STRAY_SHIFT_PX, self.SHIFT_PX)
        shift = (dice.uniform(-fine, fine, self.frames, 2) * reach).round() / fine  # whole pixels of the photograph
        shift[:, 0] = 0
        motion = Motion(shift, torch.zeros_like(shift[..., 0]))
        boxes = box_mean(scene, fine, 1)
        clean = look(boxes, sights(motion, (self.side,) * 2, bayer=False), fine) * wide(white_level, 5)

        if self.gain is None:
            read_sigma, shot = dice.log_uniform(1e-3, 10**-1.5), dice.log_uniform(1e-4, 1e-2)
        else:
            read_sigma, shot = (torch.full_like(white_level, 10**level) for level in DENOISING_GAINS[self.gain])
        noise = torch.stack([shot, read_sigma.square()], 1)
        to_srgb = torch.eye(3, device=dice.device) / wide(white_level, 3)
        return Bursts(add_noise(clean, shot, noise[:, 1], dice), clean[:, 0], noise, motion, to_srgb, white_level)


Protocol = SyntheticBurst | LowLight | Denoising
