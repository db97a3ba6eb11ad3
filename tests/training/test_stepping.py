"""What `--compile` relies on. Only the last test needs CUDA."""

from dataclasses import replace

import pytest
import torch
from photo_folders import photo_batch, tiny_run

from burstcli.errors import BipnetError
from burstcli.simulation import BroadRecipe
from burstcli.training import train
from burstcli.training.simulated import ERRORS, broad_lesson
from burstcli.training.start import seeded_network

TINY = {"widths": (16, 4, 4), "depth": 1, "slots": 1}
LEAN_RUN = {"arch": "lean", "steps": 12, "validate_every": 12, "config": TINY}


@pytest.mark.parametrize("recipe", ERRORS)
def test_copying_a_lessons_tensors_makes_it_the_other_lesson(recipe):
    bursts, network = BroadRecipe(side=8, frames=3, loose_colours=True), seeded_network("lean", TINY, 0)
    batches = (bursts.simulate(photo_batch(2, bursts.photo_px), torch.Generator().manual_seed(n)) for n in (0, 1))
    kept, new = (broad_lesson(batch, 2, recipe) for batch in batches)

    def loss(lesson):
        return lesson.loss(network(*lesson.inputs)).item()

    assert loss(kept) != pytest.approx(loss(new))
    for old, tensor in zip(kept.tensors, new.tensors, strict=True):
        old.copy_(tensor)
    assert loss(kept) == pytest.approx(loss(new))


def test_compiling_without_cuda_is_refused_before_anything_is_written(tmp_path):
    with pytest.raises(BipnetError, match="one CUDA device"):
        train(tiny_run(tmp_path, **LEAN_RUN, device="cpu", compile=True))
    assert not (tmp_path / "run").exists()


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs CUDA")
def test_replayed_steps_learn_what_plain_ones_do(tmp_path):
    options = tiny_run(tmp_path, **LEAN_RUN, device="cuda")
    plain, replayed = train(options), train(replace(options, output=tmp_path / "replayed", compile=True))
    assert replayed.history[1].loss == pytest.approx(plain.history[1].loss, abs=0.01)
    assert replayed.history[1].psnr == pytest.approx(plain.history[1].psnr, abs=0.1)
    assert abs(plain.history[1].psnr - plain.history[0].psnr) > 0.2
