"""Other tools' files. The tools' answers are laid out as in their documentation and source."""

import json
from pathlib import Path
from xml.etree import ElementTree

import datasets
import polars as pl
import pytest
from samples import SMALL_ENCODER, read_csv, shape, write_csv

from fewlabel import InputError, Project
from fewlabel.data.objects import table_from_objects
from fewlabel.data.read import read_table


def lines_of(path):
    return [json.loads(line) for line in Path(path).read_text(encoding="utf-8").splitlines()]


def write_lines(path, records):
    Path(path).write_text("\n".join(map(json.dumps, records)))


def annotation(*choices, **flags):
    result = {"from_name": "label", "to_name": "item", "type": "choices", "value": {"choices": list(choices)}}
    return {"id": 7, "result": [result] if choices else [], "was_cancelled": False} | flags


def test_label_studio_there_and_back(trained, truth, cli):
    trained.add_class('a <"b"> & c')
    cli("pick", "project", "-n", 5, "-o", "tasks.json")
    cli("pick", "project", "-n", 5, "-o", "tasks.json")  # it holds no labels, so it may be replaced
    tasks = json.loads(Path("tasks.json").read_text())
    ids = [task["data"]["id"] for task in tasks]
    assert ids == trained.pick(5)["id"].to_list()
    guessed = trained.predict()[[int(id_) for id_ in ids]]
    for task, (name, confidence) in zip(tasks, guessed["prediction", "confidence"].rows(), strict=True):
        (prediction,) = task["predictions"]
        assert (prediction["result"], prediction["score"]) == (annotation(name)["result"], confidence)
    view = ElementTree.parse("tasks.config.xml")
    assert [each.get("value") for each in view.iter("Choice")] == list(trained.status()["classes"])

    answers = [
        [annotation("red"), annotation("red")],
        [annotation("red", was_cancelled=True)],
        [annotation(was_cancelled=True), annotation("blue")],
        [annotation("red"), annotation("green", ground_truth=True)],
        [],
    ]
    done = [task | {"id": 100 + at, "annotations": answers[at]} for at, task in enumerate(tasks)]
    Path("done.json").write_text(json.dumps(done, indent=2))
    assert "3 new labels" in cli("import", "project", "done.json").out
    assert [trained.labels().get(id_) for id_ in ids] == ["red", None, "blue", "green", None]
    assert trained.status()["later"] == 1
    for several in ([annotation("red", "blue")], [annotation("red"), annotation("blue")]):
        Path("done.json").write_text(json.dumps([tasks[4] | {"annotations": several}]))
        assert "several labels" in cli("import", "project", "done.json", fails=True).err

    # Its flat exports put the task's own number in `id`.
    Path("flat.json").write_text(json.dumps([tasks[4]["data"] | {"id": 1, "label": "green", "annotation_id": 3}]))
    trained.import_labels("flat.json")
    assert trained.labels()[ids[4]] == "green"


def test_an_audit_carries_no_prediction(trained):
    trained.pick(3, "audit.json", audit=True)
    trained.pick(3, "audit.jsonl", audit=True, format="prodigy")
    assert "prediction" not in Path("audit.json").read_text() + Path("audit.jsonl").read_text()


def test_prodigy_and_doccano_there_and_back(trained):
    trained.pick(5, "tasks.jsonl", format="prodigy")
    answers = [{"accept": ["red"]}, {"accept": ["red"], "answer": "reject"}, {"accept": [], "answer": "ignore"}]
    answers += [{"label": "blue"}, {"label": "blue", "answer": "reject"}]
    tasks = lines_of("tasks.jsonl")
    write_lines(
        "done.jsonl", [a | {"answer": "accept", "_task_hash": 1} | b for a, b in zip(tasks, answers, strict=True)]
    )
    assert trained.import_labels("done.jsonl") == 2
    assert [trained.labels().get(task["id"]) for task in tasks] == ["red", None, None, "blue", None]
    assert trained.status()["later"] == 1

    trained.pick(2, "tasks.jsonl", format="doccano")
    first, second = lines_of("tasks.jsonl")
    assert first["text"].startswith("a: ")
    write_lines("done.jsonl", [first | {"label": ["green"], "Comments": []}, second | {"Comments": []}])
    assert trained.import_labels("done.jsonl") == 1
    assert trained.labels()[first["id"]] == "green"


@pytest.mark.parametrize(
    ("name", "tool"),
    [
        ("out.csv", None),
        ("out.json", None),
        ("out.jsonl", "doccano"),
        ("out.jsonl", "prodigy"),
        ("out.parquet", "huggingface"),
    ],
)
def test_exported_labels_come_back_whole(name, tool):
    rows = [["007", "Late", "=where is my parcel", "배송"], ["1e5", "Twice", "I was charged two times", "-1"]]
    write_csv("pool.csv", ["id", "subject", "text", "label"], [*rows, ["3", "Hi", "no label on this one", ""]])
    source = Project.init("project", "pool.csv", ["subject", "text"], encoder=SMALL_ENCODER)
    assert source.export(name, tool) == "2 labelled items"
    assert read_table(Path(name)).frame["id", "subject", "text"].rows() == [tuple(row[:3]) for row in rows]
    again = Project.init("again", "pool.csv", ["subject", "text"], encoder=SMALL_ENCODER, ignore_labels=True)
    again.import_labels(name)
    assert again.labels() == source.labels()


def test_hugging_face_data_sets_in_every_form():
    features = datasets.Features(text=datasets.Value("string"), label=datasets.ClassLabel(names=["ham", "spam"]))
    dataset = datasets.Dataset.from_dict({"text": ["a", "b", "c"], "label": [1, -1, 0]}, features)
    datasets.DatasetDict(train=dataset).save_to_disk("saved")
    for shard in range(2):
        dataset.shard(2, shard).to_parquet(f"shards/train-{shard}.parquet")
    for table in (table_from_objects(dataset), read_table(Path("saved/train")), read_table(Path("shards"))):
        assert table.frame.rows() == [("a", "spam"), ("b", None), ("c", "ham")]
    assert table_from_objects(dataset.select([2, 0])).frame["label"].to_list() == ["ham", "spam"]
    with pytest.raises(InputError, match="several splits"):
        read_table(Path("saved"))


def test_images_go_out_to_datasets_and_tools_and_come_back():
    Path("photos").mkdir()
    kinds = ["../disc", "stripes", None]
    for seed in range(3):
        shape("disc", seed).save(f"photos/{seed}.png")
    write_csv("photos/metadata.csv", ["file_name", "label"], [[f"{seed}.png", kinds[seed]] for seed in range(3)])
    project = Project.init("project", "photos")
    project.export("out.parquet", "huggingface")
    project.export("folder", "imagefolder")
    table = datasets.Dataset.from_parquet("out.parquet", cache_dir="cache")
    folder = datasets.load_dataset("imagefolder", data_dir="folder", cache_dir="cache")["train"]
    assert table.features["label"].int2str(list(table["label"])) == list(folder["label"]) == kinds[:2]
    assert table[1]["image"].tobytes() == folder[1]["image"].tobytes() == shape("disc", 1).tobytes()
    for number, data in enumerate((table, "folder")):
        assert Project.init(f"again{number}", data).labels() == project.labels()

    project.export("out.csv")
    assert read_csv("out.csv")[0] == {"id": "0", "image": "photos/0.png", "label": "../disc"}
    project.pick(1, "tasks.json")
    assert pl.read_json("tasks.json")["data"][0]["image"].startswith("data:image/jpeg;base64,")
    with pytest.raises(InputError, match="takes no images"):
        project.pick(1, "tasks.jsonl", format="doccano")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [(["-o", "a.csv", "--format", "doccano"], ".jsonl"), (["-o", "a.csv", "--format", "x"], "choose from table")],
)
def test_a_format_and_its_file_must_agree(trained, cli, arguments, message):
    assert message in cli("export", "project", *arguments, fails=True).err


def test_a_list_of_tasks_is_read_whatever_its_suffix_and_the_results_type():
    task = {"data": {"text": "hi"}, "annotations": [{"result": [{"type": "Choices", "value": {"choices": ["ham"]}}]}]}
    Path("tasks.jsonl").write_text(json.dumps([task], indent=1))
    assert read_table(Path("tasks.jsonl")).frame.rows() == [("hi", "ham")]
