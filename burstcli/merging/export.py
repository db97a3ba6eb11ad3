"""Writes the graphs that `OnnxEngine` runs, from the PyTorch definition: `python -m burstcli.merging.export`."""

import io
from pathlib import Path

import torch
from torch import Tensor, nn

from burstcli.merging.engine import BUNDLED
from burstcli.merging.onnx_engine import AXES, GRAPH_SCALES, INPUTS, graph_path
from burstcli.models.description import FAST_BLOCK
from burstcli.models.fast import FastBIPNet
from burstcli.models.fast.fusion import Blocks
from burstcli.models.roots import Roots
from burstcli.models.traits import SENSOR_TRAITS
from burstcli.weights import load_weights


class AtScale(nn.Module):
    def __init__(self, network: FastBIPNet, scale: int) -> None:
        super().__init__()
        self.network, self.scale = network, scale

    def forward(self, *inputs: Tensor) -> tuple[Tensor, ...]:
        *burst, noise, traits = inputs
        layers = self.network.layers(Blocks.of(*burst), noise, traits, self.scale > 1)
        return torch.cat(Roots(noise).curve, 1), *(part for part in layers if part is not None)


def export(weights: Path) -> None:
    model = load_weights(weights)
    assert isinstance(model.network, FastBIPNet)
    cells = torch.ones(1, 3, 5 * FAST_BLOCK, 7 * FAST_BLOCK, model.network.config.planes)
    shapes = (3, 2, 5, 7), (3, 1, 5, 7), (1, 5, 7), (3, 2), (SENSOR_TRAITS,)
    example = (cells, *(torch.ones(1, *shape) for shape in shapes))
    frames, height, width, rows, columns = AXES
    varying = {name: {1: frames, 3: rows, 4: columns} for name in ("phase", "valid")}
    varying |= {"cells": {1: frames, 2: height, 3: width}, "scatter": {2: rows, 3: columns}, "noise": {1: frames}}
    for scale in GRAPH_SCALES:
        graph = io.BytesIO()
        # The tracing exporter stores no source paths in the graph, and its operators fuse better.
        torch.onnx.export(
            AtScale(model.network, scale).eval(),
            example,
            graph,  # type: ignore[arg-type]
            input_names=list(INPUTS),
            dynamic_axes=varying,
            opset_version=17,
            dynamo=False,
        )
        graph_path(weights, scale).write_bytes(graph.getvalue())


if __name__ == "__main__":
    for path in BUNDLED.glob("fast-*.safetensors"):
        export(path)
