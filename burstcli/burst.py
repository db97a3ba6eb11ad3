"""Frames as the pipeline keeps them: integer counts, packed into 2 x 2 cells.

A packed pixel is one cell. Its four values run row by row, and a Bayer frame is padded so that they are
always R, G, G, B. Full-colour frames hold one such image per colour.
"""

import math
import mmap
import tempfile
import threading
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Literal

import cv2
import numpy as np

from burstcli.errors import BipnetError
from burstcli.frame import BAYER_LAYOUTS, Camera, Frame
from burstcli.scene import Window

Kind = Literal["bayer", "rgb", "grey"]
Stored = Callable[[], np.ndarray]

LARGE_FRAME = 1_000_000  # packed pixels
SAME_EXPOSURE = 2 ** (1 / 3)
CLIP_MARGIN = 0.98  # sensors turn non-linear just under their clipping point

PLANE_COLOURS: dict[Kind, np.ndarray] = {
    "bayer": np.array([[0, 1, 1, 2]]),
    "rgb": np.arange(3).repeat(4).reshape(3, 4),
    "grey": np.ones((1, 4), int),
}
"""(C, 4): the colour that each value of a cell measures."""


def plane_places(kind: Kind) -> list[tuple[int, tuple[slice, slice]]]:
    """For each of the 4 C planes, its colour, and the rows and columns of a picture that it samples."""
    colours = PLANE_COLOURS[kind]
    return [(colour, np.s_[site // 2 :: 2, site % 2 :: 2]) for row in colours for site, colour in enumerate(row)]


class DiskStore:
    """Holds the frames of a long burst in one nameless temporary file, each mapped only while it is in use."""

    def __init__(self) -> None:
        self._file = tempfile.TemporaryFile()  # noqa: SIM115 - it lives as long as the frames do
        self._lock = threading.Lock()

    def __del__(self) -> None:
        self._file.close()

    def keep(self, planes: np.ndarray) -> Stored:
        shape, dtype, length = planes.shape, planes.dtype, planes.nbytes
        try:
            with self._lock:
                offset = self._file.tell()
                self._file.write(planes.data)
                self._file.write(bytes(-length % mmap.ALLOCATIONGRANULARITY))
                self._file.flush()
        except OSError as error:
            raise BipnetError(f"{tempfile.gettempdir()}: cannot hold the frames: {error.strerror}") from error
        return lambda: np.frombuffer(mmap.mmap(self._file.fileno(), length, offset=offset), dtype).reshape(shape)


@dataclass(frozen=True, eq=False)
class PackedFrame:
    name: str
    kind: Kind
    size: tuple[int, int]  # height and width in sensor pixels, before padding
    padding: tuple[int, int]  # rows and columns added at the top left
    stored: Stored
    black_dn: np.ndarray  # (C, 4)
    white_dn: float
    camera: Camera
    exposure: float | None
    iso: float | None
    f_number: float | None
    noise: tuple[float, float] | None
    processed: bool
    gain: np.ndarray = field(default_factory=lambda: np.ones(3, np.float32))  # light by colour, over the reference's
    headroom_ev: float = 0.0  # by which undoing a tone curve darkened it

    @property
    def planes(self) -> np.ndarray:
        """(C, h, w, 4) counts; C is 3 for full colour, else 1."""
        return self.stored()

    @property
    def whole(self) -> Window:
        """In packed pixels."""
        return Window(0, 0, *self.planes.shape[2:0:-1])

    @property
    def range_dn(self) -> float:
        return self.white_dn - float(self.black_dn.mean())

    @property
    def large(self) -> bool:
        """It has pixels enough to be measured at half its size."""
        return math.prod(self.planes.shape[1:3]) > LARGE_FRAME

    @cached_property
    def step(self) -> np.ndarray:
        """(C, 4): what one count is worth at the reference's exposure, with the reference's white at 1."""
        return (1 / (self.range_dn * self.gain[PLANE_COLOURS[self.kind]])).astype(np.float32)

    def linear(self, counts: np.ndarray, out: np.ndarray | None = None) -> np.ndarray:
        """Counts (C, ..., w, 4) to float32 values with black at 0, at the reference's exposure."""
        row = (len(counts), *[1] * (counts.ndim - 3), -1, 4)  # a whole row of each, so that NumPy's loops are long
        black, step = (part.repeat(counts.shape[-2], 0).reshape(row) for part in (self.black_dn, self.step))
        values = np.empty(counts.shape, np.float32) if out is None else out
        values[:] = counts  # a subtraction that converts as it goes takes twice as long
        values -= black
        values *= step
        return values

    def grey(self, side: int = 1) -> np.ndarray:
        """(h / side, w / side) float32: the linear mean of `side` x `side` cells."""
        planes, step = [cells if side == 1 else block_mean(cells, side) for cells in self.planes], self.step
        mean = np.full((1, 4), 1 / 4, np.float32)
        total = cv2.transform(planes[0], mean)
        if len(planes) == 3:
            total = cv2.transform(
                cv2.merge([total, *(cv2.transform(p, mean) for p in planes[1:])]), mean[:, :3] * 4 / 3
            )
        grey = np.subtract(total, self.black_dn.mean(), dtype=np.float32)
        grey *= step.mean()
        return grey

    def picture(self) -> np.ndarray:
        """(2h, 2w, 3) linear, with Bayer colours interpolated bilinearly."""
        images = unpack_cells(self.linear(self.planes))
        if self.kind != "bayer":
            return cv2.merge(list(images) * (3 // len(images)))
        lowest = images.min()
        step = (images.max() - lowest + 1e-9) / 65535  # OpenCV demosaics integers only
        counts = np.rint((images[0] - lowest) / step).astype(np.uint16)
        return cv2.demosaicing(counts, cv2.COLOR_BayerRGGB2RGB).astype(np.float32) * np.float32(step) + lowest

    def cut(self, region: Window) -> "PackedFrame":
        """A view of `region`, given in packed pixels."""
        return replace(self, stored=lambda: self.planes[:, *region.slices])


def pack(frame: Frame, store: DiskStore | None = None) -> PackedFrame:
    """Copies the pixels. Padding reflects them, which keeps the colour of every site."""
    kind: Kind = "bayer" if frame.layout in BAYER_LAYOUTS else "rgb" if frame.layout == "rgb" else "grey"
    top, left = divmod(frame.layout.index("R"), 2) if kind == "bayer" else (0, 0)
    height, width = frame.pixels.shape[:2]
    bottom, right = (height + top) % 2, (width + left) % 2
    pixels = frame.pixels if frame.pixels.dtype == np.uint16 else frame.pixels.astype(np.float32, copy=False)
    if top or left or bottom or right or pixels.strides[-1] != pixels.itemsize:
        pixels = cv2.copyMakeBorder(pixels, top, bottom, left, right, cv2.BORDER_REFLECT_101)
    images = cv2.split(pixels) if kind == "rgb" else [pixels]

    planes = np.empty((len(images), pixels.shape[0] // 2, pixels.shape[1] // 2, 4), pixels.dtype)
    pair = np.int32 if pixels.itemsize == 2 else np.float64  # moving two neighbours as one number is far faster
    for cells, image in zip(planes.view(pair), images, strict=True):
        cv2.merge([image[0::2].view(pair), image[1::2].view(pair)], cells)

    black = np.asarray(frame.black_dn, np.float32)
    black = np.roll(black, (top, left), (0, 1)).reshape(1, 4) if kind == "bayer" else black.reshape(-1, 1).repeat(4, 1)
    if frame.white_dn <= black.max():
        raise BipnetError(f"{frame.name}: white level {frame.white_dn:g} is not above black level {black.max():g}")
    return PackedFrame(
        name=frame.name,
        kind=kind,
        size=(height, width),
        padding=(top, left),
        stored=store.keep(planes) if store else lambda: planes,
        black_dn=black,
        white_dn=frame.white_dn,
        camera=frame.camera,
        exposure=frame.exposure,
        iso=frame.iso,
        f_number=frame.f_number,
        noise=frame.noise,
        processed=frame.processed,
    )


def stated_gain(frame: PackedFrame, anchor: PackedFrame) -> float:
    """`frame`'s exposure over `anchor`'s by their metadata, or 1 if either states none."""
    return frame.exposure / anchor.exposure if frame.exposure and anchor.exposure else 1.0


def shorter_exposures(frames: Sequence[PackedFrame]) -> list[int]:
    """The frames that got less light than the reference, from the longest exposure down."""
    shorter = [index for index, frame in enumerate(frames) if frame.gain[1] * SAME_EXPOSURE < 1]
    return sorted(shorter, key=lambda index: -frames[index].gain[1])


def unpack_cells(cells: np.ndarray) -> np.ndarray:
    """(..., h, w, 4) to (..., 2h, 2w)."""
    *lead, height, width, _ = cells.shape
    pairs = cells.view(f"u{2 * cells.itemsize}")
    return np.ascontiguousarray(pairs.swapaxes(-1, -2)).view(cells.dtype).reshape(*lead, 2 * height, 2 * width)


def grey_image(planes: np.ndarray) -> np.ndarray:
    """(P, h, w) to (2h, 2w): the mean of the colours, or a mosaic as it is."""
    images = len(planes) // 4
    mix = np.tile(np.eye(4, dtype=np.float32), (images, 1)) / images  # a product is fast in either memory order
    return unpack_cells(np.moveaxis(planes, 0, -1) @ mix)


def block_mean(image: np.ndarray, side: int, width: int | None = None) -> np.ndarray:
    """Means of blocks, square unless `width` is given, leaving out an incomplete last row and column."""
    width = width or side
    rows, columns = image.shape[0] // side, image.shape[1] // width
    return cv2.resize(image[: rows * side, : columns * width], (columns, rows), interpolation=cv2.INTER_AREA)


def softened(image: np.ndarray, variance_x: float, variance_y: float) -> np.ndarray:
    """Blurred by three taps along each axis, whose variances in pixels are at most 1."""
    across, down = (np.array([part / 2, 1 - part, part / 2], np.float32) for part in (variance_x, variance_y))
    return cv2.sepFilter2D(image, -1, across, down)
