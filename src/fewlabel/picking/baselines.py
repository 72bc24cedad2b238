"""The classic selectors: at random, by uncertainty, and farthest first."""

from collections.abc import Callable

import numpy as np

from fewlabel.core.arrays import Floats, Integers, nearest, squared_lengths
from fewlabel.picking.pool import Pool


def random(pool: Pool, count: int) -> Integers:
    return pool.rng.permutation(pool.candidates)[:count]


def margins(probabilities: Floats) -> Floats:
    second, top = np.partition(probabilities, -2, axis=1)[:, -2:].T
    return top - second


def margin(pool: Pool, count: int) -> Integers:
    return _least_sure(pool, count, margins)


def entropy(pool: Pool, count: int) -> Integers:
    return _least_sure(pool, count, lambda p: (p * np.log(np.maximum(p, 1e-30))).sum(axis=1))


def least_confidence(pool: Pool, count: int) -> Integers:
    return _least_sure(pool, count, lambda p: p.max(axis=1))


def _least_sure(pool: Pool, count: int, sureness: Callable[[Floats], Floats]) -> Integers:
    """Ties are broken at random, and with no model yet every row is a tie."""
    shuffled = random(pool, len(pool.candidates))
    if (probabilities := pool.probabilities()) is None:
        return shuffled[:count]
    return shuffled[np.argsort(sureness(probabilities[shuffled]), kind="stable")[:count]]


def coreset(pool: Pool, count: int) -> Integers:
    """Greedy k-centre (Sener and Savarese 2018): the row farthest from every labelled one, from a random start."""
    candidates = pool.vectors[pool.candidates]
    centre = candidates.mean(axis=0)
    candidates -= centre
    lengths = squared_lengths(candidates)
    if len(pool.labelled):
        distances = nearest(candidates, pool.vectors[pool.labelled] - centre)[1]
    else:
        distances = np.full(len(candidates), np.inf, np.float32)
    picks: list[int] = []
    while len(picks) < count:
        pick = int(distances.argmax() if picks or len(pool.labelled) else pool.rng.integers(len(candidates)))
        distances = np.minimum(distances, lengths + lengths[pick] - 2 * (candidates @ candidates[pick]))
        distances[pick] = -np.inf
        picks.append(pick)
    return pool.candidates[picks]
