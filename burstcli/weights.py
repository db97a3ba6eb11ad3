"""Networks to and from files: our safetensors of any architecture, and the authors' Lightning checkpoints."""

import json
import zipfile
from collections import OrderedDict
from collections.abc import Callable, Mapping
from dataclasses import asdict, dataclass, fields
from pathlib import Path
from types import SimpleNamespace
from typing import TYPE_CHECKING, Any, ClassVar, TypeAlias, get_args

import safetensors.torch
import torch
from torch import Tensor

from burstcli.atomic import atomic_path
from burstcli.errors import BipnetError
from burstcli.models.compact import CompactBIPNet, CompactConfig, PolishedBIPNet, PolishedConfig
from burstcli.models.description import FAST_BLOCK, Architecture, Description
from burstcli.models.fast import FastBIPNet, FastConfig
from burstcli.models.fast.first import FirstFastBIPNet, FirstFastConfig
from burstcli.models.lean import LeanBIPNet, LeanConfig
from burstcli.unpickling import DataUnpickler

if TYPE_CHECKING:  # the paper's network is imported where it is used, because torchvision takes seconds to load
    from burstcli.models.paper import PaperBIPNet

Network: TypeAlias = "LeanBIPNet | CompactBIPNet | FastBIPNet | FirstFastBIPNet | PaperBIPNet"

FORMAT_VERSIONS = ("1", "2", "3", "4", "5", "6")
LARGEST_SIZE = 512  # of any width or count in a configuration, so that a file cannot ask for all the memory
MOST_SLOTS, MOST_BLOCKS = 9, 8


@dataclass(frozen=True, eq=False)
class Model:
    network: Network
    description: Description


def describe(network: Network) -> Description:
    if isinstance(network, LeanBIPNet | CompactBIPNet | FastBIPNet | FirstFastBIPNet):
        architecture: Architecture = (
            "lean" if isinstance(network, LeanBIPNet) else "compact" if isinstance(network, CompactBIPNet) else "fast"
        )
        block, by_pixel = (FAST_BLOCK, network.config.by_pixel) if isinstance(network, FastBIPNet) else (1, False)
        bayer = network.config.planes == 4
        return Description(architecture, "bayer" if bayer else "rgb", "camera", (1, 2, 4), None, block, by_pixel)
    config = network.config
    return Description(
        architecture="paper",
        input="bayer" if config.task != "denoise" else "grey" if config.grey else "rgb",
        output="srgb" if config.task == "lowlight" else "camera",
        scales=(config.scale,),
        frames=config.frames,
    )


def stated_config(network: Network) -> dict[str, Any]:
    """The configuration as files state it. Options that later formats added are left out while off."""
    config = asdict(network.config)
    grew_options = isinstance(network, FastBIPNet | PolishedBIPNet)
    return {name: value for name, value in config.items() if value or not grew_options}


def oldest_format(network: Network) -> str:
    """That can hold the network, so that earlier releases read what they could run."""
    if isinstance(network, FastBIPNet):
        return "4" if network.config.by_pixel or network.config.up_width else "2"
    if isinstance(network, PolishedBIPNet):
        return "6" if network.polish.equalise else "3"
    return "5" if isinstance(network, LeanBIPNet) else "1"


def build_network(architecture: str, config: Mapping[str, Any], version: str = FORMAT_VERSIONS[-1]) -> Network:
    """An untrained network. `config` holds fields of the architecture's configuration, with lists for tuples."""
    if architecture == "paper":
        from burstcli.models.paper import PaperBIPNet, PaperConfig

        return PaperBIPNet(PaperConfig(**_checked_fields(PaperConfig, config)))
    if architecture not in get_args(Architecture):
        raise BipnetError(f"unknown architecture '{architecture}': use {', '.join(get_args(Architecture))}")
    network_class, config_class = _classes(architecture, version, polished="polish_widths" in config)
    values = _checked_fields(config_class, config)
    if values.get("planes", 4) not in (4, 12) or values.get("slots", 1) > MOST_SLOTS:
        raise BipnetError(f"the configuration needs 4 or 12 planes, and at most {MOST_SLOTS} slots")
    if values.get("by_pixel") and values.get("planes") != 12:
        raise BipnetError("the configuration's by_pixel needs 12 planes")
    if architecture != "fast" and values.get("widths", [4])[0] % 4:
        raise BipnetError("the configuration's first width must be a multiple of 4")
    if values.get("depth", 1) > MOST_BLOCKS:
        raise BipnetError(f"the configuration's depth must be at most {MOST_BLOCKS}")
    if any(width % 2 for width in values.get("polish_widths", [])):
        raise BipnetError("the configuration's polish_widths must be even")
    return network_class(config_class(**values))


def load_weights(path: Path | str) -> Model:
    """The network in a file, in eval mode, as float32 on the CPU. No code in the file is run."""
    path = Path(path)
    try:
        with path.open("rb") as file:
            is_zip = file.read(4) == b"PK\3\4"
        network = _read_checkpoint(path) if is_zip else _read_safetensors(path)
    except OSError as error:
        raise BipnetError(f"{path}: cannot be read: {error.strerror or error}") from error
    except BipnetError as error:
        raise BipnetError(f"{path}: {error}") from error
    return Model(network.eval(), describe(network))


def save_weights(network: Network, path: Path | str, half: bool = False) -> None:
    """Writes a file that `load_weights` reads, whole or not at all."""
    dtype = torch.float16 if half else torch.float32
    tensors = {name: tensor.to("cpu", dtype).contiguous() for name, tensor in network.state_dict().items()}
    if not all(tensor.isfinite().all() for tensor in tensors.values()):
        raise BipnetError(f"{path}: not written: some weights are NaN or too large to store")
    metadata = {
        "format_version": oldest_format(network),
        "architecture": describe(network).architecture,
        "config": json.dumps(stated_config(network)),
    }
    with atomic_path(Path(path)) as temporary:
        temporary.write_bytes(safetensors.torch.save(tensors, metadata))


def _classes(architecture: str, version: str, polished: bool) -> tuple[Callable[[Any], Network], type]:
    """Of one of our own networks, and of its configuration."""
    if architecture == "lean":
        return LeanBIPNet, LeanConfig
    if architecture == "fast":
        return (FirstFastBIPNet, FirstFastConfig) if version == "1" else (FastBIPNet, FastConfig)
    return (PolishedBIPNet, PolishedConfig) if polished else (CompactBIPNet, CompactConfig)


def _checked_fields(config_class: type, given: Mapping[str, Any]) -> dict[str, Any]:
    def fits(value: Any, default: Any) -> bool:
        if type(value) is not type(default):
            return False
        if isinstance(default, tuple):
            return len(value) == len(default) and all(map(fits, value, default))
        return type(default) is not int or 1 <= value <= LARGEST_SIZE

    defaults = {field.name: field.default for field in fields(config_class)}
    values = {name: tuple(value) if isinstance(value, list) else value for name, value in given.items()}
    for name, value in values.items():
        if name not in defaults:
            raise BipnetError(f"the configuration has an unknown field, {name!r:.40}")
        if not fits(value, defaults[name]):
            raise BipnetError(f"the configuration has an impossible {name}, {value!r:.40}")
    return values


def _read_safetensors(path: Path) -> Network:
    try:
        with safetensors.safe_open(path, "pt") as file:
            network = _network_from_metadata(file.metadata() or {})
            _fill(network, {name: file.get_tensor(name) for name in file.keys()})  # noqa: SIM118 (not a dict)
    except safetensors.SafetensorError as error:
        raise BipnetError("is damaged, or is neither safetensors nor a PyTorch checkpoint") from error
    return network


def _network_from_metadata(metadata: Mapping[str, str]) -> Network:
    # The first compact weights carry their configuration alone.
    version, architecture = metadata.get("format_version", "1"), metadata.get("architecture", "compact")
    if version not in FORMAT_VERSIONS:
        newest = FORMAT_VERSIONS[-1]
        raise BipnetError(f"has weights format {version:.20}, and this bipnet reads up to {newest}: upgrade bipnet")
    try:
        config = json.loads(metadata["config"])
    except (KeyError, ValueError, RecursionError):
        config = None
    if not isinstance(config, dict):
        raise BipnetError("is not a bipnet weights file: it holds no readable configuration")
    return build_network(architecture, config, version)


class _TensorUnpickler(DataUnpickler):
    allowed: ClassVar[Mapping[str, Any]] = {
        "collections.OrderedDict": OrderedDict,
        "torch._utils._rebuild_tensor_v2": torch._utils._rebuild_tensor_v2,
    }


def _read_checkpoint(path: Path) -> Network:
    from burstcli.models.paper import PaperBIPNet
    from burstcli.models.paper.released import FIRST_LAYER, RELEASED_CONFIGS, released_name

    tensors = _checkpoint_tensors(path)
    config = RELEASED_CONFIGS.get(tuple(tensors[FIRST_LAYER].shape)) if FIRST_LAYER in tensors else None
    if config is None:
        raise BipnetError("is not one of the BIPNet authors' checkpoints; bipnet's own weights are .safetensors files")
    network = PaperBIPNet(config)
    ours = {released_name(name): name for name in network.state_dict()}
    # A checkpoint may hold more than the network: the flow network of the BurstSR loss, for one.
    _fill(network, {ours[name]: tensor for name, tensor in tensors.items() if name in ours})
    return network


def _checkpoint_tensors(path: Path) -> dict[str, Tensor]:
    """`weights_only=True` would refuse the Lightning and argparse objects that lie beside the tensors."""
    try:
        with zipfile.ZipFile(path) as archive:
            # `torch.load` hands such archives to TorchScript, which runs their code.
            is_program = any(name.lower().endswith("constants.pkl") for name in archive.namelist())
        inert_pickle = SimpleNamespace(__name__=__name__, Unpickler=_TensorUnpickler)
        content = {} if is_program else torch.load(path, "cpu", inert_pickle, weights_only=False, mmap=True)
        state = content.get("state_dict", content)
        return {name: tensor for name, tensor in state.items() if isinstance(tensor, Tensor)}
    except Exception as error:  # a damaged pickle can raise anything
        raise BipnetError("is damaged, or is not a PyTorch checkpoint") from error


def _fill(network: Network, tensors: Mapping[str, Tensor]) -> None:
    wanted = network.state_dict()
    for name in sorted(wanted.keys() | tensors.keys()):
        if name not in tensors or name not in wanted:
            raise BipnetError(f"{'lacks the' if name in wanted else 'has an unexpected'} tensor {name:.80}")
        found, shape = tensors[name], tuple(wanted[name].shape)
        if found.shape != shape or not found.is_floating_point():
            raise BipnetError(f"tensor {name} is {found.dtype} {tuple(found.shape)}, not floating-point {shape}")
        if not wanted[name].copy_(found).isfinite().all():
            raise BipnetError(f"tensor {name} holds NaN or infinite values")
