import json
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest
from samples import blobs, hide
from sklearn.base import clone
from sklearn.model_selection import GridSearchCV, KFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

import fewlabel
from fewlabel import Classifier

POINTS, CODES = blobs(90, 3, 4)
Y = hide(CODES, 3)


@parametrize_with_checks(
    [Classifier()], expected_failed_checks=lambda _: {"check_classifiers_classes": "-1 means unlabelled"}
)
def test_scikit_learns_contract(estimator, check):
    check(estimator)


@pytest.mark.parametrize(
    "y",
    [
        Y,
        np.where(Y < 0, np.nan, Y),
        [None if code < 0 else code for code in Y.tolist()],
        pd.Series(Y, index=[7] * 90).mask(Y < 0).astype("Int64"),
        pl.Series([None if code < 0 else code for code in Y.tolist()]),
    ],
)
def test_every_way_to_say_unlabelled(y):
    model = Classifier().fit(POINTS, y)
    assert model.predict(POINTS).tolist() == CODES.tolist()
    assert model.score(POINTS, y) == 1


def test_minus_one_among_words_is_unlabelled():
    assert Classifier().fit(POINTS, [-1 if code < 0 else "abc"[code] for code in Y]).classes_.tolist() == [
        "a",
        "b",
        "c",
    ]


def test_plus_and_minus_one_get_a_warning():
    with pytest.warns(UserWarning, match="-1 means unlabelled"):
        Classifier().fit(POINTS, np.where(CODES == 0, 1, -1))


@pytest.mark.parametrize(
    ("y", "message"),
    [([None] * 90, "No row has a label"), (["a", 2] * 45, "mixes"), ([["a", "b"], "a"] * 45, "several")],
)
def test_bad_labels(y, message):
    with pytest.raises(ValueError, match=message):
        Classifier().fit(POINTS, y)


def test_pipelines_and_searches_reach_a_methods_settings():
    pipeline = make_pipeline(StandardScaler(), Classifier("self-training", threshold=0.9))
    assert clone(pipeline).get_params()["classifier__threshold"] == 0.9
    search = GridSearchCV(pipeline, {"classifier__rounds": [0, 2]}, cv=KFold(2)).fit(POINTS, hide(CODES, 20))
    assert search.score(POINTS, CODES) > 0.95


@pytest.mark.parametrize("library", [pd, pl])
def test_frames_with_mixed_and_missing_cells_are_matched_by_name(library):
    columns = {
        "size": [None if row % 9 == 0 else float(value) for row, value in enumerate(POINTS[:, 0])],
        "colour": [None if row % 7 == 0 else ["red", "NA", "blue"][code] for row, code in enumerate(CODES)],
        "label": CODES.tolist(),
    }
    model = Classifier().fit(library.DataFrame(columns), Y)
    assert list(model.model_.encoder.inputs) == ["size", "colour"]
    model.save("model")
    reordered = library.DataFrame({"Colour ": columns["colour"], "extra": [1] * 90, "SIZE": columns["size"]})
    assert fewlabel.load("model").score(reordered, CODES) > 0.9
    with pytest.raises(ValueError, match="no column 'size'"):
        model.predict(library.DataFrame({"colour": ["red"]}))


def test_a_model_file_holds_no_pickle_and_damage_is_named():
    Classifier().fit(POINTS, Y).save("model")
    with np.load("model", allow_pickle=False) as arrays:
        assert all(arrays[name].dtype != object for name in arrays)
        description = json.loads(arrays["description"].tobytes()) | {"format": 99}
    np.savez("newer.npz", description=np.frombuffer(json.dumps(description).encode(), np.uint8))
    with pytest.raises(fewlabel.FewlabelError, match="newer fewlabel"):
        fewlabel.load("newer.npz")
    assert zipfile.is_zipfile("model")
    Path("model").write_bytes(Path("model").read_bytes()[:200])
    with pytest.raises(fewlabel.FewlabelError, match="damaged"):
        fewlabel.load("model")
