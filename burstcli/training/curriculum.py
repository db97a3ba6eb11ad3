"""Opens the data that the options name, as a course for the given network."""

import zlib
from typing import NamedTuple

from burstcli.datasets import SID, BurstSR
from burstcli.errors import BipnetError
from burstcli.evaluation.aligned import BORDER_PX
from burstcli.evaluation.benchmarks import recognise_dataset
from burstcli.models.description import Description
from burstcli.training.lesson import Course
from burstcli.training.options import TrainingOptions
from burstcli.training.recorded import RecordedCourse
from burstcli.training.settings import Settings, settle
from burstcli.training.simulated import SimulatedCourse, split_photos
from burstcli.training.team import Team

TASK_OF = {"burstsr": "sr", "sid": "lowlight"}


class Curriculum(NamedTuple):
    course: Course
    settings: Settings
    contents: str  # tells this data from other data, wherever its folder has moved to


def open_curriculum(options: TrainingOptions, description: Description, team: Team) -> Curriculum:
    dataset = options.dataset or recognise_dataset(options.data)
    if options.cache and dataset != "sid":
        raise BipnetError("--cache is only for SID")
    if dataset == "photos":
        photos, kept = split_photos(options.data, options.held_out)
        settings = settle(options, description, dataset, len(photos), team)
        names = zlib.crc32("/".join(path.name for path in (*photos, *kept)).encode(errors="replace"))
        contents = f"of {len(photos)} + {len(kept)} photographs (names {names:08x})"
        return Curriculum(SimulatedCourse.of(photos, kept, description, settings, team.device), settings, contents)

    if dataset not in TASK_OF:
        raise BipnetError(f"{options.data}: is a set for scoring ({dataset}); train on photographs, BurstSR or SID")
    if options.task != TASK_OF[dataset] or description.input != "bayer" or options.held_out:
        raise BipnetError(f"{dataset} is for --task {TASK_OF[dataset]} on Bayer frames, with its own validation split")
    training: BurstSR | SID
    validation: BurstSR | SID
    if dataset == "sid":
        training, validation = SID(options.data, "train", options.cache), SID(options.data, "val", options.cache)
    else:
        training, validation = BurstSR(options.data, "train"), BurstSR(options.data, "val")
    settings = settle(options, description, dataset, len(training), team)
    if dataset == "burstsr" and settings.side * settings.scale <= BORDER_PX:
        raise BipnetError("--side must be 12 or more for BurstSR, whose loss leaves out a border")
    course = RecordedCourse(training, validation, settings, description.architecture == "paper", description.block)
    return Curriculum(course, settings, f"of {len(training)} + {len(validation)} bursts")
