"""Small operations that our own networks share."""

import math
from collections.abc import Callable
from functools import reduce

import torch
import torch.nn.functional as F
from torch import Tensor, nn

Taps = tuple[tuple[float, ...], ...]

BINOMIAL: Taps = tuple(tuple(a * b / 16 for a in (1, 2, 1)) for b in (1, 2, 1))
SLOPE_X: Taps = ((0, 0, 0), (-0.5, 0, 0.5), (0, 0, 0))
SLOPE_Y: Taps = tuple(zip(*SLOPE_X, strict=True))
LEAK = 0.2  # an activation's slope below zero
BAND_PIXELS = 4096
STRIP_PIXELS = 16384


def cpu_inference(x: Tensor) -> bool:
    return x.is_cpu and not torch.is_grad_enabled()


def features_last() -> bool:
    """Whether a CPU's 3 x 3 convolutions want channels last in memory: in bfloat16 they do; Winograd's does not."""
    return torch.is_autocast_enabled("cpu")


def convolve(x: Tensor, weight: Tensor) -> Tensor:
    """A padded 3 x 3 convolution without bias. For float32 inference on a CPU, Winograd's is 2.5 times as fast."""
    plain = cpu_inference(x) and not features_last()
    if plain and weight.shape[1] >= 48 and min(x.shape[-2:]) >= 16 and torch._nnpack_available():
        return torch._nnpack_spatial_convolution(x.contiguous(), weight.contiguous(), None, [1, 1])
    return F.conv2d(x, weight, padding=1)


class Conv3(nn.Conv2d):
    def forward(self, x: Tensor) -> Tensor:
        return convolve(x, self.weight)


class Conv1(nn.Conv2d):
    """In CPU inference a matrix product, which can change the order in memory without a slow copy."""

    def forward(self, x: Tensor, last: bool | None = None) -> Tensor:
        """`last`: whether the result should have its channels last in memory. By default, as `x` has."""
        if not cpu_inference(x) or len(x) > 1:
            return super().forward(x)
        weight, pixels = self.weight.flatten(1), x[0].flatten(1)
        if x.stride(1) == 1 if last is None else last:
            return F.linear(pixels.T, weight, self.bias).view(1, *x.shape[2:], -1).permute(0, 3, 1, 2)
        planes = weight @ pixels if self.bias is None else torch.addmm(self.bias[:, None], weight, pixels)
        return planes.view(1, -1, *x.shape[2:])


def conv(
    inputs: int, outputs: int, size: int = 3, *, bias: bool = False, gain: float = 1.0, stride: int = 1
) -> nn.Conv2d:
    kind = Conv1 if size == 1 else Conv3 if size == 3 and not bias else nn.Conv2d
    layer = kind(inputs, outputs, size, stride, (size - 1) // 2, bias=bias)
    nn.init.normal_(layer.weight, std=gain / (inputs * size * size) ** 0.5)
    if layer.bias is not None:
        nn.init.zeros_(layer.bias)
    return layer


def act(x: Tensor) -> Tensor:
    return F.leaky_relu(x, LEAK)


def squash(x: Tensor) -> Tensor:
    """Linear near 0, bounded by 4."""
    return x * torch.rsqrt(1 + x.abs()) * torch.rsqrt(1 + x.abs() / 16)


def stencil(x: Tensor, taps: Taps) -> Tensor:
    """Filters each channel of (..., C, H, W) by 3 x 3 `taps`, repeating the edge. Exact under mixed precision."""
    if x.dim() > 4:
        return stencil(x.flatten(0, -4), taps).view_as(x)
    channels, height, width = map(int, x.shape[1:])
    if (
        torch.compiler.is_compiling()
    ):  # sums fuse with their neighbours; compiled `pad` fails on channels-last gradients
        for axis in (2, 3):
            x = torch.cat([x.narrow(axis, 0, 1), x, x.narrow(axis, -1, 1)], axis)
        places = [(row, column) for row in range(3) for column in range(3) if taps[row][column]]
        return reduce(torch.add, [taps[r][c] * x[..., r : r + height, c : c + width] for r, c in places])
    with torch.autocast(x.device.type, enabled=False):
        padded = F.pad(x, (1, 1, 1, 1), mode="replicate")
        return F.conv2d(padded, x.new_tensor(taps).expand(channels, 1, 3, 3), groups=channels)


def blur(x: Tensor) -> Tensor:
    return stencil(x, BINOMIAL)


def slopes(x: Tensor) -> tuple[Tensor, Tensor]:
    """Central differences along x and y."""
    return stencil(x, SLOPE_X), stencil(x, SLOPE_Y)


def double(x: Tensor) -> Tensor:
    return F.interpolate(x, scale_factor=2, mode="bilinear")


def box_mean(pictures: Tensor, size: int, stride: int) -> Tensor:
    """`avg_pool2d`, in a quarter of its time on a CPU."""
    for axis in (2, 3):
        pictures = reduce(torch.add, pictures.unfold(axis, size, stride).unbind(4))
    return pictures.div_(size**2)


def window_mean(x: Tensor, side: int) -> Tensor:
    """Of each channel of (B, C, H, W), over the part of a window that lies inside. Pooling is eight times slower."""
    channels = x.shape[1]
    with torch.autocast(x.device.type, enabled=False):
        box = x.new_ones(channels, 1, side, side)
        count = F.conv2d(torch.ones_like(x[:1, :1]), box[:1], padding=side // 2)
        return F.conv2d(x, box, padding=side // 2, groups=channels) / count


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


def unpacked(x: Tensor) -> Tensor:
    """(B, P, H, W) -> (B, 3, 2 H, 2 W). Of a mosaic, a soft picture that ignores where in its cell each colour lies."""
    return double(colours(x)) if x.shape[1] == 4 else F.pixel_shuffle(x, 2)


def mix_colours(matrix: Tensor, picture: Tensor) -> Tensor:
    """`matrix` (B, 3, 3) times every pixel of (B, 3, H, W). Exact under mixed precision."""
    if torch.compiler.is_compiling():  # unlike a matrix product, this fuses with its neighbours
        return (matrix[..., None, None] * picture[:, None]).sum(2)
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
    """`step(*maps)`, where no pair of rows needs another. CPU inference takes bands that stay in the cache."""
    if not cpu_inference(maps[0]):
        return step(*maps)
    rows = 2 * max(1, BAND_PIXELS // 2 // maps[0].shape[-1])
    bands = zip(*(x.split(rows, -2) for x in maps), strict=True)
    results = [step(*band) for band in bands]
    return tuple(torch.cat(parts, -2) for parts in zip(*results, strict=True))


def in_strips(step: Callable[[Tensor], Tensor], x: Tensor, reach: int) -> Tensor:
    """`step(x)`, which doubles the size and sees `reach` rows each way. CPU inference takes strips, to save memory."""
    if not cpu_inference(x):
        return step(x)
    height, width = x.shape[-2:]
    rows = math.ceil(height / math.ceil(height * width / STRIP_PIXELS))
    strips = []
    for top in range(0, height, rows):
        above = min(top, reach)
        strips.append(step(x[..., top - above : top + rows + reach, :])[..., 2 * above : 2 * (above + rows), :])
    return torch.cat(strips, -2)


def nhwc(x: Tensor) -> Tensor:
    return x.contiguous(memory_format=torch.channels_last)
