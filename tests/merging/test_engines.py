from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import torch
from bursts import linear, psnr, shoot
from paper_networks import tiny_config

from burstcli import BipnetError, Options, merge_frames
from burstcli.merging import tiling, torch_engine
from burstcli.merging.engine import BUNDLED, open_weights
from burstcli.merging.onnx_engine import OnnxEngine
from burstcli.merging.torch_engine import TorchEngine
from burstcli.models.paper import PaperBIPNet
from burstcli.models.traits import camera_traits
from burstcli.registration.sampling import Samples
from burstcli.scene import Patch, Window
from burstcli.weights import load_weights, save_weights

FIRST_FAST = Path(__file__).parents[1] / "released/best.safetensors"


def random_tile(planes, block=1, frames=5):
    rng, blocks = np.random.default_rng(0), (24 // block, 36 // block)
    values = rng.normal(0.3, 0.03, (frames, planes, 24, 36)).astype(np.float32)
    phase = rng.uniform(-0.5, 0.5, (frames, 2, 1, 1)).astype(np.float32) * np.ones(blocks, np.float32)
    samples = Samples(values, values, phase, (rng.random((frames, 1, *blocks)) > 0.1).astype(np.float32))
    return (
        samples,
        np.full((frames, 2), 7e-4, np.float32),
        camera_traits(0.45, True, True, to_srgb=np.diag([2, 1, 1.5])),
        rng.uniform(0, 7e-4, (1, *blocks)).astype(np.float32),
    )


@pytest.mark.parametrize("scale", [1, 2, 4])
@pytest.mark.parametrize(("name", "planes"), [("fast-bayer", 4), ("fast-rgb", 12)])
def test_the_bundled_graphs_compute_what_the_bundled_weights_do(monkeypatch, name, planes, scale):
    monkeypatch.setattr(torch_engine, "has_bf16", lambda device: False)
    path = BUNDLED / f"{name}.safetensors"
    graph, network = OnnxEngine(path), TorchEngine(path, "cpu")
    assert graph.description == network.description
    for frames in (5, 3):  # the first shape gets a graph of its own, and the second the one for any shape
        tile = random_tile(planes, graph.description.block, frames)
        for ours, theirs in zip(graph(*tile, scale), network(*tile, scale), strict=True):
            assert np.allclose(ours, theirs, atol=1e-4)


@pytest.mark.parametrize("path", [BUNDLED / "bayer.safetensors", FIRST_FAST], ids=["compact", "first fast"])
def test_bfloat16_stays_close_to_float32(monkeypatch, path):
    pictures = []
    for bf16 in (False, True):
        monkeypatch.setattr(torch_engine, "has_bf16", lambda device, bf16=bf16: bf16)
        pictures.append(TorchEngine(path, "cpu")(*random_tile(4), 2).picture)
    assert 55 < psnr(*pictures, border=0) < 150


def test_the_fast_network_stays_in_float32(monkeypatch):
    pictures = []
    for bf16 in (False, True):
        monkeypatch.setattr(torch_engine, "has_bf16", lambda device, bf16=bf16: bf16)
        pictures.append(TorchEngine(BUNDLED / "fast-bayer.safetensors", "cpu")(*random_tile(4, 4), 2).picture)
    assert np.allclose(*pictures, atol=1e-5)


def test_inference_computes_what_training_does(monkeypatch):
    monkeypatch.setattr(torch_engine, "has_bf16", lambda device: False)
    samples, noise, traits, scatter = tile = random_tile(4)
    *parts, noises, camera = (torch.from_numpy(x)[None] for x in (*samples, scatter, noise, traits))
    network = load_weights(BUNDLED / "bayer.safetensors").network
    trained = network(torch_engine.Registered(*parts), noises, camera, (4,))[0][0].detach().numpy()
    assert np.allclose(TorchEngine(BUNDLED / "bayer.safetensors", "cpu")(*tile, 4).picture, trained, atol=1e-4)


@pytest.mark.parametrize(("size", "layout"), [((96, 128), "RGGB"), ((390, 730), "BGGR")])
def test_the_graph_that_is_loaded_ahead_is_the_one_that_the_tiles_need(monkeypatch, size, layout):
    hints, shapes, run = [], set(), OnnxEngine.__call__

    def noting(self, samples, noise, traits, scatter, scale):
        shapes.add((len(samples.nearest), *samples.nearest.shape[2:], scale))
        return run(self, samples, noise, traits, scatter, scale)

    monkeypatch.setattr(OnnxEngine, "expect", lambda self, *hint: hints.append(hint))
    monkeypatch.setattr(OnnxEngine, "__call__", noting)
    linear(shoot(size=size, frames=3, layout=layout, shot=1e-2).as_frames(), quality="fast")
    assert hints == list(shapes)


def test_tiles_shrink_when_the_device_runs_out_of_memory(monkeypatch):
    frames = shoot(size=(160, 200), frames=2).as_frames()
    expected, run, limit = linear(frames, quality="fast"), OnnxEngine.__call__, 70 * 70

    def scarce(self, samples, *rest):
        if samples.nearest[0, 0].size > limit:
            raise MemoryError
        return run(self, samples, *rest)

    monkeypatch.setattr(OnnxEngine, "__call__", scarce)
    assert psnr(linear(frames, quality="fast"), expected) > 60
    limit = 10
    with pytest.raises(BipnetError, match="too little memory"):
        linear(frames, quality="fast")


def test_tiles_follow_free_memory_and_the_number_of_frames(monkeypatch):
    engine = open_weights(BUNDLED / "bayer.safetensors", "cpu")
    monkeypatch.setattr(engine, "free_bytes", lambda: 10**11)
    roomy = tiling.tile_side(engine, 8, 10**7)
    assert tiling.tile_side(engine, 100, 10**7) < roomy
    monkeypatch.setattr(engine, "free_bytes", lambda: 10**8)
    assert tiling.tile_side(engine, 8, 10**7) < roomy


def test_blending_joins_overlapping_tiles_without_a_step():
    whole = Window(0, 0, 100, 72)
    tiles = [tile.grown(4, whole) for tile in tiling.split(whole, 36)]
    patches = [Patch(t.left, t.top, np.full((t.height, t.width, 3), i % 2, np.float32)) for i, t in enumerate(tiles)]
    picture = tiling.joined(tiling.blend(patches, whole, 8), whole)
    assert (picture.min(), picture.max()) == (0, 1)
    assert max(np.abs(np.diff(picture, axis=axis)).max() for axis in (0, 1)) <= 1 / 8


def paper_weights(folder, task, scale=None, **changes):
    save_weights(PaperBIPNet(tiny_config(task, scale, **changes)), folder / "paper.safetensors")
    return folder / "paper.safetensors"


@pytest.mark.parametrize(("layout", "frames"), [("GRBG", 2), ("rgb", 5)])
@pytest.mark.parametrize(
    ("task", "scale", "grey"),
    [("sr", 2, False), ("sr", 8, False), ("lowlight", 1, False), ("denoise", 1, False), ("denoise", 1, True)],
)
def test_the_papers_network_runs_tiled_on_any_burst(tmp_path, task, scale, grey, layout, frames):
    options = Options(weights=paper_weights(tmp_path, task, scale, grey=grey), tile=64)
    picture = merge_frames(task, shoot(size=(41, 90), layout=layout, frames=frames).as_frames(), options)
    assert picture.pixels.shape == (41 * scale, 90 * scale, 3)


def test_weights_that_cannot_serve_are_refused(tmp_path):
    frames = shoot(frames=1).as_frames()
    options = Options(weights=paper_weights(tmp_path, "sr", 4))
    with pytest.raises(BipnetError, match="cannot serve denoise"):
        merge_frames("denoise", frames, options)
    with pytest.raises(BipnetError, match="--scale must be 4"):
        merge_frames("sr", frames, replace(options, scale=2))
    with pytest.raises(BipnetError, match="takes rgb frames"):
        merge_frames("sr", frames, Options(weights=BUNDLED / "rgb.safetensors"))


def test_fast_weights_serve_the_mirrored_runs_of_best():
    burst, weights = shoot(size=(64, 80), shot=8e-3, read=2e-4), BUNDLED / "fast-bayer.safetensors"
    once, averaged = (linear(burst.as_frames(), weights=weights, quality=quality) for quality in ("standard", "best"))
    assert psnr(averaged, burst.truth) > psnr(once, burst.truth)
