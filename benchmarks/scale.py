"""Large pools. Usage: scale.py [exact] [sampling] [million] [spreading] [index] [ray]

The vectors are Fashion-MNIST's 384 main axes at length 1. Past its 60,000 images, they are drawn again with noise.
"""

import shutil
import subprocess
import sys
from contextlib import ExitStack
from functools import partial
from unittest.mock import patch

import numpy as np
import polars as pl
from common import WORK, fashion_mnist, timed
from trials import drawn

import fewlabel
from fewlabel import selection
from fewlabel.core import graph
from fewlabel.core.arrays import unit
from fewlabel.learn import auto
from fewlabel.learn.study import Study

WIDTH, NOISE = 384, 0.015
LAUNCHER = """
import resource, subprocess, sys, time
start = time.perf_counter()
subprocess.run(sys.argv[1:], check=True)
print(time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss * 1024 / 1e9)
"""


def pool(rows):
    """The vectors' file, and their classes."""
    path, truth = WORK / f"fashion-{rows}.npy", fashion_mnist("train")[1].astype(int)
    if not path.exists():
        images = fashion_mnist("train")[0].reshape(len(truth), -1).astype(np.float32)
        images -= images.mean(axis=0)
        points = unit(images @ np.linalg.eigh(images.T @ images)[1][:, -WIDTH:])
        vectors, rng = np.lib.format.open_memmap(path, "w+", np.float32, (rows, WIDTH)), np.random.default_rng(0)
        for start in range(0, rows, len(points)):
            some = points[: rows - start]
            vectors[start : start + len(some)] = unit(some + bool(start) * NOISE * rng.standard_normal(some.shape, "f"))
    return path, np.resize(truth, rows)


def product(vectors, columns):
    """Seconds for a blocked float32 product with that many of the rows."""
    others, out = np.array(vectors[:columns]), np.empty((1000, columns), np.float32)
    return timed(lambda: [np.matmul(block, others.T, out=out) for block in vectors.reshape(-1, 1000, WIDTH)])[0]


def alone(*command):
    """Seconds and peak gigabytes of a new process, mapped files included. This one's child would inherit its peak."""
    launched = subprocess.check_output([sys.executable, "-c", LAUNCHER, sys.executable, *map(str, command)], text=True)
    return tuple(map(float, launched.split()[-2:]))


def selecting(path, count, method):
    load = f"numpy.load({str(path)!r}, mmap_mode='r')"
    return alone("-c", f"import fewlabel, numpy; fewlabel.select({load}, {count}, method={method!r})")


def exact():
    path, _ = pool(50_000)
    bare, (seconds, memory) = product(np.load(path), 50_000), selecting(path, 100, "maxherding")
    print(f"100 of 50,000: {seconds:.1f} s, {seconds / bare:.1f}x the product's {bare:.1f} s; {memory:.2f} GB")


def gain(vectors, picks):
    rng = np.random.default_rng(0)
    chance = [fewlabel.coverage(vectors, rng.choice(len(vectors), len(picks), replace=False)) for _ in range(5)]
    return fewlabel.coverage(vectors, picks) - np.mean(chance)


def sampling():
    """What is lost by a sample, with the limits lowered so that exact greedy can be run beside it."""
    vectors = np.load(pool(50_000)[0])
    best = fewlabel.select(vectors, 1000, method="maxherding")
    usual = selection.MOST_EXACT
    for sample, count in ((20_000, 100), (20_000, 1000), (2500, 50)):
        selection.MOST_EXACT = sample
        picks = fewlabel.select(vectors, count, method="maxherding")
        print(
            f"{count} from a sample of {sample}: {gain(vectors, picks) / gain(vectors, best[:count]):.1%} of the gain"
        )
    selection.MOST_EXACT = usual


def million():
    path, _ = pool(1_000_000)
    bare = product(np.load(path), 1000)
    for method in ("maxherding", "auto"):
        seconds, memory = selecting(path, 1000, method)
        beyond = memory - path.stat().st_size / 1e9
        print(f"{method}: {seconds:.1f} s, {seconds / bare:.1f}x the product's {bare:.1f} s; {beyond:.2f} GB beyond")
    for rows in (100_000, 1_000_000):
        (path, truth), folder, batch = pool(rows), WORK / "large", WORK / "large.csv"
        shutil.rmtree(folder, ignore_errors=True)
        batch.unlink(missing_ok=True)
        pick = ["pick", folder, "-n", 40, "-o", batch]
        predict = ["predict", folder, "-o", WORK / "large.parquet"]
        for command in (["init", folder, path], pick, None, ["train", folder], pick, predict, ["status", folder]):
            if command is None:
                fewlabel.Project(folder).import_labels({row: truth[row] for row in pl.read_csv(batch)["id"]})
            else:
                print(rows, command[0], "{:.1f} s, {:.2f} GB".format(*alone("-m", "fewlabel", *command)))


def spreading():
    """100 random labels; accuracy on the other rows."""
    from sklearn.semi_supervised import LabelSpreading

    path, truth = pool(50_000)
    vectors, peer = np.load(path), LabelSpreading("knn", n_neighbors=10, alpha=0.9, n_jobs=-1)

    for seed in range(3):
        labels = drawn(truth, 100, seed)
        rest, codes = np.equal(labels, None), np.where(np.equal(labels, None), -1, truth)
        for name, model in {"auto": fewlabel.Classifier(), "exact": fewlabel.Classifier(), "peer": peer}.items():
            Study._last.clear()  # or the last graph would be used again
            with ExitStack() as limits:
                if name == "exact":
                    limits.enter_context(patch.object(graph, "MOST_UNINDEXED", len(vectors)))
                    limits.enter_context(patch.object(auto, "MOST_UNLABELLED", len(vectors)))
                fitting, _ = timed(partial(model.fit, vectors, codes))
            predicting, predictions = timed(partial(model.predict, vectors))
            accuracy = (predictions == truth)[rest].mean()
            print(f"seed {seed}, {name}: {fitting:.1f} s + {predicting:.1f} s, {accuracy:.2%}")


def index():
    """Each of 50,000 rows' ten neighbours."""
    vectors = np.ascontiguousarray(np.load(pool(50_000)[0])[:, -256:])
    seconds, (best, _) = timed(lambda: graph.neighbours(vectors, vectors, 11))
    indexed, (found, _) = timed(lambda: graph.own_neighbours(vectors, 11))
    recall = (found[:, :, None] == best[:, None]).any(axis=1)[:, 1:].mean()
    print(f"exact {seconds:.1f} s; indexed {indexed:.1f} s, recall {recall:.1%}")


def ray():
    """Ten files, sorted by class, so that no part is like the whole."""
    from fewlabel.project.cluster.connection import connect

    path, truth = pool(50_000)
    vectors, data, folder = np.load(path)[np.argsort(truth, kind="stable")], WORK / "parts", WORK / "on-ray"
    shutil.rmtree(folder, ignore_errors=True)
    data.mkdir(exist_ok=True)
    for number, part in enumerate(pl.DataFrame({"id": range(len(vectors)), "vector": vectors}).iter_slices(5000)):
        part.write_parquet(data / f"{number}.parquet")
    print(f"starting Ray {timed(lambda: connect('local'))[0]:.1f} s")
    project, best = (
        fewlabel.Project.init(folder, data, ray="local"),
        fewlabel.select(vectors, 1000, method="maxherding"),
    )
    for count in (100, 1000):
        seconds, batch = timed(partial(project.pick, count, method="maxherding", fresh=True, ray="local"))
        print(
            f"{count} picks: {seconds:.1f} s, {gain(vectors, batch['id'].cast(int)) / gain(vectors, best[:count]):.1%}"
        )
    project.import_labels({row: np.sort(truth)[int(row)] for row in batch["id"][:100]})
    project.train()
    print(f"predicting {timed(lambda: project.predict_on_ray('local', WORK / 'on-ray.parquet'))[0]:.1f} s")


if __name__ == "__main__":
    for name in sys.argv[1:] or ["exact", "sampling", "million", "spreading", "index", "ray"]:
        globals()[name]()
