"""Training a project's model, and predicting with it."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from fewlabel.core.arrays import UNLABELLED, Floats, Integers, one_hot
from fewlabel.core.errors import FewlabelError
from fewlabel.core.messages import log
from fewlabel.core.names import fold
from fewlabel.core.working import Rows
from fewlabel.data.table import Table, beside, text_column
from fewlabel.encode.encoder import describe_problems
from fewlabel.model import Model
from fewlabel.project.assessment import stored_assessment
from fewlabel.project.vectors import cells_of, drop_unused_vectors, name_vectors, pool_vectors, stored_encoder
from fewlabel.project.workspace import Snapshot, Workspace
from fewlabel.store.vectors import JoinedVectors


def train(
    workspace: Workspace, state: Snapshot, vectors: JoinedVectors, method: str, settings: Mapping[str, Any], seed: int
) -> Model:
    """Fit the project's model, and save it."""
    class_ids, codes = state.training
    if len(class_ids) == 0:
        besides = " besides the audit's, which are kept out of training" if state.answered("label") else ""
        raise FewlabelError(f"{workspace.folder} has no labels{besides}; `pick` and `import` some, or run `label`.")
    names = [state.names[class_id] for class_id in class_ids]
    model = Model.fit(
        vectors, codes, np.array(names), method, settings, seed, state.usable, name_vectors(workspace, names)
    )
    notes = {"settings": dict(settings), "seed": seed, "class_ids": class_ids.tolist()}
    notes |= {"labels": state.training_digest, "items": len(state)}
    model = replace(model, encoder=stored_encoder(workspace), notes=notes)
    model.save(workspace.model_path)
    stored_assessment(workspace, state, model)
    drop_unused_vectors(workspace)
    return model


def current_model(workspace: Workspace, state: Snapshot) -> Model:
    if not workspace.model_path.is_file():
        raise FewlabelError(f"{workspace.folder} has no model yet; run `fewlabel train` first.")
    model = Model.load(workspace.model_path)
    if model.notes["labels"] != state.training_digest:
        log.warning("The labels have changed since this model was trained; run `fewlabel train` to use them.")
    return model


def class_probabilities(workspace: Workspace, model: Model, vectors: Rows) -> tuple[Integers, Floats]:
    """Class ids and their probabilities, with classes that were merged since training added up."""
    successors = workspace.classes.successors()
    ids, positions = np.unique([successors[class_id] for class_id in model.notes["class_ids"]], return_inverse=True)
    return ids, model.probabilities(vectors) @ one_hot(positions, len(ids))


def guesses(workspace: Workspace, model: Model, vectors: Rows) -> tuple[Integers, Floats]:
    """The likeliest class's id, and its probability."""
    ids, probabilities = class_probabilities(workspace, model, vectors)
    return ids[probabilities.argmax(axis=1)], probabilities.max(axis=1)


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
    return _with_predictions(frame, state, ids, confidence)


def predict_table(workspace: Workspace, state: Snapshot, model: Model, table: Table) -> pl.DataFrame:
    assert model.encoder is not None
    vectors, problems = model.encoder.encode(model.encoder.align(table))
    ids, confidence = guesses(workspace, model, vectors)
    if problems:
        log.warning(describe_problems(problems, table.where))
        ids[list(problems)] = UNLABELLED
    frame, id_column = table.frame, table.find(workspace.layout["id"] or "id")
    if id_column and fold(id_column) != "id":
        frame = beside(frame, frame[id_column].alias("id"), first=True)
    return _with_predictions(frame, state, ids, confidence)


def _with_predictions(frame: pl.DataFrame, state: Snapshot, ids: Integers, confidence: Floats) -> pl.DataFrame:
    confidence = np.where(ids == UNLABELLED, np.nan, confidence)
    names = text_column("prediction", map(state.names.get, ids.tolist()))
    return beside(frame, names, pl.Series("confidence", confidence, nan_to_null=True))
