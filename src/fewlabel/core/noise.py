"""Perturbing vectors and table rows."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from fewlabel.core.arrays import Floats, spread

Perturbation = Callable[[Any, np.random.Generator], Any]
"""Turns a batch of items into a changed copy. Each is made by a function of the pool and of its settings."""


def vector_noise(pool: Floats, noise: float = 0.5, dropout: float = 0.0) -> Perturbation:
    """Dropout about the pool's centre, then Gaussian noise whose length is `noise` times the pool's spread."""
    centre, deviation = pool.mean(axis=0), noise * spread(pool) / pool.shape[1] ** 0.5

    def perturb(vectors: Floats, rng: np.random.Generator) -> Floats:
        if dropout:
            vectors = centre + (vectors - centre) * (rng.random(vectors.shape, np.float32) >= dropout) / (1 - dropout)
        return vectors + rng.standard_normal(vectors.shape, np.float32) * deviation

    return perturb


def cell_resampling(pool: np.ndarray, rate: float = 0.2, widths: Sequence[int] | None = None) -> Perturbation:
    """Redraw a share of the cells from their own columns. `widths` says how many numbers encode each cell."""
    cells = np.arange(pool.shape[1]) if widths is None else np.repeat(np.arange(len(widths)), widths)

    def perturb(rows: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        shape = len(rows), int(cells[-1]) + 1
        redrawn, donors = rng.random(shape) < rate, rng.integers(len(pool), size=shape)
        return np.where(redrawn[:, cells], pool[donors[:, cells], np.arange(len(cells))], rows)

    return perturb
