"""The middle of the rows that a pick covers best: its cell."""

import numpy as np
from scipy import sparse

from fewlabel.core.arrays import Floats, Integers, Mask, blocks, squared_lengths
from fewlabel.core.threads import in_parallel
from fewlabel.core.working import Rows


def cell_means(vectors: Rows, cells: Integers, weights: Floats) -> Floats:
    members = sparse.csc_array((weights.astype(np.float32), cells, np.arange(len(cells) + 1)))
    sums = sum(in_parallel(lambda rows: members[:, rows] @ vectors[rows], blocks(*vectors.shape)), np.float32(0))
    return sums / np.maximum(members.sum(axis=1), 1e-30)[:, None]


def closest_in_cells(vectors: Rows, cells: Integers, centres: Floats, allowed: Mask, each: int = 1) -> Integers:
    """Cell by cell, that many of its allowed rows, the closest to its centre first."""
    pieces = in_parallel(lambda rows: squared_lengths(vectors[rows] - centres[cells[rows]]), blocks(*vectors.shape))
    rows = np.flatnonzero(allowed)
    rows = rows[np.lexsort((np.concatenate(list(pieces))[rows], cells[rows]))]
    return rows[np.arange(len(rows)) - np.searchsorted(cells[rows], cells[rows]) < each]
