"""What earlier releases stored. `released/` is from 0.1.0: a tiny fast run, killed halfway, and a picture by it."""

import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from photo_folders import tiny_run, write_photos

from burstcli import Options, merge_arrays
from burstcli.training import TrainingOptions, start, train
from burstcli.weights import build_network, load_weights, save_weights

RELEASED = Path(__file__).parent / "released"
FIRST_RUN = {"arch": "fast", "steps": 4, "validate_every": 2, "config": {"widths": (4, 4, 4)}, "device": "cpu"}


def merged(weights):
    frame = np.random.default_rng(0).uniform(0.2, 0.3, (1, 16, 16))
    return merge_arrays(frame, "RGGB", Options(weights=weights, noise=(1e-3, 1e-4), strength=2, device="cpu"))


def test_fast_weights_of_format_1_give_the_same_picture_and_can_be_saved_again(tmp_path):
    save_weights(load_weights(RELEASED / "best.safetensors").network, tmp_path / "again")
    for weights in (RELEASED / "best.safetensors", tmp_path / "again"):
        assert np.abs(merged(weights) - np.load(RELEASED / "picture.npy")).max() < 1e-3


def test_a_run_of_the_first_fast_network_resumes(tmp_path):
    shutil.copytree(RELEASED, tmp_path / "run")
    result = train(tiny_run(tmp_path, **FIRST_RUN, resume=True))
    assert [metrics.step for metrics in result.history] == [0, 2, 4]
    assert result.history[2].psnr != result.history[1].psnr
    assert load_weights(result.weights).description.block == 1


@pytest.mark.parametrize(
    ("architecture", "config", "bundled"),
    [
        ("compact", {}, {"weights": "bayer"}),
        ("compact", {"polish_widths": [24, 32, 48]}, {"weights": "bayer"}),
        ("fast", {"widths": [16, 24, 48]}, {"weights": "fast"}),
        ("fast", {"planes": 12}, {"weights": "fast", "rgb": True}),
        ("fast", {"planes": 12}, {"arch": "fast", "rgb": True}),
    ],
)
def test_a_run_begun_before_its_network_gained_a_stage_resumes(tmp_path, architecture, config, bundled):
    earlier = build_network(architecture, config)
    save_weights(earlier, tmp_path / "earlier")
    sizes = {"steps": 1, "batch": 1, "side": 8, "frames": 2, "device": "cpu"}
    photos = write_photos(tmp_path / "photos")
    options = TrainingOptions(task="sr", data=photos, output=tmp_path / "run", rate=0.001, **sizes)
    begun = train(replace(options, weights=tmp_path / "earlier"))
    resumed = train(replace(options, resume=True, **bundled))
    assert resumed.history == begun.history
    assert load_weights(resumed.weights).network.config == earlier.config


def test_polishing_begun_without_an_equaliser_resumes_without_one(tmp_path, monkeypatch):
    options = tiny_run(tmp_path, weights="bayer", recipe="polish", steps=1, config={}, device="cpu")
    with monkeypatch.context() as earlier:
        earlier.setattr(start, "wanted_config", lambda *_: {"polish_widths": (24, 32, 48)})
        begun = train(options)
    resumed = train(replace(options, resume=True))
    assert resumed.history == begun.history
    assert load_weights(resumed.weights).network.polish.equalise is None
