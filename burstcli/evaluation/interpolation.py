"""The baseline that any network has to beat: one frame, demosaiced and enlarged bilinearly."""

import torch
from torch import Tensor

from burstcli.models.planes import demosaic
from burstcli.simulation.motion import Motion, look, sights


def interpolate_frame(frame: Tensor, scale: int, shift_px: Tensor | None = None) -> Tensor:
    """`frame` is (B, 4 or 12, H, W) packed, or plain RGB or grey. The truth shows `shift_px` (B, 2) further in it."""
    if frame.shape[1] in (4, 12):
        frame = demosaic(frame)
    shift = frame.new_zeros(len(frame), 2) if shift_px is None else shift_px
    back = Motion(-scale * shift[:, None], torch.zeros_like(shift[:, :1]))
    places = sights(back, (scale * frame.shape[2], scale * frame.shape[3]), bayer=False)
    return look(frame, places, 1 / scale, "border")[:, 0]
