import json
import os
import socket
import subprocess
import sys
from dataclasses import replace

import pytest
import safetensors.torch
import torch
from benchmark_layouts import write_burstsr, write_sid
from photo_folders import write_photos
from PIL import Image
from typer.testing import CliRunner

from burstcli.cli import app
from burstcli.errors import BipnetError
from burstcli.training import TrainingOptions, loop, simulated, train
from burstcli.weights import build_network, load_weights, save_weights

SMALL = {
    "lean": {"widths": (16, 16, 16), "depth": 1, "slots": 3},
    "compact": {"widths": (16, 16, 16), "up_width": 8, "slots": 3},
    "fast": {"widths": (16, 16, 16)},
    "paper": {"features": 8, "groups": 1, "blocks": 1, "unet_groups": 1, "unet_blocks": 1},
}
SMALL_FAST = "--task sr --arch fast --config widths=16,16,16 --steps 4 --batch 2 --side 8 --frames 3 --device cpu"


class Killed(BaseException):
    pass


@pytest.fixture(scope="module")
def photos(tmp_path_factory):
    return write_photos(tmp_path_factory.mktemp("photos"))


@pytest.fixture
def small(photos, tmp_path):
    def options(arch="fast", **changes):
        usual = {"task": "sr", "data": photos, "output": tmp_path / "run", "config": SMALL[arch], "device": "cpu"}
        sizes = {"steps": 2, "validate_every": 2, "batch": 2, "side": 8, "frames": 3}
        return TrainingOptions(arch=arch, **usual | sizes | changes)

    return options


def state(folder):
    return safetensors.torch.load((folder / "checkpoint.safetensors").read_bytes())


def same(first, second):
    return first.keys() == second.keys() and all(torch.equal(first[name], second[name]) for name in first)


def log(folder):
    rows = [json.loads(line) for line in (folder / "metrics.jsonl").read_text().splitlines()]
    return [(row["step"], row["psnr"], row["loss"]) for row in rows]


@pytest.mark.parametrize(
    ("arch", "changes", "takes", "scales"),
    [
        ("lean", {"task": "sr"}, "bayer", (1, 2, 4)),
        ("lean", {"task": "denoise", "rgb": True}, "rgb", (1, 2, 4)),
        ("compact", {"task": "lowlight"}, "bayer", (1, 2, 4)),
        ("compact", {"task": "sr", "scale": 4, "rgb": True}, "rgb", (1, 2, 4)),
        ("fast", {"task": "denoise", "rgb": True}, "rgb", (1, 2, 4)),
        ("paper", {"task": "sr", "scale": 8, "ablation": "baseline"}, "bayer", (8,)),
        ("paper", {"task": "lowlight"}, "bayer", (1,)),
        ("paper", {"task": "denoise"}, "rgb", (1,)),
        ("paper", {"task": "denoise", "grey": True}, "grey", (1,)),
    ],
)
def test_every_task_and_architecture_leaves_weights_a_log_and_previews(small, arch, changes, takes, scales):
    options = small(arch, **changes)
    result = train(options)
    description = load_weights(result.weights).description
    assert (description.architecture, description.input, description.scales) == (arch, takes, scales)
    (_, before, _), (step, after, _) = log(options.output)
    assert step == 2 and after != before
    assert Image.open(options.output / "previews/00000002.png").mode == "RGB"


@pytest.mark.parametrize(("arch", "rate"), [("fast", 0.02), ("compact", 0.02), ("paper", 0.003)])
def test_a_few_steps_improve_held_out_pictures(small, tmp_path, arch, rate):
    lesson = {"task": "lowlight", "held_out": write_photos(tmp_path / "held out", 12)}
    if arch == "fast":  # untrained, it blurs, which is already right for smooth or very noisy bursts
        detailed = {name: write_photos(tmp_path / name, 12, grain=6) for name in ("data", "held_out")}
        lesson = {"task": "denoise", "side": 16, "batch": 4, **detailed}
    steps = {"paper": 6, "fast": 64, "compact": 64}[arch]
    result = train(small(arch, steps=steps, validate_every=steps, rate=rate, **lesson))
    assert result.history[-1].psnr > result.history[0].psnr + 0.5


@pytest.mark.parametrize(("arch", "timed_checkpoints"), [("compact", False), ("fast", True), ("paper", False)])
def test_a_killed_and_resumed_run_equals_an_unbroken_one(small, tmp_path, monkeypatch, arch, timed_checkpoints):
    unbroken = small(arch, steps=5)
    train(unbroken)
    broken, resumed_at = replace(unbroken, output=tmp_path / "broken"), []
    if timed_checkpoints:
        monkeypatch.setattr(loop, "CHECKPOINT_EVERY_S", -1)

    def kill(stage, done, total):
        if (stage, done) == ("Training", 4):
            (broken.output / ".bipnet-0123.part").write_bytes(b"half a file")
            raise Killed

    with pytest.raises(Killed):
        train(broken, kill)
    train(replace(broken, resume=True), lambda stage, done, _: stage == "Training" and resumed_at.append(done))
    assert resumed_at[0] == (4 if timed_checkpoints else 3)
    assert same(state(broken.output), state(unbroken.output)) and log(broken.output) == log(unbroken.output)
    assert same(*(load_weights(run.output / "best.safetensors").network.state_dict() for run in (broken, unbroken)))
    assert not list(broken.output.glob(".*"))


def test_a_worse_network_does_not_replace_the_best(small, tmp_path):
    first = train(small())
    result = train(small(config={}, weights=first.weights, output=tmp_path / "spoilt", rate=1.0))
    assert result.best.step == 0 and result.best.psnr == first.best.psnr
    assert same(*(load_weights(run.weights).network.state_dict() for run in (first, result)))


def test_bundled_weights_are_fine_tuned_by_name(small, tmp_path):
    held_out = write_photos(tmp_path / "held out", 6)
    result = train(small("compact", config={}, weights="bayer", steps=1, batch=1, held_out=held_out))
    assert result.history[0].psnr > result.history[0].interpolation_psnr + 3


def test_polishing_trains_only_the_polisher_and_resumes(small, tmp_path):
    first = train(small("compact"))
    options = small("compact", config={}, weights=first.weights, recipe="polish", output=tmp_path / "polished")
    train(options)
    before, after = load_weights(first.weights).network.state_dict(), state(options.output)
    assert all(torch.equal(tensor, after[f"network/{name}"]) for name, tensor in before.items())
    (_, start, _), (_, end, _) = log(options.output)
    assert end != start and "network/polish.head.weight" in after
    assert len(train(replace(options, resume=True)).history) == 2


def test_enlarging_trains_only_the_enlarger_and_resumes(small, tmp_path):
    plain = build_network("fast", {"widths": [4, 4, 4]})
    save_weights(plain, tmp_path / "plain")
    options = small(config={}, weights=tmp_path / "plain", recipe="enlarge")
    train(options)
    before, after = plain.state_dict(), state(options.output)
    del before["detail.weight"]
    assert all(torch.equal(tensor, after[f"network/{name}"]) for name, tensor in before.items())
    (_, start, _), (_, end, _) = log(options.output)
    assert end != start and "network/enlarge.detail.weight" in after
    assert len(train(replace(options, resume=True)).history) == 2


def test_existing_folders_are_never_replaced(small, tmp_path):
    options = small()
    train(options)
    before = state(options.output)
    with pytest.raises(BipnetError, match="add --resume"):
        train(options)
    with pytest.raises(BipnetError, match="began with seed 0, and this has 1"):
        train(replace(options, resume=True, seed=1))
    with pytest.raises(BipnetError, match="began with data"):
        train(replace(options, resume=True, data=write_photos(tmp_path / "other", 5)))
    with pytest.raises(BipnetError, match="not empty"):
        train(replace(options, resume=True, output=tmp_path / "other"))
    assert len(train(replace(options, resume=True)).history) == 2 and same(before, state(options.output))

    checkpoint = options.output / "checkpoint.safetensors"
    safetensors.torch.save_file(before, checkpoint, {"checkpoint_version": "2"})
    with pytest.raises(BipnetError, match="has format 2"):
        train(replace(options, resume=True))
    checkpoint.write_bytes(checkpoint.read_bytes()[:999])
    with pytest.raises(BipnetError, match="is damaged"):
        train(replace(options, resume=True))


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"side": 10}, "--side must be a multiple of 4"),
        ({"batch": 10**6}, "--batch must be at most"),
        ({"epochs": 1}, "not both"),
        ({"steps": 0}, "--steps must be 1 or more"),
        ({"rate": float("nan")}, "--rate must be above 0"),
        ({"scale": 8}, "--scale must be 2 or 4"),
        ({"task": "denoise", "scale": 2}, "--scale must be 1"),
        ({"grey": True}, "for --arch paper"),
        ({"arch": "paper", "rgb": True}, "is for bayer"),
        ({"arch": "paper", "ablation": "nothing"}, "unknown ablation"),
        ({"config": {"depth": 3}}, "unknown field"),
        ({"weights": "bayer"}, "bring their own configuration"),
        ({"weights": "bayer", "config": {}}, "is for compact, but --arch asks for fast"),
        ({"weights": "nowhere.safetensors", "config": {}}, "cannot be read"),
        ({"arch": "compact", "recipe": "polish"}, "needs --weights of a trained compact"),
        ({"weights": "fast", "config": {}, "recipe": "polish"}, "needs --weights of a trained compact"),
        ({"weights": "bayer", "config": {}, "recipe": "enlarge"}, "of a trained fast network"),
        ({"weights": "fast", "config": {}, "recipe": "enlarge", "task": "denoise"}, "needs --task sr"),
        ({"config": {"by_pixel": True}}, "needs 12 planes"),
        ({"dataset": "sid"}, "is for --task lowlight"),
        ({"dataset": "burstsr"}, "holds no BurstSR"),
    ],
)
def test_impossible_jobs_are_refused_before_anything_is_written(small, tmp_path, changes, message):
    with pytest.raises(BipnetError, match=message):
        train(small(**changes))
    assert not (tmp_path / "run").exists()


def test_bad_photographs_are_refused_before_anything_is_written(small, tmp_path):
    with pytest.raises(BipnetError, match="no photograph is left"):
        train(small(data=write_photos(tmp_path / "one", 1)))
    (tmp_path / "one/broken.jpg").write_bytes(b"\xff\xd8\xff")
    with pytest.raises(BipnetError, match=r"broken\.jpg: damaged"):
        train(small(data=tmp_path / "one"))
    assert not (tmp_path / "run").exists()


def test_a_diverged_run_stops_and_keeps_its_best(small, monkeypatch):
    monkeypatch.setattr(loop, "MOST_FAILED_STEPS", 2)
    monkeypatch.setattr(simulated, "viewed_loss", lambda errors, shares: errors[1].sum() * torch.inf)
    options = small(steps=9)
    with pytest.raises(BipnetError, match="diverged"):
        train(options)
    assert load_weights(options.output / "best.safetensors").description.architecture == "fast"


@pytest.mark.parametrize("arch", SMALL)
def test_mixed_precision_follows_full_precision(small, tmp_path, monkeypatch, arch):
    runs = []
    for mixed in (False, True):
        monkeypatch.setattr(loop, "has_bf16", lambda device, mixed=mixed: mixed)
        runs.append(train(small(arch, steps=1, output=tmp_path / str(mixed))).history[-1].loss)
    assert (runs[0] == runs[1]) == (arch in ("fast", "paper"))
    assert runs[0] == pytest.approx(runs[1], rel=0.05)


@pytest.mark.parametrize("arch", SMALL)
def test_burstsr_and_sid_are_recognised_and_trained_on(small, tmp_path, arch):
    for split, scene in (("train", "00001"), ("val", "20001")):
        write_burstsr(tmp_path / "burstsr", split)
        write_sid(tmp_path / "sid", scene, frames=3)
    for task, name in (("sr", "burstsr"), ("lowlight", "sid")):
        options = small(arch, task=task, data=tmp_path / name, output=tmp_path / task, side=20, batch=1, steps=1)
        first, last = train(options).history
        assert last.loss > 0 and last.psnr != first.psnr and first.interpolation_psnr > 15


def test_bundled_weights_beat_interpolation_on_recorded_bursts(small, tmp_path):
    for split, scene in (("train", "00001"), ("val", "20001")):
        write_burstsr(tmp_path / "sr", split)
        write_sid(tmp_path / "lowlight", scene)
    for task in ("sr", "lowlight"):
        sizes = {"side": 20, "batch": 1, "steps": 1, "frames": 6, "config": {}, "weights": "bayer"}
        first, _ = train(
            small("compact", task=task, data=tmp_path / task, output=tmp_path / f"{task} run", **sizes)
        ).history
        assert first.psnr > first.interpolation_psnr + 2


def test_the_command_reports_as_it_goes(photos, tmp_path):
    result = CliRunner().invoke(app, ["train", *SMALL_FAST.split(), "--data", str(photos), "-o", str(tmp_path)])
    assert result.exit_code == 0 and "step 4:" in result.stderr and "best.safetensors" in result.stderr
    assert load_weights(tmp_path / "best.safetensors").network.config.widths == (16, 16, 16)


@pytest.mark.skipif(sys.platform != "linux", reason="names the loopback interface")
def test_two_processes_under_torchrun_train_one_network(small, photos, tmp_path, monkeypatch):
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    launch = f"-m torch.distributed.run --nproc-per-node 2 --master-addr 127.0.0.1 --master-port {port}"
    command = [sys.executable, *f"{launch} -m burstcli train {SMALL_FAST} --quiet".split()]
    environment = os.environ | {"GLOO_SOCKET_IFNAME": "lo", "OMP_NUM_THREADS": "1"}
    subprocess.run([*command, "--data", photos, "-o", tmp_path / "team"], env=environment, check=True, timeout=300)

    def both_shares(run, shared, compiled):
        def objective(lesson):
            material, seed = replace(run, team=replace(run.team, rank=1)).fetch(run.standing.step)
            other = run.course.prepare(material, torch.Generator().manual_seed(seed))  # the second process's
            return sum(each.loss(run.predict(shared, each)) for each in (lesson, other)) / 2

        return loop.Stepper(objective, run.descent)

    train(small(steps=4, output=tmp_path / "alone"))
    monkeypatch.setattr(loop.Run, "stepper", both_shares)
    train(small(steps=4, output=tmp_path / "summed"))
    team, summed, alone = (state(tmp_path / name)["network/embed.weight"] for name in ("team", "summed", "alone"))
    assert (team - summed).norm() < 0.05 * (team - alone).norm()
