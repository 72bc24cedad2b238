"""Reading a file or folder of any supported kind into a `Table`."""

import json
import re
import zipfile
from collections.abc import Collection, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from fewlabel.core.arrays import as_vectors
from fewlabel.core.errors import EmptyFileError, InputError
from fewlabel.core.messages import log, quoted
from fewlabel.data.delimited import read_grid, unguard_formulas
from fewlabel.data.folders import read_image_folder
from fewlabel.data.grid import table_from_grid
from fewlabel.data.objects import from_polars, from_records, from_vectors
from fewlabel.data.table import Table, cell_text, text_column

LARGEST_WORKBOOK = 2**31  # bytes, unpacked
# What spreadsheets and editors save. Fewer candidates make the choice right on short files too.
ENCODINGS = ["utf_8", "utf_16", "utf_32", "cp949", "cp1252", "cp932", "gb18030", "cp1251"]


def read_table(path: Path, encoding: str | None = None, expected: Collection[str] = ()) -> Table:
    """Read DATA. `expected` are column names that help to tell the header from a title above it."""
    if not path.exists():
        raise InputError(f"{path} does not exist; check the path.")
    match "/" if path.is_dir() else path.suffix.lower():
        case "/":
            table = read_image_folder(path)
        case ".csv" | ".tsv":
            table = table_from_grid(read_grid(_decode(path, encoding), path, expected), path, expected)
            table = replace(table, frame=pl.DataFrame([unguard_formulas(column) for column in table.frame]))
        case ".xlsx" | ".xlsm":
            table = table_from_grid(_worksheet(path), path, expected)
        case ".jsonl" | ".ndjson":
            table = _json_lines(path, _decode(path, encoding))
        case ".txt":
            lines, texts = _filled_lines(_decode(path, encoding))
            table = Table(pl.DataFrame([text_column("text", texts)]), str(path), lines, path.parent)
        case ".parquet":
            table = _parquet(path)
        case ".npy":
            table = _npy(path)
        case _:
            raise InputError(
                f"{path}: cannot read this kind of file; "
                "give a .csv, .tsv, .xlsx, .jsonl, .parquet, .txt or .npy file, or a folder of images."
            )
    if len(table) == 0:
        raise EmptyFileError(f"{path} has no rows; give a file with at least one item.")
    table.check_cell_lengths()
    return table


def _decode(path: Path, encoding: str | None) -> str:
    from charset_normalizer import from_bytes

    candidates = [encoding] if encoding else ENCODINGS
    matches = from_bytes(path.read_bytes(), cp_isolation=candidates, threshold=10, preemptive_behaviour=False)
    # Bytes are not valid UTF-8 by accident, however odd the text looks.
    match = min(matches, key=lambda match: "utf_8" not in match.could_be_from_charset, default=None)
    if match is None:
        raise InputError(f"{path} is not {encoding or 'readable'} text; save it as UTF-8 or name its --encoding.")
    if "utf_8" not in match.could_be_from_charset:
        log.info(f"{path}: read as {match.encoding}; if that is wrong, name its --encoding.")
    return str(match)


def _filled_lines(text: str) -> tuple[Sequence[int], list[str]]:
    numbered = {number: line for number, line in enumerate(re.split(r"\r\n|\r|\n", text), 1) if line.strip()}
    return list(numbered), list(numbered.values())


def _json_lines(path: Path, text: str) -> Table:
    lines, texts = _filled_lines(text)
    records: list[dict[str, Any]] = []
    for number, line in zip(lines, texts, strict=True):
        try:
            record = json.loads(line)
            json.dumps(record, ensure_ascii=False).encode()  # refuses half of a surrogate pair
        except (ValueError, RecursionError) as error:
            raise InputError(f"{path}, row {number}: not JSON ({error}); write one object on each line.") from None
        if not isinstance(record, dict):
            raise InputError(f'{path}, row {number}: not an object; write each row like {{"text": "..."}}.')
        records.append(record)
    return Table(from_records(records), str(path), lines, path.parent)


def _worksheet(path: Path) -> list[list[str]]:
    from python_calamine import CalamineError, CalamineWorkbook, SheetVisibleEnum

    try:
        with zipfile.ZipFile(path) as archive:
            if sum(member.file_size for member in archive.infolist()) > LARGEST_WORKBOOK:
                raise InputError(f"{path} unpacks to over {LARGEST_WORKBOOK >> 30} GB; save it as CSV or Parquet.")
        with CalamineWorkbook.from_path(path) as workbook:
            names = [sheet.name for sheet in workbook.sheets_metadata if sheet.visible == SheetVisibleEnum.Visible]
            sheets = [
                sheet for name in names if (sheet := workbook.get_sheet_by_name(name, load_merged_cells=False)).height
            ]
    except (CalamineError, zipfile.BadZipFile) as error:
        raise InputError(f"{path} is not a readable workbook ({error}); save it again as .xlsx.") from None
    if not sheets:
        return []
    sheet = max(sheets, key=lambda sheet: sheet.height)  # a cover sheet or a list of classes is shorter than the data
    if len(sheets) > 1:
        log.info(f"{path}: read the longest of {len(sheets)} sheets, {quoted(sheet.name)}.")
    above = sheet.start[0] if sheet.start else 0  # the empty rows count in messages, but need no cells
    return [[]] * above + [[cell_text(cell) or "" for cell in row] for row in sheet.to_python()]


def _parquet(path: Path) -> Table:
    try:
        frame = from_polars(pl.read_parquet(path, glob=False))
        notes = json.loads(pl.read_parquet_metadata(path).get("huggingface", "{}"))
    except pl.exceptions.PolarsError as error:
        raise InputError(f"{path} is not a readable Parquet file ({error}); export it again.") from None
    # Hugging Face datasets store a class as its number in a list of names, and no label as -1.
    for column, feature in notes.get("info", {}).get("features", {}).items():
        if isinstance(feature, dict) and feature.get("_type") == "ClassLabel" and column in frame.columns:
            names = dict(enumerate(feature["names"]))
            frame = frame.with_columns(frame[column].replace_strict(names, default=None, return_dtype=pl.String))
    return Table(frame, str(path), range(1, frame.height + 1), path.parent)


def _npy(path: Path) -> Table:
    try:
        array = np.lib.format.open_memmap(path, mode="r")
        if array.dtype.kind not in "biuf":
            raise ValueError(f"it holds {array.dtype}")
    except ValueError as error:
        raise InputError(f"{path} is not an array of numbers ({error}); save a matrix with numpy.save.") from None
    return Table(from_vectors(as_vectors(array, str(path))), str(path))
