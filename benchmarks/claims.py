"""The picking papers' claims, replayed with `fewlabel simulate` on the yardstick's vectors."""

import numpy as np
import polars as pl
from common import WORK, fewlabel_command, timed, yardstick_vectors

import fewlabel
from fewlabel.core.arrays import nearest


def simulate(task, budget, pickers, learner="nearest", skew=1, metric="accuracy"):
    data = yardstick_vectors(task)
    shares = np.geomspace(1, 1 / skew, data["y"].max() + 1)
    for part, vectors, labels in (("train", data["X"], data["y"]), ("test", data["Xt"], data["yt"])):
        kept = np.random.default_rng(0).random(len(labels)) < shares[labels]
        pl.DataFrame({"vector": vectors[kept], "label": labels[kept]}).write_parquet(WORK / f"{part}.parquet")
    options = [f"--pick={picker}" for picker in pickers] + [f"--method={learner}", f"--metric={metric}", f"-n{budget}"]
    table = fewlabel_command(
        "simulate", WORK / "train.parquet", "--test", WORK / "test.parquet", *options, "-o", WORK / "curves.png"
    )
    print(f"\n{task}, largest class {skew}x the smallest\n{table}", flush=True)


for task in ("cifar10", "ag_news"):
    widths = [f"maxherding:sigma={sigma}" for sigma in (0.3, 0.5, 0.707, 1, 2)]
    radii = [f"probcover:delta={delta}" for delta in (0.5, 0.7, 0.9, 1.1, 1.3)]
    simulate(task, 40, [*widths, *radii, "probcover"])
    others = [
        "maxherding",
        "uherding",
        "typiclust",
        "kernel-herding",
        "kmedoids",
        "coreset",
        "margin",
        "entropy",
        "auto",
    ]
    simulate(task, 80, others, "supervised")
    simulate(task, 80, ["maxherding", "probcover", "typiclust", "margin", "auto"], "supervised", 30, "macro-f1")

    data = yardstick_vectors(task)
    X, y = data["X"], data["y"]
    to_another_class = np.concatenate([nearest(X[y == code], X[y != code])[1] for code in np.unique(y)])
    for method in ("maxherding", "kmedoids"):
        seconds, rows = timed(lambda X=X, method=method: fewlabel.select(X, 40, method=method), repeats=2)
        coverage, error = fewlabel.coverage(X, rows), (y[rows][nearest(X, X[rows])[0]] != y).mean()
        bound = 1 - coverage + np.exp(-to_another_class).mean()
        print(f"{task}, 40 by {method}: {seconds:.2f} s, coverage {coverage:.4f}, error {error:.3f}, bound {bound:.3f}")
