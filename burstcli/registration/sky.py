"""A starry sky that drifts over a still land, as a tripod sees it. Places are as in `stars`."""

from dataclasses import dataclass, replace

import cv2
import numpy as np

from burstcli.registration.pyramid import CELL
from burstcli.registration.stars import terms
from burstcli.scene import Window

SIDE = 4  # of a value of the mask, in packed pixels


def values_at(image: np.ndarray, places: np.ndarray) -> np.ndarray:
    rows, columns = places.imag.astype(int), places.real.astype(int)
    return image[rows.clip(0, image.shape[0] - 1), columns.clip(0, image.shape[1] - 1)]


@dataclass(frozen=True, eq=False)
class Sky:
    mask: np.ndarray  # (h, w) bool, over the whole reference
    weights: np.ndarray  # (T, K), as in `Drift`
    followed: np.ndarray  # (T,) bool; the other frames give the sky nothing
    corner: complex
    origin: complex = 0  # of the cut frames, in the whole ones

    def of(self, frames: list[int]) -> "Sky":
        return replace(self, weights=self.weights[frames], followed=self.followed[frames])

    def seen_from(self, region: Window) -> "Sky":
        return replace(self, origin=complex(*region[:2]))

    def covers(self, places: np.ndarray) -> np.ndarray:
        return values_at(self.mask, places / SIDE)

    def motion(self, points: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Which of `points` (2, ...) are sky; for those n, the flow (T, 2, n), and (T, n) whether they have not set."""
        places = points[0] + 1j * points[1] + self.origin
        starry = self.covers(places)
        drift = np.einsum("tk,nk->tn", self.weights, terms(places[starry], self.corner))
        unhidden = self.covers(places[starry] + drift) & self.followed[:, None]
        return starry, np.stack([drift.real, drift.imag], 1), unhidden

    def colour(self, preview: np.ndarray) -> np.ndarray | None:
        """(3,): its median in a `preview` of the whole reference, if it is large enough to show there."""
        shown = preview[cv2.resize(self.mask.astype(np.uint8), preview.shape[1::-1]) > 0]
        return np.median(shown, 0) if len(shown) else None

    def land_share(self, x: np.ndarray, y: np.ndarray, step: float) -> np.ndarray:
        """Of the cells round `x`, `y` of a pyramid's level, whose pixels are `step` packed pixels wide."""
        offsets = np.linspace(-CELL / 2, CELL / 2, 3)
        places = ((x + dx + 1j * (y + dy)) * step + self.origin for dx in offsets for dy in offsets)
        return np.array([~self.covers(at) for at in places], np.float32).mean(0)
