"""Step 5: what a camera does to the RGB frames that it develops: a tone curve, sharpening and compression.

Readers undo only the gamma, so the curve stays in frames and targets alike. So does mild sharpening: it cannot be
told from a sharp scene, and a network asked to undo it softens every picture. The rest is absent from the larger
targets, where its halos would be outlines.
"""

import math

import torch
import torch.nn.functional as F
from torch import Tensor

from burstcli.simulation.broad.plan import Plan
from burstcli.simulation.colour import GAMMA, power, smoothstep
from burstcli.simulation.dice import change_some, wide
from burstcli.simulation.lens import gaussian_blur
from burstcli.simulation.noise import variance_of

RGB_TO_YCC = ((0.299, 0.587, 0.114), (-0.1687, -0.3313, 0.5), (0.5, -0.4187, -0.0813))
MILD_AMOUNT = 0.7  # of an unsharp mask
COARSE_WEIGHT = 9  # with it, the noise is about what `calibration.grain` states for real JPEGs
MISJUDGED = 0.35  # in natural logarithms: their noise follows no model closely
ROUNDING_VARIANCE = 1e-6  # about what 8 bits add in the shadows


def encode(linear: Tensor, gamma: Tensor, contrast: Tensor) -> Tensor:
    """Linear -> display values in 0..1, through the camera's own curve."""
    shown = power(linear.clamp(max=1), wide(1 / gamma, linear.dim()))
    return shown.lerp_(smoothstep(shown), wide(contrast, linear.dim()))


def sharpen(shown: Tensor, radius_px: Tensor, amount: Tensor) -> Tensor:
    """An unsharp mask on the brightness of (B, T, 3, H, W)."""
    luma = shown.mean(2)
    detail = luma - gaussian_blur(luma, radius_px[:, None].expand(-1, 2))
    return shown.add_((detail * wide(amount, 4))[:, :, None]).clamp_(0, 1)


def halve_chroma(ycc: Tensor) -> Tensor:
    chroma = F.interpolate(F.avg_pool2d(ycc[:, :, 1:].flatten(1, 2), 2), scale_factor=2, mode="bilinear")
    return torch.cat([ycc[:, :, :1], chroma.unflatten(1, (-1, 2))], 2)


def compress(shown: Tensor, step: Tensor, subsampled: Tensor, video: Tensor) -> Tensor:
    """Block transform coding of (B, T, 3, H, W). `step` is the quantiser at DC, in 8-bit levels.

    Video codes each frame's difference from the last and drops small ones, so where little changes its errors stay.
    """
    to_ycc = shown.new_tensor(RGB_TO_YCC)
    ycc = (to_ycc @ shown.flatten(3)).view(shown.shape) * 255
    change_some(subsampled, halve_chroma, ycc)
    index = torch.arange(8, device=shown.device)
    dct = torch.cos((2 * index + 1) * index[:, None] * math.pi / 16) * torch.where(index[:, None] == 0, 8**-0.5, 0.5)
    basis = torch.kron(dct, dct)
    table = wide(step, 5) * (1 + 0.5 * (index + index[:, None])).flatten()
    blocks = ycc.unflatten(4, (-1, 8)).unflatten(3, (-1, 8)).transpose(4, 5).flatten(5) @ basis.T
    prediction, rounding = torch.zeros_like(blocks[:, 0]), torch.full_like(table[..., :1], 0.5)
    for frame in blocks.unbind(1):
        steps = (frame - prediction) / table
        frame.copy_(steps.abs().add_(rounding).floor_().copysign_(steps).mul_(table).add_(prediction))
        prediction, rounding = frame * wide(video, 5), torch.where(wide(video, 5), 1 / 6, 0.5)
    ycc = (blocks @ basis).unflatten(5, (8, 8)).transpose(4, 5).reshape(*shown.shape[:3], -1)
    return (torch.linalg.inv(to_ycc) @ ycc).view(shown.shape).round_().clamp_(0, 255) / 255


def process(frames: Tensor, clean: Tensor, targets: dict[int, Tensor], noise: Tensor, plan: Plan) -> None:
    """Develops the `processed` bursts in place, and rescales their `noise` (B, T, 2) to what one would measure."""
    dice, chosen = plan.dice, plan.processed
    curved = dice.chance(0.6)
    curve = torch.where(curved, dice.uniform(1.9, 2.8), GAMMA), curved * dice.uniform(0, 0.7)
    mask = dice.uniform(0.6, 1.6), dice.chance(0.6) * dice.log_uniform(0.2, 1.8)
    mild_mask = mask[0] * plan.oversampling, mask[1].clamp(max=MILD_AMOUNT)
    coding = dice.chance(0.7), dice.log_uniform(0.7, 9), dice.chance(0.7), dice.chance(0.4)

    def developed(
        linear: Tensor, gamma: Tensor, contrast: Tensor, radius: Tensor, amount: Tensor, *coding: Tensor
    ) -> Tensor:
        shown = sharpen(encode(linear, gamma, contrast), radius, amount)
        if coding:
            change_some(coding[0], compress, shown, *coding[1:])
        return power(shown, GAMMA)

    def measured(noise: Tensor, frames: Tensor, clean: Tensor, *look: Tensor) -> Tensor:
        clean, noise = developed(clean, *look), noise + noise.new_tensor([0, ROUNDING_VARIANCE])
        z = ((frames - clean) * variance_of(clean, noise[..., 0], noise[..., 1]).rsqrt_()).clamp_(-20, 20)
        fine, coarse = z.square().mean((1, 2, 3, 4)), F.avg_pool2d(z.flatten(1, 2), 4)
        coarse = (coarse - F.avg_pool2d(coarse, 3, 1, 1, count_include_pad=False)).square().mean((1, 2, 3))
        coarse *= COARSE_WEIGHT * (MISJUDGED * dice.like(z).normal()).exp()
        return noise * wide(torch.maximum(fine, coarse).clamp(min=1e-3), 3)

    change_some(chosen, developed, frames, *curve, *mask, *coding)
    change_some(chosen, measured, noise, frames, clean, *curve, *mask)
    change_some(chosen, developed, targets[1][:, None], *curve, *mask)
    change_some(chosen, developed, targets[plan.oversampling][:, None], *curve, *mild_mask)
