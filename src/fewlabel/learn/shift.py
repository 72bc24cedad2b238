"""Noticing that the labelled rows come from another source than the rest."""

import numpy as np

from fewlabel.core.arrays import UNLABELLED, Integers, Mask, is_unit_length, nearest, one_hot, sample_rows, unit
from fewlabel.core.working import Rows

FEWEST_ROWS = 20
MOST_ROWS = 2000
NOTICEABLE = 0.75
ADVICE = "If the labels come from another source, label some of these items too, or try the methods mmt and dann."


def separability(vectors: Rows, codes: Integers, usable: Mask) -> float:
    """The chance that a labelled row lies further than another row along the difference of their means (an AUC).

    Each row is taken relative to its class's centre in the pool, as picks need not have the pool's class shares. A
    labelled row is left out of the mean that it is measured against.
    """
    rng = np.random.default_rng(0)
    known, rest = (np.flatnonzero(usable & mask) for mask in (codes != UNLABELLED, codes == UNLABELLED))
    known, rest = (rows[sample_rows(len(rows), MOST_ROWS, rng)] for rows in (known, rest))
    ours, theirs = vectors[known], vectors[rest]
    spherical, centre = is_unit_length(theirs), theirs.mean(axis=0)
    ours, theirs = (unit(each - centre) if spherical else each - centre for each in (ours, theirs))
    given = np.unique(codes[known], return_inverse=True)[1]
    members = one_hot(given, given.max() + 1)
    guessed = nearest(theirs, members.T @ ours / members.sum(axis=0)[:, None])[0]
    # The centres come from one half, and the other is measured: their error then weighs on both sides alike.
    members = one_hot(guessed[::2], given.max() + 1)
    centres = members.T @ theirs[::2] / np.maximum(members.sum(axis=0), 1)[:, None]
    ours, theirs = ours - centres[given], (theirs - centres[guessed])[1::2]
    total = ours.sum(axis=0)
    left_out, others = np.einsum("ij,ij->i", ours, total - ours) / (len(ours) - 1), np.sort(theirs @ total / len(ours))
    ranks = np.searchsorted(others, left_out, "left") + np.searchsorted(others, left_out, "right")
    return float(ranks.mean() / (2 * len(others)))


def describe_shift(vectors: Rows, codes: Integers, usable: Mask) -> str | None:
    """A sentence, if the difference is noticeable by two standard errors."""
    fewer = min(int((usable & (codes != UNLABELLED)).sum()), int((usable & (codes == UNLABELLED)).sum()))
    if fewer < FEWEST_ROWS or (found := separability(vectors, codes, usable)) < NOTICEABLE + 0.5 / fewer**0.5:
        return None
    return f"The labelled items look different from the rest (told apart with an AUC of {found:.2f}). {ADVICE}"
