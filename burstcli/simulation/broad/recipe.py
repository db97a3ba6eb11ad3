"""The steps in their order: scene, lens, action, sensor, processing, report."""

from dataclasses import dataclass
from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor

from burstcli.models.layers import box_mean
from burstcli.models.registered import Registered
from burstcli.models.traits import softness
from burstcli.simulation.broad.action import draw_action, film
from burstcli.simulation.broad.plan import MARGIN_PX, Plan
from burstcli.simulation.broad.processing import process
from burstcli.simulation.broad.report import register, reported_flow
from burstcli.simulation.broad.scene import make_scene, misstate_colours
from burstcli.simulation.broad.sensor import draw_sensor, expose
from burstcli.simulation.dice import Dice, wide
from burstcli.simulation.lens import through_lens


class BroadBatch(NamedTuple):
    """The first three are a network's inputs."""

    burst: Registered
    noise: Tensor  # (B, T, 2) shot and read, as an estimate would give them
    traits: Tensor  # (B, 13) as `camera_traits` gives them
    targets: dict[int, Tensor]  # by scale s: (B, 3, 2sH, 2sW) linear camera RGB
    camera_to_srgb: Tensor  # (B, 3, 3) white balance included


def draw_blur(plan: Plan) -> tuple[Tensor, Tensor]:
    """Step 2: the blur's sigma in sensor pixels, as stated (B,) and as it really is along x and y (B, 2)."""
    dice = plan.dice
    stated = torch.where(plan.plain, 0.165 if plan.bayer else 0.3, dice.uniform(0.16, 0.8))
    return stated, stated[:, None] * ((0.1 * dice.normal(1) + 0.06 * dice.normal(2)) * ~plan.plain[:, None]).exp()


@dataclass(frozen=True)
class BroadRecipe:
    bayer: bool = True  # else RGB, some of it grey
    side: int = 48  # packed pixels, a multiple of 4
    frames: int = 14
    oversampling: int = 4  # 2 or 4: scene pixels per sensor pixel, and the largest target's scale
    dark: bool = False  # only noisy sensors
    everyday: bool = False  # see `Plan`
    complete: bool = False  # likewise
    block: int = 1  # see `Description`
    by_pixel: bool = False  # likewise
    loose_colours: bool = False  # see `misstate_colours`

    @property
    def photo_px(self) -> int:
        """The side of the crops to give: the scene, and some room to turn it."""
        return self.oversampling * 2 * (self.side + MARGIN_PX + self.side // 5)

    def plan(self, dice: Dice) -> Plan:
        plain = dice.chance(0.0 if self.dark else 0.1 if self.everyday else 0.3)
        processed = ~plain & dice.chance(0.0 if self.bayer else 0.8 if self.everyday else 0.6)
        grey = dice.chance(0.0 if self.bayer else 0.15)
        lit = ~plain & dice.chance(0.2 if self.complete else 0.1 if self.everyday else 0.45)
        sizes = self.frames, 2 * self.side, self.oversampling
        return Plan(dice, self.bayer, *sizes, plain, processed, grey, lit, self.everyday, self.complete)

    def simulate(self, photos: Tensor, generator: torch.Generator) -> BroadBatch:
        """`photos` are (B, 3, photo_px, photo_px) uint8, on the generator's device."""
        dice, fine = Dice(generator, len(photos)), self.oversampling
        plan = self.plan(dice)
        scene, camera_to_srgb = make_scene(photos, plan)
        blur_px, real_blur_px = draw_blur(plan)
        action = draw_action(plan)
        clean, targets = film(scene, through_lens(scene, real_blur_px, fine), blur_px, action, plan)

        sensor = draw_sensor(plan, least_shot=4e-3 if self.dark else 2e-5)
        frames, burnt = expose(clean, sensor, action.steady, plan)
        noise = torch.stack([sensor.shot, sensor.read], 2)
        for target in targets.values():
            target.clamp_(max=wide(sensor.white, 4))
        if not self.bayer:
            process(frames, clean, targets, noise, plan)
            frames, burnt = F.pixel_unshuffle(frames, 2), F.pixel_unshuffle(burnt, 2)
        if fine == 4:
            targets = {1: targets[1], 2: box_mean(targets[4], 2, 2), 4: targets[4]}

        signal = targets[1].clamp(max=1).mean((1, 2, 3)) + 1e-4
        flow = reported_flow(action, (noise[:, 0, 0] * signal + noise[:, 0, 1]).sqrt() / signal, plan)
        misjudged = ((0.2 * dice.normal(1, 1) + 0.15 * dice.normal(1, 2)) * wide(~plan.plain, 3)).exp()
        if self.loose_colours:
            camera_to_srgb = misstate_colours(camera_to_srgb, plan)
        flags = sensor.clipped, plan.processed, plan.grey
        traits = torch.column_stack([softness(blur_px), *flags, camera_to_srgb.flatten(1)])
        burst = register(frames, burnt, flow, plan, self.block, self.by_pixel)
        return BroadBatch(burst, noise * misjudged, traits, targets, camera_to_srgb)
