"""Making a project of a large pool's labelled rows and a random sample of the rest, and encoding all of the pool."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from fewlabel.core.arrays import Integers
from fewlabel.core.messages import counted, log
from fewlabel.data.hugging_face import stacked
from fewlabel.data.table import Table
from fewlabel.encode.encoder import Encoder
from fewlabel.encode.parts import Encoded
from fewlabel.learn.problem import MOST_FOR_AUTO
from fewlabel.project.arrival import usable_ids
from fewlabel.project.cluster.connection import on_ray
from fewlabel.project.cluster.shards import Shard, is_kept, shards_of, with_ids
from fewlabel.project.vectors import store_vectors, stored_encoder
from fewlabel.project.workspace import Workspace

SAMPLE_ROWS = MOST_FOR_AUTO  # training would not use more


def create(
    address: str, data: Any, label: str | None, id_: str | None, make: Callable[[Table], Workspace]
) -> Workspace:
    """`label` is the column whose labels are taken, if any. `make` turns the sample into a project."""
    shards = shards_of(data)
    starts = np.cumsum([0, *(len(shard.rows) for shard in shards)])
    drawn = np.sort(np.random.default_rng(0).choice(starts[-1], min(SAMPLE_ROWS, starts[-1]), replace=False))
    wanted = [rows - start for rows, start in zip(np.split(drawn, drawn.searchsorted(starts[1:])), starts, strict=True)]
    samples = on_ray(address, "Sampling", partial(_sampled, label), list(zip(shards, wanted, strict=False)))
    frames, positions = zip(*samples, strict=True)
    jobs = list(zip(shards, positions, strict=True))
    places = [place for shard, rows in jobs for place in shard.places(rows)]
    table = Table(stacked(frames), str(data), places, shards[0].folder)
    numbered = id_ is None and usable_ids(table) is None
    workspace = make(with_ids(table, places) if numbered else table)
    workspace.database.set_setting("cluster", {"data": str(Path(data).resolve()), "numbered": numbered})

    encoder = stored_encoder(workspace)
    if parts := [part for part in encoder.parts if is_kept(part)]:
        work = partial(_encoded_rows, encoder, workspace.cache.resolve(), numbered)
        for part, *pieces in zip(parts, *on_ray(address, "Encoding", work, jobs), strict=True):
            store_vectors(workspace, encoder, part, pieces)
    if len(table) < starts[-1]:
        log.info(f"Of {counted(int(starts[-1]), 'item')}, the project holds the labelled ones and a random sample.")
    return workspace


def _sampled(label: str | None, job: tuple[Shard, Integers]) -> tuple[pl.DataFrame, list[int]]:
    shard, rows = job
    table = shard.read()
    if label and (column := table.find(label)):
        rows = np.union1d(rows, table.frame[column].is_not_null().arg_true().to_numpy())
    return table.frame[rows], rows.tolist()


def _encoded_rows(encoder: Encoder, cache: Path, numbered: bool, job: tuple[Shard, list[int]]) -> list[Encoded]:
    shard, rows = job
    table = encoder.align(shard.read(numbered))
    return [
        (vectors[rows], {position: problems[row] for position, row in enumerate(rows) if row in problems})
        for vectors, problems in (shard.encoded(table, part, cache) for part in encoder.parts if is_kept(part))
    ]
