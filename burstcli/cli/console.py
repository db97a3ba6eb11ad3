"""Messages and progress bars go to standard error, which keeps standard output for reports."""

import json
import os
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict
from pathlib import Path

from burstcli.progress import Progress, silent


def printable(text: str) -> str:
    """Spells out control characters, so that a file name cannot steer the terminal or break a line."""
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)


def say(message: str) -> None:
    print(printable(message), file=sys.stderr)


def show(line: str) -> None:
    """A line of a report."""
    print(printable(line))


def print_json(report: object) -> None:
    """`report` may hold dataclasses and paths."""
    print(json.dumps(report, indent=2, default=lambda value: str(value) if isinstance(value, Path) else asdict(value)))


def span(files: Sequence[Path]) -> str:
    return f"{files[0]} to {files[-1].name} ({len(files)} files)" if len(files) > 1 else str(files[0])


@contextmanager
def progress_bars(quiet: bool = False) -> Iterator[Progress]:
    """One bar per stage, with the time left; nothing when quiet or piped."""
    if quiet or not os.isatty(2):
        yield silent
        return
    from rich import progress as bars  # a script need not wait for this import
    from rich.console import Console

    stderr = Console(stderr=True, markup=False, emoji=False, highlight=False, soft_wrap=True)
    columns = (
        bars.TextColumn("{task.description}", markup=False),
        bars.BarColumn(),
        bars.TaskProgressColumn(),
        bars.TimeRemainingColumn(),
    )
    with bars.Progress(*columns, console=stderr, transient=True) as display:
        tasks: dict[str, bars.TaskID] = {}

        def report(stage: str, done: int, total: int) -> None:
            if stage not in tasks:
                tasks[stage] = display.add_task(printable(stage), total=total)
            if done <= 1:  # the next burst of a batch
                display.reset(tasks[stage])
            display.update(tasks[stage], completed=done, total=total)

        yield report
