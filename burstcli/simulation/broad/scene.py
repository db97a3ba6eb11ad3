"""Step 1: photographs become scenes, in linear camera colours and finer than the sensor."""

from functools import partial

import torch
import torch.nn.functional as F
from torch import Tensor

from burstcli.models.layers import mix_colours
from burstcli.simulation import colour
from burstcli.simulation.broad.plan import Plan
from burstcli.simulation.dice import change_some, wide
from burstcli.simulation.motion import centred

LAMPS, STARS = 4, 48


def frame_photos(photos: Tensor, plan: Plan) -> Tensor:
    """(B, 3, canvas, canvas) uint8. Zooming in gives the soft scenes that real lenses mostly deliver."""
    dice, border = plan.dice, (photos.shape[-1] - plan.canvas) // 2
    zoomed = ~plan.plain & dice.chance(0.65) if plan.complete else plan.sometimes(0.45 if plan.bayer else 0.6)
    zoom = torch.where(zoomed, dice.log_uniform(1, 4.5), 1.0)
    angle = dice.chance(0.35) * dice.uniform(-0.8, 0.8)

    def resample(_: Tensor, photos: Tensor, angle: Tensor, zoom: Tensor, mode: str, beyond: str) -> Tensor:
        line = centred(plan.canvas, photos.device) * wide(2 / photos.shape[-1] / zoom, 2)
        along_x, along_y = torch.stack([angle.cos(), angle.sin()], 1), torch.stack([-angle.sin(), angle.cos()], 1)
        grid = wide(along_x, 4) * line[:, None, None, :] + wide(along_y, 4) * line[:, None, :, None]
        return (
            F.grid_sample(photos.float(), grid.permute(0, 2, 3, 1), mode, beyond, False).round_().clamp_(0, 255).byte()
        )

    framed = photos[..., border : border + plan.canvas, border : border + plan.canvas].clone()
    enlarged = zoom > 1.5  # only there would the kinks of the far cheaper bilinear interpolation show
    turned = ((zoom != 1) | (angle != 0)) & ~enlarged
    change_some(enlarged, partial(resample, mode="bicubic", beyond="border"), framed, photos, angle, zoom)
    change_some(turned, partial(resample, mode="bilinear", beyond="reflection"), framed, photos, angle, zoom)
    return framed


def add_fringes(scene: Tensor, offsets: Tensor) -> Tensor:
    """Lateral chromatic aberration: each channel moves by `offsets` (B, 3, 2), in whole pixels."""
    side = scene.shape[-1]
    rows, columns = (torch.arange(side, device=scene.device) + offsets[..., None]).clamp(0, side - 1).unbind(2)
    return scene.gather(2, rows[..., None].expand_as(scene)).gather(3, columns[:, :, None].expand_as(scene))


def linearise(scene: Tensor, plan: Plan) -> Tensor:
    """uint8 -> linear sRGB. Some scenes are hazy, and some keep part of their tone curve."""
    dice = plan.dice
    contrast = torch.where(plan.sometimes(0.14), dice.log_uniform(0.02, 0.6), 1.0)[:, None]
    haze = (1 - contrast) * (dice.uniform(0.1, 0.9, 1) + 0.1 * dice.normal(3))
    levels = (colour.eight_bit_levels(dice.device) * contrast[..., None] + haze[..., None]).clamp(0, 1)
    flattening = torch.where(plan.plain & plan.bayer, 1.0, dice.uniform(0, 1))
    levels = levels.lerp(colour.inverse_smoothstep(levels), wide(flattening, 3))
    return colour.through_curves(scene, colour.power(levels, colour.GAMMA))


def boost_highlights(scene: Tensor, boost: Tensor) -> Tensor:
    """Gives back some of the range that the photograph's tone curve took."""
    return scene * (1 + wide(boost, 4) * (0.6 * scene.mean(1, keepdim=True)).square())


def draw_camera(plan: Plan) -> tuple[Tensor, Tensor]:
    """(B, 3, 3) linear sRGB to white-balanced camera RGB, and (B, 3) gains that undo the white balance."""
    dice, channels = plan.dice, torch.arange(3, device=plan.dice.device)
    order = torch.where(dice.chance(0.0 if plan.everyday else 0.2, 1), dice.uniform(0, 1, 3).argsort(1), channels)
    leaking = ~dice.chance(0.1 if plan.bayer else 0.7) * dice.uniform(0.5, 1.3)
    matrix = F.one_hot(order, 3) + dice.uniform(0.02, 0.3, 3, 3) * wide(leaking, 3)
    cast = torch.where(plan.plain[:, None], dice.uniform(1.5, 2.4, 3), dice.log_uniform(1.0, 3.2, 3))
    balanced = (dice.chance(0.05 if plan.bayer else 0.8) | plan.grey)[:, None] | (channels == 1)
    return matrix / matrix.sum(2, keepdim=True), dice.uniform(0.6, 1.0, 1) / torch.where(balanced, 1.0, cast)


def misstate_colours(camera_to_srgb: Tensor, plan: Plan) -> Tensor:
    """As real files develop: with a cast, with colours outside sRGB, or with no colour matrix at all."""
    dice, eye = plan.dice, torch.eye(3, device=plan.dice.device)
    cast = (dice.normal(1, 3) * dice.log_uniform(0.03, 0.4, 1, 1) * dice.chance(0.5, 1, 1)).exp()
    excess = dice.uniform(0, 0.7, 1, 1) * dice.chance(0.2, 1, 1)
    stated = (eye + excess * (eye - 1 / 3)) @ camera_to_srgb * cast
    unstated = plan.grey | dice.chance(0.12 if not plan.bayer else 0.05 if plan.complete else 0.0)
    if plan.complete and plan.bayer:
        unstated |= plan.plain & dice.chance(0.6)
    return torch.where(wide(unstated, 3), eye * camera_to_srgb.sum(2)[:, 1:2, None], stated)


def add_lights(scene: Tensor, centres: Tensor, half_sizes: Tensor, light: Tensor) -> Tensor:
    """Adds L rounded boxes: `centres` and `half_sizes` (B, L, 2) in scene pixels, `light` (B, L, 3)."""
    line = torch.arange(scene.shape[-1], device=scene.device)
    inside = 3 * (half_sizes[..., None] - (line - centres[..., None]).abs())
    across, down = inside.clamp(min=-30).sigmoid().unbind(2)  # the floor keeps slow denormal numbers out
    columns = (light[..., None] * down[:, :, None]).flatten(2).mT
    return torch.baddbmm(scene.flatten(1, 2), columns, across).view(scene.shape)


def light_up(scene: Tensor, gains: Tensor, plan: Plan) -> None:
    """Lamps and strip lights, or a field of stars, in the scenes that are `lit`."""
    dice, per_px = plan.dice, plan.oversampling / 4
    starry = dice.chance(0.15)

    def tints(count: int) -> Tensor:
        return torch.where(wide(plan.grey, 3), 1.0, dice.log_uniform(0.3, 1, count, 3)) * gains[:, None]

    strips = torch.where(dice.chance(0.08, LAMPS, 2), 15.0, 1.0)
    sizes = dice.log_uniform(1.5, 25, LAMPS, 1) * dice.log_uniform(0.6, 1.6, LAMPS, 2) * strips * per_px
    light = dice.log_uniform(3, 300, 1, 1) * dice.log_uniform(0.3, 1, LAMPS, 1) * dice.chance(0.75, LAMPS, 1)
    centres = dice.uniform(0, plan.canvas, LAMPS, 2)
    change_some(plan.lit & ~starry, add_lights, scene, centres, sizes, light * tints(LAMPS))

    sizes = (dice.uniform(1, 2.5, 1, 1) * per_px).expand(-1, STARS, 2)
    light = 0.3 * dice.log_uniform(0.3, 5, 1, 1) / dice.uniform(0.01, 1, STARS, 1)  # few bright, many faint
    centres = dice.uniform(0, plan.canvas, STARS, 2)
    change_some(plan.lit & starry, add_lights, scene, centres, sizes, light * tints(STARS))


def make_scene(photos: Tensor, plan: Plan) -> tuple[Tensor, Tensor]:
    """The scenes (B, 3, canvas, canvas), and the matrices (B, 3, 3) that would develop them to linear sRGB."""
    dice = plan.dice
    scene = frame_photos(photos, plan)
    offsets = (dice.normal(3, 2) * dice.uniform(0.3, 1.5, 1, 1) * plan.oversampling / 4).round().long()
    change_some(plan.sometimes(0.25), add_fringes, scene, offsets)
    scene = linearise(scene, plan)

    matrix, gains = draw_camera(plan)
    grey = wide(plan.grey, 3)
    bleached = (plan.plain | dice.chance(0.2)) & plan.bayer
    at_once = torch.where(bleached[:, None], 1.0, gains)[:, :, None]
    change_some(plan.sometimes(0.25) & ~bleached, boost_highlights, scene, dice.log_uniform(1, 20))
    scene = mix_colours(at_once * torch.where(grey, matrix.mean(1, keepdim=True), matrix), scene)
    change_some(bleached, colour.dim_sparing_highlights, scene, gains)
    light_up(scene, gains, plan)
    to_camera = gains[:, :, None] * torch.where(grey, torch.eye(3, device=dice.device), matrix)
    return scene, torch.linalg.inv(to_camera)
