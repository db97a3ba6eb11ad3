"""HEIC, through pillow-heif, which gives the picture upright."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from burstcli.frame import Frame
from burstcli.reading import previews
from burstcli.reading.extras import import_extra
from burstcli.reading.header import Header, check_size
from burstcli.reading.metadata import Metadata
from burstcli.reading.rendered import coded_encoding, rendered_frame, without_alpha


def read_header(path: Path) -> Header:
    picture = _open(path)
    channels = 3 if picture.mode.startswith("RGB") else 1
    return _metadata(picture).header(path, picture.size[::-1], channels, rendered=True)


def read_frames(path: Path) -> Iterator[Frame]:
    picture = _open(path)
    check_size(path, picture.size[::-1])
    codes = picture.info.get("nclx_profile", {})
    encoding = coded_encoding(
        str(path),
        codes.get("color_primaries", 1),
        codes.get("transfer_characteristics", 1),
        picture.info.get("icc_profile"),
    )
    yield rendered_frame(path.name, without_alpha(np.asarray(picture)), encoding, _metadata(picture), lossy=True)


def read_preview(path: Path) -> np.ndarray:
    return previews.from_frame(next(read_frames(path)))


def _open(path: Path) -> Any:
    return import_extra("pillow_heif", "heic", path).open_heif(path, convert_hdr_to_8bit=False)


def _metadata(picture: Any) -> Metadata:
    return replace(Metadata.from_bytes(picture.info.get("exif")), orientation=1)
