"""On a real local Ray cluster."""

import os
import signal
import threading
import time
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from samples import KOREAN, SMALL_ENCODER, fill_in, read_csv, unit_blobs

import fewlabel
from fewlabel import FewlabelError, Project
from fewlabel.project.cluster import connection, sample, shards


@pytest.fixture(scope="module", autouse=True)
def ray():
    connected = connection.connect("local")
    yield connected
    connected.shutdown()


@pytest.fixture(autouse=True)
def small_pieces(monkeypatch):
    monkeypatch.setattr(sample, "SAMPLE_ROWS", 600)
    monkeypatch.setattr(shards, "SHARD_ROWS", 700)


def write_folder(frame, files=3):
    Path("pool").mkdir()
    for number, rows in enumerate(np.array_split(np.arange(len(frame)), files)):
        frame[rows].write_parquet(f"pool/{number}.parquet")


def test_picks_keep_the_gain_of_one_machine_even_on_sorted_files():
    points, codes = unit_blobs(4000, 12, 16, apart=4)
    points = points[np.argsort(codes)]
    write_folder(pl.DataFrame({"id": range(4000), "vector": points}))
    project = Project.init("project", "pool", ray="local")
    assert project.status()["items"] == 600
    picks = project.pick(12, method="maxherding", ray="local")["id"].cast(int).to_list()
    assert 600 < project.status()["items"] <= 612
    chance = np.mean([fewlabel.coverage(points, np.random.default_rng(seed).choice(4000, 12)) for seed in range(9)])
    exact = fewlabel.coverage(points, fewlabel.select(points, 12, method="maxherding"))
    assert fewlabel.coverage(points, picks) - chance >= 0.95 * (exact - chance)


def test_the_loop_gives_what_one_machine_predicts_and_keeps_every_label(cli):
    points, codes = unit_blobs(2000, 3, 8)
    known = {1: "class 0", 1999: "class 1"}
    write_folder(pl.DataFrame({"vector": points, "label": [known.get(row) for row in range(2000)]}), files=2)
    cli("init", "project", "pool", "--ray", "local")
    assert Project("project").labels() == {"0.parquet:1": "class 0", "1.parquet:999": "class 1"}

    def row_of(id_):
        return 1000 * int(id_[0]) + int(id_.partition(":")[2])

    for _ in range(2):
        cli("pick", "project", "-n", 6, "--ray", "local")
        assert not {row["id"] for row in read_csv("batch.csv")} & Project("project").labels().keys()
        fill_in("batch.csv", lambda row: f"class {codes[row_of(row['id'])]}")
        cli("import", "project", "batch.csv")
    cli("train", "project")
    cli("predict", "project", "-o", "out", "--ray", "local")
    cli("predict", "project", "pool", "-o", "new.parquet", "--ray", "local")
    out, plain = pl.read_parquet("out"), Project("project").predict("pool")
    assert [row_of(id_) for id_ in out["id"]] == list(range(2000))
    assert pl.read_parquet("new.parquet")["prediction"].equals(plain["prediction"])
    labels = Project("project").labels()
    assert len(labels) == 14
    expected = [labels.get(id_, guess) for id_, guess in zip(out["id"], plain["prediction"], strict=True)]
    assert out["prediction"].to_list() == expected
    assert "part of" in cli("predict", "project", "-o", "pool/out", "--ray", "local", fails=True).err


def test_a_worker_killed_while_encoding_costs_nothing():
    texts = [f"{text} {number}" for number in range(20) for each in KOREAN.values() for text in each] + [None]
    write_folder(pl.DataFrame({"text": texts}), files=12)
    killed = []

    def kill_a_busy_worker():
        import psutil  # Ray brings it

        while not list(Path("project/cache").glob("*.shards/*.npz")):
            time.sleep(0.01)
        while not killed:
            for process in psutil.Process().children(recursive=True):
                if not killed and process.name().startswith("ray::Map"):
                    os.kill(process.pid, signal.SIGKILL)
                    killed.append(process.pid)

    threading.Thread(target=kill_a_busy_worker, daemon=True).start()
    project = Project.init("project", "pool", encoder=SMALL_ENCODER, ray="local")
    assert killed
    assert project.status()["problems"] == {"11.parquet:29": "empty"}
    order = [int(name) for name in sorted(map(str, range(12)))]
    rows = np.concatenate([np.array_split(np.arange(len(texts)), 12)[number] for number in order])
    vectors = project.workspace.stored_vectors(len(texts))[:][np.argsort(rows)][:-1]
    assert (vectors * fewlabel.embed(texts[:-1], SMALL_ENCODER)).sum(axis=1).min() > 0.999

    stamps = {path: path.stat().st_mtime_ns for path in Path("project/cache").glob("*.shards/*.npz")}
    assert len(project.pick(3, ray="local")) == 3
    assert len(stamps) == 12
    assert all(path.stat().st_mtime_ns == stamp for path, stamp in stamps.items())


def test_the_same_init_again_leaves_the_vectors_of_later_items_alone():
    write_folder(pl.DataFrame({"id": range(6), "text": next(iter(KOREAN.values()))}), files=1)
    project = Project.init("project", "pool", encoder=SMALL_ENCODER, ray="local")
    project.add(pl.DataFrame({"id": [6], "text": ["Where is my parcel?"]}))
    before = project.workspace.stored_vectors(7)[:]
    Project.init("project", "pool", encoder=SMALL_ENCODER, ray="local")
    np.testing.assert_array_equal(project.workspace.stored_vectors(7)[:], before)


def test_a_workers_error_is_one_plain_line(trained):
    write_folder(pl.DataFrame({"a": [1.0, 2.0]}), files=1)
    with pytest.raises(FewlabelError, match=r"^\S+0.parquet has no column 'b'; it has 'a'.$"):
        trained.predict_on_ray("local", "out", "pool")
    assert not Path("out").exists()
    with pytest.raises(FewlabelError, match="holds its whole pool"):
        trained.pick(2, ray="local")
    with pytest.raises(FewlabelError, match="needs a folder of Parquet files"):
        Project.init("other", "pool.csv", ray="local")
