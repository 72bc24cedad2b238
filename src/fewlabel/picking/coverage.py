"""Exact greedy maximisation of generalised coverage, without holding the N x N kernel.

A row's coverage m is its largest kernel value with a chosen point, and a candidate's gain is the weighted sum
of max(k - m, 0) over the rows. Two facts make the greedy cheap. A pick changes the gains only through the rows
whose m rose. And m never falls, so a kernel entry at or under it never matters again: once few enough of a row's
entries are left they are kept, and the row is not computed any more.
"""

from collections.abc import Callable
from threading import Lock

import numpy as np

from fewlabel.core.arrays import Floats, Integers, blocks, nearest, squared_lengths
from fewlabel.core.messages import progress_bar
from fewlabel.core.threads import in_parallel

Kernel = Callable[[Floats], Floats]
"""From minus the squared distances to values in [0, 1]. It may overwrite its argument."""

KEPT_ENTRIES = 150_000_000  # 1.2 GB at most; memory is taken only as entries are kept
GUESS_ROWS = 256


def gaussian(sigma: float) -> Kernel:
    scale = np.float32(min(0.5 / sigma / sigma, 1e30))

    def kernel(closeness: Floats) -> Floats:
        np.minimum(closeness, 0, out=closeness)
        closeness *= scale
        return np.exp(closeness, out=closeness)

    return kernel


def ball(delta: float) -> Kernel:
    return lambda closeness: np.greater(closeness, -delta * delta, out=closeness)


def covered_by(rows: Floats, chosen: Floats, kernel: Kernel) -> Floats:
    """Each row's coverage. Its mean is the coverage of the pool."""
    return kernel(-nearest(rows, chosen)[1]) if len(chosen) else np.zeros(len(rows), np.float32)


def greedy_cover(
    rows: Floats, weights: Floats, covered: Floats, candidates: Floats, kernel: Kernel, count: int
) -> Integers:
    """Positions in `candidates`, best first. Fewer than `count` if nothing is left to gain."""
    state = _Gains(rows, weights, candidates, kernel)
    everything = np.arange(len(rows))
    picks: list[int] = []
    if covered.any():
        _, gains = state.recompute(everything, covered, covered)
    else:
        # Before the first pick every entry matters. With that pick guessed, one pass both checks it and prunes.
        best = state.guess_first()
        after = state.column(best)
        before, gains = state.recompute(everything, covered, after)
        if before[best] < before.max() * (1 - 1e-9):
            state = _Gains(rows, weights, candidates, kernel)
            best = int(before.argmax())
            after = state.column(best)
            _, gains = state.recompute(everything, covered, after)
        picks, covered = [best], after

    while len(picks) < min(count, len(candidates)):
        gains[picks] = -np.inf
        best = int(gains.argmax())
        if gains[best] <= 1e-9 * weights.mean():
            break
        picks.append(best)
        if len(picks) < count:
            after = np.maximum(covered, state.column(best))
            state.update(gains, covered, after)
            covered = after
    return np.array(picks[:count], dtype=np.int64)


class _Gains:
    """The kernel between rows and candidates: computed in blocks, with the entries that still matter kept."""

    def __init__(self, rows: Floats, weights: Floats, candidates: Floats, kernel: Kernel) -> None:
        # With two more columns, the product itself is -|x - c|² = 2 x.c - |x|² - |c|².
        centre = rows.mean(axis=0)
        self.left = np.empty((len(rows), rows.shape[1] + 2), np.float32)
        self.right = np.empty((len(candidates), rows.shape[1] + 2), np.float32)
        centred_rows = np.subtract(rows, centre, out=self.left[:, :-2])
        centred_candidates = np.subtract(candidates, centre, out=self.right[:, :-2])
        self.left[:, -2], self.left[:, -1] = -squared_lengths(centred_rows), 1
        self.right[:, -2], self.right[:, -1] = 1, -squared_lengths(centred_candidates)
        centred_rows *= 2

        self.weights = weights.astype(np.float64)
        self.kernel = kernel
        self.most_kept = min(KEPT_ENTRIES // len(rows), len(candidates))
        self.columns = np.empty(len(rows) * (self.most_kept + 1), np.uint32)
        self.values = np.empty(len(self.columns), np.float32)
        self.starts = np.full(len(rows), -1)
        self.lengths = np.zeros(len(rows), np.int64)
        self.used = 0
        self.lock = Lock()

    def column(self, candidate: int) -> Floats:
        return self.kernel(self.left @ self.right[candidate])

    def guess_first(self) -> int:
        some = slice(None, None, max(len(self.left) // GUESS_ROWS, 1))
        estimates = self.weights[some].astype(np.float32) @ self.kernel(self.left[some] @ self.right.T)
        shortlist = np.sort(np.argsort(-estimates, kind="stable")[: GUESS_ROWS // 2])
        return int(shortlist[(self.weights @ self.kernel(self.left @ self.right[shortlist].T)).argmax()])

    def recompute(self, rows: Integers, old: Floats, new: Floats) -> Floats:
        """What these rows add to every gain, at the old coverage and at the new."""
        from fewlabel.picking.loops import keep_entries, tally

        def work(block: slice) -> Floats:
            some = rows[block]
            entries = self.kernel(self.left[some] @ self.right.T)
            sums, lengths = tally(entries, self.weights[some], old[some], new[some])
            room = np.where(lengths <= self.most_kept, lengths + 1, 0)  # `keep_entries` writes one past the end
            with self.lock:
                first, self.used = self.used, self.used + int(room.sum())
            self.starts[some] = np.where(room > 0, first + np.cumsum(room) - room, -1)
            self.lengths[some] = lengths
            keep_entries(entries, new[some], self.starts[some], self.columns, self.values)
            return sums

        jobs = blocks(len(rows), len(self.right))
        sums = progress_bar("Comparing items", len(jobs), "block", in_parallel(work, jobs))
        return sum(sums, start=np.zeros((2, len(self.right))))

    def update(self, gains: Floats, old: Floats, new: Floats) -> None:
        from fewlabel.picking.loops import lower_gains

        risen = np.flatnonzero(new > old)
        kept = self.starts[risen] >= 0
        lower_gains(gains, risen[kept], self.weights, old, new, self.starts, self.lengths, self.columns, self.values)
        if not kept.all():
            before, after = self.recompute(risen[~kept], old, new)
            gains += after - before
