"""Where a frame shows something else than most frames do: a passer-by, another light, or an edit."""

import math
from collections.abc import Callable, Sequence

import cv2
import numpy as np

from burstcli.burst import SAME_EXPOSURE, PackedFrame, stated_gain
from burstcli.calibration.noise import Noise
from burstcli.calibration.survey import Survey
from burstcli.registration.coarse import pull

SMOOTHING = 1.5  # in thumbnail pixels, so that slight misalignment changes little
BLURS = (2.5, 4.0, 6.0)  # likewise: a sharp frame among blurred ones is like them under one of these
CHANGE, NOISE_SIGMAS = 0.15, 5  # allowed: a share of the light, and for the noise that is left
LEAST_LIGHT = 0.1  # of the mean: deeper shadows would show every drift of black
FEWEST_VOTERS, MOST_VOTERS = 3, 15
DRIFT_STOPS, RELIT_STOPS = 0.5, 1.5
LEAST_OUTSIDE, MOST_USUAL = 0.5, 0.15  # odd shares of a frame
NEAR = np.ones((3, 3), np.uint8)


def usual(map_of: Callable[[int], np.ndarray], frames: Sequence[int]) -> np.ndarray:
    """The median of the frames' maps, where they are not NaN. `np.nanmedian` is far slower."""
    maps = np.sort([map_of(index) for index in frames[:: -(-len(frames) // MOST_VOTERS)]], 0)
    count = np.isfinite(maps).sum(0, keepdims=True)
    return np.take_along_axis(maps, np.concatenate([(count - 1) // 2, count // 2]), 0).mean(0)


def exposed_alike(frame: PackedFrame, other: PackedFrame, gain: float) -> bool:
    """Whether the measured `gain` between them is a drift or a change of light, and no step of a bracket."""
    same_settings = frame.exposure and other.exposure and 1 / SAME_EXPOSURE < stated_gain(frame, other) < SAME_EXPOSURE
    return abs(math.log2(gain)) < (RELIT_STOPS if same_settings else DRIFT_STOPS)


def odd_places(
    anchor: Survey,
    surveys: Sequence[Survey],
    motions: dict[int, np.ndarray],
    gains: dict[int, np.ndarray],
    noise: Noise,
) -> dict[int, np.ndarray]:
    """Flags on the anchor's thumbnail, for the frames that are exposed like it, if they are enough to outvote one."""
    peers = sorted(i for i, gain in gains.items() if exposed_alike(surveys[i].frame, anchor.frame, gain[1]))
    if len(peers) < FEWEST_VOTERS:
        return {}

    def view(index: int, sigma: float = SMOOTHING) -> np.ndarray:
        return pull(cv2.GaussianBlur(surveys[index].colours / gains[index], (0, 0), sigma), motions[index])

    common = usual(view, peers)
    allowed = CHANGE * np.maximum(common, LEAST_LIGHT * np.nanmean(common))
    allowed += NOISE_SIGMAS * np.sqrt(noise.variance(common) / (4 * np.pi * (SMOOTHING * anchor.factor) ** 2))
    least, most = cv2.erode(common, NEAR) - allowed, cv2.dilate(common, NEAR) + allowed

    def outside(colours: np.ndarray) -> np.ndarray:
        return cv2.dilate(((colours < least) | (colours > most)).any(-1).astype(np.uint8), NEAR, iterations=3) > 0

    def flags(index: int) -> np.ndarray:
        found = outside(view(index))
        return min([found, *(outside(view(index, sigma)) for sigma in BLURS)], key=np.sum) if found.any() else found

    return {index: flags(index) for index in peers}


def outsiders(oddness: dict[int, float]) -> list[int]:
    """The frames that are mostly odd, in a burst whose others agree."""
    calm = bool(oddness) and np.median(list(oddness.values())) < MOST_USUAL
    return [index for index, share in oddness.items() if calm and share > LEAST_OUTSIDE]
