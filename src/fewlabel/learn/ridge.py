"""Kernel ridge regression from the labelled rows to the whole pool."""

import numpy as np

from fewlabel.core.arrays import Floats, Integers, squared_lengths
from fewlabel.learn.geometry import Geometry

MOST_CENTRES = 1500  # with more labels than this, the kernel is expanded on a sample of them (Nyström)
VIEW_WEIGHTS = (1.0, 0.7)  # of the stretched and the smoothed points
LINEAR_WEIGHT = 1.2
INTERCEPT = 0.4
NOISES = (0.25, 1.0, 4.0, 16.0)
LABELS_TO_JUDGE_NOISE = 50


def kernel(geometry: Geometry, centres: Integers) -> Floats:
    """Linear plus Gaussian, on the stretched and on the smoothed points."""
    total = np.full((len(geometry.points), len(centres)), INTERCEPT, np.float32)
    for weight, points in zip(VIEW_WEIGHTS, geometry.for_learning, strict=True):
        products, lengths = points @ points[centres].T, squared_lengths(points)
        total += weight * LINEAR_WEIGHT * products
        products *= 2
        products -= lengths[:, None]
        products -= lengths[centres] - np.float32(np.log(weight))
        total += np.exp(products, out=products)
    return total


class Ridge:
    """Factored once, so that any targets, and their leave-one-out predictions, cost a matrix product."""

    def __init__(self, geometry: Geometry, rows: Integers, labels: Floats, rng: np.random.Generator) -> None:
        centres = rows if len(rows) <= MOST_CENTRES else rng.choice(rows, MOST_CENTRES, replace=False)
        self._kernel = kernel(geometry, centres)
        values, directions = np.linalg.eigh(self._kernel[centres].astype(np.float64))
        kept = values > values[-1] * 1e-6
        self._to_centres, self._strengths = directions[:, kept] / np.sqrt(values[kept]), values[kept]
        self._features = self._kernel[rows] @ self._to_centres
        if len(centres) < len(rows):  # the features are orthogonal over the centres, but not yet over all the rows
            self._strengths, turn = np.linalg.eigh(self._features.T @ self._features)
            self._to_centres, self._features = self._to_centres @ turn, self._features @ turn

        positive = labels > 0
        self.testable = positive @ positive.sum(axis=0) > 1  # a class's only example cannot be told from the others
        self.noise = NOISES[0]
        if self.testable.sum() >= LABELS_TO_JUDGE_NOISE:
            self.noise = min(
                NOISES, key=lambda noise: np.square(self.left_out(labels, noise) - labels)[self.testable].sum()
            )

    def __call__(self, targets: Floats) -> Floats:
        return self._kernel @ (self._to_centres @ self._coefficients(targets, self.noise)).astype(np.float32)

    def left_out(self, targets: Floats, noise: float | None = None) -> Floats:
        """What each labelled row would get if it had no label."""
        noise = noise or self.noise
        leverage = (np.square(self._features) @ (1 / (self._strengths + noise)))[:, None]
        return (self._features @ self._coefficients(targets, noise) - leverage * targets) / (1 - leverage)

    def _coefficients(self, targets: Floats, noise: float) -> Floats:
        return self._features.T @ targets / (self._strengths + noise)[:, None]
