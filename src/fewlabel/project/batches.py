"""A batch on its way out to a spreadsheet, and its labels on their way back."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path

import polars as pl

from fewlabel.core.errors import EmptyFileError, FewlabelError, InputError
from fewlabel.core.messages import counted, listed, log, quoted
from fewlabel.core.names import fold
from fewlabel.data.images import suffix_of
from fewlabel.data.labels import read_labels
from fewlabel.data.read import read_table
from fewlabel.data.table import Table, as_text, beside, text_column
from fewlabel.data.tools import OUR_ID
from fewlabel.project.matching import IdMatcher
from fewlabel.project.vectors import cells_of
from fewlabel.project.workspace import Workspace


def batch_frame(workspace: Workspace, rows: Sequence[int], output: Path | None) -> pl.DataFrame:
    """`id`, the input, and an empty `label`. An image is a path that opens from where the batch is saved."""
    layout = workspace.layout
    frame = cells_of(workspace, rows, workspace.shown_columns)
    for column, kind in layout["inputs"].items():
        if kind == "image":
            places = [_image_file(workspace, row, column, output) for row in rows]
            frame = frame.with_columns(text_column(column, places))
    frame = beside(frame, text_column("id", workspace.items.ids(rows)), first=True)
    return beside(frame, text_column("label", [None] * len(rows)))


def _image_file(workspace: Workspace, row: int, column: str, output: Path | None) -> str | None:
    place, content = workspace.items.find_image(row, column)
    if content is None:
        return None
    if place is None:  # it came inside the table, so a person needs a copy to look at
        folder = output.with_name(f"{output.stem}_images") if output else workspace.cache / "images"
        folder.mkdir(parents=True, exist_ok=True)
        number = list(workspace.layout["inputs"]).index(column)
        place = folder / f"{row}{f'-{number}' if number else ''}.{suffix_of(content)}"
        place.write_bytes(content)
    place = place.resolve()
    home = output.resolve().parent if output else None
    return Path(os.path.relpath(place, home)).as_posix() if home and home.drive == place.drive else str(place)


def check_nothing_to_lose(workspace: Workspace, path: Path) -> None:
    """A new batch must not replace a file that holds labels which the project does not have."""
    if not path.is_file():
        return
    try:
        table = read_table(path)
        labels, _ = read_batch(workspace, table)
    except EmptyFileError:
        return
    except InputError:
        raise FewlabelError(
            f"{path} exists and is not a batch of this project; delete it, or choose another name."
        ) from None
    history = workspace.answers.ever_given()
    if lost := [row for row, name in labels.items() if (row, workspace.classes.find(name)) not in history]:
        raise FewlabelError(
            f"{path} holds {counted(len(lost), 'label')} not imported yet; import it, or choose another name."
        )


def read_batch(workspace: Workspace, table: Table) -> tuple[dict[int, str], list[int]]:
    """The class name for each of the project's rows that the table labels, and the rows that it skips."""
    layout = workspace.layout
    id_column = table.find(OUR_ID) or table.find(layout["id"] or "id") or table.require("id")
    label_column = table.find(layout["label"] or "label") or table.find("label")
    if label_column is None and id_column == OUR_ID and not table.find("annotation_id"):  # tasks with no answer yet
        return {}, []
    labels = read_labels(table, label_column or table.require("label"), workspace.classes.names().values())
    ids = as_text(table.frame[id_column]).str.strip_chars()
    matcher = IdMatcher(workspace, table, ids.drop_nulls().to_list())
    given: dict[int, str] = {}
    matches = {}
    for line, name in labels.items():
        matches[line] = row = matcher.row_for(ids[line], line)
        if fold(given.setdefault(row, name)) != fold(name):
            raise InputError(
                f"{table.where(line)}: id {quoted(ids[line])} is {quoted(name)} here and "
                f"{quoted(given[row])} above; keep one."
            )
    skips = [line for line, number in enumerate(table.lines or ()) if number in table.skipped]
    matches |= {line: matcher.row_for(ids[line], line) for line in skips}
    matcher.check_inputs(matches)
    return given, [matches[line] for line in skips if matches[line] not in given]


def record_skips(workspace: Workspace, rows: Sequence[int]) -> None:
    """As put off until later. A skip does not take back an answer."""
    answered = workspace.answers.current() if rows else {}
    if news := [row for row in dict.fromkeys(rows) if row not in answered]:
        workspace.answers.record(((row, "later", None) for row in news), "imported")
        log.info(f"{counted(len(news), 'skipped item')} put off until later.")


def record_labels(workspace: Workspace, labels: Mapping[int, str]) -> int:
    """Store the labels that are news, making classes as needed, and return how many they are."""
    with workspace.database.transaction():
        before = workspace.classes.names()
        ids = {
            name: workspace.classes.find(name) or workspace.classes.add(name) for name in dict.fromkeys(labels.values())
        }
        current = workspace.answers.current()
        news = {
            row: ids[name] for row, name in labels.items() if row not in current or current[row].class_id != ids[name]
        }
        workspace.answers.record(((row, "label", class_id) for row, class_id in news.items()), "imported")
        names = workspace.classes.names()
    if added := [name for class_id, name in names.items() if class_id not in before]:
        log.info(f"New: {counted(len(added), 'class')}, {listed(map(quoted, added))}.")
    if changed := [row for row in news if row in current and current[row].kind == "label"]:
        log.info(f"Changed {counted(len(changed), 'earlier label')} (id {listed(workspace.items.ids(changed[:9]))}).")
    return len(news)
