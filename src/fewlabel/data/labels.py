"""Labels as users give them: a column in a file, or `y` in Python."""

import re
import warnings
from collections.abc import Collection
from typing import Any

import numpy as np

from fewlabel.core.arrays import UNLABELLED, Integers
from fewlabel.core.errors import InputError
from fewlabel.core.messages import quoted
from fewlabel.core.names import LONGEST_CLASS_NAME, MOST_CLASSES, fold, tidy
from fewlabel.data.table import Table, as_text

LIST_ENTRY = re.compile(r"""\s*(?:"([^"]*)"|'([^']*)'|(-?\d+))\s*(?:,|$)""")


def read_labels(table: Table, column: str, known: Collection[str] = ()) -> dict[int, str]:
    """The class name of each row that has one."""
    cells = as_text(table.frame[column])
    first_rows = {cells[row]: row for row in cells.arg_unique() if cells[row] is not None}
    names = {cell: _class_name(cell, table.where(row)) for cell, row in first_rows.items()}
    existing = {fold(name) for name in known}
    classes = existing | {fold(name) for name in names.values() if name}
    if len(classes) > MOST_CLASSES:
        raise InputError(
            f"{table.source}: column {quoted(column)} would make {len(classes):,} classes, and the limit is "
            f"{MOST_CLASSES:,}; check that it is the label column."
        )
    for cell, name in names.items():
        parts = {fold(part) for part in re.split(r"[,;|\n]", cell)}
        if len(parts) > 1 and parts <= classes and fold(name) not in existing:
            raise InputError(f"{table.where(first_rows[cell])}: {quoted(cell)} is several labels; keep one.")
    return {row: names[cell] for row, cell in enumerate(cells) if cell is not None and names[cell]}


def _class_name(cell: str, where: str) -> str:
    name = tidy(cell)
    if name.startswith("[") and name.endswith("]") and not LIST_ENTRY.sub("", name[1:-1]):
        entries = ["".join(groups) for groups in LIST_ENTRY.findall(name[1:-1])]
        if len(entries) > 1:
            raise InputError(f"{where}: {quoted(cell)} is several labels; keep one.")
        name = tidy("".join(entries))
    if len(name) > LONGEST_CLASS_NAME:
        raise InputError(f"{where}: the label is over {LONGEST_CLASS_NAME} characters; check that it is a class name.")
    return name


def encode_labels(y: Any, rows: int) -> tuple[np.ndarray, Integers]:
    """The sorted classes, and each row's position among them. None, NaN and the integer -1 are unlabelled."""
    if y is None:
        return np.array([]), np.full(rows, UNLABELLED)
    if hasattr(y, "isna"):  # pandas' NA cannot be compared
        y = np.where(y.isna(), None, y.to_numpy(dtype=object)) if y.isna().to_numpy().any() else y.to_numpy()
    elif hasattr(y, "to_list"):
        y = y.to_list()
    # A list that mixes words with -1 must not become all strings.
    values = np.array(y, dtype=object) if isinstance(y, list | tuple) else np.asarray(y)
    if values.shape != (rows,):
        raise InputError(f"y has shape {values.shape}; give one label, or None, for each of the {rows} rows.")

    if values.dtype.kind == "O":
        if any(isinstance(value, list | tuple | set | np.ndarray) for value in values):
            raise InputError("y holds several labels for one row; keep one.")
        missing = np.array([value is None or value != value or value == UNLABELLED for value in values], dtype=bool)
        if len({isinstance(value, str) for value in values[~missing]}) > 1:
            raise InputError("y mixes words and numbers; use one kind, and None for an unlabelled row.")
        given = np.array(values[~missing].tolist())
    else:
        missing = (values != values) | (values == UNLABELLED) if values.dtype.kind in "if" else np.zeros(rows, bool)
        given = values[~missing]
    if given.dtype.kind == "U" and np.isin(given, ("-1", "nan", "")).any() and values.dtype.kind == "U":
        warnings.warn("y is an array of strings, so '-1', 'nan' and '' are classes; use None instead.", stacklevel=3)
    if given.dtype.kind == "f" and not (np.isfinite(given) & (given == np.round(given))).all():
        raise InputError("Unknown label type: y is continuous; give class names or whole numbers.")

    classes, positions = np.unique(given, return_inverse=True)
    if len(classes) > MOST_CLASSES:
        raise InputError(f"y has {len(classes):,} classes, and the limit is {MOST_CLASSES:,}.")
    if classes.tolist() == [1] and (values[missing] == UNLABELLED).any():
        warnings.warn("-1 means unlabelled, so 1 is the only class; if -1 is a class, call it 0.", stacklevel=3)
    codes = np.full(rows, UNLABELLED)
    codes[~missing] = positions
    return classes, codes
