"""Rows with their predictions beside them."""

import numpy as np
import polars as pl

from fewlabel.core.arrays import UNLABELLED, Floats, Integers
from fewlabel.core.messages import log
from fewlabel.core.names import fold
from fewlabel.data.table import Table, beside, text_column
from fewlabel.encode.encoder import describe_problems
from fewlabel.encode.parts import Encoded
from fewlabel.model import Model
from fewlabel.project.training import guesses
from fewlabel.project.vectors import cells_of, pool_vectors
from fewlabel.project.workspace import Snapshot, Workspace


def predict_pool(workspace: Workspace, state: Snapshot, model: Model) -> pl.DataFrame:
    """Every item in its order. One that has a label, or whose duplicate has, gets that label."""
    ids, confidence = guesses(workspace, model, pool_vectors(workspace, model.encoder, len(state)))
    labelled = np.array(state.answered("label"), int)
    by_group = np.full(len(state), UNLABELLED)
    by_group[state.twins[labelled]] = state.class_ids[labelled]
    given = np.where(state.class_ids == UNLABELLED, by_group[state.twins], state.class_ids)
    ids, confidence = np.where(given == UNLABELLED, ids, given), np.where(given == UNLABELLED, confidence, 1.0)
    ids[state.mask(state.problems) & (given == UNLABELLED)] = UNLABELLED

    layout, rows = workspace.layout, range(len(state))
    frame = cells_of(workspace, rows, layout["columns"])
    labels = text_column(layout["label"] or "label", map(state.names.get, state.class_ids.tolist()))
    frame = frame.with_columns(labels) if layout["label"] in frame.columns else beside(frame, labels)
    if layout["id"] is None or fold(layout["id"]) != "id":
        frame = beside(frame, text_column("id", workspace.items.ids(rows)), first=True)
    else:
        frame = frame.rename({layout["id"]: "id"})
    return _with_predictions(frame, state.names, ids, confidence)


def predict_table(model: Model, table: Table, encoded: Encoded, id_name: str | None) -> pl.DataFrame:
    """The model's classes must be named as they are now."""
    vectors, problems = encoded
    codes, confidence = model.likeliest(vectors)
    if problems:
        log.warning(describe_problems(problems, table.where))
        codes[list(problems)] = UNLABELLED
    frame, id_column = table.frame, table.find(id_name or "id")
    if id_column and fold(id_column) != "id":
        frame = beside(frame, frame[id_column].alias("id"), first=True)
    return _with_predictions(frame, dict(enumerate(model.classes.tolist())), codes, confidence)


def finished(frame: pl.DataFrame, threshold: float | None) -> pl.DataFrame:
    if threshold is not None:
        frame = beside(frame, (frame["confidence"] >= threshold).fill_null(False).alias("accepted"))
    return frame.with_columns(pl.col("confidence").round(4))


def _with_predictions(frame: pl.DataFrame, names: dict[int, str], ids: Integers, confidence: Floats) -> pl.DataFrame:
    confidence = np.where(ids == UNLABELLED, np.nan, confidence)
    predictions = text_column("prediction", map(names.get, ids.tolist()))
    return beside(frame, predictions, pl.Series("confidence", confidence, nan_to_null=True))
