"""The network behind `--quality fast`: the same three stages in about 7,000 multiply-adds per packed pixel."""

from burstcli.models.fast.network import FastBIPNet, FastConfig

__all__ = ["FastBIPNet", "FastConfig"]
