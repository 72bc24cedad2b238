"""The whole loop on example data, with the data's own labels standing in for the user."""

from dataclasses import dataclass
from itertools import count
from pathlib import Path

import numpy as np
import polars as pl

from fewlabel.core.errors import InputError
from fewlabel.core.messages import log
from fewlabel.data.objects import table_from_objects
from fewlabel.evaluate.simulation import Strategy, Task, simulate
from fewlabel.project import Project
from fewlabel.project.vectors import pool_vectors, stored_encoder

MESSAGES = Path(__file__).with_name("messages.csv")
ROUNDS = {"messages": (8, 4), "digits": (20, 10)}


@dataclass(frozen=True)
class Result:
    folder: Path
    labels: int
    held_out: int
    accuracy: float
    baseline: float


def run_demo(name: str, folder: Path | None) -> Result:
    folder = folder or next(path for n in count(1) if not (path := Path(f"fewlabel-demo{f'-{n}' * (n > 1)}")).exists())
    if folder.exists() and (folder.is_file() or any(folder.iterdir())):
        raise InputError(f"{folder} is not empty; give the demo a new folder.")
    frame = _messages() if name == "messages" else _digits()
    held_out = np.random.default_rng(0).permutation(len(frame)) < len(frame) // 4
    pool, test = frame.filter(~held_out), frame.filter(held_out)

    project = Project.init(folder, pool.drop("label"))
    for size in ROUNDS[name]:
        ids = project.pick(size)["id"]
        log.info(f"Picked {size} of {len(pool):,} items, and answered from the data's own labels.")
        project.import_labels({id_: pool["label"][int(id_)] for id_ in ids})
    log.info(f"Trained: {project.train()}.")
    accuracy = float((project.predict(test.drop("label"))["prediction"] == test["label"]).to_numpy().mean())

    truth = np.unique(frame["label"].to_numpy(), return_inverse=True)[1]
    test_vectors, _ = stored_encoder(project.workspace).encode(table_from_objects(test))
    task = Task(pool_vectors(project.workspace)[:], truth[~held_out], test_vectors, truth[held_out])
    labels = sum(ROUNDS[name])
    baseline = simulate(dict.fromkeys(range(10), task), [Strategy("random", "supervised")], [labels])
    return Result(folder, labels, len(test), accuracy, float(np.mean([outcome.accuracy for outcome in baseline])))


def _messages() -> pl.DataFrame:
    log.info("The example messages and their labels are model-written: they show the loop and measure nothing.")
    return pl.read_csv(MESSAGES)


def _digits() -> pl.DataFrame:
    from sklearn.datasets import load_digits

    log.info("Handwritten digits of 8 x 8 pixels (Alpaydin and Kaynak 1998), as a table, from scikit-learn.")
    digits = load_digits()
    return pl.DataFrame(digits.data, schema=digits.feature_names).with_columns(
        label=pl.Series(digits.target).cast(pl.String)
    )
