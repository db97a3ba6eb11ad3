"""The noise of a burst, from how its registered frames differ."""

from collections.abc import Sequence

import numpy as np

from burstcli.burst import SAME_EXPOSURE, PackedFrame
from burstcli.calibration.blocks import BLOCK, COARSE, FINE, blocks, probes, spectra
from burstcli.calibration.grain import with_usual_grain
from burstcli.calibration.noise import Noise
from burstcli.calibration.noise_fit import fit
from burstcli.registration.flow import Flow
from burstcli.registration.sampling import Samples, gather

MOST_FRAMES, FURTHEST_LOSSY = 6, 20
MOST_COPIED = 8  # times the noise that near frames show; what far ones differ by beyond that has moved
CRUSHED, BLOWN = 3e-4, 0.8  # levels beyond which a finished picture shows no noise
LEAST_COARSENESS, FEWEST_BLOCKS = 1.5, 100
WHITE_MEDIAN = 0.91  # of white noise's coarse power over its fine power in a block: F(5, 15)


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


def block_statistics(by_plane: np.ndarray, shown: np.ndarray, gains: np.ndarray, clip_level: float) -> list[np.ndarray]:
    """`fit`'s level, texture and variance, of the blocks that are unclipped and shown by two frames or more."""
    values, valid = by_plane.reshape(len(shown), -1, BLOCK**2), np.tile(shown, by_plane.shape[1])
    usable = (valid[1:].max(0) > 0) & (values.max((0, 2)) < 0.9 * clip_level)
    values, valid = values[:, usable], valid[:, usable]
    mean = (values * valid[..., None]).sum(0) / valid.sum(0)[:, None]
    spread = (values[1:] - values[0]).var(2, ddof=1) / (1 + 1 / gains[1:, None])
    middle = np.sort(np.where(valid[1:] > 0, spread, np.inf), 0)  # the median resists a wild frame
    count, every = valid[1:].sum(0).astype(int), np.arange(usable.sum())
    return [mean.mean(1), mean.var(1) * valid.sum(0), (middle[(count - 1) // 2, every] + middle[count // 2, every]) / 2]


def alike_frames(frames: Sequence[PackedFrame]) -> list[int]:
    """The reference and the nearest of its exposure; then some far ones, if a codec may have copied their noise."""
    alike = [i for i, frame in enumerate(frames) if 1 / SAME_EXPOSURE < frame.gain[1] < SAME_EXPOSURE]
    far = alike[MOST_FRAMES:FURTHEST_LOSSY][1 - MOST_FRAMES :] if frames[0].camera.lossy else []
    return alike[:MOST_FRAMES] + far


def gather_probes(frames: Sequence[PackedFrame], flow: Flow, clip_level: float) -> list[Samples]:
    """Of the `alike_frames`; none if the reference is alone."""
    alike = alike_frames(frames)
    chosen, flow = [frames[i] for i in alike], flow.of(alike)
    return [gather(chosen, flow, window) for window in probes(frames[0], clip_level)] if len(alike) > 1 else []


def from_blocks(
    by_plane: np.ndarray,
    shown: np.ndarray,
    gains: np.ndarray,
    reference: PackedFrame,
    spatial: Noise,
    clip_level: float,
    clipped: bool,
) -> Noise:
    """`by_plane` is (T, P, blocks, BLOCK^2), and `shown` (T, blocks)."""
    if reference.kind == "bayer" and not reference.processed:
        tilt = coarseness(by_plane[:, 1:3].swapaxes(0, 1), shown, spatial)
        if tilt > LEAST_COARSENESS:  # the networks take noise to be white, and would keep what is coarser as detail
            return spatial.times(tilt)
    level, texture, variance = block_statistics(by_plane, shown, gains, clip_level)
    if len(level) < 16:
        return spatial
    noise = fit(level, texture, variance, reference, clipped)
    if reference.processed:
        light = by_plane[0].mean((0, 2))
        common = by_plane[:, :, (shown.min(0) > 0) & (light > CRUSHED) & (light < BLOWN * clip_level)]
        enough = common.shape[2] >= FEWEST_BLOCKS  # for some to be flat
        return with_usual_grain(noise, common, reference) if enough else noise
    typical = float(np.median(by_plane[0, ..., 0]))
    # Motion and aliasing raise this figure and texture raises the spatial one, so white noise is under both.
    return spatial if noise.variance(typical) > 1.25 * spatial.variance(typical) else noise


def measured_noise(
    frames: Sequence[PackedFrame], found: Sequence[Samples], spatial: Noise, clip_level: float, clipped: bool
) -> Noise:
    """From what `gather_probes` has `found`, or `spatial` if that is nothing."""
    if not found:
        return spatial
    by_plane = np.concatenate([blocks(without_slopes(part)) for part in found], 2)
    shown = np.concatenate([blocks(part.valid)[:, 0].min(2) for part in found], 1)
    gains = np.array([frames[index].gain[1] for index in alike_frames(frames)])

    def between(chosen: np.ndarray | slice) -> Noise:
        return from_blocks(by_plane[chosen], shown[chosen], gains[chosen], frames[0], spatial, clip_level, clipped)

    near = between(np.s_[:MOST_FRAMES])
    if len(gains) <= MOST_FRAMES:
        return near
    far, typical = between(np.r_[0, 1 - MOST_FRAMES : 0]), float(np.median(by_plane[0, ..., 0]))
    return min(far, near.times(MOST_COPIED), key=lambda noise: float(noise.variance(typical)))
