"""The training loop. A step's randomness depends on its number alone, so a resumed run needs no generator's state."""

import math
import time
from collections.abc import Callable
from dataclasses import asdict, dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from burstcli.devices import has_bf16, is_out_of_memory
from burstcli.errors import BipnetError
from burstcli.parallel import core_count, threaded_map
from burstcli.progress import Progress, silent
from burstcli.training.curriculum import open_curriculum
from burstcli.training.lesson import Course, Lesson
from burstcli.training.optimisers import Descent
from burstcli.training.options import TrainingOptions
from burstcli.training.run_folder import Metrics, RunFolder, Standing
from burstcli.training.settings import Settings
from burstcli.training.start import starting_network
from burstcli.training.stepping import ReplayingStepper, Stepper
from burstcli.training.team import Team
from burstcli.training.validation import validate
from burstcli.weights import Network, describe, save_weights, stated_config

CHECKPOINT_EVERY_S = 300  # besides one at every validation
MOST_FAILED_STEPS = 20  # in a row
MOST_LOADERS = 8


@dataclass(frozen=True)
class TrainingResult:
    weights: Path  # those that validated best
    history: list[Metrics]

    @property
    def best(self) -> Metrics:
        return max(self.history, key=lambda metrics: metrics.psnr)


@dataclass(eq=False)
class Run:
    network: Network
    descent: Descent
    course: Course
    settings: Settings
    team: Team
    folder: RunFolder
    standing: Standing
    failures: int = 0  # in a row

    def __post_init__(self) -> None:
        self._mixed = has_bf16(self.team.device) and describe(self.network).bears_bf16

    def save(self) -> None:
        tensors = {f"network/{name}": tensor for name, tensor in self.network.state_dict().items()}
        self.folder.save(self.standing, tensors | self.descent.tensors())

    def restore(self, standing: Standing, tensors: dict[str, Tensor]) -> None:
        try:
            self.network.load_state_dict({name: tensors.pop(f"network/{name}") for name in self.network.state_dict()})
            self.descent.restore(tensors)
        except (KeyError, ValueError, RuntimeError) as error:
            raise BipnetError(f"{self.folder.checkpoint}: does not hold this network's tensors") from error
        self.standing = standing

    def predict(self, network: nn.Module, lesson: Lesson) -> list[Tensor]:
        with torch.autocast("cuda" if self.team.device.type == "cuda" else "cpu", torch.bfloat16, enabled=self._mixed):
            output = network(*lesson.inputs)
        return [picture.float() for picture in (output if isinstance(output, list) else [output])]

    def review(self) -> Metrics:
        """Validates, keeps the weights if they are the best so far, and writes a checkpoint."""
        now = self.standing
        found = validate(partial(self.predict, self.network), self.course, self.team.device)
        if all(found.psnr > earlier.psnr for earlier in now.history):
            save_weights(self.network, self.folder.best)
        self.folder.save_preview(now.step, found.preview)
        loss, rate = now.loss_sum / now.losses if now.losses else None, self.descent.rate(now.step)
        metrics = Metrics(now.step, found.psnr, found.interpolation_psnr, loss, rate, now.seconds, now.data_seconds)
        self.standing = Standing(now.step, [*now.history, metrics])
        self.save()
        return metrics

    def fetch(self, step: int) -> tuple[Any, int]:
        """A step's material, and the seed for simulating it."""
        rng = np.random.default_rng([self.settings.seed, self.team.rank, step])
        return self.course.fetch(rng), int(rng.integers(2**63))

    def settle(self, stepper: Stepper) -> None:
        """Waits for the step that was begun, and counts its loss."""
        if (loss := stepper.outcome()) is None:
            return
        self.failures = self.failures + 1 if math.isnan(loss) else 0
        if self.failures == MOST_FAILED_STEPS:
            last = self.standing.step - 1
            raise BipnetError(f"{self.folder.path}: training diverged by step {last}; start again at a lower --rate")
        if not self.failures:
            self.standing.losses += 1
            self.standing.loss_sum += loss

    def stepper(self, shared: nn.Module, compiled: bool) -> Stepper:
        def objective(lesson: Lesson) -> Tensor:
            return lesson.loss(self.predict(shared, lesson))

        if compiled:
            return ReplayingStepper(objective, self.descent, self.team.device)
        return Stepper(objective, self.descent)

    def finish(self, stepper: Stepper, progress: Progress, report: Callable[[Metrics], None]) -> None:
        settings, saved_at = self.settings, time.monotonic()
        steps = range(self.standing.step, settings.steps)
        materials = threaded_map(self.fetch, steps, min(core_count(), MOST_LOADERS))
        for step in steps:
            began = time.monotonic()
            material, seed = next(materials)
            lesson = self.course.prepare(material, torch.Generator(self.team.device).manual_seed(seed))
            self.standing.data_seconds += time.monotonic() - began
            self.settle(stepper)
            stepper.begin(lesson, step)
            self.standing.step += 1
            validating = (step + 1) % settings.validate_every == 0 or step + 1 == settings.steps
            saving = time.monotonic() - saved_at > CHECKPOINT_EVERY_S
            if validating or saving:
                self.settle(stepper)
            self.standing.seconds += time.monotonic() - began
            if not self.team.leads:
                continue
            progress("Training", step + 1, settings.steps)
            if validating:
                report(self.review())
            elif saving:
                self.save()
            if validating or saving:
                saved_at = time.monotonic()


def train(
    options: TrainingOptions, progress: Progress = silent, report: Callable[[Metrics], None] = lambda metrics: None
) -> TrainingResult | None:
    """Trains into the folder `options.output`, and calls `report` after each validation.

    Under `torchrun` only the first process reports and has a result; the others return None.
    """
    team = Team.from_environment(options.device)
    network = starting_network(options).to(team.device).train()
    description = describe(network)
    course, settings, contents = open_curriculum(options, description, team)
    identity = {"arch": description.architecture, "data": contents, **asdict(settings), **stated_config(network)}
    descent = Descent(network, description.architecture == "paper", settings)
    run = Run(network, descent, course, settings, team, RunFolder(options.output, identity), Standing())
    if saved := run.folder.read(options.resume):
        run.restore(*saved)

    try:
        with team.joined(network, run.standing.step, every_weight_used=settings.dataset == "photos") as shared:
            if team.leads:
                course.check(progress)
                run.save()  # before any other file, so that whatever a kill leaves can be resumed
                if not run.standing.history:
                    report(run.review())
            run.finish(run.stepper(shared, options.compile), progress, report)
    except RuntimeError as error:
        if not is_out_of_memory(error):
            raise
        raise BipnetError(f"{team.device} ran out of memory: lower --batch or --side, in a new folder") from error
    return TrainingResult(run.folder.best, run.standing.history) if team.leads else None
