"""Learned refinement of the explicit registration."""

import torch
from torch import Tensor, nn

from burstcli.models.layers import act, blur, box_mean, colours, conv, double, pointwise, slopes, squash, window_mean
from burstcli.models.registered import Registered


def mismatch(smooth: Tensor, phase: Tensor, valid: Tensor, variance: Tensor, *slope: Tensor) -> tuple[Tensor]:
    """(B T, 11, H / 2, W / 2), of each frame's difference z from the reference, in units of its noise.

    Channels 0-2: z, 3: z^2, 4-5: z times the slope, 6-7: the slope squared, 8: valid, 9-10: the phase's size.
    """
    kept = 1 - 2 * phase.abs() + 2 * phase.square()  # share of the variance that interpolation keeps
    spread = variance * (kept[:, :, :1] * kept[:, :, 1:])
    sigma = colours(spread + spread[:, :1]).sqrt()
    z = colours(smooth - smooth[:, :1]) / sigma * valid
    gx, gy = (g[:, None] / sigma for g in slope)
    products = [(a * b).mean(2, keepdim=True) for a, b in ((z, z), (z, gx), (z, gy), (gx, gx), (gy, gy))]
    return (box_mean(torch.cat([z, *products, valid, phase.abs()], 2).flatten(0, 1), 2, 2),)


class Alignment(nn.Module):
    """The paper's modulated deformable alignment with one tap: an offset and a trust per frame and pixel."""

    def __init__(self) -> None:
        super().__init__()
        self.first = conv(24, 16, bias=True, gain=1.3)
        self.second = conv(16, 16, bias=True, gain=1.3)
        self.out = conv(16, 8, 1, bias=True, gain=0.1)

    def forward(self, burst: Registered, variance: Tensor, mean: Tensor) -> tuple[Tensor, Tensor]:
        _, smooth, phase, valid, _ = burst
        shown = valid.sign()  # a share of the mismatch would win a doubted frame more trust than it had before
        # The same channels over three window sizes.
        (near,) = pointwise(mismatch, smooth, phase, shown, variance, *slopes(colours(mean)))
        middle = blur(near[:, :8])
        far = window_mean(middle, 5)
        far_step = -far[:, 4:6] / (far[:, 6:8] + 0.3)  # damped Lucas-Kanade steps
        middle_step = -middle[:, 4:6] / (middle[:, 6:8] + 1)
        energies = torch.cat([near[:, 3:4], middle[:, 3:4], far[:, 3:4], middle[:, 6:8], far[:, 6:8]], 1)
        unexplained = (0.3 + middle[:, 3:4]) / (1 + middle[:, 6:7] + middle[:, 7:8])
        cues = [
            squash(2 * near[:, :3]),
            squash(5 * middle[:, :3]),
            squash(10 * far[:, :3]),
            torch.log(0.3 + energies) / 2,
            near[:, 8:],
            squash(4 * far_step),
            squash(4 * middle_step),
            torch.log(unexplained) / 2,
        ]
        out = self.out(act(self.second(act(self.first(torch.cat(cues, 1)))))).float()
        offset = 0.5 * torch.tanh(out[:, 1:3] * far_step + out[:, 3:5] * middle_step + 0.1 * out[:, 5:7])
        out = double(torch.cat([out[:, :1], offset], 1)).unflatten(0, smooth.shape[:2])
        other = (torch.arange(smooth.shape[1], device=smooth.device) > 0).view(1, -1, 1, 1, 1)
        return torch.where(other, torch.sigmoid(2 + 3 * out[:, :, :1]), 1.0), out[:, :, 1:] * other
