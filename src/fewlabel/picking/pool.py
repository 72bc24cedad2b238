"""What every selector is given."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from fewlabel.core.arrays import Floats, Integers


@dataclass(frozen=True)
class Pool:
    vectors: Floats
    weights: Floats  # how many items each row stands for
    candidates: Integers  # the rows that may be picked
    labelled: Integers  # the rows that count as covered: labelled, or handed out already
    classes: int  # known so far
    rng: np.random.Generator
    probabilities: Callable[[], Floats | None]  # the current model's, computed on demand; None under two classes
    geometry: Callable[[], tuple[Floats, Floats]]  # the default method's points for coverage and for typicality

    def clusters(self, count: int) -> Integers:
        """Each row's k-means cluster."""
        from sklearn.cluster import KMeans

        count = min(count, len(np.unique(self.vectors, axis=0)))
        kmeans = KMeans(count, n_init=1, random_state=int(self.rng.integers(2**31)))
        return kmeans.fit_predict(self.vectors, sample_weight=self.weights)
