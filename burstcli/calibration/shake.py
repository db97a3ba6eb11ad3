"""How much more than the reference each frame is blurred, as by a hand that shook during its exposure.

Blur takes power from a patch's spectrum and a shift does not, so this needs no exact registration.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from burstcli.burst import PackedFrame, unpack_cells
from burstcli.calibration.noise import Noise
from burstcli.calibration.probes import lattice, read_probes, subject_corners
from burstcli.parallel import frame_workers, threaded_map
from burstcli.registration.flow import Flow

SIDE = 32  # of a probe, in packed pixels
PROBES_ACROSS = 7
BAND = (0.035, 0.2)  # cycles per sensor pixel: over what shading leaks, and under a mosaic's aliases
LEAST_POWER = 4  # of a wave that counts, over the noise's
LEAST_WAVES = 200
PRECISION = np.diag([1, 1, 1, 1e4]) / 9  # before any evidence: blurs of 3 square pixels, and gains off by 3%
CHANCE = 30  # the chi-square that equally sharp frames stay under; neighbouring waves are not independent


def fading(fx: np.ndarray, fy: np.ndarray) -> np.ndarray:
    """(..., 3): a blur of covariance xx, xy, yy keeps exp(-fading @ covariance) of a wave's amplitude."""
    return 2 * np.pi**2 * np.stack([fx * fx, 2 * fx * fy, fy * fy], -1)


_window = np.hanning(2 * SIDE + 2)[1:-1].astype(np.float32)
_fx, _fy = np.meshgrid(np.fft.rfftfreq(2 * SIDE), np.fft.fftfreq(2 * SIDE))
TAPER = np.outer(_window, _window) / (_window @ _window)
WAVES = (np.hypot(_fx, _fy) > BAND[0]) & (np.hypot(_fx, _fy) < BAND[1])
TERMS = np.column_stack([fading(_fx[WAVES], _fy[WAVES]), np.ones(WAVES.sum())])  # a blur and a gain


class Spectra(NamedTuple):
    power: np.ndarray  # (probes, waves) without the noise's
    noise: np.ndarray  # (probes, 1)
    usable: np.ndarray  # (probes, 1) inside the frame and unclipped


def spectra(frame: PackedFrame, corners: np.ndarray, noise: Noise, clip_level: float) -> Spectra:
    """`corners` are (probes, 2), x first, in packed pixels."""
    inside = corners.clip(0, np.array(frame.planes.shape[2:0:-1]) - SIDE)
    values = read_probes(frame, inside, SIDE)
    usable = (inside == corners).all(1) & (values.max((0, 2, 3, 4)) * frame.gain.max() < 0.9 * clip_level)
    mosaics = unpack_cells(values.mean(0))
    floor = noise.variance(mosaics.mean((1, 2)))[:, None]
    return Spectra(np.abs(np.fft.rfft2(mosaics * TAPER)[:, WAVES]) ** 2 - floor, floor, usable[:, None])


def added_blur(reference: Spectra, other: Spectra) -> np.ndarray:
    """(3,) the covariance that fits the power that `other` lacks, as far as chance could not explain it."""
    floor = reference.noise + other.noise
    # The cleaner frame says how strong a wave is. The noisier one's noise would pass for detail that the other lacks.
    share = reference.noise / floor
    strength = 2 * (share * other.power + (1 - share) * reference.power)
    probe, wave = np.nonzero((strength > LEAST_POWER * floor) & reference.usable & other.usable)
    if len(wave) < LEAST_WAVES:
        return np.zeros(3)
    strength, share, terms = strength[probe, wave], share[probe, 0], TERMS[wave]
    lack = (reference.power - other.power)[probe, wave] / strength
    precision = 1 / (floor[probe, 0] / strength + 0.02)  # aliases and rounded shifts limit the strongest waves
    fit = np.zeros(4)
    for _ in range(6):
        ratio = np.exp(-2 * (terms @ fit).clip(-8, 8))
        mix = share * ratio + 1 - share
        left, slopes = lack - (1 - ratio) / (2 * mix), terms * (ratio / mix**2)[:, None]
        # Where something moved, the two probes show different things and fit no blur.
        scatter = ((np.bincount(probe, precision * left**2) + 5) / (np.bincount(probe) + 5))[probe]
        weighted = slopes.T * (precision * np.median(scatter) / scatter**2)
        normal = weighted @ slopes + PRECISION
        step = np.linalg.solve(normal, weighted @ left - PRECISION @ fit)
        fit += step
        surprise = float(fit[:3] @ np.linalg.solve(np.linalg.inv(normal)[:3, :3], fit[:3]))
        if surprise < CHANCE / 2 or np.abs(step).max() < 0.01:
            break
    return fit[:3] * (1 - CHANCE / max(surprise, CHANCE))


def measure_shake(frames: Sequence[PackedFrame], flow: Flow, noises: np.ndarray, clip_level: float) -> np.ndarray:
    """(T, 3): xx, xy and yy of each frame's blur less the first one's, in square sensor pixels. `noises` is (T, 2)."""
    room = np.array(frames[0].planes.shape[2:0:-1]) - SIDE
    if len(frames) < 2 or room.min() < 0:
        return np.zeros((len(frames), 3))
    counts = np.minimum(1 + room // (SIDE // 2), PROBES_ACROSS)
    lines = ((np.arange(count) + 0.5) / count * length for count, length in zip(counts, room, strict=True))
    corners = lattice(*lines).astype(int)
    if room.max() > SIDE * PROBES_ACROSS:  # or they would repeat the lattice's evidence
        corners = np.vstack([corners, subject_corners(frames[0], SIDE, clip_level)])
    places = corners + flow.at(corners + SIDE // 2).round().astype(int)

    def spectra_of(index: int) -> Spectra:
        return spectra(frames[index], places[index], Noise(*noises[index]), clip_level)

    reference = spectra_of(0)
    blurs = threaded_map(lambda index: added_blur(reference, spectra_of(index)), range(1, len(frames)), frame_workers())
    return np.array([np.zeros(3), *blurs])
