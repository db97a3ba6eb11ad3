"""Where the data really clip, at the top and at the bottom."""

from collections.abc import Sequence

import numpy as np

from burstcli.burst import PackedFrame

BINS = 1024
SAMPLED_CELLS = 200_000
LEAST_UNLIT, LEAST_SINGLES = 0.002, 0.1  # shares of the pixels, and of the unlit ones


def rough_brightness(frame: PackedFrame) -> float:
    """In counts; only good for ranking frames."""
    return float(frame.planes[:, ::32, ::32].mean())


def sparse_counts(frame: PackedFrame) -> np.ndarray:
    planes = frame.planes
    stride = max(1, round((planes.shape[1] * planes.shape[2] / SAMPLED_CELLS) ** 0.5))
    return planes[:, ::stride, ::stride]


def pile_up(values: np.ndarray) -> float:
    """The level in the upper half of 0..1 at which values stop abruptly, or 1.

    Saturated pixels agree more closely than shot noise would let any lit surface, and nothing but hot pixels
    lies above them.
    """
    values = np.minimum(values[values > 0.5], 1)
    counts = np.bincount((values * BINS).astype(int), minlength=BINS + 4)
    below = np.concatenate([[0], counts.cumsum()])
    start = np.arange(BINS // 2 + 8, BINS)
    pile, before, above = below[start + 3] - below[start], below[start] - below[start - 6], below[-1] - below[start + 3]
    found = (pile >= 12) & (pile > 4 * before) & (above <= 0.03 * pile)
    if not found.any():
        return 1.0
    first = start[found.argmax()]
    return float(np.median(values[(values >= first / BINS) & (values < (first + 3) / BINS)]))


def find_clip_level(frames: Sequence[PackedFrame]) -> float:
    """The sensor's saturation as a share of the stated range; cameras often clip below the level they state."""
    if frames[0].camera.rendered:
        return 1.0
    brightest = max(frames, key=rough_brightness)
    values = brightest.linear(sparse_counts(brightest))
    return min(pile_up(values[image, ..., site]) for image in range(len(values)) for site in range(4))


def counts_photons(values: np.ndarray) -> bool:
    """Without read noise, many pixels have no photon and many have exactly one. Nothing was cut off there."""
    none = values == values.min()
    one = values == values[~none].min(initial=np.inf)
    return bool(none.mean() > LEAST_UNLIT and one.sum() > LEAST_SINGLES * none.sum())


def clipped_at_black(frame: PackedFrame) -> bool:
    """Whether noise below black was cut off, which leaves shadows too bright on average."""
    counts = sparse_counts(frame)
    if counts.dtype.kind == "f" and counts_photons(counts):
        return False
    if frame.camera.rendered:
        return True
    one_count = 1 if counts.dtype.kind == "u" else 1e-6 * frame.range_dn
    above_black = (counts - frame.black_dn[:, None, None]) / one_count
    return bool((above_black < -1).mean() < 0.02 * (np.abs(above_black) <= 0.5).mean() - 1e-5)
