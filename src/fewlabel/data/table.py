"""Rows read from a file or given in Python, and where each came from."""

import datetime
import json
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import polars as pl

from fewlabel.core.errors import InputError
from fewlabel.core.messages import listed, quoted
from fewlabel.core.names import fold

LONGEST_CELL = 1_000_000


@dataclass(frozen=True)
class Table:
    """A frame whose empty cells are null. `lines` holds each row's number as an editor or spreadsheet shows it."""

    frame: pl.DataFrame
    source: str = "the data"
    lines: Sequence[int | str] | None = None
    folder: Path = Path()  # relative image paths start here
    skipped: frozenset[int] = frozenset()  # the `lines` that were skipped in a labelling tool

    def __len__(self) -> int:
        return self.frame.height

    def where(self, row: int) -> str:
        return f"{self.source}, row {row if self.lines is None else self.lines[row]}"

    def rows(self, which: slice | list[int]) -> "Table":
        lines = range(len(self)) if self.lines is None else self.lines
        return replace(
            self,
            frame=self.frame[which],
            lines=lines[which] if isinstance(which, slice) else [lines[row] for row in which],
        )

    def find(self, name: str) -> str | None:
        """The column of that name, whatever its letter case and spacing."""
        return self._names.get(name) or self._names.get(fold(name))

    @cached_property
    def _names(self) -> dict[str, str]:
        columns = self.frame.columns
        return {fold(column): column for column in reversed(columns)} | {column: column for column in columns}

    def require(self, name: str) -> str:
        column = self.find(name)
        if column is None:
            raise InputError(
                f"{self.source} has no column {quoted(name)}; it has {listed(map(quoted, self.frame.columns))}."
            )
        return column

    def check_cell_lengths(self) -> None:
        for name, dtype in self.frame.schema.items():
            if dtype == pl.String and (long := (self.frame[name].str.len_chars() > LONGEST_CELL).arg_true()).len():
                raise InputError(f"{self.where(long[0])}: a cell is over {LONGEST_CELL:,} characters; shorten it.")


def cell_text(value: Any) -> str | None:
    """A value of any type, as a person would type it into a cell."""
    if value is None or (isinstance(value, float) and value != value):
        return None
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, float) and value.is_integer() and abs(value) < 1e15:
        return str(int(value))
    if isinstance(value, datetime.datetime) and value.time() == datetime.time():
        return str(value.date())
    if isinstance(value, list | dict):
        return json.dumps(value, ensure_ascii=False, default=str)
    return str(value)


def text_column(name: str, cells: Iterable[str | None]) -> pl.Series:
    return blank_to_null(pl.Series(name, list(cells), dtype=pl.String))


def blank_to_null(column: pl.Series) -> pl.Series:
    return column.set(column.str.strip_chars().eq_missing(""), None) if column.dtype == pl.String else column


def as_text(column: pl.Series) -> pl.Series:
    if column.dtype == pl.String:
        return column
    if column.dtype.is_integer():
        return column.cast(pl.String)
    return text_column(column.name, map(cell_text, column.to_list()))


def joined_cells(cells: pl.DataFrame, separator: str) -> pl.Series:
    """Each row's texts as one, without the missing ones."""
    return cells.select(pl.concat_str(pl.all(), separator=separator, ignore_nulls=True)).to_series()


def beside(frame: pl.DataFrame, *columns: pl.Series, first: bool = False) -> pl.DataFrame:
    """Add columns of ours; a column of the user's with the same name is kept as `source_<name>`."""
    for column in columns:
        for taken in (name for name in frame.columns if fold(name) == column.name):
            renamed = f"source_{taken}"
            while renamed in frame.columns:
                renamed = f"source_{renamed}"
            frame = frame.rename({taken: renamed})
    ours = pl.DataFrame(columns)
    return ours if frame.width == 0 else ours.hstack(frame) if first else frame.hstack(ours)
