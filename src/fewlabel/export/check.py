"""Checking an exported model against its original."""

import datetime
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from fewlabel.core.arrays import squared_lengths
from fewlabel.core.errors import FewlabelError
from fewlabel.data.objects import from_records
from fewlabel.data.table import Table
from fewlabel.encode.cells import Category, read_quantity
from fewlabel.encode.encoder import Encoder
from fewlabel.encode.parts import CellPart, VectorPart, image_sources
from fewlabel.export.runner import Classifier
from fewlabel.model import Model

MADE_UP = 8
VECTORS_APART = 0.06  # of their length: the original may compute in bfloat16
VECTORS_APART_IN_INT8 = 0.15
PROBABILITIES_APART = 0.005  # on average, as a tie between neighbours may fall either way
WORDS = "Where is my parcel? 택배가 아직 안 왔어요. It cost €12,50 and wasn't late! "


def check_export(model: Model, folder: Path, examples: Table | None) -> str:
    """The encoders on the same items, and the heads on the same vectors."""
    exported, rng, encoder = Classifier(folder), np.random.default_rng(0), model.encoder
    if encoder is None:
        vectors = theirs = rng.standard_normal((MADE_UP, model.width), np.float32)
    else:
        tables = [encoder.align(Table(from_records([_made_up(encoder, rng, size) for size in range(MADE_UP)])))]
        tables += [examples] if examples else []
        vectors = np.vstack([encoder.encode(table)[0] for table in tables])
        theirs = np.vstack([exported.embed(_as_values(encoder, table)) for table in tables])
    wanted = model.probabilities(vectors)
    apart = np.sqrt(squared_lengths(theirs - vectors).sum() / max(squared_lengths(vectors).sum(), 1e-12))
    differing = np.abs(exported.run("model.onnx", vectors=vectors) - wanted).max(axis=1).mean()
    in_int8 = encoder is not None and any(getattr(part, "int8", False) for part in encoder.parts)
    if not (apart <= (VECTORS_APART_IN_INT8 if in_int8 else VECTORS_APART) and differing <= PROBABILITIES_APART):
        raise FewlabelError(
            f"The export differs from the model (vectors by {apart:.1%}, probabilities by {differing:.3f}), "
            "so it was not kept; use `fewlabel predict`."
        )
    found = exported.run("model.onnx", vectors=theirs)
    same = int((found.argmax(axis=1) == wanted.argmax(axis=1)).sum())
    largest = np.abs(found - wanted).max()
    return f"it gives the original's class for {same} of {len(found)} items, with probabilities within {largest:.3f}"


def _made_up(encoder: Encoder, rng: np.random.Generator, size: int) -> dict[str, Any]:
    row: dict[str, Any] = {
        name: (WORDS * 50)[: 5 * 5 ** (size // 2) * 2 ** (size % 2)]
        if kind == "text"
        else np.kron(rng.integers(256, size=(3, 4, 3)), np.ones((20, 20, 1))).astype(np.uint8)
        for name, kind in encoder.inputs.items()
    }
    for part in encoder.parts:
        if isinstance(part, VectorPart):
            row[part.column] = rng.standard_normal(part.width)
        for cell in part.columns if isinstance(part, CellPart) else []:
            if isinstance(cell, Category):
                row[cell.column] = rng.choice(cell.values)
            else:
                value = cell.mean + cell.deviation * rng.normal()
                row[cell.column] = _moment(value) if cell.kind == "date" else round(value)
    return row


def _as_values(encoder: Encoder, table: Table) -> list[dict[str, Any]]:
    """The rows as a program would pass them: with numbers and dates, not a spreadsheet's spellings."""
    columns: dict[str, Any] = {name: table.frame[name].to_list() for name in encoder.inputs}
    columns |= {name: image_sources(table, name) for name, kind in encoder.inputs.items() if kind == "image"}
    for cell in encoder.quantities:
        values: pl.Series = read_quantity(table, cell.column, cell.kind, cell.spelling).values
        columns[cell.column] = [_moment(each) if each is not None and cell.kind == "date" else each for each in values]
    return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]


def _moment(days: float) -> datetime.datetime:
    return datetime.datetime(1970, 1, 1) + datetime.timedelta(seconds=round(days * 86400))
