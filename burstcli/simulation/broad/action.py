"""Step 3: hand shake, motion blur, and in some bursts a patch of another scene that moves by itself.

Lengths are in sensor pixels.
"""

from dataclasses import dataclass

import torch
from torch import Tensor

from burstcli.models.layers import box_mean
from burstcli.simulation.broad.plan import MARGIN_PX, Plan
from burstcli.simulation.dice import change_some, wide
from burstcli.simulation.motion import Motion, centred, look, moved, sights

BENCHMARK_SHIFT_PX = 0.375  # of SyntheticBurst's first frame against its truth


@dataclass(frozen=True, eq=False)
class Action:
    motion: Motion
    steady: Tensor  # (B,) nearly a tripod
    smear: Tensor  # (B, T, 2) half the way that the camera moved during each exposure
    has_mover: Tensor  # (B,)
    outline: Tensor  # (B, 6) the mover's centre x, y, its radii x, y, and the phases of two ripples on its edge
    travel: Tensor  # (B, T, 2) the mover's way since frame 0
    rim: Tensor  # (B,) softness of its edge
    source: Tensor  # (B,) the burst of the batch whose scene it shows


def draw_action(plan: Plan) -> Action:
    dice, count = plan.dice, plan.frames
    index = torch.arange(count, device=dice.device)
    later = (index > 0)[:, None]
    benchmark = plan.plain & plan.bayer

    steady = plan.sometimes(0.12)
    shake = torch.where(steady, dice.log_uniform(0.005, 0.3), 1.0)
    shift = dice.uniform(-2, 2, count, 2) * wide(shake, 3)
    shift = torch.where(later, shift, wide(benchmark * BENCHMARK_SHIFT_PX, 3))
    largest_roll = shake * torch.where(benchmark, 0.0175, dice.log_uniform(0.0003, 0.0175))
    roll = dice.uniform(-1, 1, count) * later.T * largest_roll[:, None]
    smeared = later & wide(plan.sometimes(0.3), 3) & dice.chance(0.4, count, 1)
    smear = dice.normal(count, 2) * dice.log_uniform(0.08, 0.6, count, 1) * smeared

    time = index[:, None] - dice.integer(0, count - 1, 1, 1) + 0.5  # the reference is anywhere in the burst
    travel = (time * dice.normal(1, 2) + 0.5 * dice.normal(count, 2)) * later * dice.log_uniform(0.06, 6, 1, 1)
    half = plan.size_px / 2
    outline = torch.cat([dice.uniform(-half, half, 2), dice.log_uniform(3, 60, 2), dice.uniform(0, 6.3, 2)], 1)
    source = (torch.arange(dice.bursts, device=dice.device) + dice.chance(0.65)) % dice.bursts
    rim = dice.log_uniform(0.06, 0.6)
    return Action(Motion(shift, roll), steady, smear, plan.sometimes(0.4), outline, travel, rim, source)


def cover(x: Tensor, y: Tensor, outline: Tensor, softness: Tensor) -> Tensor:
    """How much of each place the mover hides, 0..1. `x` and `y` broadcast, and have the bursts' axis first."""
    centre_x, centre_y, radius_x, radius_y, ripple_x, ripple_y = (wide(t, x.dim()) for t in outline.unbind(1))
    x, y = x - centre_x, y - centre_y
    x, y = x + 4 * torch.sin(y / 8 + ripple_x), y + 4 * torch.sin(x / 10 + ripple_y)
    reach = (x.div_(radius_x).square_() + y.div_(radius_y).square_()).sqrt_()
    steepness = torch.minimum(radius_x, radius_y) / wide(softness, x.dim())
    return (1 - reach).mul_(steepness).clamp_(min=-30).sigmoid_()  # the floor keeps slow denormal numbers out


def mover_pictures(pictures: Tensor, source: Tensor, gain: Tensor, grey: Tensor) -> Tensor:
    front = pictures.index_select(0, source).mul_(wide(gain, 4))
    change_some(grey, lambda rows: rows.mean(1, keepdim=True).expand_as(rows), front)
    return front


def film(scene: Tensor, seen: Tensor, blur_px: Tensor, action: Action, plan: Plan) -> tuple[Tensor, dict[int, Tensor]]:
    """Noiseless frames (B, T, P, H, W), and the targets by scale.

    `seen` is `scene` through the lens. The x1 target keeps the lens's blur; the larger ones undo it.
    """
    fine = plan.oversampling
    brightness = seen[..., :: 4 * fine, :: 4 * fine].mean((1, 2, 3)) + 1e-4
    mover = action.source, (brightness / brightness[action.source]).sqrt(), plan.grey
    seen_rim = (action.rim.square() + (0.6 * blur_px).square()).sqrt()

    def add_smear(frames: Tensor, seen: Tensor, places: Tensor, smear: Tensor) -> Tensor:
        return frames.lerp_(look(seen, moved(places, -2 * smear), fine), 0.5)

    def add_mover(frames: Tensor, places: Tensor, travel: Tensor, outline: Tensor, rim: Tensor, *of: Tensor) -> Tensor:
        places = moved(places, -travel)
        hidden = cover(places[:, 0], places[:, 1], outline, rim).transpose(1, 2)
        return frames.lerp_(look(mover_pictures(seen, *of), places, fine), hidden)

    places = sights(action.motion, (plan.size_px,) * 2, bayer=plan.bayer)
    early = moved(places, action.smear)
    frames = look(seen, early, fine)
    change_some(action.smear.flatten(1).any(1), add_smear, frames, seen, early, action.smear)
    change_some(action.has_mover, add_mover, frames, places, action.travel, action.outline, seen_rim, *mover)

    def with_mover(pictures: Tensor, rim: Tensor) -> Tensor:
        line = centred(pictures.shape[-1], pictures.device) * (plan.size_px / pictures.shape[-1])

        def paste(rows: Tensor, outline: Tensor, rim: Tensor, *of: Tensor) -> Tensor:
            hidden = cover(line.view(1, 1, 1, -1), line.view(1, 1, -1, 1), outline, rim)
            return rows.lerp_(mover_pictures(pictures, *of), hidden)

        change_some(action.has_mover, paste, pictures, action.outline, rim, *mover)
        return pictures

    inner = slice(MARGIN_PX * fine, -MARGIN_PX * fine)
    centres = slice(MARGIN_PX * fine + fine // 2 - 1, -MARGIN_PX * fine)
    soft = box_mean(seen[..., centres, centres], 2, fine)  # a sensor pixel's centre is a corner of four
    return frames, {1: with_mover(soft, seen_rim), fine: with_mover(scene[..., inner, inner].contiguous(), action.rim)}
