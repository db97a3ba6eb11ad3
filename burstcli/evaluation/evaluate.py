"""Scores a network on a benchmark: open, restore, score, report."""

import time
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, cast

import torch

from burstcli.atomic import make_folder
from burstcli.devices import choose_device
from burstcli.errors import BipnetError
from burstcli.evaluation.benchmarks import (
    DATASETS,
    DEFAULT_GAIN,
    Benchmark,
    behind_bayer_filter,
    open_benchmark,
    recognise_dataset,
)
from burstcli.evaluation.metrics import load_lpips
from burstcli.evaluation.report import BurstScores, Report
from burstcli.evaluation.restoring import PaperRestorer, PipelineRestorer
from burstcli.evaluation.scoring import Scorer
from burstcli.models.description import Description
from burstcli.options import Options, Quality
from burstcli.progress import Progress, silent
from burstcli.weights import Model, load_weights

if TYPE_CHECKING:
    from burstcli.models.paper import PaperBIPNet

_BUNDLED_SCALES = (1, 2, 4)
_INPUTS = {"bayer": "Bayer", "rgb": "RGB", "grey": "grey"}


@torch.no_grad()
def evaluate(
    task: str,
    data: Path | str,
    dataset: str | None = None,
    *,
    weights: Path | str | None = None,
    scale: int | None = None,
    gain: int | None = None,
    grey: bool = False,
    limit: int | None = None,
    lpips: bool = False,
    pictures: Path | str | None = None,
    quality: Quality = "standard",
    device: str = "auto",
    tile: int | None = None,
    progress: Progress = silent,
) -> Report:
    """Scores the bundled weights, or `weights`, beside a single-frame baseline.

    task: sr, lowlight or denoise.
    dataset: one of `DATASETS[task]`. By default it is recognised from the layout of `data`.
    scale: for sr on photographs; 4, or that of the paper's network if `weights` holds one.
    gain, grey: for denoise; the noise level (4 by default), and whether photographs are made grey.
    limit: score only the first bursts.
    pictures: a folder for each burst's result, baseline and truth.
    """
    data, weights, pictures = Path(data), _path(weights), _path(pictures)
    _check_request(task, data, scale, gain, grey, limit)
    options = Options(weights=weights, quality=quality, device=device, tile=tile)
    dataset = dataset or recognise_dataset(data)
    if pictures and dataset == "photos" and pictures.resolve().is_relative_to(data.resolve()):
        raise BipnetError(f"{pictures}: lies within {data}, where the next run would take the results for photographs")
    hardware = choose_device(device)
    model = load_weights(weights) if weights else None
    benchmark = _benchmark_for(model.description if model else None, task, dataset, data, scale, gain, grey)
    _check_fit(model, weights, benchmark, task)

    restorer: PaperRestorer | PipelineRestorer
    if model and model.description.architecture == "paper":
        restorer = PaperRestorer(benchmark, cast("PaperBIPNet", model.network).to(hardware), hardware, tile)
    else:
        restorer = PipelineRestorer(benchmark, options)
        benchmark = replace(benchmark, protocol=f"{benchmark.protocol}; {_pipeline_protocol(task)}")
    perceptual = load_lpips(hardware) if lpips else None
    if pictures:
        make_folder(pictures)

    count = min(limit or len(benchmark.samples), len(benchmark.samples))
    rows, left_out = [], []
    start, restoring_seconds = time.perf_counter(), 0.0
    for index in range(count):
        progress("Scoring", index, count)
        sample = benchmark.samples[index]
        scorer = Scorer(benchmark, sample, perceptual)
        before = time.perf_counter()
        results = restorer.burst(sample), restorer.single_frame(sample)
        restoring_seconds += time.perf_counter() - before
        burst, single_frame = map(scorer.score, results)
        if burst and single_frame:
            rows.append(BurstScores(sample.name, burst, single_frame))
        else:
            left_out.append(sample.name)
        if pictures:
            scorer.write_pictures(pictures, *results)
    if not rows:
        raise BipnetError(f"{data}: no burst's colours could be matched to its target")
    return Report(
        task=task,
        dataset=dataset,
        protocol=benchmark.protocol,
        network=f"{model.description.architecture}, {weights}" if model else f"bundled, quality {quality}",
        baseline=restorer.BASELINE,
        conventions={convention.name: convention.definition for convention in benchmark.conventions},
        bursts=rows,
        left_out=left_out,
        seconds=time.perf_counter() - start,
        restoring_seconds=restoring_seconds,
    )


def _path(path: Path | str | None) -> Path | None:
    return None if path is None else Path(path)


def _check_request(task: str, data: Path, scale: int | None, gain: int | None, grey: bool, limit: int | None) -> None:
    if task not in DATASETS:
        raise BipnetError(f"unknown task '{task}': use {', '.join(DATASETS)}")
    if scale is not None and (task != "sr" or scale not in (2, 4, 8)):
        raise BipnetError("--scale is 2, 4 or 8, and only for --task sr")
    if task != "denoise" and (gain is not None or grey):
        raise BipnetError("--gain and --grey are only for --task denoise")
    if limit is not None and limit < 1:
        raise BipnetError(f"--limit must be at least 1, not {limit}")
    if not data.exists():
        raise BipnetError(f"{data}: no such file or folder")


def _benchmark_for(
    takes: Description | None, task: str, dataset: str, data: Path, scale: int | None, gain: int | None, grey: bool
) -> Benchmark:
    """What the caller leaves open follows the weights."""
    benchmark = open_benchmark(
        task,
        dataset,
        data,
        scale=scale or (max(2, *takes.scales) if takes and dataset == "photos" else 4),
        gain=DEFAULT_GAIN if gain is None else gain,
        grey=grey or (takes is not None and takes.input == "grey"),
        frames=takes.frames if takes else None,
    )
    return behind_bayer_filter(benchmark) if takes and (takes.input, benchmark.input) == ("bayer", "rgb") else benchmark


def _check_fit(model: Model | None, weights: Path | None, benchmark: Benchmark, task: str) -> None:
    if model is None:
        if benchmark.scale not in _BUNDLED_SCALES:
            raise BipnetError(f"the bundled weights do not enlarge x{benchmark.scale}; the paper's network can")
        return
    takes = model.description
    trained_for = getattr(model.network.config, "task", task)
    if trained_for != task:
        raise BipnetError(f"{weights}: is the paper's network for --task {trained_for}, not {task}")
    rgb_serves_grey = takes.architecture != "paper" and (takes.input, benchmark.input) == ("rgb", "grey")
    if takes.input != benchmark.input and not rgb_serves_grey:
        raise BipnetError(
            f"{weights}: takes {_INPUTS[takes.input]} frames, and this benchmark's are {_INPUTS[benchmark.input]}"
        )
    if benchmark.scale not in takes.scales:
        raise BipnetError(f"{weights}: does not enlarge x{benchmark.scale}, but x{max(takes.scales)}")


def _pipeline_protocol(task: str) -> str:
    if task == "denoise":
        return "motion estimated from the frames"
    estimated = "motion and noise estimated from the frames"
    if task == "sr":
        return estimated
    return f"{estimated}; merged in linear light, then developed by bipnet with the target's tone curve"
