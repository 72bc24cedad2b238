"""A project's items and labels in other tools' formats."""

import json
from collections.abc import Sequence
from pathlib import Path

import polars as pl

from fewlabel.core.errors import FewlabelError, InputError
from fewlabel.core.files import new_folder, replacing
from fewlabel.core.messages import log, quoted
from fewlabel.core.names import fold
from fewlabel.data.hugging_face import write_dataset
from fewlabel.data.images import suffix_of
from fewlabel.data.table import text_column
from fewlabel.data.tools import WRITERS, Task, label_studio_interface
from fewlabel.data.write import check_writable, write_table
from fewlabel.project.batches import batch_frame
from fewlabel.project.vectors import cells_of, pool_vectors
from fewlabel.project.workspace import Snapshot, Workspace

BATCH_FORMATS = ("table", *WRITERS)
LABEL_FORMATS = (*BATCH_FORMATS, "huggingface", "imagefolder")
SUFFIXES = {"label-studio": ".json", "doccano": ".jsonl", "prodigy": ".jsonl", "huggingface": ".parquet"}


def choose_format(name: str | None, path: Path, formats: Sequence[str]) -> str:
    """It also fails before the long work if the path does not suit."""
    suffix = path.suffix.lower()
    usual = "label-studio" if suffix == ".json" else "onnx" if suffix in ("", ".onnx") else "table"
    chosen = fold(name).replace("_", "-").replace(" ", "-") if name else usual if usual in formats else "table"
    if chosen not in formats:
        raise InputError(f"There is no format {quoted(name)}; choose from {', '.join(formats)}.")
    if chosen in SUFFIXES or chosen == "table":
        check_writable(path, *filter(None, [SUFFIXES.get(chosen)]))
    return chosen


def write_tasks(
    workspace: Workspace, state: Snapshot, rows: Sequence[int], path: Path, tool: str, guessed: bool = False
) -> None:
    """With each item's label if it has one, and if `guessed`, the saved model's prediction."""
    images = _image_columns(workspace)
    columns, classes = [name for name in workspace.shown_columns if name not in images], list(state.names.values())
    if len(images) > 1 or not (images or columns):
        raise InputError(f"{tool} cannot show {'several images an item' if images else 'vectors'}; write a table.")
    cells = cells_of(workspace, rows, columns).to_dicts() if columns else [{}] * len(rows)
    guesses = _guesses(workspace, state, rows) if guessed else [None] * len(rows)
    tasks = [
        Task(
            id_,
            own,
            workspace.items.image(row, images[0]) if images and state.usable[row] else None,
            _label(state, row),
            guess,
        )
        for row, id_, own, guess in zip(rows, workspace.items.ids(rows), cells, guesses, strict=True)
    ]
    lines = [json.dumps(WRITERS[tool](task, classes), ensure_ascii=False) for task in tasks]
    text = "[\n" + ",\n".join(lines) + "\n]\n" if tool == "label-studio" else "".join(line + "\n" for line in lines)
    with replacing(path) as draft:
        draft.write_text(text, encoding="utf-8")
    if tool == "label-studio" and tasks:
        with replacing(interface := path.with_suffix(".config.xml")) as draft:
            draft.write_text(label_studio_interface(tasks[0], classes), encoding="utf-8")
        log.info(f"{interface} holds the labelling interface for these tasks; add any classes that it lacks.")


def export_labels(workspace: Workspace, path: Path, chosen: str) -> int:
    """The labelled items in the project's order, the audit's too. Returns how many they are."""
    state = workspace.snapshot()
    rows = sorted(state.answered("label"))
    if not rows:
        raise FewlabelError(f"{workspace.folder} has no labels yet; `pick` and `import` some, or run `label`.")
    labels, images = text_column("label", (_label(state, row) for row in rows)), _image_columns(workspace)
    if chosen in WRITERS:
        write_tasks(workspace, state, rows, path, chosen)
    elif chosen == "imagefolder":
        if len(images) != 1:
            raise InputError("An image folder needs one image an item; write a table.")
        _write_image_folder(workspace, rows, labels, path)
    elif chosen == "huggingface":
        held = (pl.Series(name, [workspace.items.image(row, name) for row in rows], pl.Binary) for name in images)
        with replacing(path) as draft:
            frame = batch_frame(workspace, rows, None).with_columns(labels, *held)
            write_dataset(frame, list(state.names.values()), draft)
    else:
        write_table(batch_frame(workspace, rows, path).with_columns(labels), path)
    return len(rows)


def _write_image_folder(workspace: Workspace, rows: Sequence[int], labels: pl.Series, path: Path) -> None:
    """The labels are in a metadata file: a class's name may not be a safe name for a folder."""
    names, unreadable = dict[int, str](), workspace.items.problems()
    with new_folder(path) as draft:
        for row in rows:
            if row not in unreadable and (content := workspace.items.image(row, *_image_columns(workspace))):
                names[row] = f"{row}.{suffix_of(content)}"
                (draft / names[row]).write_bytes(content)
        files = text_column("file_name", map(names.get, rows))
        frame = pl.DataFrame([files, text_column("id", workspace.items.ids(rows)), labels])
        write_table(frame.drop_nulls("file_name"), draft / "metadata.jsonl")


def _image_columns(workspace: Workspace) -> list[str]:
    return [name for name, kind in workspace.layout["inputs"].items() if kind == "image"]


def _label(state: Snapshot, row: int) -> str | None:
    return state.names.get(int(state.class_ids[row]))


def _guesses(workspace: Workspace, state: Snapshot, rows: Sequence[int]) -> list[tuple[str, float] | None]:
    from fewlabel.model import Model
    from fewlabel.project.training import guesses

    if not rows or not workspace.model_path.is_file():
        return [None] * len(rows)
    model = Model.load(workspace.model_path)
    ids, confidence = guesses(workspace, model, pool_vectors(workspace, model.encoder, len(state))[list(rows)])
    return [(state.names[id_], round(chance, 4)) for id_, chance in zip(ids.tolist(), confidence.tolist(), strict=True)]
