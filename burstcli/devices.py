"""Choosing where PyTorch runs, and at what precision."""

import re

import torch

from burstcli.errors import BipnetError


def choose_device(name: str = "auto") -> torch.device:
    """`auto` takes CUDA if the card is new enough, then MPS, then the CPU."""
    if name == "auto":
        cuda = torch.cuda.is_available() and not _too_old(torch.device("cuda"))
        name = "cuda" if cuda else "mps" if torch.backends.mps.is_available() else "cpu"
    kind, _, index = name.partition(":")
    if kind not in ("cpu", "cuda", "mps") or not (index.isdecimal() or name == kind):
        raise BipnetError(f"unknown device '{name}': use auto, cpu, cuda, cuda:N or mps")
    count = 1 if kind == "cpu" else torch.cuda.device_count() if kind == "cuda" else int(torch.mps.is_available())
    if int(index or 0) >= count:
        raise BipnetError(f"device '{name}' is not available on this machine")
    if kind == "cuda" and _too_old(torch.device(name)):
        raise BipnetError(f"device '{name}' is too old for PyTorch {torch.__version__}: use --device cpu")
    return torch.device(name)


def _too_old(card: torch.device) -> bool:
    """PyTorch calls a card available even if it was built without kernels for it, as for a GTX 1080 under CUDA 13."""
    built_for = re.findall(r"sm_(\d+)", " ".join(torch.cuda.get_arch_list()))
    major, minor = torch.cuda.get_device_capability(card)
    return 10 * major + minor < min(map(int, built_for), default=0)


def has_bf16(device: torch.device) -> bool:
    """Whether the hardware computes in bfloat16; emulating it is slower than float32."""
    if device.type == "cuda":
        return torch.cuda.get_device_capability(device)[0] >= 8
    return device.type == "cpu" and torch.cpu._is_avx512_bf16_supported()


def is_out_of_memory(error: RuntimeError) -> bool:
    """Only CUDA's allocator has an error class for it; the CPU's, MPS's and cuBLAS's just say so."""
    signs = ("out of memory", "allocate memory", "not enough memory", "invalid buffer size", "alloc_failed")
    return isinstance(error, torch.OutOfMemoryError) or any(sign in str(error).lower() for sign in signs)
