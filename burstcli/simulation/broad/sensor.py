"""Step 4: exposure, shot and read noise, banding, hot pixels and clipping. Frames are (B, T, P, H, W)."""

from dataclasses import dataclass
from functools import partial

import torch
from torch import Tensor

from burstcli.simulation.broad.grain import correlate, unit_variance
from burstcli.simulation.broad.plan import Plan
from burstcli.simulation.dice import change_some, wide
from burstcli.simulation.noise import benchmark_noise, variance_of

NEVER_CLIPS = 1e3  # a dark scene, amplified, is far below the sensor's white


@dataclass(frozen=True, eq=False)
class Sensor:
    """All in the units of frame 0: a frame that was exposed more is divided by its gain."""

    shot: Tensor  # (B, T)
    read: Tensor  # (B, T)
    gain: Tensor  # (B, T) above 1 in a bracket
    white: Tensor  # (B,) where frame 0 clips
    clipped: Tensor  # (B,) noise below black is cut off


def draw_sensor(plan: Plan, least_shot: float) -> Sensor:
    dice = plan.dice
    if plan.bayer:
        shot = dice.log_uniform(least_shot, 0.3)
        if plan.everyday:  # people shoot bursts where one frame is too noisy
            shot = torch.where(dice.chance(0.6), dice.log_uniform(max(least_shot, 5e-4), 0.3), shot)
    else:
        shot = torch.where(plan.processed, dice.log_uniform(least_shot / 2, 0.02), dice.log_uniform(least_shot, 0.2))
        if plan.everyday:  # many bursts of JPEGs are shot against noise
            shot = torch.where(plan.processed & dice.chance(0.4), dice.log_uniform(max(least_shot, 4e-4), 0.02), shot)
        shot = torch.where(plan.plain, dice.log_uniform(1e-3, 0.15), shot)
    read = (shot * dice.log_uniform(0.8, 8 if plan.bayer else 6)).square() + dice.log_uniform(3e-5, 5e-4).square()
    if plan.bayer:
        shot, read = torch.where(plan.plain, torch.stack(benchmark_noise(dice)), torch.stack([shot, read]))
    read = torch.minimum(read, dice.uniform(0.1, 0.45).square())

    white = torch.where(plan.processed | (shot < 0.02), 1.0, NEVER_CLIPS)
    white = torch.where(plan.lit & ~plan.processed, dice.log_uniform(8, 600), white)
    clipped = plan.processed | torch.where(plan.plain, dice.chance(1.0 if plan.bayer else 0.3), dice.chance(0.25))
    brighter = (plan.sometimes(0.12) & ~plan.processed)[:, None] & dice.chance(0.6, plan.frames)
    gain = torch.where(brighter, dice.log_uniform(1, 16, plan.frames), 1.0)
    gain[:, 0] = 1
    return Sensor(shot[:, None] / gain, read[:, None] / gain.square(), gain, white, clipped)


def add_tails(z: Tensor, variance: Tensor, shot: Tensor, read: Tensor, kurtosis: Tensor) -> Tensor:
    """Cornish-Fisher terms: the skew of a few photons, and the long tails of read noise."""
    read_share = wide(read, 5) / variance
    skew = (1 - read_share).mul_(wide(shot, 5)).mul_(variance.rsqrt()).clamp_(max=1)
    square = z.square()
    return z.addcmul(skew, square - 1, value=1 / 6).addcmul_(square.sub_(3).mul_(z), read_share * wide(kurtosis, 5))


def add_bayer_faults(frames: Tensor, sensor: Sensor, steady: Tensor, plan: Plan) -> None:
    """Rows that share an offset, and hot pixels. On a tripod those could not be told from stars."""
    dice, sigma = plan.dice, wide(sensor.read.sqrt(), 5)
    banding = wide(plan.sometimes(0.4) * dice.uniform(0, 0.15), 5)
    frames += dice.normal(plan.frames, 2, frames.shape[3], 1).repeat_interleave(2, 2) * (sigma * banding)

    def add_hot_pixels(rows: Tensor, sigma: Tensor) -> Tensor:
        some, shape = dice.like(rows), (1, *rows.shape[2:])
        return rows.addcmul_(some.chance(3e-4, *shape) * some.uniform(4, 30, *shape), sigma)

    change_some(plan.sometimes(0.25) & ~steady, add_hot_pixels, frames, sigma)


def expose(clean: Tensor, sensor: Sensor, steady: Tensor, plan: Plan) -> tuple[Tensor, Tensor]:
    """The noisy frames, and (B, T, P, H, W) flags where a brighter frame of a bracket has clipped."""
    dice = plan.dice
    flicker = wide(plan.sometimes(0.3) * dice.log_uniform(0.002, 0.03), 2) * dice.normal(plan.frames)
    flicker[:, 0] = 0
    frames = clean * wide(1 + flicker, 5)

    variance = variance_of(frames, sensor.shot, sensor.read)
    z = dice.normal(*frames.shape[1:])
    change_some(plan.processed, partial(correlate, dice=dice), z, clean)
    change_some(plan.grey, lambda rows: unit_variance(rows[:, :, :1]).expand_as(rows), z)
    change_some(~plan.plain, add_tails, z, variance, sensor.shot, sensor.read, dice.uniform(0, 0.03))
    frames.addcmul_(z, variance.sqrt_())
    if plan.bayer:
        add_bayer_faults(frames, sensor, steady, plan)

    ceiling = wide(sensor.white[:, None] / sensor.gain, 5)
    burnt = frames >= torch.where(wide(sensor.gain, 5) > 1, ceiling, torch.inf)
    return frames.clamp_(wide(torch.where(sensor.clipped, 0.0, -torch.inf), 5), ceiling), burnt
