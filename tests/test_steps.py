"""What every step method promises, and what the loop does for all of them."""

import json
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from samples import blobs, hide, unit_blobs
from stepping import STEP_METHODS

import fewlabel
from fewlabel import Classifier, InputError, catalog
from fewlabel.core.errors import CollapseError
from fewlabel.core.settings import settings_of
from fewlabel.neural import resuming
from fewlabel.neural.options import Options
from fewlabel.neural.presets import PRESETS
from fewlabel.neural.step import Stream

NAMES = [method.name for method in STEP_METHODS]
POINTS, CODES = blobs(48, 3, 6, apart=2.5)
LABELS = hide(CODES, 6)
LABELS[np.flatnonzero(LABELS == 0)[0]] = 1


def fitted(method, points=POINTS, labels=LABELS, **settings):
    related = [np.arange(len(points)) % 2] if method == "multi-task" else []
    quick = {"steps": 30, "batch_size": 8, "learning_rate": 0.01, "finetune": True, "layers": 1}
    return Classifier(method, **quick | settings).fit(points, labels, related)


def result(method, **settings):
    return fitted(method, **settings).predict_proba(POINTS)


@pytest.mark.parametrize("method", NAMES)
def test_every_method_learns_repeats_itself_and_survives_saving(method):
    points, codes = unit_blobs(400, 4, 12)
    model = fitted(method, points[:300], hide(codes[:300], 5), steps=80)
    assert model.score(points[300:], codes[300:]) > 0.9
    model.save("model")
    for other in (fewlabel.load("model"), fitted(method, points[:300], hide(codes[:300], 5), steps=80)):
        np.testing.assert_array_equal(other.predict_proba(points), model.predict_proba(points))
        assert other.get_params() == model.get_params()


@pytest.mark.parametrize("method", NAMES)
def test_at_weight_0_it_is_training_on_the_labels_alone(method):
    alone = result("supervised")
    np.testing.assert_array_equal(result(method, unlabelled_weight=0), alone)
    if method != "supervised":
        assert np.abs(result(method) - result(method, unlabelled_weight=0.1)).max() > 1e-3


@pytest.mark.parametrize("method", ["fixmatch", "pi-model", "vat", "triplet"])
def test_a_term_changes_nothing_but_through_its_weight(method):
    """On the linear network, which has no batch statistics for the pool to move."""
    faint, alone = (result(method, network="linear", unlabelled_weight=weight) for weight in (1e-9, 0))
    np.testing.assert_allclose(faint, alone, atol=1e-4)


OTHER_VALUES = {"rounds": 1, "epochs": 30, "cycles": 2, "copies": 1, "neighbours": 4, "pairs": "views", "decay": 0.2}
OTHER_VALUES |= {
    "annealing": "linear",
    "threshold": 0.99,
    "temperature": 0.7,
    "epsilon": 1,
    "entropy": 1,
    "margin": 0.1,
}
OWN_SETTINGS = [
    (each.name, name) for each in STEP_METHODS for name in settings_of(each.make_recipe) if name != "teacher"
]


@pytest.mark.parametrize(("method", "setting"), OWN_SETTINGS)
def test_every_setting_changes_the_result(method, setting):
    default = catalog.find("learn", method).step_settings[setting]
    other = OTHER_VALUES.get(setting) or (not default if isinstance(default, bool) else default / 3)
    early = {"warm_up": 0.02} if (method, setting) == ("mmt", "rounds") else {}  # later, no guess would change
    assert np.abs(result(method, **early) - result(method, **early, **{setting: other})).max() > 1e-4


SHARED = {"network": "linear", "layers": 2, "steps": 31, "minutes": 1e-6, "batch_size": 4, "unlabelled_ratio": 1}
SHARED |= {"learning_rate": 0.02, "weight_decay": 1, "optimiser": "sgd", "average": 0.9, "dropout": 0, "weak": "none"}
SHARED |= {"strong": "noise", "unlabelled_weight": 2}
TESTED_ELSEWHERE = {"mlm_steps", "max_words", "image_size", "preset", "checkpoints", "log"}


@pytest.mark.parametrize("setting", [*sorted(settings_of(Options).keys() - TESTED_ELSEWHERE), "random_state"])
def test_every_shared_setting_changes_the_result(setting):
    assert np.abs(result("freematch") - result("freematch", **{setting: SHARED.get(setting, 1)})).max() > 1e-4


@pytest.mark.parametrize("method", NAMES)
@pytest.mark.parametrize(("rows", "distinct", "known"), [(2, 2, 2), (3, 1, 2), (9, 3, 9), (20, 20, 3)])
def test_degenerate_pools_give_sound_probabilities(method, rows, distinct, known):
    points = np.random.default_rng(rows).normal(size=(distinct, 1 + rows % 3))[np.arange(rows) % distinct]
    labels = np.where(np.arange(rows) < known, np.arange(rows) % 3, -1)
    probabilities = fitted(method, points, labels, steps=6, batch_size=1 + rows // 10).predict_proba(points)
    np.testing.assert_allclose(probabilities.sum(axis=1), 1, atol=1e-5)


@given(st.integers(1, 300), st.integers(1, 40), st.booleans())
def test_a_stream_deals_every_row_once_an_epoch(rows, size, bucketed):
    stream = Stream(np.arange(rows) * 2, size, np.arange(2 * rows) % 17 + 1 if bucketed else None)
    second = [stream.batch(stream.batches + number, [0]) for number in range(stream.batches)]
    assert sorted(np.concatenate(second)) == stream.rows.tolist()
    assert max(map(len, second)) <= size


def test_bucketing_leaves_little_padding():
    lengths = np.random.default_rng(0).integers(5, 100, 2000)
    stream = Stream(np.arange(2000), 16, lengths)
    batches = [lengths[stream.batch(number, [0])] for number in range(stream.batches)]
    assert sum(each.max() * len(each) for each in batches) < 1.2 * lengths.sum()


def test_losses_and_mask_rates_are_logged_by_name():
    model = fitted("fixmatch", log="log.jsonl", steps=100)
    assert [json.loads(line) for line in Path("log.jsonl").read_text().splitlines()] == model.history_
    assert model.history_[-1].keys() == {
        "stage",
        "step",
        "seconds",
        "labelled loss",
        "guesses loss",
        "guesses mask rate",
    }
    assert model.history_[-1]["step"] == 100
    assert model.history_[0]["guesses mask rate"] < model.history_[-1]["guesses mask rate"] <= 1


def test_a_time_budget_ends_a_long_run_with_its_schedule_complete():
    model = fitted("noisy-student", steps=10**8, minutes=0.03, rounds=1)
    assert len({record["stage"] for record in model.history_}) == 2
    assert model.score(POINTS, CODES) > 0.6


def test_the_callers_torch_state_is_left_alone():
    before = torch.get_rng_state(), torch.get_num_threads()
    with torch.no_grad():
        fitted("vat")
    assert torch.equal(before[0], torch.get_rng_state())
    assert before[1] == torch.get_num_threads()


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"method": "fixmatch", "threshold": 1, "steps": 10, "learning_rate": 1e-4}, "mask was empty"),
        ({"method": "fixmatch", "learning_rate": 1e30}, "nan|NaN|inf"),
    ],
)
def test_a_collapsed_run_leaves_the_saved_model(trained, settings, cause):
    saved = Path("project/model.npz").read_bytes()
    with pytest.raises(CollapseError, match=cause):
        trained.train(**settings)
    assert Path("project/model.npz").read_bytes() == saved


def test_a_pool_that_really_is_of_one_class_is_no_collapse():
    points = np.vstack([np.random.default_rng(0).normal(size=(300, 4)), np.full((3, 4), 30)])
    labels = np.r_[np.zeros(10, int), np.full(290, -1), 1, 1, 1]
    assert fitted("mean-teacher", points, labels, network="linear", steps=100).predict(points).sum() == 3


class Killed(BaseException):
    pass


@pytest.mark.parametrize("method", ["temporal-ensembling", "freematch", "noisy-student", "dividemix", "fast-swa"])
def test_resuming_gives_the_same_result(method, monkeypatch, caplog):
    monkeypatch.setattr(resuming, "LEAST_SECONDS_APART", 0)
    monkeypatch.setattr(resuming, "MOST_TIME_SAVING", np.inf)
    save = resuming.Saver.save_if_due

    def save_then_die(saver, number, *rest, **more):
        save(saver, number, *rest, **more)
        if number == 22 and saver.path and (method != "noisy-student" or saver.path.stem == "stage-2"):
            raise Killed

    with monkeypatch.context() as dying, pytest.raises(Killed):  # noqa: PT012
        dying.setattr(resuming.Saver, "save_if_due", save_then_die)
        fitted(method, checkpoints="runs")
    caplog.set_level("INFO", "fewlabel")
    np.testing.assert_array_equal(result(method, checkpoints="runs"), result(method))
    assert "after step 22" in caplog.text
    assert not Path("runs").exists()


def test_the_command_resumes_after_a_kill(trained, cli):
    arguments = ["train", "project", "--method", "mean-teacher", "--set", "steps=400"]
    eager = (
        "from fewlabel.neural import resuming as r; r.LEAST_SECONDS_APART = 0; from fewlabel.cli import main; main()"
    )
    with subprocess.Popen([sys.executable, "-c", eager, *arguments]) as process:
        while not list(Path("project/cache").glob("training/*/*.pt")) and process.poll() is None:
            time.sleep(0.01)
        process.kill()
    assert "Resuming" in cli(*arguments).out
    resumed = fewlabel.load("project").model_.head.layers[0].weights
    assert "Resuming" not in cli(*arguments).out
    np.testing.assert_array_equal(fewlabel.load("project").model_.head.layers[0].weights, resumed)


IN_TWO_PROCESSES = """
import os, numpy as np, fewlabel
data = np.load("data.npz")
for method in ("temporal-ensembling", "softmatch", "dividemix"):
    model = fewlabel.Classifier(method, steps=40, batch_size=4, minutes=9).fit(data["X"], data["y"])
    np.save(f"{method}-{os.environ.get('RANK')}.npy", model.predict_proba(data["X"]))
fewlabel.Project("project").train("fixmatch", steps=150)
"""


def test_two_processes_share_the_work_and_end_with_the_same_model(trained, truth):
    np.savez("data.npz", X=POINTS, y=LABELS)
    Path("both.py").write_text(IN_TWO_PROCESSES)
    launch = ["-m", "torch.distributed.run", "--standalone", "--local-addr", "127.0.0.1", "--nproc-per-node", "2"]
    subprocess.run([sys.executable, *launch, "both.py"], check=True, timeout=300)
    for method in ("temporal-ensembling", "softmatch", "dividemix"):
        first, second = (np.load(f"{method}-{rank}.npy") for rank in (0, 1))
        np.testing.assert_array_equal(first, second)
        assert (first.argmax(axis=1) == CODES).mean() > 0.7
        alone = Classifier(method, steps=40, batch_size=4).fit(POINTS, LABELS)
        assert np.abs(first - alone.predict_proba(POINTS)).max() > 1e-3
    assert trained.status()["model"]["summary"].startswith("fixmatch")
    assert (trained.predict()["prediction"].to_numpy() == truth).mean() > 0.95


def test_every_preset_is_a_valid_set_of_settings():
    for name, methods in PRESETS.items():
        for method in (catalog.find("learn", each) for each in methods):
            method.check(settings := method.with_preset({"preset": name, "steps": 2}))
            assert settings["steps"] == 2
            assert settings["network"]


@pytest.mark.parametrize(
    ("method", "settings", "message"),
    [
        ("poisson", {"finetune": True}, "to fine-tune, choose from .*fixmatch"),
        ("auto", {"steps": 5}, "without fine-tuning has no setting"),
        ("fixmatch", {"steps": 0}, "whole number from 1"),
        ("fixmatch", {"network": "cnn"}, "use network=mlp"),
        ("fixmatch", {"strong": "tfidf"}, "fine-tune, or choose from noise"),
        ("fixmatch", {"preset": "imdb"}, "no preset"),
        ("fixmatch", {"mlm_steps": 5}, "needs a text encoder"),
        ("fixmatch", {"network": torch.nn.Linear(2, 2)}, "does not turn these vectors"),
        ("uda", {"annealing": "fast"}, "one of none, linear"),
        ("ladder", {"network": "linear"}, "use mean-teacher"),
        ("multi-task", {}, "needs labels of a related task"),
    ],
)
def test_what_a_method_cannot_serve_is_explained(method, settings, message):
    with pytest.raises(InputError, match=message):
        Classifier(method, **settings).fit(POINTS, LABELS)
