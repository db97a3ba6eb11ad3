"""Leaves out what a bracket's longer exposures clipped, and fills it in where the reference is one of them."""

from collections.abc import Sequence
from functools import reduce
from typing import NamedTuple

import cv2
import numpy as np

from burstcli.burst import CLIP_MARGIN, PLANE_COLOURS, SAME_EXPOSURE, PackedFrame, block_mean, shorter_exposures
from burstcli.registration.fetching import read_resampled
from burstcli.registration.flow import Flow
from burstcli.registration.sampling import Samples
from burstcli.scene import Window

MOST_BURNT = 0.7  # of a block that is kept for the shadows in it
RAW_SHOULDER, PROCESSED_SHOULDER = 0.85, 0.5  # shares of the clipping point, from which a stand-in fades in
NOISY_FROM = 0.6  # likewise for their noise, in the merged picture
COPY_DOUBT = 2  # a stand-in repeats the noise of a frame that is merged as well
PLAUSIBLE = 0.6  # of what the reference clipped at; a frame that is darker there shows something else


def ceiling(frames: Sequence[PackedFrame], clip_level: float) -> float:
    """The level at which the merged picture clips."""
    least = min(float(frame.gain.mean()) for frame in frames)
    return clip_level if least * SAME_EXPOSURE >= 1 else clip_level / least


def settle_clipping(samples: Samples, frames: Sequence[PackedFrame], clip_level: float) -> None:
    """In place: leaves out what brighter frames clipped, and makes the least exposed ones clip at one level."""
    gains = np.array([frame.gain[PLANE_COLOURS[frame.kind]].ravel() for frame in frames])
    least = int(gains.mean(1).argmin())
    top = ceiling(frames, clip_level)
    peaks = samples.nearest.max((1, 2, 3))
    for index in np.flatnonzero(peaks >= np.minimum(CLIP_MARGIN * clip_level / gains.max(1), top)):
        gain = gains[index]
        nearest, smooth = samples.nearest[index], samples.smooth[index]
        limit = np.empty_like(nearest[:, :1])  # a whole row, so that NumPy's loops are long in either memory order
        limit[:] = (CLIP_MARGIN * clip_level / gain)[:, None, None]
        if gain.mean() <= SAME_EXPOSURE * gains[least].mean():
            for values in (nearest,) if samples.smooth is samples.nearest else (nearest, smooth):
                np.copyto(values, top, where=values >= np.minimum(limit, top))
        elif index:
            burnt = nearest >= limit
            touched = burnt.any(0).astype(np.float32)
            if samples.smooth is not samples.nearest:  # interpolation spreads a clipped value to its neighbours
                dx, dy = samples.phase[index]
                touched = cv2.remap(touched, dx, dy, cv2.INTER_LINEAR | cv2.WARP_RELATIVE_MAP)
            samples.valid[index, 0] *= block_mean(touched, samples.block) <= (MOST_BURNT if samples.block > 1 else 0)
            if samples.block > 1:  # the least exposed frame fills in what such a block has lost
                np.maximum(nearest, samples.nearest[least], out=nearest, where=burnt)


def near_clipping(values: np.ndarray, frame: PackedFrame, clip_level: float) -> np.ndarray:
    """0..1 for `values` (P, h, w) of that frame, by sample; in a finished picture, by a pixel's highest colour."""
    shares = values * np.float32(frame.gain[1] / clip_level)
    if frame.processed and frame.kind == "rgb":
        shares = np.tile(shares.reshape(3, 4, *shares.shape[1:]).max(0), (3, 1, 1))
    start = PROCESSED_SHOULDER if frame.processed else RAW_SHOULDER
    return ((shares - start) / (CLIP_MARGIN - start)).clip(0, 1)


def fill_reference(
    samples: Samples,
    frames: Sequence[PackedFrame],
    clip_level: float,
    flow: Flow,
    window: Window,
    back: tuple[bool, bool],
) -> None:
    """In place: where the reference clips, the longest exposure that shows the same stands in."""
    if not (shorter := shorter_exposures(frames)):
        return
    reference, own = frames[0], samples.nearest[0]
    lost = near_clipping(own, reference, clip_level)
    if not lost.any():
        return
    lowest = PLAUSIBLE * own
    # Where none does it turns white. A sensor's colours clip at one level, which is magenta once balanced.
    balance = np.array(reference.camera.white_balance, np.float32)[PLANE_COLOURS[reference.kind].reshape(-1, 1, 1)]
    filled = np.where(own >= CLIP_MARGIN * clip_level, (own * balance).max(0) / balance, own)
    for index in shorter:
        ((x, y),), _ = flow.of([index]).places(window)
        other = read_resampled(frames[index], x, y, back)
        taken = lost * (other.mean(0) > lowest.mean(0))
        filled += taken * (np.maximum(other, lowest) - filled)
        lost += taken * (near_clipping(other, frames[index], clip_level) - 1)
        if not lost.any():
            break
    change = np.minimum(filled, ceiling(frames, clip_level)) - own
    samples.nearest[0] += change
    if samples.smooth is not samples.nearest:
        samples.smooth[0] += change


class StandIns(NamedTuple):
    """What fills a reference's highlights is noisier than the rest of it, so the network runs on them again."""

    noise: np.ndarray  # (T, 2) for that run
    clip_level: float

    @classmethod
    def of(cls, frames: Sequence[PackedFrame], noises: np.ndarray, clip_level: float) -> "StandIns | None":
        shorter = shorter_exposures(frames)
        return cls(np.vstack([COPY_DOUBT * np.median(noises[shorter], 0), noises[1:]]), clip_level) if shorter else None

    def part(self, samples: Samples) -> Window | None:
        """The box, within `samples`, that holds them."""
        filled = reduce(np.maximum, samples.nearest[0]) > self.clip_level
        return Window(*cv2.boundingRect(filled.astype(np.uint8))) if filled.any() else None

    def blend(self, plain: np.ndarray, again: np.ndarray, scale: int) -> None:
        """In place on `plain` (3, H, W)."""
        light = cv2.GaussianBlur(reduce(np.maximum, plain), (0, 0), scale) / np.float32(self.clip_level)
        plain += (again - plain) * ((light - NOISY_FROM) / (1 - NOISY_FROM)).clip(0, 1)
