"""Moving each pick to the middle of the rows that it covers best: its cell."""

import numpy as np
from scipy import sparse

from fewlabel.core.arrays import Floats, Integers, Mask, blocks, nearest, squared_lengths
from fewlabel.core.threads import in_parallel
from fewlabel.core.working import Rows
from fewlabel.picking.kernels import Kernel

ROUNDS = 2


def middles(vectors: Rows, cells: Integers, weights: Floats, allowed: Mask, count: int) -> Integers:
    """For each of the first `count` cells, the allowed row that is closest to its weighted mean."""
    members = sparse.csc_array((weights.astype(np.float32), cells, np.arange(len(cells) + 1)))
    sums = sum(in_parallel(lambda rows: members[:, rows] @ vectors[rows], blocks(*vectors.shape)), np.float32(0))
    distances = _from_own(vectors, cells, sums / np.maximum(members.sum(axis=1), 1e-30)[:, None])
    rivals = np.flatnonzero(allowed & (cells < count))
    rivals = rivals[np.argsort(distances[rivals], kind="stable")]
    return rivals[np.unique(cells[rivals], return_index=True)[1]]


def on_the_whole_pool(
    vectors: Rows, picks: Integers, covered: Integers, usable: Mask, allowed: Mask, kernel: Kernel
) -> Integers:
    """Picks from a sample, each swapped for its cell's middle if that covers the cell better. Coverage cannot fall."""
    for _ in range(ROUNDS):
        cells, distances = nearest(vectors, vectors[np.concatenate([picks, covered])])
        cells[picks] = np.arange(len(picks))
        before = kernel(-distances) * usable
        rivals = middles(vectors, cells, before, allowed, len(picks))
        after = kernel(-_from_own(vectors, cells, vectors[np.concatenate([rivals, covered])])) * usable
        picks = np.where(np.bincount(cells, after - before)[: len(picks)] > 0, rivals, picks)
    return picks


def _from_own(vectors: Rows, cells: Integers, centres: Floats) -> Floats:
    pieces = in_parallel(lambda rows: squared_lengths(vectors[rows] - centres[cells[rows]]), blocks(*vectors.shape))
    return np.concatenate(list(pieces))
