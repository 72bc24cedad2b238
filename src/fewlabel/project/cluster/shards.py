"""A folder of Parquet files in pieces that one worker can hold, and their vectors."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from fewlabel.core.errors import InputError
from fewlabel.core.memo import remembered, remembering
from fewlabel.core.records import fingerprint
from fewlabel.data.hugging_face import count_rows, parquet_files, read_parquet
from fewlabel.data.objects import from_polars
from fewlabel.data.table import Table, beside, text_column
from fewlabel.encode.encoder import Encoder, encode_part
from fewlabel.encode.parts import CellPart, Encoded, Part, VectorPart

SHARD_ROWS = 5000
SHARD_BYTES = 2**27


@dataclass(frozen=True)
class Shard:
    folder: Path
    name: str  # the file's path from the folder
    rows: range
    stamp: str  # it changes when the file does

    def read(self, numbered: bool = False) -> Table:
        """If `numbered`, with ids that say where each row is."""
        path, lines = self.folder / self.name, range(self.rows.start + 1, self.rows.stop + 1)
        table = Table(from_polars(read_parquet(path, self.rows.start, len(self.rows))), str(path), lines, self.folder)
        table.check_cell_lengths()
        return with_ids(table, self.places(range(len(table)))) if numbered else table

    def places(self, positions: Sequence[int]) -> list[str]:
        return [f"{self.name}:{self.rows[position]}" for position in positions]

    def vectors(self, table: Table, encoder: Encoder, cache: Path | None) -> Encoded:
        table = encoder.align(table)
        vectors, problems = encoder.joined(len(table), lambda part: [self.encoded(table, part, cache)])
        return vectors, problems | encoder.empty_rows(table)

    def encoded(self, table: Table, part: Part, cache: Path | None) -> Encoded:
        """Of this shard's aligned table."""
        if cache is None or not is_kept(part):
            return encode_part(part, table)
        with remembering(shard_folder(cache, part)):
            name = fingerprint([self.name, self.rows.start])
            vectors, problems = remembered(name, self.stamp, partial(encode_part, part, table))
        return vectors, {int(row): why for row, why in problems.items()}


def is_kept(part: Part) -> bool:
    """In the cache. Cells and the user's own vectors are as quickly read from the shard."""
    return not isinstance(part, VectorPart | CellPart)


def shard_folder(cache: Path, part: Part) -> Path:
    return cache / f"{fingerprint(part)}.shards"


def shards_of(data: Any) -> list[Shard]:
    path = Path(data).resolve() if isinstance(data, str | PathLike) else None
    if path is None or not (path.is_dir() or (path.is_file() and path.suffix.lower() == ".parquet")):
        raise InputError(f"--ray needs a folder of Parquet files, and {path or 'the data'} is not one.")
    folder, shards = path if path.is_dir() else path.parent, []
    for file in parquet_files(path):
        rows, facts = range(count_rows(file)), file.stat()
        step = int(np.clip(SHARD_BYTES * len(rows) // facts.st_size, 1, SHARD_ROWS))
        name, stamp = file.relative_to(folder).as_posix(), f"{facts.st_size} {facts.st_mtime_ns} {step}"
        shards += [Shard(folder, name, rows[start : start + step], stamp) for start in rows[::step]]
    if not shards:
        raise InputError(f"{path} has no Parquet file with any rows; --ray reads no other kind.")
    return shards


def with_ids(table: Table, ids: Sequence[str]) -> Table:
    return replace(table, frame=beside(table.frame, text_column("id", ids), first=True))
