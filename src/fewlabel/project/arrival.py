"""A table turned into items: their ids, cells, fingerprints and images, all checked before any is stored."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from fewlabel.core.errors import InputError
from fewlabel.core.files import path_in
from fewlabel.core.messages import progress_bar, quoted
from fewlabel.core.names import searchable
from fewlabel.data.images import image_bytes
from fewlabel.data.labels import read_labels
from fewlabel.data.table import Table, as_text, joined_cells
from fewlabel.encode.encoder import Encoder
from fewlabel.encode.parts import VectorPart, joined_text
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


def ids_in(table: Table, column: str) -> pl.Series:
    cells = as_text(table.frame[column])
    return cells.str.strip_chars()


def usable_ids(table: Table) -> str | None:
    """The column called `id`, if it tells all the rows apart."""
    ids = ids_in(table, found) if (found := table.find("id")) else None
    return found if ids is not None and ids.null_count() == 0 and ids.is_unique().all() else None


def check_table(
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
    stored = pl.DataFrame([as_text(each) for each in frame if each.dtype not in (pl.Binary, pl.Array, pl.Object)])
    cells = stored.to_struct().struct.json_encode() if stored.width else ["{}"] * len(table)

    written = [name for name, kind in encoder.inputs.items() if kind not in ("image", "vector")]
    spelt = stored.with_columns(
        joined_text(table, [name]).alias(name) for name in written if encoder.inputs[name] == "text"
    )
    identities: list[Any] = [joined_cells(spelt[written].fill_null(""), "\0").cast(pl.Binary)] if written else []
    identities += [[(digest or "").encode() for digest in column] for column in digests.values()]
    identities += [
        map(np.ndarray.tobytes, part.encode(table)[0]) for part in encoder.parts if isinstance(part, VectorPart)
    ]
    fingerprints = [hashlib.blake2b(b"\0".join(row), digest_size=16).digest() for row in zip(*identities, strict=True)]
    findable = written or [name for name in digests if table.frame[name].dtype == pl.String]
    texts = map(searchable, joined_cells(spelt[findable], " ")) if findable else [""] * len(table)

    items = [
        NewItem(*fields, {name: found for name in digests if (found := digests[name][row])}, problems.get(row))
        for row, fields in enumerate(zip(ids, fingerprints, cells, texts, strict=True))
    ]
    whole = hashlib.sha256(repr(sorted(labels.items())).encode())
    for item in items:
        whole.update(item.fingerprint + item.cells.encode())
    return Arrival(table, stored.columns, items, images, labels, whole.hexdigest())


def _checked_ids(table: Table, name: str) -> list[str]:
    column = table.require(name)
    ids = ids_in(table, column)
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
