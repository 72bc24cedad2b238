"""The task files of other labelling tools: Label Studio's JSON, and doccano's and Prodigy's JSON Lines.

Each tool exports an `id` of its own in some of its formats, so ours is also written under a name that none uses.
"""

import base64
import io
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any
from xml.etree import ElementTree

from fewlabel.core.errors import InputError
from fewlabel.data.images import open_image

Record = dict[str, Any]

OUR_ID = "fewlabel_id"
DISPLACED_TEXT = "fewlabel_text"  # a column called `text`, where that key has to hold several columns
CONTROL = "label"
THUMBNAIL = 640


@dataclass(frozen=True)
class Task:
    id: str
    cells: Mapping[str, str | None]
    image: bytes | None = None
    label: str | None = None
    guess: tuple[str, float] | None = None

    @property
    def data(self) -> Record:
        """The cells, and all of them as `text`. `image` is a thumbnail, as the tool may run on another machine."""
        data = {name: cell or "" for name, cell in self.cells.items()}
        if len(data) > 1 and "text" in data:
            data[DISPLACED_TEXT] = data["text"]
        if lines := [f"{name}: " * (len(data) > 1) + data[name] for name in self.cells]:
            data["text"] = "\n".join(lines)
        if self.image:
            data["image"] = _data_uri(self.image)
        return data | {"id": self.id, OUR_ID: self.id}


def _data_uri(content: bytes) -> str:
    image, file = open_image(content, THUMBNAIL), io.BytesIO()
    image.thumbnail((THUMBNAIL, THUMBNAIL))
    image.save(file, "JPEG", quality=85)
    return f"data:image/jpeg;base64,{base64.b64encode(file.getvalue()).decode()}"


def for_label_studio(task: Task, classes: Sequence[str]) -> Record:
    def result(name: str) -> list[Record]:
        return [{"from_name": CONTROL, "to_name": "item", "type": "choices", "value": {"choices": [name]}}]

    record: Record = {"data": task.data}
    if task.label is not None:
        record["annotations"] = [{"result": result(task.label)}]
    if task.guess:
        record["predictions"] = [{"model_version": "fewlabel", "score": task.guess[1], "result": result(task.guess[0])}]
    return record


def label_studio_interface(task: Task, classes: Sequence[str]) -> str:
    """The labelling configuration that such tasks and their predictions refer to."""
    view = ElementTree.Element("View")
    shown = [("Image", "$image")] * bool(task.image) + [("Text", "$text")] * bool(task.cells)
    for name, (tag, value) in zip(("item", "details"), shown, strict=False):
        ElementTree.SubElement(view, tag, name=name, value=value)
    choices = ElementTree.SubElement(view, "Choices", name=CONTROL, toName="item", choice="single")
    for name in classes or ["first class", "second class"]:
        ElementTree.SubElement(choices, "Choice", value=name)
    ElementTree.indent(view)
    return ElementTree.tostring(view, encoding="unicode") + "\n"


def for_doccano(task: Task, classes: Sequence[str]) -> Record:
    """It has no place for a prediction: one would come back as a label."""
    if task.image:
        raise InputError("doccano takes no images in JSON Lines; use the format label-studio or prodigy.")
    return task.data | {"label": [] if task.label is None else [task.label]}


def for_prodigy(task: Task, classes: Sequence[str]) -> Record:
    guess: Record = {"prediction": task.guess[0], "score": task.guess[1]} if task.guess else {}
    record = task.data | {"meta": {"id": task.id} | guess, "options": [{"id": name, "text": name} for name in classes]}
    return record if task.label is None else record | {"accept": [task.label], "answer": "accept"}


WRITERS = {"label-studio": for_label_studio, "doccano": for_doccano, "prodigy": for_prodigy}


def plain_row(record: Record) -> tuple[Record, bool]:
    """A tool's task as cells and a `label`, and whether it was skipped. Any other record stays as it is."""
    row, skipped = record, False
    if isinstance(record.get("data"), dict) and (len(record) == 1 or record.keys() & {"annotations", "predictions"}):
        row, skipped = _from_label_studio(record)
    elif record.get("answer") in ("accept", "reject", "ignore") and record.keys() & {"label", "accept", "_task_hash"}:
        row, skipped = _from_prodigy(record)
    if DISPLACED_TEXT in row:
        row = row | {"text": row[DISPLACED_TEXT]}
    return row, skipped


def _from_label_studio(task: Record) -> tuple[Record, bool]:
    annotations = task.get("annotations") or []
    standing = [each for each in annotations if not each.get("was_cancelled")]
    standing = [each for each in standing if each.get("ground_truth")] or standing
    values = [result.get("value", {}) for each in standing for result in each.get("result") or []]
    names = list(dict.fromkeys(name for value in values for name in value.get("choices", [])))
    # A `label` among the data is whatever was uploaded, so it counts only until someone has answered.
    answer = {"label": _cell(names)} if annotations else {}
    return task["data"] | answer, bool(annotations) and not standing


def _from_prodigy(task: Record) -> tuple[Record, bool]:
    texts = {each["id"]: each.get("text") for each in task.get("options") or [] if not isinstance(each["id"], str)}
    names = [texts.get(name) or name for name in task["accept"]] if "accept" in task else [task.get("label")]
    own = ("answer", "accept", "options", "config", "meta")
    cells = {key: value for key, value in task.items() if key not in own and not key.startswith("_")}
    ids = {key: value for key, value in (task.get("meta") or {}).items() if key in ("id", OUR_ID)}
    return ids | cells | {"label": _cell(names) if task["answer"] == "accept" else None}, task["answer"] == "ignore"


def _cell(names: list[Any]) -> Any:
    """Several stay a list, which is refused where labels are read."""
    return names if len(names) > 1 else next(iter(names), None)
