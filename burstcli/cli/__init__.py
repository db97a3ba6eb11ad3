"""The `bipnet` command."""

import gc
import signal
import sys
import warnings
from importlib.metadata import version
from typing import Annotated, NoReturn

import cv2
import typer

from burstcli.allocator import reuse_freed_memory
from burstcli.cli.batch import batch
from burstcli.cli.console import say
from burstcli.cli.evaluate import evaluate
from burstcli.cli.example import example
from burstcli.cli.info import info
from burstcli.cli.merge import HELP, merging_command
from burstcli.cli.train import train
from burstcli.errors import BipnetError

app = typer.Typer(
    pretty_exceptions_enable=False,
    rich_markup_mode="markdown" if sys.stdout.isatty() else None,
    context_settings={"help_option_names": ["--help", "-h"]},
)


def show_version(asked: bool) -> None:
    if asked:
        print(f"bipnet {version('bipnet')}")
        raise typer.Exit


@app.callback()
def bipnet(
    _: Annotated[
        bool, typer.Option("--version", callback=show_version, is_eager=True, help="Show the version.")
    ] = False,
) -> None:
    """Merge a handheld burst of frames into one better photograph.

    Example: bipnet example burst && bipnet sr burst -o out.png
    """


for task, help_text in HELP.items():
    app.command(task, help=help_text)(merging_command(task))
for command in (batch, info, example, train, evaluate):
    app.command()(command)


def fail(message: str, status: int) -> NoReturn:
    say(f"bipnet: {message}")
    sys.exit(status)


def main() -> None:
    reuse_freed_memory()
    cv2.setNumThreads(1)  # our own threads fill the cores already
    gc.freeze()  # or every collection, and the exit, would search all that the imports made
    if not sys.warnoptions:  # what libraries say of a damaged file would only bury our own line
        warnings.simplefilter("ignore")
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))  # so that temporary files are removed
    try:
        sys.exit(app(sys.argv[1:] or ["--help"], standalone_mode=False))
    except BipnetError as error:
        fail(str(error), 1)
    except typer.TyperException as error:
        fail(f"{' '.join(error.format_message().split())} See --help.", 2)
    except MemoryError:
        fail("out of memory; try --crop, a smaller --scale or fewer frames", 1)
