"""The network that a run starts from: a new one, or weights to fine-tune."""

from collections.abc import Mapping
from dataclasses import asdict
from typing import Any

import torch

from burstcli.errors import BipnetError
from burstcli.merging.engine import BUNDLED
from burstcli.models.compact import CompactBIPNet, PolishedConfig
from burstcli.models.fast import FastBIPNet
from burstcli.models.lean import LeanBIPNet
from burstcli.training.options import TrainingOptions
from burstcli.training.run_folder import stored_identity
from burstcli.weights import Network, build_network, describe, load_weights, stated_config

ENLARGER_WIDTH = 32
RGB_FUSION = {"planes": 12, "slots": 3}  # RGB needs no interleaving
# A run from an earlier release goes on without these.
LATER_FIELDS = {"polish_widths", "equalised", "by_pixel", "up_width"}


def seeded_network(architecture: str, config: Mapping[str, Any], seed: int) -> Network:
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(seed)
        return build_network(architecture, config)


def new_network(options: TrainingOptions) -> Network:
    architecture = options.arch or "compact"
    if architecture == "paper":
        from burstcli.models.paper import PaperConfig

        frames = {"frames": options.frames} if options.frames else {}
        paper = PaperConfig.for_task(options.task, options.scale, options.grey, options.ablation or "full", **frames)
        config = asdict(paper)
    elif options.ablation or options.grey:
        raise BipnetError("--ablation and --grey are for --arch paper; an --rgb network learns grey frames too")
    elif architecture == "fast":
        config = {"planes": 12 if options.rgb else 4, "by_pixel": options.rgb, "up_width": ENLARGER_WIDTH}
    else:
        config = dict(RGB_FUSION) if options.rgb else {}
    return seeded_network(architecture, {**config, **options.config}, options.seed)


def reconfigured(network: Network, config: Mapping[str, Any], seed: int) -> Network:
    """The network as `config` has it. Layers that it lacked, or whose size changes, are new."""
    changed = seeded_network(describe(network).architecture, config, seed)
    shapes = {name: tensor.shape for name, tensor in changed.state_dict().items()}
    kept = {name: tensor for name, tensor in network.state_dict().items() if tensor.shape == shapes.get(name)}
    changed.load_state_dict(kept, strict=False)
    return changed


def wanted_config(network: Network, options: TrainingOptions) -> dict[str, Any]:
    """The network's own, with any stage that the recipe trains, or with RGB input."""
    config = stated_config(network)
    if options.recipe == "polish":
        if options.weights is None or not isinstance(network, CompactBIPNet):
            raise BipnetError("--recipe polish needs --weights of a trained compact network")
        return asdict(PolishedConfig(**config)) | {"equalised": True}
    if options.recipe == "enlarge":
        if options.weights is None or options.task != "sr" or not isinstance(network, FastBIPNet):
            raise BipnetError("--recipe enlarge needs --task sr, and --weights of a trained fast network")
        return {"up_width": ENLARGER_WIDTH} | config
    if options.rgb and isinstance(network, LeanBIPNet) and network.config.planes == 4:
        return config | RGB_FUSION
    return config


def starting_network(options: TrainingOptions) -> Network:
    bundled = {"bayer": "bayer", "rgb": "rgb", "fast": "fast-rgb" if options.rgb else "fast-bayer"}
    begun = stored_identity(options.output) if options.resume else {}
    if begun.get("arch") == "fast" and "context" not in begun:  # the run is of the fast network of format 1
        network = build_network("fast", {name: begun.get(name) for name in ("planes", "widths")}, version="1")
    elif options.weights is None:
        network = new_network(options)
    elif isinstance(options.weights, str) and options.weights in bundled:
        network = load_weights(BUNDLED / f"{bundled[options.weights]}.safetensors").network
    else:
        network = load_weights(options.weights).network
    unknown = LATER_FIELDS - begun.keys() if begun else ()
    config = {name: value for name, value in wanted_config(network, options).items() if name not in unknown}
    if config != stated_config(network):
        network = reconfigured(network, config, options.seed)
    if options.recipe in ("polish", "enlarge"):  # only the stage of that name learns
        network.requires_grad_(False).get_submodule(options.recipe).requires_grad_(True)

    description = describe(network)
    subject = f"{options.weights}: this network" if options.weights else f"the {description.architecture} network"
    facts = {
        "--arch": (options.arch, description.architecture),
        "--task": (options.task, getattr(network.config, "task", options.task)),
        "--rgb or --grey": ("rgb" if options.rgb else "grey" if options.grey else None, description.input),
        "--frames": (options.frames, description.frames or options.frames),
    }
    for option, (asked, actual) in facts.items():
        if asked not in (None, actual):
            raise BipnetError(f"{subject} is for {actual}, but {option} asks for {asked}")
    return network
