"""Decodes a burst's files in threads, checks that they belong together, and packs them."""

import shutil
import tempfile
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import psutil

from burstcli.burst import DiskStore, PackedFrame, pack
from burstcli.calibration.scenes import several_bursts
from burstcli.errors import BipnetError
from burstcli.frame import Frame
from burstcli.options import Options
from burstcli.parallel import frame_workers, threaded_map
from burstcli.progress import Progress
from burstcli.reading import Header, check_limits, read_frames, read_header
from burstcli.reading.header import check_count

FRAMES_IN_MEMORY_BYTES = 10**9  # a longer burst waits in a temporary file
WORKING_BYTES_PER_PIXEL = 24  # decoding and registering, at their peak


def read_headers(paths: Sequence[Path]) -> list[Header]:
    """Refuses frames that are past the limits, or of different sizes or cameras."""
    check_count(paths, len(paths))  # before any is opened
    headers = [read_header(path) for path in paths]
    check_limits(headers)
    groups: dict[str, list[str]] = defaultdict(list)
    for header in headers:
        camera = f"{header.make} {header.model}".strip() or "an unnamed camera"
        groups[f"{header.size[1]} x {header.size[0]} pixels from {camera}"].append(header.path.name)
    if len(groups) > 1:
        (usual, names), (odd, odd_names), *_ = sorted(groups.items(), key=lambda group: -len(group[1]))
        if len(odd_names) > 1:
            raise several_bursts(list(groups.values()), "differ in size or camera")
        raise BipnetError(f"{odd_names[0]}: has {odd}, but {names[0]} has {usual}")
    return headers


def frame_bytes(headers: Sequence[Header]) -> int:
    return sum(2 * h.size[0] * h.size[1] * h.channels * h.frame_count for h in headers)


def needs_disk(headers: Sequence[Header]) -> bool:
    return frame_bytes(headers) > min(FRAMES_IN_MEMORY_BYTES, psutil.virtual_memory().available // 3)


def check_memory(headers: Sequence[Header], picture_bytes: int) -> None:
    """Refuses a job that plainly cannot fit."""
    source, (height, width) = headers[0].path, headers[0].size
    needed, memory = picture_bytes + WORKING_BYTES_PER_PIXEL * height * width, psutil.virtual_memory().total
    if needed > memory:
        raise BipnetError(
            f"{source}: the job needs {needed / 1e9:.1f} GB of memory and there is {memory / 1e9:.1f} GB; "
            "use --crop or a smaller --scale"
        )
    scratch = tempfile.gettempdir()
    if needs_disk(headers) and frame_bytes(headers) > shutil.disk_usage(scratch).free:
        raise BipnetError(f"{scratch}: has no room for {frame_bytes(headers) / 1e9:.1f} GB of frames; set TMPDIR")


def pack_frame(frame: Frame, options: Options, store: DiskStore | None = None) -> PackedFrame:
    if options.black is not None:
        frame = replace(frame, black_dn=np.full_like(frame.black_dn, options.black))
    if options.white is not None:
        frame = replace(frame, white_dn=options.white)
    return pack(frame, store)


def check_alike(frames: Iterable[PackedFrame]) -> Iterator[PackedFrame]:
    """Passes the frames on until one has another size or filter pattern than the first."""
    first = None
    for frame in frames:
        first = first or frame
        if frame.size != first.size:
            sizes = [f"{width} x {height}" for height, width in (frame.size, first.size)]
            raise BipnetError(f"{frame.name}: has {sizes[0]} pixels, but {first.name} has {sizes[1]}")
        if (frame.kind, frame.padding) != (first.kind, first.padding):
            raise BipnetError(f"{frame.name}: has another filter pattern or number of colours than {first.name}")
        yield frame


def load_frames(headers: Sequence[Header], options: Options, progress: Progress) -> list[PackedFrame]:
    store = DiskStore() if needs_disk(headers) else None

    def load(header: Header) -> list[PackedFrame]:
        return [pack_frame(frame, options, store) for frame in read_frames(header.path)]

    frames: list[PackedFrame] = []
    expected = sum(header.frame_count for header in headers)
    decoded = threaded_map(load, headers, frame_workers())
    for frame in check_alike(frame for in_file in decoded for frame in in_file):
        frames.append(frame)
        progress("Reading", len(frames), expected)
    return frames
