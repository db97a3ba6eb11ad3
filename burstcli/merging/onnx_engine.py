"""Runs the bundled fast network on the CPU without importing torch, which alone would take a third of the time."""

import threading
from collections import Counter
from functools import lru_cache
from pathlib import Path

import numpy as np
import onnxruntime
import psutil

from burstcli.merging.engine import Tile
from burstcli.merging.fast_picture import picture_of
from burstcli.models.description import FAST_BLOCK, Description
from burstcli.models.traits import SENSOR_TRAITS
from burstcli.parallel import core_count
from burstcli.registration.sampling import Samples

INPUTS = ("cells", "phase", "valid", "scatter", "noise", "traits")
AXES = ("frames", "height", "width", "rows", "columns")  # the last two count blocks
GRAPH_SCALES = (1, 2)  # x4 is x2 enlarged
OWN_GRAPH_FROM = 350_000  # packed pixels of one shape

Shape = tuple[int, int, int]  # frames, height, width


def graph_path(weights: Path, scale: int) -> Path:
    return weights.with_name(f"{weights.stem}-x{scale}.onnx")


class OnnxEngine:
    device = "cpu"

    def __init__(self, weights: Path) -> None:
        rgb = weights.stem.endswith("rgb")
        self.description = Description("fast", "rgb" if rgb else "bayer", "camera", (1, 2, 4), None, FAST_BLOCK, rgb)
        self.workers = core_count()
        self._weights = weights
        self._loaded = lru_cache(maxsize=3)(self._load)
        self._uses: Counter[tuple[int, Shape]] = Counter()
        self._lock = threading.Lock()

    def free_bytes(self) -> int:
        return psutil.virtual_memory().available

    def _load(self, scale: int, shape: Shape | None) -> onnxruntime.InferenceSession:
        onnxruntime.disable_telemetry_events()
        settings = onnxruntime.SessionOptions()
        settings.intra_op_num_threads = 1  # a tile per core scales better than cores per tile
        if shape:
            for axis, length in zip(AXES, (*shape, *(side // FAST_BLOCK for side in shape[1:])), strict=True):
                settings.add_free_dimension_override_by_name(axis, length)
        return onnxruntime.InferenceSession(
            graph_path(self._weights, scale).read_bytes(), settings, ["CPUExecutionProvider"]
        )

    def _session(self, scale: int, shape: Shape) -> onnxruntime.InferenceSession:
        """A graph that knows its shape runs a sixth faster. A further one repays loading if its shape keeps coming."""
        with self._lock:  # or every worker would load the graph for its first tile
            if not self._uses:
                self._uses[scale, shape] = OWN_GRAPH_FROM
            self._uses[scale, shape] += shape[1] * shape[2]
            return self._loaded(scale, shape if self._uses[scale, shape] > OWN_GRAPH_FROM else None)

    def expect(self, frames: int, height: int, width: int, scale: int) -> None:
        """Loads the first graph in the background, or every worker would wait for it."""

        def load() -> None:
            with self._lock:
                self._loaded(min(scale, GRAPH_SCALES[-1]), (frames, height, width))

        if not self._uses:
            threading.Thread(target=load).start()

    def __call__(
        self, samples: Samples, noise: np.ndarray, traits: np.ndarray, scatter: np.ndarray | None, scale: int
    ) -> Tile:
        cells = np.moveaxis(samples.nearest, 1, -1)
        if scatter is None:  # a graph has no optional inputs
            scatter = np.zeros_like(samples.valid[0])
        values = (cells, samples.phase, samples.valid, scatter, noise, traits[:SENSOR_TRAITS])
        feed = {name: value[None] for name, value in zip(INPUTS, values, strict=True)}
        outputs = self._session(min(scale, GRAPH_SCALES[-1]), cells.shape[:3]).run(None, feed)
        curve, mean, frames_used, *layers = (output[0] for output in outputs)
        return Tile(picture_of(layers, curve.ravel().tolist(), scale), mean, frames_used)
