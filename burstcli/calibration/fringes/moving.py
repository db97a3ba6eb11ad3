"""Moves a mosaic's red or blue by part of a pixel.

Its samples are too sparse to be interpolated alone, so the greens round them supply the detail that they alias.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache

import cv2
import numpy as np

from burstcli.burst import CLIP_MARGIN, PackedFrame
from burstcli.calibration.fringes.measuring import RED
from burstcli.calibration.noise import Noise
from burstcli.calibration.probes import lattice

STEPS = 16  # in a cell, to which shifts are rounded
STEP_PX = 2 / STEPS
REACH = 2  # of the filters, in packed pixels
# A scene's covariance is -log(distance^2 + softness), for its brightness and, weaker, for its colour. These were fitted
# on photographs seen through lenses of 0.5 to 0.9 pixels.
SOFTNESS, COLOUR_SOFTNESS, COLOUR_SHARE, NOISE = 6.0, 1.5, 0.04, 0.001
TOE_SIGMAS = 7  # of read noise under black, where the roots begin; any nearer, and they would bias the shadows
BOOST = 1.1  # of the greens' part, for what is lost with its noise
NEIGHBOURS = np.ones((3, 3), np.uint8)

ODD, EVEN = np.arange(-3, 4, 2), np.arange(-2, 3, 2)
GREENS = np.concatenate([lattice(ODD, EVEN), lattice(EVEN, ODD)])  # in sensor pixels: in a colour's rows, and columns
PLANES = np.repeat(np.eye(3), [16, 12, 12], 1)  # which of the three planes each tap reads


@cache
def weights() -> np.ndarray:
    """(y, x, 40): by the steps that a colour lies off within a cell, the taps of least expected error (kriging).

    The nearest sample's noise counts as wanted, so that no shift means no change.
    """
    shifts = lattice(*[np.arange(STEPS) * STEP_PX] * 2)[:, None]
    others = np.broadcast_to(np.append(GREENS, [[0, 0]], 0), (len(shifts), 25, 2))  # the last is the place wanted
    x, y = np.concatenate([lattice(ODD + 1, ODD + 1) - shifts, others], 1).transpose(2, 0, 1)[..., None]
    apart, coloured = (x - x.mT) ** 2 + (y - y.mT) ** 2, np.append(PLANES[0], 1)
    colour = COLOUR_SHARE * np.outer(coloured, coloured) * np.log(apart + COLOUR_SOFTNESS)
    covariance = NOISE * np.eye(41) - np.log(apart + SOFTNESS) - colour
    covariance[np.arange(len(shifts)), apart[:, :16, -1].argmin(1), -1] += NOISE
    # The taps add up to 1 on the colour and to 0 on each green, so flat areas stay as they are.
    system, wanted = np.zeros((len(shifts), 43, 43)), np.zeros((len(shifts), 43, 1))
    system[:, :40, :40], system[:, 40:, :40], system[:, :40, 40:] = covariance[:, :40, :40], PLANES, PLANES.T
    wanted[:, :40], wanted[:, 40] = covariance[:, :40, 40:], 1
    return np.linalg.solve(system, wanted)[:, :40].reshape(STEPS, STEPS, 40).astype(np.float32)


@dataclass(frozen=True)
class Scale:
    """Counts as square roots, in which a lamp leaks less into the dark beside it, and noise is even."""

    zero_dn: float
    white_dn: float
    sigma: float  # of the roots

    @classmethod
    def of(cls, frames: Sequence[PackedFrame], noise: Noise, clip_level: float) -> "Scale":
        toe, range_dn = TOE_SIGMAS * noise.read**0.5, frames[0].range_dn
        white_dn = min(float(f.black_dn.min()) + CLIP_MARGIN * clip_level * f.range_dn for f in frames)
        zero_dn = min(float(frame.black_dn.min()) for frame in frames) - toe * range_dn
        return cls(zero_dn, white_dn, (max(noise.shot, noise.read / toe) * range_dn) ** 0.5 / 2)

    def roots(self, counts: np.ndarray) -> np.ndarray:
        values = counts.astype(np.float32)
        values -= self.zero_dn
        return cv2.sqrt(np.abs(values, out=values), values)

    def counts(self, roots: np.ndarray, like: np.ndarray) -> np.ndarray:
        roots *= roots
        depth = cv2.CV_16U if like.dtype == np.uint16 else cv2.CV_32F
        return cv2.addWeighted(roots, 1, roots, 0, self.zero_dn, dtype=depth)


@dataclass(frozen=True, eq=False)
class Move:
    red: bool
    cells: tuple[int, int]  # rows and columns to the nearest sample
    anchor: tuple[int, int]  # of that sample in `own`, x first
    own: np.ndarray
    along: np.ndarray  # for the green of the colour's rows
    down: np.ndarray  # and that of its columns
    noise_gain: float  # of those two

    @classmethod
    def of(cls, site: int, steps: np.ndarray, contrast: float) -> "Move":
        """The colour lies off by `steps`, x first. `contrast` is as in `Fringe`."""
        whole, rest = np.divmod(steps, STEPS)
        taps = weights()[rest[1], rest[0]]
        greens = BOOST * contrast**0.5 * taps[16:]
        own, along, down = taps[:16].reshape(4, 4), greens[:12].reshape(3, 4), greens[12:].reshape(4, 3)
        cells = np.rint(steps / STEPS).astype(int)
        x, y = (1 + cells - whole).tolist()
        return cls(site == RED, (cells[1], cells[0]), (x, y), own, along, down, float(np.linalg.norm(greens)))

    def __call__(self, counts: np.ndarray, greens: Sequence[np.ndarray], scale: Scale) -> np.ndarray:
        """The plane, moved; wrong near its edges. `greens` are roots, in the order of a cell."""
        nearest = np.roll(counts, np.negative(self.cells), (0, 1)) if any(self.cells) else counts
        beside, below = greens if self.red else greens[::-1]
        roots: np.ndarray = cv2.filter2D(beside, -1, self.along, anchor=(1 + self.red, 1))
        roots += cv2.filter2D(below, -1, self.down, anchor=(1, 1 + self.red))
        # Noise that green shared with this colour would pass for detail, and draw a maze.
        roots -= roots.clip(-scale.sigma * self.noise_gain, scale.sigma * self.noise_gain)
        roots += cv2.filter2D(scale.roots(nearest), -1, self.own, anchor=self.anchor)
        # The filters would ring round lamps, and make clipped samples pass for sound ones.
        lowest, highest = cv2.erode(nearest, NEIGHBOURS), cv2.dilate(nearest, NEIGHBOURS)
        moved = cv2.min(cv2.max(scale.counts(roots, counts), lowest), highest)
        return np.where(nearest >= scale.white_dn, nearest, moved) if highest.max() >= scale.white_dn else moved
