"""Edge boosting feature alignment (EBFA)."""

import torch
from torch import Tensor, nn
from torchvision.ops import DeformConv2d, deform_conv2d

from burstcli.models.layers import conv
from burstcli.models.paper.blocks import BRANCH_GAIN, feature_processing
from burstcli.models.paper.config import PaperConfig

TAPS = 9
DEFORMING_DEVICES = ("cpu", "cuda")  # on MPS, torchvision has no backward pass, and before 0.23 no forward one


class DeformableLayer(nn.Module):
    """A modulated deformable convolution, and the convolution that steers it."""

    def __init__(self, width: int) -> None:
        super().__init__()
        groups = max(1, width // 8)
        self.steer = conv(width, 3 * TAPS * groups, gain=BRANCH_GAIN)
        self.deform = DeformConv2d(width, width, 3, padding=1, groups=groups)
        # Start as the identity; the masks start near one half.
        nn.init.dirac_(self.deform.weight, groups).detach().mul_(2)
        nn.init.zeros_(self.deform.bias)

    def forward(self, x: Tensor, guide: Tensor) -> Tensor:
        steering = self.steer(guide)
        offsets, logits = steering.tensor_split([steering.shape[1] * 2 // 3], 1)
        # torchvision crashes the process on NaN offsets, which a diverging run produces.
        offsets, mask = offsets.nan_to_num(0, 0, 0), logits.sigmoid()
        if x.device.type in DEFORMING_DEVICES:
            return self.deform(x, offsets, mask)
        operands = (part.cpu() for part in (x, offsets, self.deform.weight, self.deform.bias))
        return deform_conv2d(*operands, padding=self.deform.padding, mask=mask.cpu()).to(x.device)


class DeformableAlignment(nn.Module):
    """Four layers, as in the released checkpoints; the paper's text says three."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.bottleneck = conv(2 * width, width)
        self.layers = nn.ModuleList(DeformableLayer(width) for _ in range(4))

    def forward(self, features: Tensor, base: Tensor) -> Tensor:
        guide = self.bottleneck(torch.cat([base, features], 1))
        for index, layer in enumerate(self.layers):
            # The first two layers only refine the guide; the third moves the frame's own features.
            guide = layer(features if index == 2 else guide, guide)
        return guide


class EdgeBoostingAlignment(nn.Module):
    def __init__(self, config: PaperConfig, channels: int) -> None:
        super().__init__()
        width = config.features
        shape = (width, config.groups, config.blocks, config.context_attention)
        self.embed = conv(channels, width)
        self.encode = feature_processing(*shape)
        self.deformable = DeformableAlignment(width) if config.deformable else None
        self.refine = feature_processing(*shape) if config.refinement else nn.Identity()
        self.boost = conv(width, width, gain=BRANCH_GAIN) if config.edge_boost else None

    def forward(self, frames: Tensor) -> Tensor:
        """(B, T, C, H, W) frames to (B, T, F, H, W) features aligned with frame 0."""
        bursts, count = frames.shape[:2]

        def of_base_frame(x: Tensor) -> Tensor:
            return x[::count].repeat_interleave(count, 0)

        shallow = self.embed(frames.flatten(0, 1))
        features = self.encode(shallow)
        if self.deformable is not None:
            features = self.deformable(features, of_base_frame(features))
        features = self.refine(features)
        if self.boost is not None:
            features = features + self.boost(features - of_base_frame(shallow))
        return features.unflatten(0, (bursts, count))
