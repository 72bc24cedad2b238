"""The kernel among a pool's rows on a CPU, without holding it.

It is computed in square tiles, each of which also serves as its mirror image. Coverage never falls, so an entry at or
under its row's coverage never matters again. Where few enough of a row's entries in a tile are left, they are kept, and
that part of the row is not computed any more.
"""

from itertools import combinations_with_replacement
from threading import Lock

import numpy as np

from fewlabel.core.arrays import Floats, Integers
from fewlabel.core.messages import progress_bar
from fewlabel.core.threads import in_parallel
from fewlabel.picking.kernels import Kernel

KEPT_ENTRIES = 170_000_000  # 1 GB at most; memory is taken only as entries are kept
TILE = 1280


class Tiles:
    """`left @ right.T` is the kernel's argument. A strip is one tile's width of columns."""

    def __init__(self, left: Floats, right: Floats, weights: Floats, kernel: Kernel) -> None:
        self.left, self.right, size = left, right, len(left)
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
