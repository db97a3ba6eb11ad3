"""Step 6: what registration would hand to the network: right on the whole, and wrong in places."""

import torch
import torch.nn.functional as F
from torch import Tensor

from burstcli.models.registered import Registered, warp
from burstcli.simulation.broad.action import Action, cover
from burstcli.simulation.broad.plan import Plan
from burstcli.simulation.dice import wide
from burstcli.simulation.motion import centred, true_flow

DENOISING_FRAMES = 8  # in a plain RGB burst, as in the paper


def reported_flow(action: Action, noise_to_signal: Tensor, plan: Plan) -> Tensor:
    """(B, T, 2, H, W) in packed pixels. Its errors grow with `noise_to_signal` (B,)."""
    dice, count, side = plan.dice, plan.frames, plan.size_px // 2
    flow = true_flow(action.motion, (plan.size_px,) * 2)

    line = 2 * centred(side, dice.device)
    tracked = action.has_mover & dice.chance(0.5) & (action.outline[:, 2:4].amin(1) > 10)
    follows = cover(line.view(1, 1, 1, -1), line.view(1, 1, -1, 1), action.outline, dice.log_uniform(1, 8))
    travel = action.travel * (action.travel.abs().amax(2, keepdim=True) < 10) * wide(tracked, 3)
    flow.addcmul_(follows[:, :, None], wide(travel / 2, 5))

    doubt = (0.006 + 0.015 * noise_to_signal if plan.everyday else 0.012 + 0.05 * noise_to_signal).clamp(max=0.4)
    doubt = wide(doubt * torch.where(plan.plain, dice.log_uniform(0.25, 1.3), dice.log_uniform(0.3, 4)), 5)
    lost = (plan.sometimes(0.2)[:, None] & dice.chance(0.2, count)) * dice.log_uniform(0.1, 4, count)
    slip = doubt * (0.7 * dice.normal(count, 2, 1, 1) + 0.3 * dice.normal(1, 2, 1, 1))
    slip = slip + dice.normal(count, 2, 4, 4) * (doubt * dice.uniform(0.2, 1, 1, 1, 1, 1) + wide(lost, 5))
    slip[:, 0] = 0
    return flow.add_(F.interpolate(slip.flatten(1, 2), side, mode="bilinear", align_corners=True).view_as(flow))


def present(plan: Plan) -> Tensor:
    """(B, T, 1, H, W) flags: many bursts are shorter than T, and some frames end inside the picture."""
    dice, count, side = plan.dice, plan.frames, plan.size_px // 2
    length = torch.where(dice.chance(0.35), count, dice.log_uniform(1, count + 1).long())
    length = torch.where(dice.chance(0.3), dice.integer(min(3, count), count), length)
    if plan.everyday:
        length = torch.where(dice.chance(0.5), dice.integer(min(6, count), count), length)
    length = torch.where(plan.plain, count if plan.bayer else DENOISING_FRAMES, length)
    cut = dice.uniform(-side / 8, side / 8, count, 2) * dice.chance(0.4, 1, 1)
    cut[:, 0] = 0
    across, down = ((centred(side, dice.device) + cut[..., None]).abs() < side / 2).unbind(2)
    shot = torch.arange(count, device=dice.device) < length[:, None]
    return across[:, :, None, None, :] & (down & shot[..., None])[:, :, None, :, None]


def warp_by_pixel(frames: Tensor, flow: Tensor) -> Registered:
    """As `warp`, for RGB frames that move by whole sensor pixels."""
    doubled = 2 * flow.repeat_interleave(2, -1).repeat_interleave(2, -2)
    samples, smooth, phase, valid, _ = warp(F.pixel_shuffle(frames, 2), doubled)
    samples, smooth = (F.pixel_unshuffle(values, 2) for values in (samples, smooth))
    return Registered(samples, smooth, phase[..., ::2, ::2] / 2, valid[..., ::2, ::2])


def register(frames: Tensor, burnt: Tensor, flow: Tensor, plan: Plan, block: int, by_pixel: bool) -> Registered:
    """`frames` and their `burnt` flags are (B, T, P, H, W), packed."""
    if block > 1:
        flow = F.interpolate(F.avg_pool2d(flow.flatten(1, 2), block), scale_factor=block).view_as(flow)
    burst = warp_by_pixel(frames, flow) if by_pixel else warp(frames, flow)
    valid = burst.valid * present(plan)
    rows = burnt.flatten(1).any(1).nonzero()[:, 0]
    if len(rows):
        valid[rows] *= warp(burnt[rows].any(2, keepdim=True).float(), flow[rows]).smooth == 0
    valid = -F.max_pool2d(-valid[:, :, 0], block)[:, :, None]
    return burst._replace(phase=burst.phase[..., ::block, ::block], valid=valid)
