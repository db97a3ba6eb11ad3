"""What a merge found and did, in plain values that serialise to JSON."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from burstcli.burst import PackedFrame
from burstcli.calibration import Calibration
from burstcli.calibration.noise import Noise


@dataclass(frozen=True)
class FrameReport:
    name: str
    used: bool
    dropped: str | None  # the reason
    exposure_ev: float | None  # measured, over the reference's
    sharpness: float | None  # fine detail, over the sharpest frame's
    shift_px: tuple[float, float] | None  # of the centre, from the reference, in sensor pixels and orientation
    roll_deg: float | None


@dataclass(frozen=True)
class BurstReport:
    camera: str
    width: int  # of a frame, in sensor orientation
    height: int
    reference: str
    frames: list[FrameReport]
    noise_shot: float  # variance = shot * value + read, with white at 1
    noise_read: float
    blur_px: float
    repaired_pixels: int
    advice: list[str]
    fringes_px: float = 0.0  # the furthest that red or blue lay off green

    @property
    def frames_used(self) -> int:
        return sum(frame.used for frame in self.frames)


@dataclass(frozen=True)
class Report:
    task: str
    output: str
    width: int
    height: int
    scale: int
    quality: str
    device: str
    seconds: float
    frames_used: int
    burst: BurstReport


def frame_reports(frames: Sequence[PackedFrame], calibration: Calibration) -> list[FrameReport]:
    height, width = frames[0].size
    centre = np.array([width / 4, height / 4, 1])
    reports = []
    for frame, verdict in zip(frames, calibration.verdicts, strict=True):
        ev = sharpness = shift = roll = None
        if verdict.motion is not None and verdict.gain is not None and verdict.sharpness is not None:
            dx, dy, _ = 2 * (verdict.motion @ centre - centre)
            ev, sharpness = round(math.log2(verdict.gain[1]), 2) + 0, round(verdict.sharpness, 2)
            shift = round(float(dx), 1) + 0, round(float(dy), 1) + 0
            roll = round(math.degrees(math.atan2(verdict.motion[1, 0], verdict.motion[0, 0])), 2) + 0
        reports.append(FrameReport(frame.name, verdict.dropped is None, verdict.dropped, ev, sharpness, shift, roll))
    return reports


def advise(reports: Sequence[FrameReport], calibration: Calibration) -> list[str]:
    used, camera = calibration.frames, calibration.frames[0].camera
    still = all(math.hypot(*report.shift_px) < 0.35 for report in reports if report.used and report.shift_px)
    tips = {
        "One frame can only be denoised by guesswork; 8 or more give real detail.": len(used) == 1,
        "A few more frames would help: noise falls with the square root of their number.": 1 < len(used) < 4,
        "The camera did not move, so sr gains little detail; denoise loses nothing.": len(used) > 1 and still,
        "The aperture changes between frames, and with it the depth of field; vary the shutter instead.": len(
            {frame.f_number for frame in used}
        )
        > 1,
        "Some frames are blurred; a faster shutter and more frames beat a slow one.": any(
            report.dropped == "blurred" for report in reports
        ),
        "The lamps flicker; their bands are evened out, but a shutter of 1/50 or 1/60 s would avoid them.": (
            calibration.flickered
        ),
        "These are finished pictures; RAW frames of the same burst would hold more.": camera.rendered,
        "This camera's colours are only guessed; a newer rawpy or a DNG converter may help.": camera.typical_matrix,
    }
    return [tip for tip, applies in tips.items() if applies]


def describe_burst(
    frames: Sequence[PackedFrame], calibration: Calibration, noise: Noise, blur_px: float, fringes_px: float
) -> BurstReport:
    reference, reports = calibration.frames[0], frame_reports(frames, calibration)
    make, model = reference.camera.make, reference.camera.model
    return BurstReport(
        camera=model if model.lower().startswith(make.lower()) else f"{make} {model}".strip(),
        width=reference.size[1],
        height=reference.size[0],
        reference=reference.name,
        frames=reports,
        noise_shot=noise.shot,
        noise_read=noise.read,
        blur_px=round(blur_px, 2),
        repaired_pixels=calibration.repaired_pixels,
        advice=advise(reports, calibration),
        fringes_px=round(fringes_px, 2),
    )
