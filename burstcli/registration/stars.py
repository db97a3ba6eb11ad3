"""Finds points of light, and the smooth motion that takes one frame's onto another's.

Places are complex numbers, x + iy, in packed pixels.
"""

from typing import NamedTuple

import cv2
import numpy as np

from burstcli.burst import PackedFrame

MOST_STARS, BRIGHT_STARS, LEAST_STARS = 600, 120, 12
RING = (np.abs(np.hypot(*np.mgrid[-3:4, -3:4]) - 3) < 0.5).astype(np.uint8)
NEAR = np.arange(-1, 2)
POWERS = np.array([(x, degree - x) for degree in range(5) for x in range(degree + 1)])
SPREADS = np.array([1, 1, 0.5, 0.1, 0.05])[POWERS.sum(1)]  # of each term, over the drift: perspective, then distortion
FURTHEST = 0.2  # of the frame's radius
SEEDS, ROUNDS = 4, 10
WOBBLE, BEND = 1.0, 0.05  # how far a path is from straight: in packed pixels, and as a share of its length


class Stars(NamedTuple):
    """The brightest first."""

    places: np.ndarray
    lights: np.ndarray
    corner: complex  # the frame's width and height
    doubt: float  # of a place

    def chosen(self, which: np.ndarray) -> "Stars":
        return self._replace(places=self.places[which], lights=self.lights[which])


class Drift(NamedTuple):
    """A place moves by `terms(place) @ weights`."""

    weights: np.ndarray
    followed: np.ndarray  # the places of the stars that agree


def terms(places: np.ndarray, corner: complex) -> np.ndarray:
    """(..., K): a polynomial's terms, each as large as it is expected to be."""
    centred = (2 * places - corner) / abs(corner)
    x, y = (np.polynomial.polynomial.polyvander(part, POWERS.max()) for part in (centred.real, centred.imag))
    return x[..., POWERS[:, 0]] * y[..., POWERS[:, 1]] * SPREADS


def search_step(frame: PackedFrame) -> int:
    """Packed pixels per pixel of the grey picture in which stars are sought."""
    return 2 if frame.large else 1


def find_stars(frame: PackedFrame) -> Stars:
    """Peaks that stand far above all of a flat ring round them."""
    step, faintest = search_step(frame), float(frame.step.mean())
    grey = frame.grey(step)
    image = cv2.GaussianBlur(grey, (3, 3), 0)
    highest, lowest = cv2.dilate(image, RING), cv2.erode(image, RING)
    rows, columns = np.divmod(np.flatnonzero(image > cv2.addWeighted(highest, 2, lowest, -1, faintest)), grey.shape[1])
    inside = (np.minimum(rows, columns) > 2) & (rows < grey.shape[0] - 3) & (columns < grey.shape[1] - 3)
    rows, columns = rows[inside], columns[inside]
    patches = image[rows[:, None, None] + NEAR[:, None], columns[:, None, None] + NEAR]
    patches -= (highest[rows, columns] + lowest[rows, columns])[:, None, None] / 2
    peaks = np.flatnonzero(patches.reshape(-1, 9).argmax(1) == 4)
    peaks = peaks[np.argsort(-patches[peaks, 1, 1])[:MOST_STARS]]

    def centre(profiles: np.ndarray) -> np.ndarray:
        """The top of the Gaussian through three values."""
        before, top, after = np.log(np.maximum(profiles, 0.05 * profiles.max(1, keepdims=True).clip(1e-20))).T
        return ((after - before) / (2 * np.maximum(2 * top - before - after, 1e-3))).clip(-1, 1)

    patches = patches[peaks]
    places = columns[peaks] + centre(patches.sum(1)) + 1j * (rows[peaks] + centre(patches.sum(2)))
    corner = complex(*grey.shape[::-1]) * step
    return Stars(places * step + (step - 1) / 2 * (1 + 1j), patches[:, 1, 1], corner, 0.2 * step)


def distances(places: np.ndarray, stars: Stars, others: Stars) -> np.ndarray:
    """From `places`, where `stars` are expected, to each of the `others` that is about as bright."""
    alike = np.abs(np.log(stars.lights)[:, None] - np.log(others.lights)) < 1
    return np.where(alike, np.abs(places[:, None] - others.places), np.inf)


def seeds(stars: Stars, others: Stars) -> list[tuple[int, int]]:
    """The pairs whose shift is best borne out by their neighbours'."""
    radius = abs(stars.corner) / 2
    mine, theirs = np.nonzero(distances(stars.places, stars, others) < FURTHEST * radius)
    mine, theirs = mine[: 8 * BRIGHT_STARS], theirs[: 8 * BRIGHT_STARS]
    places, shifts = (part.astype(np.complex64) for part in (stars.places[mine], others.places[theirs]))
    shifts -= places
    spread = (2 * stars.doubt + np.abs(shifts)[:, None] * np.abs(places[:, None] - places) / radius) ** 2
    chance = len(others.places) / (stars.corner.real * stars.corner.imag)
    odds = np.exp(-(np.abs(shifts[:, None] - shifts) ** 2) / spread) / (np.pi * chance * spread)
    support = (np.log1p(odds) * (mine[:, None] != mine)).sum(1)
    return [(mine[best], theirs[best]) for best in np.argsort(-support)[:SEEDS]]


def grown(stars: Stars, others: Stars, mine: np.ndarray, theirs: np.ndarray) -> tuple[np.ndarray, ...]:
    """Weights and pairs, from some pairs: each fit says how sure it is of the other stars, and takes the sure ones."""
    basis = terms(stars.places, stars.corner)
    reach = (0.1 * stars.corner.real * stars.corner.imag / (np.pi * len(others.places))) ** 0.5  # chance fills a tenth
    trust, weights = np.ones(len(mine)), np.zeros(len(POWERS), complex)
    for _ in range(ROUNDS):
        shifts = others.places[theirs] - stars.places[mine]
        weighted = basis[mine].T * trust / stars.doubt**2
        covariance = np.linalg.inv(weighted @ basis[mine] + np.eye(len(POWERS)) / (1 + np.abs(shifts).max()) ** 2)
        weights = covariance @ (weighted @ shifts)
        doubt = np.sqrt(stars.doubt**2 + ((basis @ covariance) * basis).sum(1))
        apart = distances(stars.places + basis @ weights, stars, others)
        misses = apart.min(1) / doubt
        found = np.flatnonzero((misses < 3) & (2 * doubt < reach))
        if not len(found) or np.array_equal(found, mine):
            break
        mine, theirs, trust = found, apart[found].argmin(1), 1 / (1 + (misses[found] / 2) ** 2)
    return weights, mine, theirs


def unmoved(stars: Stars, others: Stars) -> np.ndarray:
    """(n, m) bool, by pair."""
    return distances(stars.places, stars, others) < 2 * stars.doubt


def follow_stars(stars: Stars, others: Stars) -> Drift | None:
    """The motion of the stars that moved. Points that kept their place are lamps or defects."""
    if min(len(stars.places), len(others.places)) < LEAST_STARS:
        return None
    kept = unmoved(stars, others)
    left, arrived = (np.flatnonzero(~kept.any(axis))[:BRIGHT_STARS] for axis in (1, 0))
    if min(len(left), len(arrived)) < LEAST_STARS:
        return None
    bright = stars.chosen(left), others.chosen(arrived)
    for seed in seeds(*bright):
        _, mine, theirs = grown(*bright, *np.array(seed)[:, None])
        if len(mine) >= max(LEAST_STARS, len(left) / 5):
            weights, mine, _ = grown(stars, others, left[mine], arrived[theirs])
            return Drift(weights, stars.places[mine])
    return None


def same_stars(stars: Stars, others: Stars) -> bool:
    still = unmoved(stars, others).any(1).sum()
    return still >= max(LEAST_STARS, len(stars.places) / 2) or follow_stars(stars, others) is not None


def follow_along(stars: Stars, others: Stars, known: Drift) -> Drift | None:
    """The motion to another frame of a tripod's burst, which is about a multiple of the `known` one."""
    bright = np.flatnonzero(np.isin(stars.places, known.followed))[:BRIGHT_STARS]
    places = stars.places[bright]
    mine, theirs = np.nonzero(distances(places, stars.chosen(bright), others) < FURTHEST * abs(stars.corner))
    shifts, usual = others.places[theirs] - places[mine], (terms(places, stars.corner) @ known.weights)[mine]
    slack = WOBBLE + BEND * np.abs(shifts)
    multiples = (shifts / usual).real
    in_line = np.abs(shifts - multiples * usual) < slack
    mine, theirs, shifts, usual, slack = (part[in_line] for part in (mine, theirs, shifts, usual, slack))
    if len(mine) < LEAST_STARS / 2:
        return None
    fits = np.abs(shifts - multiples[in_line][: 2 * BRIGHT_STARS, None] * usual) < slack
    best = fits[(fits / slack).sum(1).argmax()]
    weights, mine, _ = grown(stars, others, bright[mine[best]], theirs[best])
    return Drift(weights, stars.places[mine]) if len(mine) >= max(LEAST_STARS / 2, len(known.followed) / 3) else None
