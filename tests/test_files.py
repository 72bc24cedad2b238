import datetime
import io
import json
import unicodedata
from pathlib import Path

import numpy as np
import openpyxl
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from samples import KOREAN, shape, write_csv

from fewlabel import InputError
from fewlabel.data.columns import choose_inputs
from fewlabel.data.delimited import guard_formulas
from fewlabel.data.images import open_image
from fewlabel.data.labels import read_labels
from fewlabel.data.read import read_table
from fewlabel.data.table import Table
from fewlabel.data.values import read_dates, read_numbers
from fewlabel.data.write import write_table

CLEAN = 'name,note,size\nAda,"one, two; three",1\nNA,"two\nlines",\nnull,None,-1\n'
ROWS = [("Ada", "one, two; three", "1"), ("NA", "two\nlines", None), ("null", "None", "-1")]


def read(content, name="data.csv", **options):
    Path(name).write_bytes(content.encode() if isinstance(content, str) else content)
    return read_table(Path(name), **options)


@pytest.mark.parametrize(
    "content",
    [
        CLEAN,
        CLEAN.encode("utf-8-sig"),
        CLEAN.encode("utf-16"),
        CLEAN.rstrip(),
        'name;note;size\r\nAda;"one, two; three";1\r\nNA;"two\nlines";\r\nnull;None;-1\r\n',
        'sep=|\nname|note|size\nAda|one, two; three|1\nNA|"two\nlines"|\nnull|None|-1\n',
        'name\tnote\tsize\rAda\tone, two; three\t1\rNA\t"two\nlines"\rnull\tNone\t-1\r',
        'name, note, size,\nAda, "one, two; three", 1,\n\n  \nNA,"two\nlines",,\nnull,None,-1,\n,,,\n',
        "Monthly export\n\n" + CLEAN,
        "Exported by:,someone,\nDate:,today,\n,,\n" + CLEAN,
        CLEAN.replace("size\n", "size\n,,kg\n"),
        CLEAN + "Total,,0\n",
    ],
)
def test_a_csv_as_people_save_it(content):
    table = read(content)
    assert (table.frame.columns, table.frame.rows()) == (["name", "note", "size"], ROWS)


def test_a_title_above_a_batch_whose_labels_are_mostly_empty():
    table = read("My labels\nid,label\n1,\n2,\n3,spam\n")
    assert table.frame.rows() == [("1", None), ("2", None), ("3", "spam")]
    assert table.where(2) == "data.csv, row 5"


def test_one_column_of_text_is_not_split_at_its_punctuation():
    assert read("remark\nfine; thanks\nso | so\nplain\n").frame["remark"].to_list() == [
        "fine; thanks",
        "so | so",
        "plain",
    ]


@pytest.mark.parametrize(
    ("encoding", "texts"),
    [
        *((name, KOREAN["배송"][:count]) for name in ("utf-8", "cp949", "utf-16") for count in (1, 6)),
        ("utf-8", ["ㅋㅋㅋㅋ ㅠㅠ ★★★☆☆ ^^;;", "ÃÂ 👍👍 ±§¶"]),
        ("utf-8", ["café"]),
        ("cp1252", ["Le café était très bon", "Grüße aus München", "It’s £5"]),
        ("cp949", ["환불", "교환"]),
    ],
)
def test_encodings(encoding, texts):
    write_csv("data.csv", ["text"], [[text] for text in texts], encoding)
    assert read_table(Path("data.csv")).frame["text"].to_list() == texts


def test_an_encoding_can_be_named():
    assert read("text\nŁódź\n".encode("cp1250"), encoding="cp1250").frame["text"][0] == "Łódź"


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("data.csv", "", "is empty"),
        ("data.csv", "text,label\n", "has no rows"),
        ("data.csv", "text,label\nfine,a\nhello, world,b\nmore,a\n", "row 3: 3 cells"),
        ("data.csv", 'text,label\nfine,a\n"never closed,b\nmore,a\n', "row 3: a quotation mark"),
        ("data.csv", "text,Text\na,b\n", "two columns"),
        ("data.csv", "5.1,3.5,setosa\n4.9,3.0,setosa\n", "add a header"),
        ("data.csv", "13,31,79,100\n88,97,28,91\n", "add a header"),
        ("data.csv", "text\n" + "x" * 1_000_002, "over 1,000,000"),
        ("data.jsonl", '{"text": "a"}\n\n{"text": }\n', "row 3: not JSON"),
        ("data.xlsx", "text\na\n", "not a readable workbook"),
        ("data.parquet", "text\na\n", "not a readable Parquet"),
        ("data.npy", "text\na\n", "not an array"),
        ("data.pdf", "text\na\n", "cannot read this kind"),
    ],
    ids=lambda value: value[:20],
)
def test_bad_files_are_named_with_their_row(name, content, message):
    with pytest.raises(InputError, match=f"{name}.*{message}"):
        read(content, name)


def test_a_tsv_may_hold_bare_quotation_marks():
    assert read('text\tlabel\n"So" he said\ta\n', "data.tsv").frame.rows() == [('"So" he said', "a")]


def test_a_workbook_with_a_title_and_typed_cells():
    workbook = openpyxl.Workbook()
    for row in (["Title"], [], ["id", "day", "ok"], [7, datetime.date(2024, 1, 31), True], ["007", None, 1.5]):
        workbook.active.append(row)
    workbook.save("data.xlsx")
    table = read_table(Path("data.xlsx"))
    assert table.frame.rows() == [("7", "2024-01-31", "true"), ("007", None, "1.5")]
    assert table.where(0) == "data.xlsx, row 4"


def test_a_table_in_a_workbooks_far_corner():
    workbook = openpyxl.Workbook()
    workbook.active["XFD1048575"], workbook.active["XFD1048576"] = "text", "hello"
    workbook.save("data.xlsx")
    table = read_table(Path("data.xlsx"))
    assert (table.frame.rows(), table.where(0)) == ([("hello",)], "data.xlsx, row 1048576")


def test_json_lines_keep_long_numbers_and_differing_keys():
    table = read('{"id": 12345678901234567890, "text": "a"}\n{"Text": "b", "id": 2, "x": null}\n', "data.jsonl")
    assert table.frame.rows() == [("12345678901234567890", "a", None), ("2", "b", None)]


def test_parquet_class_numbers_become_names():
    features = {"info": {"features": {"label": {"_type": "ClassLabel", "names": ["no", "yes"]}}}}
    pl.DataFrame({"label": [1, -1, 0]}).write_parquet("data.parquet", metadata={"huggingface": json.dumps(features)})
    assert read_table(Path("data.parquet")).frame["label"].to_list() == ["yes", None, "no"]


CELLS = st.text(st.sampled_from("=+-@'\",;\t\n 가a1é"), min_size=1, max_size=6).filter(
    lambda cell: cell == cell.strip()
)


@pytest.mark.parametrize("suffix", [".csv", ".tsv", ".xlsx", ".jsonl", ".parquet"])
@given(st.lists(CELLS, min_size=1, max_size=6))
def test_cells_come_back_unchanged(suffix, cells):
    frame = pl.DataFrame({"id": [f"00{row}" for row in range(len(cells))], "text": cells})
    write_table(frame, Path(f"out{suffix}"))
    assert read_table(Path(f"out{suffix}")).frame.equals(frame)


@pytest.mark.parametrize("cell", ["-.5", "+1.", "-1,5", "-2e3", "-inf", "-1e999", " -1", "-1,2,3"])
def test_whether_a_cell_is_guarded_does_not_depend_on_its_column(cell):
    alone, among_words = (guard_formulas(pl.Series(cells))[0] for cells in ([cell, None], [cell, "word"]))
    assert alone == among_words == (cell if cell in ("-.5", "+1.", "-1,5", "-2e3") else f"'{cell}")


def test_formulas_stay_text_in_files_for_spreadsheets():
    frame = pl.DataFrame({"=name": ["=1+1", "@SUM(A1)", "-2+3", "+x", "-1.5"]})
    write_table(frame, Path("out.csv"))
    assert Path("out.csv").read_text().split() == ["'=name", "'=1+1", "'@SUM(A1)", "'-2+3", "'+x", "-1.5"]
    write_table(frame, Path("out.xlsx"))
    assert {cell.data_type for cell in openpyxl.load_workbook("out.xlsx").active["A"]} == {"s"}


@pytest.mark.parametrize(
    "cells",
    [
        ["1234.5", "-2", "n/a"],
        ["1,234.5", "-2.0", "#DIV/0!"],
        ["1.234,5", "−2", "?"],
        ["1\xa0234,5", "-2", None],
        ["1.2345e3", "-２", "NaN"],
        ["$1,234.50", "-$2", "-"],
        ["1234.5 kg", "-2kg", " "],
    ],
)
def test_number_spellings(cells):
    reading = read_numbers(pl.Series(cells))
    assert (reading.values.to_list(), reading.misfits.len()) == ([1234.5, -2, None], 0)


@pytest.mark.parametrize(
    "cells",
    [
        ["2024-01-31", "2024-02-01 18:00"],
        ["2024-01-31T00:00:00Z", "2024/2/1 6:00 PM"],
        ["31/01/2024", "01/02/2024 18:00:00"],
        ["1/31/24", "2/1/24 18:00"],
        ["31 Jan 2024", "1 Feb 2024 18:00"],
        ["2024년 1월 31일", "2024. 2. 1. 오후 6:00"],
    ],
)
def test_date_spellings(cells):
    assert read_dates(pl.Series(cells)).values.to_list() == [19753, 19754.75]


def test_a_date_that_could_be_either_way_is_flagged_unless_the_order_is_known():
    cells = pl.Series(["01/02/2024", "03/04/2024"])
    assert read_dates(cells).rival
    assert read_dates(cells, "%m-%d-%Y").values[0] == 19724


def test_which_columns_are_the_input():
    rows = range(100)
    columns = {
        "Unnamed: 0": list(rows),
        "customerId": [row * 7919 for row in rows],
        "counter": [row + 1 for row in rows],
        "code": [f"X{row * 31}" for row in rows],
        "age": [20 + row % 37 for row in rows],
        "day": [f"2024-01-{1 + row % 28:02}" for row in rows],
        "school": ["Some college but no degree", "None"] * 50,
        "Label": ["a", "b"] * 50,
    }
    assert choose_inputs(Table(pl.DataFrame(columns))) == {"age": "number", "day": "date", "school": "category"}
    with_text = Table(pl.DataFrame(columns | {"remark": [f"배송이 {row}일째 안 와요" for row in rows]}))
    assert choose_inputs(with_text) == {"remark": "text"}
    assert choose_inputs(with_text, ["REMARK", "age"]) == {"remark": "text", "age": "number"}
    with pytest.raises(InputError, match="holds labels"):
        choose_inputs(with_text, ["label"])


def test_labels_are_tidied_and_several_are_refused():
    cells = [" Spam ", unicodedata.normalize("NFD", "배송"), "2.0", "-1", '["ham"]', "NA", None]
    assert list(read_labels(Table(pl.DataFrame({"y": cells})), "y").values()) == [
        "Spam",
        "배송",
        "2",
        "-1",
        "ham",
        "NA",
    ]
    for several in ('["a", "b"]', "a; b", "A,b"):
        with pytest.raises(InputError, match=r"row 2.*several labels"):
            read_labels(Table(pl.DataFrame({"y": ["a", "b", several]})), "y")


def saved(image, format="PNG", **options):
    content = io.BytesIO()
    image.save(content, format, **options)
    return content.getvalue()


def test_images_open_upright_in_eight_bits_on_white():
    picture = shape("disc", 0).convert("L")
    pixels, exif = np.asarray(picture), Image.Exif()
    exif[0x0112] = 6
    transparent = Image.merge(
        "LA", [Image.fromarray(np.where(pixels == 255, 0, pixels)), Image.fromarray(np.uint8(pixels < 255) * 255)]
    )
    for content in (
        saved(picture.rotate(90, expand=True), "JPEG", exif=exif, quality=98),
        saved(Image.fromarray(pixels.astype(np.uint16) * 257)),
        saved(picture.convert("CMYK"), "JPEG", quality=98),
        saved(transparent),
        pixels / 255,
    ):
        assert np.abs(np.asarray(open_image(content, 224))[..., 0] - pixels.astype(int)).mean() < 2
    with pytest.raises(InputError, match="not a readable image"):
        open_image(saved(picture)[:100], 224)


@pytest.mark.parametrize(
    ("folders", "labels"),
    [(["cat", "dog", "unlabelled"], ["cat", "dog", None]), (["2023-01", "100CANON", "train"], None)],
)
def test_subfolders_are_classes_unless_they_sort_by_something_else(folders, labels):
    for folder in folders:
        Path("photos", folder).mkdir(parents=True)
        shape("disc", 0).save(Path("photos", folder, "A.JPG"))
        Path("photos", folder, "Thumbs.db").write_text("stray")
    assert read_table(Path("photos")).frame.to_dict(as_series=False).get("label") == labels
