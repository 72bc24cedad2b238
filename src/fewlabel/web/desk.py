"""What the page is shown: the next items, each as JSON, and the project's counts."""

import json
import time
from collections import Counter
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from fewlabel.project.picks import next_audit
from fewlabel.project.report import colour
from fewlabel.project.training import class_probabilities
from fewlabel.project.workspace import Snapshot
from fewlabel.web.learner import Learner

QUEUE = 8
HOLD_SECONDS = 10  # a tab that stops asking has been closed
SUGGESTIONS = 3
EXCERPT = 300


class Hold(NamedTuple):
    """The rows that a tab is showing or will show next."""

    since: float
    audit: bool
    rows: list[int]


class Desk:
    def __init__(self, learner: Learner) -> None:
        self.learner, self.workspace = learner, learner.workspace
        self._held: dict[str, Hold] = {}
        learner.in_hand = lambda: [row for hold in self._held.copy().values() if not hold.audit for row in hold.rows]

    def snapshot(self) -> Snapshot:
        return self.workspace.snapshot(len(self.learner.vectors))

    def next_rows(
        self, state: Snapshot, tab: str, audit: bool, showing: int | None, unsaved: Sequence[int]
    ) -> list[int]:
        """A tab's queue, to follow the item that it is showing. Other tabs get other items while there are any."""
        now = time.monotonic()
        self._held = {name: held for name, held in self._held.copy().items() if now - held.since < HOLD_SECONDS}
        own = [row for row in (*unsaved, showing) if row is not None and 0 <= row < len(state)]
        if audit:
            closed = state.mask([*state.answers, *own])
            wanted = [row for row in next_audit(state, len(state.audit) + 8 * QUEUE) if not closed[row]]
            put_off = [row for row in state.audit if row in state.answers and state.answers[row].kind == "later"]
        else:
            closed = state.with_twins([*state.answers, *state.audit, *own]) | ~state.usable
            # Should the user outrun the picking, random items fill in: from the end of the order that audits start at.
            spare = state.random_order[::-1]
            wanted = [row for row in (*state.waiting, *self.learner.picks) if row < len(state) and not closed[row]]
            wanted += spare[~closed[spare] & (state.twins[spare] == spare)][: 4 * QUEUE].tolist()
            put_off = state.put_off
        wanted += [row for row in put_off if row not in own]
        distinct = list(dict.fromkeys(wanted))
        others = {row for name, held in self._held.copy().items() if name != tab for row in held.rows}
        rows = ([row for row in distinct if row not in others] or distinct)[:QUEUE]
        self._held[tab] = Hold(now, audit, own + rows[:2])
        return rows

    def items(
        self, state: Snapshot, rows: Sequence[int], audit: bool = False, short: bool = False
    ) -> list[dict[str, Any]]:
        layout = self.workspace.layout
        shown = self.workspace.shown_columns
        hidden = state.with_twins(state.audit)  # a suggestion would sway the audit's answer
        suggestions = [[] for _ in rows] if audit or short else self._suggestions(state, rows)
        items = []
        for row, id_, cells, suggested in zip(
            rows, self.workspace.items.ids(rows), self.workspace.items.cells(rows), suggestions, strict=True
        ):
            values, answer = json.loads(cells), state.answers.get(row)
            fields = [
                {
                    "name": name,
                    "kind": layout["inputs"].get(name, "category"),
                    "value": (values.get(name) or "")[: EXCERPT if short else None],
                }
                for name in shown
            ]
            items.append(
                {
                    "row": int(row),
                    "id": id_,
                    "fields": fields,
                    "audit": audit or row in state.audit,
                    "picked": row in self.learner.picks or row in state.waiting,
                    "suggestions": [] if hidden[row] else suggested,
                    "answer": answer and {"event": answer.event, "kind": answer.kind, "class": answer.class_id},
                }
            )
        return items

    def _suggestions(self, state: Snapshot, rows: Sequence[int]) -> list[list[dict[str, Any]]]:
        model, vectors = self.learner.model, self.learner.vectors
        if model is None or len(model.classes) < 2 or model.width != vectors.shape[1] or not rows:
            return [[] for _ in rows]
        ids, probabilities = class_probabilities(self.workspace, model, vectors[list(rows)])
        return [
            [{"class": int(ids[at]), "probability": float(each[at])} for at in np.argsort(-each)[:SUGGESTIONS]]
            for each in probabilities
        ]

    def overview(self, state: Snapshot) -> dict[str, Any]:
        counts, keys = Counter(answer.class_id for answer in state.answers.values()), self.workspace.classes.keys()
        return {
            "name": self.workspace.folder.resolve().name,
            "items": len(state),
            "labelled": len(state.answered("label")),
            "audited": int((state.class_ids[state.audit] >= 0).sum()),
            "classes": [
                {"id": id_, "name": name, "key": keys.get(id_), "count": counts[id_], "colour": colour(id_)}
                for id_, name in state.names.items()
            ],
            "learning": self.learner.working,
            "model": self.learner.model and self.learner.model.notes["labels"],
            "failure": self.learner.failure,
        }
