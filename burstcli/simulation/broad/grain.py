"""What a camera's developing makes of white noise `z`, which is (B, T, 3, H, W)."""

import torch
import torch.nn.functional as F
from torch import Tensor

from burstcli.models.layers import blur
from burstcli.simulation.dice import Dice

CAMERA_SHARE = 0.65  # of the bursts; the others' noise is as a RAW converter leaves it


def unit_variance(z: Tensor) -> Tensor:
    return z * z.square().mean((1, 2, 3, 4), keepdim=True).rsqrt()


def strength(dice: Dice, low: float, high: float) -> Tensor:
    """One for each burst."""
    return dice.uniform(low, high, 1, 1, 1, 1)


def patches(like: Tensor, colours: int, side_px: int, dice: Dice) -> Tensor:
    """Smooth noise of about unit variance, with 1 or 3 `colours`."""
    frames, _, height, width = like.shape[1:]
    knots = dice.normal(frames * colours, height // side_px + 1, width // side_px + 1)
    return F.interpolate(knots, (height, width), mode="bicubic").unflatten(1, (frames, colours))


def unevenness(clean: Tensor, dice: Dice) -> Tensor:
    """The noise's strength, over what a sensor's model gives for these `clean` frames."""
    level = clean.clamp(0, 1) + 1e-3
    grey = level.mean(2, keepdim=True)
    by_colour = 1 + dice.uniform(0, 1, 1, 3, 1, 1) * level.new_tensor([0.7, 0, 1]).view(3, 1, 1)  # white balance
    crosstalk = torch.lerp(level, grey, strength(dice, 0, 0.4)).div_(level).sqrt_().clamp_(max=3)
    toe = (grey / grey.mean((1, 2, 3, 4), keepdim=True)).pow_(strength(dice, -0.1, 0.3))
    shown = grey.sqrt()
    edges = blur(blur((shown - blur(blur(shown))).abs_()))  # which noise reduction spares
    spared = 1 + strength(dice, -0.5, 1).clamp(min=0) * edges / (edges + 0.01)
    return crosstalk * by_colour * (toe * spared)


def correlate(z: Tensor, clean: Tensor, dice: Dice) -> Tensor:
    """Grain, soft colour noise and blotches."""
    dice = dice.like(z)
    camera = dice.chance(CAMERA_SHARE, 1, 1, 1, 1)
    grain = dice.normal(z.shape[1], 1, *z.shape[3:])
    grain = grain.lerp(2 * blur(grain), strength(dice, 0, 1)) * strength(dice, 0.4, 1)
    clumps = (patches(z, 1, 3, dice) + 0.5 * patches(z, 1, 7, dice)) * strength(dice, 0, 0.9)
    tint = z.lerp(2.7 * blur(z), strength(dice, 0.3, 1)) * strength(dice, 0, 0.8)
    blotches = patches(z, 3, 4, dice) * strength(dice, 0, 0.3)
    # Most cameras smooth the colour, which leaves wide patches of it and no fine noise.
    mottle = patches(z, 3, 8, dice) * strength(dice, 0.15, 0.8)
    mottle -= 0.8 * mottle.mean(2, keepdim=True)
    noise = grain + blotches + torch.where(camera & dice.chance(0.7, 1, 1, 1, 1), mottle, tint)
    return unit_variance(torch.where(camera, (noise + clumps) * unevenness(clean, dice), noise))
