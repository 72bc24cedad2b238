import os
import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from samples import blobs, distances, hide, unit_blobs
from scipy.optimize import approx_fprime
from scipy.special import log_softmax, softmax
from sklearn.datasets import make_moons
from sklearn.linear_model import LogisticRegression
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.svm import LinearSVC

import fewlabel
from fewlabel import Classifier, catalog
from fewlabel.core import graph
from fewlabel.core.arrays import spread
from fewlabel.core.graph import neighbour_graph, neighbours
from fewlabel.core.noise import vector_noise
from fewlabel.core.targets import Targets
from fewlabel.learn import auto as auto_learner
from fewlabel.learn import linear, spreading, teaching
from fewlabel.learn import problem as problems
from fewlabel.learn.problem import Problem

LEARNERS = [method for method in catalog.METHODS if method.stage == "learn" and method.code]
NAMES = [method.name for method in LEARNERS]


@pytest.fixture
def data():
    points, codes = blobs(240, 3, 6, apart=2.5)
    return points, hide(codes, 4), codes


def problem_of(points, y):
    return Problem(points, y, np.random.default_rng(0))


def plain_logistic(points, codes):
    return LogisticRegression(C=100 / spread(points) ** 2, tol=1e-8, max_iter=2000).fit(points.astype(float), codes)


@given(st.integers(0, 99), st.integers(1, 400), st.integers(1, 12))
def test_neighbours_are_exact(seed, rows, count):
    anchors, queries = (np.random.default_rng(seed).normal(50, 1, (size, 5)).astype("f") for size in (rows, 9))
    positions, squared = neighbours(queries + 0.3, anchors, count)
    plain = distances(queries + 0.3, anchors) ** 2
    np.testing.assert_allclose(squared, np.sort(plain)[:, :count], atol=1e-3)
    np.testing.assert_allclose(np.take_along_axis(plain, positions, axis=1), squared, atol=1e-3)


def test_supervised_is_logistic_regression_on_the_labels_alone(data):
    points, y, _ = data
    ours = Classifier("supervised").fit(points, y).predict_proba(points)
    np.testing.assert_allclose(ours, plain_logistic(points[y >= 0], y[y >= 0]).predict_proba(points), atol=0.01)
    np.testing.assert_array_equal(ours, Classifier("supervised").fit(points[y >= 0], y[y >= 0]).predict_proba(points))


def test_nearest(data):
    points, y, _ = data
    expected = KNeighborsClassifier(1).fit(points[y >= 0], y[y >= 0]).predict(points)
    np.testing.assert_array_equal(Classifier("nearest").fit(points, y).predict(points), expected)


def test_self_training_revises_guesses_but_never_labels(data):
    points, y, _ = data
    y[np.flatnonzero(y == 0)[0]] = 1
    current = y
    for _ in range(4):
        model = GaussianNB().fit(points[current >= 0], current[current >= 0])
        guesses = model.predict_proba(points)
        current = np.where(y >= 0, y, np.where(guesses.max(axis=1) >= 0.9, guesses.argmax(axis=1), -1))
    ours = Classifier("self-training", estimator=GaussianNB(), threshold=0.9, rounds=3).fit(points, y)
    np.testing.assert_allclose(ours.predict_proba(points), model.predict_proba(points), atol=1e-4)


@pytest.mark.parametrize("agreement", [False, True])
def test_co_training_hands_each_views_surest_rows_to_the_other(data, agreement):
    points, y, _ = data
    views = [[0, 2, 4], [1, 3, 5]]
    guesses = [GaussianNB().fit(points[y >= 0][:, view], y[y >= 0]).predict_proba(points[:, view]) for view in views]
    open_ = (y < 0) & ((guesses[0].argmax(axis=1) == guesses[1].argmax(axis=1)) | (not agreement))
    product = 1
    for view, giver in zip(views, guesses[::-1], strict=True):
        taught = y.copy()
        for code in range(3):
            members = np.flatnonzero(open_ & (giver.argmax(axis=1) == code))
            taught[members[np.argsort(-giver[members, code], kind="stable")[: -(-len(members) // 4)]]] = code
        model = GaussianNB().fit(points[taught >= 0][:, view], taught[taught >= 0])
        product = product * model.predict_proba(points[:, view])
    ours = Classifier("co-training", estimator=GaussianNB(), views=views, share=0.25, rounds=1, agreement=agreement)
    np.testing.assert_allclose(
        ours.fit(points, y).predict_proba(points), product / product.sum(axis=1)[:, None], atol=1e-3
    )


@pytest.mark.parametrize("method", ["self-training", "co-training"])
def test_a_classifier_without_probabilities_can_be_wrapped_but_not_saved(data, method):
    points, y, codes = data
    model = Classifier(method, estimator=LinearSVC()).fit(points, y)
    assert model.score(points, codes) > 0.7
    with pytest.raises(fewlabel.FewlabelError, match="pickle"):
        model.save("model")


def test_noisy_student_is_a_fresh_model_of_noised_rows_and_a_clean_teachers_guesses(data):
    points, y, _ = data
    guesses = plain_logistic(points[y >= 0], y[y >= 0]).predict(points)
    noisy = vector_noise(points, 0.5, 0.3)(points, np.random.default_rng(0))
    expected = plain_logistic(noisy, np.where(y >= 0, y, guesses)).predict_proba(points)
    np.testing.assert_allclose(teaching.noisy_student(problem_of(points, y), 0, 1)(points), expected, atol=0.02)


def test_noise_has_the_stated_size():
    points, _ = blobs(4000, 3, 10)
    rng, centre = np.random.default_rng(0), points.mean(axis=0)
    assert spread(vector_noise(points, 0.5, 0)(points, rng) - points) == pytest.approx(0.5 * spread(points), rel=0.03)
    assert (vector_noise(points, 0, 0.3)(points, rng) == centre).mean() == pytest.approx(0.3, abs=0.01)


@pytest.mark.parametrize("normalise", [False, True])
def test_label_propagation_is_the_fixed_point_of_spreading(data, normalise):
    points, y, _ = data
    weights = neighbour_graph(points, 10).toarray().astype(float)
    smoothing = weights / np.sqrt(np.outer(weights.sum(axis=1), weights.sum(axis=1)))
    scores = labels = 1.0 * (y[:, None] == range(3))
    for _ in range(300):
        scores = 0.9 * smoothing @ scores + labels
    scores = scores / scores.sum(axis=0) if normalise else scores
    head = spreading.label_propagation(problem_of(points, y), normalise=normalise)
    np.testing.assert_allclose(head.probabilities, scores / scores.sum(axis=1)[:, None], atol=2e-3)


def test_poisson_solves_the_graph_equation(data):
    points, y, _ = data
    weights = neighbour_graph(points, 10).toarray().astype(float)
    degrees = weights.sum(axis=1)
    sources = np.where(y[:, None] >= 0, (y[:, None] == range(3)) - 1 / 3, 0)
    potentials = np.linalg.lstsq(np.diag(degrees) - weights, sources, rcond=1e-9)[0]
    potentials -= degrees @ potentials / degrees.sum()
    expected = softmax(4 * potentials / np.median(np.ptp(potentials, axis=1)), axis=1)
    np.testing.assert_allclose(spreading.poisson(problem_of(points, y), leak=1e-5).probabilities, expected, atol=5e-3)


@pytest.mark.parametrize("method", ["auto", "label-propagation", "poisson"])
def test_graph_methods_follow_curved_clusters(method):
    points, codes = make_moons(600, noise=0.06, random_state=0)
    y = np.full(600, -1)
    picks = fewlabel.select(points, 8)
    y[picks] = codes[picks]
    assert Classifier(method).fit(points, y).score(points, codes) > 0.97


def test_em_clamps_labelled_rows_and_down_weights_the_rest(data):
    points, y, _ = data
    labels = 1.0 * (y[:, None] == range(3))
    shares = labels
    for _ in range(4):
        means = shares.T @ points / shares.sum(axis=0)[:, None]
        squared = distances(points, means) ** 2
        variance = ((shares * squared).sum() + spread(points) ** 2) / (shares.sum() + 1) / 6
        posterior = softmax(np.log(shares.sum(axis=0)) - squared / variance / 2, axis=1)
        shares = np.where(y[:, None] >= 0, labels, 0.3 * posterior)
    ours = Classifier("em", unlabelled_weight=0.3, rounds=3).fit(points, y)
    np.testing.assert_allclose(ours.predict_proba(points), posterior, atol=1e-3)


def assert_loss(loss, plain, scores):
    value, slope = loss(scores)
    gradient = approx_fprime(scores.ravel(), lambda flat: plain(flat.reshape(scores.shape)), 1e-6)
    np.testing.assert_allclose(slope.ravel(), gradient, atol=1e-3)
    assert value - loss(0 * scores)[0] == pytest.approx(plain(scores) - plain(0 * scores), rel=1e-4)


def test_tsvm_loss_and_its_class_share_constraint(data):
    points, y, _ = data
    problem, sides = problem_of(points, y), np.where(y[:, None] == range(3), 1, -1)

    def plain(scores):
        return np.maximum(1 - sides * scores, 0)[y >= 0].sum() + 0.2 * np.maximum(1 - abs(scores), 0)[y < 0].sum()

    assert_loss(lambda scores: linear.tsvm_loss(scores, problem, 0.2), plain, points[:, :3].astype(float))
    np.testing.assert_allclose(
        linear.tsvm(problem).scores(points).mean(axis=0) / 2, sides[y >= 0].mean(axis=0), atol=1e-3
    )


def test_distillation_loss(data):
    points, y, _ = data
    teacher = points[:, 3:].astype(float)

    def plain(scores):
        soft = softmax(teacher / 3, axis=1)
        divergence = (soft * (np.log(soft) - log_softmax(scores / 3, axis=1))).sum()
        return 9 * divergence - log_softmax(scores, axis=1)[y >= 0, y[y >= 0]].sum()

    taught, labels = Targets.from_guesses(np.arange(240), softmax(teacher, axis=1)), Targets.from_labels(y, 3)
    assert_loss(
        lambda scores: teaching.distillation_loss(scores, labels, taught, 3), plain, points[:, :3].astype(float)
    )


OTHER_VALUES = {"rounds": 1, "neighbours": 4, "components": 2, "views": [[0, 5], [1, 2]], "estimator": GaussianNB()}


@pytest.mark.parametrize(("method", "setting"), [(each.name, name) for each in LEARNERS for name in each.settings])
def test_every_setting_changes_the_result(data, method, setting):
    points, y, _ = data
    y[np.flatnonzero(y == 0)[0]] = -1
    default = catalog.find("learn", method).settings[setting]
    other = (
        OTHER_VALUES[setting] if setting in OTHER_VALUES else not default if isinstance(default, bool) else default / 10
    )
    before, after = (
        Classifier(method, **extra).fit(points, y).predict_proba(points) for extra in ({}, {setting: other})
    )
    assert np.abs(before - after).max() > 1e-3


@pytest.mark.parametrize("method", NAMES)
def test_every_learner_learns_repeats_itself_and_survives_saving(method):
    points, codes = unit_blobs(400, 4, 12)
    y = [["ant", "bee", "곰", "-1"][code] if code >= 0 else None for code in hide(codes[:300], 3)]
    model = Classifier(method).fit(points[:300], y)
    assert (model.predict(points[300:]) == np.array(["ant", "bee", "곰", "-1"])[codes[300:]]).mean() > 0.93
    model.save("model")
    for other in (fewlabel.load("model"), Classifier(method).fit(points[:300], y)):
        np.testing.assert_allclose(other.predict_proba(points), model.predict_proba(points), atol=1e-5)
        assert other.classes_.tolist() == model.classes_.tolist()


@pytest.mark.parametrize("method", NAMES)
@given(seed=st.integers(0, 99), rows=st.integers(1, 30), distinct=st.integers(1, 30), width=st.integers(1, 5))
def test_every_learner_gives_sound_probabilities_on_degenerate_pools(method, seed, rows, distinct, width):
    rng = np.random.default_rng(seed)
    points = rng.normal(size=(distinct, width))[rng.integers(distinct, size=rows)] * 10.0 ** rng.integers(-4, 5)
    y = np.where(rng.random(rows) < rng.choice([0.2, 1]), rng.integers(4, size=rows) * 2, -1)
    y[0] = 0
    probabilities = Classifier(method).fit(points, y).predict_proba(np.vstack([points, np.full(width, 1e9)]))
    assert probabilities.shape == (rows + 1, len(set(y) - {-1}))
    assert (probabilities >= 0).all()
    np.testing.assert_allclose(probabilities.sum(axis=1), 1, atol=1e-5)


def test_the_index_finds_nearly_all_neighbours_and_each_row_itself_first(monkeypatch):
    monkeypatch.setattr(graph, "MOST_UNINDEXED", 100)
    points = blobs(3000, 5, 6)[0].astype(np.float32)
    (found, squared), best = graph.own_neighbours(points, 11), neighbours(points, points, 11)[0]
    assert (found[:, 0] == np.arange(3000)).all()
    assert (found[:, :, None] == best[:, None]).any(axis=1).mean() > 0.98
    np.testing.assert_allclose(squared, np.square(points[found] - points[:, None]).sum(axis=2), atol=1e-3)
    assert (graph.own_neighbours(points, 11)[0] == found).all()
    many = graph.own_neighbours(points, 1500)[0]  # more than the probed lists hold
    assert many.min() == 0


def test_auto_learns_from_a_wider_sample_than_it_keeps(monkeypatch):
    for module in (problems, auto_learner):
        monkeypatch.setattr(module, "MOST_UNLABELLED", 200)
    monkeypatch.setattr(problems, "MOST_FOR_AUTO", 800)
    points, codes = blobs(2000, 3, 6)
    model = Classifier().fit(points, hide(codes, 2))
    assert 790 < int(model.summary_.partition("a sample of ")[2].split()[0]) <= 800
    assert len(model.model_.head.anchors) == 206
    assert model.score(points, codes) > 0.95


@pytest.mark.parametrize("rows", [6, 20, 40])
def test_logistic_regression_on_fewer_rows_than_columns_is_scikit_learns(rows):
    points, codes = blobs(rows + 30, 3, 50, apart=2)
    ours = Classifier("supervised").fit(points[:rows], codes[:rows]).predict_proba(points)
    np.testing.assert_allclose(ours, plain_logistic(points[:rows], codes[:rows]).predict_proba(points), atol=0.02)


def test_a_blas_that_is_loaded_midway_is_held_to_one_thread_too():
    program = """
import numpy, threadpoolctl
from fewlabel.core.threads import plain_blas
def threads():
    return {each["num_threads"] for each in threadpoolctl.threadpool_info() if each["user_api"] == "blas"}
usual = threads()
with plain_blas:
    import scipy.optimize
    with plain_blas:
        assert threads() == {1}
assert threads() == usual
"""
    assert (
        subprocess.run([sys.executable, "-c", program], env=os.environ | {"OPENBLAS_NUM_THREADS": "2"}).returncode == 0
    )
