"""Linear layers that multiply bytes, which VNNI instructions do twice as fast as bfloat16s and four times as floats.

Each token and each output has a scale of its own, so the rest of a batch plays no part. A few inputs are far larger
than the others, and would leave those no bits. So inputs are centred, and half of their unevenness is moved into the
weights (Xiao et al. 2023), as measured on fixed examples and never on the user's items.
"""

from collections import defaultdict
from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor, nn

from fewlabel.core.arrays import Floats
from fewlabel.encode.loops import ZERO_POINT, quantised


def has_int8() -> bool:
    """Without VNNI, oneDNN's sums of byte products can saturate."""
    capabilities = torch.cpu.get_capabilities()
    vnni = capabilities.get("avx512_vnni") or capabilities.get("avx_vnni")
    return bool(vnni) and hasattr(torch.ops.onednn, "qlinear_pointwise")


def inputs_of_linears(model: nn.Module, run: Callable[[], object]) -> dict[nn.Module, Floats]:
    """The tokens that each linear layer is given during `run`. One thread, so that they are the same in any process."""
    seen, threads = defaultdict(list), torch.get_num_threads()
    hooks = [
        layer.register_forward_pre_hook(lambda layer, given: seen[layer].append(given[0].flatten(end_dim=-2)))
        for layer in model.modules()
        if isinstance(layer, nn.Linear)
    ]
    torch.set_num_threads(1)
    try:
        with torch.inference_mode():
            run()
    finally:
        torch.set_num_threads(threads)
        for hook in hooks:
            hook.remove()
    return {layer: torch.cat(tokens).float().numpy() for layer, tokens in seen.items()}


def in_int8(layer: nn.Linear, examples: Floats, rows: int) -> Callable[[Tensor], Tensor]:
    weight = layer.weight.detach().float()
    means, ours, theirs = examples.mean(axis=0), examples.std(axis=0), np.linalg.norm(weight, axis=0)
    balance = np.sqrt((np.maximum(ours, np.median(ours)) + 1e-12) / (theirs + 1e-3 * theirs.mean() + 1e-12))
    codes, scales = in_bytes(weight, 0 * means, balance)
    packed = torch.ops.onednn.qlinear_prepack((codes - ZERO_POINT).view(torch.int8), [rows, layer.in_features])
    scales, zeros, factors = scales.flatten(), torch.zeros(len(scales), dtype=torch.long), 1 / balance
    bias = torch.from_numpy(np.einsum("ij,j->i", weight, means)) + (0 if layer.bias is None else layer.bias.detach())
    bias = bias.to(layer.weight.dtype)

    def product(inputs: Tensor) -> Tensor:
        codes, steps = in_bytes(inputs, means, factors)
        sums = torch.ops.onednn.qlinear_pointwise.default(
            codes, 1.0, ZERO_POINT, packed, scales, zeros, None, 1.0, 0, inputs.dtype, "none", [], ""
        )
        return torch.addcmul(bias, sums, steps, out=sums).view(*inputs.shape[:-1], -1)

    return product


def in_bytes(values: Tensor, means: Floats, factors: Floats) -> tuple[Tensor, Tensor]:
    bits = values.contiguous().view(torch.int16 if values.element_size() == 2 else torch.int32).numpy()
    codes, steps = quantised(bits.reshape(-1, bits.shape[-1]), means, factors)
    return torch.from_numpy(codes), torch.from_numpy(steps).view(values.dtype)
