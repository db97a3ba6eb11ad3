"""Whether two previews show the same scene, whatever their exposure, noise and handheld shift."""

from dataclasses import dataclass
from enum import Enum
from functools import cached_property

import cv2
import numpy as np

SKETCH_PX = 96  # on the long side
FINE_PX, COARSE_PX = 0.9, 2.4  # the band of detail that is compared, as Gaussian widths
MAX_SHIFT = 0.5  # of each side: two frames may lie on opposite sides of the middle of the burst
ROLLS_DEG = (0.0, -2.7, 2.7)
CLIPPED = 0.97
MIN_STRUCTURE = 6  # detail over what white noise gives, in power; resized noise reaches 4
NOISE_FLOOR = 30  # likewise: weaker detail is not evened out, or the noise between a few edges would outvote them
MIN_EVENED_STRUCTURE = 5  # what must be left of the structure after that, for two frames of a burst to match
MIN_EVIDENCE = 0.45  # unrelated photographs stay under 0.3, the frames of hard bursts over 0.55
CHANCE = 24  # or under this over the root of the pixel count, if that is more
MIN_SEEN = 0.3  # of a frame, unclipped; evidence grows with the root of this, so less would hardly ever be enough
MIN_BENT_EVIDENCE = 0.8  # of what a shift needs: a smooth flow finds less by chance than the best of all shifts
BENT_PATCH_PX, BEND_PX = 16, 4  # what is matched, and the Gaussian width that the matches are smoothed by


class Likeness(Enum):
    DIFFERENT = 0
    BENT = 1  # parts have moved differently: a large subject, or a camera that travels
    SHIFTED = 2
    STEADY = 3  # the camera has not moved


@dataclass(frozen=True, eq=False)
class Sketch:
    """A preview's edges, with their contrast evened out."""

    edges: np.ndarray  # (h, w) float32; 0 where `seen` is 0
    seen: np.ndarray  # (h, w) float32; 0 where the picture is clipped
    blank: bool  # black, burnt out or like noise, so that finding no match says nothing
    contrast: float  # of its detail, on square roots of the light

    @property
    def hard_to_match(self) -> bool:
        return self.blank or bool(self.seen.mean() < MIN_SEEN)

    @cached_property
    def spectra(self) -> np.ndarray:
        return _spectra(self.edges, self.seen)


def sketch(preview: np.ndarray) -> Sketch:
    """From a linear grey preview with white at 1."""
    scale = min(1, SKETCH_PX / max(preview.shape))
    size = [max(4, round(side * scale)) for side in preview.shape[::-1]]
    small = cv2.resize(preview, size, interpolation=cv2.INTER_AREA).clip(-1, 16)
    # A square root makes shot noise equally strong everywhere; the offset does so for read noise.
    tone = np.sqrt(small - min(small.min(), 0) + 0.05 * abs(small).mean())
    band = _band(tone)
    power = cv2.GaussianBlur(band**2, (0, 0), COARSE_PX)
    noise = _noise_power(tone)
    seen = (cv2.GaussianBlur((small < CLIPPED).astype(np.float32), (0, 0), FINE_PX) > 0.2).astype(np.float32)
    evening = 1 / np.sqrt(power + NOISE_FLOOR * noise + 0.1 * np.median(power) + 1e-8)
    edges = seen * band * evening
    faint = np.mean((band * evening) ** 2) < MIN_EVENED_STRUCTURE * noise * np.mean(evening**2)
    blank = power.mean() < MIN_STRUCTURE * noise + 1e-8 or faint or seen.mean() < 0.05
    return Sketch(edges.astype(np.float32), seen, bool(blank), float(band.std()))


def compare(first: Sketch, second: Sketch) -> Likeness:
    if first.edges.shape != second.edges.shape:
        return Likeness.DIFFERENT
    needed = min(0.7, max(MIN_EVIDENCE, CHANCE / first.edges.size**0.5))
    for roll_deg in ROLLS_DEG:
        evidence = _evidence(first, second, roll_deg)
        if evidence.max() >= needed:
            return Likeness.STEADY if roll_deg == 0 and evidence.argmax() == 0 else Likeness.SHIFTED
    return Likeness.BENT if _bent_evidence(first, second) >= MIN_BENT_EVIDENCE * needed else Likeness.DIFFERENT


def _band(picture: np.ndarray) -> np.ndarray:
    return cv2.GaussianBlur(picture, (0, 0), FINE_PX) - cv2.GaussianBlur(picture, (0, 0), COARSE_PX)


def _noise_power(tone: np.ndarray) -> float:
    """What white noise, judged from the finest diagonal detail, adds to the band."""
    diagonal = np.diff(np.diff(tone, axis=0), axis=1) / 2
    sigma = np.median(abs(diagonal)) / 0.6745
    band_gain = (1 / FINE_PX**2 + 1 / COARSE_PX**2 - 4 / (FINE_PX**2 + COARSE_PX**2)) / (4 * np.pi)
    return float(sigma**2 * band_gain)


def _padded(shape: tuple[int, ...]) -> list[int]:
    return [cv2.getOptimalDFTSize(int(side * (1 + MAX_SHIFT)) + 1) // 2 * 2 for side in shape]


def _spectra(edges: np.ndarray, seen: np.ndarray) -> np.ndarray:
    return np.fft.rfft2([edges, edges**2, seen], _padded(edges.shape))


def _evidence(first: Sketch, second: Sketch, roll_deg: float) -> np.ndarray:
    """For each shift, the correlation where both see, discounted as chance grows on a smaller overlap."""
    height, width = first.edges.shape
    spectra = second.spectra
    if roll_deg:
        turn = cv2.getRotationMatrix2D(((width - 1) / 2, (height - 1) / 2), roll_deg, 1)
        spectra = _spectra(*(cv2.warpAffine(plane, turn, (width, height)) for plane in (second.edges, second.seen)))
    rows, columns = _padded((height, width))
    sums = np.fft.irfft2(first.spectra[[0, 1, 2, 2]] * spectra[[0, 2, 1, 2]].conj(), (rows, columns))
    near = [np.r_[: int(side * MAX_SHIFT) + 1, -int(side * MAX_SHIFT) : 0] for side in (height, width)]
    product, first_power, second_power, overlap = sums[:, near[0]][:, :, near[1]]
    correlation = product / np.sqrt(np.maximum(first_power * second_power, 1))
    return correlation * np.sqrt(np.maximum(overlap, 0) / (height * width))


def _bent_evidence(first: Sketch, second: Sketch) -> float:
    """As `_evidence`, under the smooth flow that fits best."""
    if min(first.edges.shape) < 2 * BENT_PATCH_PX:
        return 0
    search = cv2.DISOpticalFlow.create(cv2.DISOpticalFlow_PRESET_ULTRAFAST)
    search.setFinestScale(0)
    search.setPatchSize(BENT_PATCH_PX)
    pictures = ((50 * drawing.edges + 128).clip(0, 255).astype(np.uint8) for drawing in (first, second))
    flow = cv2.GaussianBlur(search.calc(*pictures, None), (0, 0), BEND_PX)  # type: ignore[call-overload]
    moved = cv2.remap(second.edges, flow, None, cv2.INTER_LINEAR | cv2.WARP_RELATIVE_MAP)
    shown = np.mean((first.edges != 0) & (moved != 0))
    return float(np.sum(first.edges * moved) * np.sqrt(shown / (np.sum(first.edges**2) * np.sum(moved**2) + 1)))
