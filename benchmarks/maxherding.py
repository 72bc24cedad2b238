"""Exact MaxHerding on real vectors beside its peers, their kernels included."""

import numpy as np
from apricot import FacilityLocationSelection
from common import timed, yardstick_vectors
from skactiveml.pool import MaxHerding
from submodlib import FacilityLocationFunction

import fewlabel

PICKS = 100
X = yardstick_vectors("banking77")["X"]


def kernel(dtype):
    products = (X @ X.T).astype(dtype, copy=False)
    lengths = np.diag(products).copy()
    products *= 2
    products -= lengths
    products -= lengths[:, None]
    return np.exp(products, out=products)


def plain_greedy():
    entries, covered, picks = kernel(np.float64), np.zeros(len(X)), []
    for _ in range(PICKS):
        gains = np.concatenate([np.maximum(block, covered).sum(axis=1) for block in np.array_split(entries, 500)])
        picks.append(gains.argmax())
        covered = np.maximum(covered, entries[picks[-1]])
    return picks


def apricot():
    return FacilityLocationSelection(PICKS, metric="precomputed", optimizer="lazy").fit(kernel(np.float64)).ranking


def submodlib():
    function = FacilityLocationFunction(n=len(X), mode="dense", sijs=kernel(np.float32), separate_rep=False)
    return [row for row, _ in function.maximize(PICKS, "LazyGreedy", show_progress=False)]


def scikit_activeml():
    return MaxHerding(metric_dict={"gamma": 1.0}, random_state=0).query(X, np.full(len(X), np.nan), batch_size=PICKS)


if __name__ == "__main__":
    ours, picks = timed(lambda: fewlabel.select(X, PICKS, method="maxherding", sigma=0.5**0.5), repeats=4)
    copy = X.copy()  # NumPy would notice X @ X.T, and compute half of it
    print(f"{PICKS} of {X.shape}: fewlabel {ours:.2f} s; the bare product {timed(lambda: X @ copy.T, 3)[0]:.2f} s")
    for peer, repeats in ((plain_greedy, 1), (apricot, 2), (submodlib, 2), (scikit_activeml, 1)):
        seconds, theirs = timed(peer, repeats)
        print(
            f"{peer.__name__}: {seconds:.1f} s, {seconds / ours:.1f}x; {np.equal(picks, theirs).sum()} picks the same"
        )
