"""A small burst as our own networks read it."""

import torch

from burstcli.models.layers import double
from burstcli.models.registered import warp
from burstcli.models.traits import camera_traits

NOISE = torch.tensor([1e-4, 4e-4]).expand(1, 3, 2)


def noisy_burst(planes=4, light=1.0):
    generator = torch.Generator().manual_seed(0)
    scene = double(torch.rand(1, planes, 14, 18, generator=generator))
    frames = scene[:, None] + 0.02 * torch.randn(1, 3, planes, 28, 36, generator=generator)
    return warp(frames * light, 0.2 * torch.randn(1, 3, 2, 1, 1, generator=generator).expand(-1, -1, -1, 28, 36))


def camera(to_srgb):
    return torch.from_numpy(camera_traits(blur_px=0.4, to_srgb=to_srgb.numpy()))[None]
