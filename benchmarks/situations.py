"""A related task, labels from another domain, and wrong labels. Usage: situations.py [related] [domains] [wrong]"""

import sys

import numpy as np
import polars as pl
from common import data_file, read
from sklearn.feature_extraction.text import TfidfVectorizer
from trials import LABELS_ALONE, TUNING, data_set, drawn, on_one_core, redrawn, repeated

from fewlabel import Classifier
from fewlabel.data.labels import encode_labels
from fewlabel.learn.shift import separability


def related(settings, seed):
    """200 random rows of trec have one of the 50 fine labels, and every row has one of the 6 coarse ones."""
    data = data_set("trec")
    pool, test = (
        each.column("text").tolist() if "network" in settings else each.vectors for each in (data.pool, data.test)
    )
    labels, model = (
        drawn(data.pool.column("fine_label"), 200, seed, evenly=False),
        Classifier("multi-task", seed, **settings),
    )
    seconds, _ = on_one_core(lambda: model.fit(pool, labels, related=[data.pool.column()]))
    return {"accuracy": 100 * model.score(test, data.test.column("fine_label")), "seconds": seconds}


def domains(source, target, method, settings, seed):
    """On 5,000 TF-IDF words and word pairs, as in DANN's paper. 2,000 random rows of the source have labels."""
    pool, test = (read(data_file("amazon_domains", part)) for part in ("train", "test"))
    pool, test = (pool[:-2000], pool[-2000:]) if TUNING else (pool, test)
    known = pool.filter(domain=source).sample(2000, seed=seed)
    rest, test = pool.filter(domain=target).join(known, on="text", how="anti"), test.filter(domain=target)
    words = TfidfVectorizer(ngram_range=(1, 2), max_features=5000, sublinear_tf=True, dtype=np.float32)
    vectors = words.fit_transform(pl.concat([known, rest])["text"]).toarray()
    labels = known["label"].to_list() + [None] * len(rest)
    model = Classifier(method, seed, **settings).fit(vectors, labels)
    apart = separability(vectors, encode_labels(labels, len(labels))[1], np.ones(len(labels), bool))
    return {"accuracy": 100 * model.score(words.transform(test["text"]), test["label"]), "AUC": 100 * apart}


def wrong(name, share, method, settings, seed):
    data = data_set(name)
    right = drawn(data.pool.column(), 1000, seed)
    labels = redrawn(right, share, seed)
    model = Classifier(method, seed, **settings).fit(data.pool.vectors, labels)
    figures = {"accuracy": 100 * model.score(data.test.vectors, data.test.column())}
    if method == "dividemix":
        found, mistakes = set(model.distrusted_), set(np.flatnonzero(labels != right))
        figures |= {"distrusted": len(found), "of them wrong": len(found & mistakes), "wrong": len(mistakes)}
    return figures


if __name__ == "__main__":
    wanted = sys.argv[1:] or ["related", "domains", "wrong"]
    if "related" in wanted:
        networks = [{}, {"network": "sentence-transformers/all-MiniLM-L6-v2"}]
        repeated(related, [[network | weight] for network in networks for weight in (LABELS_ALONE, {})])
    if "domains" in wanted:
        methods = [["dann", LABELS_ALONE], ["dann", {}], ["mmt", {}], ["auto", {}]]
        for source, target in (("books", "kitchen"), ("kitchen", "books")):
            repeated(domains, [[source, target, *each] for each in methods] + [[target, target, *methods[0]]])
    if "wrong" in wanted:
        methods = [["dividemix", LABELS_ALONE], ["dividemix", {}], ["auto", {}]]
        repeated(
            wrong, [[name, share, *each] for name in ("cifar10", "ag_news") for share in (0, 0.4) for each in methods]
        )
