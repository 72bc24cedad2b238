"""Everything about a model that takes work to find out. It is cached, so that `status` has only to read it."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from fewlabel.core.arrays import UNLABELLED, Floats, Integers
from fewlabel.core.memo import remembered, remembering
from fewlabel.core.records import storable
from fewlabel.core.threads import plain_blas
from fewlabel.project.workspace import Snapshot, Workspace

if TYPE_CHECKING:
    from fewlabel.model import Model

MOST_ROWS = 20_000


@storable
@dataclass(frozen=True)
class Assessment:
    summary: str
    labels: str  # the digest of the labels that the model was trained on
    rows: Integers  # the start of the audit's random order: a fair sample of the pool, with every audit item in it
    guesses: Integers  # class ids
    confidence: Floats
    plain_guesses: Integers  # by a model of the labels alone
    trend: str
    changed: float | None
    gap: tuple[int, float] | None
    suspects: list[tuple[int, int, int]]  # a row, its class id, and the class id that looks right
    shift: str | None  # a warning that the labels come from another source


@plain_blas
def assess(workspace: Workspace, state: Snapshot, model: "Model") -> Assessment:
    from fewlabel.evaluate import review
    from fewlabel.learn.linear import supervised
    from fewlabel.learn.problem import Problem
    from fewlabel.learn.shift import describe_shift
    from fewlabel.learn.study import Study
    from fewlabel.project.training import guesses
    from fewlabel.project.vectors import name_vectors, pool_vectors

    vectors = pool_vectors(workspace, size=len(state))
    rows = np.union1d(state.audit_order[:MOST_ROWS], state.audit_rows).astype(np.int64)
    ids, confidence = guesses(workspace, model, pool_vectors(workspace, model.encoder, len(state))[rows])
    class_ids, codes = state.training
    if len(class_ids) < 2:
        return Assessment(
            model.summary, model.notes["labels"], rows, ids, confidence, ids, "too early", None, None, [], None
        )

    names = name_vectors(workspace, [state.names[class_id] for class_id in class_ids])
    problem, working = Problem.of(vectors, codes, state.usable, model.notes["seed"], names)
    study = Study.of(problem)
    oldest_first = np.array([row for row in state.answers if codes[row] != UNLABELLED])
    gap = review.largest_gap(study)
    suspects = [(int(working.rows[at]), int(class_ids[code])) for at, code in review.suspects(study)]
    if distrusted := model.notes.get("distrusted"):
        successors = workspace.classes.successors()
        suspects = [(row, successors[model.notes["class_ids"][code]]) for row, code in distrusted]
    return Assessment(
        model.summary,
        model.notes["labels"],
        rows,
        ids,
        confidence,
        class_ids[supervised(problem)(vectors[rows]).argmax(axis=1)],
        *review.trend(study, np.searchsorted(working.rows, oldest_first[np.isin(oldest_first, working.rows)])),
        gap and (int(working.rows[gap[0]]), gap[1]),
        [
            (row, int(state.class_ids[row]), other)
            for row, other in suspects
            if state.class_ids[row] not in (UNLABELLED, other)
        ],
        describe_shift(vectors, codes, state.usable & ~state.mask(state.picked)),  # picks are of the pool
    )


def stored_assessment(workspace: Workspace, state: Snapshot, model: "Model | None" = None) -> Assessment | None:
    """Of the saved model (which `model` is, if given), from the cache if it is there. None if there is no model."""
    if not workspace.model_path.is_file():
        return None
    saved = workspace.model_path.stat()
    stamp = [saved.st_mtime_ns, saved.st_size, len(state), len(set(workspace.classes.successors().values()))]

    def work() -> Assessment:
        from fewlabel.model import Model

        return assess(workspace, state, model or Model.load(workspace.model_path))

    def fits(earlier: Assessment) -> bool:
        return model is None and bool(np.isin(state.audit_rows, earlier.rows).all())

    with remembering(workspace.cache):
        return remembered("assessment", repr(stamp), work, fits)
