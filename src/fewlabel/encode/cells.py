"""Table cells as vectors: standardised numbers and dates, and one-hot categories."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
import polars as pl

from fewlabel.core.arrays import Floats, one_hot
from fewlabel.core.errors import InputError
from fewlabel.core.messages import counted, log, quoted
from fewlabel.core.names import fold
from fewlabel.core.records import storable
from fewlabel.data.columns import MOSTLY
from fewlabel.data.table import Table, as_text
from fewlabel.data.values import Reading, read_dates, read_numbers

MOST_CATEGORIES = 64  # rarer values share no column, as a few dozen labels could not teach them
FURTHEST = 4.0  # standard deviations; one typing slip must not dominate every distance
GAP_WEIGHT = 0.5


@storable
@dataclass(frozen=True)
class Quantity:
    """A column of numbers or dates. An empty cell is the mean, with a mark if the pool had such cells."""

    column: str
    kind: Literal["number", "date"]
    spelling: str
    mean: float
    deviation: float
    marks_gaps: bool

    @classmethod
    def fit(cls, table: Table, column: str, kind: Literal["number", "date"], spelling: str | None) -> "Quantity":
        reading = read_quantity(table, column, kind, spelling)
        values = reading.values.drop_nulls().to_numpy()
        if len(values) == 0:
            return cls(column, kind, reading.spelling, 0.0, 1.0, False)
        low, high = np.quantile(values, [0.001, 0.999], method="nearest")
        usual = np.clip(values, low, high) if low < high else values
        return cls(
            column, kind, reading.spelling, float(usual.mean()), float(usual.std()) or 1.0, len(values) < len(table)
        )

    @property
    def width(self) -> int:
        return 1 + self.marks_gaps

    def encode(self, table: Table) -> Floats:
        values = read_quantity(table, self.column, self.kind, self.spelling).values.to_numpy()
        scaled = np.nan_to_num(np.clip((values - self.mean) / self.deviation, -FURTHEST, FURTHEST))
        return np.column_stack([scaled, GAP_WEIGHT * np.isnan(values)][: self.width]).astype(np.float32)


@storable
@dataclass(frozen=True)
class Category:
    """A column of repeated values. An empty cell is a value like any other; an unseen one is all zeros."""

    column: str
    values: list[str]

    @classmethod
    def fit(cls, table: Table, column: str) -> "Category":
        values, counts = np.unique(_folded(table, column).to_numpy(), return_counts=True)
        return cls(column, sorted(values[np.argsort(-counts, kind="stable")[:MOST_CATEGORIES]]))

    @property
    def width(self) -> int:
        return len(self.values)

    def encode(self, table: Table) -> Floats:
        codes = _folded(table, self.column).replace_strict(self.values, range(self.width), default=-1)
        return one_hot(codes.to_numpy(), self.width)


def read_quantity(table: Table, column: str, kind: str, spelling: str | None) -> Reading:
    cells = table.frame[table.require(column)]
    reading = (read_dates if kind == "date" else read_numbers)(cells, spelling)
    if reading.rival:
        row = cells.is_not_null().arg_true()[0]
        raise InputError(
            f"{table.where(row)}: {quoted(cells[row])} in column {quoted(column)} could be day-first or month-first; "
            "write the dates like 2024-01-31."
        )
    return reading


def check_quantity(table: Table, quantity: Quantity) -> None:
    """A few cells that are not numbers (or dates) count as empty, and that is said; many are an error."""
    reading = read_quantity(table, quantity.column, quantity.kind, quantity.spelling)
    if reading.misfits.len():
        row = reading.misfits[0]
        cell = table.frame[quantity.column][row]
        first = f"{table.where(row)}: {quoted(cell)} in column {quoted(quantity.column)} is not a {quantity.kind}"
        if reading.share < MOSTLY:
            raise InputError(f"{first}; correct it, or leave the cell empty.")
        log.warning(f"{first}; {counted(reading.misfits.len(), 'such cell')} read as empty.")


def _folded(table: Table, column: str) -> pl.Series:
    cells = as_text(table.frame[table.require(column)]).fill_null("")
    distinct = cells.unique()
    return cells.replace_strict(distinct, [fold(cell) for cell in distinct], return_dtype=pl.String)
