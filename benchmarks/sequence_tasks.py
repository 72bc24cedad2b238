"""Pronunciation and translation from few pairs. Usage: sequence_tasks.py [pronunciation] [translation]"""

import sys

import numpy as np
import polars as pl
from common import data_file, read
from trials import TUNING, on_one_core, repeated

from fewlabel import SequenceModel

PROMPT = "translate English to German: "


def pronunciation(method, settings, seed):
    """1,000 pairs. Half of the other rows give their word alone, and the other half their pronunciation."""
    pool, test = (
        pl.read_csv(data_file("cmudict", part), separator="\t", infer_schema=False) for part in ("train", "test")
    )
    pool, test = (pool[1500:], pool[:1500]) if TUNING else (pool, test)
    pool = pool[np.random.default_rng(seed).permutation(len(pool))]
    pairs, rest, model = pool[:1000], pool[1000:], SequenceModel(method, random_state=seed, **settings)
    seconds, _ = on_one_core(lambda: model.fit(*pairs, rest["source"][::2], rest["target"][1::2]))
    scores = model.evaluate(*test)
    return {"errors": scores["error_rate"], "exact": scores["exact_match"], "seconds": seconds}


def translation(settings, seed):
    """500 pairs, and greedy decoding. At a learning rate of next to 0, the model is as it was published."""
    pairs, test = read(data_file("multi30k", "train")).sample(500, seed=seed), read(data_file("multi30k", "test"))
    model = SequenceModel(random_state=seed, prompt=PROMPT, **settings)
    seconds, _ = on_one_core(lambda: model.fit(pairs["source"], pairs["target"]))
    scores = model.evaluate(test["source"], test["target"], beams=1)
    return {"chrF": scores["chrf"], "BLEU": scores["bleu"], "seconds": seconds}


if __name__ == "__main__":
    wanted = sys.argv[1:] or ["pronunciation", "translation"]
    if "pronunciation" in wanted:
        methods = ["auto", "self-training", "cycle", "reinforce", "raml"]
        clean = ["self-training", {"input_noise": 0, "student_dropout": False}]
        as_long = ["supervised", {"steps": 5500}]  # it takes as much time as auto, which is back-translation here
        repeated(pronunciation, [as_long, *([method, {}] for method in methods), clean])
    if "translation" in wanted:
        repeated(translation, [[{}], [{"steps": 1, "learning_rate": 1e-30}]])
