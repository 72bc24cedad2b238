"""What to label next in a project: picks for training, and random items for the audit."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from fewlabel.core.arrays import UNLABELLED, blocks, squared_lengths
from fewlabel.core.memo import remembering
from fewlabel.core.working import Rows
from fewlabel.project.vectors import name_vectors
from fewlabel.project.workspace import Snapshot, Workspace
from fewlabel.selection import choose_rows


@dataclass(frozen=True)
class Picker:
    method: str = "auto"
    settings: Mapping[str, Any] = field(default_factory=dict)
    seed: int = 0
    exact: bool = False


def fresh_picks(
    workspace: Workspace,
    state: Snapshot,
    vectors: Rows,
    count: int,
    pending: Sequence[int] = (),
    picker: Picker | None = None,
) -> list[int]:
    """Rows to label besides the `pending` ones. Those put off until later come back once nothing else is left."""
    picker, (class_ids, codes) = picker or Picker(), state.training
    with remembering(workspace.cache):
        picks: list[int] = choose_rows(
            vectors,
            count,
            codes,
            picker.method,
            picker.settings,
            picker.seed,
            usable=state.usable,
            seen=state.mask([*pending, *state.answered("later")]),
            barred=state.taken(pending),
            name_vectors=name_vectors(workspace, [state.names[class_id] for class_id in class_ids]),
            exact=picker.exact,
        ).tolist()
    return [*picks, *state.put_off][:count]


def next_audit(state: Snapshot, count: int) -> list[int]:
    """The first rows of the project's random order that have no label. Those left open earlier come first."""
    order = state.audit_order
    return order[state.class_ids[order] == UNLABELLED][:count].tolist()


def most_similar(state: Snapshot, vectors: Rows, row: int, count: int) -> list[int]:
    """Unanswered rows like this one, nearest first."""
    target = vectors[[row]]
    distances = np.concatenate([squared_lengths(vectors[rows] - target) for rows in blocks(*vectors.shape)])
    open_ = state.usable & ~state.taken([row]) & (state.twins == np.arange(len(state)))
    rows = np.flatnonzero(open_)
    return rows[np.argsort(distances[rows], kind="stable")[:count]].tolist()
