"""Square roots of the light, where noise is even and a bright edge leaks little into the dark beside it."""

from torch import Tensor


class Roots:
    """Light to units of the reference's noise, and back. Below black the scale is linear."""

    def __init__(self, noise: Tensor) -> None:
        self.shot, read = noise[:, 0, :, None, None].split(1, 1)
        self.read = read + self.shot * self.shot  # the curve is no sharper than one photon

    def variance(self, light: Tensor) -> Tensor:
        return self.shot * light.clamp(min=0) + self.read

    def encode(self, light: Tensor) -> tuple[Tensor, Tensor]:
        """The roots, and the light that one of their units is worth there."""
        sigma = self.variance(light).sqrt()
        return 2 * light / (sigma + self.read.sqrt()), sigma

    @property
    def curve(self) -> tuple[Tensor, Tensor]:
        """The light that a root is worth at black, and how much that grows with the root."""
        return self.read.sqrt(), self.shot / 4

    def decode(self, roots: Tensor) -> Tensor:
        at_black, growth = self.curve
        return roots * (at_black + growth * roots.relu())
