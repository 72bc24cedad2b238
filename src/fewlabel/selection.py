"""Choosing rows to label by a named method: what every selector needs done before and after it."""

from collections.abc import Mapping
from dataclasses import replace
from functools import cache, partial
from typing import Any

import numpy as np

from fewlabel import catalog
from fewlabel.core.arrays import UNLABELLED, Floats, Integers, Mask, Seed
from fewlabel.core.messages import log
from fewlabel.core.threads import plain_blas
from fewlabel.core.working import Rows, WorkingSet
from fewlabel.learn.problem import MOST_UNLABELLED, Problem
from fewlabel.learn.study import Study
from fewlabel.picking.baselines import coreset
from fewlabel.picking.herding import maxherding, maxherding_kernel
from fewlabel.picking.pool import Pool
from fewlabel.picking.refining import WholePool

MOST_EXACT = 50_000
GUEST_WEIGHT = 1e-6  # not 0, so that no group of rows is weightless


def sample_size(method: str, count: int) -> int:
    return max(MOST_UNLABELLED if method == "auto" else MOST_EXACT, 4 * count)


@plain_blas
def choose_rows(
    vectors: Rows,
    count: int,
    codes: Integers,
    method: str = "auto",
    settings: Mapping[str, Any] | None = None,
    seed: Seed = 0,
    *,
    usable: Mask | None = None,
    seen: Mask | None = None,
    barred: Mask | None = None,
    guests: Mask | None = None,
    name_vectors: Floats | None = None,
    exact: bool = False,
) -> Integers:
    """Up to `count` rows, best first: no labelled row, and no duplicate of a labelled or chosen one.

    `seen` rows (skipped, or waiting for an answer) count as covered, like labelled ones. `barred` rows are part of
    the pool but are not chosen. Rows that are not `usable` are not part of it. `guests` may be chosen, but need no
    covering.
    """
    chosen = catalog.find("pick", method)
    select = chosen.with_settings(settings or {})
    nothing = np.zeros(len(vectors), bool)
    usable, barred = ~nothing if usable is None else usable, nothing if barred is None else barred
    covered = (codes != UNLABELLED) | (nothing if seen is None else seen & usable)
    if count == 0 or not (usable & ~covered & ~barred).any():
        return np.empty(0, np.int64)

    rng = np.random.default_rng(seed)
    most = len(vectors) if exact else sample_size(chosen.name, count)
    guests = nothing if guests is None else guests
    working = WorkingSet.of(vectors, usable, covered | guests, most, rng, shunned=barred)
    if working.sampled:
        log.info(f"The pool is large, so picking works on a random sample of {most:,} items.")
    candidates = np.flatnonzero(~(covered | barred)[working.rows])
    count = min(count, len(candidates))
    if count == 0:
        return np.empty(0, np.int64)

    problem = Problem(working.vectors, codes[working.rows], rng, name_vectors)
    study = cache(partial(Study.of, problem))
    pool = Pool(
        working.vectors,
        working.weights - (1 - GUEST_WEIGHT) * (guests[working.rows] & (working.weights > 0)),
        candidates,
        labelled=np.flatnonzero(covered[working.rows]),
        classes=problem.classes,
        rng=rng,
        probabilities=lambda: study().probabilities if problem.classes > 1 else None,
        geometry=lambda: study().geometry.for_picking,
    )
    picks = select(pool, count)
    if len(picks) < count:  # everything is covered already, as happens to ProbCover
        rest = replace(pool, candidates=np.setdiff1d(candidates, picks), labelled=np.union1d(pool.labelled, picks))
        picks = np.concatenate([picks, coreset(rest, count - len(picks))])
    if working.sampled and chosen.function is maxherding:  # the one whose aim can be measured outside the sample
        kernel = maxherding_kernel(pool, **settings or {})
        whole = WholePool(vectors, np.flatnonzero(covered), usable & ~guests, usable & ~covered & ~barred, kernel)
        return whole.refined(working.rows[picks], rng)
    return working.rows[picks]
