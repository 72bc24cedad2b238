"""Labels and skips, as an append-only log of events. An item's newest event is its answer."""

import json
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal

from fewlabel.core.errors import InputError
from fewlabel.core.names import searchable
from fewlabel.store.database import Database

Kind = Literal["label", "later", "unusable", "none"]
Reason = Literal["picked", "audit", "imported", "searched", "corrected"]

_SELECT = """
    SELECT events.id, events.row, answer, coalesce(merged_into, classes.id), reason, time
    FROM events LEFT JOIN classes ON classes.id = json_extract(events.classes, '$[0]')
"""
_NEWEST = "events.id = (SELECT max(id) FROM events AS later WHERE later.row = events.row)"


@dataclass(frozen=True)
class Answer:
    event: int
    row: int
    kind: Kind
    class_id: int | None
    reason: Reason
    time: str


class Answers:
    def __init__(self, database: Database) -> None:
        self._database = database

    def current(self) -> dict[int, Answer]:
        """By row, in the order they were given."""
        found = self._database.run(f"{_SELECT} WHERE {_NEWEST} AND answer != 'none' ORDER BY events.id")
        return {fields[1]: Answer(*fields) for fields in found}

    def history(
        self, most: int, kind: str | None = None, class_id: int | None = None, text: str = "", before: int | None = None
    ) -> list[Answer]:
        """Current answers, newest first, of one kind or class, or whose item holds a text; older than an event."""
        found = self._database.run(
            f"""{_SELECT} WHERE {_NEWEST} AND answer != 'none' AND answer = coalesce(:kind, answer)
            AND (:class IS NULL OR coalesce(merged_into, classes.id) = :class)
            AND (:before IS NULL OR events.id < :before)
            AND (:text = '' OR instr((SELECT searchable FROM contents WHERE row = events.row), :text))
            ORDER BY events.id DESC LIMIT :most""",
            {"kind": kind, "class": class_id, "text": searchable(text), "before": before, "most": most},
        )
        return [Answer(*fields) for fields in found]

    def ever_given(self) -> set[tuple[int, int | None]]:
        """Every (row, class id) that has been a label, also if it was corrected since."""
        return {(fields[1], fields[3]) for fields in self._database.run(f"{_SELECT} WHERE answer = 'label'")}

    def last_event(self) -> int:
        return self._database.value("SELECT max(id) FROM events") or 0

    def record(
        self, answers: Iterable[tuple[int, Kind, int | None]], reason: Reason, request: str | None = None
    ) -> int:
        """Store (row, kind, class id) triples, and return the last event's id.

        A row that was handed out keeps the reason for that. A `request` that is sent again is stored once.
        """
        with self._database.transaction():
            if earlier := self._database.value("SELECT id FROM events WHERE request = ?", [request]):
                return int(earlier)
            self._database.run_many(
                """INSERT INTO events (row, answer, classes, request, reason) VALUES (?1, ?2, ?3, ?4, coalesce(
                    (SELECT reason FROM offers WHERE row = ?1 AND (reason = 'audit' OR ?5 = 'imported')), ?5
                ))""",
                ((row, kind, json.dumps([class_] if class_ else []), request, reason) for row, kind, class_ in answers),
            )
            return self.last_event()

    def undo(self, event: int | None = None) -> int:
        """Give an item the answer that it had before an event (by default the newest not undone). Returns its row."""
        standing = "undoes IS NULL AND id NOT IN (SELECT undoes FROM events WHERE undoes IS NOT NULL)"
        with self._database.transaction():
            if event is None:
                event = self._database.value(f"SELECT id FROM events WHERE {standing} ORDER BY id DESC LIMIT 1")
            row: int | None = self._database.value(f"SELECT row FROM events WHERE id = ? AND {standing}", [event])
            if row is None:
                raise InputError("There is nothing to undo.")
            newest, *earlier = self._database.run(
                f"SELECT id, answer, classes, reason FROM events WHERE row = ? AND {standing} ORDER BY id DESC LIMIT 2",
                [row],
            )
            if newest[0] != event:
                raise InputError("That item has been answered again since; correct it in the history instead.")
            restored = earlier[0][1:] if earlier else ("none", "[]", newest[3])
            self._database.run(
                "INSERT INTO events (row, answer, classes, reason, undoes) VALUES (?, ?, ?, ?, ?)",
                [row, *restored, event],
            )
            return row

    def offered(self, reason: Literal["picked", "audit"]) -> list[int]:
        """The rows handed out for labelling, answered or not, in order."""
        return self._database.column("SELECT row FROM offers WHERE reason = ? ORDER BY position", [reason])

    def withdraw(self, rows: Iterable[int]) -> None:
        self._database.run_many("DELETE FROM offers WHERE row = ? AND reason = 'picked'", ([row] for row in rows))

    def offer(self, rows: Iterable[int], reason: Literal["picked", "audit"]) -> None:
        """A row drawn for the audit stays in it for good, whatever offered it before or does later."""
        with self._database.transaction():
            self._database.run_many(
                """INSERT INTO offers (row, reason) VALUES (?, ?)
                ON CONFLICT (row) DO UPDATE SET reason = 'audit' WHERE excluded.reason = 'audit'""",
                ((int(row), reason) for row in rows),
            )
