"""A small CNN on Fashion-MNIST, and the consistency papers' claims. Usage: from_scratch.py [methods] [claims]"""

import sys

import numpy as np
from common import fashion_mnist
from trials import LABELS_ALONE, TUNING, drawn, on_one_core, redrawn, repeated

from fewlabel import Classifier


def fashion(method, labels, pool, wrong, settings, seed):
    """`pool` is "whole", "labelled" for those rows alone, or "other classes" for five classes among the other five."""
    images, truth = fashion_mnist("train")
    test, test_truth = (images[50_000:], truth[50_000:]) if TUNING else fashion_mnist("test")
    images, truth = images[:50_000], truth[:50_000].astype(int)
    given = redrawn(drawn(truth, labels, seed), wrong, seed)
    rows = np.not_equal(given, None) | (pool == "whole")
    if pool == "other classes":
        given[truth % 2 == 1] = None
        rows, test, test_truth = rows | (truth % 2 == 1), test[test_truth % 2 == 0], test_truth[test_truth % 2 == 0]
    model = Classifier(method, seed, network="cnn", steps=2000, **settings)
    seconds, _ = on_one_core(lambda: model.fit(images[rows], given[rows]))
    return {"accuracy": 100 * model.score(test, test_truth), "seconds": seconds}


if __name__ == "__main__":
    wanted = sys.argv[1:] or ["methods", "claims"]
    if "methods" in wanted:
        methods = ["uda", "fixmatch", "vat", "pi-model", "mean-teacher", "temporal-ensembling"]
        baselines = [["uda", labels, "whole", 0, LABELS_ALONE] for labels in (50_000, 250)]
        repeated(fashion, [[method, 250, "whole", 0, {}] for method in methods] + baselines)
    if "claims" in wanted:
        settings = [[250, "other classes", 0], *([5000, "labelled", wrong] for wrong in (0, 0.5, 0.8))]
        ensembling = [["temporal-ensembling", *each, weight] for each in settings for weight in ({}, LABELS_ALONE)]
        repeated(fashion, [["uda", 250, "whole", 0, {"strong": "flip-shift"}], *ensembling])
