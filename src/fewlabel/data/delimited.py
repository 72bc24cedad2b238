"""CSV and TSV text: which separator it uses, its cells, and keeping cells from becoming formulas."""

import csv
import io
import re
from collections import Counter
from collections.abc import Collection
from itertools import islice
from pathlib import Path

import polars as pl

from fewlabel.core.errors import InputError
from fewlabel.data.grid import SAMPLE_ROWS, Row, filled, header_position, is_blank
from fewlabel.data.table import LONGEST_CELL

SEPARATORS = ",;\t|"
FORMULA = r"'*(?:\s*[=+\-@]|[\t\r])"


def guard_formulas(column: pl.Series) -> pl.Series:
    """Put an apostrophe before whatever a spreadsheet would run. `unguard_formulas` is the inverse."""
    numbers = column.str.replace(",", ".", literal=True).cast(pl.Float64, strict=False).is_finite().fill_null(False)
    if numbers.sum() == column.count():  # a wide table has thousands of such columns
        return column
    risky = column.str.contains(f"^{FORMULA}") & ~numbers
    return ("'" + column).zip_with(risky.fill_null(False), column).alias(column.name)


def unguard_formulas(column: pl.Series) -> pl.Series:
    return column.str.replace(f"^'({FORMULA})", "${1}") if column.str.starts_with("'").any() else column


def read_grid(text: str, path: Path, expected: Collection[str]) -> list[Row]:
    csv.field_size_limit(max(csv.field_size_limit(), LONGEST_CELL + 1))
    if hint := re.match(r'"?sep=(.)"?(?=[\r\n])', text):  # Excel's way to name the separator
        separator, text = hint[1], text[hint.end() :]
    else:
        usual = "\t" if path.suffix.lower() == ".tsv" else ","
        fits = {separator: _fit(text, separator, expected) for separator in usual + SEPARATORS}
        separator = max(fits, key=fits.__getitem__)

    rows: list[Row] = []
    try:
        rows.extend(csv.reader(io.StringIO(text, newline=""), delimiter=separator, skipinitialspace=True, strict=True))
    except csv.Error as error:
        if "field limit" in str(error):
            problem = f"a cell is over {LONGEST_CELL:,} characters; shorten it, or close its quotation mark"
        elif separator == "\t":  # the TSV format itself has no quoting, so a quotation mark may be plain text
            return [line.split("\t") for line in re.split(r"\r\n|\r|\n", text)]
        else:
            problem = 'a quotation mark is not closed where the cell ends; close it, and write "" for one inside a cell'
        raise InputError(f"{path}, row {len(rows) + 1}: {problem}.") from None
    if rows and rows[0] and rows[0][0].startswith("```"):
        raise InputError(f"{path}, row 1: the table is inside a Markdown code fence; delete the ``` lines.")
    return rows


def _fit(text: str, separator: str, expected: Collection[str]) -> tuple[float, int]:
    """How well a separator explains the first rows: the share that have the usual width, then that width."""
    reader = csv.reader(io.StringIO(text[:LONGEST_CELL], newline=""), delimiter=separator, skipinitialspace=True)
    rows = [row for row in islice(reader, SAMPLE_ROWS) if not is_blank(row)]
    if not rows:
        return 0, 0
    start = header_position(rows, expected)
    width, count = Counter(map(len, rows[start:])).most_common(1)[0]
    if max(filled(rows[start])) == 0 or (start and 2 * count <= len(rows) - start):
        return 0, 0
    return count / len(rows), width
