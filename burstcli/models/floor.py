"""A soft floor at black, in sRGB.

Behind a colour matrix, a network's errors push dark and saturated pixels below black, which shows as coloured specks.
"""

from collections.abc import Callable, Mapping

import torch
from torch import Tensor

from burstcli.models.layers import at_own_brightness, blur, double, mix_colours
from burstcli.models.traits import SENSOR_TRAITS

CONTRAST_SHARE = 0.1  # of the local contrast counts as error, beside the noise
LARGEST_LIFT = 4  # times the local error: a colour further below black is real, and outside sRGB


def inverse(matrix: Tensor) -> Tensor:
    """Of (B, 3, 3). CUDA's solver fails if two threads load it at once (PyTorch issue 90613), and in a CUDA graph."""
    cofactors = torch.linalg.cross(matrix.roll(-1, 1), matrix.roll(-2, 1))
    return cofactors.mT / (matrix * cofactors)[:, :1].sum(2, keepdim=True)


def stated_colours(camera: Tensor, planes: int) -> tuple[Tensor, Tensor, Tensor]:
    """The matrices (B, 3, 3) to sRGB and back, and (B,) flags for whether they are to be believed."""
    to_srgb = at_own_brightness(camera[:, SENSOR_TRAITS:].reshape(-1, 3, 3))
    # No Bayer sensor sees sRGB. If one seems to, its colours were not stated, and guessing does harm.
    stated = (to_srgb - torch.eye(3, device=camera.device)).abs().amax((1, 2)) > (1e-5 if planes == 4 else -1)
    return to_srgb, inverse(to_srgb), stated


def local_error(sigma: Tensor, detail: Tensor) -> Tensor:
    """(B, 1, H, W), from the noise of the merged frames and from the picture's finest band."""
    return (sigma.square() + CONTRAST_SHARE**2 * blur(detail.square().mean(1, keepdim=True))).sqrt().detach()


def softplus(x: Tensor) -> Tensor:
    """From operations that a CPU has vectorised; PyTorch's own is five to ten times slower."""
    return (x + x.abs()) / 2 + (1 + (-x.abs()).clamp(min=-20).exp()).log()  # the floor keeps denormal numbers out


def lift(light: Tensor, softness: Tensor, share: Tensor) -> Tensor:
    """What to add to `light` for a soft floor at black. All are in units of the local error."""
    below = softness * softplus(-light / softness)
    return share * LARGEST_LIFT * torch.tanh(below / LARGEST_LIFT)


def floor_guides(unit: Tensor, softness: Tensor, share: Tensor) -> Tensor:
    """(B, 7, 2 H, 2 W), from the local error and a network's two (B, 3, H, W) outputs."""
    return double(torch.cat([unit, (2 * softness - 2).clamp(-6, 1).exp(), torch.sigmoid(1 + 3 * share)], 1))


def floor_corrections(
    pictures: Mapping[int, Tensor],
    scales: tuple[int, ...],
    guides: Tensor,
    to_srgb: Tensor,
    to_camera: Tensor,
    steps: Mapping[int, Tensor] | None = None,
    finish: Callable[[Tensor, Tensor, int], Tensor] | None = None,
) -> list[Tensor]:
    """What to add to the picture of each scale, in the camera's colours. x4 takes that of x2.

    steps: for x1 and x2, changes in sRGB and in units of the local error, which come before the floor.
    finish: a change in sRGB that comes after it, given the picture so far, the local error and the scale.
    """

    def correction(scale: int) -> Tensor:
        unit, softness, share = (guides if scale == 1 else double(guides)).split([1, 3, 3], 1)
        light, step = mix_colours(to_srgb, pictures[scale]), steps[scale] if steps else 0.0
        change = (step + lift(light / unit + step, softness, share)) * unit
        return mix_colours(to_camera, change + finish(light + change, unit, scale) if finish else change)

    found = {scale: correction(scale) for scale in {min(scale, 2) for scale in scales}}
    return [double(found[2]) if scale == 4 else found[scale] for scale in scales]
