import re
from pathlib import Path

import numpy as np
import pytest
from samples import blobs, fill_in, read_csv, unit_blobs
from scipy.stats import binomtest

from fewlabel import FewlabelError, Project
from fewlabel.evaluate.acceptance import acceptance
from fewlabel.evaluate.accuracy import accuracy_interval, paired_difference, wilson

MODELS = {"calibrated": lambda c: c, "overconfident": lambda c: c**3, "uninformative": lambda c: 0 * c + 0.9}


def audits(model, size, trials=500):
    rng = np.random.default_rng(0)
    confidence = 1 - 0.7 * rng.beta(0.25, 1.2, 10_000)
    correct = rng.random(10_000) < MODELS[model](confidence)
    for _ in range(trials):
        yield correct, confidence, rng.choice(10_000, size, replace=False)


def test_wilson_matches_scipy():
    ours, theirs = wilson(41 / 50, 50), binomtest(41, 50).proportion_ci(method="wilson")
    assert (ours.low, ours.high) == pytest.approx(tuple(theirs))


@pytest.mark.parametrize("model", MODELS)
@pytest.mark.parametrize("size", [50, 200])
def test_the_interval_holds_the_truth_and_is_no_wider_than_wilsons(model, size):
    held, widths = [], []
    for correct, confidence, rows in audits(model, size, 1500):
        ours, plain = accuracy_interval(correct[rows], confidence[rows], confidence), wilson(correct[rows].mean(), size)
        held.append(ours.low <= correct.mean() <= ours.high)
        widths.append((ours.high - ours.low, plain.high - plain.low))
    assert np.mean(held) >= 0.93
    assert np.divide(*np.mean(widths, axis=0)) <= (1 if model == "uninformative" else 0.95)


@pytest.mark.parametrize("model", MODELS)
def test_accepted_predictions_keep_their_error_rate(model):
    broken, shares = [], []
    for correct, confidence, rows in audits(model, 300, 300):
        threshold = acceptance(correct[rows], confidence[rows], confidence, 0.08).threshold
        accepted = confidence >= (threshold or np.inf)
        broken.append(accepted.any() and 1 - correct[accepted].mean() > 0.08)
        shares.append(accepted.mean())
    assert np.mean(broken) <= 0.1
    assert model != "calibrated" or np.mean(shares) > 0.6


def test_a_small_audit_is_told_how_many_more_it_needs():
    confidence = np.linspace(0.995, 1, 5000)
    more = acceptance(np.ones(20, bool), confidence[::250], confidence, 0.05).more_needed
    assert 25 <= more <= 80
    enough = confidence[:: 5000 // (20 + more)]
    assert acceptance(np.ones(len(enough), bool), enough, confidence, 0.05).threshold == confidence.min()


def test_a_paired_difference_counts_only_disagreements():
    ours, theirs = np.arange(100) < 90, np.arange(100) < 78
    difference = paired_difference(ours, theirs)
    assert 0 < difference.low < difference.estimate == pytest.approx(0.12)


def test_audit_labels_measure_the_model_and_never_train_it(cli, trained, truth):
    before = trained.predict("pool.csv")
    assert trained.status()["model"]["accuracy"] is None
    cli("pick", "project", "--audit", "-n", 100, "-o", "audit.csv")
    audit = {row["id"] for row in read_csv("audit.csv")}
    assert not audit & set(trained.labels())
    assert not audit & set(trained.pick(300)["id"])
    fill_in("audit.csv", lambda row: "red")
    trained.import_labels("audit.csv")
    trained.train()
    assert trained.predict("pool.csv").equals(before)
    accuracy = trained.status()["model"]["accuracy"]
    assert accuracy["low"] < 1 / 3 < accuracy["high"] < 0.55
    assert "100 audit items" in cli("status", "project").out


def test_an_audit_does_not_speak_for_items_added_later(trained, truth):
    trained.import_labels({id_: truth[int(id_)] for id_ in trained.pick(40, audit=True)["id"]})
    trained.add(dict(zip("abcd", blobs(300, 3, 4, seed=1)[0].T.tolist(), strict=True)))
    assert trained.status()["model"]["accuracy"] is None
    with pytest.raises(FewlabelError, match="misses items"):
        trained.predict(max_error=0.1)
    catching_up = trained.pick(60, audit=True)["id"]
    assert sum(int(id_) >= 300 for id_ in catching_up) > 40
    trained.import_labels(dict.fromkeys(catching_up, "red"))
    assert trained.status()["model"]["accuracy"]


def test_max_error_on_the_command_line(cli, trained, truth):
    assert re.search(r"needs about \d+ more", cli("predict", "project", "--max-error", "5%").err)
    assert {row["accepted"] for row in read_csv("predictions.csv")} == {"false"}
    trained.import_labels({id_: truth[int(id_)] for id_ in trained.pick(120, audit=True)["id"]})
    assert "90% confidence" in cli("predict", "project", "--max-error", "5%").out
    assert np.mean([row["accepted"] == "true" for row in read_csv("predictions.csv")]) > 0.9


def test_status_finds_a_gap_a_mistake_and_the_plateau():
    points, codes = unit_blobs(1200, 4, 24, apart=8)
    project = Project.init("project", points)

    def model_after(rows, name_of=lambda row: f"c{codes[row]}"):
        project.import_labels({int(row): name_of(row) for row in rows})
        project.train()
        return project.status()["model"]

    model = model_after(np.flatnonzero(codes != 3)[:9])
    assert model["trend"] == "too early"
    assert codes[int(model["gap"]["id"])] == 3
    assert model["gap"]["share"] == pytest.approx(0.25, abs=0.03)
    model = model_after(range(20, 100))
    assert (model["trend"], model["gap"], model["suspects"]) == ("levelled off", None, [])
    model = model_after([200], lambda row: f"c{(codes[row] + 1) % 4}")
    assert [(each["id"], each["looks_like"]) for each in model["suspects"]] == [("200", f"c{codes[200]}")]


def test_many_small_clusters_are_still_improving():
    points, codes = unit_blobs(2000, 60, 64, apart=8)
    project = Project.init("project", points)
    project.import_labels({row: str(codes[row] % 3) for row in range(60)})
    project.train()
    assert project.status()["model"]["trend"] == "improving"


def test_the_report_is_one_file_in_which_users_text_stays_text(cli, trained):
    trained.rename_class("red", "<script>alert(1)</script>")
    cli("report", "project", "-o", "report.html")
    page = Path("report.html").read_text(encoding="utf-8")
    assert "&lt;script&gt;alert(1)" in page
    assert not re.search(r"<script|src=|href=|url\(", page)
    assert page.count('class="given"') == 12
    assert page.count("<circle") == 300 + 3
