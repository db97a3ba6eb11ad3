"""What can be chosen about a training run."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal, get_args

from burstcli.errors import BipnetError
from burstcli.models.description import Architecture
from burstcli.options import Task

Dataset = Literal["photos", "burstsr", "sid"]
Recipe = Literal["complete", "broad", "everyday", "polish", "enlarge"]

MOST_FRAMES, MOST_BURSTS = 64, 1024


@dataclass(frozen=True, kw_only=True)
class TrainingOptions:
    """The options of `bipnet train`, under the same names. None takes the value of the recipe, or of `weights`."""

    task: Task
    data: Path
    output: Path  # the run's folder
    arch: Architecture | None = None
    dataset: Dataset | None = None  # recognised from the layout of `data`
    held_out: Path | None = (
        None  # photographs for validation; by default a few of `data`, which are then not trained on
    )
    cache: Path | None = None  # for SID's decoded files
    weights: Path | str | None = None  # a file to fine-tune, or bayer, rgb or fast for the bundled ones
    resume: bool = False

    scale: int | None = None
    rgb: bool = False
    grey: bool = False
    ablation: str | None = None
    config: Mapping[str, Any] = field(default_factory=dict)  # fields of the architecture's configuration
    frames: int | None = None

    recipe: Recipe | None = None
    steps: int | None = None
    epochs: int | None = None  # in place of steps
    batch: int | None = None  # bursts per step and process
    side: int | None = None  # of a burst, in the network's input pixels
    rate: float | None = None  # the highest learning rate
    validate_every: int | None = None
    seed: int = 0
    device: str = "auto"
    compile: bool = False

    def __post_init__(self) -> None:
        for name, choices in (("task", Task), ("arch", Architecture), ("dataset", Dataset), ("recipe", Recipe)):
            if getattr(self, name) not in (*get_args(choices), None):
                raise BipnetError(f"--{name} must be one of {', '.join(get_args(choices))}, not {getattr(self, name)}")
        for name in ("steps", "epochs", "batch", "scale", "validate_every"):
            if (count := getattr(self, name)) is not None and count < 1:
                raise BipnetError(f"--{name.replace('_', '-')} must be 1 or more, not {count}")
        if (self.batch or 0) > MOST_BURSTS:
            raise BipnetError(f"--batch must be at most {MOST_BURSTS}, not {self.batch}")
        if self.steps and self.epochs:
            raise BipnetError("give --steps or --epochs, not both")
        if self.frames is not None and not 2 <= self.frames <= MOST_FRAMES:
            raise BipnetError(f"--frames must lie between 2 and {MOST_FRAMES}, not {self.frames}")
        if self.side is not None and (self.side % 4 or not 8 <= self.side <= 512):
            raise BipnetError(f"--side must be a multiple of 4 from 8 to 512, not {self.side}")
        if self.rate is not None and not 0 < self.rate <= 1:
            raise BipnetError(f"--rate must be above 0 and at most 1, not {self.rate}")
        if not 0 <= self.seed < 2**63:
            raise BipnetError(f"--seed must be 0 or more, and fit in 63 bits, not {self.seed}")
        if self.rgb and self.grey:
            raise BipnetError("give --rgb or --grey, not both")
        if self.weights is not None and (self.config or self.ablation):
            raise BipnetError("--weights bring their own configuration: leave out --config and --ablation")
