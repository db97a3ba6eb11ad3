"""The compact network's sizes."""

from dataclasses import dataclass

CONTEXT = 32  # channels that describe coverage and signal-to-noise ratio to the gates


@dataclass(frozen=True)
class FusionConfig:
    planes: int = 4
    slots: int = 5  # per axis; an odd count interleaves the four Bayer planes
    widths: tuple[int, int, int] = (80, 128, 192)


@dataclass(frozen=True)
class CompactConfig(FusionConfig):
    up_width: int = 48


@dataclass(frozen=True)
class PolishedConfig(CompactConfig):
    polish_widths: tuple[int, int, int] = (24, 32, 48)
    equalised: bool = False
