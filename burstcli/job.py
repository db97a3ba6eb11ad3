"""One burst from files to a file: read, then calibrate, register and merge, then develop and write."""

import math
import time
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from statistics import mode

from burstcli.burst import PackedFrame
from burstcli.developing import Bits, Look, Picture, Space, develop, develop_each, sensor_window, upright
from burstcli.errors import BipnetError
from burstcli.loading import check_memory, load_frames, read_headers
from burstcli.merging.engine import choose_engine, open_weights
from burstcli.options import Options, Task
from burstcli.pipeline import Merge, choose_scale, plan_merge
from burstcli.progress import Progress
from burstcli.report import Report
from burstcli.scene import Window
from burstcli.writing import (
    check_output,
    check_page,
    check_room,
    encoder_bytes,
    output_format,
    write_comparison,
    write_picture,
)


@dataclass(frozen=True, eq=False)
class Job:
    """Decoded frames, and an output that has been checked."""

    task: Task
    frames: list[PackedFrame]
    output: Path
    page: Path | None
    options: Options
    look: Look
    reading_s: float


def look_for(task: Task, options: Options, space: Space, bits: Bits) -> Look:
    return Look(lift=task == "lowlight", ev=options.ev, white_balance=options.wb, space=space, bits=bits)


def wanted_looks(look: Look, page: Path | None) -> list[Look]:
    """The output's look first, and the page's last."""
    screen = replace(look, space="srgb", bits=8)
    return [look, screen] if page and screen != look else [look]


def check_request(task: Task, output: Path, options: Options) -> tuple[Look, int]:
    """Refuses what no burst could satisfy. Returns the look and the scale."""
    look = look_for(task, options, *output_format(output, options.linear, options.bits))
    weights = open_weights(Path(options.weights), options.device).description if options.weights else None
    if weights is None and options.device not in ("auto", "cpu"):
        choose_engine("bayer", options)
    if weights and weights.output == "srgb" and look.space != "srgb":
        raise BipnetError(f"{options.weights}: gives a finished sRGB picture, so --linear and .dng are not possible")
    return look, choose_scale(task, options, weights)


def prepare(
    task: Task, paths: Sequence[Path], output: Path, page: Path | None, options: Options, progress: Progress
) -> Job:
    """Checks all that the headers allow, and then decodes the frames."""
    begun = time.perf_counter()
    check_output(output, paths, options.force)
    look, scale = check_request(task, output, options)
    if page:
        check_page(page, options.force)
    headers = read_headers(paths)

    height, width = headers[0].size
    if options.crop:
        orientation = mode(header.orientation for header in headers)
        width, height = sensor_window(Window(*options.crop), (height, width), orientation)[2:]
    shape = (scale * height, scale * width, 3)
    check_room(output, shape, look.bits)
    pictures_bytes = math.prod(shape) * sum(each.bits for each in wanted_looks(look, page)) // 8
    check_memory(headers, pictures_bytes + encoder_bytes(output, shape, look.bits))
    frames = load_frames(headers, options, progress)
    return Job(task, frames, output, page, options, look, time.perf_counter() - begun)


def write_page(job: Job, page: Path, merge: Merge, after: Picture, look: Look) -> None:
    scene, burst = merge.scene, merge.report
    before = develop([merge.reference_patch()], scene.of_reference(), look).pixels
    facts = {"Reference": burst.reference, "Frames used": f"{burst.frames_used} of {len(burst.frames)}"}
    facts |= {"Camera": burst.camera} if burst.camera else {}
    facts |= {frame.name: f"dropped: {frame.dropped}" for frame in burst.frames if frame.dropped}
    frames_used = upright(merge.frames_used(), scene.camera.orientation)
    write_comparison(page, before, after.pixels, frames_used, f"{job.output.name} ({job.task})", facts)


def finish(job: Job, progress: Progress) -> Report:
    begun = time.perf_counter()
    merge = plan_merge(job.frames, job.task, job.options, progress)
    looks = wanted_looks(job.look, job.page)
    pictures = develop_each(merge.patches(progress), merge.scene, looks)
    picture = pictures[0]
    write_picture(picture, job.output, job.options.keep_location)
    if job.page:
        write_page(job, job.page, merge, pictures[-1], looks[-1])
    return Report(
        task=job.task,
        output=str(job.output),
        width=picture.pixels.shape[1],
        height=picture.pixels.shape[0],
        scale=merge.scene.scale,
        quality=job.options.quality,
        device=merge.merger.engine.device,
        seconds=round(job.reading_s + time.perf_counter() - begun, 2),
        frames_used=merge.report.frames_used,
        burst=merge.report,
    )
