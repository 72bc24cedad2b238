"""Exact greedy maximisation of generalised coverage, without holding the N x N kernel.

A row's coverage m is its largest kernel value with a chosen point, and a candidate's gain is the weighted sum
of max(k - m, 0) over the rows. A pick changes the gains only through the rows whose m rose.
"""

from typing import TYPE_CHECKING

import numpy as np

from fewlabel.core.arrays import Floats, Integers, Mask, nearest, squared_lengths
from fewlabel.core.gpu import gpu_for
from fewlabel.picking.kernels import Kernel
from fewlabel.picking.tiles import Tiles

if TYPE_CHECKING:
    from fewlabel.picking.dense import DenseTiles

GUESS_ROWS = 96


def covered_by(rows: Floats, chosen: Floats, kernel: Kernel) -> Floats:
    """Each row's coverage. Its mean is the coverage of the pool."""
    return kernel(-nearest(rows, chosen)[1]) if len(chosen) else np.zeros(len(rows), np.float32)


def greedy_cover(
    points: Floats, weights: Floats, covered: Floats, allowed: Mask, kernel: Kernel, count: int
) -> Integers:
    """Positions among the `allowed`, best first. Fewer than `count` if nothing is left to gain."""
    tiles = _tiles(points, weights, kernel)
    bar = np.where(allowed, 0, np.inf)
    picks: list[int] = []
    if covered.any():
        gains = tiles.sweep(covered, covered)[1] - bar
    else:
        # Before the first pick every entry matters. With that pick guessed, one sweep both checks it and prunes.
        best = _guess_first(tiles, weights, bar)
        after = tiles.column(best)
        before, gains = tiles.sweep(covered, after) - bar
        if before[best] < before.max() * (1 - 1e-9):
            best = int(before.argmax())
            after = tiles.column(best)
            gains = tiles.sweep(covered, after)[1] - bar
        picks, covered = [best], after

    while len(picks) < count:
        gains[picks] = -np.inf
        best = int(gains.argmax())
        if gains[best] <= 1e-9 * weights.mean():
            break
        picks.append(best)
        if len(picks) < count:
            after = np.maximum(covered, tiles.column(best))
            tiles.update(gains, covered, after)
            covered = after
    return np.array(picks[:count], dtype=np.int64)


def _tiles(points: Floats, weights: Floats, kernel: Kernel) -> "Tiles | DenseTiles":
    # With two more columns, the product itself is -|x - c|² = 2 x.c - |x|² - |c|².
    right = np.empty((len(points), points.shape[1] + 2), np.float32)
    lengths = squared_lengths(np.subtract(points, points.mean(axis=0), out=right[:, :-2]))
    right[:, -2], right[:, -1] = 1, -lengths
    left = 2 * right
    left[:, -2], left[:, -1] = -lengths, 1
    if device := gpu_for(len(points), *points.shape):
        from fewlabel.picking.dense import DenseTiles

        return DenseTiles(left, right, weights, kernel, device)
    return Tiles(left, right, weights, kernel)


def _guess_first(tiles: "Tiles | DenseTiles", weights: Floats, bar: Floats) -> int:
    some = slice(None, None, max(len(weights) // GUESS_ROWS, 1))
    estimates = weights[some].astype(np.float32) @ tiles.columns(some) - bar
    shortlist = np.sort(np.argsort(-estimates, kind="stable")[:GUESS_ROWS])
    return int(shortlist[(tiles.columns(shortlist) @ weights.astype(np.float64) - bar[shortlist]).argmax()])
