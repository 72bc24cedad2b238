"""Exact greedy maximisation of generalised coverage, without holding the N x N kernel.

A row's coverage m is its largest kernel value with a chosen point, and a candidate's gain is the weighted sum
of max(k - m, 0) over the rows. Two facts make the greedy cheap. A pick changes the gains only through the rows
whose m rose. And m never falls, so a kernel entry at or under it never matters again.

So the kernel is computed in square tiles, each of which also serves as its mirror image. Where few enough of a row's
entries in a tile are left, they are kept, and that part of the row is not computed any more.
"""

from collections.abc import Callable
from itertools import combinations_with_replacement
from threading import Lock

import numpy as np

from fewlabel.core.arrays import Floats, Integers, Mask, nearest, squared_lengths
from fewlabel.core.messages import progress_bar
from fewlabel.core.threads import in_parallel

Kernel = Callable[[Floats], Floats]
"""From minus the squared distances to values in [0, 1]. It may overwrite its argument."""

KEPT_ENTRIES = 200_000_000  # 1.2 GB at most; memory is taken only as entries are kept
TILE = 1280
GUESS_ROWS = 96


def gaussian(sigma: float) -> Kernel:
    scale = np.float32(min(0.5 / sigma / sigma, 1e30))

    def kernel(closeness: Floats) -> Floats:
        np.abs(closeness, out=closeness)  # rounding may have made a distance slightly negative
        closeness *= -scale
        return np.exp(closeness, out=closeness)

    return kernel


def ball(delta: float) -> Kernel:
    return lambda closeness: np.greater(closeness, -delta * delta, out=closeness)


def covered_by(rows: Floats, chosen: Floats, kernel: Kernel) -> Floats:
    """Each row's coverage. Its mean is the coverage of the pool."""
    return kernel(-nearest(rows, chosen)[1]) if len(chosen) else np.zeros(len(rows), np.float32)


def greedy_cover(
    points: Floats, weights: Floats, covered: Floats, allowed: Mask, kernel: Kernel, count: int
) -> Integers:
    """Positions among the `allowed`, best first. Fewer than `count` if nothing is left to gain."""
    tiles = _Tiles(points, weights, kernel)
    bar = np.where(allowed, 0, np.inf)
    picks: list[int] = []
    if covered.any():
        gains = tiles.sweep(covered, covered)[1] - bar
    else:
        # Before the first pick every entry matters. With that pick guessed, one sweep both checks it and prunes.
        best = tiles.guess_first(bar)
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


class _Tiles:
    """The kernel among a pool's rows. A strip is one tile's width of columns."""

    def __init__(self, points: Floats, weights: Floats, kernel: Kernel) -> None:
        # With two more columns, the product itself is -|x - c|² = 2 x.c - |x|² - |c|².
        size = len(points)
        self.right = np.empty((size, points.shape[1] + 2), np.float32)
        lengths = squared_lengths(np.subtract(points, points.mean(axis=0), out=self.right[:, :-2]))
        self.right[:, -2], self.right[:, -1] = 1, -lengths
        self.left = 2 * self.right
        self.left[:, -2], self.left[:, -1] = -lengths, 1

        self.weights, self.kernel = weights.astype(np.float64), kernel
        self.width = max(TILE, size // 64)
        self.strips = [slice(start, min(start + self.width, size)) for start in range(0, size, self.width)]
        self.most_kept = min(KEPT_ENTRIES // size // len(self.strips), self.width, size)
        self.places = np.empty(size * len(self.strips) * (self.most_kept + 1), np.uint16)  # within the strip
        self.values = np.empty(len(self.places), np.float32)
        self.starts = np.empty((len(self.strips), size), np.int64)  # -1 where a row's entries are not kept
        self.lengths = np.empty(self.starts.shape, np.int32)
        self.used, self.lock = 0, Lock()

    def column(self, row: int) -> Floats:
        return self.kernel(self.right @ self.left[row])

    def columns(self, rows: Integers | slice) -> Floats:
        """The kernel between these rows and all."""
        wanted = self.left[rows]
        return np.hstack(list(in_parallel(lambda half: self.kernel(wanted @ half.T), np.array_split(self.right, 2))))

    def guess_first(self, bar: Floats) -> int:
        some = slice(None, None, max(len(self.left) // GUESS_ROWS, 1))
        estimates = self.weights[some].astype(np.float32) @ self.columns(some) - bar
        shortlist = np.sort(np.argsort(-estimates, kind="stable")[:GUESS_ROWS])
        return int(shortlist[(self.columns(shortlist) @ self.weights - bar[shortlist]).argmax()])

    def sweep(self, old: Floats, new: Floats) -> Floats:
        """Every row's gain at the old coverage and at the new, from scratch."""
        from fewlabel.picking.loops import transposed

        def work(pair: tuple[int, int]) -> list[tuple[int, Floats]]:
            rows, columns = (self.strips[strip] for strip in pair)
            entries = self.kernel(self.left[rows] @ self.right[columns].T)
            sums = [(pair[1], self._absorb(entries, rows, pair[1], old, new))]
            if rows != columns:
                sums.append((pair[0], self._absorb(transposed(entries), columns, pair[0], old, new)))
            return sums

        self.used = 0
        gains = np.zeros((2, len(old)))
        pairs = list(combinations_with_replacement(range(len(self.strips)), 2))
        for sums in progress_bar("Comparing items", len(pairs), "tile", in_parallel(work, pairs)):
            for strip, part in sums:
                gains[:, self.strips[strip]] += part
        return gains

    def update(self, gains: Floats, old: Floats, new: Floats) -> None:
        from fewlabel.picking.loops import lower_gains

        def work(job: tuple[int, Integers]) -> Floats:
            strip, rows = job
            entries = self.kernel(self.left[rows] @ self.right[self.strips[strip]].T)
            return self._absorb(entries, rows, strip, old, new)

        risen = np.flatnonzero(new > old)
        unkept = self.starts[:, risen] < 0
        shared = self.width, self.weights, old, new, self.starts, self.lengths, self.places, self.values
        halves = np.array_split(np.arange(len(self.strips)), 2 if len(risen) > 200 else 1)
        list(in_parallel(lambda strips: lower_gains(gains, risen, strips, *shared), halves))
        jobs = [
            (strip, rows)
            for strip in np.flatnonzero(unkept.any(axis=1)).tolist()
            for rows in np.array_split(risen[unkept[strip]], -(-unkept[strip].sum() // TILE))
        ]
        for (strip, _), (before, after) in zip(jobs, in_parallel(work, jobs), strict=True):
            gains[self.strips[strip]] += after - before

    def _absorb(self, entries: Floats, rows: Integers | slice, strip: int, old: Floats, new: Floats) -> Floats:
        """What these rows add to a strip's gains, at the old coverage and at the new; and keep what fits."""
        from fewlabel.picking.loops import keep_entries, tally

        sums, lengths = tally(entries, self.weights[rows], old[rows], new[rows])
        room = np.where(lengths <= self.most_kept, lengths + 1, 0)  # `keep_entries` writes one past the end
        with self.lock:
            first, self.used = self.used, self.used + int(room.sum())
        starts = np.where(room > 0, first + np.cumsum(room) - room, -1)
        self.starts[strip, rows], self.lengths[strip, rows] = starts, lengths
        keep_entries(entries, new[rows], starts, self.places, self.values)
        return sums
