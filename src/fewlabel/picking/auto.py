"""The default selector. docs/auto.md walks through it."""

from dataclasses import replace

import numpy as np

from fewlabel.core.arrays import Floats, Integers, nearest
from fewlabel.picking.baselines import margins
from fewlabel.picking.herding import cover, narrowing_sigma
from fewlabel.picking.kernels import gaussian
from fewlabel.picking.pool import Pool
from fewlabel.picking.settling import cell_means, closest_in_cells

SIGMA = 0.5
SETTLING_ROUNDS = 3
HIGHEST_POWER = 4
FLOOR = 0.03  # the weight of a row that the model is sure of: a class not found yet may be hiding there


def auto(pool: Pool, count: int) -> Integers:
    """Cover the pool, more and more where the model is unsure; then move each pick to the middle of what it covers."""
    points, typical = pool.geometry()
    pool, weights = replace(pool, vectors=points), pool.weights
    if (probabilities := pool.probabilities()) is not None:
        # Uncertainty counts in full at about 4 labels a class; later with many classes, as some are yet to be found.
        power = min(len(pool.labelled) / (3 * pool.classes**1.25), HIGHEST_POWER)
        doubt = (1 - margins(probabilities)) ** power
        weights = weights * (doubt + FLOOR / max(power, 1) ** 2)
    picks = cover(pool, count, gaussian(min(SIGMA, narrowing_sigma(pool))), weights)
    for _ in range(SETTLING_ROUNDS if len(picks) else 0):
        picks = _settled(picks, pool, typical, weights)
    return picks


def _settled(picks: Integers, pool: Pool, typical: Floats, weights: Floats) -> Integers:
    """One step of k-medoids: greedy picks tend to lie between clusters, where a label says least about either."""
    cells = nearest(pool.vectors, pool.vectors[np.concatenate([picks, pool.labelled])])[0]
    cells[picks] = np.arange(len(picks))
    allowed = np.isin(np.arange(len(cells)), pool.candidates) & (cells < len(picks))
    return closest_in_cells(typical, cells, cell_means(typical, cells, weights), allowed)
