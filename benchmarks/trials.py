"""What the benchmarks of step methods share: encoded data sets, drawn labels, and running trials a core each."""

import json
import multiprocessing
import os
import time
from dataclasses import dataclass
from functools import cache

import numpy as np
from common import WORK, data_file
from loop import rounds

from fewlabel import Project
from fewlabel.core.errors import CollapseError
from fewlabel.data.read import read_table
from fewlabel.encode.inputs import Inputs
from fewlabel.evaluate.simulation import Strategy, Task, replay
from fewlabel.project.vectors import pool_vectors, stored_encoder

SEEDS = range(int(os.environ.get("FEWLABEL_SEEDS", 3)))
TUNING = "FEWLABEL_TUNING" in os.environ  # score on held-back training rows, and leave the test rows alone
LABELS_ALONE = {"unlabelled_weight": 0}
RESULTS = WORK / ("tuning.jsonl" if TUNING else "trials.jsonl")


class Encoded(Inputs):
    """Items whose frozen vectors are known already."""

    def __init__(self, table, encoder, vectors):
        super().__init__(table, encoder=encoder)
        self._encoded = vectors, {}

    def rows(self, rows):
        return Encoded(self.table.rows(rows.tolist()), self.encoder, self.vectors[rows])

    def column(self, name="label"):
        return self.table.frame[name].cast(str).to_numpy().astype(str)


@dataclass
class DataSet:
    pool: Encoded
    test: Encoded


@cache
def data_set(name):
    """A name like "imdb/2" stands for the first half of both files."""
    name, _, part = name.partition("/")
    pool, test = (read_table(data_file(name, each)) for each in ("train", "test"))
    pool, test = (table.rows(slice(len(table) // int(part or 1))) for table in (pool, test))
    folder, cached = WORK / f"{name}{part}", WORK / f"{name}{part}-test.npy"
    workspace = (Project(folder) if folder.exists() else Project.init(folder, pool.frame, ignore_labels=True)).workspace
    encoder = stored_encoder(workspace)
    pool = Encoded(pool, encoder, pool_vectors(workspace)[:])
    if TUNING:
        order = np.random.default_rng(0).permutation(len(pool))
        return DataSet(pool.rows(order[1200:]), pool.rows(order[:1200]))
    if not cached.exists():
        np.save(cached, encoder.encode(encoder.align(test))[0])
    return DataSet(pool, Encoded(test, encoder, np.load(cached)))


def drawn(truth, count, seed, evenly=True):
    """`truth` as objects, with all but `count` random labels hidden; `evenly`, as many of each class."""
    order, classes = np.random.default_rng(seed).permutation(len(truth)), np.unique(truth)
    rows = (
        np.hstack([order[truth[order] == each][: count // len(classes)] for each in classes])
        if evenly
        else order[:count]
    )
    labels = np.full(len(truth), None)
    labels[rows] = truth[rows].tolist()
    return labels


@cache
def picked(name, count):
    """The pool's labels, with all hidden but those that the default loop picks."""
    pool = data_set(name).pool
    classes, codes = np.unique(pool.column(), return_inverse=True)
    task = Task(pool.vectors, codes, pool.vectors, codes, pool.name_vectors(classes))
    *_, (rows, _) = replay(task, Strategy(learner="nearest"), rounds(count), 0)
    return np.where(np.isin(np.arange(len(codes)), rows), pool.column().astype(object), None)


def on_one_core(work):
    """Processor seconds, which other programs' load does not change; and the result."""
    start = time.process_time()
    result = work()
    return time.process_time() - start, result


def redrawn(labels, share, seed):
    """That share of the labels drawn again from all the classes, so that some come out right."""
    rng, labels = np.random.default_rng([seed, 1]), labels.copy()
    known = np.flatnonzero([label is not None for label in labels])
    rows = rng.permutation(known)[: round(share * len(known))]
    labels[rows] = rng.choice(np.unique(labels[known].tolist()), len(rows)).tolist()
    return labels


def _key(trial, arguments, seed):
    return json.dumps([trial.__name__, arguments, seed])


def _run(job):
    trial, arguments, seed = job
    try:
        return _key(*job), trial(*arguments, seed=seed)
    except CollapseError:
        return _key(*job), {"accuracy": np.nan, "seconds": np.nan}


def repeated(trial, cases):
    """For each case's arguments, each figure over the seeds. Finished trials are kept, so a run can be resumed."""
    done = dict(map(json.loads, RESULTS.read_text().splitlines())) if RESULTS.exists() else {}
    jobs = [(trial, case, seed) for seed in SEEDS for case in cases if _key(trial, case, seed) not in done]
    os.environ |= dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS"), "1")
    with multiprocessing.get_context("spawn").Pool(int(os.environ.get("FEWLABEL_WORKERS", os.cpu_count()))) as pool:
        for key, figures in pool.imap_unordered(_run, jobs):
            done[key] = figures
            with RESULTS.open("a") as file:
                file.write(json.dumps([key, figures]) + "\n")
    results = []
    for case in cases:
        runs = [done[_key(trial, case, seed)] for seed in SEEDS]
        results.append({name: [run[name] for run in runs] for name in runs[0]})
        print(*case, "|", "; ".join(f"{name} {shown(values)}" for name, values in results[-1].items()), flush=True)
    return results


def shown(values):
    """The mean and the standard deviation over the seeds."""
    return " / ".join(values) if isinstance(values[0], str) else f"{np.mean(values):.1f} ± {np.std(values):.1f}"
