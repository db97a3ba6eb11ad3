"""What the frames say about themselves: levels, noise, defects, exposure, and which of them to use."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from statistics import mode

import numpy as np

from burstcli.burst import PLANE_COLOURS, PackedFrame
from burstcli.calibration.flicker import remove_flicker
from burstcli.calibration.hot_pixels import repair_hot_pixels
from burstcli.calibration.levels import clipped_at_black, find_clip_level, rough_brightness
from burstcli.calibration.lines import repair_lines
from burstcli.calibration.noise import Noise
from burstcli.calibration.response import straighten
from burstcli.calibration.screening import Screening, Verdict, screen_frames
from burstcli.calibration.spatial_noise import spatial_noise
from burstcli.calibration.survey import Survey, survey
from burstcli.errors import BipnetError
from burstcli.options import Options
from burstcli.parallel import frame_workers, threaded_map


@dataclass(frozen=True, eq=False)
class Calibration:
    frames: list[PackedFrame]  # those to merge, the reference first, each with its gain
    motions: list[np.ndarray]  # for each of them, a rough (3, 3) from the reference's packed pixels to its own
    verdicts: list[Verdict]  # for every frame given, in the order given
    clip_level: float
    clipped: bool  # noise below black was cut off
    noise: Noise  # of the reference, from that frame alone
    repaired_pixels: int
    flickered: bool  # and the bands were taken out
    changing: bool  # the scene or its light


def reference_index(frames: Sequence[PackedFrame], reference: str | int | None) -> int | None:
    names = [frame.name for frame in frames]
    if isinstance(reference, str):
        name = reference.replace("\\", "/").rpartition("/")[2]
        if name not in names:
            raise BipnetError(f"{reference}: the reference is not one of the frames ({names[0]} to {names[-1]})")
        return names.index(name)
    if reference is not None and not 0 <= reference < len(frames):
        raise BipnetError(f"the reference is frame {reference}, but the frames are 0 to {len(frames) - 1}")
    return reference


def without_fog(frame: PackedFrame, fog: np.ndarray) -> PackedFrame:
    return replace(
        frame, black_dn=(frame.black_dn + fog[PLANE_COLOURS[frame.kind]] * frame.range_dn).astype(np.float32)
    )


def calibrate(frames: Sequence[PackedFrame], options: Options, most_frames: int | None = None) -> Calibration:
    """Changes pixels in place. Past `most_frames`, those furthest from the reference are left out."""
    wanted = reference_index(frames, options.reference)
    clip_level = 1.0 if options.white is not None else find_clip_level(frames)

    def measure(frame: PackedFrame) -> tuple[bool, Noise]:
        clipped = clipped_at_black(frame) if options.clipped is None else options.clipped
        return clipped, Noise(*options.noise) if options.noise else spatial_noise(frame, clip_level, clipped)

    def survey_all() -> list[Survey]:
        return list(threaded_map(lambda frame: survey(frame, noise, clip_level), frames, frame_workers()))

    def screen() -> Screening:
        return screen_frames(frames, surveys, noise, wanted, options.screen_frames)

    typical = sorted(frames, key=rough_brightness)[len(frames) // 2]
    clipped, noise = measure(typical)
    repairing = not (options.keep_hot_pixels or typical.processed or typical.kind == "rgb")  # demosaicing hides defects
    repaired = repair_lines(frames, typical, noise) + repair_hot_pixels(frames, noise) if repairing else 0
    surveys = survey_all()
    flickered = options.screen_frames and remove_flicker(surveys, clip_level)
    if flickered:
        surveys = survey_all()
    reference, verdicts, fog, changing = screen()
    headroom_ev = straighten(frames, surveys, verdicts) if options.screen_frames else None
    if headroom_ev is not None:
        place = frames.index(typical)
        frames = [replace(frame, headroom_ev=headroom_ev) for frame in frames]
        typical = frames[place]
        clipped, noise = measure(typical)
        surveys = survey_all()
        reference, verdicts, fog, changing = screen()
    alike = (frames[reference].exposure, frames[reference].iso) == (typical.exposure, typical.iso)
    if not alike or verdicts[frames.index(typical)].dropped:
        clipped, noise = measure(frames[reference])
    if fog is not None:
        frames = [without_fog(frame, fog) for frame in frames]

    used: list[PackedFrame] = []
    motions = []
    for index in sorted(range(len(frames)), key=lambda index: (index != reference, abs(index - reference))):
        verdict = verdicts[index]
        if verdict.dropped is None and len(used) == most_frames:
            verdicts[index] = replace(verdict, dropped=f"more than the {most_frames} frames that these weights take")
        elif verdict.dropped is None and verdict.gain is not None and verdict.motion is not None:
            used.append(replace(frames[index], gain=verdict.gain))
            motions.append(verdict.motion)
    if wanted is None:  # a camera that points straight down changes its orientation at random
        usual = mode(frame.camera.orientation for frame in used)
        used[0] = replace(used[0], camera=replace(used[0].camera, orientation=usual))
    return Calibration(used, motions, verdicts, clip_level, clipped, noise, repaired, flickered, changing)
