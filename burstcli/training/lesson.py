"""What the training loop asks of its data, whichever network and data set they are."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol

import numpy as np
import torch
from torch import Tensor

from burstcli.progress import Progress

MOST_HELD_OUT = 300  # bursts in a validation, as many as the paper's


class Shown(NamedTuple):
    """Finished (B, 3, H, W) pictures in 0..1."""

    picture: Tensor
    truth: Tensor
    valid: Tensor | None = None  # (B, 1, H, W) flags, where not every pixel can be compared


@dataclass(frozen=True, eq=False)
class Lesson:
    """One batch, on the training device. Our own networks give a picture per scale, the paper's one."""

    inputs: tuple[Any, ...]  # the network's arguments
    loss: Callable[[list[Tensor]], Tensor]  # of the network's pictures
    judged: int  # which of them is validated
    interpolated: Callable[[], Tensor]  # what frame 0 alone gives in that picture's place
    show: Callable[[Tensor], Shown]  # develops either, and the truth
    tensors: tuple[Tensor, ...] = ()  # all that `inputs` and `loss` read, if steps on it can be replayed


class Course(Protocol):
    """Material is whatever `prepare` needs from the disk. Fetching it runs in threads, ahead of the steps."""

    def check(self, progress: Progress) -> None:
        """Refuses bad data before the run's folder is taken."""

    def fetch(self, rng: np.random.Generator) -> Any: ...

    def held_out(self) -> Iterator[Any]: ...

    def prepare(self, material: Any, generator: torch.Generator) -> Lesson: ...
