import json
import shutil
import subprocess
import sys
from dataclasses import replace

import cv2
import numpy as np
import pytest
import tifffile
from bursts import linear, psnr, shoot, write_burst
from dng_files import rationals, shorts, write_dng
from PIL import Image

from burstcli import Camera, loading, read_frames
from burstcli.merging.onnx_engine import OnnxEngine

FAST = ("--quality", "fast")


@pytest.mark.parametrize(("task", "size"), [("sr", (256, 192)), ("denoise", (128, 96)), ("lowlight", (128, 96))])
def test_each_command_writes_a_picture_and_one_line(bipnet, burst_folder, task, size):
    output = burst_folder / "out.png"
    status, out, err = bipnet(task, burst_folder, "-o", output)
    assert (status, out) == (0, "")
    assert err.startswith(f"{output}: 4 frames, {size[0]} x {size[1]} pixels, ")
    assert err.count("\n") == 1
    assert Image.open(output).size == size

    first = np.array(Image.open(output))
    assert bipnet(task, burst_folder, "-o", output, "--quiet") == (0, "", "")
    assert np.array_equal(np.array(Image.open(output)), first)


def test_files_give_what_the_api_gives(bipnet, burst_folder, tmp_path):
    bipnet("denoise", burst_folder, "-o", tmp_path / "a.tif", "--linear", "--bits", 32, "--reference", "IMG_1.dng")
    frames = [frame for path in sorted(burst_folder.iterdir()) for frame in read_frames(path)]
    assert np.array_equal(tifffile.imread(tmp_path / "a.tif"), linear(frames))


def test_the_report_names_a_dropped_frame(bipnet, burst_folder, tmp_path):
    shutil.copy(burst_folder / "IMG_2.dng", burst_folder / "IMG_9 [red]\x1b.dng")
    _, out, err = bipnet("sr", burst_folder, "-o", tmp_path / "a.jpg", "--json", *FAST)
    report = json.loads(out)
    assert (report["frames_used"], report["width"], report["scale"]) == (4, 256, 2)
    assert "IMG_9 [red]\\x1b.dng: dropped: a duplicate of IMG_2.dng" in err
    assert "4 of 5 frames" in err


@pytest.mark.parametrize("orientation", [1, 6, 7])
def test_a_crop_counts_in_the_upright_picture(bipnet, tmp_path, orientation):
    write_burst(tmp_path, shoot(frames=2).as_frames(), camera=Camera("Test", "Bench", orientation=orientation))
    bipnet("sr", tmp_path, "-o", tmp_path / "whole.png", *FAST)
    bipnet("sr", tmp_path, "-o", tmp_path / "part.png", "--crop", "11,20,30,45", *FAST)
    whole, part = (np.array(Image.open(tmp_path / name), int) for name in ("whole.png", "part.png"))
    assert np.abs(whole[40:130, 22:82] - part).max() <= 2


def test_a_jpeg_burst_comes_out_cleaner_with_its_tones(bipnet, tmp_path):
    burst = shoot(layout="rgb", shot=4e-3)
    for index, frame in enumerate(burst.mosaics):
        Image.fromarray((frame.clip(0) ** (1 / 2.2) * 255).round().astype(np.uint8)).save(
            tmp_path / f"{index}.JPG", quality=92
        )
    assert bipnet("denoise", tmp_path, "-o", tmp_path / "out.png", "--reference", "0.JPG")[0] == 0
    before, after = (
        psnr(np.array(Image.open(tmp_path / name)) / 255, burst.truth ** (1 / 2.2)) for name in ("0.JPG", "out.png")
    )
    assert after > before + 3


@pytest.mark.parametrize("name", ["out.png", "out.dng"])
def test_compare_writes_a_page_beside_the_picture(bipnet, burst_folder, tmp_path, name):
    assert bipnet("sr", burst_folder, "-o", tmp_path / name, "--compare", *FAST)[0] == 0
    assert (tmp_path / "out.html").read_text().count("data:image/") >= 3


def test_a_burst_too_long_for_memory_gives_the_same_picture(bipnet, burst_folder, tmp_path, monkeypatch):
    bipnet("denoise", burst_folder, "-o", tmp_path / "a.png", *FAST)
    monkeypatch.setattr(loading, "FRAMES_IN_MEMORY_BYTES", 0)
    bipnet("denoise", burst_folder, "-o", tmp_path / "b.png", *FAST)
    assert np.array_equal(cv2.imread(str(tmp_path / "a.png")), cv2.imread(str(tmp_path / "b.png")))


def truncate(folder):
    (folder / "IMG_3.dng").write_bytes((folder / "IMG_3.dng").read_bytes()[:9000])


SPOILERS = {
    "no frames": lambda folder: [path.unlink() for path in folder.iterdir()],
    "IMG_3.dng": truncate,
    "IMG_9.dng: has 64 x 48": lambda folder: write_burst(folder, shoot(size=(48, 64), frames=1).as_frames(), 9),
    "from Other Body": lambda folder: write_burst(folder, shoot(frames=1).as_frames(), 9, Camera("Other", "Body")),
    "IMG_9.dng: has another filter": lambda folder: write_burst(
        folder, [replace(shoot().as_frames()[0], layout="BGGR")], 9
    ),
    "several scenes": lambda folder: write_burst(folder, shoot(5, frames=3).as_frames(), 9),
}


def assert_refused(result, cause):
    status, out, err = result
    assert status != 0
    assert (out, err.count("\n")) == ("", 1)
    assert cause in err


@pytest.mark.parametrize("cause", SPOILERS)
def test_a_bad_folder_gets_one_line(bipnet, burst_folder, tmp_path, cause):
    SPOILERS[cause](burst_folder)
    assert_refused(bipnet("denoise", burst_folder, "-o", tmp_path / "out.png", *FAST), cause)
    assert list(tmp_path.iterdir()) == [burst_folder]


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("-o nowhere/a.png", "does not exist"),
        ("-o a.gif", "a.gif"),
        ("-o burst/IMG_1.dng --force", "never replaced"),
        ("-o a.png --scale 3", "--scale must be 2 or 4"),
        ("-o a.png --crop 1,2,3", "--crop takes"),
        ("-o a.png --crop 100,0,50,50", "not an area inside"),
        ("-o a.png --wb warm", "--wb takes"),
        ("-o a.png --strength nan", "--strength must"),
        ("-o a.png --quality great", "great"),
        ("-o a.png --tile 8", "--tile must"),
        ("-o a.png --device abacus", "unknown device"),
        ("-o a.png --weights burst/IMG_1.dng", "IMG_1.dng: is damaged"),
        ("-o a.png --weights none.safetensors", "cannot be read"),
        ("", "--output"),
    ],
)
def test_a_bad_option_gets_one_line_before_any_decoding(bipnet, burst_folder, monkeypatch, arguments, cause):
    monkeypatch.chdir(burst_folder.parent)
    monkeypatch.setattr(loading, "read_frames", None)
    assert_refused(bipnet("sr", "burst", *arguments.split()), cause)


def test_a_job_too_large_for_memory_is_refused_from_the_headers(bipnet, burst_folder, tmp_path, monkeypatch):
    monkeypatch.setattr(loading, "read_frames", None)
    monkeypatch.setattr(loading, "WORKING_BYTES_PER_PIXEL", 10**12)
    assert_refused(bipnet("sr", burst_folder, "-o", tmp_path / "a.png"), "GB of memory")


def test_the_png_encoders_memory_counts_too(bipnet, burst_folder, tmp_path, monkeypatch):
    height, width = next(iter(read_frames(min(burst_folder.iterdir())))).pixels.shape
    two_pictures = 2 * (4 * height) * (4 * width) * 3 * 2
    memory = loading.psutil.virtual_memory()._replace(total=two_pictures)
    monkeypatch.setattr(loading.psutil, "virtual_memory", lambda: memory)
    command = ("sr", burst_folder, "--scale", 4, "--bits", 16, *FAST, "-o")
    assert_refused(bipnet(*command, tmp_path / "a.png"), "GB of memory")
    assert bipnet(*command, tmp_path / "a.tif")[0] == 0


def test_ctrl_c_leaves_the_earlier_picture_and_nothing_else(bipnet, burst_folder, tmp_path, monkeypatch):
    output = tmp_path / "a.png"
    bipnet("denoise", burst_folder, "-o", output, *FAST)
    before = output.read_bytes()

    def interrupt(*_):
        raise KeyboardInterrupt

    monkeypatch.setattr(OnnxEngine, "__call__", interrupt)
    assert bipnet("sr", burst_folder, "-o", output, *FAST)[0] == 130
    assert output.read_bytes() == before
    assert sorted(tmp_path.iterdir()) == [output, burst_folder]


@pytest.mark.parametrize("arguments", ["--help", "train --help", "info burst", "sr burst -o a.png --quality fast"])
def test_help_and_the_fast_setting_never_import_torch(burst_folder, arguments):
    command = [sys.executable, "-X", "importtime", "-m", "burstcli", *arguments.split()]
    done = subprocess.run(command, cwd=burst_folder.parent, capture_output=True, text=True, check=True)
    assert " numpy" in done.stderr
    assert " torch\n" not in done.stderr
    assert "\x1b" not in done.stdout
    assert done.stdout.isascii()


@pytest.mark.parametrize("command", ["", "sr", "denoise", "lowlight", "batch", "info", "example", "train", "evaluate"])
def test_every_help_has_an_example(bipnet, command):
    assert f"Example: bipnet {command}" in bipnet(*command.split(), "--help")[1]


@pytest.mark.parametrize(("orientation", "shape"), [(1, (96, 256)), (6, (256, 96))])
def test_oblong_pixels_become_square_and_a_dng_leaves_that_to_the_editor(bipnet, tmp_path, orientation, shape):
    tags = {274: shorts(orientation), 50718: rationals([2, 1], "2I")}
    source = write_dng(tmp_path / "a.dng", shoot(frames=1).as_frames()[0].pixels, tags=tags)
    for name in ("b.png", "b.dng"):
        assert bipnet("denoise", source, "-o", tmp_path / name, *FAST)[0] == 0
    assert Image.open(tmp_path / "b.png").size == shape[::-1]
    (frame,) = read_frames(tmp_path / "b.dng")
    assert (frame.pixels.shape[:2], frame.camera.pixel_aspect) == ((96, 128), 2)
