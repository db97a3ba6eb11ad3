"""Repairs hot and dead pixels.

A defect stays on its pixel in every frame and leaves the adjacent ones alone. A star moves with the
scene or, on a tripod, lights its neighbours through the lens, and so survives. Defects also come in
pairs, side by side or as neighbours of one colour.
"""

from collections.abc import Sequence

import cv2
import numpy as np

from burstcli.burst import PackedFrame
from burstcli.calibration.noise import Noise
from burstcli.parallel import threaded_map

MOST_FRAMES = 8
STRIP_ROWS = 64
BATCH = 20_000  # suspects that are judged at once, which bounds the memory
OUTLIER_SIGMAS = 4.0  # beyond the eight neighbours of the same colour, but for a hot one
TEXTURE_MARGIN = 1.5  # times the spread of those neighbours
STAR_SPILL = 0.05  # share of a point's light that a sharp lens still puts on each adjacent pixel
PAIR_SPILL = 0.02  # likewise, on the three other pixels, if it lies between two
LEAST_CONTRAST = 0.4  # a fainter point is more likely the scene's
RING = np.array([[1, 1, 1], [1, 0, 1], [1, 1, 1]], np.uint8)
RING_HALVES = np.array([[[1, 1, 1], [1, 0, 0], [0, 0, 0]], [[0, 0, 0], [0, 0, 1], [1, 1, 1]]], np.uint8)
ADJACENT = np.array([[-1, 0], [1, 0], [0, -1], [0, 1]])
SAME_COLOUR = 2 * (np.argwhere(RING) - 1)


def around(planes: np.ndarray, places: np.ndarray, offsets: np.ndarray) -> np.ndarray:
    """Counts (N, K) at sensor `places` (N, 2) plus `offsets` (K, 2), mirrored at the frame's edge."""
    last = 2 * np.array(planes.shape[1:3]) - 1
    y, x = (last[axis] - np.abs(last[axis] - np.abs(places[:, axis, None] + offsets[:, axis])) for axis in (0, 1))
    return planes[0, y >> 1, x >> 1, 2 * (y & 1) + (x & 1)].astype(np.float32)


def put(planes: np.ndarray, places: np.ndarray, counts: np.ndarray) -> None:
    y, x = places.T
    planes[0, y >> 1, x >> 1, 2 * (y & 1) + (x & 1)] = counts


def beyond_noise(excess: np.ndarray, level: np.ndarray, frames: Sequence[PackedFrame], noise: Noise) -> np.ndarray:
    """`excess` and `level` are counts, summed over `frames`."""
    count, range_dn = len(frames), frames[0].range_dn
    variance = noise.variance((level / count - frames[0].black_dn.mean()) / range_dn)
    return excess > OUTLIER_SIGMAS * range_dn * np.sqrt(count * variance)


def outliers(total: np.ndarray, places: np.ndarray, frames: Sequence[PackedFrame], noise: Noise) -> np.ndarray:
    """Which `places` stand out from their own colour in `total`, the sum of `frames`: alone, or as one of two."""
    value = around(total, places, np.zeros((1, 2), int))[:, 0]
    lowest, *_, second, highest = np.sort(around(total, places, SAME_COLOUR)).T
    nearest, light = value.clip(lowest, highest), second - len(frames) * frames[0].black_dn.mean()
    single, double = np.abs(value - nearest), np.minimum(value, highest) - second
    alone = beyond_noise(single, nearest, frames, noise) & (single > TEXTURE_MARGIN * (highest - lowest))
    spread = np.maximum(second - lowest, light)  # texture often has two alike, so these must be far brighter
    return alone | beyond_noise(double, second, frames, noise) & (double > TEXTURE_MARGIN * spread)


def find_suspects(frames: Sequence[PackedFrame], noise: Noise) -> np.ndarray:
    """Sensor places (N, 2) of the `outliers` in the unregistered average."""
    height = frames[0].planes.shape[1]
    least = OUTLIER_SIGMAS * frames[0].range_dn * (len(frames) * noise.read) ** 0.5

    def search(top: int) -> np.ndarray:
        start = max(0, top - 1)
        strips = [frame.planes[0, start : top + STRIP_ROWS + 1] for frame in frames]
        total = strips[0].astype(np.float32)
        for strip in strips[1:]:
            cv2.accumulate(strip, total)
        # A hot neighbour hides a pixel from only one half of its ring.
        highest = cv2.min(*(cv2.dilate(total, half, borderType=cv2.BORDER_REFLECT_101) for half in RING_HALVES))
        lowest = cv2.erode(total, RING)
        nearest = cv2.min(cv2.max(total, lowest), highest)
        beyond = cv2.absdiff(total, nearest)
        spread = cv2.addWeighted(highest, TEXTURE_MARGIN, lowest, -TEXTURE_MARGIN, 0)
        found = np.flatnonzero(beyond > spread.clip(least, np.inf, out=spread))
        found = found[beyond_noise(beyond.ravel()[found], nearest.ravel()[found], frames, noise)]
        row, column, site = np.unravel_index(found, total.shape)
        places = np.stack([2 * row + site // 2, 2 * column + site % 2], 1)
        places = places[(row + start >= top) & (row + start < top + STRIP_ROWS)]
        return places[outliers(total[None], places, frames, noise)] + (2 * start, 0)

    return np.concatenate(list(threaded_map(search, range(0, height, STRIP_ROWS))))


def judge(frames: Sequence[PackedFrame], places: np.ndarray, noise: Noise) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Flags for the `places` that are defects by themselves, and that would be with a partner; and the partners."""
    first = frames[0]
    spots = np.concatenate([[[0, 0]], ADJACENT])
    offsets = np.concatenate([spots, (spots[:, None] + SAME_COLOUR).reshape(-1, 2)])
    values = (np.stack([around(f.planes, places, offsets) for f in frames]) - first.black_dn.mean()) / first.range_dn
    centres, rings = values[..., :5], values[..., 5:].reshape(len(frames), len(places), 5, 8)
    level = np.median(rings.mean(0), 2)
    excess = centres.mean(0) - level
    own, sigma = excess[:, 0], np.sqrt(noise.variance(level[:, 0]) / len(frames))

    each_frame = (centres[..., 0] - np.median(rings[:, :, 0], 2)) * np.sign(own)
    steady = np.quantile(each_frame, 0.2, 0) > 0.3 * np.abs(own)
    spills = excess[:, 1:] * np.sign(own)[:, None]
    alone = spills.mean(1) < np.maximum(STAR_SPILL * np.abs(own), sigma)
    suspect = steady & (np.abs(own) > LEAST_CONTRAST * level[:, 0])
    halves = np.sort(spills)[:, :3].mean(1) + sigma < PAIR_SPILL * own
    return suspect & alone, suspect & halves, places + ADJACENT[spills.argmax(1)]


def defects(frames: Sequence[PackedFrame], places: np.ndarray, noise: Noise) -> np.ndarray:
    """Those of `places` that the scene cannot explain."""
    batches = np.split(places, range(BATCH, len(places), BATCH))
    single, halves, partners = map(np.concatenate, zip(*(judge(frames, part, noise) for part in batches), strict=True))
    return places[single | halves & np.isin(partners @ (1 << 20, 1), places[halves] @ (1 << 20, 1))]


def repair_hot_pixels(frames: Sequence[PackedFrame], noise: Noise) -> int:
    """In place. Returns how many pixels were repaired."""
    witnesses = frames[:: -(-len(frames) // MOST_FRAMES)]
    suspects = find_suspects(witnesses, noise)
    places = defects(witnesses, suspects, noise) if len(suspects) else suspects
    for frame in frames if len(places) else ():
        planes = frame.planes
        put(planes, places, np.median(around(planes, places, SAME_COLOUR), 1))
    return len(places)
