"""One whole burst of a given scene, with known motion and noise: for examples, tests and benchmarks."""

import math
from dataclasses import dataclass

import numpy as np
import torch
import torch.nn.functional as F

from burstcli.frame import BAYER_LAYOUTS, Camera, Frame, Layout
from burstcli.simulation.dice import Dice
from burstcli.simulation.lens import through_lens
from burstcli.simulation.motion import Motion, centred, look, sights
from burstcli.simulation.noise import add_noise

BLACK_DN, WHITE_DN = 2048, 16383  # 14 bits, with room below black for heavy noise
LEAF_PX = 64  # places further apart sway independently


@dataclass(frozen=True)
class Shoot:
    frames: int = 8
    shift_px: float = 4.0  # the largest, along each axis, in sensor pixels; frame 0 does not move
    roll_deg: float = 0.1  # the largest
    shot: float = 1e-3  # variance = shot * value + read
    read: float = 1e-5
    light: float = 1.0  # multiplies the scene
    layout: Layout = "RGGB"
    blur_px: float = 0.45  # sigma of lens and pixel aperture, in sensor pixels
    stops: tuple[float, ...] = (0.0,)  # exposure of each frame, repeated if there are more frames
    oversampling: int = 1  # scene pixels per sensor pixel; 2 or more gives real aliasing
    seed: int = 0
    smears: tuple[tuple[float, float], ...] = ((0, 0),)  # x, y that each frame moves while exposed; repeated likewise
    sway_px: float = 0.0  # sigma by which all frames but the first are bent, like leaves in wind; not in `motions`


@dataclass(frozen=True, eq=False)
class ShotBurst:
    """Linear values in the scene's colours, with black at 0 and white at 1."""

    shoot: Shoot
    mosaics: np.ndarray  # (T, H, W) float32, or (T, H, W, 3) for rgb; clipped at white, not at black
    truth: np.ndarray  # (H, W, 3) float32: the view of frame 0 at 0 stops, through the lens, without noise or clipping
    motions: np.ndarray  # (T, 2, 3): pixel (x, y) of frame 0 shows at motions[t] @ (x, y, 1) in frame t
    gains: np.ndarray  # (T,) each frame's exposure, relative to the truth

    def as_frames(self, camera: Camera | None = None) -> list[Frame]:
        """What a 14-bit camera would record. Its noise is not stated."""
        layout = self.shoot.layout
        black_dn = np.full({"rgb": (3,), "grey": (1,)}.get(layout, (2, 2)), BLACK_DN, np.float32)
        counts = (self.mosaics * (WHITE_DN - BLACK_DN) + BLACK_DN).round().clip(0, WHITE_DN).astype(np.uint16)
        return [
            Frame(f"frame_{index:02}", pixels, layout, black_dn, WHITE_DN, camera or Camera(), exposure=float(gain))
            for index, (pixels, gain) in enumerate(zip(counts, self.gains, strict=True))
        ]


def filter_colours(view: torch.Tensor, layout: Layout) -> torch.Tensor:
    """(3, H, W) -> (3, H, W) for rgb, else (1, H, W)."""
    if layout not in BAYER_LAYOUTS:
        return view if layout == "rgb" else view[1:2]
    mosaic = torch.empty_like(view[:1])
    for site, letter in enumerate(layout):
        row, column = divmod(site, 2)
        mosaic[0, row::2, column::2] = view["RGB".index(letter), row::2, column::2]
    return mosaic


def pixel_matrices(motion: Motion, size: tuple[int, int]) -> np.ndarray:
    cos, sin = motion.roll[0].cos().numpy(), motion.roll[0].sin().numpy()
    turns = np.array([[cos, -sin], [sin, cos]], np.float64).transpose(2, 0, 1)
    centre = (np.array(size[::-1]) - 1) / 2
    return np.dstack([turns, centre + motion.shift[0].numpy() - turns @ centre])


def shoot_burst(scene: np.ndarray, shoot: Shoot) -> ShotBurst:
    """Shoots `scene`: (H, W, 3) linear camera RGB, mirrored beyond its edges. A grey sensor sees its green."""
    dice, fine = Dice(torch.Generator().manual_seed(shoot.seed), 1), shoot.oversampling
    size = (scene.shape[0] // fine, scene.shape[1] // fine)
    lit = torch.from_numpy(np.ascontiguousarray(scene.transpose(2, 0, 1), np.float32) * np.float32(shoot.light))
    seen = through_lens(lit[None, :, : size[0] * fine, : size[1] * fine], torch.full((1, 2), shoot.blur_px), fine)
    if fine == 1:  # else bilinear sampling would blur every frame but the first
        seen, fine = F.interpolate(seen, scale_factor=2, mode="bicubic").clamp_(min=0), 2

    shift = dice.uniform(-1, 1, shoot.frames, 2) * shoot.shift_px
    roll = dice.uniform(-1, 1, shoot.frames) * math.radians(shoot.roll_deg)
    shift[:, 0], roll[:, 0] = 0, 0
    gains = 2.0 ** np.resize(shoot.stops, shoot.frames)

    def view(index: int) -> torch.Tensor:
        smear = torch.tensor(shoot.smears[index % len(shoot.smears)], dtype=torch.float32)
        moments = 1 + math.ceil(2 * smear.norm())
        way = shift[:, index, None] + smear * centred(moments, smear.device)[:, None] / moments
        places = sights(Motion(way, roll[:, index, None]), size, bayer=False)
        if index and shoot.sway_px:
            knots = torch.randn(1, 2, *(2 + side // LEAF_PX for side in size), generator=dice.generator)
            places += shoot.sway_px * F.interpolate(knots, size, mode="bicubic")[:, :, None, None]
        return look(seen, places, fine)[0].mean(0)

    def expose(index: int) -> np.ndarray:
        clean = filter_colours(view(index), shoot.layout)[None, None] * gains[index]
        noisy = add_noise(clean, torch.tensor([shoot.shot]), torch.tensor([shoot.read]), dice)
        return noisy[0, 0].clamp_(max=1).permute(1, 2, 0).squeeze(2).numpy()

    mosaics = np.ascontiguousarray(np.stack([expose(index) for index in range(shoot.frames)]))
    truth = view(0).permute(1, 2, 0).contiguous().numpy()
    return ShotBurst(shoot, mosaics, truth, pixel_matrices(Motion(shift, roll), size), gains)
