"""Which item a row of a filled-in batch is about."""

import re
from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Mapping, Sequence
from decimal import Decimal
from difflib import SequenceMatcher

import numpy as np

from fewlabel.core.errors import InputError
from fewlabel.core.messages import quoted
from fewlabel.core.names import fold
from fewlabel.data.table import Table, as_text
from fewlabel.data.values import read_numbers
from fewlabel.project.vectors import cells_of
from fewlabel.project.workspace import Workspace

NUMBER = re.compile(r"[-+]?[0-9]{1,40}([.,][0-9]{1,40})?([eE][-+]?[0-9]{1,3})?")
COMPARED = ("text", "category", "number")


class IdMatcher:
    """Finds items by id, allowing for what a spreadsheet does to ids that look like numbers."""

    def __init__(self, workspace: Workspace, table: Table, ids: Sequence[str]) -> None:
        self.workspace, self.table = workspace, table
        self.exact = workspace.items.rows_of(ids)
        self.listed = set(self.exact.values())
        self.offered = {*workspace.answers.offered("picked"), *workspace.answers.offered("audit")}
        self.by_value: dict[Decimal, list[int]] = defaultdict(list)
        for row, id_ in enumerate(workspace.items.ids()):
            # Plain short integers survive, and are found exactly.
            if not (id_.isdecimal() and id_[0] != "0" and len(id_) < 12) and (value := _number(id_)) is not None:
                self.by_value[value].append(row)
        self.values = sorted(self.by_value)
        inputs = workspace.layout["inputs"]
        # Spreadsheets rewrite dates, and an image's path depends on where the batch was saved.
        self.columns = {name: kind for name, kind in inputs.items() if kind in COMPARED and table.find(name)}

    def row_for(self, id_: str | None, line: int) -> int:
        if id_ is None:
            raise InputError(f"{self.table.where(line)}: a label without an id; put the row's id back.")
        rows = {self.exact[id_]} if id_ in self.exact else set()
        if (value := _number(id_)) is not None and (not rows or _as_spreadsheets_write(id_)):
            slack = _slack(id_, value)
            near = self.values[bisect_left(self.values, value - slack) : bisect_right(self.values, value + slack)]
            rows |= {row for each in near for row in self.by_value[each]}
            if not rows and value == value.to_integral():
                rows = set(self.workspace.items.rows_of([f"{value.to_integral():f}"]).values())
        if len(rows) > 1 and self.columns:
            likeness = dict(zip(rows, self._likeness([line] * len(rows), list(rows)), strict=True))
            rows = {row for row in rows if likeness[row] == max(likeness.values())}
        if len(rows) > 1:
            rows = rows & self.offered or rows
        if self.exact.get(id_) in rows and rows <= self.listed:  # if 007 is in the file too, 7 means 7
            rows = {self.exact[id_]}
        if len(rows) != 1:
            problem = "could be several items, as a spreadsheet has rewritten it" if rows else "is not in this project"
            raise InputError(
                f"{self.table.where(line)}: id {quoted(id_)} {problem}; "
                "restore the id, or pick to .xlsx, which keeps ids."
            )
        return rows.pop()

    def check_inputs(self, matches: Mapping[int, int]) -> None:
        """Row numbers match in any project, so the inputs must show that the batch is this one's."""
        lines = list(matches)[:: -(-len(matches) // 200) or 1]
        if self.columns and lines:
            likeness = self._likeness(lines, [matches[line] for line in lines])
            strangers = [line for line, share in zip(lines, likeness, strict=True) if share < 0.7]
            if 2 * len(strangers) > len(lines):
                raise InputError(
                    f"{self.table.where(strangers[0])}: the input is not that of the item with this id; "
                    "import the batch into the project that it came from, with its rows kept whole."
                )

    def _likeness(self, lines: Sequence[int], rows: Sequence[int]) -> list[float]:
        """How like each item's input the file's is, from 0 to 1."""
        shares = []
        for ours in cells_of(self.workspace, rows, list(self.columns)):
            theirs = as_text(self.table.frame[self.table.require(ours.name)].gather(list(lines)))
            if self.columns[ours.name] == "number":
                stored, found = (read_numbers(cells).values.to_numpy() for cells in (ours, theirs))
                close = np.isclose(stored, found, rtol=0.01, atol=0.005) | np.isnan(found)  # as a sheet rounds them
                shares.append(np.where(stored == found, 1, 0.9 * close))
            else:
                shares.append(np.array(list(map(_text_likeness, ours, theirs))))
        return np.mean(shares, axis=0).tolist()


def _text_likeness(stored: str | None, found: str | None) -> float:
    stored, found = fold(stored or "")[:500], fold(found or "")[:500]
    if stored == found:
        return 1.0
    # A cell that was emptied, or saved in an encoding that lacks its letters, says nothing.
    return 0.99 * SequenceMatcher(None, stored, found, False).ratio() if found.strip("? ") else 0.9


def _number(id_: str) -> Decimal | None:
    return Decimal(id_.replace(",", ".")) if NUMBER.fullmatch(id_) else None


def _as_spreadsheets_write(id_: str) -> bool:
    return not re.match(r"[-+]?0\d|\+", id_) and not re.search(r"[eE]\d", id_)


def _slack(id_: str, value: Decimal) -> Decimal:
    """How far the true id may be from this one: spreadsheets keep 15 digits, and show about 6 before an exponent."""
    if "e" in id_.lower():
        return Decimal(10) ** (value.adjusted() - max(len(value.as_tuple().digits), 6) + 1)
    return Decimal(10) ** (value.adjusted() - 14) if value.adjusted() > 14 else Decimal(0)
