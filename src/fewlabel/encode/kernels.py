"""Quicker kernels for a frozen network on an x86 processor, put in place of torch's own as it is run."""

from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from typing import Any

import torch
from torch.nn import functional
from torch.overrides import TorchFunctionMode

LONGEST_UNFUSED = 320  # tokens; past that, the scores no longer fit in a core's cache


def quick_kernels(model: torch.nn.Module, rows: int) -> Callable[[], AbstractContextManager[Any]]:
    """Makes the context for one thread to run the model in, without gradients, on batches of about `rows` tokens."""
    # These are the operations that torch.compile's freezing uses, here without its minute of compiling.
    if not (
        torch.backends.cpu.get_cpu_capability().startswith("AVX") and hasattr(torch.ops.mkldnn, "_linear_pointwise")
    ):
        return nullcontext
    weights = (module.weight for module in model.modules() if isinstance(module, torch.nn.Linear))
    packed = {id(weight): torch.ops.mkldnn._reorder_linear_weight(weight.detach(), rows) for weight in weights}
    return lambda: _Kernels(packed)


class _Kernels(TorchFunctionMode):
    def __init__(self, packed: dict[int, torch.Tensor]) -> None:
        super().__init__()
        self.packed = packed

    def __torch_function__(self, function: Any, types: Any, arguments: Any = (), options: Any = None) -> Any:
        if function is functional.linear and len(arguments) == 3 and id(arguments[1]) in self.packed:
            inputs, weight, bias = arguments
            return torch.ops.mkldnn._linear_pointwise(inputs, self.packed[id(weight)], bias, "none", [], "")
        if function is functional.scaled_dot_product_attention:
            function = attention
        return function(*arguments, **(options or {}))


def attention(
    query: torch.Tensor,
    key: torch.Tensor,
    value: torch.Tensor,
    attn_mask: torch.Tensor | None = None,
    dropout_p: float = 0.0,
    is_causal: bool = False,
    scale: float | None = None,
    **others: Any,
) -> torch.Tensor:
    """Two plain products use the processor's bfloat16 instructions, and the fused kernel does not."""
    if query.dtype != torch.bfloat16 or key.shape[-2] > LONGEST_UNFUSED or dropout_p or is_causal or others:
        return functional.scaled_dot_product_attention(
            query, key, value, attn_mask, dropout_p, is_causal, scale=scale, **others
        )
    scale = query.shape[-1] ** -0.5 if scale is None else scale
    scores = query.contiguous().mul(scale) @ key.transpose(-2, -1).contiguous()
    if attn_mask is not None:
        lowest = torch.finfo(scores.dtype).min
        scores += torch.where(attn_mask, 0.0, lowest).to(scores.dtype) if attn_mask.dtype == torch.bool else attn_mask
    return scores.softmax(dim=-1) @ value.contiguous()
