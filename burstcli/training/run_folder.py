"""The files of a run. Each appears whole or not at all, and the checkpoint alone is enough to go on from."""

import json
import os
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.torch
from PIL import Image
from torch import Tensor

from burstcli.atomic import atomic_path, make_folder
from burstcli.errors import BipnetError

FORMAT_VERSION = "1"
CHECKPOINT = "checkpoint.safetensors"
DAMAGE = (OSError, safetensors.SafetensorError, KeyError, TypeError, ValueError)
UNFINISHED = ".bipnet-*.part"  # what a kill leaves of `atomic_path`


@dataclass(frozen=True)
class Metrics:
    """One validation, and the steps since the one before."""

    step: int
    psnr: float  # dB, of developed held-out pictures
    interpolation_psnr: float  # of frame 0 alone, interpolated
    loss: float | None  # mean
    rate: float
    seconds: float  # spent on those steps
    data_seconds: float  # the part spent simulating, or waiting for files


@dataclass
class Standing:
    """How far a run has come. The sums are over the steps since the last validation."""

    step: int = 0
    history: list[Metrics] = field(default_factory=list)
    losses: int = 0
    loss_sum: float = 0.0
    seconds: float = 0.0
    data_seconds: float = 0.0


def read_metadata(checkpoint: Path) -> dict[str, str]:
    with safetensors.safe_open(checkpoint, "pt") as file:
        return file.metadata() or {}


def stored_identity(folder: Path) -> dict[str, Any]:
    """What the run in `folder` began with; empty if that cannot be read, which `RunFolder.read` reports."""
    try:
        return dict(json.loads(read_metadata(folder / CHECKPOINT)["identity"]))
    except DAMAGE:
        return {}


class RunFolder:
    def __init__(self, path: Path, identity: dict[str, Any]) -> None:
        """`identity` holds all that has to be the same for a run to be resumed."""
        self.path, self._identity = path, json.loads(json.dumps(identity))
        self.checkpoint, self.best = path / CHECKPOINT, path / "best.safetensors"

    def read(self, resume: bool) -> tuple[Standing, dict[str, Tensor]] | None:
        """The run that is to be continued, or None if the folder is free for a new one."""
        if self.checkpoint.is_file():
            if not resume:
                raise BipnetError(f"{self.path}: holds a training run; add --resume, or choose another folder")
            return self._read_checkpoint()
        try:
            taken = self.path.exists() and any(not entry.match(UNFINISHED) for entry in self.path.iterdir())
        except OSError as error:
            raise BipnetError(f"{self.path}: cannot be used as a folder: {error.strerror}") from error
        if taken:
            raise BipnetError(f"{self.path}: is not empty, and holds no run to resume; choose a new folder")
        return None

    def _read_checkpoint(self) -> tuple[Standing, dict[str, Tensor]]:
        try:
            metadata = read_metadata(self.checkpoint)
            if (version := metadata["checkpoint_version"]) != FORMAT_VERSION:
                raise BipnetError(f"{self.checkpoint}: has format {version:.20}; this bipnet reads {FORMAT_VERSION}")
            identity, saved = json.loads(metadata["identity"]), json.loads(metadata["standing"])
            for name, value in self._identity.items():
                if identity[name] != value:
                    raise BipnetError(f"{self.path}: the run began with {name} {identity[name]}, and this has {value}")
            standing = Standing(**{**saved, "history": [Metrics(**row) for row in saved["history"]]})
            return standing, safetensors.torch.load(self.checkpoint.read_bytes())
        except DAMAGE as error:
            raise BipnetError(f"{self.checkpoint}: is damaged, or is not a training checkpoint") from error

    def save(self, standing: Standing, tensors: dict[str, Tensor]) -> None:
        """Writes the checkpoint, and then the log from it, so that the log never runs ahead."""
        make_folder(self.path)
        for leftover in self.path.rglob(UNFINISHED):
            leftover.unlink()
        metadata = {
            "checkpoint_version": FORMAT_VERSION,
            "identity": json.dumps(self._identity),
            "standing": json.dumps(asdict(standing)),
        }
        with atomic_path(self.checkpoint) as temporary, temporary.open("wb") as file:
            file.write(safetensors.torch.save({name: t.cpu().contiguous() for name, t in tensors.items()}, metadata))
            file.flush()
            os.fsync(file.fileno())  # days of work must outlive a power cut
        with atomic_path(self.path / "metrics.jsonl") as temporary:
            temporary.write_text("".join(json.dumps(asdict(row)) + "\n" for row in standing.history))

    def save_preview(self, step: int, pixels: np.ndarray) -> None:
        make_folder(self.path / "previews")
        with atomic_path(self.path / "previews" / f"{step:08}.png") as temporary:
            Image.fromarray(pixels).save(temporary, "PNG", compress_level=1)
