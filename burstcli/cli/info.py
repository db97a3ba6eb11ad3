"""`bipnet info`."""

import math

import typer

from burstcli.cards import inspect_bursts
from burstcli.cli.console import print_json, printable, progress_bars, say, show, span
from burstcli.cli.options import Inputs, Json
from burstcli.report import BurstReport, FrameReport


def frame_row(frame: FrameReport, reference: str) -> list[str]:
    use = "reference" if frame.name == reference else "yes" if frame.used else f"no: {frame.dropped}"
    if frame.shift_px is None:
        return [printable(frame.name), "", "", "", "", use]
    shift = f"{frame.shift_px[0]:+.1f}, {frame.shift_px[1]:+.1f}"
    return [
        printable(frame.name),
        f"{frame.exposure_ev:+.2f}",
        f"{frame.sharpness:.2f}",
        shift,
        f"{frame.roll_deg:+.2f}",
        use,
    ]


def show_burst(burst: BurstReport) -> None:
    grey_db = 20 * math.log10(0.18 / math.sqrt(0.18 * burst.noise_shot + burst.noise_read))
    show(f"  Camera: {burst.camera or 'not stated'}, {burst.width} x {burst.height} pixels")
    show(f"  Noise: shot {burst.noise_shot:.2g}, read {burst.noise_read:.2g} ({grey_db:.0f} dB under mid grey)")
    show(f"  Lens blur: {burst.blur_px} px; colour fringes: {burst.fringes_px} px")
    show(f"  Hot or dead pixels: {burst.repaired_pixels}")
    rows = [["Frame", "Exposure (EV)", "Sharpness", "Shift (px)", "Roll (deg)", "Used"]]
    rows += [frame_row(frame, burst.reference) for frame in burst.frames]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for name, *figures, use in rows:
        show("  ".join(["", name.ljust(widths[0]), *map(str.rjust, figures, widths[1:]), use]))
    for tip in burst.advice:
        show(f"  {tip}")


def info(inputs: Inputs, as_json: Json = False) -> None:
    """Show the bursts found and, for each frame, its exposure, sharpness, motion and whether it would be used.

    Example: bipnet info DCIM/100CANON/
    """
    with progress_bars() as progress:
        groups = list(inspect_bursts(inputs, progress=progress))
    if as_json:
        print_json({"bursts": groups})
    for found in groups:
        if found.error:
            say(f"bipnet: {found.error}")
        elif found.burst and not as_json:
            show(span(found.files))
            show_burst(found.burst)
    if any(found.error for found in groups):
        raise typer.Exit(1)
