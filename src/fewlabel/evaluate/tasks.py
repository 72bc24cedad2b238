"""A labelled file as simulation tasks."""

from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np

from fewlabel.core.arrays import Floats, Integers
from fewlabel.core.errors import InputError
from fewlabel.core.messages import log, quoted
from fewlabel.core.names import fold
from fewlabel.core.working import row_hashes
from fewlabel.data.columns import choose_inputs
from fewlabel.data.labels import read_labels
from fewlabel.data.read import read_table
from fewlabel.data.table import Table
from fewlabel.encode.encoder import Encoder
from fewlabel.evaluate.simulation import Task

TEST_SHARE = 0.2


def read_tasks(
    data: Path,
    test: Path | None,
    seeds: Iterable[int],
    inputs: Sequence[str] = (),
    label: str | None = None,
    encoders: Sequence[str] = (),
    encoding: str | None = None,
) -> dict[int, Task]:
    """For each seed, a random four fifths of the labelled rows as the pool; `test` or the rest to score on."""
    label = label or "label"
    tables = [read_table(path, encoding, [*inputs, label]) for path in (data, test) if path]
    labels = [read_labels(table, table.require(label)) for table in tables]
    names = {fold(name): name for given in reversed(labels) for name in given.values()}
    if len({fold(name) for name in labels[0].values()}) < 2 or min(map(len, labels)) < 5:
        raise InputError(f"{data}: needs 5 labels and 2 classes in {quoted(label)}.")
    encoder = Encoder.fit(tables[0], choose_inputs(tables[0], inputs, [label]), encoders)
    log.info(f"Encoding {', '.join(map(quoted, encoder.inputs))} with {encoder.describe()}.")
    codes = {name: code for code, name in enumerate(sorted(names))}
    name_vectors = encoder.encode_names(names[name] for name in codes)

    def encoded(table: Table, given: dict[int, str]) -> tuple[Floats, Integers]:
        vectors, problems = encoder.encode(encoder.align(table))
        rows = [row for row in given if row not in problems]
        return vectors[rows], np.array([codes[fold(given[row])] for row in rows])

    (vectors, truth), *others = map(encoded, tables, labels)
    # Duplicates stay on one side of the split, or the test would reward remembering.
    groups = np.unique(row_hashes(vectors), return_inverse=True)[1]
    if groups.max() == 0:
        raise InputError(f"{data}: every row has the same input, so there is nothing to learn from.")
    tasks = {}
    for seed in seeds:
        aside = np.random.default_rng(seed).permutation(groups.max() + 1)[groups] < TEST_SHARE * (groups.max() + 1)
        scored, scored_truth = others[0] if others else (vectors[aside], truth[aside])
        tasks[seed] = Task(vectors[~aside], truth[~aside], scored, scored_truth, name_vectors)
    return tasks
