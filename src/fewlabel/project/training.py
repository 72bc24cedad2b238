"""Training a project's model, and predicting with it."""

import shutil
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from fewlabel import catalog
from fewlabel.core.arrays import UNLABELLED, Floats, Integers, one_hot
from fewlabel.core.errors import FewlabelError, InputError
from fewlabel.core.messages import log
from fewlabel.core.names import fold
from fewlabel.core.threads import is_first_process
from fewlabel.core.working import Rows
from fewlabel.data.table import Table, beside, text_column
from fewlabel.encode.encoder import describe_problems
from fewlabel.fitting import fit
from fewlabel.learn.heads import Mixture
from fewlabel.model import Model
from fewlabel.project.assessment import stored_assessment
from fewlabel.project.material import ProjectItems, material_of
from fewlabel.project.standing import standing
from fewlabel.project.vectors import cells_of, drop_unused_vectors, pool_vectors, stored_encoder
from fewlabel.project.workspace import Snapshot, Workspace
from fewlabel.store.vectors import JoinedVectors

CHECKED_ITEMS = 24


def train(
    workspace: Workspace,
    state: Snapshot,
    vectors: JoinedVectors,
    method: str,
    settings: Mapping[str, Any],
    seed: int,
    finetune: bool = False,
    related: Sequence[Any] = (),
) -> Model:
    """Fit the project's model, and save it. If that fails, the saved one stays."""
    if callable(settings.get("network")):
        raise InputError("A project cannot store your own module without pickle; train it with `Classifier`.")
    in_steps, checkpoints = catalog.find("learn", method).takes_steps(settings, finetune), workspace.cache / "training"
    places = {"checkpoints": checkpoints, "log": workspace.folder / "training.jsonl"} if in_steps else {}
    model = fit(material_of(workspace, state, vectors, related), method, places | dict(settings), seed, finetune)
    model = model.with_origin(settings, seed, finetune, **origin(state))
    if in_steps and not is_first_process():
        return model
    model.save(workspace.model_path)
    if in_steps:
        shutil.rmtree(checkpoints, ignore_errors=True)
    stored_assessment(workspace, state, model)
    assert model.encoder is not None
    drop_unused_vectors(workspace, model.encoder)
    return model


def origin(state: Snapshot) -> dict[str, Any]:
    """What a model notes of the project that it was trained in."""
    return {"class_ids": state.training[0].tolist(), "labels": state.training_digest, "items": len(state)}


def current_model(workspace: Workspace, state: Snapshot) -> Model:
    if not workspace.model_path.is_file():
        raise FewlabelError(f"{workspace.folder} has no model yet; run `fewlabel train` first.")
    model = Model.load(workspace.model_path)
    if model.notes["labels"] != state.training_digest:
        log.warning("The labels have changed since this model was trained; run `fewlabel train` to use them.")
    return model


def class_probabilities(workspace: Workspace, model: Model, vectors: Rows) -> tuple[Integers, Floats]:
    """Class ids and their probabilities, with classes that were merged since training added up."""
    ids, positions = _merged_classes(workspace, model)
    probabilities = model.probabilities(vectors)
    if len(ids) == len(positions):
        return ids[positions], probabilities
    return ids, probabilities @ one_hot(positions, len(ids))


def _merged_classes(workspace: Workspace, model: Model) -> tuple[Integers, Integers]:
    successors = workspace.classes.successors()
    return np.unique([successors[class_id] for class_id in model.notes["class_ids"]], return_inverse=True)


def guesses(workspace: Workspace, model: Model, vectors: Rows) -> tuple[Integers, Floats]:
    """The likeliest class's id, and its probability."""
    ids, probabilities = class_probabilities(workspace, model, vectors)
    return ids[probabilities.argmax(axis=1)], probabilities.max(axis=1)


def export_current_model(workspace: Workspace, path: Path) -> str:
    """With the classes as they are named and merged now."""
    from fewlabel.export import export_model

    state = workspace.snapshot()
    model = current_model(workspace, state)
    ids, positions = _merged_classes(workspace, model)
    accuracy = standing(workspace, state, stored_assessment(workspace, state))["findings"]["Accuracy"]
    model = replace(
        model,
        head=Mixture(model.head, positions),
        classes=np.array([state.names[id_] for id_ in ids]),
        notes={"accuracy": accuracy},
    )
    rows = state.random_order[state.usable[state.random_order]][:CHECKED_ITEMS]
    items = ProjectItems(workspace, stored_encoder(workspace), pool_vectors(workspace), state.usable)
    return f"the model as ONNX; {export_model(model, path, items.read(rows))}"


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
