"""Picking from a large pool in two rounds (GreeDi; Mirzasoleiman et al. 2013).

Each worker picks from a part of the pool, and the final picks are made from all of theirs. As the paper does for
objectives that are a mean over the rows, each round measures coverage on the rows at hand: the part, then the sample.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import polars as pl

from fewlabel import catalog
from fewlabel.core.arrays import UNLABELLED, Floats, Integers, sample_rows
from fewlabel.core.errors import FewlabelError
from fewlabel.core.messages import log
from fewlabel.core.working import row_hashes
from fewlabel.data.hugging_face import stacked
from fewlabel.data.table import Table
from fewlabel.encode.encoder import Encoder
from fewlabel.project import intake
from fewlabel.project.arrival import ids_in
from fewlabel.project.cluster.connection import on_ray, workers
from fewlabel.project.cluster.shards import Shard, shards_of
from fewlabel.project.picks import Picker, fresh_picks
from fewlabel.project.vectors import name_vectors, pool_vectors, stored_encoder
from fewlabel.project.workspace import Snapshot, Workspace
from fewlabel.selection import choose_rows, sample_size

MOST_CANDIDATES = 20_000  # for the second round, which one machine runs


@dataclass(frozen=True)
class FirstRound:
    encoder: Encoder
    cache: Path
    numbered: bool
    picker: Picker
    count: int
    share: float  # of each shard's rows, that a worker has room for
    covered: Floats  # the vectors of the rows that are labelled or handed out
    codes: Integers
    names: Floats | None

    def __call__(self, part: list[Shard]) -> tuple[Floats, pl.DataFrame]:
        """The picks' vectors and rows."""
        rng, blocks, positions = np.random.default_rng(self.picker.seed), [self.covered], []
        for shard in part:
            table = shard.read(self.numbered)
            vectors, problems = shard.vectors(table, self.encoder, self.cache)
            rows = np.setdiff1d(sample_rows(len(table), round(self.share * len(table)), rng), list(problems))
            blocks.append(vectors[rows])
            positions.append(rows)
        pool, picker = np.vstack(blocks), self.picker
        codes = np.pad(self.codes, (0, len(pool) - len(self.codes)), constant_values=UNLABELLED)
        seen = np.arange(len(pool)) < len(self.covered)
        picks = np.sort(
            choose_rows(
                pool,
                self.count,
                codes,
                picker.method,
                picker.settings,
                rng,
                seen=seen,
                name_vectors=self.names,
                exact=True,
            )
        )
        starts = np.cumsum([len(block) for block in blocks])
        picked = [
            shard.read(self.numbered).frame[rows[own - start]]
            for shard, rows, start in zip(part, positions, starts, strict=False)
            if len(own := picks[(picks >= start) & (picks < start + len(rows))])
        ]
        return pool[picks], stacked(picked) if picked else pl.DataFrame()


def picks_on_ray(
    address: str, workspace: Workspace, state: Snapshot, count: int, pending: Sequence[int], picker: Picker
) -> list[int]:
    """As `fresh_picks`. Picks from outside the project are added to it."""
    if (pool := workspace.large_pool) is None:
        raise FewlabelError(f"{workspace.folder} holds its whole pool, so pick without --ray, or `init` with it.")
    if count == 0:
        return []
    shards, vectors = shards_of(pool["data"]), pool_vectors(workspace, size=len(state))
    guests, frame = _candidates(address, workspace, state, shards, count, pending, picker)
    if len(frame):
        table = Table(frame, pool["data"], folder=shards[0].folder)
        ids = ids_in(table, table.require(workspace.layout["id"]))
        hashes = row_hashes(np.vstack([vectors[:], guests]))
        firsts = pl.Series(hashes).is_first_distinct()[len(state) :] & ids.is_first_distinct()
        new = (firsts & ~ids.is_in(list(workspace.items.rows_of(ids.drop_nulls())))).arg_true().to_list()
        picks = fresh_picks(workspace, state, vectors, count, pending, picker, guests[new])
        if outside := {row: new[row - len(state)] for row in picks if row >= len(state)}:
            intake.extend(workspace, table.rows(list(outside.values())), bool(workspace.layout["label"]), refit=False)
        rows = workspace.items.rows_of(ids[position] for position in outside.values())
        picks = [rows[ids[outside[row]]] if row in outside else row for row in picks]
    else:
        picks = []

    # Only now is it known which of the added rows repeat an item that is taken.
    vectors = pool_vectors(workspace)
    state = workspace.snapshot(len(vectors))
    taken = state.taken(pending)
    picks = list({state.twins[row]: row for row in picks if not taken[row]}.values())
    return picks + fresh_picks(workspace, state, vectors, count - len(picks), [*pending, *picks], picker)


def _candidates(
    address: str,
    workspace: Workspace,
    state: Snapshot,
    shards: list[Shard],
    count: int,
    pending: Sequence[int],
    picker: Picker,
) -> tuple[Floats, pl.DataFrame]:
    method = catalog.find("pick", picker.method)
    method.check(picker.settings)
    total, room = sum(len(shard.rows) for shard in shards), sample_size(method.name, count)
    parts = min(max(workers(address), -(-total // room)), len(shards), max(MOST_CANDIDATES // count, 1))
    share = 1.0 if picker.exact else min(parts * room / total, 1.0)
    if share < 1:
        log.info(f"The pool is large, so picking works on a random sample of {parts * room:,} items.")
    class_ids, codes = state.training
    covered = np.flatnonzero((codes != UNLABELLED) | state.mask([*pending, *state.answered("later")]))
    names = name_vectors(workspace, [state.names[class_id] for class_id in class_ids])
    assert workspace.large_pool is not None
    first_round = FirstRound(
        stored_encoder(workspace),
        workspace.cache.resolve(),
        workspace.large_pool["numbered"],
        picker,
        count,
        share,
        pool_vectors(workspace)[covered],
        codes[covered],
        names,
    )
    results = on_ray(address, "Picking", first_round, [shards[first::parts] for first in range(parts)])
    return np.vstack([vectors for vectors, _ in results]), stacked([frame for _, frame in results])
