"""Folders that hold many bursts: describing them, and merging them all."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal

from burstcli.analysis import analyse
from burstcli.api import Name, as_paths
from burstcli.atomic import make_folder
from burstcli.errors import BipnetError
from burstcli.grouping import find_bursts, group_bursts
from burstcli.job import Job, check_request, finish, prepare
from burstcli.loading import load_frames, read_headers
from burstcli.options import DEFAULTS, Options, Task
from burstcli.parallel import threaded_map
from burstcli.progress import Progress, silent
from burstcli.reading import find_frames, is_own_output, read_header
from burstcli.report import BurstReport, Report


@dataclass(frozen=True)
class Found:
    """A burst or a single shot, with either its report or the reason that it has none."""

    files: list[Path]
    burst: BurstReport | None = None
    error: str | None = None


@dataclass(frozen=True)
class Outcome:
    files: list[Path]
    status: Literal["merged", "planned", "done before", "single shot", "failed"]
    output: Path | None = None
    report: Report | None = None
    error: str | None = None


def inspect_bursts(inputs: Name | Sequence[Name], *, progress: Progress = silent) -> Iterator[Found]:
    """The bursts among these files or under this folder, and what merging would make of each frame."""
    paths = as_paths(inputs)
    groups = find_bursts(paths[0], progress) if len(paths) == 1 and paths[0].is_dir() else []
    options = Options(quality="fast")
    for files in groups or group_bursts(find_frames(paths), progress):
        try:
            frames = load_frames(read_headers(files), options, progress)
            yield Found(files, analyse(frames, options, None, progress).report)
        except BipnetError as error:
            yield Found(files, error=str(error))


def _shows_another_burst(picture: Path, files: list[Path]) -> bool:
    """By the time that it has from its reference: cameras use their file names again on the next card."""
    try:
        taken = read_header(picture).taken
        return taken is not None and all(read_header(path).taken != taken for path in files)
    except BipnetError:
        return False


def _plan(task: Task, files: list[Path], folder: Path, output: Path, suffix: str) -> Outcome:
    try:
        if len(files) == 1 and read_header(files[0]).frame_count == 1:
            return Outcome(files, "single shot")
    except BipnetError as error:
        return Outcome(files, "failed", error=str(error))
    place, stem = output / files[0].parent.relative_to(folder), f"{files[0].stem}_{task}"
    target, number = place / f"{stem}{suffix}", 1
    while (done := target.is_file() and is_own_output(target)) and _shows_another_burst(target, files):
        number += 1
        target = place / f"{stem}-{number}{suffix}"
    return Outcome(files, "done before" if done else "planned", target)


def merge_batch(
    task: Task,
    folder: Name,
    output: Name,
    options: Options = DEFAULTS,
    *,
    format: str = "png",
    compare: bool = False,
    shard: tuple[int, int] = (1, 1),
    dry_run: bool = False,
    progress: Progress = silent,
) -> Iterator[Outcome]:
    """Merges each burst under `folder` as the iterator is read. A bad burst is an outcome, not an exception.

    shard: (I, N) takes every Nth group, from the Ith; 0 is the same as N.
    """
    source, target, suffix = Path(folder), Path(output), "." + format.lower().lstrip(".")
    index, count = shard
    if count < 1 or not 0 <= index <= count:
        raise BipnetError(f"--shard takes I/N with I from 1 to N, not {index}/{count}")
    check_request(task, target / f"*{suffix}", options)
    groups = find_bursts(source, progress)
    if not groups:
        raise BipnetError(f"{source}: no frames in this folder or below it")
    plans = [_plan(task, files, source, target, suffix) for files in groups[(index - 1) % count :: count]]
    if dry_run:
        yield from plans
        return
    make_folder(target)

    def decode(plan: Outcome) -> tuple[Outcome, Job | None]:
        if plan.status != "planned" or plan.output is None:
            return plan, None
        try:
            make_folder(plan.output.parent)
            return plan, prepare(
                task, plan.files, plan.output, plan.output.with_suffix(".html") if compare else None, options, silent
            )
        except BipnetError as error:
            return replace(plan, status="failed", error=str(error)), None

    for done, (outcome, job) in enumerate(threaded_map(decode, plans, workers=1, ahead=1)):
        progress("Bursts", done, len(plans))
        try:
            yield replace(outcome, status="merged", report=finish(job, progress)) if job else outcome
        except BipnetError as error:
            yield replace(outcome, status="failed", error=str(error))
        del job  # its frames, before the next but one is decoded
