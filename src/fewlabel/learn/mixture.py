"""Generative learning by expectation-maximisation."""

import numpy as np

from fewlabel.core.arrays import UNLABELLED, one_hot, softmax, squared_lengths
from fewlabel.learn.heads import Linear, Mixture
from fewlabel.learn.problem import Problem


def em(problem: Problem, components: int = 1, unlabelled_weight: float = 0.1, rounds: int = 10) -> Mixture:
    """Spherical Gaussians of one variance, up to `components` a class.

    A labelled row stays within its own class's components, and an unlabelled one counts `unlabelled_weight` of it.
    """
    centre = problem.vectors.mean(axis=0)
    vectors = problem.vectors - centre
    labelled = problem.codes != UNLABELLED
    counts = np.minimum(np.bincount(problem.codes[labelled]), components)
    owners = np.repeat(np.arange(problem.classes), counts)
    barred = labelled[:, None] & (problem.codes[:, None] != owners)
    weights = np.where(labelled, 1, unlabelled_weight)[:, None]

    dealt = np.full(len(vectors), UNLABELLED)  # at first, each class's labelled rows are dealt among its components
    for code in range(problem.classes):
        rows = np.flatnonzero(problem.codes == code)
        dealt[rows] = np.flatnonzero(owners == code)[np.arange(len(rows)) % counts[code]]
    shares = one_hot(dealt, len(owners))

    lengths = squared_lengths(vectors)
    for _ in range(rounds + 1):
        masses = np.maximum(shares.sum(axis=0), 1e-12)
        means = shares.T.astype(np.float32) @ vectors / masses[:, None]
        scatter = shares.sum(axis=1) @ lengths - masses @ squared_lengths(means)
        # One pseudo-row of the pool's own spread: one label a class has no scatter at all.
        variance = (max(scatter, 0) + (lengths.mean() or 1)) / (masses.sum() + 1) / vectors.shape[1]
        head = Linear(centre, means.T / variance, np.log(masses) - squared_lengths(means) / variance / 2)
        shares = weights * softmax(np.where(barred, -np.inf, head.scores(problem.vectors)))
    return Mixture(head, owners)
