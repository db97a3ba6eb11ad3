"""What runs a network on one tile, and the choice of it."""

from functools import lru_cache
from importlib import resources
from pathlib import Path
from typing import NamedTuple, Protocol

import numpy as np

from burstcli.burst import Kind
from burstcli.errors import BipnetError
from burstcli.models.description import Description
from burstcli.options import Options
from burstcli.registration.sampling import Samples

BUNDLED = Path(str(resources.files("burstcli.bundled")))


class Tile(NamedTuple):
    """A network's result for one tile; see `models.registered.Restored`."""

    picture: np.ndarray  # (3, 2 s h, 2 s w)
    mean: np.ndarray  # (P, h, w)
    frames_used: np.ndarray  # (1, h, w)


class Engine(Protocol):
    description: Description
    device: str
    workers: int  # tiles to run at once

    def free_bytes(self) -> int: ...

    def expect(self, frames: int, height: int, width: int, scale: int) -> None:
        """A hint of the tiles to come, which may prove wrong."""

    def __call__(
        self, samples: Samples, noise: np.ndarray, traits: np.ndarray, scatter: np.ndarray | None, scale: int
    ) -> Tile:
        """The arrays are as in `models.registered`. Raises `MemoryError` if the tile is too large."""


@lru_cache(maxsize=4)
def _engine(path: Path, modified_ns: int, device: str) -> Engine:
    """Cached, so that many bursts load a network once; `modified_ns` notices a file that was replaced."""
    if path.parent == BUNDLED and path.stem.startswith("fast") and device in ("auto", "cpu"):
        from burstcli.merging.onnx_engine import OnnxEngine

        return OnnxEngine(path)
    from burstcli.merging.torch_engine import TorchEngine

    return TorchEngine(path, device)


def open_weights(path: Path, device: str) -> Engine:
    try:
        return _engine(path.absolute(), path.stat().st_mtime_ns, device)
    except OSError as error:
        raise BipnetError(f"{path}: cannot be read: {error.strerror}") from error


def choose_engine(kind: Kind, options: Options) -> Engine:
    """The weights that were asked for, or else the bundled ones for this kind of frame."""
    planes = "bayer" if kind == "bayer" else "rgb"
    if options.weights is None:
        name = f"fast-{planes}" if options.quality == "fast" else planes
        return open_weights(BUNDLED / f"{name}.safetensors", options.device)
    engine = open_weights(Path(options.weights), options.device)
    if engine.description.architecture != "paper" and engine.description.input != planes:
        raise BipnetError(f"{options.weights}: takes {engine.description.input} frames, and these are {kind}")
    return engine
