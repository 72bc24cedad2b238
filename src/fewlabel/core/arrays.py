"""Array types, and the few operations on vectors that picking and learning share."""

from collections.abc import Callable, Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fewlabel.core.errors import InputError
from fewlabel.core.threads import in_parallel

Floats = NDArray[np.floating[Any]]
Integers = NDArray[np.integer[Any]]
Mask = NDArray[np.bool_]
Seed = int | np.random.Generator | None

UNLABELLED = -1
BLOCK_ENTRIES = 4_000_000  # 16 MB of float32: large enough for BLAS, small enough for the processor's cache
LARGEST_VALUE = 1e15  # squared distances must fit in float32


def as_vectors(values: Any, source: str = "X") -> Floats:
    """A float32 matrix of finite numbers; a memory-mapped one is not copied."""
    with np.errstate(over="ignore"):
        vectors = np.asarray(values, dtype=np.float32)
    if vectors.ndim != 2 or vectors.shape[1] == 0:
        raise InputError(f"{source} has shape {vectors.shape}; give one row of numbers for each item.")
    for rows in blocks(*vectors.shape):
        sound = (np.abs(vectors[rows]) <= LARGEST_VALUE).all(axis=1)
        if not sound.all():
            raise InputError(
                f"{source}, row {rows.start + int(sound.argmin())} (from 0): holds NaN, infinity or a value over "
                f"{LARGEST_VALUE:g}; fill it in or drop the row."
            )
    return vectors


def blocks(rows: int, width: int) -> list[slice]:
    """Slices of `rows`, each small enough to hold `width` numbers a row."""
    step = max(BLOCK_ENTRIES // max(width, 1), 256)
    return [slice(start, min(start + step, rows)) for start in range(0, rows, step)]


def by_rows(work: Callable[[Any], Any], matrix: Any) -> Any:
    """`work(matrix)`, for work that treats each row alone, on every core."""
    pieces = np.array_split(matrix, max(len(matrix) // 1024, 1))
    return np.concatenate(list(in_parallel(work, pieces)))


def squared_lengths(vectors: Floats) -> Floats:
    return np.einsum("ij,ij->i", vectors, vectors)


def unit(vectors: Floats) -> Floats:
    """Rows at length 1; a zero row stays zero."""
    return vectors / np.maximum(np.sqrt(squared_lengths(vectors)), 1e-20)[:, None]


def is_unit_length(vectors: Floats) -> bool:
    """As an encoder's vectors are, to half precision. An item with nothing to encode has a zero vector."""
    lengths = squared_lengths(vectors)
    return vectors.shape[1] > 2 and bool(((np.abs(lengths - 1) < 0.04) | (lengths == 0)).all())


def spread(vectors: Floats) -> float:
    """The root mean squared distance from the centre; 1 if the rows are all alike."""
    return float(np.sqrt(squared_lengths(vectors - vectors.mean(axis=0)).mean(dtype=np.float64))) or 1.0


def squared_distances(rows: Floats, others: Floats) -> Floats:
    distances = (-2 * rows) @ others.T
    distances += squared_lengths(rows)[:, None]
    distances += squared_lengths(others)
    return np.maximum(distances, 0, out=distances)


def nearest(rows: Any, others: Floats) -> tuple[Integers, Floats]:
    """For each row, the position of the closest of `others` and the squared distance to it."""
    centre = others.mean(axis=0)  # float32 loses small distances between vectors far from the origin
    centred = others - centre

    def search(block: slice) -> tuple[Integers, Floats]:
        distances = squared_distances(rows[block] - centre, centred)
        return distances.argmin(axis=1), distances.min(axis=1)

    return joined_searches(in_parallel(search, blocks(len(rows), max(others.shape))))


def joined_searches(found: Iterable[tuple[Integers, Floats]]) -> tuple[Integers, Floats]:
    """The positions and the distances that were found for consecutive blocks of rows."""
    positions, distances = zip(*found, strict=True)
    return np.concatenate(positions), np.concatenate(distances)


def softmax(scores: Floats) -> Floats:
    raised = np.exp(scores - scores.max(axis=-1, keepdims=True))
    return raised / raised.sum(axis=-1, keepdims=True)


def one_hot(codes: Integers, classes: int) -> Floats:
    """An unlabelled row is all zeros."""
    return (codes[:, None] == np.arange(classes)).astype(np.float32)


def sample_rows(rows: int, most: int, rng: np.random.Generator) -> Integers:
    """Every position if there are at most `most`, else a sorted random sample of that many."""
    return np.arange(rows) if rows <= most else np.sort(rng.choice(rows, most, replace=False))


def keep_labels(classes: np.ndarray, codes: Integers, kept: Mask) -> tuple[np.ndarray, Integers]:
    """Keep the labels of the `kept` rows alone, and renumber so that every class left has one."""
    labelled = kept & (codes != UNLABELLED)
    present, positions = np.unique(codes[labelled], return_inverse=True)
    renumbered = np.full(len(codes), UNLABELLED)
    renumbered[labelled] = positions
    return classes[present], renumbered
