"""What every learning method is given."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from fewlabel.core.arrays import UNLABELLED, Floats, Integers, Mask, Seed, sample_rows
from fewlabel.core.targets import Targets
from fewlabel.core.working import Rows, WorkingSet
from fewlabel.learn.heads import Head

MOST_UNLABELLED = 20_000
MOST_FOR_AUTO = 50_000  # unlabelled rows that the default model learns from
MOST_LABELLED = 30_000


@dataclass(frozen=True)
class Problem:
    vectors: Floats
    codes: Integers  # each row's class, from 0, or UNLABELLED; every class has a labelled row
    rng: np.random.Generator
    name_vectors: Floats | None = None  # the class names, encoded as items are

    @classmethod
    def of(
        cls,
        vectors: Rows,
        codes: Integers,
        usable: Mask | None,
        seed: Seed,
        name_vectors: Floats | None,
        wide: bool = False,
    ) -> tuple["Problem", WorkingSet]:
        """The problem on a working set of a pool, and that set."""
        rng = np.random.default_rng(seed)
        labelled = np.flatnonzero(codes != UNLABELLED)
        needed = np.zeros(len(codes), bool)
        needed[labelled[sample_rows(len(labelled), MOST_LABELLED, rng)]] = True
        needed[labelled[np.unique(codes[labelled], return_index=True)[1]]] = True  # no class is sampled away
        others = codes == UNLABELLED if usable is None else (codes == UNLABELLED) & usable
        working = WorkingSet.of(vectors, others, needed, MOST_FOR_AUTO if wide else MOST_UNLABELLED, rng)
        return cls(working.vectors, codes[working.rows], rng, name_vectors), working

    @cached_property
    def classes(self) -> int:
        return int(self.codes.max()) + 1

    @cached_property
    def labels(self) -> Targets:
        return Targets.from_labels(self.codes, self.classes)

    @cached_property
    def unlabelled(self) -> Integers:
        return np.flatnonzero(self.codes == UNLABELLED)

    @property
    def is_wide(self) -> bool:
        """Larger than the sample that picking and reviewing share. Work on each of the two is remembered apart."""
        return len(self.unlabelled) > MOST_UNLABELLED

    def guesses(self, head: Head, weight: float = 1.0) -> Targets:
        """A head's opinion of the unlabelled rows. A labelled row is never guessed at."""
        return Targets.from_guesses(self.unlabelled, head(self.vectors)[self.unlabelled], weight)
