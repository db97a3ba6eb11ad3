"""`bipnet train`."""

import json
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

from typer import Option

from burstcli.cli.console import progress_bars, say
from burstcli.errors import BipnetError

if TYPE_CHECKING:
    from burstcli.training import Metrics

DATA, NETWORK, RECIPE = "Data", "Network", "Recipe"


def train(
    task: Annotated[Literal["sr", "lowlight", "denoise"], Option(help="What the network is to do.")],
    data: Annotated[Path, Option(help="Any folder of photographs, or BurstSR or SID in its own layout.")],
    output: Annotated[Path, Option("--output", "-o", help="A new folder for the run.")],
    resume: Annotated[bool, Option("--resume", help="Continue the run in that folder; repeat its options.")] = False,
    dataset: Annotated[
        Literal["photos", "burstsr", "sid"] | None,
        Option(help="What --data holds. Default: recognised from its layout.", rich_help_panel=DATA),
    ] = None,
    held_out: Annotated[
        Path | None, Option(help="Photographs to validate on. Default: a sixteenth of --data.", rich_help_panel=DATA)
    ] = None,
    cache: Annotated[
        Path | None, Option(help="For SID: a folder for decoded files (55 GB), far faster.", rich_help_panel=DATA)
    ] = None,
    arch: Annotated[
        Literal["lean", "compact", "fast", "paper"] | None,
        Option(help="Default: compact, or that of --weights.", rich_help_panel=NETWORK),
    ] = None,
    weights: Annotated[
        str | None, Option(help="Fine-tune this file, or the bundled bayer, rgb or fast.", rich_help_panel=NETWORK)
    ] = None,
    scale: Annotated[
        int | None, Option(help="For sr: 2, 4 or 8 for paper; else the one validated, 2 or 4.", rich_help_panel=NETWORK)
    ] = None,
    rgb: Annotated[bool, Option("--rgb", help="For full-colour frames, not Bayer.", rich_help_panel=NETWORK)] = False,
    grey: Annotated[bool, Option("--grey", help="The paper's grey denoising.", rich_help_panel=NETWORK)] = False,
    ablation: Annotated[
        str | None, Option(help="A step of the paper's ablation, such as baseline or agu.", rich_help_panel=NETWORK)
    ] = None,
    config: Annotated[
        list[str] | None,
        Option(metavar="NAME=VALUE", help="A size, such as widths=16,24,32. Can be repeated.", rich_help_panel=NETWORK),
    ] = None,
    recipe: Annotated[
        Literal["complete", "broad", "everyday", "polish", "enlarge"] | None,
        Option(
            help="The bursts and the loss. Default: complete for lean, everyday for fast, else broad. "
            "polish trains only the last stage of compact, and enlarge that of fast.",
            rich_help_panel=RECIPE,
        ),
    ] = None,
    frames: Annotated[int | None, Option(help="Frames in a burst.", rich_help_panel=RECIPE)] = None,
    steps: Annotated[int | None, Option(help="Length of the run.", rich_help_panel=RECIPE)] = None,
    epochs: Annotated[int | None, Option(help="Length in passes over the data.", rich_help_panel=RECIPE)] = None,
    batch: Annotated[int | None, Option(help="Bursts per step and process.", rich_help_panel=RECIPE)] = None,
    side: Annotated[int | None, Option(help="Of a burst, in input pixels.", rich_help_panel=RECIPE)] = None,
    rate: Annotated[float | None, Option(help="The highest learning rate.", rich_help_panel=RECIPE)] = None,
    validate_every: Annotated[int | None, Option(help="Steps between validations.", rich_help_panel=RECIPE)] = None,
    seed: Annotated[int, Option(help="Decides the first weights and every burst.", rich_help_panel=RECIPE)] = 0,
    device: Annotated[str, Option(help="auto, cpu, cuda, cuda:N or mps.")] = "auto",
    compile: Annotated[
        bool, Option("--compile", help="On CUDA: spend a minute or two compiling, for far faster steps.")
    ] = False,
    quiet: Annotated[bool, Option("--quiet", help="Show no progress.")] = False,
) -> None:
    """Train a network, or fine-tune one. RUN/best.safetensors then goes into --weights.

    Example: bipnet train --task denoise --weights bayer --data photos -o run --steps 2000
    """
    from burstcli import training

    options = training.TrainingOptions(
        task=task,
        data=data,
        output=output,
        resume=resume,
        dataset=dataset,
        held_out=held_out,
        cache=cache,
        arch=arch,
        weights=weights,
        scale=scale,
        rgb=rgb,
        grey=grey,
        ablation=ablation,
        config=dict(map(_setting, config or [])),
        recipe=recipe,
        frames=frames,
        steps=steps,
        epochs=epochs,
        batch=batch,
        side=side,
        rate=rate,
        validate_every=validate_every,
        seed=seed,
        device=device,
        compile=compile,
    )

    def report(metrics: "Metrics") -> None:
        if not quiet:
            say(f"step {metrics.step}: {metrics.psnr:.2f} dB; interpolation {metrics.interpolation_psnr:.2f} dB")

    with progress_bars(quiet) as progress:
        result = training.train(options, progress, report)
    if result and not quiet:
        say(f"{result.weights}: {result.best.psnr:.2f} dB on held-out bursts, from step {result.best.step}")


def _setting(text: str) -> tuple[str, Any]:
    """Numbers, true and false, lists of them with commas, or else a word."""
    name, equals, value = text.partition("=")
    if not equals:
        raise BipnetError(f"--config takes NAME=VALUE, not '{text}'")
    try:
        return name, json.loads(f"[{value}]" if "," in value else value)
    except ValueError:
        return name, value
