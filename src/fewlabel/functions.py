"""The plain functions: `embed`, `select`, `coverage` and `perturb`."""

from numbers import Integral
from typing import Any

import numpy as np

from fewlabel.core.arrays import UNLABELLED, Floats, Integers, Seed, keep_labels
from fewlabel.core.errors import InputError
from fewlabel.data.labels import encode_labels
from fewlabel.encode.inputs import EncoderNames, Inputs
from fewlabel.picking.herding import pool_coverage
from fewlabel.selection import choose_rows


def embed(items: Any, encoder: EncoderNames = None) -> Floats:
    """Texts, images or a data frame as a float32 array with one row an item.

    `encoder` is a Hugging Face model's name or folder, or a list of them; by default it is chosen from the items.
    The scaling of a table's cells, and the n-grams of text other than English, are fitted to these items: to
    predict new ones, give `Classifier` the raw items, or embed both sets in one call.

    >>> embed(["Where is my card?", "My card has not come"], "intfloat/e5-small-v2").shape
    (2, 384)
    """
    return Inputs(items, encoder).vectors


def select(
    X: Any,
    n: int,
    y: Any = None,
    method: str = "auto",
    random_state: Seed = 0,
    *,
    exact: bool = False,
    encoder: EncoderNames = None,
    **settings: Any,
) -> Integers:
    """The positions of the `n` rows most worth labelling, best first; fewer only if fewer are unlabelled.

    X holds vectors or raw items. In `y` an unlabelled row is None, NaN or -1. `settings` are the method's own, such
    as `sigma`. Duplicates come last. A pool of over 50,000 rows (20,000 for "auto") is sampled unless `exact`.

    >>> select([[0.0], [0.1], [0.2], [5.0], [5.1], [5.2]], 1, y=["a", None, None, None, None, None])
    array([4])
    """
    if not isinstance(n, Integral) or n < 0:
        raise InputError(f"n must be a whole number from 0 up, not {n!r}.")
    items = Inputs(X, encoder)
    classes, codes = keep_labels(*encode_labels(y, len(items.vectors)), items.readable)
    names = items.name_vectors(classes)
    picks = choose_rows(
        items.vectors, n, codes, method, settings, random_state, usable=items.readable, name_vectors=names, exact=exact
    )
    duplicates = np.setdiff1d(np.flatnonzero(items.readable & (codes == UNLABELLED)), picks) if len(picks) < n else []
    return np.append(picks, duplicates[: n - len(picks)]).astype(np.int64)


def coverage(X: Any, rows: Any, sigma: float | None = None) -> float:
    """The pool's mean Gaussian similarity to its nearest of `rows` (positions or a mask), from 0 to 1.

    It is what MaxHerding maximises. It compares sets of picks; it is not an accuracy.
    """
    vectors = Inputs(X).vectors
    return pool_coverage(vectors, vectors[rows if np.size(rows) else slice(0)], sigma)


def perturb(items: Any, how: str, random_state: Seed = 0) -> Any:
    """A perturbed copy of each item. Statistics such as word frequencies are taken from these items.

    `how` names a perturbation, or several, with any settings: "tfidf:rate=0.3+word-dropout". Texts come back as a
    list, images as a list of Pillow images, vectors as an array, and a data frame as one of its own kind.

    >>> perturb(["one two three four"], "word-masking:rate=1")
    ['[MASK] [MASK] [MASK] [MASK]']
    """
    from fewlabel.augment.objects import perturb_objects

    return perturb_objects(items, how, np.random.default_rng(random_state))
