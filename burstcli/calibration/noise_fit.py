"""Fits shot and read noise to the flattest blocks at every brightness."""

import math

import numpy as np

from burstcli.burst import PackedFrame
from burstcli.calibration.noise import Noise
from burstcli.calibration.probes import STANDING_OUT

BRIGHTNESS_BINS, LEAST_BIN = 10, 16
FLAT_SHARE = 0.25  # of a bin's blocks
USUAL_READ, HINT_WEIGHT = 3, 0.1  # in electrons; and as a share of a bin's weight
CHANCE_LEVEL = 0.3  # in sigmas: noise alone sorts black blocks this far apart
# Undoing a tone curve darkens a frame. The floors suit the usual curves, and catch up with it over this range.
STEEP_HEADROOM_EV = (2, 4)
SMOOTH = 0.2  # the contrast of a lit surface; stars and lamps have far more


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
    if not (frame.camera.rendered or frame.camera.lossy):
        rounding = 1 / (12 * frame.range_dn**2) if frame.planes.dtype.kind == "u" else 0
        return Noise(1e-8, max(rounding, 1e-12))
    # After compression, flat blocks that are a level or two off show no noise inside, and would pass for detail.
    floor = Noise(6e-6, 4e-7 if frame.camera.lossy else 1e-8)
    scale = 2 ** -float(np.interp(frame.headroom_ev, STEEP_HEADROOM_EV, (0, STEEP_HEADROOM_EV[1])))
    return Noise(floor.shot * scale, floor.read * scale**2)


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
    hint, hinted = (0, HINT_WEIGHT / y[0]), HINT_WEIGHT * usual_read_share(x[0], y[0])
    for _ in range(6):
        shot, read = np.linalg.lstsq(np.vstack([design * weight[:, None], hint]), np.append(weight, hinted))[0]
        if shot < 0:
            shot, read = 0, (weight**2 @ design[:, 1]) / (weight**2 @ design[:, 1] ** 2)
        elif read < least_read:
            rest = weight**2 * design[:, 0]
            shot, read = rest @ (1 - least_read * design[:, 1]) / (rest @ design[:, 0] + 1e-30), least_read
        # Texture and motion only ever add to a bin, so points above the line count for less.
        weight = np.minimum(1, 1.1 * (design @ (shot, read))) ** 2
    return Noise(max(float(shot), floor.shot), max(float(read), floor.read))
