"""Python objects (lists, arrays, pandas and Polars frames) as a `Table`."""

from collections.abc import Iterable, Mapping, Sequence
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from fewlabel.core.arrays import Floats, as_vectors
from fewlabel.core.errors import InputError
from fewlabel.core.names import fold, tidy
from fewlabel.data.hugging_face import of_dataset
from fewlabel.data.table import Table, blank_to_null, cell_text, text_column


def is_vectors(items: Any) -> bool:
    """Whether these are rows of bare numbers, which need no encoder. A frame's named columns make it a table."""
    if hasattr(items, "toarray"):  # sparse
        return True
    if (
        hasattr(items, "columns")
        or hasattr(items, "column_names")
        or isinstance(items, str | bytes | PathLike | Mapping)
    ):
        return False
    if isinstance(items, list | tuple):
        return len(items) > 0 and all(np.ndim(item) == 1 and is_vectors(np.asarray([item])) for item in items[:100])
    array = items if hasattr(items, "dtype") and hasattr(items, "ndim") else np.asarray(items)
    if getattr(array.dtype, "kind", "f") in "OUS":
        return array.ndim == 2 and not any(isinstance(cell, str | bytes) for cell in np.asarray(array).flat)
    return bool(array.ndim <= 2) and not isinstance(items, pl.Series)


def table_of(data: Any, encoding: str | None, expected: Sequence[str]) -> Table:
    """A path's table, or Python objects'. It has at least one row."""
    from fewlabel.data.read import read_table

    table = read_table(Path(data), encoding, expected) if isinstance(data, str | PathLike) else table_from_objects(data)
    if len(table) == 0:
        raise InputError("There are no rows; give at least one.")
    return table


def table_from_objects(items: Any, names: Sequence[str] = ()) -> Table:
    """`names` are given to the columns of a bare matrix, if they are as many."""
    if isinstance(items, str | bytes | PathLike):
        raise InputError("Expected several items, such as a list of texts, but got one; wrap it in a list.")
    if isinstance(items, pl.DataFrame):
        frame = from_polars(items)
    elif hasattr(items, "column_names"):
        if not hasattr(items, "features") or not hasattr(items, "__len__"):
            raise InputError("Expected one Hugging Face Dataset; choose a split, and do not stream it.")
        frame = from_polars(of_dataset(items))
    elif hasattr(items, "iloc") and items.ndim == 2:
        if len({fold(str(name)) for name in items.columns}) < items.shape[1]:
            raise InputError("Two columns of the data frame have the same name; rename one.")
        frame = pl.DataFrame([_from_pandas(tidy(str(name)), column) for name, column in items.items()])
    elif hasattr(items, "iloc"):
        frame = _sole_column(_from_pandas("", items))
    elif isinstance(items, Mapping):
        frame = pl.DataFrame([_column(tidy(str(name)), list(values)) for name, values in items.items()])
    elif is_vectors(items) and np.shape(items)[1:] != (len(names),):
        frame = from_vectors(as_vectors(items))
    else:
        values = list(items)
        if values and isinstance(values[0], Mapping):
            frame = from_records(values)
        elif values and isinstance(values[0], list | tuple | np.ndarray) and np.ndim(values[0]) == 1:
            header = names if len(names) == len(values[0]) else [f"column_{n}" for n in range(len(values[0]))]
            frame = from_records([dict(zip(header, row, strict=True)) for row in values])
        else:
            frame = _sole_column(_column("", values))
    table = Table(frame)
    table.check_cell_lengths()
    return table


def from_vectors(vectors: Floats) -> pl.DataFrame:
    return pl.DataFrame([pl.Series("vector", vectors)])


def from_records(records: Sequence[Mapping[Any, Any]]) -> pl.DataFrame:
    spellings = {key: fold(str(key)) for key in dict.fromkeys(key for record in records for key in record)}
    columns: dict[str, tuple[str, list[Any]]] = {}
    for key, folded in spellings.items():
        columns.setdefault(folded, (tidy(str(key)), [None] * len(records)))
    for row, record in enumerate(records):
        for key, value in record.items():
            columns[spellings[key]][1][row] = value
    return pl.DataFrame([_column(name, values) for name, values in columns.values()])


def from_polars(frame: pl.DataFrame) -> pl.DataFrame:
    columns = []
    for column in frame:
        if isinstance(column.dtype, pl.Struct) and {"bytes", "path"} == set(column.struct.fields):
            # Hugging Face's image column holds either the file's bytes or its path.
            field = "bytes" if column.struct.field("bytes").count() else "path"
            column = column.struct.field(field).alias(column.name)
        elif isinstance(column.dtype, pl.List | pl.Array) and column.dtype.inner.is_float():
            column = _as_vectors(column)
        elif column.dtype in (pl.Categorical, pl.Enum, pl.Null):
            column = column.cast(pl.String)
        elif column.dtype.is_float():
            column = column.fill_nan(None)
        columns.append(blank_to_null(column).alias(tidy(column.name)))
    return pl.DataFrame(columns)


def _as_vectors(column: pl.Series) -> pl.Series:
    widths = (column.list if column.dtype == pl.List else column.arr).len().unique()
    if widths.len() == 1 and widths[0]:
        return column.cast(pl.Array(pl.Float32, widths[0]))
    return text_column(column.name, map(cell_text, column.to_list()))


def _from_pandas(name: str, column: Any) -> pl.Series:
    if isinstance(column.dtype, np.dtype) and column.dtype.kind in "iuf":
        return pl.Series(name, column.to_numpy(), nan_to_null=True)
    return _column(name, [None if gap else value for value, gap in zip(column.tolist(), column.isna(), strict=True)])


def _column(name: str, values: list[Any]) -> pl.Series:
    values = [value["bytes"] or value["path"] if _is_image_record(value) else value for value in values]
    first = next((value for value in values if value is not None), None)
    if isinstance(first, bytes) and all(isinstance(value, bytes | None) for value in values):
        return pl.Series(name, values, dtype=pl.Binary)
    if isinstance(first, bytes) or hasattr(first, "getpixel") or (isinstance(first, np.ndarray) and first.ndim > 1):
        return pl.Series(name, values, dtype=pl.Object)
    if isinstance(first, list | np.ndarray) and any(isinstance(number, float | np.floating) for number in first):
        return _vector_column(name, values)
    return text_column(name, (value if isinstance(value, str) else cell_text(value) for value in values))


def _is_image_record(value: Any) -> bool:
    return isinstance(value, dict) and value.keys() == {"bytes", "path"}


def _vector_column(name: str, rows: Iterable[Any]) -> pl.Series:
    try:
        return pl.Series(name, np.array(list(rows), dtype=np.float32))
    except (ValueError, TypeError):  # lists of several lengths are not vectors
        return text_column(name, (cell_text(None if row is None else list(row)) for row in rows))


def _sole_column(column: pl.Series) -> pl.DataFrame:
    name = "text" if column.dtype == pl.String else "vector" if column.dtype == pl.Array else "image"
    return pl.DataFrame([column.alias(name)])
