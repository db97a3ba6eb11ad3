"""Decides which frames belong together, how each was exposed, and which one leads."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import permutations, takewhile
from typing import NamedTuple

import numpy as np

from burstcli.burst import PackedFrame, stated_gain
from burstcli.calibration.changes import odd_places, outsiders
from burstcli.calibration.gains import Fit, fit_gain
from burstcli.calibration.noise import Noise
from burstcli.calibration.reference import best_reference, leading_exposure
from burstcli.calibration.sharpness import blurred, fine_detail
from burstcli.calibration.survey import Survey
from burstcli.errors import BipnetError
from burstcli.likeness import Likeness, compare
from burstcli.registration.coarse import Match, match, rescale
from burstcli.registration.stars import same_stars

BLACK_SHARE = 0.01  # of the burst's typical light, allowing for the stated exposure
LEAST_BLACK_DN = 8
PLAIN_MATCH = 0.6  # a correlation that needs no second opinion
MOTTLE_CONTRAST = 1.6 / 255  # a camera leaves a plain wall or sky with patches this strong, which match nothing
JUDGED_STOPS = 3.3  # from the anchor; what a frame further off adds to a bracket, no other can replace
RECENT_GROUPS = 4
LEAST_CHANGING = 0.02  # of a frame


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


def same_scene(first: Survey, second: Survey, found: Match) -> bool:
    """Blank frames cannot be told from any other, and a bracket's brighter frame may show too little."""
    if first.sketch.blank or second.sketch.blank or found.likeness > PLAIN_MATCH:
        return True
    if first.frame.camera.rendered and max(first.sketch.contrast, second.sketch.contrast) < MOTTLE_CONTRAST:
        return True
    if any(stated_gain(a.frame, b.frame) > 2 and a.sketch.hard_to_match for a, b in permutations((first, second))):
        return True
    # A thumbnail of a dark sky shows the sensor's banding more than its stars.
    return compare(first.sketch, second.sketch) is not Likeness.DIFFERENT or same_stars(first.stars, second.stars)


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


def most_telling(surveys: Sequence[Survey], members: Sequence[int], place: int) -> int:
    """The member nearest to that `place` among them which is not hard to match, since such a one resembles anything."""
    return min(members, key=lambda index: (surveys[index].sketch.hard_to_match, abs(index - members[place])))


def scene_groups(surveys: Sequence[Survey], members: Sequence[int]) -> list[list[int]]:
    """Each frame joins a group whose latest frame it resembles, so a slow pan stays one group."""
    groups: list[list[int]] = []
    for index in members:
        here = surveys[index]
        recent = sorted(groups, key=lambda group: -group[-1])[:RECENT_GROUPS]
        for group in recent:
            there = surveys[most_telling(surveys, group, -1)]
            if same_scene(there, here, match(there.detail, here.detail)):
                group.append(index)
                break
        else:
            groups.append([index])
    return groups


def several_bursts(groups: Sequence[Sequence[str]], how: str) -> BipnetError:
    spans = [names[0] if len(names) == 1 else f"{names[0]} to {names[-1]} ({len(names)} frames)" for names in groups]
    listed = "; ".join(spans[:12]) + (f"; and {len(spans) - 12} more" if len(spans) > 12 else "")
    one_clip = len({name.rpartition("#")[0] or name for names in groups for name in names}) == 1
    remedy = (
        "Trim the clip, or pick a scene with --reference"
        if one_clip
        else "Name one burst's files, or use `bipnet batch`"
    )
    return BipnetError(f"the frames {how}: {listed}. {remedy}")


def routes(surveys: Sequence[Survey], members: Iterable[int], settled: Collection[int]) -> Iterator[tuple[int, int]]:
    """A settled frame and a member to compare with it. `settled` holds the anchor, and the caller adds to it.

    The ends of a wide bracket share little with its middle, so they go by way of the exposure beside them.
    """
    (anchor,) = settled
    stops = {index: surveys[index].stops - surveys[anchor].stops for index in members}
    for index in sorted(stops.keys() - {anchor}, key=lambda index: abs(stops[index])):
        beside = min(settled, key=lambda other: abs(stops[other] - stops[index]))
        yield beside if abs(stops[beside]) > 1 else anchor, index


def align_scene(
    frames: Sequence[PackedFrame], surveys: Sequence[Survey], members: list[int], wanted: int | None, screen: bool
) -> tuple[int, dict[int, np.ndarray]]:
    """An anchor frame, and the motion from it to every frame of its scene."""

    def seen_from(anchor: int) -> dict[int, np.ndarray]:
        motions = {anchor: np.eye(3)}
        for way, index in routes(surveys, members, motions):
            found = match(surveys[way].detail, surveys[index].detail)
            if not screen or same_scene(surveys[way], surveys[index], found):
                motions[index] = found.motion @ motions[way]
        return motions

    anchor = most_telling(surveys, members, len(members) // 2) if wanted is None else wanted
    motions = seen_from(anchor)
    if len(motions) == len(members):
        return anchor, motions
    groups = scene_groups(surveys, members)
    if any(wanted in group and len(group) > 1 for group in groups):
        return anchor, motions
    largest = max(groups, key=len)
    rivals = any(len(group) > 1 for group in groups if group is not largest)
    if len(groups) > 1 and (rivals or 2 * len(largest) <= len(members)):
        raise several_bursts([[frames[index].name for index in group] for group in groups], "show several scenes")
    if anchor in largest:
        return anchor, motions
    if wanted is not None:
        raise BipnetError(f"{frames[wanted].name}: cannot be the reference: the other frames show another scene")
    anchor = most_telling(surveys, largest, len(largest) // 2)
    return anchor, seen_from(anchor)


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
