"""Undoes the camera's tone curve in a bracket of finished pictures.

Readers undo only the file's gamma. Under the curve that is left, two exposures differ by no single gain, so the
networks would trust none but the darkest. The curve is fitted as Debevec and Malik (1997) do, to pairs of thumbnails.
"""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from burstcli.burst import PackedFrame
from burstcli.calibration.screening import Verdict
from burstcli.calibration.survey import BURNT_FROM, Survey
from burstcli.parallel import frame_workers, threaded_map
from burstcli.registration.coarse import pull, rescale

GAMMA, KNOTS = 2.2, 17  # the knots are evenly spaced in a file's levels
LEAST_STOPS, LEAST_SPAN = (
    0.6,
    1.5,
)  # between two frames, and over all: a narrower bracket's errors would pass for a curve
SAMPLES = 3000  # of a pair of frames
LEVEL_DOUBT, SHARE_DOUBT = 1.5 / 255, 0.04  # of a thumbnail's values
BENDING = 0.01  # at a knot, in natural logarithms, that weighs as much as a sample's doubt does
MOST_MISFIT = 1.3  # cameras' brackets leave 0.5 to 0.9; over this, the light changed and not the exposure
MUST_LEAVE = 0.85  # at most, of what one gain leaves
GREY = 0.18  # stays as it is


def knot_shares(values: np.ndarray) -> np.ndarray:
    """(n, KNOTS), for linear interpolation."""
    places = (values / BURNT_FROM) ** (1 / GAMMA) * (KNOTS - 1)
    return np.maximum(1 - np.abs(places[:, None] - np.arange(KNOTS)), 0)


def paired_values(darker: Survey, brighter: Survey, motion: np.ndarray) -> np.ndarray:
    """(2, n): what both show in one place and colour. Flat places, since the curve bends the mean of the others."""
    both = np.array([darker.colours, pull(brighter.colours, motion)])
    roughness = darker.edges / (darker.colours.mean(-1) + 1e-3) ** 2
    clear = (pull(brighter.burnt, motion) == 0) & (darker.burnt == 0)
    if not np.isfinite(roughness[clear]).any():
        return np.empty((2, 0))
    both = both[:, clear & (roughness <= np.nanmedian(roughness[clear]))].reshape(2, -1)
    both = both[:, both.min(0) > LEVEL_DOUBT**GAMMA]
    return both[:, :: 1 + both.shape[1] // SAMPLES]


def bracket_pairs(surveys: Sequence[Survey], verdicts: Sequence[Verdict]) -> list[np.ndarray]:
    """`paired_values` for each step up the bracket."""
    motions = {index: verdict.motion for index, verdict in enumerate(verdicts) if verdict.motion is not None}
    stops = {index: np.log2(verdict.gain[1]) for index, verdict in enumerate(verdicts) if verdict.gain is not None}
    if np.ptp(list(stops.values())) < LEAST_SPAN:
        return []
    steps: list[int] = []
    for index in sorted(stops, key=stops.__getitem__):
        if not steps or stops[index] > stops[steps[-1]] + LEAST_STOPS:
            steps.append(index)
    shrink = 1 / surveys[0].factor
    return [
        paired_values(surveys[low], surveys[high], rescale(motions[high] @ np.linalg.inv(motions[low]), shrink))
        for low, high in pairwise(steps)
    ]


def fit_bends(pairs: Sequence[np.ndarray]) -> np.ndarray | None:
    """(KNOTS,) the logarithms of the factors that make each of `pairs` differ by one gain, if there are any."""
    darker, brighter = both = np.concatenate(pairs, 1)
    member = np.eye(len(pairs)).repeat([pair.shape[1] for pair in pairs], 0)
    steps = np.log(brighter / darker)
    usual = np.array([np.median(np.log(pair[1] / pair[0])) for pair in pairs])
    # Any power of a solution is one too. Keeping the gains' sum keeps the camera's contrast, on the whole.
    design = np.hstack([knot_shares(darker) - knot_shares(brighter), member - member.mean(1, keepdims=True)])
    doubt = np.hypot(SHARE_DOUBT, np.hypot(*(GAMMA * LEVEL_DOUBT / both ** (1 / GAMMA))))
    design, plain = design / doubt[:, None], (steps - member @ usual) / doubt
    bending = np.diff(np.eye(design.shape[1])[:KNOTS], 2, 0) / BENDING
    prior, left = bending.T @ bending + np.eye(design.shape[1]), plain
    for _ in range(8):
        weighted = design.T / (1 + left**2)
        fit = np.linalg.solve(weighted @ design + prior, weighted @ plain)
        left = plain - design @ fit
    before, after = (np.log1p(misses**2).mean() for misses in (plain, left))
    return fit[:KNOTS] if after < min(MOST_MISFIT, MUST_LEAVE * before) else None


def straighten(frames: Sequence[PackedFrame], surveys: Sequence[Survey], verdicts: Sequence[Verdict]) -> float | None:
    """In place. Returns the stops by which grey fell to make room for the highlights, or None if nothing changed."""
    first = frames[0]
    if not first.camera.rendered or first.planes.dtype != np.uint16:
        return None
    pairs = [pair for pair in bracket_pairs(surveys, verdicts) if pair.shape[1] >= 4 * KNOTS]
    bends = fit_bends(pairs) if pairs else None
    if bends is None:
        return None
    black = float(first.black_dn.mean())
    values = ((np.arange(2**16) - black) / first.range_dn).clip(0, BURNT_FROM)
    light = np.maximum.accumulate(values * np.exp((knot_shares(values) - knot_shares(np.array([GREY]))) @ bends))
    if light[-1] <= 1:  # every camera's curve has a shoulder; frames that merely disagree fit the opposite
        return None
    table = np.rint(black + light / light[-1] * first.range_dn).clip(0, 2**16 - 1).astype(np.uint16)

    def look_up(frame: PackedFrame) -> None:
        for cells in frame.planes:
            cells[:] = table[cells]

    list(threaded_map(look_up, frames, frame_workers()))
    return float(np.log2(light[-1]))
