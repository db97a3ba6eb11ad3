"""Training on photographs, through the simulator."""

import zlib
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from burstcli import simulation
from burstcli.errors import BipnetError
from burstcli.evaluation.interpolation import interpolate_frame
from burstcli.models.description import Description
from burstcli.progress import Progress
from burstcli.simulation import BroadBatch, BroadRecipe, Bursts, Corpus, crop, find_photos, render
from burstcli.training.lesson import MOST_HELD_OUT, Lesson, Shown
from burstcli.training.losses import clamped_l1, displayed_errors, viewed_errors, viewed_loss
from burstcli.training.settings import Settings

ENLARGING_SHARES = {1: 0.35, 2: 0.25, 4: 0.4}  # of the loss, by scale
COMPLETE_SHARES = {1: 0.5, 2: 0.3, 4: 0.2}
SAME_SIZE_SHARES = {1: 0.7, 2: 0.15, 4: 0.15}  # the weights still offer every scale
PHOTOS_PER_DRAWING, MOST_DRAWINGS = 6, 2000
ERRORS: dict[str, Callable[..., dict[int, Tensor]]] = {
    "complete": partial(displayed_errors, toe=0.004, lamps=True),
    "broad": viewed_errors,
    "everyday": displayed_errors,
    "enlarge": displayed_errors,
    "polish": partial(displayed_errors, toe=0.002),
}


def split_photos(data: Path, held_out: Path | None) -> tuple[list[Path], list[Path]]:
    """The photographs to train on and those to validate on, which never overlap."""
    photos = find_photos(data)
    candidates = find_photos(held_out) if held_out else photos
    count = MOST_HELD_OUT if held_out else min(MOST_HELD_OUT, max(1, len(photos) // 16))
    kept = sorted(candidates, key=lambda path: zlib.crc32(path.name.encode(errors="replace")))[:count]
    barred = {path.resolve() for path in (candidates if held_out else kept)}
    training = [path for path in photos if path.resolve() not in barred]
    if not training:
        raise BipnetError(f"{data}: no photograph is left to train on, once {len(barred)} are held out for validation")
    return training, kept


def choose_recipe(description: Description, settings: Settings) -> BroadRecipe | simulation.Protocol:
    side, frames = settings.side, settings.frames
    if description.architecture != "paper":
        polish = settings.recipe == "polish"
        learns_x4 = description.interpolates and not polish
        return BroadRecipe(
            bayer=description.input == "bayer",
            side=side,
            frames=frames,
            oversampling=4 if learns_x4 or settings.scale == 4 else 2,
            dark=settings.task == "lowlight",
            everyday=settings.recipe != "broad",
            block=description.block,
            by_pixel=description.by_pixel,
            loose_colours=polish or settings.recipe == "complete",
            complete=settings.recipe == "complete",
        )
    if settings.task == "sr":
        return simulation.SyntheticBurst(settings.scale, side, frames)
    if settings.task == "lowlight":
        return simulation.LowLight(side, frames)
    return simulation.Denoising(description.input == "grey", None, side, frames)


def broad_lesson(batch: BroadBatch, scale: int, recipe: str) -> Lesson:
    every = SAME_SIZE_SHARES if scale == 1 else COMPLETE_SHARES if recipe == "complete" else ENLARGING_SHARES
    shares = {s: share for s, share in every.items() if s in batch.targets}

    def loss(pictures: list[Tensor]) -> Tensor:
        by_scale = dict(zip(shares, pictures, strict=True))
        return viewed_loss(ERRORS[recipe](by_scale, batch.targets, batch.camera_to_srgb), shares)

    return Lesson(
        inputs=(batch.burst, batch.noise, batch.traits, tuple(shares)),
        loss=loss,
        judged=list(shares).index(scale),
        interpolated=lambda: interpolate_frame(batch.burst.samples[:, 0], scale, 2 * batch.burst.phase[:, 0, :, 0, 0]),
        show=lambda picture: Shown(*(render(x, batch.camera_to_srgb) for x in (picture, batch.targets[scale]))),
        tensors=(*batch.burst[:4], batch.noise, batch.traits, *batch.targets.values(), batch.camera_to_srgb),
    )


def paper_lesson(bursts: Bursts, scale: int, finished: bool) -> Lesson:
    """`finished`: the truth is a developed picture."""

    def developed(picture: Tensor) -> Tensor:
        return render(picture.expand(-1, 3, -1, -1), bursts.camera_to_srgb)

    def interpolated() -> Tensor:
        picture = interpolate_frame(bursts.frames[:, 0], scale, bursts.motion.shift[:, 0])
        return developed(picture) if finished else picture

    return Lesson(
        inputs=(bursts.frames, bursts.noise[:, None].expand(-1, bursts.frames.shape[1], -1)),
        loss=lambda pictures: clamped_l1(pictures[0], bursts.truth),
        judged=0,
        interpolated=interpolated,
        show=lambda picture: Shown(*(x.clamp(0, 1) if finished else developed(x) for x in (picture, bursts.truth))),
    )


@dataclass(frozen=True, eq=False)
class SimulatedCourse:
    recipe: BroadRecipe | simulation.Protocol
    training: Corpus
    validation: Corpus
    settings: Settings

    @staticmethod
    def of(
        training: Sequence[Path],
        kept: Sequence[Path],
        description: Description,
        settings: Settings,
        device: torch.device,
    ) -> "SimulatedCourse":
        recipe = choose_recipe(description, settings)
        drawn = min(len(training) // PHOTOS_PER_DRAWING, MOST_DRAWINGS) if isinstance(recipe, BroadRecipe) else 0
        return SimulatedCourse(
            recipe, Corpus(training, drawn, device if device.type == "cuda" else None), Corpus(kept), settings
        )

    def check(self, progress: Progress) -> None:
        self.validation.check()
        self.training.check(progress)

    def fetch(self, rng: np.random.Generator) -> Tensor:
        return self.training.sample(self.settings.batch, self.recipe.photo_px, rng)

    def held_out(self) -> Iterator[Tensor]:
        """One at a time, so that the bursts do not depend on the batch size."""
        for index in range(len(self.validation)):
            yield crop(self.validation[index], self.recipe.photo_px)[None]

    def prepare(self, material: Tensor, generator: torch.Generator) -> Lesson:
        batch = self.recipe.simulate(material.to(generator.device), generator)
        if isinstance(batch, BroadBatch):
            return broad_lesson(batch, self.settings.scale, self.settings.recipe)
        return paper_lesson(batch, self.settings.scale, finished=self.settings.task == "lowlight")
