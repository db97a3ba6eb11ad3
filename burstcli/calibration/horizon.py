"""Tells whether stars drift through a burst, and where their sky ends.

Most stars are too faint for local flow, so the bright ones give the whole sky one smooth motion. The sky is every
smooth area that holds such stars.
"""

from collections.abc import Sequence

import cv2
import numpy as np

from burstcli.burst import PackedFrame, block_mean
from burstcli.calibration.noise_fit import noise_floor
from burstcli.calibration.survey import block_colours
from burstcli.parallel import frame_workers, threaded_map
from burstcli.registration.sky import SIDE, Sky, values_at
from burstcli.registration.stars import (
    LEAST_STARS,
    POWERS,
    Drift,
    Stars,
    find_stars,
    follow_along,
    follow_stars,
    search_step,
    terms,
)

SHORTEST_EXPOSURE_S = 0.4  # a shorter one is handheld, or shows no stars
LEAST_SIDE = 32  # of a frame, in packed pixels
WITNESSES = 8  # frames that tell sky from land
EDGE_CONTRAST, EDGE_NOISES = 0.08, 4.0  # an edge of the land is stronger than both
STILL_SIGMAS, WINDOW = 5.0, 1.5  # for thin things that stand still, such as lit twigs; the window is a Gaussian's sigma
DRIFT_CELLS = 64
LEAST_LAND = 64  # values of the mask; smaller islands are bright stars and hot pixels
SQUARE = np.ones((3, 3), np.uint8)


def edges(frames: Sequence[PackedFrame]) -> np.ndarray:
    """Where the unregistered mean, without its points of light, is not smooth in some colour."""
    first = frames[0]

    def starless(frame: PackedFrame) -> np.ndarray:
        return cv2.morphologyEx(block_colours(frame, search_step(first)), cv2.MORPH_OPEN, SQUARE)

    mean = cv2.GaussianBlur(np.asarray(sum(threaded_map(starless, frames))) / len(frames), (0, 0), WINDOW)
    rise = cv2.morphologyEx(mean, cv2.MORPH_GRADIENT, SQUARE)
    rounding = noise_floor(first).read ** 0.5
    noise = np.quantile(rise[::4, ::4], 0.25, (0, 1))
    return (rise > np.maximum(EDGE_CONTRAST * mean, EDGE_NOISES * noise + rounding / 2)).any(2)


def stillness(reference: np.ndarray, still: np.ndarray, drifted: np.ndarray, calm: np.ndarray) -> np.ndarray:
    """How much more the reference's detail is like the other frames' `still` mean than like their `drifted` one.

    The unit is the noise that the reference has where it is `calm`.
    """
    own, apart = (image - cv2.GaussianBlur(image, (0, 0), 2) for image in (reference, still - drifted))
    together, power = (cv2.GaussianBlur(part, (0, 0), WINDOW) for part in (own * apart, apart * apart))
    sigma = np.quantile(np.abs(own[calm][::7]), 0.7)  # not the median, which a crushed black would make 0
    return together / np.sqrt(power * sigma**2 / (4 * np.pi * WINDOW**2) + 1e-30)


def parts(mask: np.ndarray) -> np.ndarray:
    """A number for each connected part, and 0 between them."""
    return np.asarray(cv2.connectedComponents(mask.astype(np.uint8), connectivity=4)[1], int)


def starry_parts(smooth: np.ndarray, stars: np.ndarray) -> np.ndarray:
    """The connected parts of `smooth` that hold any of `stars`, which are places in its pixels."""
    labels = parts(smooth)
    return smooth & np.isin(labels, values_at(labels, stars))


def drifted(grey: np.ndarray, weights: np.ndarray, corner: complex) -> np.ndarray:
    """`grey` moved back onto the reference's stars."""
    x, y = ((np.arange(DRIFT_CELLS) + 0.5) / DRIFT_CELLS * side for side in (corner.real, corner.imag))
    flow = (terms(x + 1j * y[:, None], corner) @ weights * (grey.shape[1] / corner.real)).astype(np.complex64)
    dx, dy = (cv2.resize(part, grey.shape[::-1]) for part in (flow.real, flow.imag))
    return cv2.remap(grey, dx, dy, cv2.INTER_LINEAR | cv2.WARP_RELATIVE_MAP, borderMode=cv2.BORDER_REPLICATE)


def outline(frames: Sequence[PackedFrame], drifts: Sequence[Drift], corner: complex) -> np.ndarray | None:
    """The sky's mask, or None if the land moves with it. `drifts` lead from the first frame to the others."""
    step = search_step(frames[0])
    reference, *others = threaded_map(lambda frame: frame.grey(step), frames)
    places, sightings = np.unique(np.concatenate([drift.followed for drift in drifts]), return_counts=True)
    stars = places[2 * sightings > len(drifts)]

    rough = edges(frames)
    calm = starry_parts(~rough, stars / step)
    if not calm.any():
        return None
    moved = np.mean([drifted(grey, drift.weights, corner) for grey, drift in zip(others, drifts, strict=True)], 0)
    standing = stillness(reference, np.mean(others, 0), moved, calm)
    fixed = standing > STILL_SIGMAS - cv2.erode(standing, np.ones((9, 9), np.uint8)).clip(None, 0)  # not beside a star
    smooth = block_mean((rough | fixed).astype(np.float32), SIDE // step) == 0

    land = ~starry_parts(smooth, stars / SIDE)
    labels = parts(land)
    land &= np.bincount(labels.ravel())[labels] >= LEAST_LAND
    verdicts = np.sign(block_mean(standing, SIDE // step)[land & ~smooth])
    # If a horizon's worth of detail moves with the stars, it is the camera that moved.
    return None if verdicts.sum() < -max(land.shape) else ~land


def drifts_of(frames: Sequence[PackedFrame]) -> tuple[Stars, dict[int, Drift]]:
    """The first frame's stars, and their drift to each frame that shows them, by its place."""
    furthest, halfway = len(frames) - 1, len(frames) // 2
    stars, others = threaded_map(lambda index: find_stars(frames[index]), (0, furthest))
    if len(stars.places) < LEAST_STARS:
        return stars, {}
    known = follow_stars(stars, others) or follow_stars(stars, find_stars(frames[halfway]))
    if known is None:
        return stars, {}
    found = threaded_map(lambda frame: follow_along(stars, find_stars(frame), known), frames[1:], frame_workers())
    return stars, {index: drift for index, drift in enumerate(found, 1) if drift}


def find_sky(frames: Sequence[PackedFrame]) -> Sky | None:
    """None unless stars drift between the first frame and most of the others. Those come nearest first."""
    first = frames[0]
    brief = first.exposure and first.exposure * (first.f_number or 1) ** 2 / (first.iso or 1) < SHORTEST_EXPOSURE_S
    if brief or len(frames) < 2 or min(first.planes.shape[1:3]) < LEAST_SIDE:
        return None
    stars, drifts = drifts_of(frames)
    if 2 * len(drifts) < len(frames):
        return None
    witnesses = list(drifts)[:: -(len(drifts) // WITNESSES + 1)]
    mask = outline([frames[index] for index in (0, *witnesses)], [drifts[index] for index in witnesses], stars.corner)
    if mask is None:
        return None
    weights = np.zeros((len(frames), len(POWERS)), complex)
    weights[list(drifts)] = [drift.weights for drift in drifts.values()]
    return Sky(mask, weights, np.isin(range(len(frames)), [0, *drifts]), stars.corner)
