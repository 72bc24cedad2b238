"""Improving picks from a sample on the whole pool. The best rows to pick are rare, so a sample lacks most of them."""

import heapq
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from fewlabel.core.arrays import Floats, Integers, Mask, joined_searches, nearest, sample_rows
from fewlabel.core.graph import links, neighbours
from fewlabel.core.working import Rows, row_hashes
from fewlabel.picking.coverage import covered_by, greedy_cover
from fewlabel.picking.kernels import Kernel
from fewlabel.picking.settling import cell_means, closest_in_cells

ROUNDS = 2
RIVALS = 12  # of each pick
NEARBY = 16  # candidates that a row is compared with: more than its own cell has
JUDGES_A_PICK, FEWEST_JUDGES = 150, 50_000
PIECE = 20_000  # rows in memory at once


@dataclass(frozen=True)
class WholePool:
    vectors: Rows
    covered: Integers  # the rows that are labelled or handed out
    counted: Mask  # those that need covering
    allowed: Mask  # those that may be picked
    kernel: Kernel

    def refined(self, picks: Integers, rng: np.random.Generator) -> Integers:
        """As many rows, best first, which cover a much larger sample at least as well."""
        rows = np.flatnonzero(self.counted)
        judges = rows[sample_rows(len(rows), max(JUDGES_A_PICK * len(picks), FEWEST_JUDGES), rng)]
        pieces = np.array_split(judges, -(-len(judges) // PIECE))
        covered = self.vectors[self.covered]
        floor = np.concatenate([covered_by(self.vectors[piece], covered, self.kernel) for piece in pieces])
        rivals = self._greedy(self._shortlist(picks), len(picks), pieces, floor)

        def judged(chosen: Integers) -> tuple[float, Integers, Integers]:
            cells, distances = joined_searches(nearest(self.vectors[piece], self.vectors[chosen]) for piece in pieces)
            closeness = self.kernel(-distances)
            sizes = np.bincount(cells[closeness > floor], minlength=len(chosen))
            return float(np.maximum(closeness, floor).mean(dtype=np.float64)), chosen, sizes

        _, picks, sizes = max(map(judged, (picks, rivals)), key=lambda each: each[0])
        points = self.vectors[picks]
        before, anywhere = covered_by(points, covered, self.kernel), np.ones(len(picks), bool)
        order = greedy_cover(points, sizes + 1.0, before, anywhere, self.kernel, len(picks))
        return np.append(picks[order], np.delete(picks, order))

    def _shortlist(self, picks: Integers) -> Integers:
        """The picks, and the rows nearest to where k-means moves them; with no duplicates, even of covered rows."""
        centres = self.vectors[np.concatenate([picks, self.covered])]
        for _ in range(ROUNDS):
            cells, distances = nearest(self.vectors, centres)
            cells[picks] = np.arange(len(picks))  # no cell is empty
            weights = self.kernel(-distances) * self.counted
            centres[: len(picks)] = cell_means(self.vectors, cells, weights)[: len(picks)]
        rivals = closest_in_cells(self.vectors, cells, centres, self.allowed & (cells < len(picks)), RIVALS)
        rows = np.concatenate([self.covered, picks, rivals])
        firsts = np.unique(row_hashes(self.vectors[rows]), return_index=True)[1]
        return rows[np.sort(firsts[firsts >= len(self.covered)])]

    def _greedy(self, shortlist: Integers, count: int, pieces: Sequence[Integers], floor: Floats) -> Integers:
        """Lazy greedy coverage. A row starts out as well covered as by the farthest of its nearby candidates."""
        points = self.vectors[shortlist]
        positions, distances = joined_searches(neighbours(self.vectors[piece], points, NEARBY) for piece in pieces)
        closeness = self.kernel(-distances)
        covered, columns = np.maximum(closeness[:, -1], floor), links(positions, closeness, len(points)).tocsc()
        bounds, chosen = [(-np.inf, candidate) for candidate in range(len(points))], list[int]()
        while len(chosen) < count:
            _, candidate = heapq.heappop(bounds)
            column = slice(*columns.indptr[candidate : candidate + 2])
            rows, values = columns.indices[column], columns.data[column]
            gain = float(np.maximum(values - covered[rows], 0).sum())
            if bounds and gain < -bounds[0][0]:
                heapq.heappush(bounds, (-gain, candidate))
            else:
                chosen.append(candidate)
                covered[rows] = np.maximum(covered[rows], values)
        return shortlist[chosen]
