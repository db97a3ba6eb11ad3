"""Compact BIPNet: the paper's three stages, sized for whole photographs."""

from burstcli.models.compact.config import CompactConfig, PolishedConfig
from burstcli.models.compact.network import CompactBIPNet, PolishedBIPNet

__all__ = ["CompactBIPNet", "CompactConfig", "PolishedBIPNet", "PolishedConfig"]
