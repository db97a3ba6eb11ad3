"""Lean BIPNet: the compact network's alignment and fusion before a smaller U-Net that knows the camera."""

from burstcli.models.lean.network import LeanBIPNet, LeanConfig

__all__ = ["LeanBIPNet", "LeanConfig"]
