"""Small operations that the compact and fast networks share."""

from collections.abc import Callable

import torch
import torch.nn.functional as F
from torch import Tensor, nn

BINOMIAL = torch.tensor([[1, 2, 1], [2, 4, 2], [1, 2, 1]]) / 16
BAND_PIXELS = 2048
SLOPE = torch.tensor([[0, 0, 0], [-1, 0, 1], [0, 0, 0]]) / 2


def convolve(x: Tensor, weight: Tensor) -> Tensor:
    """A padded 3 x 3 convolution without bias. For float32 inference on a CPU, Winograd's is 2.5 times as fast."""
    plain = x.is_cpu and not torch.is_grad_enabled() and not torch.is_autocast_enabled("cpu")
    if plain and weight.shape[1] >= 48 and min(x.shape[-2:]) >= 16 and torch._nnpack_available():
        return torch._nnpack_spatial_convolution(x.contiguous(), weight.contiguous(), None, [1, 1])
    return F.conv2d(x, weight, padding=1)


class Conv3(nn.Conv2d):
    def forward(self, x: Tensor) -> Tensor:
        return convolve(x, self.weight)


def conv(
    inputs: int, outputs: int, size: int = 3, *, bias: bool = False, gain: float = 1.0, stride: int = 1
) -> nn.Conv2d:
    layer = (Conv3 if size == 3 and not bias else nn.Conv2d)(inputs, outputs, size, stride, (size - 1) // 2, bias=bias)
    nn.init.normal_(layer.weight, std=gain / (inputs * size * size) ** 0.5)
    if layer.bias is not None:
        nn.init.zeros_(layer.bias)
    return layer


def act(x: Tensor) -> Tensor:
    return F.leaky_relu(x, 0.2)


def squash(x: Tensor) -> Tensor:
    """Linear near 0, bounded by 4."""
    return x * torch.rsqrt(1 + x.abs()) * torch.rsqrt(1 + x.abs() / 16)


def stencil(x: Tensor, taps: Tensor) -> Tensor:
    """Filters each channel of (..., C, H, W) by 3 x 3 `taps`, repeating the edge. Exact under mixed precision."""
    if x.dim() > 4:
        return stencil(x.flatten(0, -4), taps).view_as(x)
    channels = int(x.shape[1])
    with torch.autocast(x.device.type, enabled=False):
        padded = F.pad(x, (1, 1, 1, 1), mode="replicate")
        return F.conv2d(padded, taps.to(x).expand(channels, 1, 3, 3), groups=channels)


def blur(x: Tensor) -> Tensor:
    return stencil(x, BINOMIAL)


def slopes(x: Tensor) -> tuple[Tensor, Tensor]:
    """Central differences along x and y."""
    return stencil(x, SLOPE), stencil(x, SLOPE.T)


def double(x: Tensor) -> Tensor:
    return F.interpolate(x, scale_factor=2, mode="bilinear")


def shuffle(x: Tensor, side: int) -> Tensor:
    """`F.pixel_shuffle` as two plain transposes, which ONNX Runtime runs about twice as fast."""
    batch, _, height, width = x.shape
    rows = x.reshape(-1, side, height * width).transpose(1, 2).reshape(-1, side, height, width * side)
    return rows.transpose(1, 2).reshape(batch, -1, height * side, width * side)


def colours(x: Tensor) -> Tensor:
    """(..., P, H, W) -> (..., 3, H, W), the mean of each colour's planes."""
    if x.shape[-3] == 4:
        return torch.stack([x[..., 0, :, :], (x[..., 1, :, :] + x[..., 2, :, :]) / 2, x[..., 3, :, :]], -3)
    return x.unflatten(-3, (3, 4)).mean(-3)


def mix_colours(matrix: Tensor, picture: Tensor) -> Tensor:
    """`matrix` (B, 3, 3) times every pixel of (B, 3, H, W). Exact under mixed precision."""
    with torch.autocast(picture.device.type, enabled=False):
        return (matrix @ picture.flatten(2)).view(picture.shape)


def at_own_brightness(matrix: Tensor) -> Tensor:
    """A colour matrix (B, 3, 3), scaled to keep the frames' own brightness."""
    return matrix / matrix.sum(2).abs().mean(1)[:, None, None]


def effective_frames(weight: Tensor) -> Tensor:
    """(B, T, ...) -> (B, ...): how many equal frames a weighted mean is worth."""
    return weight.sum(1).square() / weight.square().sum(1)


def contract(a: Tensor, b: Tensor) -> Tensor:
    """(B, R, I, H, W) x (B, R, J, H, W) -> (B, I, J, H, W): a small matrix product at every pixel."""
    if torch.is_grad_enabled():
        return (a[:, :, :, None] * b[:, :, None]).sum(1)
    terms = zip(a[:, :, :, None].unbind(1), b[:, :, None].unbind(1), strict=True)  # einsum is far slower
    out = torch.mul(*next(terms))
    for factors in terms:
        out.addcmul_(*factors)
    return out


def pointwise(step: Callable[..., tuple[Tensor, ...]], *maps: Tensor) -> tuple[Tensor, ...]:
    """`step(*maps)`, where no pixel needs its neighbours. CPU inference takes bands that stay in the cache."""
    if torch.is_grad_enabled() or not maps[0].is_cpu:
        return step(*maps)
    rows = max(1, BAND_PIXELS // maps[0].shape[-1])
    bands = zip(*(x.split(rows, -2) for x in maps), strict=True)
    results = [step(*(x.contiguous() for x in band)) for band in bands]
    return tuple(torch.cat(parts, -2) for parts in zip(*results, strict=True))


def nhwc(x: Tensor) -> Tensor:
    return x.contiguous(memory_format=torch.channels_last)
