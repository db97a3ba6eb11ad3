"""In a small probe, a fringe is a shift, which turns the phase of every wave.

The scene's own colours turn them too, but not alike all over the frame.
"""

from dataclasses import dataclass
from typing import NamedTuple

import cv2
import numpy as np

from burstcli.burst import PLANE_COLOURS, PackedFrame
from burstcli.calibration.probes import lattice, read_probes
from burstcli.parallel import threaded_map

RED, BLUE = 0, 3  # their sites in a cell
SIDE = 32  # of a probe, in packed pixels
MOST_PROBES, LEAST_PROBES = 200, 24
LOWEST = 0.025  # cycles per sensor pixel: over what shading leaks
HIGHEST = (0.06, 0.1, 0.15, 0.15)  # by round, so that no phase wraps; a mosaic's aliases lie above
SCATTER_PX = 0.07  # that the scene's colours leave in the best of probes
PRECISION = np.diag([100, 100, 1 / 4, 3])  # of the terms, before any evidence
CHANCE = 40  # the chi-square that a perfect lens stays under
LEAST_PX, MOST_PX = 0.15, 8  # of the widest fringe: a smaller one does not show, and no lens has a larger

_window = np.hanning(SIDE).astype(np.float32)  # 0 at the ends, where one probe's detail would meet the next's
_frequencies = np.stack(np.meshgrid(np.fft.rfftfreq(SIDE, 2), np.fft.fftfreq(SIDE, 2)), -1).astype(np.float32)
_speeds = np.linalg.norm(_frequencies, axis=2)
TAPER = np.outer(_window, _window)
WAVES = (_speeds > LOWEST) & (_speeds < HIGHEST[-1])
TURNS, SPEEDS = 2 * np.pi * _frequencies[WAVES], _speeds[WAVES]  # radians and cycles per sensor pixel


class Fringe(NamedTuple):
    amounts: np.ndarray  # (4,) of the `terms`
    contrast: float  # of this colour's detail, over green's; less where noise hides it


@dataclass(frozen=True, eq=False)
class Fringes:
    size: np.ndarray  # the frame's width and height in packed pixels
    by_site: dict[int, Fringe]  # those of red and blue that show

    def shifts(self, site: int, places: np.ndarray) -> np.ndarray:
        """(..., 2) sensor pixels by which a colour lies off green, at `places` in packed pixels. x comes first."""
        return terms(places, self.size) @ self.by_site[site].amounts

    def survey(self, site: int) -> np.ndarray:
        """(9, 9, 2) `shifts` from edge to edge."""
        return self.shifts(site, np.stack(np.meshgrid(*np.linspace(0, self.size, 9).T), -1))

    @property
    def widest_px(self) -> float:
        return max(float(np.linalg.norm(self.survey(site), axis=2).max()) for site in self.by_site)


def terms(places: np.ndarray, size: np.ndarray) -> np.ndarray:
    """(..., 2, 4): shifts along x and y, since files can be cropped off centre; a scale; and its growth outward."""
    outward = (2 * places - size) / np.hypot(*size)
    growth = outward * (outward**2).sum(-1, keepdims=True)
    return np.stack(np.broadcast_arrays([1, 0], [0, 1], outward, growth), -1)


def fit(colour: np.ndarray, green: np.ndarray, design: np.ndarray) -> Fringe:
    """From two (probes, waves) spectra and the probes' `terms`, as far as chance could not explain it."""
    found, eye = np.zeros((4, 1)), np.eye(2)
    for highest in HIGHEST:
        band = highest > SPEEDS
        turns, shifts = TURNS[band], design @ found
        angles = (turns @ shifts.astype(np.float32))[..., 0]
        cross = colour[:, band] * green[:, band].conj() * (np.cos(angles) + 1j * np.sin(angles))
        own, other = ((np.abs(waves[:, band]) ** 2).sum(1, dtype=float) + 1e-20 for waves in (colour, green))
        likeness = (cross.real.sum(1).clip(0) ** 2 / (own * other)).clip(1e-6, 0.999)
        strength = np.abs(cross) + 1e-20
        slack = np.linalg.inv((turns.T * strength[:, None]) @ turns + 1e-20 * eye)
        shifts -= slack @ (turns.T @ cross.imag[..., None])
        doubt = 2 * strength.mean(1) * (1 / likeness - 1)
        precision = np.linalg.inv(slack * doubt[:, None, None] + SCATTER_PX**2 * eye)
        for _ in range(3):
            miss = shifts - design @ found
            weighted = design.mT @ precision / (1 + miss.mT @ precision @ miss / 4)
            normal = (weighted @ design).sum(0)
            found = np.linalg.solve(normal + PRECISION, (weighted @ shifts).sum(0))
        surprise = (found.T @ normal @ found).item()
        if surprise < CHANCE / 8:
            break
    contrast = np.median(np.sqrt(likeness * own / other)[likeness >= np.quantile(likeness, 0.75)])
    return Fringe(found[:, 0] * (1 - (CHANCE / max(surprise, CHANCE)) ** 2), float(contrast))


def measure_fringes(frame: PackedFrame, clip_level: float) -> Fringes | None:
    """From the reference. None unless it is a Bayer frame that shows some."""
    size = np.array(frame.planes.shape[2:0:-1])
    if frame.kind != "bayer" or size.min() < SIDE:
        return None
    counts = size // max(SIDE, int((size.prod() / MOST_PROBES) ** 0.5))
    lines = (np.linspace(0, length - SIDE, count) for count, length in zip(counts.clip(1), size, strict=True))
    corners = lattice(*lines).astype(int)
    if len(corners) < LEAST_PROBES:
        return None
    (values,) = read_probes(frame, corners, SIDE)
    # Where one colour clips before another, its edges would seem to lie elsewhere.
    gains = np.array(frame.camera.white_balance, np.float32)[PLANE_COLOURS["bayer"][0]]
    values = np.minimum(values, 0.9 * clip_level * gains.min() / gains)
    design = terms(corners + SIDE / 2, size)

    def spectra(probes: np.ndarray, site_px: float) -> np.ndarray:
        """As if sampled at the cell's corner. Strong, slow waves would leak into the others and shrink every shift."""
        detail = cv2.Laplacian(np.ascontiguousarray(probes).reshape(-1, SIDE), -1).reshape(probes.shape)
        return np.fft.rfft2(detail * TAPER)[:, WAVES] * (np.exp(-1j * site_px * TURNS.sum(1)) / SPEEDS)

    green = spectra((values[..., 1] + values[..., 2]) / 2, 0.5)
    fits = threaded_map(lambda site: fit(spectra(values[..., site], site // 2), green, design), (RED, BLUE))
    both = zip((RED, BLUE), fits, strict=True)
    shown = {site: fringe for site, fringe in both if LEAST_PX < Fringes(size, {site: fringe}).widest_px < MOST_PX}
    return Fringes(size, shown) if shown else None
