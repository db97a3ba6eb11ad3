"""A camera's white balance and colour matrix, from whichever of their sources a file fills in."""

from collections.abc import Iterable, Sequence

import numpy as np

from burstcli.frame import DngTag

SRGB_TO_XYZ = np.array(
    [[0.4124564, 0.3575761, 0.1804375], [0.2126729, 0.7151522, 0.0721750], [0.0193339, 0.1191920, 0.9503041]]
)
COLOR_MATRIX_1, CALIBRATION_ILLUMINANT_1, UNIQUE_CAMERA_MODEL = 50721, 50778, 50708
D65_ILLUMINANT = 21
MAX_GAIN = 100  # between channels; infrared and underwater balances stay well below it
# Medians over 572 cameras of the main makers. The matrix leaves a quarter of the colour error that having none does.
TYPICAL_TO_SRGB = np.array([[1.58, -0.43, -0.15], [-0.17, 1.58, -0.41], [0.01, -0.45, 1.44]], np.float32)
TYPICAL_DAYLIGHT = (2.27, 1.0, 1.39)


def is_white_balance(gains: Sequence[float] | np.ndarray) -> bool:
    rgb = np.asarray(gains, float)[:3]
    return bool(len(rgb) == 3 and np.isfinite(rgb).all() and 0 < rgb.max() / MAX_GAIN < rgb.min())


def first_white_balance(candidates: Iterable[Sequence[float] | np.ndarray]) -> tuple[float, float, float]:
    """The first plausible red, green and blue gains, with green made 1."""
    red, green, blue = map(float, next(filter(is_white_balance, candidates), (1, 1, 1))[:3])
    return red / green, 1.0, blue / green


def is_invertible(matrix: np.ndarray) -> bool:
    return bool(np.isfinite(matrix).all() and matrix.any() and np.linalg.cond(matrix) < 1e3)


def camera_to_srgb(xyz_to_camera: np.ndarray) -> np.ndarray | None:
    """The matrix from white-balanced camera RGB to linear sRGB that keeps greys grey; None if there is none."""
    if not is_invertible(xyz_to_camera):
        return None
    srgb_to_camera = xyz_to_camera @ SRGB_TO_XYZ
    white = srgb_to_camera.sum(1, keepdims=True)
    return np.linalg.inv(srgb_to_camera / white).astype(np.float32) if white.min() > 0 else None


def rational_tag(values: np.ndarray, dtype: str = "2i") -> DngTag:
    return dtype, values.size, tuple(part for value in values.flat for part in (round(value * 100_000), 100_000))


def daylight_matrix_tags(to_srgb: np.ndarray, daylight_gains: Sequence[float]) -> dict[int, DngTag]:
    """The DNG tags that say the same as `to_srgb`, for a camera that these gains balance in daylight."""
    xyz_to_camera = np.linalg.inv(SRGB_TO_XYZ @ to_srgb @ np.diag(daylight_gains))
    return {COLOR_MATRIX_1: rational_tag(xyz_to_camera), CALIBRATION_ILLUMINANT_1: ("H", 1, D65_ILLUMINANT)}


def model_tags(name: str) -> dict[int, DngTag]:
    return {UNIQUE_CAMERA_MODEL: ("s", 0, name.encode("ascii", "replace").decode())} if name else {}
