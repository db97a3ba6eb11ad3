"""The shift and roll between two thumbnails, however large."""

from typing import NamedTuple

import cv2
import numpy as np

ECC_STOP = (cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 12, 1e-3)
MIN_OVERLAP = 0.3
SUBJECT_SPAN, SMALL_SUBJECT = np.array([0.1, 0.9]), 0.25  # quantiles of the detail's places; a share of the frame
MOVE_MUST_GAIN = 0.02  # of correlation; a repeating pattern matches in many places, and then no motion is likeliest


class Match(NamedTuple):
    motion: np.ndarray  # (3, 3): takes x, y, 1 in the first thumbnail to the same point in the second
    likeness: float  # correlation of their detail where they overlap


def detail(thumbnail: np.ndarray) -> np.ndarray:
    """What `match` compares: a grey linear thumbnail, freed of its exposure and broad shading."""
    light = np.maximum(thumbnail, 0)
    light = np.log(light + np.float32(0.1 * light.mean() + 1e-9))
    return cv2.GaussianBlur(light, (0, 0), 0.7) - cv2.GaussianBlur(light, (0, 0), 6)


def pull(image: np.ndarray, motion: np.ndarray) -> np.ndarray:
    """The second thumbnail of a match as the first sees it; NaN where it does not reach."""
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    return cv2.warpAffine(image, motion[:2], image.shape[1::-1], flags=flags, borderValue=(np.nan,) * 4)


def likeness(first: np.ndarray, second: np.ndarray, motion: np.ndarray) -> float:
    moved = pull(second, motion)
    overlap = np.isfinite(moved)
    if overlap.mean() < MIN_OVERLAP:
        return -1.0
    a, b = first[overlap], moved[overlap]
    return float(a @ b / (np.sqrt((a @ a) * (b @ b)) + 1e-12))


def likeliest_shift(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """The peak of a half-whitened cross-correlation: full whitening would hand the decision to noise."""
    shape = [cv2.getOptimalDFTSize(side + side // 2) for side in first.shape]
    cross = np.fft.rfft2(second, shape) * np.fft.rfft2(first, shape).conj()
    surface = np.fft.irfft2(cross / (np.abs(cross) ** 0.4 + 1e-12), shape)
    peak = np.unravel_index(surface.argmax(), surface.shape)
    dy, dx = ((index + side // 2) % side - side // 2 for index, side in zip(peak, shape, strict=True))
    return np.array([[1, 0, dx], [0, 1, dy], [0, 0, 1]], np.float32)


def shows_roll(image: np.ndarray) -> bool:
    """Not if nearly all of its detail lies in one small place: a moon matches at any angle."""
    power = image**2
    spans = [np.ptp(np.searchsorted(power.sum(axis).cumsum(), SUBJECT_SPAN * power.sum())) for axis in (0, 1)]
    return bool(max(spans) > SMALL_SUBJECT * max(image.shape))


def polish(first: np.ndarray, second: np.ndarray, motion: np.ndarray) -> Match:
    rough = Match(motion, likeness(first, second, motion))
    fine, kind = motion.copy(), cv2.MOTION_EUCLIDEAN if shows_roll(first) else cv2.MOTION_TRANSLATION
    try:
        fine[:2] = cv2.findTransformECC(first, second, fine[:2].copy(), kind, ECC_STOP, None, 1)[1]  # type: ignore[call-overload]
    except cv2.error:  # the pictures have nothing in common here
        return rough
    return max(rough, Match(fine, likeness(first, second, fine)), key=lambda found: found.likeness)


def match(first: np.ndarray, second: np.ndarray) -> Match:
    """Both come from `detail`."""
    still = polish(first, second, np.eye(3, dtype=np.float32))
    shift = likeliest_shift(first, second)
    if np.abs(shift[:2, 2]).max() <= 1:
        return still
    moved = polish(first, second, shift)
    return moved if moved.likeness > still.likeness + MOVE_MUST_GAIN else still


def enlarging(factor: float, origin: tuple[float, float] = (0, 0)) -> np.ndarray:
    """(3, 3): takes a point to a grid `factor` times finer, counted from its pixel `origin` (x, y)."""
    centre = (factor - 1) / 2
    return np.array([[factor, 0, centre - origin[0]], [0, factor, centre - origin[1]], [0, 0, 1]])


def rescale(motion: np.ndarray, factor: float, origin: tuple[float, float] = (0, 0)) -> np.ndarray:
    """The same motion on the grid of `enlarging`."""
    to_fine = enlarging(factor, origin)
    return to_fine @ motion @ np.linalg.inv(to_fine)
