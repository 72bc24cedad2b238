"""What the benchmarks share: where the data is, timing, and the yardstick's cached vectors."""

import gzip
import os
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import polars as pl

SHARED = Path(os.environ.get("FEWLABEL_SHARED", Path(__file__).resolve().parents[2] / "shared"))
WORK = Path(os.environ.get("FEWLABEL_WORK", Path.home() / ".cache" / "fewlabel-benchmarks"))
WORK.mkdir(parents=True, exist_ok=True)


def data_file(name, part):
    return next((SHARED / "data" / name).glob(f"{part}.*"))


def read(path):
    return pl.read_parquet(path) if path.suffix == ".parquet" else pl.read_csv(path, infer_schema=False)


def fashion_mnist(part):
    """Images and labels (Xiao et al. 2017), from Debian's package dataset-fashion-mnist."""
    files = sorted(Path("/usr/share/datasets/fashion-mnist").glob("train-*" if part == "train" else "t10k-*"))
    images, labels = (np.frombuffer(gzip.decompress(file.read_bytes()), np.uint8) for file in files)
    return images[16:].reshape(-1, 28, 28), labels[8:]


def timed(work, repeats=1):
    """The best time in seconds, and the last result."""
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        result = work()
        times.append(time.perf_counter() - start)
    return min(times), result


def fewlabel_command(*arguments):
    return subprocess.check_output([sys.executable, "-m", "fewlabel", *map(str, arguments)], text=True)


def _suite():
    sys.path.insert(0, str(SHARED / "yardstick"))
    import suite

    return suite, {task.name: task for task in suite.read_tasks(suite.HERE / "tasks.csv")}


def yardstick_trials():
    """Each of the yardstick's tasks by name, with its three trials."""
    suite, tasks = _suite()
    return {name: suite.trials(task, SHARED / "data") for name, task in tasks.items()}


def yardstick_vectors(name):
    """A task's training rows (X, y) and test rows (Xt, yt)."""
    suite, tasks = _suite()
    return suite._vectors(tasks[name], SHARED / "data")
