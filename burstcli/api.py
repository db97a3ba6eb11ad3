"""Merging, for Python programs: from files, from decoded frames, or from bare arrays."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import get_args

import numpy as np

from burstcli.developing import Picture, develop
from burstcli.errors import BipnetError
from burstcli.frame import BAYER_LAYOUTS, Frame, Layout
from burstcli.job import finish, look_for, prepare
from burstcli.loading import check_alike, pack_frame
from burstcli.merging.tiling import joined
from burstcli.options import DEFAULTS, Options, Task
from burstcli.pipeline import Merge, plan_merge
from burstcli.progress import Progress, silent
from burstcli.reading import find_frames
from burstcli.reading.header import check_size
from burstcli.report import Report

Name = str | PathLike[str]


def as_paths(inputs: Name | Sequence[Name]) -> list[Path]:
    return [Path(inputs)] if isinstance(inputs, str | PathLike) else [Path(name) for name in inputs]


def merge(
    task: Task,
    inputs: Name | Sequence[Name],
    output: Name,
    options: Options = DEFAULTS,
    *,
    compare: Name | None = None,
    progress: Progress = silent,
) -> Report:
    """Merges a folder or files into `output`, whose suffix picks the format. `compare` names an HTML page to write."""
    page = None if compare is None else Path(compare)
    return finish(prepare(task, find_frames(as_paths(inputs)), Path(output), page, options, progress), progress)


def merge_frames(
    task: Task, frames: Iterable[Frame], options: Options = DEFAULTS, *, progress: Progress = silent
) -> Picture:
    """A developed, upright picture from frames in memory, which are left unchanged."""
    bits = options.bits or (16 if options.linear else 8)
    look = look_for(task, options, "linear" if options.linear else "srgb", bits)  # type: ignore[arg-type]
    planned = _plan(frames, task, options, progress)
    return develop(planned.patches(progress), planned.scene, look)


def merge_arrays(
    frames: np.ndarray, layout: Layout, options: Options = DEFAULTS, *, progress: Progress = silent
) -> np.ndarray:
    """Linear frames, (T, H, W) or for "rgb" (T, H, W, 3), to undeveloped float32 (scale H, scale W, 3).

    Black is 0 and white is 1, or the largest value of an integer type, unless `options` says otherwise.
    The result has black at 0 and white at 1.
    """
    frames = np.asarray(frames)
    white = float(np.iinfo(frames.dtype).max) if frames.dtype.kind in "ui" else 1.0
    burst = (Frame(f"frame {index}", pixels, layout, np.zeros(1), white) for index, pixels in enumerate(frames))
    planned = _plan(burst, None, options, progress)
    picture = joined(planned.patches(progress), planned.scene.window.times(planned.scene.scale))
    picture *= 2**planned.scene.linear_ev
    return picture


def _black_shape(layout: Layout) -> tuple[int, ...]:
    return (2, 2) if layout in BAYER_LAYOUTS else (3,) if layout == "rgb" else (1,)


def _checked(frame: Frame) -> Frame:
    shape = frame.pixels.shape
    if frame.layout not in get_args(Layout):
        raise BipnetError(f"{frame.name}: the layout must be one of {', '.join(get_args(Layout))}, not {frame.layout}")
    if len(shape) < 2 or shape[2:] != ((3,) if frame.layout == "rgb" else ()):
        raise BipnetError(f"{frame.name}: expected (H, W{', 3' * (frame.layout == 'rgb')}) pixels, got {shape}")
    check_size(Path(frame.name), (shape[0], shape[1]))
    if not np.isfinite(frame.pixels).all():
        raise BipnetError(f"{frame.name}: holds NaN or infinite values")
    shape = _black_shape(frame.layout)
    if np.size(frame.black_dn) not in (1, math.prod(shape)):
        raise BipnetError(f"{frame.name}: expected one black level or {shape}, got {np.shape(frame.black_dn)}")
    return replace(frame, black_dn=np.resize(np.asarray(frame.black_dn, np.float32), shape))


def _plan(frames: Iterable[Frame], task: Task | None, options: Options, progress: Progress) -> Merge:
    packed = list(check_alike(pack_frame(_checked(frame), options) for frame in frames))
    if not packed:
        raise BipnetError("there are no frames to merge")
    return plan_merge(packed, task, options, progress)
