"""Gives back some of what the network took for noise, so that grass and skin do not turn to wax."""

import cv2
import numpy as np

from burstcli.burst import Kind, block_mean, plane_places, softened, unpack_cells
from burstcli.merging.engine import Tile
from burstcli.models.description import Architecture
from burstcli.registration.sampling import Samples

NATURAL_SHARE = 0.12  # costs 0.06 dB at most


def texture_share(strength: float, architecture: Architecture) -> float:
    """How much of the plain average's grain returns: all of it at strength 0, none from 2 on."""
    if architecture == "paper":
        return 0.0
    return float(np.interp(strength, (0, 1, 2), (1, NATURAL_SHARE, 0)))


def as_interpolated(channels: list[np.ndarray], phase: np.ndarray) -> list[np.ndarray]:
    """A picture at x1, as soft as an average of frames that were interpolated at `phase` (T, 2, h, w)."""
    away = np.abs(phase)
    variances = 4 * (away * (1 - away)).mean((0, 2, 3))  # along x and y, in sensor pixels
    return [softened(channel, *variances) for channel in channels]


def add_texture(tile: Tile, samples: Samples, kind: Kind, noise: np.ndarray, share: float) -> None:
    """In place. The difference from the plain average returns as brightness only, so it adds no coloured speckle.

    noise: the reference's shot and read.
    """
    zoom = tile.picture.shape[1] // tile.mean.shape[1]
    coarse = [channel if zoom == 2 else block_mean(channel, zoom // 2) for channel in tile.picture]
    if samples.block == 1:  # or the average's blur would return with its grain; blocks move without interpolation
        coarse = as_interpolated(coarse, samples.phase)
    places = plane_places("bayer" if kind == "bayer" else "rgb")
    shot, read = (part / tile.frames_used[0] for part in noise)
    gains = np.zeros((4, *tile.mean.shape[1:]), np.float32)
    for plane, (mean, (colour, sites)) in enumerate(zip(tile.mean, places, strict=True)):
        level = coarse[colour][sites].clip(0, np.inf)
        sigma = np.sqrt(shot * level + read)
        # Limited to the size of noise, whatever else the average gets wrong cannot spoil an edge.
        gains[plane % 4] += ((mean - level) / sigma).clip(-2, 2) / (level / sigma + 3)
    for grain in gains:
        grain -= cv2.blur(grain, (5, 5))  # a bias of one colour would show as a grid
    gain = 1 + unpack_cells(cv2.merge(list(gains))) * np.float32(share * 4 / len(places))
    tile.picture[:] *= gain if zoom == 2 else cv2.resize(gain, tile.picture.shape[:0:-1], interpolation=cv2.INTER_CUBIC)
