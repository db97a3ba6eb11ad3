"""Training on bursts from real cameras: BurstSR and SID."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from burstcli.datasets import SID, BurstSR, Sample
from burstcli.evaluation.aligned import align, aligned_l1
from burstcli.evaluation.interpolation import interpolate_frame
from burstcli.frame import Camera
from burstcli.models.layers import mix_colours
from burstcli.models.registered import Registered
from burstcli.progress import Progress
from burstcli.simulation.colour import libraw_curve, render
from burstcli.training.front_end import registered_inputs
from burstcli.training.lesson import MOST_HELD_OUT, Lesson, Shown
from burstcli.training.losses import clamped_l1
from burstcli.training.settings import Settings


class Crops(NamedTuple):
    frames: Tensor  # (B, T, 4, H, W)
    target: Tensor
    camera_to_srgb: Tensor  # (B, 3, 3) white balance included
    registered: list[Tensor]  # the parts of a `Registered`, then noise and traits; empty for the paper's network


def flipped(sample: Sample, axis: int) -> Sample:
    """Mirrors along `axis`, -1 or -2, and moves by one sensor pixel, which keeps the Bayer phase."""

    def mirror(x: Tensor, pixel: int) -> Tensor:
        return torch.cat([x.narrow(axis, 0, x.shape[axis] - pixel).flip(axis), x.narrow(axis, pixel, pixel)], axis)

    mosaics = F.pixel_shuffle(sample.frames, 2)
    target = mirror(sample.target, sample.target.shape[axis] // mosaics.shape[axis])
    return replace(sample, frames=F.pixel_unshuffle(mirror(mosaics, 1), 2), target=target)


def as_libraw_renders(picture: Tensor, camera_to_srgb: Tensor) -> Tensor:
    return libraw_curve(mix_colours(camera_to_srgb, picture).clamp(max=1))


@dataclass(frozen=True, eq=False)
class RecordedCourse:
    training: BurstSR | SID
    validation: BurstSR | SID
    settings: Settings
    paper: bool
    block: int = 1  # see `Description`
    _cameras: dict[tuple[int, int], Camera | None] = field(default_factory=dict)

    def _crop(self, bursts: BurstSR | SID, index: int, seed: int) -> Sample:
        sample = bursts.crop(index, self.settings.side, torch.Generator().manual_seed(seed))
        if sample.camera is None:  # SID reads it only with whole frames, which is too slow to repeat
            if (id(bursts), index) not in self._cameras:
                self._cameras[id(bursts), index] = bursts[index].camera
            sample = replace(sample, camera=self._cameras[id(bursts), index])
        return replace(sample, frames=sample.frames[torch.arange(self.settings.frames) % len(sample.frames)])

    def _stacked(self, samples: list[Sample]) -> Crops:
        cameras = [sample.camera or Camera() for sample in samples]
        matrices = np.stack([camera.sensor_to_srgb for camera in cameras], dtype=np.float32)
        inputs = [] if self.paper else [registered_inputs(sample.frames, self.block) for sample in samples]
        return Crops(
            torch.stack([sample.frames for sample in samples]),
            torch.stack([sample.target for sample in samples]),
            torch.from_numpy(matrices),
            [torch.stack(parts) for parts in zip(*inputs, strict=True)],
        )

    def check(self, progress: Progress) -> None:
        """The sets have checked their layout; this tries a crop of each."""
        for bursts in (self.training, self.validation):
            self._stacked([self._crop(bursts, 0, 0)])

    def fetch(self, rng: np.random.Generator) -> Crops:
        samples = []
        for index in rng.integers(len(self.training), size=self.settings.batch).tolist():
            sample = self._crop(self.training, index, int(rng.integers(2**63)))
            for axis in (-1, -2):
                sample = flipped(sample, axis) if rng.random() < 0.5 else sample
            samples.append(sample)
        return self._stacked(samples)

    def held_out(self) -> Iterator[Crops]:
        count = len(self.validation)
        for index in np.linspace(0, count - 1, min(count, MOST_HELD_OUT)).astype(int).tolist():
            yield self._stacked([self._crop(self.validation, index, index)])

    def prepare(self, material: Crops, generator: torch.Generator) -> Lesson:
        frames, target, to_srgb = (x.to(generator.device) for x in material[:3])
        parts, scale = [x.to(generator.device) for x in material.registered], self.settings.scale
        inputs = (frames,) if self.paper else (Registered(*parts[:4]), *parts[4:], (scale,))

        def interpolated() -> Tensor:
            return interpolate_frame(frames[:, 0], scale)

        if self.settings.dataset == "burstsr":

            def show_aligned(picture: Tensor) -> Shown:
                matched, valid = align(picture, target, frames)
                return Shown(render(matched, to_srgb), render(target, to_srgb), valid)

            return Lesson(
                inputs, lambda pictures: aligned_l1(pictures[0], target, frames), 0, interpolated, show_aligned
            )

        def finished(picture: Tensor) -> Tensor:
            return picture if self.paper else as_libraw_renders(picture, to_srgb)

        return Lesson(
            inputs=inputs,
            loss=lambda pictures: clamped_l1(finished(pictures[0]), target),
            judged=0,
            interpolated=lambda: as_libraw_renders(interpolated(), to_srgb) if self.paper else interpolated(),
            show=lambda picture: Shown(finished(picture).clamp(0, 1), target),
        )
