"""Accuracy on the test files through the command line, with defaults. Usage: loop.py [TASK...]

The defaults draw nothing at random in a pool this small, so every --seed gives the same result. To show how much a
result owes to its pool, each task is also replayed on three random four fifths of it.
"""

import shutil
import sys
from functools import partial

import numpy as np
import polars as pl
from common import WORK, data_file, fewlabel_command, read, timed

from fewlabel import Project
from fewlabel.data.read import read_table
from fewlabel.evaluate.simulation import Strategy, Task, curves, rounds_up_to, simulate
from fewlabel.project.vectors import pool_vectors, stored_encoder

BUDGETS = {"ag_news": [40], "banking77": [308], "trec": [80], "cifar10": [10, 40], "ynat": [80], "nsmc": [80]}
BUDGETS |= {"imdb": [20], "adult": [80]}


def rounds(budget):
    """Up to six, and at least 10 labels in the first."""
    return [labels for labels in rounds_up_to(budget) if labels >= 10]


def fresh_project(name):
    """Encoded once, with no labels in it."""
    folder = WORK / name
    if not folder.exists():
        seconds, _ = timed(lambda: fewlabel_command("init", folder, data_file(name, "train"), "--ignore-labels"))
        print(f"{name}: init took {seconds:.0f} s", flush=True)
    return folder


def through_the_command_line(name, budget):
    folder, batch, out = WORK / f"{name}-{budget}", WORK / "batch.csv", WORK / "predictions.csv"
    shutil.rmtree(folder, ignore_errors=True)
    shutil.copytree(fresh_project(name), folder)
    truth = read(data_file(name, "train"))["label"]
    for count in np.diff([0, *rounds(budget)]):
        batch.unlink(missing_ok=True)
        fewlabel_command("pick", folder, "-n", count, "-o", batch)
        picked = read(batch)
        picked.with_columns(label=truth.gather(picked["id"].cast(pl.Int64))).write_csv(batch)
        fewlabel_command("import", folder, batch)
    fewlabel_command("train", folder)
    fewlabel_command("predict", folder, data_file(name, "test"), "-o", out)
    accuracy = 100 * (read(out)["prediction"] == read(data_file(name, "test"))["label"]).mean()
    return f"{accuracy:.1f}%; {command_times(folder)}"


def command_times(folder):
    """The median of five runs each."""
    commands = [["pick", folder, "--fresh", "-o", WORK / "next.csv"], ["train", folder], ["status", folder], ["--help"]]
    times = [[timed(partial(fewlabel_command, *command))[0] for command in commands] for _ in range(5)]
    return ", ".join(f"{command[0]} {each:.2f} s" for command, each in zip(commands, np.median(times, 0), strict=True))


def resampled_tasks(name):
    workspace = Project(fresh_project(name)).workspace
    encoder, vectors, cached = stored_encoder(workspace), pool_vectors(workspace)[:], WORK / f"{name}-test.npy"
    if not cached.exists():
        np.save(cached, encoder.encode(encoder.align(read_table(data_file(name, "test"))))[0])
    labels = pl.concat([read(data_file(name, part))["label"] for part in ("train", "test")])
    classes, codes = np.unique(labels.to_numpy(), return_inverse=True)
    names, size = encoder.encode_names(classes), len(vectors)
    pools = {seed: np.random.default_rng(seed).permutation(size)[: size * 4 // 5] for seed in range(3)}
    return {
        seed: Task(vectors[rows], codes[rows], np.load(cached), codes[size:], names) for seed, rows in pools.items()
    }


if __name__ == "__main__":
    for name in sys.argv[1:] or BUDGETS:
        tasks = resampled_tasks(name)
        for budget in BUDGETS[name]:
            print(f"{name}, {budget} labels: {through_the_command_line(name, budget)}", flush=True)
            outcomes = simulate(tasks, [Strategy(), Strategy("random", "supervised")], rounds(budget))
            for strategy, curve in curves(outcomes).items():
                print(
                    f"    four fifths, {strategy}: {100 * curve[budget][0]:.1f} ± {100 * curve[budget][1]:.1f}",
                    flush=True,
                )
