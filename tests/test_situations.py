"""Labels of a related task, from another source, or wrong."""

import json

import numpy as np
import pytest
from samples import blobs, hide, unit_blobs, write_csv

import fewlabel
from fewlabel import Classifier, InputError, Project
from fewlabel.core.errors import CollapseError
from fewlabel.project.material import material_of
from fewlabel.project.vectors import pool_vectors


@pytest.fixture
def two_tasks():
    """The classes differ in one of thirty columns, which a few labels cannot find, and a related task shows."""
    points = np.random.default_rng(0).normal(size=(600, 30))
    return points, (points[:, 0] > 0).astype(int), 2 * (points[:, 0] > 0) + (points[:, 1] > 0)


@pytest.mark.parametrize("own_items", [False, True])
def test_a_related_task_helps(two_tasks, own_items):
    points, truth, quadrants = two_tasks
    related = (points[300:], quadrants[300:]) if own_items else quadrants[:300]
    alone, helped = (
        Classifier("multi-task", unlabelled_weight=weight, steps=300, weight_decay=3).fit(
            points[:300], hide(truth[:300], 5), [related]
        )
        for weight in (0, 5)
    )
    assert helped.score(points, truth) > alone.score(points, truth) + 0.05


def test_related_labels_from_a_column_or_a_file(two_tasks, cli):
    points, truth, quadrants = two_tasks
    inputs, fine = ["a", "b", "c"], [f"class {code}" if code >= 0 else "" for code in hide(truth, 10)]
    rows = [[*row, *labels] for row, *labels in zip(points[:, :3].round(3).tolist(), fine, quadrants, strict=True)]
    write_csv("pool.csv", [*inputs, "fine", "label"], rows[:300])
    write_csv("other.csv", [*inputs, "fine", "Label"], rows[300:])
    cli("init", "project", "pool.csv", "--label", "fine")
    train = ("train", "project", "--method", "multi-task", "--set", "steps=20")
    assert "Trained: multi-task" in cli(*train, "--related", "LABEL", "--related", "other.csv").out
    assert "own labels" in cli(*train, "--related", "fine", fails=True).err
    assert "neither a file nor a column" in cli(*train, "--related", "topic", fails=True).err
    assert "use the method multi-task" in cli("train", "project", "--related", "label", fails=True).err

    project = Project("project")
    audit = project.pick(5, audit=True)["id"].cast(int).to_list()
    material = material_of(project.workspace, project.workspace.snapshot(), pool_vectors(project.workspace), ["label"])
    assert np.flatnonzero(material.related[0].codes < 0).tolist() == sorted(audit)


def test_a_related_task_is_checked(two_tasks):
    points, truth, quadrants = two_tasks
    for related, message in (
        (quadrants, "list of tasks"),
        ([0 * quadrants], "two classes"),
        ([(points[:, :3], truth)], "30 numbers"),
    ):
        with pytest.raises(InputError, match=message):
            Classifier("multi-task").fit(points, hide(truth, 5), related)


def shifted(off=9):
    """In the source alone, a third column gives the class away; in the pool it is far off, and says nothing."""
    points, codes = blobs(600, 2, 2, apart=3)
    clue = np.where(np.arange(600) < 200, 4.0 * codes, off) + np.random.default_rng(1).normal(size=600)
    return np.column_stack([points, clue]), codes, np.where(np.arange(600) < 200, codes, -1)


@pytest.mark.parametrize("method", ["dann", "mmt"])
def test_adapting_to_the_pool_helps(method):
    points, codes, labels = shifted(5)
    alone, adapted = (
        Classifier(method, unlabelled_weight=weight, steps=200).fit(points, labels).score(points[200:], codes[200:])
        for weight in (0, 1)
    )
    assert adapted > alone + 0.1


def test_one_class_for_everything_is_a_collapse():
    points, _, labels = shifted()
    with pytest.raises(CollapseError, match="nearly everything"):
        Classifier("dann", unlabelled_weight=0, steps=200).fit(points, labels)


def test_labels_from_another_source_are_noticed(caplog, cli):
    points, _, labels = shifted()
    Classifier().fit(points, labels)
    assert "look different" in caplog.text
    rows = [[*row, f"class {code}" * (code >= 0)] for row, code in zip(points.tolist(), labels.tolist(), strict=True)]
    write_csv("pool.csv", ["a", "b", "c", "label"], rows)
    cli("init", "project", "pool.csv")
    assert "mmt" in cli("train", "project").err
    assert "look different" in cli("status", "project").out


@pytest.mark.parametrize("method", ["random", "auto", "maxherding", "margin"])
def test_picks_and_uneven_classes_are_not_taken_for_another_source(method, caplog):
    points, codes = unit_blobs(1500, 10, 40, apart=4)
    codes, labels = np.minimum(codes, 3), np.full(1500, -1)
    for _ in range(3):
        picks = fewlabel.select(points, 30, labels, method)
        labels[picks] = codes[picks]
    Classifier("supervised").fit(points, labels)
    Classifier("supervised").fit(points, hide(codes, 30))
    assert "look different" not in caplog.text


def test_dividemix_lists_the_labels_that_it_distrusts(cli):
    points, codes = unit_blobs(400, 4, 12)
    labels = np.where(np.arange(400) < 200, codes, -1)
    labels[:60] = (labels[:60] + 1 + np.arange(60) % 3) % 4
    model = Classifier("dividemix").fit(points, labels)
    assert model.distrusted_ == dict(enumerate(codes[:60]))
    assert model.score(points, codes) > 0.98

    np.save("pool.npy", points)
    Project.init("project", "pool.npy").import_labels({row: f"class {code}" for row, code in enumerate(labels[:200])})
    assert "distrusts 60 labels" in cli("train", "project", "--method", "dividemix").out
    suspects = json.loads(cli("status", "project", "--json").out)["model"]["suspects"]
    assert {int(each["id"]): each["looks_like"] for each in suspects} == {
        row: f"class {codes[row]}" for row in range(60)
    }
