"""Taking a table into a project: everything is checked first, then stored in one transaction."""

import uuid
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import polars as pl

from fewlabel.core.errors import FewlabelError, InputError
from fewlabel.core.messages import counted, listed, log, quoted
from fewlabel.data.columns import choose_inputs
from fewlabel.data.table import Table, as_text
from fewlabel.encode.encoder import FIT_ROWS, Encoder, chunks, describe_problems
from fewlabel.encode.parts import CellPart, VectorPart
from fewlabel.project.arrival import Arrival, check_table, usable_ids
from fewlabel.project.batches import record_labels
from fewlabel.project.vectors import cells_of, store_encoder, stored_encoder, vector_file
from fewlabel.project.workspace import Workspace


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
    id_ = table.require(id_) if id_ else usable_ids(table)
    kinds = choose_inputs(table, inputs, [name for name in (label, id_) if name])
    layout: dict[str, Any] = {"inputs": kinds, "id": id_, "label": label, "columns": []}
    if not keep_labels:
        layout["label"] = None  # it is then a column like any other that is not an input
    log.info(f"Columns of {table.source}:\n{describe_layout(table, layout)}")
    encoder = Encoder.fit(table, kinds, encoders)
    log.info(f"Encoding with {encoder.describe()}.")
    arrival = check_table(encoder.align(table), encoder, layout, 0, [], keep_labels)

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


def extend(workspace: Workspace, table: Table, keep_labels: bool, refit: bool = True) -> int:
    """Add the table's new rows, and return how many they are. Unless `refit`, the encoder stays as it is."""
    previous, layout, size = stored_encoder(workspace), workspace.layout, len(workspace.items)
    table = previous.align(table)
    spellings = {found: name for name in layout["columns"] if (found := table.find(name))}
    table = replace(table, frame=table.frame.rename(spellings))
    arrival = check_table(table, previous, layout, size, list(workspace.classes.names().values()), keep_labels)
    if workspace.items.has_source(arrival.digest):
        log.info(f"{table.source} has been added before.")
        return 0
    arrival, labels_of_known = _without_known(workspace, arrival)
    if not arrival.items:
        record_labels(workspace, labels_of_known)
        return 0
    encoder = _refit(workspace, previous, arrival.table) if refit else previous
    if encoder.describe() != previous.describe():
        log.info(f"With these items the pool is better served by {encoder.describe()}.")
    with workspace.database.transaction():
        if len(workspace.items) != size:
            raise FewlabelError("Another command added items meanwhile; run this one again.")
        _store(workspace, arrival, encoder, layout)
        record_labels(workspace, labels_of_known)
    return len(arrival.items)


def describe_layout(table: Table, layout: dict[str, Any]) -> str:
    roles = {name: f"input ({kind})" for name, kind in layout["inputs"].items()}
    roles |= {layout[role]: role for role in ("id", "label") if layout[role]}
    groups: dict[str, list[str]] = {}
    for name in table.frame.columns:
        groups.setdefault(roles.get(name, "not used"), []).append(name)
    return "\n".join(f"  {role}: {listed(map(quoted, names), 12)}" for role, names in groups.items())


def _without_known(workspace: Workspace, arrival: Arrival) -> tuple[Arrival, dict[int, str]]:
    """Drop the rows that the project has already, as when a folder or an export has grown; but keep their labels."""
    stored, layout = workspace.items.fingerprints(), workspace.layout
    for row, item in enumerate(arrival.items):
        if stored.get(item.id, item.fingerprint) != item.fingerprint:
            where = arrival.table.where(row)
            raise InputError(f"{where}: another item has the id {quoted(item.id)}; give it a new one.")
    if layout["id"] is None and "image" in layout["inputs"].values():  # the same file, by its path and content
        keys: Iterable[object] = zip(workspace.items.cells(range(len(stored))), stored.values(), strict=True)
        arriving: list[object] = [(item.cells, item.fingerprint) for item in arrival.items]
    else:
        keys, arriving = stored, [item.id for item in arrival.items]
    known = {key: row for row, key in enumerate(keys)}
    new = [row for row, key in enumerate(arriving) if key not in known]
    if len(new) == len(arriving):
        return arrival, {}
    log.info(f"{counted(len(arriving) - len(new), 'row')} left out as being in the project already.")
    items = [arrival.items[row] for row in new]
    if layout["id"] is None:
        items = [replace(item, id=str(number)) for number, item in enumerate(items, len(stored))]
    labels = {position: arrival.labels[row] for position, row in enumerate(new) if row in arrival.labels}
    of_known = {known[arriving[row]]: name for row, name in arrival.labels.items() if arriving[row] in known}
    return replace(arrival, table=arrival.table.rows(new), items=items, labels=labels), of_known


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
        # Own vectors must be on disk before the rows that need them are committed. Cells are slow to read back.
        if isinstance(part, VectorPart) or (isinstance(part, CellPart) and first_row == 0):
            for chunk in chunks(part, range(len(arrival.table))):
                vectors, _ = part.encode(arrival.table.rows(slice(chunk.start, chunk.stop)))
                vector_file(workspace, encoder, part).write(first_row + chunk.start, vectors)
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
