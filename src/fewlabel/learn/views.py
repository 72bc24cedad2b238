"""How much each encoder should count, as far as the labels can tell."""

import numpy as np

from fewlabel.core.arrays import Floats, softmax, squared_distances
from fewlabel.core.space import View
from fewlabel.core.threads import in_parallel
from fewlabel.learn.problem import Problem

MIXTURES = 24
MOST_LABELS = 400
NOISE = 0.15
HALF_TRUST = 100  # labels; a few dozen, picked for being hard, overstate their case
STEP = 0.1  # rounding keeps the shares, and so the graph, the same from one label to the next


def view_shares(problem: Problem, views: list[View]) -> Floats:
    """The posterior mean over mixtures of the views' kernels, by a Gaussian process's marginal likelihood."""
    equal = np.full(len(views), 1 / len(views))
    if len(views) == 1 or problem.classes < 2:
        return equal

    some = problem.labels[np.arange(len(problem.labels.rows))[:: -(-len(problem.labels.rows) // MOST_LABELS)]]
    labels = some.probabilities[:, some.probabilities.any(axis=0)] - 1 / problem.classes
    blocks = [view(problem.vectors[some.rows]) for view in views]
    kernels = np.array([0.6 * block @ block.T + 0.4 * np.exp(-squared_distances(block, block)) for block in blocks])
    drawn = np.random.default_rng(0).dirichlet(np.ones(len(views)), MIXTURES // len(views) + 1)
    mixtures = np.vstack([np.roll(drawn, shift, axis=1) for shift in range(len(views))])  # fair to every view

    def evidence(mixture: Floats) -> float:
        # With the labels as a border, one Cholesky factor holds both the determinant and the solved labels.
        size = len(labels)
        bordered = np.diag(np.repeat([NOISE, 2 * size / NOISE], labels.shape))
        bordered[:size, :size] += np.tensordot(mixture.astype(np.float32), kernels, 1) + 0.1
        bordered[size:, :size] = labels.T
        root = np.linalg.cholesky(bordered)
        return float(-size / 2 * np.log(np.square(root[size:, :size]).sum()) - np.log(np.diag(root)[:size]).sum())

    # The classes' columns are far from independent, so they count as the square root of their number.
    weight = (problem.classes - 1) ** 0.5 * len(labels) / (len(labels) + HALF_TRUST)
    shares = softmax(weight * np.array(list(in_parallel(evidence, list(mixtures))))) @ mixtures
    rounded = np.maximum(np.round(shares / STEP), 0.25)
    return rounded / rounded.sum()
