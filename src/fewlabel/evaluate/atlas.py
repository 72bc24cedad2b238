"""A pool laid out in two dimensions, for looking at."""

import numpy as np

from fewlabel.core.arrays import UNLABELLED, Floats
from fewlabel.core.records import fingerprint
from fewlabel.learn.geometry import Geometry
from fewlabel.learn.problem import Problem

FEWEST_FOR_TSNE = 30


def lay_out(vectors: Floats) -> Floats:
    """t-SNE of the points that `auto` sees, scaled into the unit square. No label shapes it."""
    from sklearn.manifold import TSNE

    problem = Problem(vectors, np.full(len(vectors), UNLABELLED), np.random.default_rng(0))
    points = np.pad(Geometry.of(problem, fingerprint(vectors)).points[:, :50], ((0, 0), (0, 2)))
    if len(np.unique(points, axis=0)) >= FEWEST_FOR_TSNE:
        points = TSNE(perplexity=min(30, len(points) / 4), max_iter=400, angle=0.7, random_state=0).fit_transform(
            points
        )
    places = points[:, :2] - (points[:, :2].min(axis=0) + points[:, :2].max(axis=0)) / 2
    return 0.5 + places / np.maximum(np.ptp(places, axis=0), 1e-9)
