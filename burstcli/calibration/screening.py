"""Decides which frames are used, how each was exposed, and which one leads."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import takewhile
from typing import NamedTuple

import numpy as np

from burstcli.burst import PackedFrame, stated_gain
from burstcli.calibration.changes import odd_places, outsiders
from burstcli.calibration.gains import Fit, fit_gain
from burstcli.calibration.noise import Noise
from burstcli.calibration.reference import best_reference, leading_exposure
from burstcli.calibration.scenes import align_scene, routes
from burstcli.calibration.sharpness import blurred, fine_detail
from burstcli.calibration.survey import Survey
from burstcli.errors import BipnetError
from burstcli.registration.coarse import rescale

BLACK_SHARE = 0.01  # of the burst's typical light, allowing for the stated exposure
LEAST_BLACK_DN = 8
JUDGED_STOPS = 3.3  # from the anchor; what a frame further off adds to a bracket, no other can replace
LEAST_CHANGING = 0.06  # of a frame


@dataclass(frozen=True, eq=False)
class Verdict:
    """What was found out about one frame."""

    dropped: str | None = None  # the reason
    motion: np.ndarray | None = None  # (3, 3) rough, from the reference's packed pixels to this frame's
    gain: np.ndarray | None = None  # (3,) light by colour, over the reference's
    sharpness: float | None = None  # fine detail, over the sharpest frame's


class Screening(NamedTuple):
    reference: int
    verdicts: list[Verdict]  # on every frame
    fog: np.ndarray | None  # (3,) by which the frames' black lies above the stated level
    changing: bool  # some frame shows plainly other colours than most


def blank_rows(frame: PackedFrame) -> int:
    """Those at its end that are all 0, as no sensor with a black level records them."""
    rows = frame.planes.swapaxes(0, 1)[::-1] if frame.black_dn.min() >= LEAST_BLACK_DN else ()
    return sum(1 for _ in takewhile(lambda row: not row.any(), rows))


def cut_short(frames: Sequence[PackedFrame], members: Iterable[int]) -> list[int]:
    """An interrupted copy can leave a file of full length that ends in zeros. What all frames have is padding."""
    blank = {index: blank_rows(frames[index]) for index in members}
    padding = min(blank.values(), default=0)
    return [index for index, rows in blank.items() if rows > padding]


def unusable(frames: Sequence[PackedFrame], surveys: Sequence[Survey], wanted: int | None) -> dict[int, str]:
    """Damaged frames, black ones and duplicates, with the reason."""
    stated = all(frame.exposure for frame in frames)
    light = [
        float(s.colours.mean()) / (f.exposure if stated and f.exposure else 1)
        for f, s in zip(frames, surveys, strict=True)
    ]
    typical = sorted(range(len(frames)), key=light.__getitem__)[len(frames) // 2]
    reasons: dict[int, str] = {}
    originals: dict[int, int] = {}
    for index in sorted(range(len(frames)), key=lambda index: index != wanted):
        original = originals.setdefault(surveys[index].checksum, index)
        least = (0.3 if surveys[index].sketch.blank else BLACK_SHARE) * light[typical]
        dark = light[index] < least and surveys[index].burnt.mean() < 0.5  # clipping hides a long exposure's light
        if original != index and np.array_equal(frames[original].planes, frames[index].planes):
            reasons[index] = f"a duplicate of {frames[original].name}"
        elif index != wanted and dark and light[typical] > 0 and not surveys[typical].sketch.blank:
            reasons[index] = "black"
    damaged = dict.fromkeys(cut_short(frames, set(range(len(frames))) - reasons.keys()), "damaged: its end is blank")
    if wanted in damaged:
        raise BipnetError(f"{frames[wanted].name}: cannot be the reference: it is {damaged[wanted]}")
    return damaged | reasons


def chained_gains(
    surveys: Sequence[Survey], motions: dict[int, np.ndarray], anchor: int, noise: Noise, screen: bool
) -> tuple[dict[int, np.ndarray], dict[int, np.ndarray]]:
    """Each frame's light over the anchor's, only as stated without `screen`; and the fog in those that it drowns."""
    gains, fogs = {anchor: np.ones(3, np.float32)}, {}
    for way, index in routes(surveys, motions, gains):
        stated = stated_gain(surveys[index].frame, surveys[way].frame)
        motion = motions[index] @ np.linalg.inv(motions[way])
        fit = fit_gain(surveys[way], surveys[index], motion, stated, noise) if screen else Fit.even(stated)
        gains[index] = gains[way] * fit.gain
        if fit.fog is not None and fit.gain[1] != 1:
            fogs[min(way, index, key=lambda i: gains[i][1])] = fit.fog
    return gains, fogs


def screen_frames(
    frames: Sequence[PackedFrame], surveys: Sequence[Survey], noise: Noise, wanted: int | None, screen: bool
) -> Screening:
    """The reference is `wanted`, if given. Without `screen`, all are taken as they are."""
    reasons = unusable(frames, surveys, wanted) if screen else {}
    members = [index for index in range(len(frames)) if index not in reasons]
    anchor, motions = align_scene(frames, surveys, members, wanted, screen)
    reasons |= {index: "another scene" for index in members if index not in motions}

    gains, fogs = chained_gains(surveys, motions, anchor, noise, screen)
    drowned = max((gains[index][1] for index in fogs), default=0)
    fog = fogs[min(fogs, key=lambda index: gains[index][1])] if fogs else None
    reasons |= {index: "too dark" for index, gain in gains.items() if gain[1] <= drowned and index != wanted}
    odd = odd_places(surveys[anchor], surveys, motions, gains, noise) if screen else {}
    oddness = {index: float(flags.mean()) for index, flags in odd.items()}
    reasons |= {index: "unlike the others" for index in outsiders(oddness) if index != wanted}
    details = fine_detail(surveys[anchor], surveys, motions, gains, odd)
    signals = {index: detail.signal for index, detail in details.items()}
    stops = {index: float(np.log2(gain[1])) for index, gain in gains.items() if index not in reasons}
    judged = {index: details[index] for index in stops if screen and abs(stops[index]) < JUDGED_STOPS}
    reasons |= {index: "blurred" for index in blurred(judged, stops, details[anchor]) if index != wanted}
    reference = wanted
    if reference is None:
        kept = {index: float(gain[1]) for index, gain in sorted(gains.items()) if index not in reasons}
        drowning = noise if fog is None else Noise(0, float(fog.max()) ** 2)
        candidates = leading_exposure(surveys, motions, kept, drowning)
        reference = best_reference(surveys, motions, anchor, {index: signals[index] for index in candidates}, oddness)

    to_anchor, best = np.linalg.inv(motions[reference]), max(*signals.values(), 1e-30)
    verdicts = [
        Verdict(
            reasons.get(index),
            rescale(motions[index] @ to_anchor, surveys[index].factor),
            gains[index] / gains[reference],
            max(signals[index], 0) / best,
        )
        if index in motions
        else Verdict(reasons[index])
        for index in range(len(frames))
    ]
    changing = any(share > LEAST_CHANGING for index, share in oddness.items() if index not in reasons)
    return Screening(reference, verdicts, fog, changing)
