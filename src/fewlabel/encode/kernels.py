"""Quicker kernels for a frozen network on an x86 processor, put in place of torch's own as it is run."""

from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager, nullcontext
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional
from torch.overrides import TorchFunctionMode

from fewlabel.core.arrays import Floats
from fewlabel.encode.int8 import in_int8
from fewlabel.encode.loops import exponentiate

LONGEST_UNFUSED = 512  # tokens; past that, the scores no longer fit in a core's cache

Product = Callable[[Tensor], Tensor]


def quick_kernels(
    model: nn.Module, rows: int, examples: Mapping[nn.Module, Floats]
) -> Callable[[], AbstractContextManager[Any]]:
    """Makes the context for one thread to run the model in, without gradients, on batches of about `rows` tokens.

    A linear layer with `examples` of its input runs in int8.
    """
    # These are the operations that torch.compile's freezing uses, here without its minute of compiling.
    if not (
        torch.backends.cpu.get_cpu_capability().startswith("AVX") and hasattr(torch.ops.mkldnn, "_linear_pointwise")
    ):
        return nullcontext
    products = {
        (id(layer.weight), id(layer.bias)): in_int8(layer, examples[layer], rows)
        if layer in examples
        else _packed(layer, rows)
        for layer in model.modules()
        if isinstance(layer, nn.Linear)
    }
    return lambda: _Kernels(products)


def _packed(layer: nn.Linear, rows: int) -> Product:
    weight, bias = torch.ops.mkldnn._reorder_linear_weight(layer.weight.detach(), rows), layer.bias
    return lambda inputs: torch.ops.mkldnn._linear_pointwise(inputs, weight, bias, "none", [], "")


class _Kernels(TorchFunctionMode):
    def __init__(self, products: Mapping[Any, Product]) -> None:
        super().__init__()
        self.products = products

    def __torch_function__(self, function: Any, types: Any, arguments: Any = (), options: Any = None) -> Any:
        if function is functional.linear and (product := self.products.get(tuple(map(id, arguments[1:])))):
            return product(arguments[0])
        if function is functional.scaled_dot_product_attention:
            function = attention
        return function(*arguments, **(options or {}))


def attention(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    attn_mask: Tensor | None = None,
    dropout_p: float = 0.0,
    is_causal: bool = False,
    scale: float | None = None,
    **others: Any,
) -> Tensor:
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
    totals = torch.from_numpy(exponentiate(scores.view(torch.int16).view(-1, scores.shape[-1]).numpy()))
    return (scores @ value.contiguous()).div_(totals.to(scores.dtype).view(*scores.shape[:-1], 1))
