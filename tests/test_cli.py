import json
import re
import subprocess
import sys

import numpy as np
import pytest
from PIL import Image
from samples import SMALL_ENCODER, fill_in, read_csv, write_csv

from fewlabel import Project, catalog
from fewlabel.demo import MESSAGES


def test_the_loop(cli, truth):
    assert "input (number): 'a', 'b', 'c', 'd'" in cli("init", "project", "pool.csv").out
    cli("pick", "project", "-n", 9, "-o", "batch.csv")
    assert list(read_csv("batch.csv")[0]) == ["id", "a", "b", "c", "d", "label"]
    fill_in("batch.csv", lambda row: truth[int(row["id"])])
    assert "9 new labels" in cli("import", "project", "batch.csv").out
    assert "neighbour graph" in cli("train", "project").out
    cli("predict", "project", "pool.csv", "-o", "out.csv")
    assert np.mean([row["prediction"] for row in read_csv("out.csv")] == truth) > 0.98
    status = json.loads(cli("status", "project", "--json").out)
    assert (status["items"], status["labelled"], set(status["classes"])) == (300, 9, set(truth))
    assert 0 < status["coverage"] < 1
    assert "Not known" in cli("status", "project").out


def test_every_method_is_listed_and_runs_by_name(cli, trained):
    methods = json.loads(cli("methods", "--json").out)
    assert len(methods) == len(catalog.METHODS)
    for method in methods:
        assert method["name"] in cli("methods").out
        if method["stage"] == "pick":
            cli("pick", "project", "-n", 3, "--method", method["name"], "--fresh")
            assert len(read_csv("batch.csv")) == 3
        elif method["stage"] == "learn" and method["name"] != "multi-task":
            quick = [] if catalog.find("learn", method["name"]).code else ["--set", "steps=60"]
            assert f"Trained: {method['name']}," in cli("train", "project", "--method", method["name"], *quick).out
    cli("train", "project", "--method", "co-training", "--set", "agreement=True", "--set", "share=.2")


def test_classes_history_skip_and_undo(cli, trained):
    cli("classes", "add", "project", "pink")
    cli("classes", "rename", "project", "red", "\x1b[31mwarm")
    cli("classes", "merge", "project", "green", "blue")
    assert set(trained.status()["classes"]) == {"pink", "\x1b[31mwarm", "blue"}
    assert "\x1b" not in cli("status", "project").out
    cli("skip", "project", 299, "--unusable")
    assert re.search(r"299 +\(unusable\)", cli("history", "project", "-n", 1).out)
    assert "299" in cli("undo", "project").out


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("status nowhere", "not a fewlabel project"),
        ("init other missing.csv", "missing.csv does not exist"),
        ("init other pool.csv --input e", "no column 'e'; it has 'a'"),
        ("init pool.csv pool.csv", "is a file"),
        ("pick project -n 0", "at least 1"),
        ("pick project -o batch.doc", "end its name with"),
        ("pick project -o missing/batch.csv", "does not exist"),
        ("pick project --method best", "choose from auto"),
        ("pick project --method maxherding --set sigma", "sigma=0.5"),
        ("import project pool.csv", "no column 'id'"),
        ("train project", "no labels"),
        ("predict project", "no model yet"),
        ("simulate pool.csv", "no column 'label'"),
    ],
)
def test_errors_are_one_line(cli, project, command, message):
    error = cli(*command.split(), fails=True).err
    assert message in error
    assert error.count("\n") == 1


def test_simulate_prints_a_table_and_draws_the_curves(cli, truth):
    write_csv(
        "known.csv",
        [*"abcd", "label"],
        [[*row.values(), name] for row, name in zip(read_csv("pool.csv"), truth, strict=True)],
    )
    out = cli("simulate", "known.csv", "-n", 8, "--pick", "auto", "--pick", "probcover:delta=0.5", "--seeds", 2).out
    table = {
        name: [float(mean) for mean in re.findall(r"([\d.]+) ±", cells)]
        for name, cells in re.findall(r"(?m)^(\w.*? \+ [\w-]+) +(\d.*)", out)
    }
    assert set(table) == {
        "auto + auto",
        "probcover delta=0.5 + auto",
        "auto + supervised",
        "random + auto",
        "random + supervised",
    }
    assert table["auto + auto"][2] > 95 > table["random + supervised"][1]
    assert Image.open("curves.png").width > 500


@pytest.mark.parametrize("data", ["digits", "messages"])
def test_the_demo_beats_random_picks(cli, data):
    out = cli("demo", data).out
    ours, baseline = map(float, re.findall(r"(?m)^  .* ([\d.]+)%", out))
    assert ours > baseline
    assert "fewlabel label fewlabel-demo" in out
    assert ("model-written" in out) == (data == "messages")


def test_after_import_no_everyday_command_loads_torch():
    rows = read_csv(MESSAGES)[:30]
    project = Project.init("project", [row["text"] for row in rows], encoder=SMALL_ENCODER)
    project.import_labels({number: row["label"] for number, row in enumerate(rows[:10])})
    for command, unwanted in (
        ("--help", "numpy"),
        ("pick project", "torch"),
        ("train project", "torch"),
        ("status project", "scipy"),
    ):
        ran = subprocess.run(
            [sys.executable, "-X", "importtime", "-m", "fewlabel", *command.split()], capture_output=True, text=True
        )
        assert ran.returncode == 0
        assert not re.search(rf"(?m)\| +{unwanted}$", ran.stderr), command
