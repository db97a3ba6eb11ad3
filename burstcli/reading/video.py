"""Video clips, through PyAV."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np

from burstcli.errors import BipnetError
from burstcli.frame import Frame, plausible_aspect
from burstcli.reading import previews
from burstcli.reading.extras import import_extra
from burstcli.reading.header import Header, check_size
from burstcli.reading.metadata import Metadata
from burstcli.reading.rendered import coded_encoding, rendered_frame

# Left to itself, FFmpeg would also follow a playlist named like a clip to other files and hosts.
CONTAINERS = "mov,matroska,avi,mpegts"
ORIENTATION_OF_TURN = {0: 1, 90: 8, 180: 3, 270: 6}  # degrees anticlockwise


def read_header(path: Path) -> Header:
    """Decodes the first frame: only there does PyAV tell the rotation."""
    with _opened(path) as (container, stream):
        count = stream.frames or sum(1 for packet in container.demux(stream) if packet.size)
    first = next(read_frames(path))
    height, width = first.pixels.shape[:2]
    header = Header(path, (height, width), 3, orientation=first.camera.orientation, rendered=True)
    return replace(header, frame_count=count)


def read_frames(path: Path) -> Iterator[Frame]:
    with _opened(path) as (container, stream):
        stream.codec_context.thread_type = "SLICE"  # Frame threads would hide decoding errors.
        colours, aspect, index = stream.codec_context, plausible_aspect(stream.sample_aspect_ratio), 0
        for index, picture in enumerate(_progressive(_decoded(container, stream)), 1):
            encoding = coded_encoding(str(path), colours.color_primaries, colours.color_trc)
            metadata = Metadata(orientation=ORIENTATION_OF_TURN.get(picture.rotation % 360, 1))
            frame = rendered_frame(f"{path.name}#{index}", _rgb(picture), encoding, metadata, lossy=True)
            yield replace(frame, camera=replace(frame.camera, pixel_aspect=aspect))
        if not index:
            raise ValueError("it holds no frames")


def read_preview(path: Path) -> np.ndarray:
    return previews.from_frame(next(read_frames(path)))


def _decoded(container: Any, stream: Any) -> Iterator[Any]:
    for index, picture in enumerate(container.decode(stream), 1):
        if picture.is_corrupt:
            raise ValueError(f"frame {index} cannot be decoded")
        yield picture


def _progressive(pictures: Iterator[Any]) -> Iterator[Any]:
    """An interlaced picture holds two moments. It keeps the first, and the other's lines where nothing has moved."""
    from av.filter import Graph

    first = next(pictures, None)
    if first is None or not first.interlaced_frame:
        yield from chain([first] if first else [], pictures)
        return
    graph = Graph()
    source = graph.add_buffer(width=first.width, height=first.height, format=first.format, time_base=first.time_base)
    graph.link_nodes(source, graph.add("bwdif", "mode=send_frame"), graph.add("buffersink")).configure()
    for picture in chain([first], pictures, [None]):
        graph.vpush(picture)
        with suppress(BlockingIOError, EOFError):  # it waits for the next picture, or has given the last
            while True:
                yield graph.vpull()


def _rgb(picture: Any) -> np.ndarray:
    """FFmpeg's default conversion is up to two levels dark. Its full-chroma one garbles 16-bit output."""
    from av.video.reformatter import Interpolation

    accurate = Interpolation.BILINEAR | Interpolation.ACCURATE_RND
    if picture.format.components[0].bits > 8:
        return picture.to_ndarray(format="rgb48le", interpolation=accurate)
    return picture.to_ndarray(format="rgb24", interpolation=accurate | Interpolation.FULL_CHR_H_INT)


@contextmanager
def _opened(path: Path) -> Iterator[tuple[Any, Any]]:
    av = import_extra("av", "video", path)
    try:
        with path.open("rb") as file, av.open(file, options={"format_whitelist": CONTAINERS}) as container:
            if not container.streams.video:
                raise BipnetError(f"{path}: holds no video")
            stream = container.streams.video[0]
            check_size(path, (stream.codec_context.height, stream.codec_context.width))
            yield container, stream
    except av.FFmpegError as error:
        raise ValueError(error.strerror) from error
