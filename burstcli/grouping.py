"""Splits the files of a card into bursts, by camera, size, time and picture content."""

import os
import statistics
from collections import deque
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from itertools import groupby, pairwise
from pathlib import Path

from burstcli.errors import BipnetError
from burstcli.likeness import Likeness, Sketch, compare, sketch
from burstcli.parallel import threaded_map
from burstcli.progress import Progress, silent
from burstcli.reading import Header, list_shots, read_header, read_preview, suffixes
from burstcli.reading.folders import natural_key

LOOK_BACK = 5  # files; reaches past strays, and to the same exposure of a bracket's last round
MAX_STRAYS = 2  # in a row, inside a burst
HANDHELD_PAUSE_S = 30
TRIPOD_PAUSE_S = 600
SHORT_PAUSE_S = 5  # never ends a burst: a camera may take this long to empty its buffer
LONGEST_PAUSE_S = {Likeness.STEADY: TRIPOD_PAUSE_S, Likeness.SHIFTED: HANDHELD_PAUSE_S, Likeness.BENT: SHORT_PAUSE_S}
LONG_EXPOSURE_S = 2  # nobody holds a camera for this long
RHYTHM_BREAK = 8  # a pause this many times the usual one ends a burst
LEAST_ORDERED = 0.75  # of the pairs that were shot in a row, which the names must keep in a row
SYSTEM_FOLDERS = ("$RECYCLE.BIN", "System Volume Information", "__MACOSX", "@eaDir")


@dataclass(eq=False)
class _Shot:
    path: Path
    header: Header | None  # None for a clip, or if the header cannot be read
    blank: bool = False  # its picture tells nothing
    group: list["_Shot"] = field(default_factory=list)  # shared by its members

    @property
    def alone(self) -> bool:
        return len(self.group) == 1

    @property
    def exposure_s(self) -> float:
        return (self.header and self.header.exposure_s) or 0


def find_bursts(root: Path, progress: Progress = silent) -> list[list[Path]]:
    """The groups of every folder under `root`, in natural order. Hidden folders are skipped."""
    if not root.is_dir():
        raise BipnetError(f"{root}: is not a folder")
    paths, visited = [], set()
    for folder, children, _ in os.walk(root, onerror=_refuse_folder, followlinks=True):
        visited.add(Path(folder).resolve())
        named = (name for name in children if not name.startswith(".") and name not in SYSTEM_FOLDERS)
        # Of two names for one folder, the real one is kept.
        targets = {
            Path(folder, name).resolve(): name
            for name in sorted(named, key=lambda name: not Path(folder, name).is_symlink())
        }
        children[:] = sorted((name for target, name in targets.items() if target not in visited), key=natural_key)
        visited.update(targets)
        paths.append(list_shots(Path(folder)))
    groups: list[list[Path]] = []
    done, total = 0, sum(map(len, paths))

    def overall(stage: str, step: int, _: int) -> None:
        progress(stage, done + step, total)

    for files in paths:
        groups += group_bursts(files, overall)
        done += len(files)
    return groups


def group_bursts(paths: Sequence[Path], progress: Progress = silent) -> list[list[Path]]:
    """Splits files, in the order of their names, into bursts. Each file is in one group; a single shot is its own.

    An unreadable file inside a burst stays there, so that merging reports it; elsewhere it stands alone.
    """
    shots = _in_shooting_order(list(map(_Shot, paths, threaded_map(_header, paths))))
    recent: deque[tuple[_Shot, Sketch | None]] = deque(maxlen=LOOK_BACK)
    for done, (shot, drawing) in enumerate(zip(shots, threaded_map(_sketch, shots), strict=True), 1):
        shot.blank = shot.header is not None and (drawing is None or drawing.hard_to_match)
        shot.group.append(shot)
        if drawing:
            _link(shot, drawing, reversed(recent))
        recent.append((shot, drawing))
        progress("Grouping", done, len(shots))
    _place_blanks(shots)
    groups: dict[int, list[_Shot]] = {}
    for shot in shots:
        groups.setdefault(id(shot.group), []).append(shot)
    return [[shot.path for shot in burst] for group in groups.values() for burst in _split_at_pauses(group)]


def _refuse_folder(error: OSError) -> None:
    if Path(error.filename).name != "lost+found":
        raise BipnetError(f"{error.filename}: cannot be read: {error.strerror}") from error


def _header(path: Path) -> Header | None:
    try:
        return None if path.suffix.lower() in suffixes.CLIP else read_header(path)
    except BipnetError:
        return None


def _sketch(shot: _Shot) -> Sketch | None:
    try:
        return sketch(read_preview(shot.path)) if shot.header else None
    except BipnetError:
        return None


def _in_shooting_order(shots: list[_Shot]) -> list[_Shot]:
    """By name, unless the names plainly scatter shots that were taken together. A clock can be wrong, or reset."""

    def close_pairs(order: list[_Shot]) -> int:
        timed = (pair for pair in pairwise(order) if _apart_s(*pair) is not None)
        return sum(_could_follow(first, second, SHORT_PAUSE_S) for first, second in timed)

    times, latest = {}, datetime.min
    for shot in shots:
        times[shot] = latest = (shot.header and shot.header.taken) or latest  # without a time, it keeps its neighbour
    by_time = sorted(shots, key=times.__getitem__)
    return by_time if close_pairs(shots) < LEAST_ORDERED * close_pairs(by_time) else shots


def _link(shot: _Shot, drawing: Sketch, earlier: Iterable[tuple[_Shot, Sketch | None]]) -> None:
    """Joins `shot` to each group, nearest first, that shows its scene with only strays in between."""
    passed: list[_Shot] = []
    for other, other_drawing in earlier:
        if other.group is shot.group:
            continue
        between = [each for each in passed if each.group is not other.group and each.group is not shot.group]
        if len(between) > MAX_STRAYS or not all(each.alone or each.blank for each in between):
            return
        passed.append(other)
        if other_drawing is None or not _could_follow(other, shot, TRIPOD_PAUSE_S):
            continue
        likeness = Likeness.STEADY if _back_to_back(other, shot) else compare(other_drawing, drawing)
        if likeness in LONGEST_PAUSE_S and _could_follow(other, shot, LONGEST_PAUSE_S[likeness]):
            _join(other, shot)
            for stray in between:
                if stray.header is None or _kind(stray.header) == _kind(shot.header):
                    _join(shot, stray)


def _place_blanks(shots: list[_Shot]) -> None:
    """One or two featureless frames go with the burst beside them; a longer run is a burst itself."""
    for loose, members in groupby(enumerate(shots), key=lambda item: item[1].blank and item[1].alone):
        if not loose:
            continue
        run = [index for index, _ in members]
        for index in run[1:]:
            if _could_follow(shots[index - 1], shots[index], HANDHELD_PAUSE_S):
                _join(shots[index - 1], shots[index])
        for edge, beside in ((run[0], run[0] - 1), (run[-1], run[-1] + 1)):
            if 0 <= beside < len(shots) and not shots[beside].alone and len(shots[edge].group) <= MAX_STRAYS:
                first, second = sorted((edge, beside))
                if _could_follow(shots[first], shots[second], SHORT_PAUSE_S):
                    _join(shots[beside], shots[edge])


def _split_at_pauses(group: list[_Shot]) -> list[list[_Shot]]:
    """Two bursts of one scene are told apart by the break in their rhythm."""
    pauses = [_pause_s(first, second) for first, second in pairwise(group)]
    limit = max(SHORT_PAUSE_S, RHYTHM_BREAK * statistics.median_low(pauses or [0]))
    bursts = [group[:1]]
    for shot, pause in zip(group[1:], pauses, strict=True):
        if pause > limit:
            bursts.append([])
        bursts[-1].append(shot)
    return bursts


def _join(first: _Shot, second: _Shot) -> None:
    small, large = sorted((first.group, second.group), key=len)
    if small is not large:
        large.extend(small)
        for shot in small:
            shot.group = large


def _kind(header: Header | None) -> tuple | None:
    """What the frames of a burst share. Not orientation: a camera pointing straight down changes it at random."""
    return (header.make, header.model, header.size, header.channels, header.rendered) if header else None


def _could_follow(first: _Shot, second: _Shot, max_pause_s: float) -> bool:
    return _kind(first.header) == _kind(second.header) and _pause_s(first, second) <= max_pause_s


def _apart_s(first: _Shot, second: _Shot) -> float | None:
    if not (first.header and second.header and first.header.taken and second.header.taken):
        return None
    return abs((second.header.taken - first.header.taken).total_seconds())


def _back_to_back(first: _Shot, second: _Shot) -> bool:
    """Equal long exposures with no time to aim between them. A night sky's preview shows too little to go by."""
    apart_s = _apart_s(first, second)
    if apart_s is None or not first.exposure_s == second.exposure_s >= LONG_EXPOSURE_S:
        return False
    return -1 <= apart_s - first.exposure_s < SHORT_PAUSE_S  # stamps are whole seconds


def _pause_s(first: _Shot, second: _Shot) -> float:
    """How long the camera stood idle; 0 if that is unknown. A long exposure may be followed by an equal dark frame."""
    return max(0, (_apart_s(first, second) or 0) - 2 * max(first.exposure_s, second.exposure_s))
