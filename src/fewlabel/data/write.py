"""Writing a frame in the format that its file name asks for."""

from pathlib import Path

import polars as pl

from fewlabel.core.errors import FewlabelError, InputError
from fewlabel.core.files import replacing
from fewlabel.core.messages import log
from fewlabel.data.delimited import guard_formulas
from fewlabel.data.table import as_text

SUFFIXES = (".csv", ".tsv", ".xlsx", ".jsonl", ".parquet")
WORKSHEET_ROWS = 1_048_575  # below the header
WORKSHEET_COLUMNS = 16_384
WORKSHEET_CELL = 32_767


def check_writable(path: Path, *suffixes: str) -> None:
    """Fail before the long work, not after it."""
    if path.suffix.lower() not in (suffixes := suffixes or SUFFIXES):
        raise InputError(f"{path}: cannot write this kind of file; end its name with {', '.join(suffixes)}.")
    if not path.parent.is_dir():
        raise InputError(f"{path}: the folder {path.parent} does not exist; create it or choose another path.")


def write_table(frame: pl.DataFrame, path: Path) -> None:
    """Image bytes and vectors go to Parquet alone; the other formats leave those columns out."""
    check_writable(path)
    suffix = path.suffix.lower()
    if suffix != ".parquet":
        frame = pl.DataFrame([column for column in frame if column.dtype not in (pl.Binary, pl.Array)])
    with replacing(path) as draft:
        if suffix == ".parquet":
            frame.write_parquet(draft)
        elif suffix == ".jsonl":
            frame.write_ndjson(draft)
        elif suffix == ".xlsx":
            _write_workbook(frame, draft, path)
        else:
            _write_delimited(frame, draft, "\t" if suffix == ".tsv" else ",")


def _write_delimited(frame: pl.DataFrame, draft: Path, separator: str) -> None:
    frame = pl.DataFrame([column if column.dtype.is_numeric() else guard_formulas(as_text(column)) for column in frame])
    frame.columns = guard_formulas(pl.Series(frame.columns, dtype=pl.String)).to_list()
    text = frame.write_csv(separator=separator)
    # Excel reads UTF-8 only behind a byte-order mark; plain ASCII needs none.
    draft.write_text(text, encoding="ascii" if text.isascii() else "utf-8-sig", newline="")


def _write_workbook(frame: pl.DataFrame, draft: Path, path: Path) -> None:
    from xlsxwriter import Workbook
    from xlsxwriter.exceptions import FileCreateError

    if frame.height > WORKSHEET_ROWS or frame.width > WORKSHEET_COLUMNS:
        raise InputError(f"{path}: the table is larger than a worksheet; write .csv or .parquet instead.")
    columns = [column if column.dtype.is_numeric() else as_text(column) for column in frame]
    try:
        with Workbook(draft, {"nan_inf_to_errors": True}) as workbook:
            sheet = workbook.add_worksheet()
            heading = workbook.add_format({"bold": True, "bottom": 1})
            # The text format keeps 007 and 1-2 as typed, in the empty label cells too.
            text = workbook.add_format({"num_format": "@", "text_wrap": True, "valign": "top"})
            sheet.freeze_panes(1, 0)
            for position, column in enumerate(columns):
                sheet.write_string(0, position, column.name, heading)
                write = sheet.write_number
                if column.dtype == pl.String:
                    write = sheet.write_string
                    longest = max(column.str.len_chars().fill_null(0), default=0)
                    if longest > WORKSHEET_CELL:
                        log.warning(f"{path}: a cell holds {WORKSHEET_CELL:,} characters; longer ones are cut short.")
                    sheet.set_column(position, position, min(max(longest + 2, 16), 80), text)
                for row, value in enumerate(column, 1):
                    if value is not None:
                        write(row, position, value)
    except FileCreateError as error:
        raise FewlabelError(f"{path} could not be written ({error}).") from None
