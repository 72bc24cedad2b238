"""Numba, as all the inner loops use it: without the GIL, and compiled once for each installation."""

from numba import njit

compiled = njit(nogil=True, cache=True, fastmath={"nnan", "nsz", "contract"})
