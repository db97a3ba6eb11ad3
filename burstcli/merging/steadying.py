"""Keeps frames that shook from softening the picture.

The networks take every frame to be as sharp as the reference, so they give the average of the frames' blurs.
Shaken frames therefore count for less near detail, and the blur that is left is undone, as far as the reference's own
samples bear that out.
"""

from dataclasses import dataclass
from functools import reduce

import cv2
import numpy as np

from burstcli.burst import Kind, block_mean, plane_places, softened
from burstcli.calibration.noise import Noise
from burstcli.calibration.shake import fading
from burstcli.merging.lights import square
from burstcli.registration.sampling import Samples

DETAIL = 0.15  # cycles per sensor pixel: the waves by which a frame's loss is judged
LEAST_LOSS = 0.01  # of their amplitude, in the frames' mean
NOISE_IN_DETAIL = 0.2  # of a sample's variance; twice what noise leaves on average, so that flat areas show none
DISTRUST = 8.0  # `detail` sees only the finest part of what a frame loses
REACH = 4  # of the kernel, in sensor pixels
DAMPING = 0.05  # no wave grows more than 2.4 times
SOFTNESS_PX = 0.35  # the finest waves are mostly the network's guesses
WINDOW = 2.0  # the sigma, in packed pixels, over which the amount is fitted
DEEPEST = 0.7  # of the darkest tone nearby
USUAL_AMOUNT, AMOUNT_SPREAD, MOST_AMOUNT = 0.7, 0.5, 2.0


def kept(shake: np.ndarray, fx: np.ndarray, fy: np.ndarray) -> np.ndarray:
    """(..., T): the share of a wave's amplitude that each frame keeps, and 1 if it has more than the reference."""
    return np.exp(-np.maximum(fading(fx, fy) @ shake.T, 0))


def lack_kernel(shake: np.ndarray, shares: np.ndarray) -> np.ndarray:
    """The filter that gives what a mean of the frames lacks."""
    fx, fy = np.meshgrid(*[np.fft.fftfreq(4 * REACH + 1)] * 2)
    mean = kept(shake, fx, fy) @ shares
    boost = np.maximum(mean * (1 + DAMPING) / (mean**2 + DAMPING) - 1, 0)
    boost *= np.exp(-2 * (np.pi * SOFTNESS_PX) ** 2 * (fx**2 + fy**2))
    kernel = np.fft.fftshift(np.fft.ifft2(boost).real)[REACH:-REACH, REACH:-REACH]
    return (kernel - kernel.sum() * np.abs(kernel) / np.abs(kernel).sum()).astype(np.float32)  # flat areas lack nothing


def detail_power(planes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """(h, w) each: of the finest detail nearby, with its noise; and the light under it."""
    grey = reduce(np.add, planes) / len(planes)
    level = cv2.GaussianBlur(grey, (3, 3), 0)
    return cv2.GaussianBlur((grey - level) ** 2, (0, 0), WINDOW), level


@dataclass(frozen=True, eq=False)
class Steadying:
    kind: Kind
    noises: list[Noise]  # by frame
    losses: np.ndarray  # (T,) the power of the detail that each frame lacks, over that of all detail
    kernel: np.ndarray
    lens_px: float  # the blur that `sr` undoes

    @classmethod
    def of(cls, shake: np.ndarray, kind: Kind, noises: np.ndarray, lens_px: float) -> "Steadying | None":
        """None for a steady burst. `shake` and `noises` are as in `measure_shake`."""
        angles = np.linspace(0, np.pi, 8, endpoint=False)
        lost = 1 - kept(shake, DETAIL * np.cos(angles), DETAIL * np.sin(angles))
        precision = 1 / noises.sum(1)
        shares = precision / precision.sum()
        if lost.mean(0) @ shares < LEAST_LOSS:
            return None
        losses = (lost**2).mean(0).astype(np.float32)
        return cls(kind, [Noise(*noise) for noise in noises], losses, lack_kernel(shake, shares), lens_px)

    def weigh(self, samples: Samples) -> None:
        """In place: the detail that a frame has lost counts as noise in it."""
        power, level = (block_mean(part, samples.block) for part in detail_power(samples.nearest[0]))
        detail = np.maximum(power - NOISE_IN_DETAIL * self.noises[0].variance(level), 0)
        for valid, loss, noise in zip(samples.valid, self.losses, self.noises, strict=True):
            valid /= 1 + DISTRUST * loss * detail / noise.variance(level)

    def sharpen(self, picture: np.ndarray, reference: np.ndarray) -> None:
        """In place on (3, H, W), as brightness only, which spares coloured noise. `reference` is (P, h, w)."""
        scale = picture.shape[1] // (2 * reference.shape[1])
        recorded = list(picture) if scale == 1 else [block_mean(channel, scale) for channel in picture]
        grey = np.add.reduce(recorded) / 3
        level = grey.clip(0, np.inf) + np.float32(0.3 * self.noises[0].read ** 0.5)
        lack = cv2.filter2D(grey, -1, self.kernel) / level
        # Darkening levels off near the darkest tone nearby, where more of it would draw an outline.
        room = 1 - DEEPEST * cv2.erode(level, square(5)) / level
        change = lack / (1 - lack.clip(-np.inf, 0) / room)
        if scale > 1:
            spread = max(self.lens_px**2 - 1 / 12, 0)  # the variance that the lens adds to a pixel's own
            recorded = [softened(channel, spread, spread) for channel in recorded]
        gain = 1 + change * cv2.resize(self._amount(recorded, change, reference), change.shape[::-1])
        if scale > 1:
            gain = cv2.resize(gain, picture.shape[:0:-1], interpolation=cv2.INTER_CUBIC)
        picture *= gain.clip(0, np.inf)

    def _amount(self, recorded: list[np.ndarray], change: np.ndarray, reference: np.ndarray) -> np.ndarray:
        """(h, w): how much of `change` brings the colours `recorded` nearest to the reference's samples."""
        asked, offered = np.zeros((2, *reference.shape[1:]), np.float32)
        for samples, (colour, sites) in zip(reference, plane_places(self.kind), strict=True):
            level = recorded[colour][sites].clip(0, np.inf)
            added = level * change[sites]
            weighted = added / self.noises[0].variance(level)
            asked += weighted * (samples - level)
            offered += weighted * added
        prior = len(reference) / (16 * np.pi * WINDOW**2) / AMOUNT_SPREAD**2  # a Gaussian window is worth 4 pi sigma^2
        asked, offered = (cv2.GaussianBlur(part, (0, 0), WINDOW) for part in (asked, offered))
        return ((asked + prior * USUAL_AMOUNT) / (offered + prior)).clip(0, MOST_AMOUNT)
