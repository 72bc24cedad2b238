"""What each column holds, and which columns are the input."""

import re
from collections.abc import Collection, Sequence
from typing import Literal

import polars as pl

from fewlabel.core.errors import InputError
from fewlabel.core.messages import listed, quoted
from fewlabel.core.names import fold
from fewlabel.data.images import SUFFIXES
from fewlabel.data.table import Table, as_text
from fewlabel.data.values import read_dates, read_numbers

Kind = Literal["text", "image", "vector", "number", "date", "category", "id", "empty"]

SAMPLE_CELLS = 2000
MOSTLY = 0.8
ID_NAME = re.compile(r"(.*[\W_])?(id|uuid|guid|key)|index|idx|no|row|#|unnamed.*|__index_level_\d+__|.*번호|순번")
TEXT_NAME = re.compile(r"text|message|sentence|review|comment|body|content|subject|query|본문|내용|문장|리뷰|제목")
# Chinese, Japanese and Thai put no spaces between words; a Korean word between spaces carries its particles.
WORD = r"[\p{Han}\p{Hiragana}\p{Katakana}]{1,2}|\p{Thai}{1,5}|\p{Hangul}{1,4}|[^\s\p{Han}\p{Hiragana}\p{Katakana}]+"


def kind_of(column: pl.Series) -> Kind:
    if column.null_count() == column.len():
        return "empty"
    if column.dtype in (pl.Binary, pl.Object):
        return "image"
    if column.dtype == pl.Array:
        return "vector"
    present = column.drop_nulls()
    cells = present.gather_every(-(-present.len() // SAMPLE_CELLS))
    distinct = as_text(cells).str.normalize("NFC").str.strip_chars().unique()
    variety = distinct.len() / cells.len()
    name = fold(re.sub(r"(?<=[a-z])(?=I[Dd]$)", "_", column.name))  # customerId
    paths = distinct.str.extract(r"(\.\w+)$").str.to_lowercase().is_in(SUFFIXES) & ~distinct.str.contains("://")
    if paths.sum() >= MOSTLY * len(distinct):
        return "image"
    if ID_NAME.fullmatch(name) and (variety > 0.5 or name == "id"):
        return "id"
    if (numbers := read_numbers(cells)).share >= MOSTLY:
        return "id" if _counts_rows(column, numbers.values) else "number"
    if read_dates(cells).share >= MOSTLY:
        return "date"
    words = float(distinct.str.count_matches(WORD).to_numpy().mean())
    repeated_phrases = distinct.len() <= 50 and variety <= 0.2
    if TEXT_NAME.fullmatch(name) and not (repeated_phrases and words < 3 and name != "text"):
        return "text"
    if words >= 10 or (not repeated_phrases and words >= (2.5 if variety > 0.5 else 4) and cells.len() > 1):
        return "text"
    return "id" if variety > 0.9 and cells.len() >= 50 else "category"


def _counts_rows(column: pl.Series, sampled: pl.Series) -> bool:
    if column.len() < 20 or sampled.n_unique() < sampled.len():
        return False
    values = read_numbers(column).values.sort()
    return bool((values.diff().drop_nulls() == 1).all())


def choose_inputs(table: Table, named: Sequence[str] = (), reserved: Collection[str] = ()) -> dict[str, Kind]:
    """The named columns; else the images, vectors and free text; else everything but ids. Never a label column."""
    barred = {fold(name) for name in ("label", *reserved)}
    if named:
        kinds = {column: kind_of(table.frame[column]) for column in map(table.require, named)}
        for column, kind in kinds.items():
            if fold(column) in barred or kind == "empty":
                problem = "is empty" if kind == "empty" else "holds labels or ids"
                raise InputError(f"{table.source}: column {quoted(column)} {problem}; choose another --input.")
    else:
        every = {column.name: kind_of(column) for column in table.frame if fold(column.name) not in barred}
        kinds = (
            {name: kind for name, kind in every.items() if kind in ("text", "image", "vector")}
            or {name: kind for name, kind in every.items() if kind not in ("id", "empty")}
            or {name: kind for name, kind in every.items() if kind == "id" and not ID_NAME.fullmatch(fold(name))}
        )
    if not kinds:
        raise InputError(
            f"{table.source} has no column to learn from among {listed(map(quoted, table.frame.columns))}; "
            "name one with --input."
        )
    for name, kind in kinds.items():
        # Words that never repeat, or that are all there is to learn from, can only be told apart by their meaning.
        if kind == "id" or (kind == "category" and len(kinds) == 1):
            kinds[name] = "number" if read_numbers(table.frame[name]).share >= MOSTLY else "text"
    return kinds
