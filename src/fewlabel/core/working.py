"""The rows that a method actually works on: one of each group of duplicates, and a sample of a very large pool."""

from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np

from fewlabel.core.arrays import Floats, Integers, Mask, by_rows


class Rows(Protocol):
    """A matrix that may be too large for memory, such as a memory-mapped one."""

    @property
    def shape(self) -> tuple[int, ...]: ...

    def __len__(self) -> int: ...

    def __getitem__(self, rows: Any, /) -> Floats: ...


@dataclass(frozen=True)
class WorkingSet:
    rows: Integers  # positions in the whole pool, ascending
    vectors: Floats
    weights: Floats  # how many rows each stands for
    sampled: bool

    @classmethod
    def of(
        cls, vectors: Rows, usable: Mask, needed: Mask, most: int, rng: np.random.Generator, shunned: Mask | None = None
    ) -> "WorkingSet":
        """Every `needed` row, and up to `most` others. A `shunned` row stands for its duplicates only if it must."""
        sampled = bool((usable & ~needed).sum() > most)
        rows = np.flatnonzero(needed | (_steady_sample(usable | needed, needed, most, rng) if sampled else usable))
        matrix = vectors[:] if len(rows) == len(vectors) else vectors[rows]
        groups = np.unique(row_hashes(matrix), return_inverse=True)[1]
        order = np.lexsort((rows if shunned is None else shunned[rows], ~needed[rows]))
        leaders = order[np.unique(groups[order], return_index=True)[1]]
        weights = np.zeros(len(rows))
        weights[leaders] = np.bincount(groups)
        kept = (weights > 0) | needed[rows]
        return cls(rows[kept], matrix if kept.all() else matrix[kept], weights[kept], sampled)


def _steady_sample(rows: Mask, needed: Mask, most: int, rng: np.random.Generator) -> Mask:
    """The start of a random order. It stays the same while its rows get labels, and so does all that is built on it."""
    order = np.argsort(rng.random(len(rows)))
    order = order[rows[order]]
    size = int(np.searchsorted(np.cumsum(~needed[order]), most)) + 1
    sample = np.zeros(len(rows), bool)
    sample[order[: size - (size - most) % -(-most // 4)]] = True
    return sample


def row_hashes(vectors: Floats) -> Integers:
    """Equal for equal rows. Integer arithmetic, because BLAS may round two equal rows differently."""
    multipliers = np.random.default_rng(0).integers(2**63, size=vectors.shape[1], dtype=np.uint64) * 2 + 1
    # Adding 0 turns -0 into 0.
    return by_rows(lambda rows: np.einsum("ij,j->i", (rows + np.float32(0)).view(np.uint32), multipliers), vectors)
