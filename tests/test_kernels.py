"""The quick kernels for frozen networks, against torch's own."""

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch.nn import functional

from fewlabel.encode import int8, kernels, loops

DTYPES = st.sampled_from([torch.float32, torch.bfloat16])


def normal(seed, *shape):
    return torch.randn(*shape, generator=torch.Generator().manual_seed(seed))


@pytest.mark.parametrize("masked", ["nothing", "by booleans", "by numbers"])
def test_the_unfused_attention_is_torchs(masked):
    query, key, value = normal(0, 3, 2, 4, 9, 8).bfloat16()
    present = (torch.arange(9) < torch.tensor([[9], [4]]))[:, None, None]
    mask = {"nothing": None, "by booleans": present, "by numbers": present.bfloat16() * 3}[masked]
    expected = functional.scaled_dot_product_attention(query, key, value, mask)
    torch.testing.assert_close(kernels.attention(query, key, value, mask), expected, atol=0.04, rtol=0)


@given(st.integers(0, 99), st.integers(1, kernels.LONGEST_UNFUSED), st.sampled_from([0, 1, 30]), st.integers(-300, 300))
def test_the_exponentials_are_softmaxs(seed, width, spread, shift):
    scores = (normal(seed, 4, width) * spread + shift).bfloat16()
    scores[0, 1:2], scores[1, 1:3] = -torch.inf, torch.finfo(scores.dtype).min
    expected = (scores.double() - scores.double().amax(dim=1, keepdim=True)).exp()
    totals = loops.exponentiate(scores.view(torch.int16).numpy())
    np.testing.assert_allclose(scores.double(), expected, rtol=2**-8 + 2e-4, atol=1e-25)
    np.testing.assert_allclose(totals, expected.sum(dim=1), rtol=5e-4)


@given(st.integers(0, 99), st.integers(1, 100), DTYPES)
def test_a_rows_bytes_are_its_nearest_steps(seed, width, dtype):
    rows = (normal(seed, 4, width) * torch.tensor([[0], [1e-6], [1], [1e6]])).to(dtype)
    codes, steps = (each.double() for each in int8.in_bytes(rows, np.zeros(width, "f"), np.ones(width, "f")))
    assert ((codes - loops.ZERO_POINT) - rows.double() / steps).abs().max() <= 0.5001
    assert (codes - loops.ZERO_POINT)[1:].abs().amax(dim=1).min() >= 126


@pytest.mark.skipif(not int8.has_int8(), reason="this processor has no VNNI")
@given(st.integers(0, 99), st.booleans(), DTYPES)
def test_a_product_in_int8_survives_outlying_tokens_and_inputs(seed, biased, dtype):
    torch.manual_seed(seed)
    layer, sizes, offsets = torch.nn.Linear(64, 24, biased), torch.ones(64), torch.zeros(64)
    sizes[0], offsets[1] = 300, 20
    layer.weight.data[:, :2] /= 300
    examples = normal(seed, 50, 64) * sizes + offsets
    inputs = (normal(seed + 1, 2, 3, 64) * torch.tensor([[1], [30], [900]]) * sizes + offsets).to(dtype)
    found, expected = int8.in_int8(layer.to(dtype), examples.numpy(), 8)(inputs), layer(inputs)
    assert found.dtype == dtype
    assert ((found - expected).norm(dim=-1) / expected.norm(dim=-1)).max() < 0.04
