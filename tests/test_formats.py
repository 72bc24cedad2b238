"""Projects and models stored by a released version must open, whole, in this one. Never regenerate these files."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest

import fewlabel
from fewlabel.core import records
from fewlabel.store import schema

FORMATS = Path(__file__).with_name("formats")


@pytest.mark.parametrize("version", range(1, schema.FORMAT + 1))
def test_a_released_project_opens_whole(version):
    shutil.copytree(FORMATS / str(version) / "project", "project")
    expected = json.loads((FORMATS / str(version) / "project.json").read_text(encoding="utf-8"))
    project = fewlabel.Project("project")
    assert project.labels() == expected["labels"]
    assert project.history() == expected["history"]
    predictions = project.predict()
    assert predictions.drop("confidence").to_dicts() == expected["predictions"]
    assert project.status()["audit"] == expected["audit"]
    assert project.status()["model"]["current"]
    project.train()
    assert len(project.pick(2)) == 2


@pytest.mark.parametrize("path", sorted(FORMATS.glob("*/models/*.npz")), ids=lambda path: path.stem)
def test_a_released_model_predicts_as_it_did(path):
    expected = json.loads(path.with_suffix(".json").read_text(encoding="utf-8"))
    model, items = fewlabel.load(path), expected.get("items") or list(np.array(expected["images"], np.uint8))
    if "predictions" in expected:
        assert model.predict(items) == expected["predictions"]
    else:
        np.testing.assert_allclose(model.predict_proba(items), expected["probabilities"], atol=0.02)


@pytest.mark.parametrize("path", sorted(FORMATS.glob("*/types.json")), ids=lambda path: path.parent.name)
def test_every_released_type_still_takes_its_stored_fields(path):
    fewlabel.load(FORMATS / "1" / "models" / "text.npz")  # loading imports them all
    for name, fields in json.loads(path.read_text(encoding="utf-8")).items():
        record = records._TYPES[name](**dict.fromkeys(fields, name))
        assert all(getattr(record, field) == name for field in fields)


def test_every_stored_type_is_in_a_released_format():
    fewlabel.load(FORMATS / "1" / "models" / "text.npz")
    released = {name for path in FORMATS.glob("*/types.json") for name in json.loads(path.read_text(encoding="utf-8"))}
    assert records._TYPES.keys() - {"Assessment"} <= released  # that one is only ever in the cache
