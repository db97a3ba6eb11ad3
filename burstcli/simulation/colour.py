"""From a finished photograph back to what a camera's sensor saw, and forth again (Brooks et al., CVPR 2019).

Pictures are (B, 3, H, W) float32.
"""

import torch
from torch import Tensor

from burstcli.models.layers import mix_colours
from burstcli.reading.colour import SRGB_TO_XYZ

GAMMA = 2.2

XYZ_TO_CAMERAS = (
    ((1.0234, -0.2969, -0.2266), (-0.5625, 1.6328, -0.0469), (-0.0703, 0.2188, 0.6406)),
    ((0.4913, -0.0541, -0.0202), (-0.6130, 1.3513, 0.2906), (-0.1564, 0.2151, 0.7183)),
    ((0.8380, -0.2630, -0.0639), (-0.2887, 1.0725, 0.2496), (-0.0627, 0.1427, 0.5438)),
    ((0.6596, -0.2079, -0.0562), (-0.4782, 1.3016, 0.1933), (-0.0970, 0.1581, 0.5181)),
)


def power(x: Tensor, exponent: float | Tensor) -> Tensor:
    """Negative values count as 0. Several times faster on a CPU than `pow`."""
    return (x.clamp(min=1e-12).log() * exponent).exp()


def smoothstep(x: Tensor) -> Tensor:
    """The tone curve that photographs are taken to have, on 0..1."""
    return x * x * (3 - 2 * x)


def inverse_smoothstep(x: Tensor) -> Tensor:
    return 0.5 - torch.sin(torch.asin(1 - 2 * x) / 3)


def srgb_to_linear(x: Tensor) -> Tensor:
    return torch.where(x > 0.04045, power((x + 0.055) / 1.055, 2.4), x / 12.92)


def blend_cameras(shares: Tensor) -> Tensor:
    """(B, 4) shares of four real cameras -> (B, 3, 3) linear sRGB to white-balanced camera RGB."""
    matrix = torch.einsum("bk,kij->bij", shares, shares.new_tensor(XYZ_TO_CAMERAS)) @ shares.new_tensor(SRGB_TO_XYZ)
    return matrix / matrix.sum(2, keepdim=True)


def dim_sparing_highlights(picture: Tensor, gains: Tensor) -> Tensor:
    """Multiplies by `gains` (B, 3), which fade to 1 near white, as on a sensor that saturated there."""
    gains = gains[:, :, None, None]
    near_white = ((picture.mean(1, keepdim=True) - 0.9).clamp_(min=0) * 10).square_()
    return picture * torch.addcmul(gains, near_white, (1 - gains).clamp(min=0))


def eight_bit_levels(device: torch.device) -> Tensor:
    return torch.arange(256, device=device) / 255


def through_curves(photos: Tensor, curves: Tensor) -> Tensor:
    """Looks uint8 photographs up in `curves`: (256,), or (B, 3, 256)."""
    return curves.expand(*photos.shape[:2], -1).gather(2, photos.flatten(2).long()).view(photos.shape)


def unrender(photos: Tensor) -> Tensor:
    """uint8 photographs -> linear sRGB."""
    return through_curves(photos, power(inverse_smoothstep(eight_bit_levels(photos.device)), GAMMA))


def render(picture: Tensor, camera_to_srgb: Tensor) -> Tensor:
    """Linear camera RGB -> a finished picture in 0..1. `camera_to_srgb` (B, 3, 3) includes the white balance."""
    return smoothstep(power(mix_colours(camera_to_srgb, picture).clamp(max=1), 1 / GAMMA))


def libraw_curve(light: Tensor) -> Tensor:
    """LibRaw's default, that of ITU-R BT.709, with which SID's targets were made."""
    return torch.where(light < 0.018, 4.5 * light, 1.099 * power(light, 0.45) - 0.099)
