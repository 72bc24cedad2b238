"""A pool as the default methods see it: its main axes and its neighbour graph."""

from functools import cached_property

import numpy as np
from scipy import sparse

from fewlabel.core.arrays import Floats, Integers, spread, unit
from fewlabel.core.graph import closeness, links, own_neighbours
from fewlabel.core.memo import remembered
from fewlabel.core.records import fingerprint
from fewlabel.core.space import Space, View, find_views
from fewlabel.core.threads import in_parallel
from fewlabel.learn.problem import Problem
from fewlabel.learn.views import view_shares

NEIGHBOURS = 10
ROWS_PER_NEIGHBOUR = 30  # in a small pool, ten neighbours would reach into other classes
SMOOTHED_AXES = 128
TYPICAL_AXES = 96
BAND = 32  # axes that are smoothed together, in a core's cache


class Geometry:
    @classmethod
    def of(cls, problem: Problem, key: str, earlier: "Geometry | None" = None) -> "Geometry":
        """`key` names the vectors. Earlier work on them is used again, unless the labels weigh the views otherwise."""
        vectors = problem.vectors
        views = earlier.space.views if earlier else [View.fit(vectors, columns) for columns in find_views(vectors)]
        shares = view_shares(problem, views)
        if earlier and np.array_equal(shares, earlier.shares):
            return earlier
        return cls(vectors, views, shares, fingerprint([key, shares]), "wide-" * problem.is_wide)

    def __init__(self, vectors: Floats, views: list[View], shares: Floats, key: str, kind: str) -> None:
        self.space, self.shares = remembered(f"{kind}space", key, lambda: Space.fit(vectors, views, shares)), shares
        self.points = self.space(vectors)
        self.degree = int(np.clip(len(vectors) // ROWS_PER_NEIGHBOUR, 2, NEIGHBOURS))
        self.neighbours: Integers
        self.neighbours, self.distances = remembered(
            f"{kind}neighbours", f"{key} {self.degree}", lambda: own_neighbours(self.points, self.degree + 1)
        )
        others = slice(1 if len(vectors) > 1 else 0, None)  # each row is its own nearest
        weights = links(self.neighbours[:, others], closeness(self.distances[:, others]), len(vectors))
        weights = weights + weights.T
        self.walk = (sparse.diags_array(1 / weights.sum(axis=1)) @ weights).tocsr()
        """Multiplying by it replaces each row by the mean of its neighbours."""

    def smoothed(self, steps: int) -> Floats:
        """The points averaged over the graph, which draws each cluster together."""

        def walked(columns: Floats) -> Floats:
            for _ in range(steps):
                columns = self.walk @ columns
            return columns

        points = self.points[:, :SMOOTHED_AXES]
        bands = np.hsplit(points, range(BAND, points.shape[1], BAND))
        return self._standard(np.hstack(list(in_parallel(walked, bands))))

    @cached_property
    def for_learning(self) -> tuple[Floats, Floats]:
        """The points with their main axes stretched, as classes tend to lie along those; and the points smoothed."""
        variances = self.space.variances
        return self._standard(self.points * np.sqrt(variances + variances.mean() / 10)), self.smoothed(16)

    @cached_property
    def for_picking(self) -> tuple[Floats, Floats]:
        """Points for measuring coverage, and points for judging which row is typical."""
        typical = self.for_learning[0][:, :TYPICAL_AXES]
        return np.hstack([self.smoothed(2), typical]) / np.float32(2**0.5), typical

    def _standard(self, points: Floats) -> Floats:
        centred = points - points.mean(axis=0)
        return unit(centred) if self.space.spherical else centred / spread(centred)
