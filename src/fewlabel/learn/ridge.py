"""Kernel ridge regression from the labelled rows to the whole pool."""

import numpy as np

from fewlabel.core.arrays import Floats, Integers, by_rows, sample_rows, squared_lengths
from fewlabel.learn.geometry import Geometry

MOST_CENTRES = 1500  # with more labels than this, the kernel is expanded on a sample of them (Nyström)
VIEW_WEIGHTS = (1.0, 0.7)  # of the stretched and the smoothed points
LINEAR_WEIGHT = 1.2
INTERCEPT = 0.4
NOISES = (0.25, 1.0, 4.0, 16.0)
LABELS_TO_JUDGE_NOISE = 50


def kernel(geometry: Geometry, centres: Integers) -> Floats:
    """Linear plus Gaussian, on the stretched and on the smoothed points."""

    def part(rows: Integers) -> Floats:
        total = np.full((len(rows), len(centres)), INTERCEPT, np.float32)
        for weight, points in zip(VIEW_WEIGHTS, geometry.for_learning, strict=True):
            products = points[rows] @ points[centres].T
            distances = squared_lengths(points[rows])[:, None] + squared_lengths(points[centres]) - 2 * products
            total += weight * (LINEAR_WEIGHT * products + np.exp(-distances))
        return total

    return by_rows(part, np.arange(len(geometry.points)))


class Ridge:
    """Factored once, so that any targets, and their leave-one-out predictions, cost a matrix product."""

    def __init__(self, geometry: Geometry, rows: Integers, labels: Floats) -> None:
        centres = rows[sample_rows(len(rows), MOST_CENTRES, np.random.default_rng(0))]
        self._kernel = kernel(geometry, centres)
        values, directions = np.linalg.eigh(self._kernel[centres])
        kept = values > values[-1] * 1e-5
        self._to_centres, self._strengths = directions[:, kept] / np.sqrt(values[kept]), values[kept]
        self._features = _product(self._kernel[rows], self._to_centres)
        if len(centres) < len(rows):  # the features are orthogonal over the centres, but not yet over all the rows
            strengths, turn = np.linalg.eigh(self._features.T @ self._features)
            self._to_centres, self._features = self._to_centres @ turn, _product(self._features, turn)
            self._strengths = np.maximum(strengths, 0)

        positive = labels > 0
        self.testable = (
            positive.sum(axis=0)[positive.argmax(axis=1)] > 1
        )  # a class's only example cannot be told from the others
        self.noise = NOISES[0]
        if self.testable.sum() >= LABELS_TO_JUDGE_NOISE:
            self.noise = min(
                NOISES, key=lambda noise: np.square(self.left_out(labels, noise) - labels)[self.testable].sum()
            )

    def __call__(self, targets: Floats) -> Floats:
        return _product(self._kernel, self._to_centres @ self._coefficients(targets, self.noise))

    def left_out(self, targets: Floats, noise: float | None = None) -> Floats:
        """What each labelled row would get if it had no label."""
        noise = noise or self.noise
        leverage = (np.square(self._features) @ (1 / (self._strengths + noise)))[:, None]
        return (_product(self._features, self._coefficients(targets, noise)) - leverage * targets) / (1 - leverage)

    def _coefficients(self, targets: Floats, noise: float) -> Floats:
        return self._features.T @ targets / (self._strengths + noise)[:, None]


def _product(tall: Floats, other: Floats) -> Floats:
    return by_rows(lambda rows: rows @ other, tall)
