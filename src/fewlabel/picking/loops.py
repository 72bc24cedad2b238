"""The compiled inner loops of `coverage`. They release the GIL, and sum in float64 so that gains do not drift."""

import numpy as np
from numba import njit

from fewlabel.core.arrays import Floats, Integers

compiled = njit(nogil=True, cache=True, fastmath={"nnan", "nsz", "contract"})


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
def keep_entries(entries: Floats, floors: Floats, starts: Integers, columns: Integers, values: Floats) -> None:
    for row in range(len(entries)):
        if starts[row] >= 0:
            line, floor, end = entries[row], floors[row], np.uint64(starts[row])
            for column in range(len(line)):  # always write, and move on only past a keeper: no branch to mispredict
                value = line[column]
                columns[end], values[end] = column, value
                end += np.uint64(value > floor)


@compiled
def lower_gains(
    gains: Floats,
    rows: Integers,
    weights: Floats,
    old: Floats,
    new: Floats,
    starts: Integers,
    lengths: Integers,
    columns: Integers,
    values: Floats,
) -> None:
    """Take each row's rise in coverage off the gains, and drop the entries that it has passed."""
    for row in rows:
        weight, low, high = weights[row], np.float64(old[row]), new[row]
        start = end = np.uint64(starts[row])
        for entry in range(start, start + np.uint64(lengths[row])):
            column, value = columns[entry], values[entry]
            gains[column] -= weight * (min(value, high) - low)
            columns[end], values[end] = column, value
            end += np.uint64(value > high)
        lengths[row] = end - start
