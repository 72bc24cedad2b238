import io
import shutil
import signal
import sqlite3
import subprocess
import sys
import time
import unicodedata
from contextlib import closing
from pathlib import Path

import numpy as np
import openpyxl
import polars as pl
import pytest
from samples import SMALL_ENCODER, blobs, fill_in, read_csv, shape, write_csv

import fewlabel
from fewlabel import FewlabelError, Project
from fewlabel.demo import MESSAGES
from fewlabel.encode.hub import Checkpoint
from fewlabel.encode.parts import TextPart, text_network
from fewlabel.learn.study import Study
from fewlabel.store import schema

TEXTS = pl.read_csv(MESSAGES)["text"].to_list()


def dump(folder="project"):
    with closing(sqlite3.connect(Path(folder, "project.db"))) as connection:
        return list(connection.iterdump())


def test_predictions_keep_every_row_and_the_given_labels(trained, truth):
    wrong = next(iter(trained.labels()))
    trained.import_labels({wrong: "purple"})
    frame = trained.predict()
    assert frame.columns == ["id", "a", "b", "c", "d", "label", "prediction", "confidence"]
    assert frame["id"].to_list() == [str(row) for row in range(300)]
    assert frame.row(int(wrong))[-3:] == ("purple", "purple", 1)
    assert (frame["prediction"].to_numpy() == truth).mean() > 0.98


def test_an_unanswered_batch_is_offered_again(project):
    first = project.pick(6)["id"].to_list()
    project.import_labels(dict.fromkeys(first[:2], "red"))
    second = project.pick(7, seed=5)["id"].to_list()
    assert second[:4] == first[2:]
    assert len({*first, *second}) == 9
    assert project.pick(7, method="random", fresh=True)["id"].to_list() != second
    assert project.status()["waiting"] == 7


def test_duplicates_are_offered_once_and_share_their_label():
    project = Project.init("project", pl.DataFrame({"a": [0.0, 5, 0, 5, 9, 0], "b": [1.0, 1, 1, 1, 7, 1]}))
    assert sorted(project.pick(40)["id"]) == ["0", "1", "4"]
    project.import_labels({"2": "low", "4": "high"})
    assert project.pick(40)["id"].to_list() == ["1"]
    project.train()
    assert project.predict()["confidence"].gather([0, 2, 5]).to_list() == [1, 1, 1]


def test_a_skipped_items_twin_does_not_come_straight_back():
    project = Project.init("project", pl.DataFrame({"a": [0.0, 0, 5, 5, 9], "b": [1.0, 1, 1, 1, 7]}))
    project.skip(0)
    project.skip(2, unusable=True)
    assert project.pick(1)["id"].to_list() == ["4"]
    assert project.pick(9)["id"].to_list() == ["4", "0"]


def test_the_first_minutes_are_not_errors(project, truth):
    with pytest.raises(FewlabelError, match="no labels"):
        project.train()
    for name in ("red", "green", "blue"):
        project.import_labels({int(np.flatnonzero(truth == name)[0]): name})
        project.train()
        assert len(project.pick(3, fresh=True)) == 3
        assert set(project.predict()["prediction"]) == set(project.status()["classes"])
    project.import_labels(dict(enumerate(truth.tolist())))
    assert len(project.pick(5, "empty.csv")) == 0
    assert "300 labels" in project.train()
    assert project.status()["labelled"] == 300


def test_a_batch_survives_a_spreadsheet():
    ids = ["007", "7", "1e5", "12345678901234567890", "12345678901234567891", "=A1", "-x", "0012"]
    write_csv("pool.csv", ["ticket", "text"], zip(ids, ["=1+1 is what?", *TEXTS[:7]], strict=True))
    project = Project.init("project", "pool.csv", id="ticket", encoder=SMALL_ENCODER)
    project.pick(8, "batch.csv")
    mangled = {"007": "7", "1e5": "1,00E+05", ids[3]: "1,23457E+19", ids[4]: "1,23457E+19", "0012": "12"}
    spellings = dict(
        zip(ids, ["spam", "배송", "Spam ", unicodedata.normalize("NFD", "배송"), "spam", "-1", "", "NA"], strict=True)
    )
    rows = [
        [spellings[row["id"].lstrip("'")], row["text"], mangled.get(row["id"], row["id"])]
        for row in read_csv("batch.csv")
    ]
    write_csv(
        "batch.csv",
        ["My labels"],
        [[], ["Label", "text", "ID"], *sorted(rows, reverse=True), []],
        "utf-8-sig",
        delimiter=";",
    )
    assert project.import_labels("batch.csv") == 7
    expected = ["spam", "배송", "spam", "배송", "spam", "-1", None, "NA"]
    assert [project.labels().get(id_) for id_ in ids] == expected
    project.train()
    assert project.predict()["id"].to_list() == project.predict("pool.csv")["id"].to_list() == ids


def test_an_id_that_a_spreadsheet_made_ambiguous_is_refused():
    project = Project.init(
        "project", pl.DataFrame({"id": ["12345678901234567890", "12345678901234567891"], "a": [1, 2], "b": [5, 3]})
    )
    with pytest.raises(FewlabelError, match="several items"):
        project.import_labels({"1.23457E+19": "spam"})


def test_a_batch_as_a_workbook(project, truth):
    project.pick(5, "batch.xlsx")
    workbook = openpyxl.load_workbook("batch.xlsx")
    for row in workbook.active.iter_rows(min_row=2):
        row[0].value, row[-1].value = int(row[0].value), str(truth[int(row[0].value)])
    workbook.save("batch.xlsx")
    assert project.import_labels("batch.xlsx") == 5
    assert all(truth[int(id_)] == name for id_, name in project.labels().items())
    assert project.import_labels("batch.xlsx") == 0


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ([[1, "new"], [999, "red"]], "row 3: id '999' is not in this project"),
        ([[1, "new"], [1, "red"]], "row 3.*keep one"),
        ([[1, "new"], ["", "red"]], "row 3: a label without an id"),
        ([[1, "new"], [2, "red, blue"]], "row 3.*several labels"),
    ],
)
def test_a_bad_batch_changes_nothing(trained, rows, message):
    before = dump()
    write_csv("bad.csv", ["id", "label"], rows)
    with pytest.raises(FewlabelError, match=f"bad.csv, {message}"):
        trained.import_labels("bad.csv")
    assert dump() == before


def test_another_projects_batch_is_refused():
    ours, theirs = (
        Project.init(name, texts, encoder=SMALL_ENCODER) for name, texts in (("a", TEXTS[:9]), ("b", TEXTS[9:18]))
    )
    with pytest.raises(FewlabelError, match="project that it came from"):
        ours.import_labels(theirs.pick(5).with_columns(label=pl.lit("x")))


def test_a_batch_whose_id_column_was_sorted_alone_is_refused(project):
    batch = project.pick(8).with_columns(label=pl.lit("red"))
    with pytest.raises(FewlabelError, match="rows kept whole"):
        project.import_labels(batch.with_columns(pl.col("id").reverse()))
    assert project.import_labels(batch.with_columns(pl.col("a", "b").cast(pl.Float64).round(2))) == 8


def test_picking_does_not_overwrite_labels_or_other_files(project):
    project.pick(3, "batch.csv")
    project.pick(3, "batch.csv")
    fill_in("batch.csv", lambda row: "red")
    for path, message in (("batch.csv", "3 labels not imported"), ("pool.csv", "not a batch")):
        before = Path(path).read_bytes()
        with pytest.raises(FewlabelError, match=message):
            project.pick(3, path)
        assert Path(path).read_bytes() == before
    project.import_labels("batch.csv")
    assert len(project.pick(3, "batch.csv")) == 3


def test_known_labels_are_taken_and_never_an_input():
    frame = pl.DataFrame({"a": [1.0, 2, 3], "b": [3.0, 1, 2], "kind": ["x", None, "-1"], "label": ["p", "q", "r"]})
    project = Project.init("project", frame, label="kind")
    assert (list(project.status()["inputs"]), project.labels()) == (["a", "b"], {"0": "x", "2": "-1"})
    assert Project.init("other", frame.drop("kind"), ignore_labels=True).labels() == {}


def test_a_repeated_id_is_refused_and_leaves_no_project():
    write_csv("pool.csv", ["key", "a", "b"], [["x", 1, 2], ["y", 2, 1], ["x", 3, 3]])
    with pytest.raises(FewlabelError, match=r"row 4.*used twice"):
        Project.init("project", "pool.csv", id="key")
    assert not Path("project").exists()


def test_only_missing_vectors_are_computed(monkeypatch):
    encoded, plain = [], TextPart.encode

    def counting(part, table):
        if len(encoded) == 2:
            encoded.append(0)
            raise KeyboardInterrupt
        encoded.append(len(table))
        return plain(part, table)

    monkeypatch.setattr(TextPart, "encode", counting)
    monkeypatch.setattr(TextPart, "chunk_rows", 10)
    with pytest.raises(KeyboardInterrupt):
        Project.init("project", TEXTS[:35], encoder=SMALL_ENCODER)
    with next(Path("project/cache").glob("*.f32")).open("ab") as file:
        file.write(b"half a row")
    project = Project.init("project", TEXTS[:35], encoder=SMALL_ENCODER)
    assert project.add(TEXTS[30:39]) == 9
    assert project.add(TEXTS[30:39]) == 0
    assert encoded == [10, 10, 0, 10, 5, 4]
    expected = fewlabel.embed(TEXTS[:35] + TEXTS[30:39], SMALL_ENCODER)
    assert (project.workspace.stored_vectors(44)[:] * expected).sum(axis=1).min() > 0.999
    with pytest.raises(FewlabelError, match="a project already"):
        Project.init("project", TEXTS[:5], encoder=SMALL_ENCODER)


def test_a_project_works_on_without_its_encoder():
    shutil.copytree(Checkpoint.find(SMALL_ENCODER).folder(), "encoder")
    project = Project.init("project", TEXTS[:20], encoder="encoder")
    shutil.rmtree("encoder")
    text_network.cache_clear()
    assert project.import_labels({0: "billing", 1: "delivery"}) == 2
    project.train()
    assert len(project.predict()) == 20
    with pytest.raises(FewlabelError, match="missing or has changed"):
        project.predict(TEXTS[20:22])


def test_adding_refits_a_tables_categories_and_the_old_model_still_predicts():
    project = Project.init(
        "project", {"id": ["a", "b"], "size": [1, 9], "colour": ["red", "blue"], "label": ["x", "y"]}
    )
    project.train()
    assert project.add({"ID": ["b", "c"], "Colour": ["blue", "green"], "size": [9, 8]}) == 1
    project.undo()
    assert project.add({"id": ["b"], "colour": ["blue"], "size": [9], "label": ["y"]}) == 0
    assert project.labels() == {"a": "x", "b": "y"}
    assert project.workspace.stored_vectors(3).shape == (3, 4)
    assert project.predict()["prediction"].to_list() == ["x", "y", "y"]
    with pytest.raises(FewlabelError, match="another item has the id 'a'"):
        project.add({"id": ["a"], "colour": ["red"], "size": [2]})


def test_own_vectors_outlive_the_cache_and_a_move():
    points, codes = blobs(100, 2, 8)
    np.save("vectors.npy", points[:80])
    project = Project.init("project", "vectors.npy")
    project.add(points[80:])
    project.import_labels({id_: str(codes[int(id_)]) for id_ in project.pick(6, "batch.csv")["id"]})
    project.train()
    project.workspace.database.close()
    shutil.rmtree("project/cache")
    shutil.move("project", "moved")
    assert Project("moved").status()["model"]["current"]
    assert Project("moved").predict()["prediction"].to_list() == list(map(str, codes))
    assert Project("moved").predict("vectors.npy", "out.csv")["prediction"].to_list() == list(map(str, codes[:80]))
    assert fewlabel.load("moved").predict(points).tolist() == list(map(str, codes))


def test_a_folder_of_images_with_a_broken_one(caplog):
    Path("photos").mkdir()
    for number in range(12):
        shape(["disc", "stripes"][number % 2], number).save(f"photos/{number:02}.png")
    Path("photos/05.png").write_bytes(b"broken")
    project = Project.init("project", "photos")
    assert "05.png: not a readable image" in caplog.text
    project.pick(4, "batch.csv")
    fill_in("batch.csv", lambda row: ["disc", "stripes"][int(Path(row["image"]).stem) % 2])
    assert all(Path(row["image"]).is_file() for row in read_csv("batch.csv"))
    project.import_labels("batch.csv")
    project.train()
    expected = [None if number == 5 else ["disc", "stripes"][number % 2] for number in range(12)]
    assert project.predict()["prediction"].to_list() == project.predict("photos")["prediction"].to_list() == expected
    shape("disc", 20).save("photos/new.png")
    assert project.add("photos") == 1
    shape("disc", 30).save("photos/00.png")
    with pytest.raises(FewlabelError, match="moved or changed"):
        project.workspace.items.image(0, "image")


def test_images_inside_parquet_beside_other_columns():
    def content(number):
        shape("disc", number).save(buffer := io.BytesIO(), "PNG")
        return buffer.getvalue()

    pl.DataFrame({"photo": [content(number) for number in range(4)], "price": [1.0, 9, 2, 8]}).write_parquet(
        "pool.parquet"
    )
    project = Project.init("project", "pool.parquet", inputs=["photo", "price"])
    for id_, path, *_ in project.pick(2, "batch.csv").iter_rows():
        assert Path(path).read_bytes() == content(int(id_))
    project.import_labels({0: "cheap", 1: "dear"})
    project.train()
    assert project.predict("pool.parquet", "out.csv")["prediction"].to_list() == ["cheap", "dear"] * 2


def test_labels_follow_renames_merges_and_undo(trained, truth):
    trained.rename_class("RED", "warm")
    trained.merge_class("green", "blue")
    expected = np.where(truth == "red", "warm", "blue")
    assert (trained.predict()["prediction"].to_numpy() == expected).mean() > 0.98
    assert set(trained.status()["model"]["classes"]) == {"warm", "blue"}
    with pytest.raises(FewlabelError, match="merge the two"):
        trained.rename_class("warm", "Blue")

    before = trained.labels()
    id_ = next(id_ for id_ in before if before[id_] == "warm")
    trained.import_labels({id_: "green"})
    assert trained.history(1)[0]["label"] == "blue"
    assert (trained.undo(), trained.labels()) == (id_, before)
    for _ in before:
        trained.undo()
    assert trained.labels() == {}
    with pytest.raises(FewlabelError, match="nothing to undo"):
        trained.undo()


def test_a_kill_loses_no_acknowledged_label(project):
    program = """
import sys, fewlabel
project = fewlabel.Project("project")
for row in range(int(sys.argv[1]), 300):
    project.import_labels({row: f"class {row % 3}"})
    print(row, flush=True)
    project.train()
"""
    acknowledged = []
    for delay in (0.0, 0.013, 0.05, 0.11):
        with subprocess.Popen([sys.executable, "-c", program, str(len(acknowledged))], stdout=subprocess.PIPE) as child:
            acknowledged += [int(child.stdout.readline()) for _ in range(3)]
            time.sleep(delay)
            child.send_signal(signal.SIGKILL)
            acknowledged += map(int, child.stdout.read().split())
        reopened = Project("project")
        assert set(map(str, acknowledged)) <= set(reopened.labels())
        assert len(reopened.predict()) == 300


def test_a_full_disk_is_an_error_and_loses_nothing(trained):
    before = trained.labels()
    trained.workspace.database.run("PRAGMA max_page_count = 1")
    with pytest.raises(FewlabelError, match="full"):
        trained.import_labels(dict.fromkeys(range(300), "red"))
    assert Project("project").labels() == before


def test_migrations_run_in_order_and_a_newer_format_is_refused(trained, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(schema, "MIGRATIONS", (*schema.MIGRATIONS, ("ALTER TABLE items ADD COLUMN note TEXT",)))
        patch.setattr(schema, "FORMAT", schema.FORMAT + 1)
        upgraded = Project("project")
        assert upgraded.workspace.database.value("SELECT count(*) FROM items WHERE note IS NULL") == 300
        assert len(upgraded.labels()) == 12
    with pytest.raises(FewlabelError, match="upgrade fewlabel"):
        Project("project")


def test_a_later_command_reuses_the_neighbour_graph_and_survives_its_damage(trained, monkeypatch):
    def picks():
        monkeypatch.setattr(Study, "_last", {})  # as in a new process
        return trained.pick(5, fresh=True)["id"].to_list()

    expected, stored = picks(), Path("project/cache/neighbours.npz")
    stamp = stored.stat().st_mtime_ns
    assert picks() == expected
    assert stored.stat().st_mtime_ns == stamp
    stored.write_bytes(b"cut short")
    assert picks() == expected
    trained.add({"a": [9.0], "b": [9.0], "c": [9.0], "d": [9.0]})
    picks()
    assert np.load(stored)["array_0"].shape[0] == 301
