"""How a camera is described to our own networks."""

from typing import Any

import numpy as np

BLUR_RANGE_PX = (0.16, 0.8)  # what the bundled weights were trained on
SENSOR_TRAITS = 4  # the nine after them are the colour matrix
WORST_CONDITION = 30  # of a colour matrix, which the networks invert


def softness(blur_px: Any) -> Any:
    """The first trait, of a number or a tensor."""
    return (blur_px - 0.4) * 4


def camera_traits(
    blur_px: float,
    clipped: bool = False,
    processed: bool = False,
    grey: bool = False,
    to_srgb: np.ndarray | None = None,
) -> np.ndarray:
    """(13,) float32.

    blur_px: sigma of lens and pixel aperture together, in sensor pixels.
        The x2 and x4 outputs undo it, so a larger value sharpens more.
    clipped: noise below black was cut off.
    processed: RGB only; the noise is correlated or compressed (JPEG, demosaiced RAW).
    grey: RGB only; one channel repeated three times.
    to_srgb: (3, 3), white balance included. Without a plausible one, the frames' own colours count as sRGB.
    """
    if grey or to_srgb is None or not np.isfinite(to_srgb).all() or np.linalg.cond(to_srgb) > WORST_CONDITION:
        to_srgb = np.eye(3)
    return np.array([softness(blur_px), clipped, processed, grey, *to_srgb.flat], np.float32)
