"""All that is measured before a network runs: calibration, registration, noise and the lens."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from burstcli.burst import PackedFrame
from burstcli.calibration import Calibration, calibrate
from burstcli.calibration.blur import measure_blur
from burstcli.calibration.fringes import Fringes, measure_fringes
from burstcli.calibration.horizon import find_sky
from burstcli.calibration.noise import Noise, believed
from burstcli.calibration.scatter import measure_scatter
from burstcli.calibration.survey import preview
from burstcli.calibration.temporal_noise import alike_frames, gather_probes, measured_noise
from burstcli.developing import sensor_window
from burstcli.options import Options
from burstcli.progress import Progress
from burstcli.registration.coarse import rescale
from burstcli.registration.flow import Flow
from burstcli.registration.registering import register
from burstcli.registration.sampling import Samples
from burstcli.report import BurstReport, describe_burst
from burstcli.scene import Window

CROP_CONTEXT = 64  # packed pixels kept round a crop, beyond the frames' motion


@dataclass(frozen=True, eq=False)
class Analysis:
    calibration: Calibration
    frames: list[PackedFrame]  # those to merge, the reference first, cut to what `window` needs
    motions: list[np.ndarray]  # their rough ones
    flow: Flow
    noise: Noise
    scatter: float
    blur_px: float
    fringes: Fringes | None
    region: Window  # of the packed frame, that `frames` hold
    window: Window  # of the sensor
    wanted: Window  # the same, within `frames`
    overview: np.ndarray  # block means of the whole reference
    report: BurstReport


def region_for(window: Window, calibration: Calibration) -> tuple[Window, Window]:
    """The packed pixels that a `window` of the sensor needs, and that window within them."""
    top, left = calibration.frames[0].padding
    padded = window._replace(left=window.left + left, top=window.top + top)
    cells = padded.on_grid(32).times(0.5)
    corners = np.array([[cells.left + x, cells.top + y, 1] for x in (0, cells.width) for y in (0, cells.height)]).T
    reach = max(np.abs(motion @ corners - corners).max() for motion in calibration.motions)
    region = cells.grown(CROP_CONTEXT + 16 * int(reach / 16 + 1), calibration.frames[0].whole)
    return region, padded.seen_from(region.times(2))


def whole_frame_probes(calibration: Calibration) -> list[Samples]:
    """Only flat areas bound a finished picture's noise. In a crop without them, leaves in wind would pass for it."""
    alike = alike_frames(calibration.frames)
    frames, motions = [calibration.frames[i] for i in alike], [calibration.motions[i] for i in alike]
    return gather_probes(frames, register(frames, motions, calibration.clip_level, "fast"), calibration.clip_level)


def analyse(frames: Sequence[PackedFrame], options: Options, most_frames: int | None, progress: Progress) -> Analysis:
    calibration = calibrate(frames, options, most_frames)
    reference, clip_level = calibration.frames[0], calibration.clip_level
    window = Window(0, 0, *reference.size[::-1])
    if options.crop:
        window = sensor_window(Window(*options.crop), reference.size, reference.camera.orientation)
    region, wanted = region_for(window, calibration)
    used = [frame.cut(region) for frame in calibration.frames]
    motions = [rescale(motion, 1, region[:2]) for motion in calibration.motions]
    sky = find_sky(calibration.frames)
    flow = register(used, motions, clip_level, options.quality, progress, sky and sky.seen_from(region))

    overview, noise = preview(calibration.frames, calibration.motions, clip_level), calibration.noise
    scattering = reference.processed and reference.kind != "bayer"
    probes: list[Samples] = []
    if scattering or options.noise is None:
        cropped = reference.processed and region != reference.whole
        probes = whole_frame_probes(calibration) if cropped else gather_probes(used, flow, clip_level)
    if options.noise is None:
        measured = measured_noise(used, probes, noise, clip_level, calibration.clipped)
        noise = believed(reference.noise, measured, float(overview.mean()))
    scatter = measure_scatter(probes, noise) if scattering else 0.0
    blur_px = options.blur_px or measure_blur(reference, noise, clip_level)
    fringes = None if options.keep_fringes else measure_fringes(reference, clip_level)
    report = describe_burst(frames, calibration, noise, blur_px, fringes.widest_px if fringes else 0.0)
    return Analysis(
        calibration, used, motions, flow, noise, scatter, blur_px, fringes, region, window, wanted, overview, report
    )
