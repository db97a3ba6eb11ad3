"""Calling LibRaw: opening a file quietly, and developing what is not a plain Bayer mosaic."""

import ctypes
import os
import platform
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import rawpy

from burstcli.errors import BipnetError

XTRANS_TILE_PX = 512  # LibRaw's X-Trans method refuses pictures smaller than its tile

_lock = threading.Lock()
_saved_streams: list[int | None] = []


@cache
def _c_stderr() -> tuple[ctypes.c_void_p, int] | None:
    """C's `stderr` variable and a stream that discards, where the C library allows assigning to it."""
    if sys.platform != "darwin" and (sys.platform != "linux" or platform.libc_ver()[0] != "glibc"):
        return None
    libc = ctypes.CDLL(None)
    libc.fopen.restype = ctypes.c_void_p
    sink = libc.fopen(os.devnull.encode(), b"w")
    return (ctypes.c_void_p.in_dll(libc, "__stderrp" if sys.platform == "darwin" else "stderr"), sink) if sink else None


@contextmanager
def _quiet() -> Iterator[None]:
    """Drops the line that LibRaw prints on damage, which rawpy also raises.

    Redirecting the file descriptor instead would swallow other threads' progress bars and messages.
    """
    with _lock:
        if streams := _c_stderr():
            _saved_streams.append(streams[0].value)
            streams[0].value = streams[1]
    try:
        yield
    finally:
        if streams:
            with _lock:  # Whichever thread leaves last pops the real stream.
                streams[0].value = _saved_streams.pop()


@contextmanager
def opened(path: Path) -> Iterator[Any]:
    """A `rawpy.RawPy`, not yet decoded. Its arrays keep it alive, so it is never closed and they need no copy."""
    with _quiet():
        try:
            if os.fsencode(path) == str(path).encode(errors="replace"):
                yield rawpy.imread(str(path))
            else:  # rawpy takes only UTF-8 names. This way reads the whole file.
                with path.open("rb") as file:
                    yield rawpy.imread(file)
        except rawpy.LibRawFileUnsupportedError as error:
            raise BipnetError(
                f"{path}: is damaged, or is a kind of RAW that LibRaw cannot decode (such as Nikon's High Efficiency);"
                " if it opens elsewhere, convert it to DNG"
            ) from error
        except rawpy.LibRawError as error:
            raise BipnetError(f"{path}: is damaged or cut short") from error


def thumbnail(raw: Any) -> bytes | np.ndarray | None:
    """The embedded preview: a JPEG file or RGB pixels."""
    with suppress(rawpy.LibRawNonFatalError):
        return raw.extract_thumb().data
    return None


def _in_counts(raw: Any, method: rawpy.DemosaicAlgorithm, **levels: Any) -> np.ndarray:
    """(H, W, 3) uint16 camera RGB of the visible area, in the sensor's counts."""
    return raw.postprocess(
        demosaic_algorithm=method, output_color=rawpy.ColorSpace.raw, no_auto_scale=True, **levels, **_LINEAR_OUTPUT
    )


def demosaic_xtrans(raw: Any) -> np.ndarray:
    """(H, W, 3) counts. The black level stays in: taking it off would clip the noise and lift the merged shadows."""
    small = min(raw.sizes.height, raw.sizes.width) < XTRANS_TILE_PX
    # For X-Trans, PPG selects Markesteijn's method in one pass.
    method = rawpy.DemosaicAlgorithm.LINEAR if small else rawpy.DemosaicAlgorithm.PPG
    return _in_counts(raw, method, user_black=0, user_cblack=[0, 0, 0, 0])


def corrected_mosaic(raw: Any) -> np.ndarray:
    """The visible mosaic with black at 0. Only developing applies Phase One's black levels and calibration."""
    sites = raw.raw_colors_visible[:2, :2].copy()
    colours = _in_counts(raw, rawpy.DemosaicAlgorithm.LINEAR)  # which keeps every sample at its site
    mosaic = colours[..., 1].copy()
    for colour in (0, 2):
        ((row, column),) = np.argwhere(sites == colour)
        mosaic[row::2, column::2] = colours[row::2, column::2, colour]
    return mosaic


def develop(raw: Any) -> np.ndarray:
    """(H, W, 3) uint16 white-balanced linear sRGB, with black at 0 and white at 65535."""
    return raw.postprocess(use_camera_wb=True, **_LINEAR_OUTPUT)


# Nothing may depend on the picture's content, or the frames of a burst would differ.
_LINEAR_OUTPUT = {"gamma": (1, 1), "no_auto_bright": True, "adjust_maximum_thr": 0, "output_bps": 16, "user_flip": 0}
