"""The noise of a burst, measured on the flattest blocks at every brightness."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from burstcli.burst import CLIP_MARGIN, PackedFrame
from burstcli.calibration.probes import STANDING_OUT, subject_corners
from burstcli.scene import Window

BLOCK = 6
PROBE_SIDE, PROBES_ACROSS = 10 * BLOCK, 6
BRIGHTNESS_BINS, LEAST_BIN = 10, 16
FLAT_SHARE = 0.25  # of a bin's blocks
USUAL_READ, HINT_WEIGHT = 3, 0.1  # in electrons; and as a share of a bin's weight
CHANCE_LEVEL = 0.3  # in sigmas: noise alone sorts black blocks this far apart
SMOOTH = 0.2  # the contrast of a lit surface; stars and lamps have far more
CELL_WEIGHT = 4.8  # a little over a cell's 4 pixels, since its finest frequencies hold less of a grain than others
MOST_GRAIN = 4
PROFILE_TOLERANCE = 4  # a file's noise profile that is off by more than this factor is not believed

_index = np.arange(BLOCK)
_cosines = np.cos((2 * _index + 1) * _index[:, None] * np.pi / (2 * BLOCK))
_cosines /= np.linalg.norm(_cosines, axis=1, keepdims=True)
DCT = np.kron(_cosines, _cosines).astype(np.float32)
FREQUENCY = (_index + _index[:, None]).ravel()
COARSE, FINE = (FREQUENCY > 0) & (FREQUENCY <= 2), FREQUENCY >= 6


class Noise(NamedTuple):
    """Variance = shot * value + read, for values with black at 0 and white at 1."""

    shot: float
    read: float

    def variance(self, value: np.ndarray | float) -> np.ndarray:
        return self.shot * np.maximum(value, 0) + self.read

    def times(self, factor: float) -> "Noise":
        """With that much more variance."""
        return Noise(self.shot * factor, self.read * factor)


def probes(frame: PackedFrame, clip_level: float) -> list[Window]:
    """Windows spread over the frame, so that the cost does not grow with its size."""

    def spans(length: int) -> list[tuple[int, int]]:
        if length <= PROBE_SIDE * PROBES_ACROSS:
            return [(0, length // BLOCK * BLOCK)]
        return [(int(start), PROBE_SIDE) for start in np.linspace(0, length - PROBE_SIDE, PROBES_ACROSS)]

    _, height, width, _ = frame.planes.shape
    spread = [Window(left, top, across, down) for top, down in spans(height) for left, across in spans(width)]
    lit = subject_corners(frame, PROBE_SIDE, clip_level).tolist() if len(spread) > 1 else []
    return spread + [Window(left, top, PROBE_SIDE, PROBE_SIDE) for left, top in lit]


def blocks(planes: np.ndarray) -> np.ndarray:
    """(T, P, h, w) to (T, P, blocks, BLOCK^2)."""
    count, depth, height, width = planes.shape
    cut = planes.reshape(count, depth, height // BLOCK, BLOCK, width // BLOCK, BLOCK)
    return cut.swapaxes(3, 4).reshape(count, depth, -1, BLOCK**2)


def spectra(values: np.ndarray) -> np.ndarray:
    """Each block's power at every `FREQUENCY`."""
    return (values[..., None, :] @ DCT.T)[..., 0, :] ** 2  # one large product would leave BLAS's threads spinning


def before_clipping(mean: np.ndarray, variance: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The mean and variance of Gaussian noise, from those of what was left after cutting it off at 0."""
    z = np.linspace(-1, 4, 101)
    share, density = np.array([(1 + math.erf(v / 2**0.5)) / 2 for v in z]), np.exp(-z * z / 2) / (2 * np.pi) ** 0.5
    first = z * share + density
    second = (z * z + 1) * share + z * density - first**2
    ratio = mean / np.sqrt(variance)
    variance = variance / np.interp(ratio, first / np.sqrt(second), second)
    return mean - np.sqrt(variance) * np.interp(ratio, first / np.sqrt(second), first - z), variance


def noise_floor(frame: PackedFrame) -> Noise:
    """What rounding alone leaves: to counts, or to 8 bits under a gamma curve."""
    if frame.camera.lossy:  # flat blocks that are a level or two off show no noise inside, and would pass for detail
        return Noise(6e-6, 4e-7)
    rounding = 1 / (12 * frame.range_dn**2) if frame.planes.dtype.kind == "u" else 0
    return Noise(6e-6, 1e-8) if frame.camera.rendered else Noise(1e-8, max(rounding, 1e-12))


def usual_read_share(level: float, variance: float) -> float:
    """Of this `variance`, in a usual sensor."""
    shot = 2 * variance / (level + math.hypot(level, 2 * USUAL_READ * variance**0.5))
    return 1 - shot * level / variance


def brightness_bins(level: np.ndarray, texture: np.ndarray) -> list[np.ndarray]:
    """The blocks in each. A small, lit subject gets a bin of its own, or the darkness round it would outvote it."""
    bins = np.array_split(level.argsort(), min(BRIGHTNESS_BINS, max(1, len(level) // LEAST_BIN)))
    top = bins[-1]
    dark = max(np.quantile(level[top], FLAT_SHARE), np.quantile(texture[top], FLAT_SHARE) ** 0.5)
    lit = top[(level[top] > STANDING_OUT * dark) & (texture[top] < (SMOOTH * level[top]) ** 2)]
    return [*bins, lit] if len(lit) >= LEAST_BIN else bins


def fit(level: np.ndarray, texture: np.ndarray, variance: np.ndarray, frame: PackedFrame, clipped: bool) -> Noise:
    """Each argument has one value per block. `texture` must not share its noise with `variance`."""
    floor = noise_floor(frame)
    if len(level) < 4:
        return floor
    points = []
    for members in brightness_bins(level, texture):
        flat = members[texture[members].argsort()[: max(2, int(FLAT_SHARE * len(members)))]]
        most = 2.5 * np.median(variance[flat])
        usual = flat[variance[flat] <= most]  # a bin that spans black and bright must not take its level from both
        points.append((level[usual].mean(), np.minimum(variance[flat], most).mean()))
    x, y = np.array(points, float).T
    y = np.maximum(y, floor.variance(x))
    if clipped and not frame.camera.rendered:
        x, y = before_clipping(x, y)
    x = np.where(x**2 > CHANCE_LEVEL**2 * y, np.maximum(x, 0), 0)
    design = np.stack([x, np.ones_like(x)], 1) / y[:, None]
    weight, least_read = np.ones_like(x), 0.03 * y.min()
    # One faint point more settles what a scene of a single brightness leaves open.
    usual_read = usual_read_share(x[0], y[0])
    hint = HINT_WEIGHT * np.array([0, 1 / y[0], usual_read])
    for _ in range(6):
        shot, read = np.linalg.lstsq(np.vstack([design * weight[:, None], hint[:2]]), np.r_[weight, hint[2]])[0]
        if shot < 0:
            shot, read = 0, (weight**2 @ design[:, 1]) / (weight**2 @ design[:, 1] ** 2)
        elif read < least_read:
            rest = weight**2 * design[:, 0]
            shot, read = rest @ (1 - least_read * design[:, 1]) / (rest @ design[:, 0] + 1e-30), least_read
        # Texture and motion only ever add to a bin, so points above the line count for less.
        weight = np.minimum(1, 1.1 * (design @ (shot, read))) ** 2
    return Noise(max(float(shot), floor.shot), max(float(read), floor.read))


def with_grain(noise: Noise, of_cells: Noise, level: float) -> Noise:
    """A processed frame's `noise`, raised to what white noise would need to leave as much in means of 2 x 2 pixels.

    Its grain is wider than a pixel, and the networks would take it for detail, or for motion.
    """
    return noise.times(float(np.clip(of_cells.variance(level) / noise.variance(level), 1, MOST_GRAIN)))


def spatial_noise(frame: PackedFrame, clip_level: float, clipped: bool) -> Noise:
    """From one frame: the finest frequencies of the blocks that have the least of the coarse ones."""

    def estimate(values: np.ndarray, weight: float = 1) -> Noise:
        values = values[values.max(-1) < CLIP_MARGIN * clip_level]
        power = spectra(values)
        texture, fine = power[:, (FREQUENCY > 0) & ~FINE].mean(1), power[:, FINE].mean(1)
        return fit(values.mean(1), texture, weight * fine, frame, clipped)

    parts = [blocks(np.moveaxis(frame.linear(frame.cut(window).planes), -1, 1)) for window in probes(frame, clip_level)]
    by_plane = np.concatenate([part.reshape(4 * len(part), -1, BLOCK**2) for part in parts], 1)
    noise = estimate(by_plane)
    if not frame.processed:
        return noise
    return with_grain(noise, estimate(by_plane.mean(0), CELL_WEIGHT), float(np.median(by_plane[..., 0])))


def fog_level(spatial: Noise) -> float:
    """The most that a finished picture's blacks can be raised by noise that its camera cut off at 0."""
    return MOST_GRAIN * spatial.shot + spatial.read**0.5


def believed(profile: tuple[float, float] | None, measured: Noise, level: float) -> Noise:
    """The file's own profile, unless the pixels at `level` plainly contradict it."""
    if profile is None:
        return measured
    stated = Noise(max(profile[0], 0), max(profile[1], 1e-12))
    ratio = float(stated.variance(level) / measured.variance(level))
    return stated if 1 / PROFILE_TOLERANCE < ratio < PROFILE_TOLERANCE else measured


def noise_by_frame(noise: Noise, frames: Sequence[PackedFrame]) -> np.ndarray:
    """(T, 2): the first frame's `noise` carried to each frame, at the first frame's exposure."""
    base_iso = frames[0].iso
    ratios = [(frame.iso / base_iso if frame.iso and base_iso else 1) / frame.gain[1] for frame in frames]
    return np.array([(noise.shot * ratio, noise.read * ratio**2) for ratio in ratios], np.float32)
