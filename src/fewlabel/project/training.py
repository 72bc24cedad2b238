"""Training a project's model, and getting it back with its classes as they are now."""

import shutil
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from fewlabel import catalog
from fewlabel.core.arrays import Floats, Integers
from fewlabel.core.errors import FewlabelError, InputError
from fewlabel.core.memo import remembering
from fewlabel.core.messages import log
from fewlabel.core.threads import is_first_process
from fewlabel.core.working import Rows
from fewlabel.fitting import fit
from fewlabel.learn.heads import Mixture
from fewlabel.model import Model
from fewlabel.project.assessment import stored_assessment
from fewlabel.project.material import ProjectItems, material_of
from fewlabel.project.standing import standing
from fewlabel.project.vectors import drop_unused_vectors, pool_vectors, stored_encoder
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
    with remembering(workspace.cache):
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
    ids, model = _merged(workspace, model)
    return ids, model.probabilities(vectors)


def _merged(workspace: Workspace, model: Model) -> tuple[Integers, Model]:
    successors = workspace.classes.successors()
    ids, positions = np.unique([successors[class_id] for class_id in model.notes["class_ids"]], return_inverse=True)
    if len(ids) == len(positions):
        return ids[positions], model
    return ids, replace(model, head=Mixture(model.head, positions), classes=ids)


def guesses(workspace: Workspace, model: Model, vectors: Rows) -> tuple[Integers, Floats]:
    """The likeliest class's id, and its probability."""
    ids, model = _merged(workspace, model)
    codes, confidence = model.likeliest(vectors)
    return ids[codes], confidence


def named_as_now(workspace: Workspace, state: Snapshot, model: Model) -> Model:
    """A model that needs no project: its classes are named and merged as they are now."""
    ids, model = _merged(workspace, model)
    return replace(model, classes=np.array([state.names[id_] for id_ in ids]))


def export_current_model(workspace: Workspace, path: Path) -> str:
    from fewlabel.export import export_model

    state = workspace.snapshot()
    model = named_as_now(workspace, state, current_model(workspace, state))
    accuracy = standing(workspace, state, stored_assessment(workspace, state))["findings"]["Accuracy"]
    model = replace(model, notes={"accuracy": accuracy})
    rows = state.random_order[state.usable[state.random_order]][:CHECKED_ITEMS]
    items = ProjectItems(workspace, stored_encoder(workspace), pool_vectors(workspace), state.usable)
    return f"the model as ONNX; {export_model(model, path, items.read(rows))}"
