"""The options that `sr`, `denoise`, `lowlight` and `batch` share, declared once."""

import functools
import inspect
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any, get_args

import typer

from burstcli.errors import BipnetError
from burstcli.options import DEFAULTS, Options, Quality

Inputs = Annotated[list[Path], typer.Argument(metavar="INPUT...", help="A folder, or the files of a burst.")]
Json = Annotated[bool, typer.Option("--json", help="Print a report for scripts on standard output.")]
Quiet = Annotated[bool, typer.Option("--quiet", "-q", help="Print nothing but errors.")]

MERGING, PICTURE, FILE, MACHINE = "Merging", "Picture", "Output file", "Machine"
DECLARED: dict[str, tuple[Any, str, str | None, str]] = {
    "scale": (int | None, MERGING, "2|4", "Enlargement; 2 unless the weights offer another."),
    "quality": (Quality, MERGING, "|".join(get_args(Quality)), "Speed against quality."),
    "reference": (str | None, MERGING, "FILE", "The frame whose view is kept; by default a sharp one."),
    "crop": (str | None, MERGING, "X,Y,W,H", "Only this part, in pixels of the upright frame."),
    "strength": (float, MERGING, "0..4", "Noise reduction; 0 keeps the grain of a plain average."),
    "sharpness": (float, MERGING, "0..2", "Scales the lens blur that sr undoes."),
    "black": (float | None, MERGING, "COUNTS", "Black level, for files that state a wrong one."),
    "white": (float | None, MERGING, "COUNTS", "White level, likewise."),
    "keep_hot_pixels": (bool, MERGING, None, "Do not repair hot and dead pixels."),
    "keep_fringes": (bool, MERGING, None, "Do not remove the lens's colour fringes."),
    "ev": (float, PICTURE, "STOPS", "Exposure."),
    "wb": (str, PICTURE, "camera|auto|R,G,B", "White balance."),
    "linear": (bool, PICTURE, None, "Scene-linear sRGB primaries: no lift, curve or gamma."),
    "bits": (int | None, FILE, "8|16|32", "By default 8 for PNG and 16 for TIFF; 32 is float TIFF."),
    "keep_location": (bool, FILE, None, "Carry the GPS position over."),
    "force": (bool, FILE, None, "Replace a file that bipnet did not write."),
    "weights": (Path | None, MACHINE, "FILE", "Trained weights, or a checkpoint of the paper's authors."),
    "device": (str, MACHINE, "auto|cpu|cuda|mps", "Where the network runs."),
    "tile": (int | None, MACHINE, "PIXELS", "Side of a tile; by default it follows free memory."),
}


def numbers(name: str, text: str, kind: type, count: int) -> tuple[Any, ...]:
    try:
        values = tuple(kind(part) for part in text.split(","))
    except ValueError:
        values = ()
    if len(values) != count:
        raise BipnetError(f"--{name} takes {DECLARED[name][2]}, not '{text}'")
    return values


def with_options(*left_out: str) -> Callable[[Callable[..., None]], Callable[..., None]]:
    """Gives a command the shared options as flags, and hands them to it as one `options` argument."""
    names = [name for name in DECLARED if name not in left_out]

    def flag(name: str) -> inspect.Parameter:
        kind, panel, metavar, help_text = DECLARED[name]
        option = typer.Option("--" + name.replace("_", "-"), metavar=metavar, help=help_text, rich_help_panel=panel)
        default = getattr(DEFAULTS, name)
        return inspect.Parameter(
            name, inspect.Parameter.KEYWORD_ONLY, default=default, annotation=Annotated[kind, option]
        )

    def decorate(command: Callable[..., None]) -> Callable[..., None]:
        @functools.wraps(command)
        def run(**given: Any) -> None:
            chosen = {name: given.pop(name) for name in names}
            if chosen.get("crop") is not None:
                chosen["crop"] = numbers("crop", chosen["crop"], int, 4)
            if chosen["wb"] not in ("camera", "auto"):
                chosen["wb"] = numbers("wb", chosen["wb"], float, 3)
            command(options=Options(**chosen), **given)

        own = [parameter for parameter in inspect.signature(command).parameters.values() if parameter.name != "options"]
        parameters = [*own, *map(flag, names)]
        run.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
        run.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
        return run

    return decorate
