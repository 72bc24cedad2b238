"""What encoding in int8 costs in accuracy. Usage: int8.py [TASK]...

The same labels train on both kinds of vector. "Crossed" learns from int8 and predicts floats, as an export does.
"""

import sys
from dataclasses import replace

import numpy as np
from common import WORK
from loop import rounds
from trials import data_set, drawn

from fewlabel import Classifier
from fewlabel.encode.parts import ImagePart, Int8ImagePart, Int8TextPart, TextPart
from fewlabel.evaluate.simulation import Strategy, Task, replay

BUDGETS = {"trec": 80, "banking77": 308, "ag_news": 40, "imdb/2": 20}
DRAWS, POOLS = 30, 10


def at_precision(part, int8):
    kinds = (TextPart, Int8TextPart) if isinstance(part, TextPart) else (ImagePart, Int8ImagePart)
    return kinds[int8](**vars(part))


def encoded(name, int8):
    """The pool's vectors and the test rows'."""
    data, path = data_set(name), WORK / f"{name.replace('/', '')}-{'int8' if int8 else 'float'}.npz"
    if not path.exists():
        encoder = replace(data.pool.encoder, parts=[at_precision(part, int8) for part in data.pool.encoder.parts])
        np.savez(path, *(encoder.encode(each.table)[0] for each in (data.pool, data.test)))
    return list(np.load(path).values())


def difference(scores, base):
    gains = 100 * (np.array(scores) - base)
    return f"{gains.mean():+.2f} ± {gains.std(ddof=1) / len(gains) ** 0.5:.2f}"


def compare(name):
    data, (pool, test), (pool8, test8) = data_set(name), encoded(name, False), encoded(name, True)
    codes = np.unique(np.append(data.pool.column(), data.test.column()), return_inverse=True)[1]
    truth, wanted = np.split(codes, [len(pool)])
    draws = [drawn(truth, BUDGETS[name], seed) for seed in range(DRAWS)]
    floats = [Classifier().fit(pool, labels).score(test, wanted) for labels in draws]
    models = [Classifier().fit(pool8, labels) for labels in draws]
    same, crossed = ([model.score(each, wanted) for model in models] for each in (test8, test))

    def picking(pool, test, seed):
        rows = np.random.default_rng(seed).permutation(len(pool))[: len(pool) * 4 // 5]
        *_, (_, model) = replay(Task(pool[rows], truth[rows], test, wanted), Strategy(), rounds(BUDGETS[name]), seed)
        return (model.classes[model.likeliest(test)[0]] == wanted).mean()

    picked, picked8 = ([picking(*each, seed) for seed in range(POOLS)] for each in ((pool, test), (pool8, test8)))
    cosines = (pool * pool8).sum(axis=1)
    print(
        f"{name}: cosine {cosines.mean():.4f}, lowest {cosines.min():.3f}; floats {100 * np.mean(floats):.1f},",
        f"int8 {difference(same, floats)}, crossed {difference(crossed, floats)};",
        f"with picks {100 * np.mean(picked):.1f}, int8 {difference(picked8, picked)}",
        flush=True,
    )


if __name__ == "__main__":
    for name in sys.argv[1:] or BUDGETS:
        compare(name)
