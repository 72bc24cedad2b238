"""What the benchmarks of step methods share: encoded data sets, drawn labels, and running trials a core each."""

import json
import multiprocessing
import os
from dataclasses import dataclass
from functools import cache

import numpy as np
from common import WORK, data_file
from loop import fresh_project

from fewlabel import Project
from fewlabel.data.read import read_table
from fewlabel.encode.inputs import Inputs
from fewlabel.project.vectors import pool_vectors, stored_encoder

SEEDS = range(int(os.environ.get("FEWLABEL_SEEDS", 3)))
TUNING = "FEWLABEL_TUNING" in os.environ  # score on held-back training rows, and leave the test rows alone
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
    workspace = Project(fresh_project(name)).workspace
    encoder, cached = stored_encoder(workspace), WORK / f"{name}-test.npy"
    pool = Encoded(read_table(data_file(name, "train")), encoder, pool_vectors(workspace)[:])
    if TUNING:
        order = np.random.default_rng(0).permutation(len(pool))
        return DataSet(pool.rows(order[1200:]), pool.rows(order[:1200]))
    test = read_table(data_file(name, "test"))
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
    return _key(*job), trial(*arguments, seed=seed)


def repeated(trial, cases, workers=2):
    """For each case's arguments, each figure over the seeds. Finished trials are kept, so a run can be resumed."""
    done = dict(map(json.loads, RESULTS.read_text().splitlines())) if RESULTS.exists() else {}
    jobs = [(trial, case, seed) for seed in SEEDS for case in cases if _key(trial, case, seed) not in done]
    os.environ |= dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS"), str(os.cpu_count() // workers))
    with multiprocessing.get_context("spawn").Pool(workers) as pool:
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
