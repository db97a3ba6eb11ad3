"""The recipes' numbers, and the options with every default filled in."""

import math
from dataclasses import dataclass, replace

from burstcli.errors import BipnetError
from burstcli.models.description import Description
from burstcli.options import Options, Task
from burstcli.pipeline import choose_scale
from burstcli.training.options import TrainingOptions
from burstcli.training.team import Team

BROAD_STEPS, BROAD_BATCH, BROAD_FRAMES = 38_000, 64, 14
SMALL_BATCH = 8  # on recorded bursts, and without CUDA, where 64 would fill a laptop's memory
BROAD_RATE, FINE_TUNING_RATE, PAPER_RATE = 0.007, 0.001, 1e-4
PAPER_EPOCHS = {"sr": 300, "lowlight": 50, "denoise": 50, "burstsr": 15, "sid": 50}
PAPER_SIDES = {"sr": 48, "lowlight": 64, "denoise": 128, "burstsr": 80, "sid": 64}
BROAD_SIDE = 48
USUAL_RECIPES = {"lean": "complete", "fast": "everyday"}
SID_PATCHES = 28_000  # in one of the paper's epochs
LONGEST_UNVALIDATED = 1000  # steps


@dataclass(frozen=True)
class Settings:
    """With the network and the data, these decide every step of a run."""

    task: Task
    dataset: str
    recipe: str
    scale: int  # at which the run is validated
    frames: int
    steps: int
    batch: int
    side: int
    rate: float
    validate_every: int
    seed: int
    processes: int


def judged_scale(options: TrainingOptions, description: Description, dataset: str) -> int:
    if dataset == "burstsr":
        if 4 not in description.scales:
            raise BipnetError(f"BurstSR is a x4 set, and this network enlarges x{max(description.scales)}")
        description = replace(description, scales=(4,))
    return choose_scale(options.task, Options(scale=options.scale), description)


def settle(options: TrainingOptions, description: Description, dataset: str, items: int, team: Team) -> Settings:
    """`items` counts the photographs or bursts that there are to train on."""
    paper = description.architecture == "paper"
    experiment = options.task if dataset == "photos" else dataset
    broad = not paper and dataset == "photos"
    if options.recipe and not broad:
        raise BipnetError("--recipe is for the lean, compact and fast networks, on photographs")
    if options.compile and not (broad and team.device.type == "cuda" and team.size == 1):
        raise BipnetError("--compile is for the lean, compact and fast networks, on photographs and one CUDA device")
    batch = options.batch or (1 if paper else BROAD_BATCH if broad and team.device.type == "cuda" else SMALL_BATCH)
    bursts = (options.epochs or PAPER_EPOCHS[experiment]) * (SID_PATCHES if dataset == "sid" else items)
    steps = options.steps or (BROAD_STEPS if broad and not options.epochs else math.ceil(bursts / (batch * team.size)))
    fine_tuning = options.weights and options.recipe not in ("polish", "enlarge")
    return Settings(
        task=options.task,
        dataset=dataset,
        recipe=options.recipe or USUAL_RECIPES.get(description.architecture, "broad"),
        scale=judged_scale(options, description, dataset),
        frames=description.frames or options.frames or (8 if dataset == "sid" else BROAD_FRAMES),
        steps=steps,
        batch=batch,
        side=options.side or (BROAD_SIDE if broad else PAPER_SIDES[experiment]),
        rate=options.rate or (PAPER_RATE if paper else FINE_TUNING_RATE if fine_tuning else BROAD_RATE),
        validate_every=options.validate_every or min(math.ceil(steps / 5), max(LONGEST_UNVALIDATED, steps // 500)),
        seed=options.seed,
        processes=team.size,
    )
