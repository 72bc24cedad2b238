"""A project's items: their ids, cells, images and duplicates. An item's row number never changes."""

from __future__ import annotations

import hashlib
import json
import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from fewlabel.core.errors import FewlabelError
from fewlabel.core.files import path_in
from fewlabel.core.names import searchable
from fewlabel.store.database import Database

_AMONG = "IN (SELECT value FROM json_each(?))"


@dataclass(frozen=True)
class NewItem:
    id: str
    fingerprint: bytes  # of the input alone: equal for duplicates
    cells: str  # a JSON object of strings
    searchable: str
    image_digests: Mapping[str, str]
    problem: str | None


class Items:
    def __init__(self, database: Database) -> None:
        self._database = database

    def __len__(self) -> int:
        return self._database.value("SELECT max(row) + 1 FROM items") or 0

    def ids(self, rows: Iterable[int] | None = None) -> list[str]:
        if rows is None:
            return self._database.column("SELECT id FROM items ORDER BY row")
        return [id_ for (id_,) in self._in_order("items.id", rows)]

    def rows_of(self, ids: Iterable[str]) -> dict[str, int]:
        """Those of the ids that exist."""
        return dict(self._database.run(f"SELECT id, row FROM items WHERE id {_AMONG}", [json.dumps(list(ids))]))

    def fingerprints(self) -> dict[str, bytes]:
        return dict(self._database.run("SELECT id, fingerprint FROM items ORDER BY row"))

    def duplicates(self) -> dict[int, int]:
        """For each item whose input repeats an earlier one's, the row of the first."""
        return dict(self._database.run("SELECT row, twin FROM items WHERE twin != row"))

    def problems(self) -> dict[int, str]:
        """The items left out of picking and training, and why."""
        return dict(self._database.run("SELECT row, problem FROM items WHERE problem IS NOT NULL"))

    def mark_problems(self, problems: Mapping[int, str]) -> None:
        with self._database.transaction():
            self._database.run_many(
                "UPDATE items SET problem = coalesce(problem, ?) WHERE row = ?",
                ((why, row) for row, why in problems.items()),
            )

    def cells(self, rows: Iterable[int]) -> list[str]:
        return [cells for (cells,) in self._in_order("cells", rows)]

    def search(self, text: str, most: int, after: int = -1) -> list[int]:
        """A scan, not a word or trigram index: those cannot find a two-syllable Korean word inside another."""
        return self._database.column(
            "SELECT row FROM contents WHERE row > ? AND instr(searchable, ?) ORDER BY row LIMIT ?",
            [after, searchable(text), most],
        )

    def image(self, row: int, column: str) -> bytes | None:
        return self.find_image(row, column)[1]

    def find_image(self, row: int, column: str) -> tuple[Path | None, bytes | None]:
        """The image's file, unless the database holds it, and its content, which is as it was when it was added."""
        cells, digests, relative, absolute = self._in_order(
            "cells, image_digests, relative_folder, absolute_folder", [row]
        )[0]
        digest = json.loads(digests or "{}").get(column)
        if digest is None:
            return None, None
        if (stored := self._database.value("SELECT content FROM images WHERE digest = ?", [digest])) is not None:
            return None, stored
        # The project may have moved together with its images, or without them.
        places = [path_in(self._database.folder / folder, json.loads(cells)[column]) for folder in (relative, absolute)]
        for place in places:
            if place.is_file() and digest_of(content := place.read_bytes()) == digest:
                return place, content
        raise FewlabelError(f"{places[-1]} has moved or changed since it was added; put the original back.")

    def has_source(self, digest: str) -> bool:
        return bool(self._database.value("SELECT 1 FROM sources WHERE digest = ?", [digest]))

    def add(self, name: str, digest: str, folder: Path, items: Sequence[NewItem], images: Mapping[str, bytes]) -> None:
        absolute, home = folder.resolve(), self._database.folder.resolve()
        relative = Path(os.path.relpath(absolute, home)) if absolute.drive == home.drive else absolute
        with self._database.transaction():
            source = self._database.value(
                "INSERT INTO sources (name, digest, relative_folder, absolute_folder) VALUES (?, ?, ?, ?) RETURNING id",
                [name, digest, relative.as_posix(), str(absolute)],
            )
            firsts = dict(self._database.run("SELECT fingerprint, row FROM items WHERE twin = row"))
            numbered = list(enumerate(items, len(self)))
            self._database.run_many(
                "INSERT INTO items VALUES (?, ?, ?, ?, ?, ?)",
                (
                    (row, item.id, source, item.fingerprint, firsts.setdefault(item.fingerprint, row), item.problem)
                    for row, item in numbered
                ),
            )
            self._database.run_many(
                "INSERT INTO contents VALUES (?, ?, ?, ?)",
                (
                    (row, item.cells, json.dumps(item.image_digests) if item.image_digests else None, item.searchable)
                    for row, item in numbered
                ),
            )
            self._database.run_many("INSERT OR IGNORE INTO images VALUES (?, ?)", images.items())

    def _in_order(self, columns: str, rows: Iterable[int]) -> list[Any]:
        return self._database.run(
            f"""SELECT {columns} FROM json_each(?) AS wanted
            CROSS JOIN items ON items.row = wanted.value
            JOIN contents ON contents.row = items.row
            JOIN sources ON sources.id = items.source
            ORDER BY wanted.key""",
            [json.dumps([int(row) for row in rows])],
        )


def digest_of(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()
