"""Decides which frames belong together, how each was exposed, and which one leads."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import permutations, takewhile
from typing import NamedTuple

import numpy as np

from burstcli.burst import PackedFrame
from burstcli.calibration.gains import Fit, fit_gain
from burstcli.calibration.noise import Noise
from burstcli.calibration.survey import Survey
from burstcli.errors import BipnetError
from burstcli.likeness import Likeness, compare
from burstcli.registration.coarse import Match, likeness, match, pull, rescale
from burstcli.registration.sampling import SAME_EXPOSURE
from burstcli.registration.stars import same_stars

BLACK_SHARE = 0.01  # of the burst's typical light, allowing for the stated exposure
LEAST_BLACK_DN = 8
PLAIN_MATCH = 0.6  # a correlation that needs no second opinion
BLURRED_SHARE = 0.25  # of the sharpest frame's fine detail
MIDDLE_BONUS = 0.02  # of its fine detail: the middle frame wins a near tie, since the others have moved least from it
MOST_CHANGE = 0.2  # of its fine detail, that a frame is marked down by for what has moved since the middle one
FAILED_SHARE = 0.6  # of the light of frames that state the same exposure
JUDGED_STOPS = 3.3  # from the anchor; what a frame further off adds to a bracket, no other can replace
NOISE_DOUBT = 0.3  # of its variance
LEAST_SHARED = 0.1  # of the frame, to compare sharpness
RECENT_GROUPS = 4


@dataclass(frozen=True, eq=False)
class Verdict:
    """What was found out about one frame."""

    dropped: str | None = None  # the reason
    motion: np.ndarray | None = None  # (3, 3) rough, from the reference's packed pixels to this frame's
    gain: np.ndarray | None = None  # (3,) light by colour, over the reference's
    sharpness: float | None = None  # fine detail, over the sharpest frame's
    fog: np.ndarray | None = None  # (3,) by which its black lies above the stated level


class Detail(NamedTuple):
    """Energies of fine detail in the part that a frame and the anchor both show, over all that the anchor has there."""

    signal: float
    noise: float
    anchors: float  # the anchor's own, as far as it is surely no noise


def stated_gain(frame: PackedFrame, anchor: PackedFrame) -> float:
    """`frame`'s exposure over `anchor`'s by their metadata, or 1 if either states none."""
    return frame.exposure / anchor.exposure if frame.exposure and anchor.exposure else 1.0


def same_scene(first: Survey, second: Survey, found: Match) -> bool:
    """Blank frames cannot be told from any other, and a bracket's brighter frame may show too little."""
    if first.sketch.blank or second.sketch.blank or found.likeness > PLAIN_MATCH:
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
    return BipnetError(f"the frames {how}: {listed}. Name one burst's files, or use `bipnet batch`")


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


def fine_detail(
    anchor: Survey, surveys: Sequence[Survey], motions: dict[int, np.ndarray], gains: dict[int, np.ndarray]
) -> dict[int, Detail]:
    own, details = np.maximum(anchor.colours.mean(-1), 0), {}
    for index, motion in motions.items():
        other, gain = surveys[index], float(gains[index][1])
        edges, noise = pull(other.edges, motion), pull(other.edge_noise, motion)
        # A light counts for less in both frames, wherever it has moved to.
        light = np.fmax(own, pull(other.colours.mean(-1), motion) / gain)
        weight = 1 / (light + 0.3 * own.mean() + 1e-9)
        shared = np.isfinite(edges + anchor.edges)
        if shared.mean() < LEAST_SHARED:  # too little to judge by
            edges, noise, gain, shared = anchor.edges, anchor.edge_noise, 1.0, np.isfinite(anchor.edges)
        parts = (edges - noise) / gain**2, noise / gain**2, anchor.edges - (1 + NOISE_DOUBT) * anchor.edge_noise
        unit = float(weight[shared] @ anchor.edges[shared]) + 1e-30
        details[index] = Detail(*(float(weight[shared] @ part[shared]) / unit for part in parts))
    return details


def blurred(details: dict[int, Detail], stops: dict[int, float], anchor: Detail) -> list[int]:
    """A frame is only called sharp or blurred by more than an error in the noise could explain."""

    def least(index: int) -> float:
        # Far darker frames may hold little but noise, which passes for detail.
        below = max((stops[i] for i in details if stops[i] < stops[index] - 0.5), default=-np.inf)
        rivals = (details[i] for i in details if stops[i] > below - 0.5)
        sharpest = max(0, *(rival.signal - NOISE_DOUBT * rival.noise for rival in rivals))
        # A long exposure is judged by its shadows, where most of what the anchor shows may be noise.
        return BLURRED_SHARE * sharpest * min(max(details[index].anchors, 0) / max(anchor.anchors, 1e-9), 1)

    return [index for index, own in details.items() if max(own.signal, 0) + NOISE_DOUBT * own.noise < least(index)]


def least_exposed(frames: Sequence[PackedFrame], gains: dict[int, np.ndarray]) -> list[int]:
    """Within a third of a stop. One far darker than others that state its exposure (a flash failed) is passed over."""
    measured = {index: float(gain[1]) for index, gain in gains.items()}

    def failed(index: int) -> bool:
        peers = [i for i in measured if 1 / SAME_EXPOSURE < stated_gain(frames[i], frames[index]) < SAME_EXPOSURE]
        usual = np.median([measured[i] for i in peers])
        agreeing = [i for i in peers if FAILED_SHARE < measured[i] / usual < 1 / FAILED_SHARE]
        # Unless most agree, the metadata were copied from one frame of a bracket to all.
        return bool(measured[index] < FAILED_SHARE * usual) and 2 * len(agreeing) > len(peers)

    if all(frames[index].exposure for index in measured):
        measured = {index: gain for index, gain in measured.items() if not failed(index)}
    return [index for index, gain in measured.items() if gain <= SAME_EXPOSURE * min(measured.values())]


def best_reference(
    surveys: Sequence[Survey], motions: dict[int, np.ndarray], anchor: int, signals: dict[int, float]
) -> int:
    """The sharpest of the frames in `signals`. Where the scene changes, one near the middle is easier to merge into."""
    alike = {i: likeness(surveys[anchor].detail, surveys[i].detail, motions[i]) for i in signals if i != anchor}
    closest = max(alike.values(), default=1)  # what noise alone allows
    changes = {index: min(closest - found, MOST_CHANGE) for index, found in alike.items()} | {anchor: -MIDDLE_BONUS}
    return max(signals, key=lambda index: signals[index] - changes[index])


def screen_frames(
    frames: Sequence[PackedFrame], surveys: Sequence[Survey], noise: Noise, wanted: int | None, screen: bool
) -> tuple[int, list[Verdict]]:
    """The reference (`wanted`, if given) and a verdict on every frame. Without `screen`, all are taken as they are."""
    reasons = unusable(frames, surveys, wanted) if screen else {}
    members = [index for index in range(len(frames)) if index not in reasons]
    anchor, motions = align_scene(frames, surveys, members, wanted, screen)
    reasons |= {index: "another scene" for index in members if index not in motions}

    gains, fogs = chained_gains(surveys, motions, anchor, noise, screen)
    drowned = max((gains[index][1] for index in fogs), default=0)
    fog = fogs[min(fogs, key=lambda index: gains[index][1])] if fogs else None
    reasons |= {index: "too dark" for index, gain in gains.items() if gain[1] <= drowned and index != wanted}
    details = fine_detail(surveys[anchor], surveys, motions, gains)
    signals = {index: detail.signal for index, detail in details.items()}
    stops = {index: float(np.log2(gain[1])) for index, gain in gains.items() if index not in reasons}
    judged = {index: details[index] for index in stops if screen and abs(stops[index]) < JUDGED_STOPS}
    reasons |= {index: "blurred" for index in blurred(judged, stops, details[anchor]) if index != wanted}
    candidates = least_exposed(frames, {index: gain for index, gain in sorted(gains.items()) if index not in reasons})
    reference = (
        best_reference(surveys, motions, anchor, {i: signals[i] for i in candidates}) if wanted is None else wanted
    )

    to_anchor, best = np.linalg.inv(motions[reference]), max(*signals.values(), 1e-30)
    return reference, [
        Verdict(
            reasons.get(index),
            rescale(motions[index] @ to_anchor, surveys[index].factor),
            gains[index] / gains[reference],
            max(signals[index], 0) / best,
            fog,
        )
        if index in motions
        else Verdict(reasons[index])
        for index in range(len(frames))
    ]
