"""Which hardware torch should use, and at what precision."""

from collections.abc import Iterator
from contextlib import contextmanager

import torch


def best_device() -> torch.device:
    return torch.accelerator.current_accelerator(check_available=True) or torch.device("cpu")


def best_dtype(device: torch.device) -> torch.dtype:
    """bfloat16 where the hardware multiplies it natively; emulated, it is slower than float32."""
    if device.type == "cuda":
        native = torch.cuda.is_bf16_supported(including_emulation=False)
    else:
        native = device.type == "cpu" and bool(torch.cpu.get_capabilities().get("avx512_bf16"))
    return torch.bfloat16 if native else torch.float32


@contextmanager
def mixed_precision(device: torch.device, wanted: bool = True) -> Iterator[None]:
    """Products in bfloat16 where that is quicker, with the weights kept in float32."""
    if wanted and best_dtype(device) == torch.bfloat16:
        with torch.autocast(device.type, torch.bfloat16, cache_enabled=False):
            yield
    else:
        yield


def seed_torch(seed: int, device: torch.device) -> None:
    """As `torch.manual_seed`, but for the one device, which is a hundred times quicker."""
    torch.default_generator.manual_seed(seed)
    if device.type != "cpu":
        torch.get_device_module(device).manual_seed(seed)
