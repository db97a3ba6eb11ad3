"""How much more light one frame got than another, from their thumbnails."""

from typing import NamedTuple

import cv2
import numpy as np

from burstcli.burst import block_mean
from burstcli.calibration.noise import Noise
from burstcli.calibration.survey import Survey
from burstcli.registration.coarse import pull

PATCH = 4  # thumbnail pixels
DOUBT = 0.002  # what imperfect registration alone does to a fitted gain
STEP = 1.4  # the ratio from which two frames are steps of a bracket
STEP_TINT = 0.03  # what a tone curve does to the colour of such a step
FOG_SHARE, FOG_SIGMAS = 0.25, 2  # of the darker frame's bright parts, and of its noise
DARKEST_TELLING = 0.01  # of the brightest patch; a black sky would make the moon an outlier
FEWEST_PATCHES, LEAST_AGREEMENT = 20, 0.9  # to look for a floor; the second is a correlation


class Fit(NamedTuple):
    gain: np.ndarray  # (3,) by colour
    fog: np.ndarray | None = None  # (3,) a floor under both, if it is much of the darker one's light and is no noise

    @classmethod
    def even(cls, gain: float) -> "Fit":
        return cls(np.full(3, gain, np.float32))


def above_floor(patches: np.ndarray, shown: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray, float]:
    """`patches` (n, 2, 3) without the darker frame's floor; which tell the gain; that floor; and its share in them.

    Noise that was cut off at black, sensor glow and a lifted black all leave a floor, whose colour is not the scene's.
    """
    whole, unchanged = shown > 0.5, (patches, np.ones(len(shown), bool), np.zeros(3), 0.0)
    if whole.sum() < FEWEST_PATCHES:
        return unchanged
    values = patches[whole] / shown[whole, None, None]
    darker, brighter = values.sum((0, 2)).argsort()
    ranked = values[values[:, brighter].sum(1).argsort()]
    low, high = np.median(ranked[: len(ranked) // 4], 0), ranked[-(len(ranked) // 10) :].mean(0)
    rise = (high - low).sum(1)
    if high[brighter].sum() < 2 * low[brighter].sum() or not 0 < STEP * rise[darker] < rise[brighter]:
        return unchanged
    if np.corrcoef(values.sum(2).T)[0, 1] < LEAST_AGREEMENT:  # a subject moved, and would pass for a floor
        return unchanged
    floor = np.maximum(low[darker] - low[brighter] * rise[darker] / rise[brighter], 0)
    lowered = patches.copy()
    lowered[:, darker] -= floor * shown[:, None]
    bright = patches[:, brighter].sum(1) >= shown * ranked[len(ranked) * 3 // 4, brighter].sum()
    return lowered, bright, floor, float(floor.sum() / max(high[darker].sum(), floor.sum(), 1e-12))


def fit_gain(anchor: Survey, other: Survey, motion: np.ndarray, stated: float, noise: Noise) -> Fit:
    """`other`'s light over `anchor`'s, from the places where both are unclipped and show the same thing."""
    both = np.dstack([pull(other.colours, motion), anchor.colours])
    clear = (pull(other.burnt, motion) == 0) & (anchor.burnt == 0)
    # Soft patches, since interpolation blurs one of the two and would make every edge disagree.
    shared = cv2.GaussianBlur(cv2.erode(clear.astype(np.float32), np.ones((3, 3), np.uint8)), (3, 3), 0)
    patches = block_mean(np.nan_to_num(both) * shared[..., None], PATCH).reshape(-1, 2, 3)
    shown = block_mean(shared, PATCH).ravel()
    patches, telling, floor, floor_share = above_floor(patches, shown)
    theirs, ours = patches.sum(2).T
    light = np.minimum(theirs, ours)
    lit = telling & (light > max(DARKEST_TELLING * light.max(initial=0), 0))
    if lit.sum() < 4:
        return Fit.even(stated)
    rough = np.median(theirs[lit] / ours[lit])
    misfit = np.abs(theirs - rough * ours) / np.sqrt(noise.variance((theirs / rough + ours) / 6))
    area = float(shown[telling].sum())
    levels = patches[telling & (misfit <= 5 * np.median(misfit[lit]))].sum(0) / area
    if levels.sum(1).min() <= 0:
        return Fit.even(stated)

    def settled(levels: np.ndarray, expected: float, samples: float, least_doubt: float) -> np.ndarray:
        """The ratio of two mean levels, or `expected` as far as noise could explain the difference."""
        levels = np.maximum(levels, 1e-9)
        doubt = (noise.variance(levels) / levels**2).sum(0) / samples + least_doubt**2
        change = np.log(levels[0] / levels[1] / expected)
        return expected * np.exp(change * np.maximum(1 - 4 * doubt / (change**2 + 1e-12), 0))

    samples, darkest = area * (PATCH * anchor.factor) ** 2, float(levels.mean(1).min())
    overall = float(settled(levels.mean(1), stated, 3 * samples, DOUBT))
    # Exposure changes no colour, and the floor that noise leaves does not average out.
    step_doubt = STEP_TINT + floor_share + float(noise.variance(darkest)) ** 0.5 / darkest
    gain = settled(levels, overall, samples, DOUBT if 1 / STEP < overall < STEP else step_doubt)
    fogged = floor_share > FOG_SHARE and floor.mean() ** 2 > FOG_SIGMAS**2 * noise.variance(float(floor.mean()))
    # The brighter frame's own floor hid that share of it.
    return Fit(gain.astype(np.float32), floor / (1 - min(overall, 1 / overall, 1 / STEP)) if fogged else None)
