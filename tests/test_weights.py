import argparse
import json
import os
import zipfile
from collections import OrderedDict

import pytest
import safetensors.torch
import torch
from paper_networks import tiny_config

from burstcli.errors import BipnetError
from burstcli.models.description import Description
from burstcli.models.paper import PaperBIPNet, PaperConfig
from burstcli.models.paper.released import released_name
from burstcli.weights import build_network, load_weights, save_weights

SMALL = {"widths": [8, 8, 8], "up_width": 8, "slots": 3}


class Hyperparameters(dict):
    """Like Lightning's `AttributeDict`."""


def same_tensors(one, other):
    return all(torch.equal(a, b) for a, b in zip(one.state_dict().values(), other.state_dict().values(), strict=True))


def write(path, tensors=None, **metadata):
    tensors = build_network("compact", SMALL).state_dict() | (tensors or {})
    kept = {name: tensor.contiguous() for name, tensor in tensors.items() if tensor is not None}
    safetensors.torch.save_file(kept, path, {"config": json.dumps(SMALL), **metadata})


@pytest.mark.parametrize(
    ("architecture", "config", "description"),
    [
        ("compact", SMALL, ("bayer", "camera", (1, 2, 4), None)),
        ("compact", SMALL | {"planes": 12, "polish_widths": [4, 4, 4]}, ("rgb", "camera", (1, 2, 4), None)),
        ("fast", {"planes": 12}, ("rgb", "camera", (1, 2, 4), None, 4)),
        ("paper", vars(tiny_config("sr", 8, ablation="fpm")), ("bayer", "camera", (8,), 3)),
        ("paper", vars(tiny_config("lowlight")), ("bayer", "srgb", (1,), 3)),
        ("paper", vars(tiny_config("denoise", grey=True)), ("grey", "camera", (1,), 3)),
    ],
)
def test_weights_come_back_as_they_were_saved(tmp_path, architecture, config, description):
    network = build_network(architecture, config)
    save_weights(network, tmp_path / "w.safetensors")
    model = load_weights(tmp_path / "w.safetensors")
    assert model.description == Description(architecture, *description)
    assert model.network.config == network.config and not model.network.training
    assert same_tensors(model.network, network)


@pytest.mark.parametrize(
    ("architecture", "config", "version"),
    [
        ("compact", SMALL, "1"),
        ("fast", {}, "2"),
        ("compact", SMALL | {"polish_widths": [4, 4, 4]}, "3"),
        ("compact", SMALL | {"polish_widths": [4, 4, 4], "equalised": True}, "6"),
        ("fast", {"up_width": 8}, "4"),
        ("fast", {"planes": 12, "by_pixel": True}, "4"),
    ],
)
def test_weights_are_written_in_the_oldest_format_that_holds_them(tmp_path, architecture, config, version):
    save_weights(build_network(architecture, config), tmp_path / "w")
    with safetensors.safe_open(tmp_path / "w", "pt") as file:
        assert file.metadata()["format_version"] == version
        assert version != "2" or set(json.loads(file.metadata()["config"])) == {"planes", "widths", "context"}


def test_half_precision_loads_as_float32_and_refuses_overflow(tmp_path):
    network, path = build_network("compact", SMALL), tmp_path / "w"
    save_weights(network, path, half=True)
    saved = path.read_bytes()
    assert same_tensors(load_weights(path).network, network.half().float())
    network.heads.weight.data.fill_(1e6)
    with pytest.raises(BipnetError, match="not written"):
        save_weights(network, path, half=True)
    assert path.read_bytes() == saved


def test_a_configuration_alone_means_compact(tmp_path):
    write(tmp_path / "w")
    assert load_weights(tmp_path / "w").description.architecture == "compact"


@pytest.mark.parametrize(
    ("damage", "complaint"),
    [
        ({"format_version": "7"}, "upgrade bipnet"),
        ({"architecture": "vgg"}, "unknown architecture"),
        ({"config": "[1"}, "no readable configuration"),
        ({"config": '{"widths": [1000000, 8, 8]}'}, "impossible widths"),
        ({"config": '{"widths": [8, 8]}'}, "impossible widths"),
        ({"config": '{"slots": 500}'}, "at most 9 slots"),
        ({"config": '{"polish_widths": [4, 5, 4]}'}, "must be even"),
        ({"config": '{"planes": "4"}'}, "impossible planes"),
        ({"config": '{"depth": 4}'}, "unknown field"),
        ({"architecture": "paper", "config": '{"groups": 500}'}, "groups and blocks"),
        ({"tensors": {"heads.weight": None}}, "lacks the tensor heads.weight"),
        ({"tensors": {"more": torch.ones(1)}}, "unexpected tensor more"),
        ({"tensors": {"heads.weight": torch.ones(2)}}, r"heads.weight is torch.float32 \(2,\)"),
        ({"tensors": {"heads.weight": torch.full((63, 8, 3, 3), torch.nan)}}, "NaN"),
    ],
)
def test_bad_content_is_named(tmp_path, damage, complaint):
    write(tmp_path / "bad", **damage)
    with pytest.raises(BipnetError, match=f"bad: .*{complaint}"):
        load_weights(tmp_path / "bad")


def test_files_that_are_not_weights_are_named(tmp_path):
    write(tmp_path / "whole")
    torch.save({"weight": torch.ones(999)}, tmp_path / "other.ckpt")
    (tmp_path / "cut").write_bytes((tmp_path / "whole").read_bytes()[:-9])
    (tmp_path / "cut.ckpt").write_bytes((tmp_path / "other.ckpt").read_bytes()[:999])
    (tmp_path / "empty").touch()
    (tmp_path / "folder").mkdir()
    for name in ("other.ckpt", "cut", "cut.ckpt", "empty", "folder", "absent"):
        with pytest.raises(BipnetError, match=f"{name}: [^\n]+$"):
            load_weights(tmp_path / name)


def test_the_authors_checkpoints_load_without_running_their_code(tmp_path):
    class MakesAFolder:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "made"),)

    network = PaperBIPNet(PaperConfig.for_task("denoise", grey=True))
    tensors = OrderedDict((released_name(name), tensor) for name, tensor in network.state_dict().items())
    checkpoint = {
        "state_dict": tensors | {"alignment_net.weight": torch.ones(1)},
        "hyper_parameters": Hyperparameters(arguments=argparse.Namespace(rate=1e-4)),
        "callbacks": {Hyperparameters: {"best": torch.tensor(41.0), "hook": MakesAFolder()}},
    }
    torch.save(checkpoint, tmp_path / "BIPNet.ckpt")
    model = load_weights(tmp_path / "BIPNet.ckpt")
    assert model.description == Description("paper", "grey", "camera", (1,), 8)
    assert same_tensors(model.network, network)
    assert not (tmp_path / "made").exists()


def test_torchscript_is_never_handed_to_torch(tmp_path, monkeypatch):
    calls = []
    monkeypatch.setattr(torch, "load", lambda *arguments, **keywords: calls.append(arguments))
    with zipfile.ZipFile(tmp_path / "program.pt", "w") as archive:
        archive.writestr("program/constants.pkl", b"")
    with pytest.raises(BipnetError, match="not one of the BIPNet authors' checkpoints"):
        load_weights(tmp_path / "program.pt")
    assert not calls
