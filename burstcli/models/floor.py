"""A soft floor at black, in sRGB.

Behind a colour matrix, a network's errors push dark and saturated pixels below black, which shows as coloured specks.
"""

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


def floor_correction(light: Tensor, guides: Tensor, to_camera: Tensor, step: Tensor | float = 0.0) -> Tensor:
    """What to add, in the camera's colours, to a picture whose sRGB is `light`. `step` comes before the floor."""
    unit, softness, share = guides.split([1, 3, 3], 1)
    return mix_colours(to_camera, (step + lift(light / unit + step, softness, share)) * unit)
