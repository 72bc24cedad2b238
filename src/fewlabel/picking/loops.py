"""The compiled inner loops of `tiles`. They sum in float64 so that gains do not drift."""

import numpy as np

from fewlabel.core.arrays import Floats, Integers
from fewlabel.core.compiling import compiled


@compiled
def tally(entries: Floats, weights: Floats, old: Floats, new: Floats) -> tuple[Floats, Integers]:
    """Each column's gain at the old and the new coverage, and how many entries of each row exceed the new."""
    sums = np.zeros((2, entries.shape[1]))
    before, after = sums[0], sums[1]
    lengths = np.empty(len(entries), np.int64)
    for row in range(len(entries)):
        line, weight, low, high = entries[row], weights[row], np.float64(old[row]), np.float64(new[row])
        length = np.int64(0)
        for column in range(len(line)):
            value = np.float64(line[column])
            before[column] += weight * max(value - low, 0.0)
            after[column] += weight * max(value - high, 0.0)
            length += value > high
        lengths[row] = length
    return sums, lengths


@compiled
def keep_entries(entries: Floats, floors: Floats, starts: Integers, places: Integers, values: Floats) -> None:
    for row in range(len(entries)):
        if starts[row] >= 0:
            line, floor, end = entries[row], floors[row], np.uint64(starts[row])
            for column in range(len(line)):  # always write, and move on only past a keeper: no branch to mispredict
                value = line[column]
                places[end], values[end] = column, value
                end += np.uint64(value > floor)


@compiled
def transposed(entries: Floats) -> Floats:
    """In bands of 16 rows, so that each line of the cache is written whole."""
    mirror = np.empty((entries.shape[1], entries.shape[0]), entries.dtype)
    for first in range(0, len(entries), 16):
        band = entries[first : first + 16]
        for column in range(entries.shape[1]):
            line = mirror[column, first : first + 16]
            for row in range(len(band)):
                line[row] = band[row, column]
    return mirror


@compiled
def lower_gains(
    gains: Floats,
    rows: Integers,
    strips: Integers,
    width: int,
    weights: Floats,
    old: Floats,
    new: Floats,
    starts: Integers,
    lengths: Integers,
    places: Integers,
    values: Floats,
) -> None:
    """Take each row's rise in coverage off the gains of its kept entries, and drop those that it has passed."""
    for strip in strips:
        strip_gains = gains[strip * width :]
        for row in rows:
            if starts[strip, row] >= 0:
                weight, low, high = weights[row], np.float64(old[row]), new[row]
                start = end = np.uint64(starts[strip, row])
                for entry in range(start, start + np.uint64(lengths[strip, row])):
                    place, value = places[entry], values[entry]
                    strip_gains[place] -= weight * (min(value, high) - low)
                    places[end], values[end] = place, value
                    end += np.uint64(value > high)
                lengths[strip, row] = end - start
