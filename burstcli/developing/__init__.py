"""Merged camera RGB to a picture: lens shading, white balance, highlights, colour, tone and orientation."""

from burstcli.developing.develop import develop, develop_each, render
from burstcli.developing.orientation import sensor_window, upright
from burstcli.developing.picture import Bits, Look, Picture, Space, WhiteBalance

__all__ = [
    "Bits",
    "Look",
    "Picture",
    "Space",
    "WhiteBalance",
    "develop",
    "develop_each",
    "render",
    "sensor_window",
    "upright",
]
