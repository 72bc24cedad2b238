"""Models for ONNX Runtime."""

import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from samples import KOREAN, SMALL_ENCODER, hide, read_csv, shape, unit_blobs, write_csv
from sklearn.naive_bayes import GaussianNB

import fewlabel
from fewlabel import Classifier, FewlabelError, Project, catalog
from fewlabel.data.table import Table
from fewlabel.demo import MESSAGES
from fewlabel.encode.parts import NgramPart
from fewlabel.export import heads, runner
from fewlabel.export.parts import write_part

WITHOUT_US = """
import runpy, sys
sys.modules.update(dict.fromkeys(["fewlabel", "torch", "transformers", "sklearn", "scipy", "polars"]))
runpy.run_path("deployed/predict.py", run_name="__main__")
"""


def deployed(items):
    lines = "\n".join(json.dumps(item, ensure_ascii=False) for item in items).encode()
    printed = subprocess.run([sys.executable, "-c", WITHOUT_US], input=lines, stdout=subprocess.PIPE, check=True).stdout
    return pl.read_ndjson(printed)


@pytest.mark.parametrize("method", [each.name for each in catalog.METHODS if each.stage == "learn" and each.code])
def test_every_kind_of_head(method):
    points, codes = unit_blobs(200, 3, 12, apart=3)
    model = Classifier(method).fit(points[:150], hide(codes[:150], 4))
    model.export("deployed")
    found = runner.Classifier("deployed").predict_proba(points[150:])
    np.testing.assert_allclose(found, model.predict_proba(points[150:]), atol=1e-3)


def test_a_table_with_renamed_and_merged_classes(cli):
    rng = np.random.default_rng(0)
    rows = [
        {"size": size / 2 if row % 9 else None, "day": f"2024-0{1 + size % 9}-1{row % 9}", "city": "ABC"[size // 30]}
        for row, size in enumerate(rng.integers(90, size=120).tolist())
    ]
    cells = [[str(row["size"] or "").replace(".", ","), row["day"], row["city"]] for row in rows]
    cells = [[*row, f"<b>{row[2]}" * (at < 20)] for at, row in enumerate(cells)]
    write_csv("pool.csv", ["size", "day", "city", "label"], cells, delimiter=";")
    project = Project.init("project", "pool.csv")
    project.train(finetune=True, steps=60)
    project.merge_class("<b>A", "<b>C")
    project.rename_class("<b>B", "스팸")
    assert "32 of 32" in cli("export", "project", "-o", "deployed").out
    expected, found = project.predict("pool.csv"), deployed([row | {"size": row["size"] or None} for row in rows])
    assert found["prediction"].to_list() == expected["prediction"].to_list()
    np.testing.assert_allclose(found["confidence"], expected["confidence"], atol=0.01)
    card = Path("deployed/README.md").read_text(encoding="utf-8")
    assert "스팸" in card
    assert "<b>" not in card
    assert "exists" in cli("export", "project", "-o", "deployed", fails=True).err


def test_a_frozen_text_model_blended_with_a_fine_tuned_one():
    rows = read_csv(MESSAGES)[:40]
    texts, labels = [row["text"] for row in rows], [row["label"] for row in rows[:24]] + [None] * 16
    model = Classifier(encoder=SMALL_ENCODER, finetune=True, layers=3, steps=3).fit(texts, labels)
    assert "blended" in model.summary_
    model.export("deployed")
    texts = [*texts[24:], " ".join(texts * 2), "네"]
    np.testing.assert_allclose(deployed(texts)["confidence"], model.predict_proba(texts).max(axis=1), atol=0.04)
    assert str(Path(fewlabel.__file__).parent).encode() not in Path("deployed/encoder-1.onnx").read_bytes()


@pytest.mark.parametrize("settings", [{}, {"method": "supervised", "network": "cnn", "steps": 20}])
def test_image_models(settings):
    kinds = ["disc", "stripes"] * 4
    for seed, kind in enumerate(kinds):
        shape(kind, seed).save(f"{seed}.png")
    paths = [f"{seed}.png" for seed in range(8)]
    Classifier(**settings).fit(paths[:6], kinds[:6]).export("deployed")
    assert deployed(paths)["prediction"].to_list() == kinds


def test_ngrams_are_counted_as_in_training():
    rng, words = np.random.default_rng(0), " ".join(text for texts in KOREAN.values() for text in texts).split()
    words += ["".join(rng.choice(list("abcdEFgh가나다라"), size)) for size in rng.integers(1, 6, 300)]
    table = Table(pl.DataFrame({"text": [" ".join(rng.choice(words, 6)) for _ in range(700)] + ["??"]}))
    part, exported = NgramPart.fit(table, ["text"]), object.__new__(runner.Classifier)
    settings = write_part(part, Path(), 0)
    exported.files = {settings["axes"]: np.load(settings["axes"])}
    np.testing.assert_allclose(exported._ngrams(settings, table.frame.to_dicts()), part.encode(table)[0], atol=1e-4)


def test_an_export_that_differs_or_cannot_be_made_leaves_nothing(monkeypatch):
    points, codes = unit_blobs(60, 2, 5)
    with pytest.raises(FewlabelError, match="own estimator"):
        Classifier("self-training", estimator=GaussianNB()).fit(points, hide(codes, 5)).export("deployed")
    monkeypatch.setattr(heads, "_scores", lambda graph, linear, vectors: graph.MatMul(vectors, -linear.weights))
    with pytest.raises(FewlabelError, match="differs from the model"):
        Classifier("supervised").fit(points, hide(codes, 5)).export("deployed")
    assert not list(Path().iterdir())
