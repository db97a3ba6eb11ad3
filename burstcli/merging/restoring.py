"""One tile's samples through the network, with what each kind of picture needs before and after."""

from dataclasses import dataclass

import cv2
import numpy as np

from burstcli.burst import Kind, unpack_cells
from burstcli.calibration.scatter import scatter_map
from burstcli.merging import lights
from burstcli.merging.clipping import StandIns
from burstcli.merging.engine import Engine, Tile
from burstcli.merging.texture import add_texture
from burstcli.merging.tiling import GRID
from burstcli.merging.views import View
from burstcli.registration.sampling import Samples
from burstcli.scene import Window

CONTEXT = 12  # packed pixels round a part that runs again
DEEPEST_UNDERSHOOT = 0.8  # of the darkest sample nearby


def cut(samples: Samples, part: Window) -> Samples:
    def inside(values: np.ndarray, window: Window = part) -> np.ndarray:
        return values[:, :, *window.slices].copy("K")

    phase, valid = (inside(values, part.times(1 / samples.block)) for values in (samples.phase, samples.valid))
    return samples.with_values(inside)._replace(phase=phase, valid=valid)


def limit_undershoot(picture: np.ndarray, samples: Samples) -> None:
    """In place. Undoing the blur of edges that a camera has sharpened would draw dark outlines round them."""
    darkest = samples.nearest.min(0)
    for channel, planes in zip(picture, darkest.reshape(3, 4, *darkest.shape[1:]), strict=True):
        nearby = cv2.erode(unpack_cells(cv2.merge(list(planes))), lights.square(3))
        np.maximum(channel, cv2.resize(nearby * DEEPEST_UNDERSHOOT, channel.shape[::-1]), out=channel)


@dataclass(frozen=True, eq=False)
class Restoring:
    engine: Engine
    kind: Kind
    noise: np.ndarray  # (T, 2)
    traits: np.ndarray  # (13,)
    scale: int
    texture: float = 0.0
    scatter: float = 0.0
    knees: lights.Knees | None = None
    stand_ins: StandIns | None = None
    sharpened: bool = False  # by the camera
    amplification: float | None = None  # for weights that expect a dark burst to arrive brightened

    def __call__(self, samples: Samples, window: Window, view: View) -> Tile:
        """`samples` were gathered over `window` for `view`, and may be changed. Only the picture is turned back."""
        if self.kind == "grey":
            samples = samples.with_values(lambda values: np.tile(values, (1, 3, 1, 1)))
        if self.amplification:
            np.clip(samples.nearest * self.amplification, 0, 1, out=samples.nearest)
        tile, zoom = self._run(samples, view, self.noise), 2 * self.scale

        def with_context(box: Window) -> Window:
            return box.on_grid(GRID).grown(CONTEXT, window.seen_from(window))

        if self.stand_ins and (filled := self.stand_ins.part(samples)):
            part = with_context(filled)
            again = self._run(cut(samples, part), view, self.stand_ins.noise).picture
            self.stand_ins.blend(tile.picture[:, *part.times(zoom).slices], again, self.scale)
        if self.knees and (lit := self.knees.lit_part(samples, window)):
            part = with_context(lit)
            place = part._replace(left=window.left + part.left, top=window.top + part.top)
            tamed = self._run(lights.compress(cut(samples, part), self.knees.over(place)), view, self.noise).picture
            lights.surround_lights(
                tile.picture[:, *part.times(zoom).slices], tamed, self.knees.over(place, zoom), self.scale
            )
        if self.sharpened and self.scale > 1:
            limit_undershoot(tile.picture, samples)
        return tile

    def _run(self, samples: Samples, view: View, noise: np.ndarray) -> Tile:
        seen = view.apply(samples)
        scatter = scatter_map(seen, self.scatter) if self.scatter else None
        tile = self.engine(seen, noise, self.traits, scatter, self.scale)
        if self.texture:
            add_texture(tile, seen, self.kind, noise[0], self.texture)
        return tile._replace(picture=view.undo(tile.picture, self.scale))
