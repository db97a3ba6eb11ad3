"""Folders of ordinary photographs, as the scenes that bursts are made from."""

import threading
import warnings
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch
from PIL import Image, ImageOps
from torch import Tensor

from burstcli.errors import BipnetError
from burstcli.parallel import threaded_map
from burstcli.progress import Progress, silent
from burstcli.simulation.drawn import draw_scene

SUFFIXES = {".jpg", ".jpeg", ".png", ".tif", ".tiff", ".webp", ".bmp"}
SHORT_SIDE_PX = 1024  # larger photographs are shrunk toward this, which also hides their own noise and blur
CACHE_BYTES = 1 << 30


def find_photos(folder: Path) -> list[Path]:
    """The photographs in `folder` and below it, hidden ones apart, in an order that is the same everywhere."""
    if not folder.is_dir():
        raise BipnetError(f"{folder}: not a folder")
    paths = [
        path
        for path in folder.rglob("*")
        if path.suffix.lower() in SUFFIXES
        and not any(part.startswith(".") for part in path.relative_to(folder).parts)
        and (path.is_file() or not path.exists())  # a broken link is named when it is read
    ]
    if not paths:
        raise BipnetError(f"{folder}: no photographs here (JPEG, PNG, TIFF, WebP or BMP)")
    return sorted(paths, key=lambda path: path.parts)


def read_photo(path: Path) -> np.ndarray:
    """(H, W, 3) uint8, upright, on white where it was transparent, its short side under 2 * SHORT_SIDE_PX."""
    try:
        with Image.open(path) as file:
            file.draft(None, (SHORT_SIDE_PX, SHORT_SIDE_PX))
            image = ImageOps.exif_transpose(file)
    except (OSError, ValueError, SyntaxError, Image.DecompressionBombError) as error:
        cause = "not a picture that can be read" if isinstance(error, Image.UnidentifiedImageError) else error
        raise BipnetError(f"{path}: damaged or unreadable: {cause}") from error
    if image.mode.startswith(("I", "F")):  # Pillow would clip these grey pictures at 255
        white = 1 if image.mode == "F" else 65535
        image = Image.fromarray((np.asarray(image) / white * 255).round().clip(0, 255).astype(np.uint8))
    if image.has_transparency_data:
        image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
    return np.asarray(image.convert("RGB").reduce(max(1, min(image.size) // SHORT_SIDE_PX)))


def crop(photo: np.ndarray | Tensor, side: int, place: Sequence[float] = (0.5, 0.5)) -> Tensor:
    """A (3, side, side) uint8 square; a smaller photograph is mirrored. `place` is y, x in 0..1, by default central."""
    top, left = (round(share * max(0, size - side)) for share, size in zip(place, photo.shape[:2], strict=True))
    part = photo[top : top + side, left : left + side].swapaxes(0, 2).swapaxes(1, 2)
    if isinstance(part, Tensor):  # only those that are large enough
        return part
    lacking = [side - size for size in part.shape[1:]]
    return torch.from_numpy(np.pad(part, [(0, 0), *((n // 2, n - n // 2) for n in lacking)], "symmetric"))


class Corpus:
    """Photographs, and `drawn` scenes after them, read when needed. At most CACHE_BYTES stay in memory.

    With a `device`, those also stay there, so that no batch has to be sent to it.
    """

    def __init__(self, paths: Sequence[Path], drawn: int = 0, device: torch.device | None = None) -> None:
        self.paths, self.drawn, self._device = paths, drawn, device
        self._resident: dict[int, Tensor] = {}
        self._cache: dict[int, np.ndarray] = {}
        self._free_bytes = CACHE_BYTES
        self._lock = threading.Lock()

    def __len__(self) -> int:
        return len(self.paths) + self.drawn

    def __getitem__(self, index: int) -> np.ndarray:
        if index in self._cache:
            return self._cache[index]
        photo = read_photo(self.paths[index]) if index < len(self.paths) else draw_scene(index - len(self.paths))
        with self._lock:  # draws are uniform, so keeping the first is as good as keeping the latest
            if photo.nbytes <= self._free_bytes:
                self._free_bytes -= photo.nbytes
                self._cache[index] = photo
        return photo

    def check(self, progress: Progress = silent) -> None:
        """Reads every file once, so that a damaged one stops a job now and not after hours."""

        def fault(index: int) -> str:
            try:
                self[index]
            except BipnetError as error:
                return str(error)
            return ""

        faults = []
        with warnings.catch_warnings(action="ignore"):  # Pillow's, about large pictures and odd EXIF
            for done, found in enumerate(threaded_map(fault, range(len(self.paths))), 1):
                faults += [found] if found else []
                progress("Reading photographs", done, len(self.paths))
        if faults:
            raise BipnetError("; ".join(faults[:5]) + (f"; and {len(faults) - 5} more" if len(faults) > 5 else ""))

    def _to_crop(self, index: int, side: int) -> np.ndarray | Tensor:
        photo = self[index]
        if self._device is None or index not in self._cache or min(photo.shape[:2]) < side:
            return photo
        if index not in self._resident:
            self._resident[index] = torch.tensor(photo.transpose(2, 0, 1).copy(), device=self._device).permute(1, 2, 0)
        return self._resident[index]

    def sample(self, count: int, side: int, rng: np.random.Generator) -> Tensor:
        """(count, 3, side, side) uint8 crops, each in one of its eight flips and turns."""
        crops = []
        for index in rng.integers(len(self), size=count).tolist():
            square = crop(self._to_crop(index, side), side, rng.random(2).tolist()).to(self._device)
            square = square.flip([axis for axis in (1, 2) if rng.random() < 0.5])
            crops.append(square.mT if rng.random() < 0.5 else square)
        return torch.stack(crops)
