"""Runs a network on a benchmark's burst, and makes the single-frame baseline that is scored beside it."""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from burstcli.api import merge_arrays
from burstcli.datasets import Sample
from burstcli.developing import Look, render
from burstcli.evaluation.benchmarks import Benchmark
from burstcli.evaluation.interpolation import interpolate_frame
from burstcli.frame import Camera, Layout
from burstcli.merging.tiling import GRID, blend, joined, split
from burstcli.options import Options
from burstcli.scene import Patch, Window

if TYPE_CHECKING:
    from burstcli.models.paper import PaperBIPNet

PAPER_TILE = 320  # input pixels; the published SR and grey bursts fit in one
_MARGIN = 8  # round each tile, for cross-fading: global attention makes neighbours differ a little


@dataclass(frozen=True, eq=False)
class PipelineRestorer:
    """The compact and fast networks, behind the calibration and registration that every photograph gets."""

    benchmark: Benchmark
    options: Options

    BASELINE = "the same network given frame 0 alone"

    def burst(self, sample: Sample) -> Tensor:
        benchmark, capture = self.benchmark, self.benchmark.capture
        options = replace(
            self.options,
            scale=benchmark.scale,
            reference=0,
            noise=sample.noise,
            blur_px=capture.blur_px,
            clipped=capture.clipped,
            view_shift_px=(capture.view_shift_px, capture.view_shift_px),
            screen_frames=False,
            keep_hot_pixels=True,
            keep_fringes=True,
        )
        layout: Layout = "RGGB" if benchmark.input == "bayer" else benchmark.input
        frames = F.pixel_shuffle(sample.frames, 2) if benchmark.input == "bayer" else sample.frames
        merged = merge_arrays(frames.permute(0, 2, 3, 1).squeeze(3).contiguous().numpy(), layout, options)
        picture = _in_target_space(merged, sample, benchmark)
        return picture.mean(0, keepdim=True) if layout == "grey" else picture

    def single_frame(self, sample: Sample) -> Tensor:
        return self.burst(replace(sample, frames=sample.frames[:1]))


@dataclass(frozen=True, eq=False)
class PaperRestorer:
    """The paper's network, given the frames as they are."""

    benchmark: Benchmark
    network: "PaperBIPNet"  # on `device`
    device: torch.device
    tile_px: int | None  # in sensor pixels

    BASELINE = "frame 0, plainly interpolated"

    def burst(self, sample: Sample) -> Tensor:
        """Takes the first frames of a longer burst, and repeats those of a shorter one."""
        config, (height, width) = self.network.config, sample.frames.shape[-2:]
        frames = sample.frames[torch.arange(config.frames) % len(sample.frames)]
        frames = F.pad(frames, (0, -width % GRID, 0, -height % GRID), mode="replicate")
        noise = sample.noise and torch.tensor(sample.noise, device=self.device).expand(1, config.frames, 2)
        whole, factor = Window(0, 0, frames.shape[3], frames.shape[2]), config.enlargement

        def restore(tile: Window) -> Patch:
            part = tile.grown(_MARGIN, whole)
            picture = self.network(frames[(None, ..., *part.slices)].to(self.device), noise)
            return Patch(factor * part.left, factor * part.top, picture[0].permute(1, 2, 0).cpu().numpy())

        side = self.tile_px // (1 if config.task == "denoise" else 2) if self.tile_px else PAPER_TILE
        patches = blend(map(restore, split(whole, side)), whole.times(factor), factor * 2 * _MARGIN)
        picture = joined(patches, whole.times(factor), config.output_channels)
        return _channels_first(picture[: factor * height, : factor * width])

    def single_frame(self, sample: Sample) -> Tensor:
        benchmark, frame = self.benchmark, sample.frames[0]
        if benchmark.input != "bayer":
            return frame
        shift = torch.full((1, 2), benchmark.capture.view_shift_px)
        enlarged = interpolate_frame(frame[None], benchmark.scale, shift)[0].permute(1, 2, 0).contiguous().numpy()
        return _in_target_space(enlarged, sample, benchmark)


def _channels_first(pixels: np.ndarray) -> Tensor:
    return torch.from_numpy(pixels).permute(2, 0, 1).contiguous()


def _in_target_space(linear: np.ndarray, sample: Sample, benchmark: Benchmark) -> Tensor:
    """From (H, W, 3) camera RGB."""
    if benchmark.target_curve is None:
        return _channels_first(linear) + benchmark.capture.darkening
    # The frames come amplified to the target's exposure. Our own tone curve would only be scored for being another.
    camera = sample.camera or Camera()
    light = render(linear, camera, Look(ev=camera.baseline_ev, space="linear", bits=32))
    return benchmark.target_curve(_channels_first(light).clamp_(0, 1))
