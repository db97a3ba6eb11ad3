import json

import numpy as np
import pytest
import torch
from benchmark_layouts import (
    scene,
    write_burstsr,
    write_colour_denoising,
    write_counts,
    write_grey_denoising,
    write_sid,
    write_syntheticburst,
)
from paper_networks import tiny_config
from PIL import Image
from typer.testing import CliRunner

from burstcli.cli import app
from burstcli.datasets import Sample
from burstcli.errors import BipnetError
from burstcli.evaluation import evaluate
from burstcli.evaluation.restoring import PaperRestorer
from burstcli.merging.engine import BUNDLED
from burstcli.models.paper import PaperBIPNet
from burstcli.weights import save_weights


@pytest.fixture(scope="module")
def sets(tmp_path_factory):
    root = tmp_path_factory.mktemp("sets")
    for name in ("photos", "colour", "grey"):
        (root / name).mkdir()
    Image.fromarray((scene(640, 640, grain=40) * 400).clip(0, 255).astype(np.uint8)).save(root / "photos/a.jpg")
    write_syntheticburst(root / "syntheticburst")
    write_burstsr(root / "burstsr")
    write_sid(root / "sid", frames=5)
    write_colour_denoising(root / "colour")
    write_grey_denoising(root / "grey/set.npz")
    return root


def paper_weights(folder, task, scale=None, **changes):
    """A network that answers black. Random weights give a flat grey, which may happen to lie near the scene."""
    network = PaperBIPNet(tiny_config(task, scale, features=4, **changes))
    for weight in network.parameters():
        torch.nn.init.zeros_(weight)
    save_weights(network, folder / "paper.safetensors")
    return folder / "paper.safetensors"


@pytest.mark.parametrize(
    ("task", "dataset", "conventions", "least_db"),
    [
        ("sr", "syntheticburst", ["linear", "rendered"], 36),
        ("sr", "burstsr", ["linear", "rendered"], 36),
        ("lowlight", "sid", ["srgb"], 26),
        ("denoise", "colour", ["srgb", "linear"], 28),
        ("denoise", "grey", ["srgb", "linear"], 28),
        ("sr", "photos", ["linear", "rendered"], 36),
        ("lowlight", "photos", ["srgb"], 26),
        ("denoise", "photos", ["srgb", "linear"], 28),
    ],
)
def test_the_bundled_weights_gain_from_a_burst(sets, task, dataset, conventions, least_db):
    report = evaluate(task, sets / dataset, limit=1)
    assert (report.dataset, list(report.conventions), len(report.bursts)) == (dataset, conventions, 1)
    assert report.psnr > least_db
    assert report.burst[conventions[0]].psnr > report.single_frame[conventions[0]].psnr + 0.5


@pytest.mark.parametrize(
    ("task", "dataset", "config", "protocol", "baseline_db"),
    [
        ("sr", "syntheticburst", {}, "x4", 32),
        ("sr", "photos", {"scale": 8}, "x8, 3 frames", 20),
        ("lowlight", "sid", {"frames": 8}, "SID Sony", 20),
        ("denoise", "grey", {"grey": True}, "grey denoising set", 15),
        ("denoise", "colour", {}, "gain 4", 15),
    ],
)
def test_the_papers_network_is_scored_beside_interpolation(
    sets, tmp_path, task, dataset, config, protocol, baseline_db
):
    report = evaluate(task, sets / dataset, weights=paper_weights(tmp_path, task, **config), limit=1)
    assert protocol in report.protocol and "interpolated" in report.baseline
    assert 0 < report.psnr < baseline_db < next(iter(report.single_frame.values())).psnr


def test_bayer_weights_denoise_mosaics_of_colour_frames(sets):
    report = evaluate("denoise", sets / "colour", weights=BUNDLED / "bayer.safetensors", gain=1, limit=1)
    assert "Bayer mosaic" in report.protocol and report.psnr > 28


def test_tiles_cover_frames_of_any_size():
    class FirstFrame:
        config = tiny_config("denoise")

        def __call__(self, frames, noise):
            assert frames.shape[1] == 3 and all(side % 4 == 0 and side <= 80 for side in frames.shape[3:])
            return frames[:, 0]

    frames = torch.rand(2, 3, 145, 67)
    restorer = PaperRestorer(None, FirstFrame(), torch.device("cpu"), 64)
    torch.testing.assert_close(restorer.burst(Sample("a", frames, frames[0], (1e-3, 1e-4))), frames[0])


def test_the_command_prints_a_table_or_json_and_writes_pictures(sets, tmp_path):
    command = ["evaluate", "--task", "sr", "--data", str(sets / "syntheticburst")]
    command += ["--weights", str(paper_weights(tmp_path, "sr")), "--pictures", str(tmp_path / "out")]
    report = json.loads(CliRunner().invoke(app, [*command, "--json"]).stdout)
    table = CliRunner().invoke(app, command).stdout
    assert report["psnr"] == pytest.approx(np.mean([row["burst"]["linear"]["psnr"] for row in report["bursts"]]))
    assert report["protocol"] in table and f"{report['psnr']:.2f}" in table
    assert f"{report['single_frame']['rendered']['psnr']:.2f}" in table
    assert len(list((tmp_path / "out").iterdir())) == 6
    assert Image.open(tmp_path / "out/0001-truth.png").size == (128, 128)


def test_pictures_replace_no_one_elses_files(sets, tmp_path):
    Image.new("RGB", (8, 8)).save(tmp_path / "0000-truth.png")
    with pytest.raises(BipnetError, match="0000-truth"):
        evaluate("sr", sets / "syntheticburst", weights=paper_weights(tmp_path, "sr"), pictures=tmp_path)
    assert Image.open(tmp_path / "0000-truth.png").size == (8, 8)
    with pytest.raises(BipnetError, match="lies within"):
        evaluate("sr", sets / "photos", pictures=sets / "photos/results")


def test_a_burstsr_crop_that_matches_nowhere_is_left_out(tmp_path):
    write_burstsr(tmp_path, names=["0001_0000", "0001_0001"])
    stripes = np.zeros((160, 160, 3))
    stripes[:80, :, 0] = stripes[80:, :, 2] = 60000
    write_counts(tmp_path / "val/0001_0001/canon/im_raw.png", stripes)
    report = evaluate("sr", tmp_path, weights=paper_weights(tmp_path, "sr"))
    assert ([row.name for row in report.bursts], report.left_out) == (["0001_0000"], ["0001_0001"])
    assert "NOT comparable" in report.protocol


@pytest.mark.parametrize(
    ("task", "folder", "options", "complaint"),
    [
        ("deblur", "photos", {}, "unknown task"),
        ("sr", "absent", {}, "no such file"),
        ("denoise", "syntheticburst", {}, "not on 'syntheticburst'"),
        ("sr", "photos", {"dataset": "burstsr"}, "expected DIR/"),
        ("sr", "syntheticburst/bursts", {}, "expected DIR/bursts"),
        ("sr", "burstsr/val", {}, "expected DIR/{train,val}"),
        ("sr", "syntheticburst", {"scale": 2}, "x4 benchmark"),
        ("sr", "photos", {"scale": 8}, "do not enlarge x8"),
        ("sr", "photos", {"gain": 2}, "only for --task denoise"),
        ("denoise", "colour", {"gain": 3}, "1, 2, 4 or 8"),
        ("sr", "photos", {"limit": 0}, "at least 1"),
        ("lowlight", "sid", {"weights": ("sr",)}, "network for --task sr"),
        ("sr", "syntheticburst", {"weights": ("sr", 2)}, "does not enlarge x4"),
        ("denoise", "grey", {"weights": ("denoise",)}, "takes RGB frames"),
    ],
)
def test_impossible_requests_are_explained(sets, tmp_path, task, folder, options, complaint):
    if "weights" in options:
        options = {"weights": paper_weights(tmp_path, *options["weights"])}
    with pytest.raises(BipnetError, match=complaint):
        evaluate(task, sets / folder, **options)
