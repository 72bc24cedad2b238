"""Functions of the share of the run that is done: ramps for loss terms, and courses for the learning rate."""

import math
from collections.abc import Callable

Schedule = Callable[[float], float]

WARM_UP = 0.03


def constant(progress: float) -> float:
    return 1.0


def gaussian_ramp(length: float) -> Schedule:
    """exp(-5 (1 - t)²) as t goes from 0 to 1 (Laine and Aila 2016)."""
    return lambda progress: math.exp(-5 * (1 - progress / length) ** 2) if progress < length else 1.0


def linear_ramp(length: float, start: float = 0.0) -> Schedule:
    return lambda progress: 1.0 if progress >= start + length else max(progress - start, 0) / (length or 1)


def after(start: float) -> Schedule:
    return lambda progress: float(progress >= start)


def before(end: float) -> Schedule:
    return lambda progress: float(progress < end)


def cosine(progress: float) -> float:
    """A short warm-up, then half a cosine down to 0: the last step's weights are the ones kept."""
    return min(0.1 + progress / WARM_UP, 1) * (1 + math.cos(math.pi * progress)) / 2


def shallow_cosine(progress: float) -> float:
    """cos(7πr / 16), which FixMatch and its heirs use with SGD."""
    return math.cos(7 * math.pi * progress / 16)
