"""The paths that a GPU takes, on a stand-in that computes on the CPU but refuses to mix with it."""

from contextlib import nullcontext
from pathlib import Path

import numpy as np
import pytest
import torch
from photo_folders import photo_batch, write_photos
from torch.utils._python_dispatch import TorchDispatchMode

from burstcli import Options, merge_arrays, simulation
from burstcli.devices import choose_device
from burstcli.errors import BipnetError
from burstcli.merging import merger, torch_engine
from burstcli.training import TrainingOptions, loop, team, train

CPU, DEVICE = torch.device("cpu"), torch.device("lazy")  # a name that every build of PyTorch knows
SMALL = {
    "lean": {"widths": (16, 4, 4), "depth": 1, "slots": 1},
    "compact": {"widths": (16, 4, 4), "up_width": 4, "slots": 1, "polish_widths": (2, 2, 2), "equalised": True},
    "fast": {"widths": (4, 4, 4)},
    "paper": {"features": 4, "groups": 1, "blocks": 1, "unet": False, "refinement": False},
}


class OnDevice(torch.Tensor):
    def __new__(cls, values):
        assert values.dtype != torch.float64, "MPS has no float64"
        tensor = cls._make_wrapper_subclass(cls, values.shape, values.stride(), dtype=values.dtype, device=DEVICE)
        tensor.on_cpu = values
        return tensor

    @classmethod
    def __torch_dispatch__(cls, op, types, args, kwargs):
        return NotImplemented  # `StandIn` comes first


class Generator(torch.Generator):
    device = DEVICE

    def __new__(cls, device):
        return super().__new__(cls)

    def __init__(self, device):
        assert device == DEVICE


def each_tensor(change, x):
    if isinstance(x, tuple | list):
        return type(x)(each_tensor(change, item) for item in x)
    return change(x) if isinstance(x, torch.Tensor) else x


class StandIn(TorchDispatchMode):
    def __init__(self):
        super().__init__()
        self.ops = set()  # those that ran on the device

    def __torch_dispatch__(self, op, types, args=(), kwargs=None):
        def unwrap(x):
            assert isinstance(x, OnDevice) or x.dim() == 0 or op is torch.ops.aten.copy_.default, f"{op} mixes devices"
            return x.on_cpu if isinstance(x, OnDevice) else x

        kwargs, there = dict(kwargs or {}), OnDevice in types
        args = each_tensor(unwrap, args) if there else args
        if "device" in kwargs:
            there, kwargs["device"] = kwargs["device"].type == DEVICE.type, CPU
        result = op(*args, **kwargs)
        if not there:
            return result
        self.ops.add(op.overloadpacket.__name__)
        return each_tensor(OnDevice, result)


@pytest.fixture
def device(monkeypatch):
    for module in (team, torch_engine):
        monkeypatch.setattr(module, "choose_device", lambda name: CPU if name == "cpu" else DEVICE)
    monkeypatch.setattr(merger, "threaded_map", lambda work, items, _: map(work, items))  # modes are per thread
    monkeypatch.setattr(torch, "inference_mode", torch.no_grad)
    monkeypatch.setattr(torch, "autocast", lambda *args, **kwargs: nullcontext())
    monkeypatch.setattr(torch, "Generator", Generator)
    torch._C._set_only_lift_cpu_tensors(True)  # or `torch.tensor` would move its data past the mode
    with torch.autograd.set_multithreading_enabled(False), StandIn() as mode:
        yield mode
    torch._C._set_only_lift_cpu_tensors(False)


def merge(weights):
    frames = np.random.default_rng(0).uniform(0.2, 0.3, (2, 16, 16))
    return merge_arrays(frames, "RGGB", Options(weights=weights, noise=(1e-3, 1e-4), device="lazy"))


def one_step(folder, arch):
    sizes = {"steps": 1, "batch": 1, "side": 8, "frames": 2, "config": SMALL[arch]}
    return TrainingOptions(task="sr", arch=arch, data=write_photos(folder / "photos"), output=folder / "run", **sizes)


@pytest.mark.parametrize("arch", SMALL)
def test_networks_train_and_merge_on_a_device(device, tmp_path, arch):
    weights = train(one_step(tmp_path, arch)).weights
    assert "convolution_backward" in device.ops and "_deform_conv2d_backward" not in device.ops  # MPS lacks the second
    assert np.isfinite(merge(weights)).all()


def test_the_first_fast_network_merges_on_a_device(device):
    assert np.isfinite(merge(Path(__file__).parent / "released/best.safetensors")).all()


def test_bundled_weights_merge_without_the_solver_that_threads_cannot_load_at_once(device):
    merge_arrays(np.full((1, 16, 16, 3), 0.2), "rgb", Options(noise=(1e-3, 1e-4), device="lazy"))
    assert "glu" in device.ops and "linalg_inv_ex" not in device.ops  # the first shows that the polisher ran


@pytest.mark.parametrize(
    "recipe",
    [
        simulation.BroadRecipe(side=8, frames=2, oversampling=2),
        simulation.BroadRecipe(bayer=False, side=8, frames=2, oversampling=2, loose_colours=True),
        simulation.LowLight(side=8, frames=2),
        simulation.Denoising(side=8, frames=2),
    ],
)
def test_the_simulator_stays_on_the_device(device, recipe):
    photos = photo_batch(1, recipe.photo_px).expand(64, -1, -1, -1)  # enough for the rare steps
    assert recipe.simulate(photos.to(DEVICE), Generator(DEVICE).manual_seed(0)).noise.device == DEVICE


def test_a_card_that_pytorch_has_no_kernels_for_is_passed_over(monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 1)
    monkeypatch.setattr(torch.cuda, "get_arch_list", lambda: ["sm_75", "sm_90a", "sm_120", "compute_120"])
    monkeypatch.setattr(torch.cuda, "get_device_capability", lambda card: (7, 5))
    assert choose_device().type == "cuda"
    monkeypatch.setattr(torch.cuda, "get_device_capability", lambda card: (6, 1))
    assert choose_device().type != "cuda"
    with pytest.raises(BipnetError, match="too old"):
        choose_device("cuda")


@pytest.mark.parametrize(
    ("message", "raised"), [("MPS backend out of memory", BipnetError), ("an illegal memory access", RuntimeError)]
)
def test_only_a_lack_of_memory_is_reported_as_one(tmp_path, monkeypatch, message, raised):
    def fail(*args):
        raise RuntimeError(message)

    monkeypatch.setattr(loop, "validate", fail)
    with pytest.raises(raised):
        train(one_step(tmp_path, "fast"))
