"""Packed frames to the patches of one picture: their analysis decides how they are merged and shown."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import get_args

import numpy as np

from burstcli.analysis import Analysis, analyse
from burstcli.burst import SAME_EXPOSURE, PackedFrame
from burstcli.calibration import Calibration
from burstcli.calibration.fringes import remove_fringes
from burstcli.calibration.noise import Noise, noise_by_frame
from burstcli.calibration.reference import least_exposed
from burstcli.calibration.shake import measure_shake
from burstcli.calibration.spatial_noise import fog_level
from burstcli.calibration.survey import unclipped_colours
from burstcli.errors import BipnetError
from burstcli.merging.blotches import blotching_noise
from burstcli.merging.calming import Calming
from burstcli.merging.clipping import StandIns, ceiling
from burstcli.merging.engine import Engine, choose_engine
from burstcli.merging.lights import FACTOR, Knees
from burstcli.merging.merger import Merger
from burstcli.merging.restoring import Restoring
from burstcli.merging.steadying import Steadying
from burstcli.merging.subjects import Check, subject_checks
from burstcli.merging.texture import texture_share
from burstcli.merging.tiling import FOOTPRINTS, GRID, common_size, tile_side
from burstcli.merging.tints import weigh_tints
from burstcli.merging.views import choose_views
from burstcli.models.description import Description
from burstcli.models.traits import BLUR_RANGE_PX, camera_traits
from burstcli.options import Options, Task
from burstcli.progress import Progress
from burstcli.reading.opcodes import with_green_warps
from burstcli.report import BurstReport
from burstcli.scene import Patch, Scene, Window

DRIFT_EV = 0.5  # exposures that differ by no more make no bracket
BRIGHTENED_MEAN = 0.1  # the paper's low-light network sees a burst amplified to a long exposure


@dataclass(frozen=True, eq=False)
class Merge:
    """A burst that is ready to merge. The slow work happens as `patches` is read."""

    scene: Scene
    report: BurstReport
    merger: Merger
    wanted: Window  # the scene's window, in sensor pixels of the frames that `merger` holds

    def patches(self, progress: Progress) -> Iterator[Patch]:
        return self.merger.patches(self.wanted, progress)

    def reference_patch(self) -> Patch:
        """The reference frame alone over the scene's window, at x1 and plainly demosaiced."""
        return Patch(0, 0, self.merger.frames[0].picture()[self.wanted.slices])

    def frames_used(self) -> np.ndarray:
        """A coarse map over the scene's window, once every patch has been read."""
        return self.merger.frames_used[self.wanted.on_grid(2 * GRID).times(1 / (2 * GRID)).slices]


def choose_scale(task: Task | None, options: Options, description: Description | None = None) -> int:
    """`description` is that of the weights, unless they are the bundled ones."""
    if task is not None and task not in get_args(Task):
        raise BipnetError(f"the task must be sr, denoise or lowlight, not {task}")
    offered = description.scales if description else (1, 2, 4)
    fitting = [scale for scale in offered if task is None or (scale > 1) == (task == "sr")]
    if not fitting:
        raise BipnetError(f"{options.weights}: these weights give x{offered[0]} pictures, and cannot serve {task}")
    if options.scale is not None and options.scale not in fitting:
        raise BipnetError(f"--scale must be {' or '.join(map(str, fitting))} here, not {options.scale}")
    return options.scale or fitting[0]


def make_steadying(found: Analysis, noises: np.ndarray, blur_px: float) -> Steadying | None:
    shake = measure_shake(found.frames, found.flow, noises, found.calibration.clip_level)
    return Steadying.of(shake, found.frames[0].kind, noises, blur_px)


def choose_checks(found: Analysis, description: Description, noises: np.ndarray) -> list[Check]:
    if description.interpolates:
        return subject_checks(found.frames, found.flow, noises, found.calibration.clip_level)
    wanted = description.block > 1 and found.calibration.changing
    return [partial(weigh_tints, frames=found.frames, noises=noises)] if wanted else []


def make_knees(found: Analysis, noise: Noise) -> Knees:
    return Knees.of(unclipped_colours(found.frames, found.motions, FACTOR, found.calibration.clip_level), noise)


def choose_side(engine: Engine, frames: int, window: Window, options: Options) -> int:
    return options.tile // 2 if options.tile else tile_side(engine, frames, window.width * window.height // 4)


def announce_tiles(engine: Engine, frames: Sequence[PackedFrame], scale: int, options: Options) -> None:
    """As they will be if no frame is dropped."""
    whole = frames[0].whole.on_grid(GRID)
    side = choose_side(engine, len(frames), Window(0, 0, *frames[0].size[::-1]), options)
    tile = Window(0, 0, 0, 0).widened(*common_size(whole, side, FOOTPRINTS[engine.description.architecture]), whole)
    engine.expect(len(frames), tile.height, tile.width, scale)


def make_merger(found: Analysis, engine: Engine, scale: int, options: Options) -> Merger:
    reference, description, clip_level = found.frames[0], engine.description, found.calibration.clip_level
    blur_px = float(np.clip(found.blur_px * options.sharpness, *BLUR_RANGE_PX))
    ours, shifted = description.architecture != "paper", any(options.view_shift_px)
    brightening = float(np.clip(BRIGHTENED_MEAN / max(found.overview.mean(), 1e-6), 1, 300))
    grey, to_srgb = reference.kind == "grey", reference.camera.sensor_to_srgb
    noises = noise_by_frame(found.noise, found.frames)
    calming = Calming.of(noises, reference.processed) if ours else None
    stated = (calming.restated(noises) if calming else noises) * np.float32(max(options.strength, 0.25) ** 2)
    restoring = Restoring(
        engine=engine,
        kind=reference.kind,
        noise=stated,
        traits=camera_traits(blur_px, found.calibration.clipped, reference.processed, grey, to_srgb),
        scale=scale,
        texture=texture_share(options.strength, description.architecture),
        scatter=found.scatter,
        knees=make_knees(found, calming.after if calming else found.noise) if ours else None,
        stand_ins=StandIns.of(found.frames, stated, clip_level) if ours else None,
        sharpened=ours and reference.camera.rendered and reference.kind != "bayer",
        amplification=brightening if description.output == "srgb" else None,
    )
    return Merger(
        restoring=restoring,
        frames=found.frames,
        flow=replace(found.flow, shift=(options.view_shift_px[0] / 2, options.view_shift_px[1] / 2)),
        clip_level=clip_level,
        side=choose_side(engine, len(found.frames), found.window, options),
        views=choose_views(options.quality, shifted),
        steadying=make_steadying(found, noises, blur_px) if ours and not shifted else None,
        checks=() if shifted else choose_checks(found, description, noises),
        calming=calming,
        blotching=blotching_noise(stated, found.overview, reference.camera.lossy) if ours and not grey else None,
    )


def bracket_stops(calibration: Calibration) -> tuple[float, float]:
    """From the least exposed frames up to the median exposure, and up to the reference's; 0 for what is no bracket."""
    frames = calibration.frames
    gains = np.array([frame.gain[1] for frame in frames])
    if np.ptp(np.log2(gains)) <= DRIFT_EV:
        return 0.0, 0.0
    least = gains[least_exposed(frames, dict(enumerate(gains.tolist())))].min()
    reference_ev = -math.log2(least) if least * SAME_EXPOSURE < 1 else 0.0
    # A long exposure that hand shake spoilt still tells how bright the picture was meant to be.
    blurred = [each.gain[1] for each in calibration.verdicts if each.dropped == "blurred" and each.gain is not None]
    return max(0.0, float(np.median(np.log2([*gains, *blurred]))) + reference_ev), reference_ev


def make_scene(found: Analysis, scale: int, finished: bool, options: Options) -> Scene:
    reference, (bracket_ev, reference_ev) = found.frames[0], bracket_stops(found.calibration)
    foggy = reference.camera.rendered and bracket_ev < reference_ev + DRIFT_EV  # longer exposures clear the shadows
    return Scene(
        camera=with_green_warps(reference.camera) if found.fringes else reference.camera,
        frame_size=reference.size,
        window=found.window,
        scale=scale,
        preview=found.overview,
        clip_level=ceiling(found.frames, found.calibration.clip_level),
        bracket_ev=bracket_ev + reference.headroom_ev,
        reference_ev=reference_ev,
        linear_ev=-reference_ev if options.reference is None else 0.0,
        starry_sky=found.flow.sky.colour(found.overview) if found.flow.sky else None,
        fog_level=fog_level(found.calibration.noise) if foggy else 0.0,
        grey=reference.kind == "grey",
        finished=finished,
    )


def plan_merge(frames: Sequence[PackedFrame], task: Task | None, options: Options, progress: Progress) -> Merge:
    engine = choose_engine(frames[0].kind, options)
    scale = choose_scale(task, options, engine.description)
    if not options.crop:
        announce_tiles(engine, frames, scale, options)
    found = analyse(frames, options, engine.description.frames, progress)
    if found.fringes:
        remove_fringes(found.calibration.frames, found.fringes, found.region, found.noise, found.calibration.clip_level)
    scene = make_scene(found, scale, engine.description.output == "srgb", options)
    return Merge(scene, found.report, make_merger(found, engine, scale, options), found.wanted)
