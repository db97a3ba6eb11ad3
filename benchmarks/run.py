"""Times bipnet through the command line and the Python API, beside any peers. Linux and macOS.

    python benchmarks/run.py --megapixels 12 --frames 8 --peer 'hdr-plus=hdrplus {dir} ../peer.png {names}'

A peer's command may use {dir}, {out}, {names} (of the frames) and {files} (their paths).
"""

import argparse
import itertools
import os
import shlex
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
import timeit
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import bursts
import cv2
import numpy as np

from burstcli import Options, merge_frames, write_picture
from burstcli.allocator import reuse_freed_memory
from burstcli.developing import Look, develop
from burstcli.job import prepare
from burstcli.pipeline import plan_merge
from burstcli.progress import silent
from burstcli.reading import find_frames
from burstcli.simulation.drawn import draw_scene
from burstcli.simulation.shoot import ShotBurst

BIPNET = [sys.executable, "-m", "burstcli"]
# A child of this process would inherit its high-water mark, so a small process starts the command and measures it.
MEASURE = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""


def timed(command: list[object]) -> tuple[float, float]:
    """Seconds, and the peak memory in GB."""
    begun = time.perf_counter()
    done = subprocess.run([sys.executable, "-S", "-c", MEASURE, *map(str, command)], capture_output=True, text=True)
    if done.returncode:
        sys.exit(done.stderr)
    return time.perf_counter() - begun, int(done.stdout) / (1e9 if sys.platform == "darwin" else 1e6)


def compare(commands: dict[str, list[object]], repeats: int) -> None:
    """Prints each command's median run. They take turns, so that a machine whose speed drifts favours none."""
    turns = [[timed(command) for command in commands.values()] for _ in range(repeats)]
    medians = [statistics.median_low(runs) for runs in zip(*turns, strict=True)]
    for name, result in zip(commands, medians, strict=True):
        row(name, result, medians[0][0])


def row(name: str, result: tuple[float, float], base_s: float) -> None:
    print(f"  {name:34}{result[0]:7.2f} s {result[0] / base_s:6.2f} x {result[1]:5.2f} GB", flush=True)


def stages(folder: Path, output: Path, quality: str, burst: ShotBurst) -> str:
    """The stages that `burstcli.merge` runs, one after another; in the product, developing overlaps merging."""
    options, marks = Options(quality=quality, reference=0), [time.perf_counter()]
    job = prepare("denoise", find_frames([folder]), output, None, options, silent)
    marks.append(time.perf_counter())
    merge = plan_merge(job.frames, "denoise", options, silent)
    marks.append(time.perf_counter())
    patches = list(merge.patches(silent))
    marks.append(time.perf_counter())
    picture = develop(patches, merge.scene, job.look)
    marks.append(time.perf_counter())
    write_picture(picture, output)
    marks.append(time.perf_counter())
    spans = zip(("read", "calibrate and register", "merge", "develop", "write"), np.diff(marks), strict=True)
    score = bursts.psnr(develop(patches, merge.scene, Look(space="linear", bits=32)).pixels, burst)
    return f"{score:.2f} dB; API {marks[-1] - marks[0]:.2f} s: " + ", ".join(f"{name} {s:.2f}" for name, s in spans)


def in_memory(burst: ShotBurst, megapixels: int, quality: str) -> float:
    """Seconds for `sr` x2 from decoded frames to a developed picture, once a first run has loaded the network."""
    frames = [
        replace(frame, pixels=bursts.repeated(frame.pixels, megapixels)) for frame in burst.as_frames(bursts.CAMERA)
    ]
    return timeit.repeat(lambda: merge_frames("sr", frames, Options(quality=quality)), number=1, repeat=2)[1]


def peer_command(template: str, folder: Path, output: Path) -> list[object]:
    files = sorted(folder.iterdir())
    lists = {"{files}": files, "{names}": [path.name for path in files]}
    return [part for word in shlex.split(template) for part in lists.get(word) or [word.format(dir=folder, out=output)]]


def features(folder: Path, scratch: Path, megapixels: int, frames: int) -> Iterator[tuple[str, list[object]]]:
    yield "denoise, DNG", ["denoise", folder, "-o", scratch / "a.dng"]
    yield "denoise, 16-bit PNG", ["denoise", folder, "-o", scratch / "a.png", "--bits", 16]
    yield "denoise, TIFF", ["denoise", folder, "-o", scratch / "a.tif"]
    yield "sr x2, TIFF", ["sr", folder, "-o", scratch / "a.tif"]
    yield "sr x4, JPEG", ["sr", folder, "-o", scratch / "a.jpg", "--scale", 4]
    yield "lowlight", ["lowlight", folder, "-o", scratch / "a.png"]
    yield "denoise, 512-pixel crop", ["denoise", folder, "-o", scratch / "a.png", "--crop", "200,200,512,512"]
    bursts.write_frames(scratch / "shaken", bursts.shoot(frames, smear_px=2), megapixels)
    yield "denoise, shaken frames", ["denoise", scratch / "shaken", "-o", scratch / "a.png"]
    bursts.write_frames(scratch / "wind", bursts.shoot(frames, sway_px=2), megapixels)
    yield "denoise, leaves in wind", ["denoise", scratch / "wind", "-o", scratch / "a.png"]
    bursts.write_frames(scratch / "flicker", bursts.shoot(frames), megapixels, flicker=0.2)
    yield "denoise, flickering light", ["denoise", scratch / "flicker", "-o", scratch / "a.png"]
    bursts.write_frames(scratch / "fringes", bursts.shoot(frames), megapixels, fringes_px=1.5)
    yield "denoise, colour fringes", ["denoise", scratch / "fringes", "-o", scratch / "a.png"]
    bursts.write_frames(scratch / "jpeg", bursts.shoot(frames, "rgb"), megapixels)
    yield "denoise, JPEG burst", ["denoise", scratch / "jpeg", "-o", scratch / "a.png"]


def merges(folder: Path, scratch: Path, arguments: argparse.Namespace) -> dict[str, list[object]]:
    """`denoise` at each quality, and the peers."""
    denoise = [*BIPNET, "denoise", folder, "-o", scratch / "out.png", "--quality"]
    peers = (peer.split("=", 1) for peer in arguments.peer)
    ours = {f"denoise, {quality}": [*denoise, quality] for quality in arguments.quality}
    return ours | {name: peer_command(template, folder, scratch / "peer.png") for name, template in peers}


def time_merging(scratch: Path, megapixels: int, frames: int, arguments: argparse.Namespace) -> None:
    print(f"{frames} frames of {megapixels} MP; ratios are to the first row")
    burst, folder = bursts.shoot(frames), scratch / "burst"
    bursts.write_frames(folder, burst, megapixels)
    commands = merges(folder, scratch, arguments)
    for name, command in features(folder, scratch, megapixels, frames) if arguments.features else ():
        commands[name] = [*BIPNET, *command, "--quality", arguments.quality[0]]
    compare(commands, arguments.repeats)
    for quality in () if arguments.cli_only else arguments.quality:
        print(f"  {quality}: {stages(folder, scratch / 'out.png', quality, burst)}", flush=True)
        if arguments.features:
            print(f"  {quality}: sr x2 in memory {in_memory(burst, megapixels, quality):.2f} s", flush=True)


def time_tools(scratch: Path, quality: str) -> None:
    print("20 bursts of 4 frames of 256 x 256; ratios are to 20 separate commands")
    for seed in range(20):
        bursts.write_frames(scratch / "card", bursts.shoot(4, seed=seed, side=256), prefix=f"{seed:02}_")
    tail = ["--quality", quality, "-o"]
    runs = [timed([*BIPNET, "denoise", *scratch.glob(f"card/{n:02}_*"), *tail, scratch / "a.png"]) for n in range(20)]
    separate_s = sum(seconds for seconds, _ in runs)
    row(f"separately, {quality}", (separate_s, max(memory for _, memory in runs)), separate_s)
    row(f"batch, {quality}", timed([*BIPNET, "batch", "denoise", scratch / "card", *tail, scratch / "all"]), separate_s)

    (scratch / "photos").mkdir()
    for seed in range(8):
        cv2.imwrite(str(scratch / f"photos/{seed}.png"), draw_scene(seed))
    data = ["--task", "sr", "--data", scratch / "photos"]
    row("evaluate, 8 bursts", timed([*BIPNET, "evaluate", *data, "--quality", quality]), separate_s)
    row(
        "train, 5 steps of 4 bursts",
        timed([*BIPNET, "train", *data, "-o", scratch / "run", "--steps", 5, "--batch", 4]),
        separate_s,
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--megapixels", type=int, nargs="*", choices=bursts.REPEATS, default=[1, 12, 48])
    parser.add_argument("--frames", type=int, nargs="+", default=[2, 8, 14, 40])
    parser.add_argument("--quality", nargs="+", choices=["fast", "standard", "best"], default=["fast", "standard"])
    parser.add_argument("--peer", action="append", default=[], metavar="NAME=COMMAND")
    parser.add_argument("--repeats", type=int, default=1, help="of every command; the median counts")
    parser.add_argument("--burst", type=Path, help="a folder of your own frames, timed in place of the drawn ones")
    parser.add_argument(
        "--cli-only", action="store_true", help="leave out the stages and PSNR, which take a second run"
    )
    parser.add_argument("--features", action="store_true", help="other commands and formats, at the first quality")
    parser.add_argument("--tools", action="store_true", help="batch, evaluate and train, at the first quality")
    arguments = parser.parse_args()
    reuse_freed_memory()
    print(f"{os.cpu_count()} cores, {shutil.disk_usage(tempfile.gettempdir()).free / 1e9:.0f} GB free for frames")
    if arguments.burst:
        with tempfile.TemporaryDirectory() as scratch:
            copy = shutil.copytree(arguments.burst, Path(scratch) / "burst")  # a peer may write beside the frames
            compare(merges(copy, Path(scratch), arguments), arguments.repeats)
    for megapixels, frames in () if arguments.burst else itertools.product(arguments.megapixels, arguments.frames):
        with tempfile.TemporaryDirectory() as scratch:
            time_merging(Path(scratch), megapixels, frames, arguments)
    if arguments.tools:
        with tempfile.TemporaryDirectory() as scratch:
            time_tools(Path(scratch), arguments.quality[0])


if __name__ == "__main__":
    main()
