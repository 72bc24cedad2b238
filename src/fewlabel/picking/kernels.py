"""How much one point covers another."""

from collections.abc import Callable

from fewlabel.core.arrays import Floats
from fewlabel.core.gpu import library_of

Kernel = Callable[[Floats], Floats]
"""From minus the squared distances to values in [0, 1]. It may overwrite its argument, which may be a tensor."""


def gaussian(sigma: float) -> Kernel:
    scale = float(min(0.5 / sigma / sigma, 1e30))

    def kernel(closeness: Floats) -> Floats:
        library = library_of(closeness)
        library.abs(closeness, out=closeness)  # rounding may have made a distance slightly negative
        closeness *= -scale
        return library.exp(closeness, out=closeness)

    return kernel


def ball(delta: float) -> Kernel:
    return lambda closeness: library_of(closeness).greater(closeness, -delta * delta, out=closeness)
