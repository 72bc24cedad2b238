import numpy as np
import pytest
from samples import blobs, hide, unit_blobs
from sklearn.datasets import load_digits, make_circles

import fewlabel
from fewlabel import Classifier
from fewlabel.core.space import find_views, principal_axes
from fewlabel.learn import ridge
from fewlabel.learn.problem import Problem
from fewlabel.learn.study import Study, discriminant


def study_of(points, y, names=None):
    return Study.of(Problem(points, y, np.random.default_rng(0), names))


def picked(points, codes, *rounds):
    y = np.full(len(points), -1)
    for count in rounds:
        rows = fewlabel.select(points, count, y)
        y[rows] = codes[rows]
    return y


def test_thirty_picked_digits_beat_a_hundred_random_ones_and_are_calibrated():
    points, codes = load_digits(return_X_y=True)
    probabilities = Classifier().fit(points[::2], picked(points[::2], codes[::2], 20, 10)).predict_proba(points[1::2])
    accuracy = (probabilities.argmax(axis=1) == codes[1::2]).mean()
    rows = np.random.default_rng(0).choice(899, 100, replace=False) * 2
    assert accuracy > Classifier("supervised").fit(points[rows], codes[rows]).score(points[1::2], codes[1::2])
    assert probabilities.max(axis=1).mean() == pytest.approx(accuracy, abs=0.1)


@pytest.mark.parametrize("rows", [40, 130, 400])
def test_a_pool_with_fewer_rows_than_columns_does_no_harm(rows):
    scores = {"auto": [], "supervised": []}
    for seed in range(4):
        points, codes = unit_blobs(rows + 300, 4, 200, seed, apart=6)
        for method, each in scores.items():
            each.append(Classifier(method).fit(points[:rows], hide(codes[:rows], 3)).score(points[rows:], codes[rows:]))
    assert np.mean(scores["auto"]) >= np.mean(scores["supervised"]) - 0.02


def test_class_sizes_are_not_taken_to_be_equal():
    points, codes = unit_blobs(4000, 2, 20, apart=4)
    kept = (codes == 0) | (np.arange(4000) < 200)
    predicted = Classifier().fit(points[kept], hide(codes[kept], 5)).predict(points[kept])
    assert predicted.mean() == pytest.approx(codes[kept].mean(), abs=0.02)


def test_the_graph_is_trusted_only_when_classes_follow_it():
    points, codes = unit_blobs(1500, 3, 60, apart=8)
    unrelated = np.random.default_rng(2).integers(2, size=1500)
    assert study_of(points, hide(codes, 20)).graph_trust > 0.9
    assert study_of(points, hide(unrelated, 40)).graph_trust < 0.1


def test_classes_that_no_line_separates():
    points, codes = make_circles(1000, factor=0.4, noise=0.06, random_state=0)
    assert Classifier().fit(points, picked(points, codes, 10, 10)).score(points, codes) > 0.97


def test_far_from_all_data_it_is_unsure():
    points, codes = blobs(300, 3, 4)
    model = Classifier().fit(points, hide(codes, 5))
    assert np.median(model.predict_proba(points).max(axis=1)) > 0.9
    assert model.predict_proba(points * 1000).max() < 0.4


def test_joined_encoders_are_found_and_weighed_by_the_labels():
    useful, codes = unit_blobs(600, 4, 100, apart=7)
    misleading, _ = unit_blobs(600, 4, 120, seed=1, apart=12)
    joined = np.hstack([misleading, useful]) / np.float32(2**0.5)
    assert find_views(joined) == [slice(0, 120), slice(120, 220)]
    assert find_views(useful) == [slice(0, 100)]
    study = study_of(joined, hide(codes, 10))
    assert study.geometry.shares[1] > 0.7
    assert (study.probabilities.argmax(axis=1) == codes).mean() > 0.95


def test_class_names_count_only_if_they_mean_something():
    points, codes = unit_blobs(1200, 12, 200, apart=3.5)
    names = np.array([points[codes == code].mean(axis=0) for code in range(12)])
    plain, helped, misled = (
        study_of(points, hide(codes, 1), each) for each in (None, names, np.roll(names, 1, axis=0))
    )
    assert (helped.voted.argmax(axis=1) == codes).mean() > (plain.voted.argmax(axis=1) == codes).mean() + 0.03
    np.testing.assert_array_equal(misled.voted, plain.voted)


def test_ridge_and_its_leave_one_out_match_the_formula():
    points, codes = blobs(100, 3, 5, apart=2)
    study = study_of(points, hide(codes, 4))
    kernel = ridge.kernel(study.geometry, study.rows).astype(float)
    system = kernel[study.rows] + study.ridge.noise * np.eye(12)
    np.testing.assert_allclose(study.ridge(study.labels), kernel @ np.linalg.solve(system, study.labels), atol=1e-3)
    without_first = system[0, 1:] @ np.linalg.solve(system[1:, 1:], study.labels[1:])
    np.testing.assert_allclose(study.ridge.left_out(study.labels)[0], without_first, atol=1e-3)


def test_many_labels_some_of_them_wrong(monkeypatch):
    monkeypatch.setattr(ridge, "MOST_CENTRES", 60)
    points, codes = unit_blobs(1500, 4, 30, apart=5)
    rng = np.random.default_rng(0)
    noisy = np.where(rng.random(1500) < 0.3, rng.integers(4, size=1500), codes)
    assert Classifier().fit(points[:1000], noisy[:1000]).score(points[1000:], codes[1000:]) > 0.95


def test_the_discriminant_is_linear_discriminant_analysis():
    points, codes = blobs(500, 3, 6, apart=2)
    variances, axes = principal_axes((points - points.mean(axis=0)) / 500**0.5, 6)
    points, members = (points - points.mean(axis=0)) @ axes, np.eye(3, dtype="f")[codes]
    sizes = members.sum(axis=0) + 1
    means = members.T @ points / sizes[:, None]
    within = np.cov(points.T, bias=True) - 0.9 * (means.T * sizes / sizes.sum()) @ means + 0.0075 * np.eye(6)
    weights = np.linalg.solve(within, means.T)
    expected = points @ weights - np.diag(means @ weights) / 2 + 0.7 * np.log(sizes)
    np.testing.assert_allclose(discriminant(points, variances, members), expected, atol=1e-3)
