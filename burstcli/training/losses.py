"""How far a network's pictures are from their targets. All are (B, 3, H, W)."""

from collections.abc import Mapping

import torch
import torch.nn.functional as F
from torch import Tensor

from burstcli.models.layers import at_own_brightness, blur, mix_colours

GRID_WEIGHT = 20
DEVELOPED_SHARE = 0.5  # of the error is measured after white balance and the colour matrix


def clamped_l1(picture: Tensor, truth: Tensor) -> Tensor:
    """The paper's loss."""
    return F.l1_loss(picture.clamp(0, 1), truth)


def viewed_errors(
    pictures: Mapping[int, Tensor], targets: Mapping[int, Tensor], camera_to_srgb: Tensor
) -> dict[int, Tensor]:
    """Each burst's mean absolute error (B,) at each scale, weighted as a viewer sees it.

    Errors count relative to the burst's brightness, and more in shadows, as under a display's gamma. The colour
    matrix amplifies chroma noise, so part of the error is taken behind it.
    """
    grey = targets[1].mean(1, keepdim=True)
    knee = 6 * (grey + 1e-3).clamp(0, 1).sqrt().mean((1, 2, 3), keepdim=True).square() + 0.5

    def compressed(picture: Tensor) -> Tensor:  # so that lamps do not drown the rest
        return knee * torch.asinh(picture / knee)

    light = blur(F.avg_pool2d(compressed(targets[1]).mean(1, keepdim=True).clamp(0, 1), 4))
    level = light.mean((1, 2, 3), keepdim=True) + 1e-4
    weight = torch.rsqrt(light / level + 0.1) / level
    develop = at_own_brightness(camera_to_srgb)

    errors = {}
    for scale, picture in pictures.items():
        error = compressed(picture) - compressed(targets[scale])
        size = torch.lerp(error.abs().mean(1), mix_colours(develop, error).abs().mean(1), DEVELOPED_SHARE)
        errors[scale] = (F.avg_pool2d(size[:, None], 4 * scale) * weight).mean((1, 2, 3))
    return errors


def grid_power(error: Tensor, period: int) -> Tensor:
    """(B,): the power of the part of `error` that repeats every `period` pixels, which the eye picks out."""
    sites = F.pixel_unshuffle(error, period).unflatten(1, (3, -1))
    pattern = (sites - sites.mean(2, keepdim=True)).flatten(1, 2)
    return F.avg_pool2d(pattern, min(7, *pattern.shape[2:])).square().mean((1, 2, 3))


def displayed_errors(
    pictures: Mapping[int, Tensor],
    targets: Mapping[int, Tensor],
    camera_to_srgb: Tensor,
    toe: float = 0.015,
    lamps: bool = False,
) -> dict[int, Tensor]:
    """Each burst's root mean square error (B,) at each scale, once it is developed and exposed to mid grey.

    toe: the share of the mean light below which errors gain no further weight.
    lamps: light above white counts by its logarithm, so that lamps do not drown the rest.
    """
    level = mix_colours(camera_to_srgb, targets[1]).clamp(0, 1).mean((1, 2, 3), keepdim=True) + 0.01

    def displayed(picture: Tensor, border: int) -> Tensor:
        light = mix_colours(camera_to_srgb, picture[..., border:-border, border:-border])
        light = (light.clamp(max=1) + light.clamp(min=1).log() if lamps else light) / level
        return (light.clamp(min=0) + toe).sqrt() + 1.5 * light.clamp(max=0)  # below black, a slope that still teaches

    # The border is left out because tiles lose theirs.
    errors = {
        scale: displayed(picture, 2 * scale) - displayed(targets[scale], 2 * scale)
        for scale, picture in pictures.items()
    }
    return {
        scale: (error.square().mean((1, 2, 3)) + GRID_WEIGHT * grid_power(error, 4 * scale) + 1e-8).sqrt()
        for scale, error in errors.items()
    }


def viewed_loss(errors: Mapping[int, Tensor], shares: Mapping[int, float]) -> Tensor:
    """The logarithm makes a tenth off a clean burst's error worth as much as a tenth off a noisy one's."""
    return torch.stack([share * torch.log(errors[scale] + 0.01).mean() for scale, share in shares.items()]).sum()
