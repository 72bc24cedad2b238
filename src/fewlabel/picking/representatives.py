"""Selectors that look for representative rows by other means than greedy coverage."""

import numpy as np

from fewlabel.core import graph
from fewlabel.core.arrays import Floats, Integers, blocks, one_hot, squared_distances
from fewlabel.core.threads import in_parallel
from fewlabel.picking.coverage import covered_by
from fewlabel.picking.herding import default_sigma, maxherding
from fewlabel.picking.kernels import gaussian
from fewlabel.picking.pool import Pool

SMALLEST_CLUSTER = 5


class _Similarity:
    """Blocks of the Gaussian kernel among a pool's rows."""

    def __init__(self, pool: Pool, sigma: float | None) -> None:
        self.kernel = gaussian(sigma or default_sigma(pool.vectors))
        self.vectors = pool.vectors - pool.vectors.mean(axis=0)

    def __call__(self, rows: Integers | slice, columns: Integers | slice = slice(None)) -> Floats:
        return self.kernel(-squared_distances(self.vectors[rows], self.vectors[columns]))


def kernel_herding(pool: Pool, count: int, sigma: float | None = None) -> Integers:
    """Match the pool's density: similar to the pool, unlike the rows taken so far."""
    similarity = _Similarity(pool, sigma)
    size = len(pool.vectors)
    shares = pool.weights / pool.weights.sum()
    density = np.concatenate(list(in_parallel(lambda rows: similarity(rows) @ shares, blocks(size, size))))
    taken = np.zeros(size)
    for rows in blocks(len(pool.labelled), size):
        taken += similarity(pool.labelled[rows]).sum(axis=0)
    barred = np.full(size, np.inf)
    barred[pool.candidates] = 0
    picks: list[int] = []
    while len(picks) < count:
        pick = int((density - taken / (len(pool.labelled) + len(picks) + 1) - barred).argmax())
        picks.append(pick)
        barred[pick] = np.inf
        taken += similarity(slice(pick, pick + 1))[0]
    return np.array(picks)


def kmedoids(pool: Pool, count: int, sigma: float | None = None, rounds: int = 10) -> Integers:
    """Start from MaxHerding's batch, and swap its members for other rows while the coverage rises."""
    similarity = _Similarity(pool, sigma)
    batch = maxherding(pool, count, sigma)
    fixed = covered_by(pool.vectors, pool.vectors[pool.labelled], similarity.kernel)
    entries = np.column_stack([similarity(slice(None), batch), fixed])  # the last column is never swapped
    for _ in range(rounds if len(batch) else 0):
        before = batch.copy()
        for member, rival in enumerate(_best_swaps(pool, similarity, entries)):
            coverage, kept = pool.weights @ entries.max(axis=1), entries[:, member].copy()
            entries[:, member] = similarity(slice(rival, rival + 1))[0]
            if rival not in batch and pool.weights @ entries.max(axis=1) > coverage * (1 + 1e-6):
                batch[member] = rival
            else:
                entries[:, member] = kept
        if np.array_equal(before, batch):
            break
    return batch


def _best_swaps(pool: Pool, similarity: _Similarity, entries: Floats) -> Integers:
    """For each member, the candidate that would best replace it: all from one pass over the kernel."""
    second, first = np.partition(entries, -2, axis=1)[:, -2:].T
    owned = one_hot(entries.argmax(axis=1), entries.shape[1] - 1) * pool.weights[:, None].astype(np.float32)

    def worth(block: slice) -> Floats:
        rivals = similarity(pool.candidates[block])
        # A rival gains wherever it beats the best member; in the leaver's own cell it only has to beat the second.
        return (np.maximum(rivals - first, 0) @ pool.weights)[:, None] + (
            np.clip(rivals, second, first) - first
        ) @ owned

    changes = np.concatenate(list(in_parallel(worth, blocks(len(pool.candidates), len(pool.vectors)))))
    return pool.candidates[changes.argmax(axis=0)]


def typiclust(pool: Pool, count: int, neighbours: int = 20) -> Integers:
    """From the largest clusters without a label, the row closest to its neighbours (Hacohen et al. 2022)."""
    clusters = pool.clusters(len(pool.labelled) + count)
    sizes = np.bincount(clusters, pool.weights)
    labels = np.bincount(clusters[pool.labelled], minlength=len(sizes))
    queues = []
    for cluster in np.lexsort((-sizes, labels, sizes < SMALLEST_CLUSTER)):
        members = np.flatnonzero(clusters == cluster)
        if len(members):
            distances = graph.neighbours(pool.vectors[members], pool.vectors[members], neighbours + 1)[1]
            typical = members[np.argsort(np.sqrt(distances).mean(axis=1), kind="stable")]
            queues.append(typical[np.isin(typical, pool.candidates)])
    turns = np.concatenate([np.arange(len(queue)) for queue in queues])
    return np.concatenate(queues)[np.argsort(turns, kind="stable")[:count]]
