"""Taking a table into a project: everything is checked first, then stored in one transaction."""

import hashlib
import uuid
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from fewlabel.core.errors import FewlabelError, InputError
from fewlabel.core.files import path_in
from fewlabel.core.messages import counted, listed, log, progress_bar, quoted
from fewlabel.core.names import fold
from fewlabel.data.columns import choose_inputs
from fewlabel.data.images import image_bytes
from fewlabel.data.labels import read_labels
from fewlabel.data.table import Table, as_text
from fewlabel.encode.encoder import FIT_ROWS, Encoder, describe_problems
from fewlabel.encode.parts import VectorPart, joined_text
from fewlabel.project.batches import record_labels
from fewlabel.project.vectors import cells_of, store_encoder, stored_encoder, vector_file
from fewlabel.project.workspace import Workspace
from fewlabel.store.items import NewItem, digest_of


@dataclass(frozen=True)
class Arrival:
    """A checked table, ready to be stored."""

    table: Table
    columns: list[str]
    items: list[NewItem]
    images: dict[str, bytes]
    labels: dict[int, str]
    digest: str


def create(
    folder: Path,
    table: Table,
    inputs: Sequence[str],
    label: str | None,
    id_: str | None,
    encoders: Sequence[str],
    keep_labels: bool,
) -> Workspace:
    label = table.require(label) if label else table.find("label")
    if id_ is None and (found := table.find("id")):
        ids = _ids(table, found)
        id_ = found if ids.null_count() == 0 and ids.is_unique().all() else None
    id_ = table.require(id_) if id_ else None
    kinds = choose_inputs(table, inputs, [name for name in (label, id_) if name])
    layout: dict[str, Any] = {"inputs": kinds, "id": id_, "label": label, "columns": []}
    log.info(f"Columns of {table.source}:\n{describe_layout(table, layout)}")
    encoder = Encoder.fit(table, kinds, encoders)
    log.info(f"Encoding with {encoder.describe()}.")
    arrival = _check(encoder.align(table), encoder, layout, 0, [], keep_labels)

    if folder.exists() and not folder.is_dir():
        raise InputError(f"{folder} is a file; give the project a folder's name.")
    folder.mkdir(parents=True, exist_ok=True)
    workspace = Workspace(folder, create=True)
    with workspace.database.transaction():
        workspace.database.migrate()
        if len(workspace.items) == 0:
            workspace.database.set_setting("audit_seed", int(arrival.digest[:8], 16))
            workspace.database.set_setting("identity", uuid.uuid4().hex)
            _store(workspace, arrival, encoder, layout)
        # The same `init` again carries on with an interrupted encoding.
        elif not workspace.items.has_source(arrival.digest) or stored_encoder(workspace).named != encoder.named:
            raise FewlabelError(f"{folder} is a project already; use `fewlabel add`, or choose another folder.")
    return workspace


def extend(workspace: Workspace, table: Table, keep_labels: bool) -> int:
    """Add the table's new rows, and return how many they are."""
    previous, layout, size = stored_encoder(workspace), workspace.layout, len(workspace.items)
    table = previous.align(table)
    spellings = {found: name for name in layout["columns"] if (found := table.find(name))}
    table = replace(table, frame=table.frame.rename(spellings))
    arrival = _check(table, previous, layout, size, list(workspace.classes.names().values()), keep_labels)
    if workspace.items.has_source(arrival.digest):
        log.info(f"{table.source} has been added before.")
        return 0
    arrival = _without_known(workspace, arrival)
    if not arrival.items:
        return 0
    encoder = _refit(workspace, previous, arrival.table)
    if encoder.describe() != previous.describe():
        log.info(f"With these items the pool is better served by {encoder.describe()}.")
    with workspace.database.transaction():
        if len(workspace.items) != size:
            raise FewlabelError("Another command added items meanwhile; run this one again.")
        _store(workspace, arrival, encoder, layout)
    return len(arrival.items)


def describe_layout(table: Table, layout: dict[str, Any]) -> str:
    roles = {name: f"input ({kind})" for name, kind in layout["inputs"].items()}
    roles |= {layout[role]: role for role in ("id", "label") if layout[role]}
    groups: dict[str, list[str]] = {}
    for name in table.frame.columns:
        groups.setdefault(roles.get(name, "not used"), []).append(name)
    return "\n".join(f"  {role}: {listed(map(quoted, names), 12)}" for role, names in groups.items())


def _ids(table: Table, column: str) -> pl.Series:
    cells = as_text(table.frame[column])
    return cells.str.strip_chars()


def _check(
    table: Table, encoder: Encoder, layout: dict[str, Any], first_row: int, classes: Sequence[str], keep_labels: bool
) -> Arrival:
    label = table.find(layout["label"] or "label") or table.find("label")
    labels = read_labels(table, label, classes) if label and keep_labels else {}
    ids = _checked_ids(table, layout["id"]) if layout["id"] else map(str, range(first_row, first_row + len(table)))
    problems = encoder.empty_rows(table)

    images: dict[str, bytes] = {}
    digests = {
        name: _image_digests(table, name, images, problems) for name, kind in encoder.inputs.items() if kind == "image"
    }
    # An image held in the table itself is stored apart, and its cell holds its digest.
    held = (pl.Series(name, digests[name], pl.String) for name in digests if table.frame[name].dtype != pl.String)
    frame = table.frame.with_columns(held)
    stored = [as_text(column) for column in frame if column.dtype not in (pl.Binary, pl.Array, pl.Object)]
    cells = pl.DataFrame(stored).to_struct().struct.json_encode() if stored else ["{}"] * len(table)

    written = [name for name, kind in encoder.inputs.items() if kind not in ("image", "vector")]
    identities: list[Any] = [joined_text(table, [name]).cast(pl.Binary) for name in written]
    identities += [[(digest or "").encode() for digest in column] for column in digests.values()]
    identities += [
        map(np.ndarray.tobytes, part.encode(table)[0]) for part in encoder.parts if isinstance(part, VectorPart)
    ]
    fingerprints = [hashlib.blake2b(b"\0".join(row), digest_size=16).digest() for row in zip(*identities, strict=True)]
    findable = written or [name for name in digests if table.frame[name].dtype == pl.String]
    searchable = map(fold, joined_text(table, findable)) if findable else [""] * len(table)

    items = [
        NewItem(*fields, {name: found for name in digests if (found := digests[name][row])}, problems.get(row))
        for row, fields in enumerate(zip(ids, fingerprints, cells, searchable, strict=True))
    ]
    whole = hashlib.sha256(repr(sorted(labels.items())).encode())
    for item in items:
        whole.update(item.fingerprint + item.cells.encode())
    return Arrival(table, [column.name for column in stored], items, images, labels, whole.hexdigest())


def _checked_ids(table: Table, name: str) -> list[str]:
    column = table.require(name)
    ids = _ids(table, column)
    if ids.null_count():
        raise InputError(
            f"{table.where(ids.is_null().arg_true()[0])}: {quoted(column)} is empty; give every row an id."
        )
    if not (first := ids.is_first_distinct()).all():
        row = (~first).arg_true()[0]
        raise InputError(f"{table.where(row)}: the id {quoted(ids[row])} is used twice; give every row its own.")
    return ids.to_list()


def _image_digests(table: Table, column: str, images: dict[str, bytes], problems: dict[int, str]) -> list[str | None]:
    digests: list[str | None] = []
    with progress_bar("Reading images", len(table)) as bar:
        for row, cell in enumerate(table.frame[column]):
            try:
                content = path_in(table.folder, cell).read_bytes() if isinstance(cell, str) else image_bytes(cell)
            except (OSError, ValueError) as error:
                content, problems[row] = None, f"{quoted(cell)}: {getattr(error, 'strerror', error)}"
            digests.append(digest_of(content) if content else None)
            if content and not isinstance(cell, str):
                images[digests[-1] or ""] = content
            bar.update()
    if not any(digests):
        raise InputError(f"{table.where(0)}: no image in {quoted(column)} is there; give paths from the file's folder.")
    return digests


def _without_known(workspace: Workspace, arrival: Arrival) -> Arrival:
    """Drop the rows that the project has already, as when a folder or an export has grown."""
    known = workspace.items.fingerprints()
    for row, item in enumerate(arrival.items):
        if known.get(item.id, item.fingerprint) != item.fingerprint:
            raise InputError(
                f"{arrival.table.where(row)}: another item has the id {quoted(item.id)}; give it a new one."
            )
    if workspace.layout["id"] is None and "image" in workspace.layout["inputs"].values():
        same_files = set(zip(workspace.items.cells(range(len(known))), known.values(), strict=True))
        new = [row for row, item in enumerate(arrival.items) if (item.cells, item.fingerprint) not in same_files]
        items = [replace(arrival.items[row], id=str(number)) for number, row in enumerate(new, len(known))]
    else:
        new = [row for row, item in enumerate(arrival.items) if item.id not in known]
        items = [arrival.items[row] for row in new]
    if len(new) < len(arrival.items):
        log.info(f"{counted(len(arrival.items) - len(new), 'row')} left out as being in the project already.")
    labels = {position: arrival.labels[row] for position, row in enumerate(new) if row in arrival.labels}
    return replace(arrival, table=arrival.table.rows(new), items=items, labels=labels)


def _refit(workspace: Workspace, previous: Encoder, table: Table) -> Encoder:
    """Language, categories and scales are the whole pool's. What a network has computed stays cached."""
    written = [name for name, kind in previous.inputs.items() if kind not in ("image", "vector")]
    if not written:
        return previous
    size = len(workspace.items)
    step = -(-(size + len(table)) // FIT_ROWS)
    new = pl.DataFrame([as_text(table.frame[name][::step]) for name in written])
    both = Table(pl.concat([cells_of(workspace, range(0, size, step), written), new]))
    return Encoder.fit(both, previous.inputs, previous.named, previous)


def _store(workspace: Workspace, arrival: Arrival, encoder: Encoder, layout: dict[str, Any]) -> None:
    first_row = len(workspace.items)
    for part in encoder.parts:
        if isinstance(part, VectorPart):  # on disk before the rows that need them are committed
            vector_file(workspace, encoder, part).write(first_row, part.encode(arrival.table)[0])
    workspace.database.set_setting(
        "layout", layout | {"columns": list(dict.fromkeys(layout["columns"] + arrival.columns))}
    )
    store_encoder(workspace, encoder)
    workspace.items.add(
        Path(arrival.table.source).name, arrival.digest, arrival.table.folder, arrival.items, arrival.images
    )
    if problems := {row: item.problem for row, item in enumerate(arrival.items) if item.problem}:
        log.warning(describe_problems(problems, arrival.table.where))
    record_labels(workspace, {first_row + row: name for row, name in arrival.labels.items()})
