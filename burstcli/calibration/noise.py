"""The noise of a burst, measured on the flattest blocks at every brightness."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from burstcli.burst import SAME_EXPOSURE, PackedFrame
from burstcli.registration.flow import Flow
from burstcli.registration.sampling import Samples, gather
from burstcli.scene import Window

BLOCK = 6
PROBE_SIDE, PROBES_ACROSS = 10 * BLOCK, 6
BRIGHTNESS_BINS = 10
MOST_FRAMES = 6
LEAST_COARSENESS, FEWEST_BLOCKS = 1.5, 100
WHITE_MEDIAN = 0.91  # of white noise's coarse power over its fine power in a block: F(5, 15)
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


def probes(frame: PackedFrame) -> list[Window]:
    """Windows spread over the frame, so that the cost does not grow with its size."""

    def spans(length: int) -> list[tuple[int, int]]:
        if length <= PROBE_SIDE * PROBES_ACROSS:
            return [(0, length // BLOCK * BLOCK)]
        return [(int(start), PROBE_SIDE) for start in np.linspace(0, length - PROBE_SIDE, PROBES_ACROSS)]

    _, height, width, _ = frame.planes.shape
    return [Window(left, top, across, down) for top, down in spans(height) for left, across in spans(width)]


def blocks(planes: np.ndarray) -> np.ndarray:
    """(T, P, h, w) to (T, P, blocks, BLOCK^2)."""
    count, depth, height, width = planes.shape
    cut = planes.reshape(count, depth, height // BLOCK, BLOCK, width // BLOCK, BLOCK)
    return cut.swapaxes(3, 4).reshape(count, depth, -1, BLOCK**2)


def spectra(values: np.ndarray) -> np.ndarray:
    """Each block's power at every `FREQUENCY`."""
    return (values[:, None] @ DCT.T)[:, 0] ** 2  # one large product would leave BLAS's threads spinning for 0.1 s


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


def fit(level: np.ndarray, texture: np.ndarray, variance: np.ndarray, frame: PackedFrame, clipped: bool) -> Noise:
    """Each argument has one value per block. `texture` must not share its noise with `variance`."""
    floor = noise_floor(frame)
    if len(level) < 4:
        return floor
    points = []
    for members in np.array_split(level.argsort(), min(BRIGHTNESS_BINS, max(1, len(level) // 16))):
        flat = members[texture[members].argsort()[: max(2, len(members) // 4)]]
        points.append((level[flat].mean(), np.minimum(variance[flat], 2.5 * np.median(variance[flat])).mean()))
    x, y = np.array(points, float).T
    y = np.maximum(y, floor.variance(x))
    if clipped and not frame.camera.rendered:
        x, y = before_clipping(x, y)
    design = np.stack([np.maximum(x, 0), np.ones_like(x)], 1) / y[:, None]
    weight, least_read = np.ones_like(x), 0.03 * y.min()
    for _ in range(6):
        shot, read = np.linalg.lstsq(design * weight[:, None], weight)[0]
        if shot < 0:
            shot, read = 0, (weight**2 @ design[:, 1]) / (weight**2 @ design[:, 1] ** 2)
        elif read < least_read:
            rest = weight**2 * design[:, 0]
            shot, read = rest @ (1 - least_read * design[:, 1]) / (rest @ design[:, 0] + 1e-30), least_read
        # Texture and motion only ever add to a bin, so points above the line count for less.
        weight = np.minimum(1, 1.1 * (design @ (shot, read))) ** 2
    return Noise(max(float(shot), floor.shot), max(float(read), floor.read))


def spatial_noise(frame: PackedFrame, clip_level: float, clipped: bool) -> Noise:
    """From one frame: the finest frequencies of the blocks that have the least of the coarse ones."""
    parts = [frame.cut(window).planes for window in probes(frame)]
    values = np.concatenate([blocks(np.moveaxis(frame.linear(part), -1, 1)).reshape(-1, BLOCK**2) for part in parts])
    values = values[values.max(1) < 0.98 * clip_level]
    power = spectra(values)
    texture, fine = power[:, (FREQUENCY > 0) & ~FINE].mean(1), power[:, FINE].mean(1)
    return fit(values.mean(1), texture, fine, frame, clipped)


def without_slopes(samples: Samples) -> np.ndarray:
    """The nearest samples, less what their different places on a slope make them differ by."""
    down, across = np.gradient(samples.nearest.mean(0), axis=(1, 2))
    return samples.nearest + samples.phase[:, :1] * across + samples.phase[:, 1:] * down


def coarseness(greens: np.ndarray, valid: np.ndarray, noise: Noise) -> float:
    """The power of a mosaic's coarse noise over its fine noise's: above 1 if the camera has smoothed its RAW data.

    It is read from how the difference of the two `greens` (2, T, blocks, BLOCK^2) changes between frames on flat
    blocks, since what moves is alike in both.
    """
    mean, apart = greens.mean((0, 1)), greens[0] - greens[1]
    texture = mean.var(1) / noise.variance(mean.mean(1))
    flat = texture <= np.quantile(texture, 0.25)
    power = spectra((apart[1:] - apart[0])[(valid[1:] > 0) & flat])
    coarse, fine = power[:, COARSE].mean(1), power[:, FINE].mean(1)
    ratios = coarse[fine > 0] / fine[fine > 0]
    return float(np.median(ratios)) / WHITE_MEDIAN if len(ratios) >= FEWEST_BLOCKS else 1


def measured_noise(
    frames: Sequence[PackedFrame], flow: Flow, spatial: Noise, clip_level: float, clipped: bool
) -> Noise:
    """From differences between registered frames of the reference's exposure, or `spatial` if there are none."""
    alike = [i for i, frame in enumerate(frames) if 1 / SAME_EXPOSURE < frame.gain[1] < SAME_EXPOSURE][:MOST_FRAMES]
    if len(alike) < 2:
        return spatial
    chosen, flow = [frames[i] for i in alike], flow.of(alike)
    found = [gather(chosen, flow, window) for window in probes(frames[0])]
    by_plane = np.concatenate([blocks(without_slopes(part)) for part in found], 2)
    shown = np.concatenate([blocks(part.valid)[:, 0].min(2) for part in found], 1)
    if frames[0].kind == "bayer" and not frames[0].processed:
        tilt = coarseness(by_plane[:, 1:3].swapaxes(0, 1), shown, spatial)
        if tilt > LEAST_COARSENESS:  # the networks take noise to be white, and would keep what is coarser as detail
            return Noise(spatial.shot * tilt, spatial.read * tilt)
    values, valid = by_plane.reshape(len(alike), -1, BLOCK**2), np.tile(shown, by_plane.shape[1])
    usable = (valid[1:].max(0) > 0) & (values.max((0, 2)) < 0.9 * clip_level)
    if usable.sum() < 16:
        return spatial
    values, valid = values[:, usable], valid[:, usable]
    mean = (values * valid[..., None]).sum(0) / valid.sum(0)[:, None]

    gains = np.array([frame.gain[1] for frame in chosen])[:, None]
    spread = (values[1:] - values[0]).var(2, ddof=1) / (1 + 1 / gains[1:])
    middle = np.sort(np.where(valid[1:] > 0, spread, np.inf), 0)  # the median resists a wild frame
    count, every = valid[1:].sum(0).astype(int), np.arange(usable.sum())
    variance = (middle[(count - 1) // 2, every] + middle[count // 2, every]) / 2
    noise = fit(mean.mean(1), mean.var(1) * valid.sum(0), variance, frames[0], clipped)

    # Motion and aliasing raise this figure and texture raises the spatial one, so white noise is under both.
    typical = float(np.median(mean[:, 0]))
    excess = float(noise.variance(typical) / spatial.variance(typical))
    return spatial if excess > 1.25 and not frames[0].processed else noise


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
