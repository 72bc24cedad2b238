"""Reading a file or folder of any supported kind into a `Table`."""

import re
import zipfile
from collections.abc import Collection, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import polars as pl

from fewlabel.core.arrays import as_vectors
from fewlabel.core.errors import EmptyFileError, InputError
from fewlabel.core.messages import log, quoted
from fewlabel.data.delimited import read_grid, unguard_formulas
from fewlabel.data.folders import read_image_folder
from fewlabel.data.grid import table_from_grid
from fewlabel.data.hugging_face import METADATA_FILES, parquet_files, read_parquet, read_saved, stacked
from fewlabel.data.images import SUFFIXES
from fewlabel.data.json_rows import read_json
from fewlabel.data.objects import from_polars, from_vectors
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
            table = _folder(path, encoding)
        case ".csv" | ".tsv":
            table = table_from_grid(read_grid(_decode(path, encoding), path, expected), path, expected)
            table = replace(table, frame=pl.DataFrame([unguard_formulas(column) for column in table.frame]))
        case ".xlsx" | ".xlsm":
            table = table_from_grid(_worksheet(path), path, expected)
        case ".jsonl" | ".ndjson" | ".json":
            text = _decode(path, encoding)
            table = read_json(path, text, *_filled_lines(text))
        case ".txt":
            lines, texts = _filled_lines(_decode(path, encoding))
            table = Table(pl.DataFrame([text_column("text", texts)]), str(path), lines, path.parent)
        case ".parquet":
            table = _numbered(read_parquet(path), path, path.parent)
        case ".npy":
            table = _npy(path)
        case _:
            raise InputError(
                f"{path}: cannot read this kind of file; "
                "give a .csv, .tsv, .xlsx, .json, .jsonl, .parquet, .txt or .npy file, or a folder of images."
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


def _folder(path: Path, encoding: str | None) -> Table:
    if (path / "dataset_dict.json").is_file():
        raise InputError(f"{path} holds several splits; name one of its subfolders, such as {path / 'train'}.")
    if (path / "dataset_info.json").is_file() and (path / "state.json").is_file():
        return _numbered(read_saved(path), path, path)
    if metadata := next((path / name for name in METADATA_FILES if (path / name).is_file()), None):
        table = read_table(metadata, encoding, ["file_name"])
        if (column := table.find("file_name")) and not table.find("image"):
            return replace(table, frame=table.frame.rename({column: "image"}))
    if (files := parquet_files(path)) and not any(file.suffix.lower() in SUFFIXES for file in path.rglob("*")):
        return _numbered(stacked([read_parquet(file) for file in files]), path, path)
    return read_image_folder(path)


def _numbered(frame: pl.DataFrame, source: Path, folder: Path) -> Table:
    return Table(from_polars(frame), str(source), range(1, frame.height + 1), folder)


def _npy(path: Path) -> Table:
    try:
        array = np.lib.format.open_memmap(path, mode="r")
        if array.dtype.kind not in "biuf":
            raise ValueError(f"it holds {array.dtype}")
    except ValueError as error:
        raise InputError(f"{path} is not an array of numbers ({error}); save a matrix with numpy.save.") from None
    return Table(from_vectors(as_vectors(array, str(path))), str(path))
