"""From the cells of a CSV file or a worksheet to a table: find the header, drop what is not data."""

import re
from collections import Counter
from collections.abc import Collection, Sequence
from itertools import chain, pairwise
from pathlib import Path

import polars as pl

from fewlabel.core.errors import EmptyFileError, InputError
from fewlabel.core.messages import log, quoted
from fewlabel.core.names import fold, tidy
from fewlabel.data.table import Table, text_column

Row = Sequence[str]

HEADER_DEPTH = 30
SAMPLE_ROWS = 200
USUAL_NAMES = frozenset({"id", "label", "text", "image"})
TOTALS = frozenset({"total", "totals", "grand total", "sum", "합계", "총계"})
UNIT = re.compile(r"[(\[].{1,12}[)\]]|[$€£₩¥%]|°[CF]|[kcm]?[gml]|m?s|min|h|years|USD|EUR|KRW|원|개|명")
NUMBER = re.compile(r"\s*[-+]?\d[\d.,\s]*(e[-+]?\d+)?\s*", re.IGNORECASE)


def is_blank(row: Row) -> bool:
    return not "".join(row).strip()


def filled(row: Row) -> set[int]:
    return {position for position, cell in enumerate(row) if cell.strip()}


def header_position(rows: Sequence[Row], expected: Collection[str]) -> int:
    """Which of these non-blank rows names the columns. Titles and export details above it are narrower."""
    sample = rows[:SAMPLE_ROWS]
    top = sample[:HEADER_DEPTH]
    names = USUAL_NAMES | {fold(name) for name in expected}
    folded = {cell: fold(cell) for cell in set().union(*sample) if len(cell) < 100 and not NUMBER.fullmatch(cell)}
    named = [
        [(position, folded[cell]) for position, cell in enumerate(row) if folded.get(cell) in names] for row in sample
    ]
    # A value such as "text" that comes back in its column is a category, not a column's name.
    repeats = Counter(each for row in named for each in row)
    known = [sum(repeats[each] == 1 for each in row) for row in named[:HEADER_DEPTH]]
    best = known.index(max(known))
    widths = [len(filled(row)) for row in top]
    if known[best] and widths[best] >= max(widths[: best + 1]) and not any(map(NUMBER.fullmatch, top[best])):
        return best

    uses = Counter(position for row in sample for position in filled(row))
    usual = {position for position, count in uses.items() if 2 * count >= len(sample)}
    needed = usual - {0} if len(usual) > 1 else usual  # an exported index has no name
    return next((position for position, row in enumerate(top) if needed <= filled(row)), 0)


def table_from_grid(grid: Sequence[Row], path: Path, expected: Collection[str]) -> Table:
    lines = [number for number, row in enumerate(grid, 1) if not is_blank(row)]
    rows = [grid[number - 1] for number in lines]
    if not rows:
        raise EmptyFileError(f"{path} is empty; give a file with a header and at least one row.")
    start = header_position(rows, expected)
    header, header_line = [tidy(cell) for cell in rows[start]], lines[start]
    _check_header(header, f"{path}, row {header_line}")
    if start:
        log.info(f"{path}: row {header_line} is the header; the rows above it are left out.")
    rows, lines = rows[start + 1 :], lines[start + 1 :]
    if len(rows) > 1 and _is_units(rows[0], rows[1]):
        log.info(f"{path}: row {lines.pop(0)} holds units and is left out.")
        rows.pop(0)
    if rows and _is_totals(rows[-1]):
        log.info(f"{path}: row {lines.pop()} holds totals and is left out.")
        rows.pop()
    for row, line in zip(rows, lines, strict=True):
        if len(row) > len(header) and not is_blank(row[len(header) :]):
            raise InputError(
                f"{path}, row {line}: {len(row)} cells under a header of {len(header)}; "
                "put quotes around a cell that holds the separator."
            )

    columns = []
    # As one flat column, which is several times quicker to transpose than the rows are.
    width = len(header)
    flat = text_column("", chain.from_iterable(_fitted(row, width) for row in rows))
    for position, name in enumerate(header):
        column = flat.gather_every(width, position).alias(name or f"unnamed_{position + 1}")
        if name or column.count():
            columns.append(column)
    return Table(pl.DataFrame(columns), str(path), lines, path.parent)


def _fitted(row: Row, width: int) -> Row:
    return row if len(row) == width else [*row[:width], *[""] * (width - len(row))]


def _check_header(header: Row, where: str) -> None:
    names = [name for name in header if name]
    if repeated := [name for name, count in Counter(map(fold, names)).items() if count > 1]:
        raise InputError(f"{where}: two columns are called {quoted(repeated[0])}; give each its own name in a header.")
    numbers = [name for name in names if NUMBER.fullmatch(name)]
    steps = {int(after) - int(before) for before, after in pairwise(filter(str.isdecimal, numbers))}
    counting = len(steps) == 1 and min(steps) > 0  # 0, 1, 2 or 2019, 2020, 2021 are names
    if 2 * len(numbers) > len(names) and not counting:
        raise InputError(f"{where}: this looks like data, not column names; add a header row above it.")


def _is_units(row: Row, below: Row) -> bool:
    """Nothing but units, at least one of them above a number."""
    above_numbers = (position < len(below) and NUMBER.fullmatch(below[position]) for position in filled(row))
    return all(UNIT.fullmatch(row[position].strip()) for position in filled(row)) and any(above_numbers)


def _is_totals(row: Row) -> bool:
    first, *rest = (cell for cell in row if cell.strip())
    return fold(first).rstrip(":") in TOTALS and bool(rest) and all(map(NUMBER.fullmatch, rest))
