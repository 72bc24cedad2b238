"""Selectors that cover the pool: each is a kernel and weights handed to one greedy routine."""

import numpy as np

from fewlabel.core.arrays import Floats, Integers, is_unit_length, nearest, spread
from fewlabel.picking.baselines import margins
from fewlabel.picking.coverage import covered_by, greedy_cover
from fewlabel.picking.kernels import Kernel, ball, gaussian
from fewlabel.picking.pool import Pool

PURE_SHARE = 0.95
FEWEST_PSEUDO_CLASSES = 10


def default_sigma(vectors: Floats) -> float:
    """The authors' 1/sqrt(2) for unit vectors, and the same share of the spread for any others."""
    return (1.0 if is_unit_length(vectors) else spread(vectors)) / 2**0.5


def pool_coverage(vectors: Floats, chosen: Floats, sigma: float | None = None) -> float:
    return float(covered_by(vectors, chosen, gaussian(sigma or default_sigma(vectors))).mean(dtype=np.float64))


def cover(pool: Pool, count: int, kernel: Kernel, weights: Floats) -> Integers:
    covered = covered_by(pool.vectors, pool.vectors[pool.labelled], kernel)
    allowed = np.zeros(len(pool.vectors), bool)
    allowed[pool.candidates] = True
    return greedy_cover(pool.vectors, weights, covered, allowed, kernel, count)


def maxherding_kernel(pool: Pool, sigma: float | None = None) -> Kernel:
    return gaussian(sigma or default_sigma(pool.vectors))


def maxherding(pool: Pool, count: int, sigma: float | None = None) -> Integers:
    """Take the row that most raises the pool's mean similarity to its nearest labelled row (Bae et al. 2024)."""
    return cover(pool, count, maxherding_kernel(pool, sigma), pool.weights)


def probcover(pool: Pool, count: int, delta: float | None = None) -> Integers:
    """Take the row whose ball holds the most uncovered rows (Yehuda et al. 2022)."""
    return cover(pool, count, ball(delta or default_delta(pool)), pool.weights)


def default_delta(pool: Pool) -> float:
    """The largest radius at which 95% of the balls hold one k-means pseudo-class."""
    clusters = pool.clusters(max(pool.classes, FEWEST_PSEUDO_CLASSES))
    if clusters.min() == clusters.max():
        return spread(pool.vectors)
    to_another = [nearest(pool.vectors[clusters == c], pool.vectors[clusters != c])[1] for c in np.unique(clusters)]
    return float(np.sqrt(np.quantile(np.concatenate(to_another), 1 - PURE_SHARE, method="lower")))


def uherding(pool: Pool, count: int, sigma: float | None = None) -> Integers:
    """MaxHerding with each covered row weighted by the model's uncertainty about it (Bae et al. 2025)."""
    probabilities = pool.probabilities()
    uncertainty = 1 if probabilities is None else 1 - margins(probabilities)
    return cover(pool, count, gaussian(sigma or narrowing_sigma(pool)), pool.weights * uncertainty)


def narrowing_sigma(pool: Pool) -> float:
    """From the usual gap between labelled rows. The authors take the smallest, which one near-duplicate makes 0."""
    from fewlabel.core.graph import neighbours

    widest = default_sigma(pool.vectors)
    labelled = np.unique(pool.vectors[pool.labelled], axis=0)
    if len(labelled) < 2:
        return widest
    gap = float(np.sqrt(np.median(neighbours(labelled, labelled, 2)[1][:, 1])))
    return min(widest, gap / 2**0.5) or widest
