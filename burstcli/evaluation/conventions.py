"""The ways in which pictures are prepared before they are compared. Every score is reported with its convention."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from burstcli.datasets import Sample
from burstcli.evaluation.aligned import BORDER_PX
from burstcli.evaluation.metrics import Window
from burstcli.simulation import render

_MIDDLE_GREY = 0.18

View = Callable[[Tensor], Tensor]
"""Takes a (C, H, W) picture in the target's units, and gives what is compared."""


@dataclass(frozen=True)
class Convention:
    name: str
    definition: str
    view_of: Callable[[Sample], View]
    border_px: int = 0
    window: Window = "gaussian"
    added_error: float = 0.0  # to the mean squared error
    displayable: bool = True


def _unchanged(sample: Sample) -> View:
    return lambda picture: picture


def _rendered(sample: Sample) -> View:
    """Planned from the target alone, so that every picture of a burst is rendered alike."""
    truth = sample.target[:, ::4, ::4].flatten(1).clamp(min=0)
    if sample.camera is None:
        means = truth.mean(1) + 1e-6
        matrix = torch.diag(means[1] / means)
    else:
        matrix = torch.tensor(sample.camera.sensor_to_srgb).float()
    light = matrix @ truth
    # As bright as can be without clipping the highlights, or lifting the mean above middle grey.
    white = max(float(np.quantile(light.amax(0).numpy(), 0.995)), float(light.mean()) / _MIDDLE_GREY, 1e-6)
    return lambda picture: render(picture[None].contiguous(), matrix[None] / white)[0]


def _srgb_curve(sample: Sample) -> View:
    def view(picture: Tensor) -> Tensor:
        light = (picture / sample.white_level).clamp_(0, 1)
        return torch.where(light > 0.0031308, 1.055 * light ** (1 / 2.4) - 0.055, 12.92 * light)

    return view


SUPER_RESOLUTION = (
    Convention(
        "linear", "linear camera RGB in 14 bits, without a 40 px border", _unchanged, BORDER_PX, displayable=False
    ),
    Convention(
        "rendered",
        "the same after white balance, exposure, gamma and a tone curve, all set by the truth; ours, not a standard",
        _rendered,
        BORDER_PX,
    ),
)
DENOISING = (
    Convention("srgb", "divided by the white level, sRGB curve, without an 8 px border; the standard", _srgb_curve, 8),
    Convention(
        "linear",
        "linear, with no border dropped and 1e-6 added to the squared error; as printed in the BIPNet paper",
        _unchanged,
        added_error=1e-6,
        displayable=False,
    ),
)
LOW_LIGHT = (
    Convention("srgb", "the whole finished picture, not RAW; SSIM as in scikit-image", _unchanged, window="uniform"),
)
