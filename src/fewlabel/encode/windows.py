"""Texts of any length as windows of tokens, and the windows' vectors as the texts'. Exported models use it too."""

from collections.abc import Callable, Sequence
from itertools import pairwise
from typing import Any

import numpy as np

Window = list[int]


def split_into_windows(
    tokenizer: Any, texts: Sequence[str], prompt: str, size: int, padding: int
) -> tuple[np.ndarray, list[Window]]:
    """Token ids in pieces of equal length, each with the prompt and special tokens; and whose each piece is."""
    sample = tokenizer.encode("a")
    opening, closing = sample.sequence_ids.index(0), sample.sequence_ids[::-1].index(0)
    opening += len(tokenizer.encode(prompt.strip(), add_special_tokens=False).ids)
    owners, windows = [], []
    for owner, encoding in enumerate(tokenizer.encode_batch_fast([prompt + text for text in texts])):
        ids = encoding.ids or [padding]
        end = len(ids) - closing
        pieces = -(-(end - opening) // (size - opening - closing))
        if pieces <= 1:
            windows.append(ids)
        else:
            cuts = np.linspace(opening, end, pieces + 1).round().astype(int)
            windows.extend(ids[:opening] + ids[a:b] + ids[end:] for a, b in pairwise(cuts))
        owners.extend([owner] * max(pieces, 1))
    return np.array(owners), windows


def pad(windows: Sequence[Window], padding: int) -> tuple[np.ndarray, np.ndarray]:
    """The ids as a matrix, and which of its entries are not padding."""
    lengths = np.array([len(window) for window in windows])
    present = np.arange(lengths.max()) < lengths[:, None]
    ids = np.full(present.shape, padding, np.int64)
    ids[present] = np.concatenate(windows)
    return ids, present


def text_vectors(
    owners: np.ndarray,
    windows: list[Window],
    batch_tokens: int,
    pool: Callable[[list[list[Window]]], Any],
    padded: bool = True,
) -> np.ndarray:
    """A unit vector a layer, joined. A long text is the mean of its windows, weighted by their lengths.

    `pool` turns each batch into layers x windows x width. Unless `padded`, a batch's windows are of one length.
    """
    lengths = np.array([len(window) for window in windows], np.float32)
    order, batches, start = np.argsort(-lengths, kind="stable"), [], 0
    while start < len(order):  # similar lengths together, so that there is next to no padding
        size = max(batch_tokens // len(windows[order[start]]), 1)
        size = size if padded else int((lengths[order[start : start + size]] == lengths[order[start]]).sum())
        batches.append([windows[position] for position in order[start : start + size]])
        start += size
    pooled = at_length_one(np.concatenate(list(pool(batches)), axis=1)[:, np.argsort(order)]) * lengths[:, None]
    return np.hstack(list(at_length_one(np.add.reduceat(pooled, np.unique(owners, return_index=True)[1], axis=1))))


def at_length_one(vectors: np.ndarray) -> np.ndarray:
    return vectors / np.maximum(np.linalg.norm(vectors, axis=-1, keepdims=True), 1e-20)
