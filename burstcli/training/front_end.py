"""Gives a recorded burst the calibration and registration that a photographer's burst gets."""

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from burstcli.burst import pack
from burstcli.calibration import calibrate
from burstcli.calibration.blur import USUAL_BLUR_PX
from burstcli.calibration.noise import noise_by_frame
from burstcli.calibration.temporal_noise import gather_probes, measured_noise
from burstcli.frame import Frame
from burstcli.models.traits import camera_traits
from burstcli.options import Options
from burstcli.registration.registering import register
from burstcli.registration.sampling import gather

AS_RECORDED = Options(reference=0, screen_frames=False, keep_hot_pixels=True)


def registered_inputs(frames: Tensor, block: int = 1) -> list[Tensor]:
    """(T, 4, H, W) packed frames -> the four parts of a `Registered`, the noise and the traits, of one burst."""
    black = np.zeros((2, 2), np.float32)
    mosaics = F.pixel_shuffle(frames, 2)[:, 0].numpy()
    found = calibrate([pack(Frame(f"frame {i}", m, "RGGB", black, 1.0)) for i, m in enumerate(mosaics)], AS_RECORDED)
    flow = register(found.frames, found.motions, found.clip_level, "standard")
    probes = gather_probes(found.frames, flow, found.clip_level)
    noise = measured_noise(found.frames, probes, found.noise, found.clip_level, found.clipped)
    samples = gather(found.frames, flow, found.frames[0].whole, smooth=True, block=block)
    parts = (*samples, noise_by_frame(noise, found.frames), camera_traits(USUAL_BLUR_PX, found.clipped))
    return [torch.from_numpy(part).contiguous() for part in parts]
