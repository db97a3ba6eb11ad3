"""What every step of the broad recipe needs to know."""

from dataclasses import dataclass

from torch import Tensor

from burstcli.simulation.dice import Dice

MARGIN_PX = 6  # of scene around the frames, in sensor pixels


@dataclass(frozen=True, eq=False)
class Plan:
    """The sizes of a batch, and the kind of each burst as (B,) flags."""

    dice: Dice
    bayer: bool
    frames: int
    size_px: int  # a frame's side, in sensor pixels
    oversampling: int  # scene pixels per sensor pixel
    plain: Tensor  # still scene, full burst, exact noise model: the paper's setting
    processed: Tensor  # RGB that a camera has developed
    grey: Tensor  # RGB whose three channels are equal
    lit: Tensor  # has lights far brighter than the rest
    everyday: bool  # real cameras, as our registration sees them, with every oddity half as often
    complete: bool  # everyday, but with more lamps, more soft scenes, and some sensors of unknown colours

    @property
    def canvas(self) -> int:
        """The scene's side, in its own pixels."""
        return self.oversampling * (self.size_px + 2 * MARGIN_PX)

    def sometimes(self, probability: float) -> Tensor:
        """(B,) flags that are never set for a plain burst."""
        return ~self.plain & self.dice.chance(probability / 2 if self.everyday else probability)
