"""Picking from a large pool in two rounds (GreeDi; Mirzasoleiman et al. 2013).

Each worker picks from a part of the pool, and the final picks are made from all of theirs. Coverage is a mean over the
rows, so each round can measure it on those at hand: first the part, then a random sample that the workers send along.
"""

import math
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
class Round:
    picker: Picker
    count: int
    covered: Floats  # the vectors of the rows that are labelled or handed out
    codes: Integers
    names: Floats | None

    def __call__(self, pool: Floats, candidates: Floats | None = None) -> Integers:
        """The positions in the `pool` that cover it best; or with `candidates`, the positions among those."""
        blocks = [self.covered, pool[:0] if candidates is None else candidates, pool]
        block = np.repeat(np.arange(3), [len(each) for each in blocks])
        picks = choose_rows(
            np.vstack(blocks),
            self.count,
            np.pad(self.codes, (0, len(block) - len(self.codes)), constant_values=UNLABELLED),
            self.picker.method,
            self.picker.settings,
            self.picker.seed,
            seen=block == 0,
            guests=block == 1,
            barred=(block == 2) & (candidates is not None),
            name_vectors=self.names,
            exact=True,
        )
        return picks - len(self.covered)


@dataclass(frozen=True)
class Worker:
    round: Round
    encoder: Encoder
    cache: Path
    numbered: bool
    share: float  # of each shard's rows, that there is room for
    sent: float  # the share of those that goes to the second round

    def __call__(self, part: list[Shard]) -> tuple[Floats, pl.DataFrame, Floats]:
        """The picks' vectors and rows, and the random sample's vectors."""
        rng, blocks, positions = np.random.default_rng(self.round.picker.seed), [], []
        for shard in part:
            vectors, problems = shard.vectors(shard.read(self.numbered), self.encoder, self.cache)
            positions.append(np.setdiff1d(_share_of(len(vectors), self.share, rng), list(problems)))
            blocks.append(vectors[positions[-1]])
        pool, starts = np.vstack(blocks), np.cumsum([0, *map(len, blocks)])
        picks = np.sort(self.round(pool))
        frames = [  # read again, as a whole part's texts or images would not fit in memory
            shard.read(self.numbered).frame[rows[own - start]]
            for shard, rows, start in zip(part, positions, starts, strict=False)
            if len(own := picks[(picks >= start) & (picks < start + len(rows))])
        ]
        return pool[picks], stacked(frames or [pl.DataFrame()]), pool[_share_of(len(pool), self.sent, rng)]


def _share_of(rows: int, share: float, rng: np.random.Generator) -> Integers:
    return sample_rows(rows, math.ceil(share * rows), rng)


def picks_on_ray(
    address: str, workspace: Workspace, state: Snapshot, count: int, pending: Sequence[int], picker: Picker
) -> list[int]:
    """As `fresh_picks`. Picks from outside the project are added to it."""
    if (pool := workspace.large_pool) is None:
        raise FewlabelError(f"{workspace.folder} holds its whole pool, so pick without --ray, or `init` with it.")
    (method := catalog.find("pick", picker.method)).check(picker.settings)
    if count == 0:
        return []
    class_ids, codes = state.training
    covered = np.flatnonzero((codes != UNLABELLED) | state.mask([*pending, *state.answered("later")]))
    names = name_vectors(workspace, [state.names[class_id] for class_id in class_ids])
    round_ = Round(picker, count, pool_vectors(workspace)[covered], codes[covered], names)

    shards = shards_of(pool["data"])
    total, room = sum(len(shard.rows) for shard in shards), sample_size(method.name, count)
    parts = min(max(workers(address), -(-total // room)), len(shards), max(MOST_CANDIDATES // count, 1))
    used = total if picker.exact else min(parts * room, total)
    if used < total:
        log.info(f"The pool is large, so picking works on a random sample of {used:,} items.")
    cache = workspace.cache.resolve()
    worker = Worker(round_, stored_encoder(workspace), cache, pool["numbered"], used / total, room / used)
    jobs = [shards[first::parts] for first in range(parts)]
    offered, frames, samples = zip(*on_ray(address, "Picking", worker, jobs), strict=True)

    rows, candidates = [], np.vstack(offered)
    if len(candidates):
        distinct = np.unique(row_hashes(candidates), return_index=True)[1]
        picks = distinct[round_(np.vstack(samples), candidates[distinct])]
        rows = _adopted(workspace, Table(stacked(frames)[picks], pool["data"], folder=shards[0].folder))

    # Only now is it known which picks are, or repeat, an item that is in the audit or unusable.
    vectors = pool_vectors(workspace)
    state = workspace.snapshot(len(vectors))
    taken = state.taken(pending)
    rows = list({state.twins[row]: row for row in rows if not taken[row]}.values())
    return rows + fresh_picks(workspace, state, vectors, count - len(rows), [*pending, *rows], picker)


def _adopted(workspace: Workspace, table: Table) -> list[int]:
    """These items' rows in the project, to which any new ones are added."""
    ids = ids_in(table, table.require(workspace.layout["id"]))
    known = workspace.items.rows_of(ids)
    if new := [position for position, id_ in enumerate(ids) if id_ not in known]:
        intake.extend(workspace, table.rows(new), bool(workspace.layout["label"]), refit=False)
    rows = workspace.items.rows_of(ids)
    return [rows[id_] for id_ in ids]
