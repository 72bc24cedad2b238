"""The default learner: a study of the pool, carried over to any vector."""

from dataclasses import dataclass

import numpy as np

from fewlabel.core.arrays import Floats, sample_rows, softmax
from fewlabel.core.graph import closeness, links, neighbours
from fewlabel.core.records import storable
from fewlabel.core.space import Space
from fewlabel.learn.problem import MOST_UNLABELLED, Problem
from fewlabel.learn.study import Study

LINEAR_RIDGE = 5e-4  # of a total variance of 1


@storable
@dataclass(frozen=True)
class PoolModel:
    """Carries the pool's scores to any vector: a linear fit, plus what that misses at the nearest pool rows."""

    space: Space
    weights: Floats
    anchors: Floats
    remainders: Floats
    count: int
    reach: float  # the squared distance within which nearly every row of the pool has its neighbours
    choices: str

    def __call__(self, vectors: Floats) -> Floats:
        points = self.space(vectors)
        positions, distances = neighbours(points, self.anchors.astype(np.float32), self.count)
        shares = closeness(distances)
        nearby = links(positions, shares / shares.sum(axis=1, keepdims=True), len(self.anchors))
        scores = points @ self.weights + nearby @ self.remainders
        # Far from everything that it has seen, the model knows nothing.
        return softmax(scores.astype(np.float64) * (self.reach / np.maximum(distances[:, :1], self.reach)))


def auto(problem: Problem) -> PoolModel:
    study = Study.of(problem)
    geometry, scores = study.geometry, study.scores
    points = geometry.points
    weights = (
        points.T @ (scores - scores.mean(axis=0)) / len(points) / (geometry.space.variances[:, None] + LINEAR_RIDGE)
    )
    reach = float(np.quantile(geometry.distances[:, -1], 0.99)) or 1.0
    # Predicting takes time for each anchor, and a sample carries nearly all that the whole graph has found.
    sample = problem.unlabelled[sample_rows(len(problem.unlabelled), MOST_UNLABELLED, problem.rng)]
    anchors = np.union1d(problem.labels.rows, sample)
    return PoolModel(
        geometry.space,
        weights,
        points[anchors].astype(np.float16),
        (scores - points @ weights)[anchors],
        geometry.degree,
        reach,
        study.choices,
    )
