"""What a set of weights takes and gives. Free of torch, so that jobs can be planned before it loads."""

from dataclasses import dataclass
from typing import Literal

FAST_BLOCK = 4  # packed pixels a side: the fast network moves and weighs frames in such blocks

Architecture = Literal["lean", "compact", "fast", "paper"]


@dataclass(frozen=True)
class Description:
    architecture: Architecture
    input: Literal["bayer", "rgb", "grey"]
    output: Literal["camera", "srgb"]  # linear in the input's colours, or a finished picture
    scales: tuple[int, ...]  # output pixels per sensor pixel
    frames: int | None  # None for any number
    block: int = 1  # packed pixels a side that share one motion, phase and validity
    by_pixel: bool = False  # blocks move by whole sensor pixels, which halves the phases; no mosaic could

    @property
    def interpolates(self) -> bool:
        """Whether it follows motion pixel by pixel, and reads interpolated frames beside the nearest samples."""
        return self.architecture in ("lean", "compact")

    @property
    def bears_bf16(self) -> bool:
        """The paper's network carries the whole picture in its features, where bfloat16 would band it."""
        return self.architecture != "paper"
