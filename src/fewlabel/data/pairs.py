"""The texts of a sequence task, from a file or from Python."""

import unicodedata
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from itertools import repeat
from os import PathLike
from pathlib import Path
from typing import Any

from fewlabel.core.errors import InputError
from fewlabel.data.read import read_table
from fewlabel.data.table import Table, as_text, cell_text


@dataclass(frozen=True)
class Lines:
    texts: list[str]  # composed, with single spaces; an empty cell is ""
    where: Callable[[int], str]
    given: list[str | None]  # as they were written


def lines_of(items: Any, where: Callable[[int], str] = "row {}".format) -> Lines:
    if isinstance(items, Lines):
        return items
    if isinstance(items, str | bytes | PathLike) or hasattr(items, "columns") or not isinstance(items, Iterable):
        raise InputError("Expected a list of texts, or one column of a data frame.")
    gaps = items.isna() if hasattr(items, "isna") else repeat(False)  # pandas' NA would be written out as text
    given = [None if gap else cell_text(item) for item, gap in zip(items, gaps, strict=False)]
    return Lines([" ".join(unicodedata.normalize("NFC", text or "").split()) for text in given], where, given)


def read_pairs(path: Path, source: str, target: str, encoding: str | None) -> tuple[Lines, Lines]:
    table = read_table(path, encoding, [source, target])
    return _column(table, source), _column(table, target)


def read_lines(path: Path, column: str, encoding: str | None) -> Lines:
    """A text file's lines, or a table's column of that name or its only one."""
    table = read_table(path, encoding, [column])
    return _column(table, table.frame.columns[0] if table.frame.width == 1 else column)


def _column(table: Table, name: str) -> Lines:
    return lines_of(as_text(table.frame[table.require(name)]).to_list(), table.where)
