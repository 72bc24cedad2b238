"""The project's standing as HTML: a fragment for the labelling page, and a file of its own."""

import json
from collections.abc import Sequence
from datetime import date
from pathlib import Path
from typing import Any

import numpy as np
from jinja2 import Environment, PackageLoader, StrictUndefined

from fewlabel.core.arrays import UNLABELLED, Floats, Integers, nearest
from fewlabel.core.files import replacing
from fewlabel.core.records import fingerprint
from fewlabel.core.working import Rows
from fewlabel.evaluate.atlas import lay_out
from fewlabel.project.assessment import stored_assessment
from fewlabel.project.standing import standing
from fewlabel.project.vectors import pool_vectors
from fewlabel.project.workspace import Snapshot, Workspace

MAPPED_ITEMS = 1500
MAPPED_LABELS = 500
TEMPLATES = Environment(loader=PackageLoader("fewlabel.project"), autoescape=True, undefined=StrictUndefined)
STYLE = Path(__file__).with_name("templates") / "standing.css"


def write_report(workspace: Workspace, path: Path) -> None:
    page = _render(workspace, "report.html", title=workspace.folder.resolve().name, today=date.today())
    with replacing(path) as draft:
        draft.write_text(page, encoding="utf-8")


def standing_html(workspace: Workspace) -> str:
    return _render(workspace, "standing.html", correctable=True)


def colour(class_id: int) -> str:
    """Steps of the golden angle keep classes apart, however many there are."""
    return (
        "#9aa0a6"
        if class_id == UNLABELLED
        else f"hsl({(class_id * 137.5 + 85) % 360:.0f} 68% {48 + class_id // 8 % 3 * 9}%)"
    )


def _render(workspace: Workspace, template: str, correctable: bool = False, **more: Any) -> str:
    vectors = pool_vectors(workspace)
    state = workspace.snapshot(len(vectors))
    assessment = stored_assessment(workspace, state)
    facts = standing(workspace, state, assessment)
    shown = state.class_ids.copy()
    if assessment:
        unlabelled = shown[assessment.rows] == UNLABELLED
        shown[assessment.rows[unlabelled]] = assessment.guesses[unlabelled]
    rows, places = _map(workspace, state, vectors)
    marks = [
        {"x": x, "y": y, "colour": colour(shown[row]), "labelled": state.class_ids[row] != UNLABELLED}
        | {"title": f"{state.names.get(shown[row], 'no prediction')}: {excerpt}"}
        for row, (x, y), excerpt in zip(rows, places, _excerpts(workspace, rows), strict=True)
    ]
    doubted = workspace.items.rows_of(each["id"] for each in (facts["model"] or {}).get("suspects", []))
    return TEMPLATES.get_template(template).render(
        facts=facts,
        marks=sorted(marks, key=lambda mark: mark["labelled"]),
        colours={name: colour(class_id) for class_id, name in state.names.items()},
        doubted=doubted,
        excerpts=dict(zip(doubted, _excerpts(workspace, list(doubted.values())), strict=True)),
        correctable=correctable,
        **more,
    )


def _map(workspace: Workspace, state: Snapshot, vectors: Rows) -> tuple[Integers, Floats]:
    """A sample of the pool, and the newest labels. The sample's layout is cached, so that the map holds still."""
    order = state.random_order
    sample = np.sort(order[~state.mask(state.problems)[order]][:MAPPED_ITEMS])
    if len(sample) == 0:
        return sample, np.empty((0, 2))
    path = workspace.cache / f"map-{fingerprint([workspace.database.setting('vectors'), sample])}.npy"
    if not path.exists():
        with workspace.caching(path) as file:
            np.save(file, lay_out(vectors[sample]))
    places = np.load(path)
    labelled = np.setdiff1d(state.answered("label")[-MAPPED_LABELS:], sample).astype(np.int64)
    if len(labelled):
        places = np.vstack([places, places[nearest(vectors[labelled], vectors[sample])[0]]])
    return np.concatenate([sample, labelled]), places


def _excerpts(workspace: Workspace, rows: Sequence[int] | Integers) -> list[str]:
    inputs = workspace.layout["inputs"]
    cells = map(json.loads, workspace.items.cells(rows))
    texts = (" · ".join(filter(None, map(each.get, inputs)))[:140] for each in cells)
    return [text or f"id {id_}" for text, id_ in zip(texts, workspace.items.ids(rows), strict=True)]
