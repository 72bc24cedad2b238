"""The compiled inner loops of `kernels` and `int8`. Each visits a row once, where torch would several times."""

from typing import Any

import numpy as np

from fewlabel.core.arrays import Floats, Integers
from fewlabel.core.compiling import compiled

ZERO_POINT, LEVELS = 128, 127
TO_THE_FRACTION = tuple(map(np.float32, (0.0790, 0.2250, 0.6960)))  # 2^x = a x³ + b x² + c x + 1, within 0.02%
UNIT = np.float32(2**21)  # sums of whole numbers are the same in any order; a row of 1,000 fits in 32 bits


@compiled
def quantised(rows: Integers, means: Floats, factors: Floats) -> tuple[Integers, Integers]:
    """Each (row - means) x factors as bytes around the zero point, and the size of its step.

    The rows and the steps are the bits of float32s or of bfloat16s.
    """
    codes, steps = np.empty(rows.shape, np.uint8), np.empty((len(rows), 1), rows.dtype)
    shift, values = 32 - 8 * rows.itemsize, np.empty(rows.shape[1], np.float32)
    for at in range(len(rows)):
        row, line, largest = rows[at], codes[at], np.int32(0)
        for column in range(len(row)):
            values[column] = value = np.float32((_as_float(row[column] << shift) - means[column]) * factors[column])
            # Without their signs, floats are in the order of their bits.
            largest = max(largest, np.int32(value.view(np.int32) & 0x7FFFFFFF))
        step = np.float32(max(float(_as_float(largest)) / LEVELS, 1e-30))
        steps[at, 0] = (step.view(np.int32) >> shift) + 1  # rounded up, so that every code fits
        factor = np.float32(1) / _as_float(steps[at, 0] << shift)
        for column in range(len(row)):
            line[column] = np.int32(values[column] * factor + np.float32(ZERO_POINT + 0.5))
    return codes, steps


@compiled
def exponentiate(rows: Integers) -> Floats:
    """exp(x - the row's largest), in place on the bits of bfloat16s. Returns each row's sum."""
    totals = np.empty(len(rows), np.float32)
    a, b, c = TO_THE_FRACTION
    for at in range(len(rows)):
        row, highest, total = rows[at], np.int16(-(2**15)), np.int32(0)
        for column in range(len(row)):
            highest = max(highest, _in_order(row[column]))
        largest = _as_float(_in_order(highest) << 16)
        for column in range(len(row)):
            power = max((_as_float(row[column] << 16) - largest) * np.float32(1.442695), np.float32(-100))
            whole = np.floor(power)
            x = power - whole
            value = (((a * x + b) * x + c) * x + np.float32(1)) * _as_float((np.int32(whole) + 127) << 23)
            row[column] = (np.float32(value).view(np.int32) + 0x8000) >> 16
            total = np.int32(total + np.int32(value * UNIT))
        totals[at] = total / UNIT
    return totals


@compiled
def _as_float(bits: Any) -> np.float32:
    return np.int32(bits).view(np.float32)


@compiled
def _in_order(bits: np.int16) -> np.int16:
    """Turns a float's bits into an integer that sorts as the float does, and back."""
    return np.int16(bits ^ ((bits >> 15) & 0x7FFF))
