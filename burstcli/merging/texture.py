"""Gives back some of what the network took for noise, so that grass and skin do not turn to wax."""

import cv2
import numpy as np

from burstcli.burst import Kind, plane_places, unpack_cells
from burstcli.merging.engine import Tile
from burstcli.models.description import Architecture

NATURAL_SHARE = 0.12  # costs under 0.1 dB


def texture_share(strength: float, architecture: Architecture) -> float:
    """How much of the plain average's grain returns: all of it at strength 0, none from 2 on."""
    if architecture == "paper":
        return 0.0
    return float(np.interp(strength, (0, 1, 2), (1, NATURAL_SHARE, 0)))


def add_texture(tile: Tile, kind: Kind, noise: np.ndarray, share: float) -> None:
    """In place. The difference from the plain average returns as brightness only, so it adds no coloured speckle.

    noise: the reference's shot and read.
    """
    zoom = tile.picture.shape[1] // tile.mean.shape[1]
    coarse = (
        tile.picture
        if zoom == 2
        else [cv2.resize(c, None, fx=2 / zoom, fy=2 / zoom, interpolation=cv2.INTER_AREA) for c in tile.picture]
    )
    places = plane_places("bayer" if kind == "bayer" else "rgb")
    shot, read = (part / tile.frames_used[0] for part in noise)
    gains = np.zeros((4, *tile.mean.shape[1:]), np.float32)
    for plane, (mean, (colour, sites)) in enumerate(zip(tile.mean, places, strict=True)):
        level = coarse[colour][sites].clip(0, np.inf)
        sigma = np.sqrt(shot * level + read)
        # The average is softer than the picture: limited to the size of noise, it cannot blur an edge.
        gains[plane % 4] += ((mean - level) / sigma).clip(-2, 2) / (level / sigma + 3)
    for grain in gains:
        grain -= cv2.blur(grain, (5, 5))  # a bias of one colour would show as a grid
    gain = 1 + unpack_cells(cv2.merge(list(gains))) * np.float32(share * 4 / len(places))
    tile.picture[:] *= gain if zoom == 2 else cv2.resize(gain, tile.picture.shape[:0:-1], interpolation=cv2.INTER_CUBIC)
