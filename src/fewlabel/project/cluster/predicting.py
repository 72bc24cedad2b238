"""Predicting a folder of Parquet files, a shard a job."""

import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import polars as pl

from fewlabel.core.errors import FewlabelError, InputError
from fewlabel.core.files import new_folder, replacing
from fewlabel.data.hugging_face import stacked
from fewlabel.data.table import Table
from fewlabel.data.write import check_writable, write_table
from fewlabel.model import Model
from fewlabel.project.arrival import ids_in
from fewlabel.project.cluster.connection import on_ray
from fewlabel.project.cluster.shards import Shard, shards_of
from fewlabel.project.predictions import finished, predict_table
from fewlabel.project.workspace import Workspace


@dataclass(frozen=True)
class Predictor:
    model: Model
    threshold: float | None
    id_name: str | None
    # These three are for the project's own pool.
    labels: dict[str, str]
    numbered: bool = False
    cache: Path | None = None

    def __call__(self, job: tuple[Shard, Path]) -> None:
        shard, path = job
        table = shard.read(self.numbered)
        assert self.model.encoder is not None
        frame = predict_table(self.model, table, shard.vectors(table, self.model.encoder, self.cache), self.id_name)
        if self.labels:
            rows = Table(frame, table.source)
            given = ids_in(rows, rows.require("id")).replace_strict(self.labels, default=None)
            frame = frame.with_columns(
                prediction=given.fill_null(frame["prediction"]),
                confidence=frame["confidence"].set(given.is_not_null(), 1.0),
            )
        with replacing(path) as draft:
            finished(frame, self.threshold).write_parquet(draft)


def predict_on_ray(
    address: str, workspace: Workspace, model: Model, data: Any, output: Path, threshold: float | None
) -> int:
    """Into a new folder of Parquet files, or if the `output` has a suffix, one file. Returns the number of rows."""
    if data is not None:
        predictor = Predictor(model, threshold, workspace.layout["id"], {})
    elif pool := workspace.large_pool:
        data, cache = pool["data"], workspace.cache.resolve()
        predictor = Predictor(model, threshold, workspace.layout["id"], workspace.labels(), pool["numbered"], cache)
    else:
        raise FewlabelError(f"{workspace.folder} holds its whole pool; name a folder to predict, or leave --ray out.")
    shards = shards_of(data)

    def fill(folder: Path | str) -> list[Path]:
        paths = [Path(folder, f"{number:06}.parquet").resolve() for number in range(len(shards))]
        on_ray(address, "Predicting", predictor, list(zip(shards, paths, strict=True)))
        return paths

    if Path(data).resolve() in (output.resolve(), *output.resolve().parents):
        raise InputError(f"{output} would become part of {data}; write the predictions somewhere else.")
    if output.suffix:
        check_writable(output)
        with tempfile.TemporaryDirectory(prefix=".", dir=output.parent) as folder:
            write_table(stacked([pl.read_parquet(path, glob=False) for path in fill(folder)]), output)
    else:
        with new_folder(output) as draft:
            fill(draft)
    return sum(len(shard.rows) for shard in shards)
