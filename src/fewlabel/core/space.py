"""The space that the default methods work in: centred, balanced between encoders, and reduced to its main axes."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from fewlabel.core.arrays import Floats, by_rows, is_unit_length, spread, unit
from fewlabel.core.records import storable

MOST_AXES = 256
NARROWEST_VIEW = 96
AXES_SAMPLE = 5000


def find_views(vectors: Floats) -> list[slice]:
    """The blocks of columns that were each scaled to a fixed length before being joined, and any rest after them."""
    some = vectors[:: max(len(vectors) // 200, 1)]
    some = some[some.any(axis=1)]
    edges, width = [0], vectors.shape[1]
    if len(some) >= 3:
        # Up to the end of such a block, every row has the same squared length.
        lengths = np.cumsum(np.square(some, dtype=np.float64), axis=1)
        low, high = np.quantile(lengths, [0.1, 0.9], axis=0)
        scatter = (high - low) / np.maximum(high, 1e-30) + (high == 0)
        for column in np.flatnonzero(scatter < 2e-6):
            grown = high[column] > 1.001 * high[edges[-1] - 1] if len(edges) > 1 else True
            if column + 1 - edges[-1] >= NARROWEST_VIEW and grown and some[:, column + 1 :].any():
                edges.append(int(column) + 1)
    return [slice(start, stop) for start, stop in pairwise([*edges, width])]


@storable
@dataclass(frozen=True)
class View:
    """One block of columns, centred. An encoder's vectors then get length 1; other numbers, a spread of 1."""

    start: int
    centre: Floats
    scale: float | None

    @classmethod
    def fit(cls, vectors: Floats, columns: slice) -> "View":
        block = vectors[:, columns]
        length = float(np.linalg.norm(block[:100], axis=1).max()) or 1.0
        return cls(columns.start, block.mean(axis=0), None if is_unit_length(block / length) else spread(block))

    def __call__(self, vectors: Floats) -> Floats:
        centred = vectors[:, self.start : self.start + len(self.centre)] - self.centre
        return unit(centred) if self.scale is None else centred / self.scale


@storable
@dataclass(frozen=True)
class Space:
    """The principal axes of the views joined, each view holding its share of the variance."""

    views: list[View]
    axes: Floats
    variances: Floats

    @classmethod
    def fit(cls, vectors: Floats, views: list[View], shares: Floats) -> "Space":
        weights = np.repeat(np.sqrt(shares), [len(view.centre) for view in views]).astype(np.float32)
        some = vectors[:: -(-len(vectors) // AXES_SAMPLE)]
        variances, axes = principal_axes(np.hstack([view(some) for view in views]) * weights, MOST_AXES)
        return cls(views, axes * weights[:, None], variances / np.float32(len(some)))

    def __call__(self, vectors: Floats) -> Floats:
        return by_rows(lambda rows: np.hstack([view(rows) for view in self.views]) @ self.axes, vectors)

    @property
    def spherical(self) -> bool:
        return all(view.scale is None for view in self.views)


def principal_axes(matrix: Floats, count: int) -> tuple[Floats, Floats]:
    """The largest eigenvalues of MᵀM and their eigenvectors. M may be sparse."""
    width = matrix.shape[1]
    gram = matrix.T @ matrix if isinstance(matrix, np.ndarray) and width <= 2048 else None

    def pushed(basis: Floats) -> Floats:
        return matrix.T @ (matrix @ basis) if gram is None else gram @ basis

    if width <= 2 * count:
        basis = np.eye(width, dtype=np.float32)
    else:  # subspace iteration: cheaper than all the eigenvectors
        basis = np.random.default_rng(0).standard_normal((width, count + count // 4), np.float32)
        for _ in range(3):
            basis = _orthonormal(pushed(basis))
    values, directions = np.linalg.eigh(basis.T @ pushed(basis))
    return np.maximum(values[::-1][:count], 0), basis @ directions[:, ::-1][:, :count]


def _orthonormal(columns: Floats) -> Floats:
    precise = columns.astype(np.float64)
    values, directions = np.linalg.eigh(precise.T @ precise)
    kept = values >= values[-1] * 1e-12
    return (precise @ (directions[:, kept] / np.sqrt(values[kept] + 1e-300))).astype(np.float32)
