"""Evens out the coloured blotches that heavy noise leaves, which are wider than the networks can see.

On block means of the merged picture, each colour is fitted as a linear function of the brightness nearby. The fit
replaces it only where the two differ by much less than the noise of a plain average would, so real colours stay.
"""

from collections import deque
from collections.abc import Iterable, Iterator

import cv2
import numpy as np

from burstcli.burst import block_mean
from burstcli.calibration.noise import Noise
from burstcli.merging.tiling import GRID
from burstcli.scene import Patch, Window

HEAVY_NOISE = 0.1  # of the mean light, in a plain average; under this there is next to nothing to gain
LOSSY_MOTTLE = 30  # a camera's JPEG has its colour noise in wide patches, which the networks keep
PASSES = ((2, 0.05), (6, 0.02))  # the radius in blocks, and the share of the noise's variance that a blotch has
REACH = 2 * sum(radius for radius, _ in PASSES) + 1
SAMPLES = GRID**2  # of red, and of blue, in one frame's block
SPLIT = np.array([[0.25, 0.5, 0.25], [1, 0, 0], [0, 0, 1]], np.float32)  # to brightness, red and blue
REJOIN = np.linalg.inv(SPLIT)[:, 1:]  # a change of red and blue to one of all colours that keeps the brightness


def blotching_noise(noises: np.ndarray, overview: np.ndarray, lossy: bool) -> Noise | None:
    """The noise by which blotches are judged, from the frames' `noises` (T, 2); None if it is too light for any."""
    noise = Noise(*np.average(noises, 0, 1 / noises.sum(1)).tolist())
    if lossy:
        return noise.times(LOSSY_MOTTLE)
    green = overview[::4, ::4, 1]
    level = float(np.minimum(green, np.percentile(green, 90)).mean())  # without the lamps
    return noise if noise.variance(level) / len(noises) > (HEAVY_NOISE * level) ** 2 else None


def fitted(light: np.ndarray, colours: np.ndarray, variance: np.ndarray, radius: int, share: float) -> np.ndarray:
    """Red and blue (2, h, w), whose noise has `variance`, moved toward their fit to `light` (h, w)."""

    def nearby(values: np.ndarray) -> np.ndarray:
        return cv2.blur(values, (2 * radius + 1,) * 2) if values.ndim == 2 else np.array([nearby(v) for v in values])

    mean, mean_light = nearby(colours), nearby(light)
    together, contrast = nearby(colours * light) - mean * mean_light, nearby(light**2) - mean_light**2
    doubt = variance.mean(0) / 2
    hue = (np.maximum(mean, 0) + 0.3 * np.sqrt(doubt)) / (np.maximum(mean_light, 0) + 0.3 * np.sqrt(doubt))
    slope = (together + doubt * hue) / (np.maximum(contrast, 0) + doubt)  # flat areas keep their hue
    misfit = (nearby(colours**2) - mean**2 - slope * (2 * together - slope * contrast)) / variance
    trust = 1 / (1 + (misfit.mean(0) / share) ** 2)
    return (1 - nearby(trust)) * colours + nearby(trust * (mean - slope * mean_light)) + nearby(trust * slope) * light


def without_blotches(patches: Iterable[Patch], frames_used: np.ndarray, noise: Noise, side: int) -> Iterator[Patch]:
    """Changes patches in place, each once its neighbours have come.

    They come row by row and fill the blocks of `frames_used`, which are `side` of their pixels wide.
    """
    whole = Window(0, 0, *frames_used.shape[::-1])
    means, known = np.empty((3, *frames_used.shape), np.float32), np.zeros(frames_used.shape, bool)
    held: deque[tuple[Patch, Window]] = deque()

    def evened(patch: Patch, blocks: Window) -> Patch:
        around, near = blocks.grown(REACH, whole), blocks.grown(1, whole)
        light, before = means[0, *around.slices].copy(), means[1:, *around.slices].copy()
        after, variance = before, noise.variance(before) / (SAMPLES * frames_used[around.slices])
        for radius, share in PASSES:
            after = fitted(light, after, variance, radius, share)
        change = cv2.transform(cv2.merge(list((after - before)[:, *near.seen_from(around).slices])), REJOIN)
        patch.pixels[:] += cv2.resize(change, near.times(side)[2:])[blocks.seen_from(near).times(side).slices]
        return patch

    for patch in patches:
        blocks = Window(patch.left, patch.top, *patch.pixels.shape[1::-1]).times(1 / side)
        means[:, *blocks.slices] = cv2.split(cv2.transform(block_mean(patch.pixels, side), SPLIT))
        known[blocks.slices] = True
        held.append((patch, blocks))
        while held and known[held[0][1].grown(REACH, whole).slices].all():
            yield evened(*held.popleft())
