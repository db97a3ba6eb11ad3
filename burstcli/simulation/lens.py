"""The lens and the pixel aperture, as one Gaussian blur."""

import math

import torch
import torch.nn.functional as F
from torch import Tensor

BILINEAR_VARIANCE = 1 / 6  # of the blur that sampling the result will add, in scene pixels squared


def gaussian_blur(pictures: Tensor, sigma: Tensor) -> Tensor:
    """Blurs (B, C, H, W) by `sigma` (B, 2): x and y, in their own pixels."""
    bursts, channels = pictures.shape[:2]
    reach = math.ceil(2.8 * float(sigma.max()))
    taps = torch.arange(-reach, reach + 1, device=pictures.device)
    kernels = (-0.5 * (taps / sigma[..., None]).square()).softmax(-1).repeat_interleave(channels, 0)
    planes = F.pad(pictures, [reach] * 4, "replicate").flatten(0, 1)[None]
    planes = F.conv2d(planes, kernels[:, None, None, 0], groups=bursts * channels)
    return F.conv2d(planes, kernels[:, None, 1, :, None], groups=bursts * channels).view(pictures.shape)


def through_lens(scene: Tensor, blur_px: Tensor, oversampling: int) -> Tensor:
    """Blurs `scene` (B, C, H, W), so that bilinear samples of it have the sigma `blur_px` (B, 2), in sensor pixels."""
    return gaussian_blur(scene, ((oversampling * blur_px).square() - BILINEAR_VARIANCE).clamp(min=0.2).sqrt())
