"""Which frames show one scene, and roughly how they have moved."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from itertools import permutations

import numpy as np

from burstcli.burst import PackedFrame, stated_gain
from burstcli.calibration.survey import Survey
from burstcli.errors import BipnetError
from burstcli.likeness import Likeness, compare
from burstcli.registration.coarse import Match, match
from burstcli.registration.stars import same_stars

PLAIN_MATCH = 0.6  # a correlation that needs no second opinion
MOTTLE_CONTRAST = 1.6 / 255  # a camera leaves a plain wall or sky with patches this strong, which match nothing
RECENT_GROUPS = 4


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
    largest = max(groups, key=len)
    if any(wanted in group and len(group) >= min(len(largest), 2) for group in groups):
        return anchor, motions
    rivals = any(len(group) > 1 for group in groups if group is not largest)
    if len(groups) > 1 and (rivals or 2 * len(largest) <= len(members)):
        raise several_bursts([[frames[index].name for index in group] for group in groups], "show several scenes")
    if anchor in largest:
        return anchor, motions
    if wanted is not None:
        raise BipnetError(f"{frames[wanted].name}: cannot be the reference: the other frames show another scene")
    anchor = most_telling(surveys, largest, len(largest) // 2)
    return anchor, seen_from(anchor)
