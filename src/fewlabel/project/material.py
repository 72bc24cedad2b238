"""A project's items and labels, as a model is fitted to them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from fewlabel.core.arrays import UNLABELLED, Floats, Integers, Mask
from fewlabel.core.errors import FewlabelError, InputError
from fewlabel.core.messages import listed, quoted
from fewlabel.core.names import fold
from fewlabel.data.columns import Kind
from fewlabel.data.labels import read_labels
from fewlabel.data.objects import table_of
from fewlabel.data.table import Table
from fewlabel.encode.encoder import Encoder
from fewlabel.encode.parts import VectorPart
from fewlabel.fitting.material import Material, Related
from fewlabel.project.vectors import cells_of, input_table, name_vectors, stored_encoder, vector_file
from fewlabel.project.workspace import Snapshot, Workspace
from fewlabel.store.vectors import JoinedVectors


@dataclass(frozen=True)
class ProjectItems:
    workspace: Workspace
    encoder: Encoder
    vectors: JoinedVectors
    readable: Mask

    @property
    def inputs(self) -> Mapping[str, Kind]:
        return self.encoder.inputs

    def read(self, rows: Integers) -> Table:
        own = [
            pl.Series(part.column, vector_file(self.workspace, self.encoder, part).read(len(self.vectors))[rows])
            for part in self.encoder.parts
            if isinstance(part, VectorPart)
        ]
        return Table(pl.DataFrame([*input_table(self.workspace, rows.tolist()).frame, *own]))

    def name_vectors(self, classes: np.ndarray) -> Floats | None:
        return name_vectors(self.workspace, classes.tolist())


def material_of(workspace: Workspace, state: Snapshot, vectors: JoinedVectors, related: Sequence[Any] = ()) -> Material:
    class_ids, codes = state.training
    if len(class_ids) == 0:
        besides = " besides the audit's, which are kept out of training" if state.answered("label") else ""
        raise FewlabelError(f"{workspace.folder} has no labels{besides}; `pick` and `import` some, or run `label`.")
    items = ProjectItems(workspace, stored_encoder(workspace), vectors, state.usable)
    names = np.array([state.names[class_id] for class_id in class_ids])
    tasks = [_related(workspace, state, task) for task in related]
    return Material(items, codes, names, state.usable, tasks, workspace.cache)


def _related(workspace: Workspace, state: Snapshot, task: Any) -> Related:
    """One of the project's columns, or a file or data frame with the same inputs and a `label` column."""
    layout = workspace.layout
    columns = {fold(name): name for name in layout["columns"] if name not in layout["inputs"]}
    if isinstance(task, str) and (column := columns.get(fold(task))):
        if column == layout["label"]:
            raise InputError(f"{quoted(column)} holds this task's own labels; name another column as related.")
        codes = _codes(Table(cells_of(workspace, range(len(state)), [column]), str(workspace.folder)), column)
        codes[state.with_twins(state.audit)] = UNLABELLED  # they would give the audit's answers away
        return Related(codes)
    if isinstance(task, str | PathLike) and not Path(task).exists():
        others = listed(map(quoted, columns.values())) or "there is none"
        raise InputError(f"{quoted(task)} is neither a file nor a column besides the inputs ({others}).")
    table = table_of(task, None, [*layout["inputs"], "label"])
    return Related(_codes(table, table.require("label")), table)


def _codes(table: Table, column: str) -> Integers:
    labels = read_labels(table, column)
    codes = np.full(len(table), UNLABELLED)
    codes[list(labels)] = np.unique([fold(name) for name in labels.values()], return_inverse=True)[1]
    return codes
