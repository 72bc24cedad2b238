"""Nearest neighbours, and the sparse graph that they make."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from scipy import sparse

from fewlabel.core.arrays import Floats, Integers, blocks, joined_searches, squared_lengths
from fewlabel.core.gpu import gpu_for
from fewlabel.core.index import indexed_neighbours
from fewlabel.core.threads import in_parallel

Sparse = Any  # a SciPy sparse array
GROUP = 16
STEEPNESS = 4.0
MOST_UNINDEXED = 25_000  # rows; among fewer, an index saves less than it takes to start


def neighbours(rows: Floats, anchors: Floats, count: int) -> tuple[Integers, Floats]:
    """Each row's `count` nearest anchors, nearest first, and the squared distances to them."""
    count = min(count, len(anchors))
    groups = max(-(-len(anchors) // GROUP), count)
    centre = anchors.mean(axis=0)
    # With one more column, the product is x.a - |a|²/2, which ranks anchors as distance does. Padding ranks last.
    right = np.zeros((GROUP * groups, anchors.shape[1] + 1), np.float32)
    right[:, -1] = -1e38
    right[: len(anchors), -1] = -squared_lengths(np.subtract(anchors, centre, out=right[: len(anchors), :-1])) / 2

    device = gpu_for(len(rows), *anchors.shape)
    best = _best_on_gpu(right, count, device) if device else partial(_best, right, count)

    def search(block: slice) -> tuple[Integers, Floats]:
        left = np.ones((block.stop - block.start, right.shape[1]), np.float32)
        lengths = squared_lengths(np.subtract(rows[block], centre, out=left[:, :-1]))
        positions, scores = best(left)
        return positions, np.maximum(lengths[:, None] - 2 * scores, 0)

    return joined_searches(in_parallel(search, blocks(len(rows), len(right))))


def own_neighbours(points: Floats, count: int) -> tuple[Integers, Floats]:
    """As `neighbours(points, points, count)`. Among many points on a CPU, a few in a hundred are not the nearest."""
    if len(points) <= MOST_UNINDEXED or gpu_for(len(points), *points.shape):
        return neighbours(points, points, count)
    positions, distances = indexed_neighbours(points, count)
    if (lonely := positions[:, -1] < 0).any():
        positions[lonely], distances[lonely] = neighbours(points[lonely], points, count)
    return positions, distances


def _best(right: Floats, count: int, left: Floats) -> tuple[Integers, Floats]:
    """The largest products all lie in the groups with the largest maxima, so only those groups need sorting."""
    scores, groups = left @ right.T, len(right) // GROUP
    best_groups = np.argpartition(scores.reshape(len(left), GROUP, groups).max(axis=1), -count, axis=1)[:, -count:]
    shortlist = (best_groups[:, None, :] + groups * np.arange(GROUP)[:, None]).reshape(len(left), -1)
    scores = np.take_along_axis(scores, shortlist, axis=1)
    order = np.argsort(-scores, axis=1)[:, :count]
    return np.take_along_axis(shortlist, order, axis=1), np.take_along_axis(scores, order, axis=1)


def _best_on_gpu(right: Floats, count: int, device: Any) -> Callable[[Floats], tuple[Integers, Floats]]:
    import torch

    moved = torch.as_tensor(right, device=device)

    def best(left: Floats) -> tuple[Integers, Floats]:
        scores, positions = (torch.as_tensor(left, device=device) @ moved.T).topk(count)
        return positions.cpu().numpy(), scores.cpu().numpy()

    return best


def links(positions: Integers, weights: Floats, columns: int) -> Sparse:
    starts = np.arange(len(positions) + 1) * positions.shape[1]
    return sparse.csr_array((weights.ravel(), positions.ravel(), starts), shape=(len(positions), columns))


def closeness(distances: Floats) -> Floats:
    """Gaussian weights whose width is each row's own distance to its last neighbour."""
    return np.exp(-STEEPNESS * distances / np.maximum(distances[:, -1:], 1e-12))


def neighbour_graph(vectors: Floats, count: int) -> Sparse:
    """Symmetric weights W between each row and its `count` nearest others."""
    positions, distances = neighbours(vectors, vectors, count + 1)
    directed = links(positions[:, 1:], closeness(distances[:, 1:]), len(vectors))
    return (directed + directed.T) / 2
