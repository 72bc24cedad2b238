"""An encoder: the parts that a pool's input columns call for, and their vectors joined."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from fewlabel.core.arrays import Floats
from fewlabel.core.errors import InputError
from fewlabel.core.messages import counted, listed, progress_bar
from fewlabel.core.records import storable
from fewlabel.data.columns import Kind
from fewlabel.data.table import Table
from fewlabel.encode.cells import Category, Quantity, check_quantity
from fewlabel.encode.language import is_english
from fewlabel.encode.parts import (
    INT8,
    CellPart,
    Encoded,
    ImagePart,
    NgramPart,
    Part,
    TextPart,
    VectorPart,
    checkpoint_of,
    joined_text,
)

# (model, layers). Two layers below the top, a model still knows a text's form and tone; the top knows its topic.
ENGLISH = (("intfloat/e5-small-v2", (10, 12)), ("sentence-transformers/all-MiniLM-L6-v2", ()))
MULTILINGUAL = (
    ("sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2", ()),
    ("FacebookAI/xlm-roberta-base", (10,)),
)
IMAGES = "facebook/dinov2-small"
FIT_ROWS = 20_000


@storable
@dataclass(frozen=True)
class Encoder:
    inputs: dict[str, Kind]
    parts: list[Part]
    named: list[str]  # the models that the user asked for, if any

    @classmethod
    def fit(
        cls, table: Table, inputs: Mapping[str, Kind], names: Sequence[str] = (), previous: "Encoder | None" = None
    ) -> "Encoder":
        """`names` are models to use instead of the defaults. The networks of a `previous` encoder are kept."""
        table = table.rows(slice(None, None, -(-len(table) // FIT_ROWS)))
        texts, images, vectors = (
            [name for name in inputs if inputs[name] == kind] for kind in ("text", "image", "vector")
        )
        for_images = [name for name in names if checkpoint_of(name).reads_images()]
        for_texts = [name for name in names if name not in for_images]
        for unused, kind in ((not texts and for_texts, "text"), (not images and for_images, "images")):
            if unused:
                raise InputError(
                    f"{unused[0]} encodes {kind}, and the input has none; choose another encoder, or none."
                )
        old = previous.parts if previous else []

        parts: list[Part | None] = []
        if texts:
            english = is_english(joined_text(table, texts))
            loaded = {part.checkpoint.name + INT8 * part.int8: part for part in old if isinstance(part, TextPart)}
            for name, layers in [(name, ()) for name in for_texts] or (ENGLISH if english else MULTILINGUAL):
                parts.append(loaded.get(name) or TextPart.load(texts, name, layers))
            if not english and not for_texts:
                parts.append(NgramPart.fit(table, texts))
        parts += [part for part in old if isinstance(part, ImagePart)] or [
            ImagePart.load(column, name) for column in images for name in for_images or [IMAGES]
        ]
        parts += [part for part in old if isinstance(part, VectorPart)] or [
            VectorPart(column, table.frame[column].to_numpy().shape[1]) for column in vectors
        ]
        spellings = {quantity.column: quantity.spelling for quantity in previous.quantities} if previous else {}
        cells = [
            Category.fit(table, name) if kind == "category" else Quantity.fit(table, name, kind, spellings.get(name))
            for name, kind in inputs.items()
            if kind == "category" or kind == "number" or kind == "date"
        ]
        parts.append(CellPart.fit(table, cells) if cells else None)
        return cls(dict(inputs), [part for part in parts if part], list(names))

    @property
    def quantities(self) -> list[Quantity]:
        cells = (column for part in self.parts if isinstance(part, CellPart) for column in part.columns)
        return [column for column in cells if isinstance(column, Quantity)]

    @property
    def scale(self) -> float:
        """Brings joined unit vectors back to length 1."""
        return float(sum(part.views for part in self.parts) ** -0.5)

    def describe(self) -> str:
        texts = [part.checkpoint.name for part in self.parts if isinstance(part, TextPart)]
        language = (
            "" if self.named or not texts else " (for English)" if texts[0] == ENGLISH[0][0] else " (multilingual)"
        )
        return " + ".join(part.title for part in self.parts) + language

    def align(self, table: Table) -> Table:
        """The table with its input columns under this encoder's names, checked."""
        frame = table.frame
        bare = [name for name in frame.columns if name != "label"]
        # A list, a text file, a folder or an array has no column names of its own, but is named for its kind.
        kinds = list(set(self.inputs.values()))
        fits = bare == kinds or (bare, kinds) == (["text"], ["image"])  # a list of paths
        if fits and not any(map(table.find, self.inputs)):
            first, *others = self.inputs
            frame = frame.rename({bare[0]: first}).with_columns(pl.lit(None, pl.String).alias(name) for name in others)
        table = replace(table, frame=frame)
        table = replace(table, frame=frame.rename({table.require(name): name for name in self.inputs}))
        for quantity in self.quantities:
            check_quantity(table, quantity)
        return table

    def empty_rows(self, table: Table) -> dict[int, str]:
        """Rows with nothing in any input column."""
        empty = np.logical_and.reduce([table.frame[name].is_null().to_numpy() for name in self.inputs])
        return dict.fromkeys(np.flatnonzero(empty).tolist(), "empty")

    def encode(self, table: Table) -> Encoded:
        """The vectors of an aligned table."""
        vectors, problems = self.joined(len(table), lambda part: _pieces(part, table))
        if len(problems) == len(table):
            raise InputError(f"{table.where(0)}: {problems[0]}, and no other row is either; check the paths.")
        return vectors, problems | self.empty_rows(table)

    def joined(self, rows: int, pieces_of: Callable[[Part], Iterable[Encoded]]) -> Encoded:
        edges = np.cumsum([part.width for part in self.parts])
        vectors, problems = np.empty((rows, edges[-1]), np.float32), dict[int, str]()
        for part, block in zip(self.parts, np.hsplit(vectors, edges[:-1]), strict=True):
            problems |= fill(block, pieces_of(part))
        vectors *= self.scale
        return vectors, problems

    def encode_names(self, names: Iterable[object]) -> Floats | None:
        """Class names as if they were items. None unless items are text and the names are words."""
        words = pl.Series("text", [str(name) for name in names], pl.String).str.replace_all(
            r"(\p{Ll})(\p{Lu})", "${1} ${2}"
        )
        if set(self.inputs.values()) != {"text"} or not words.str.contains(r"\p{L}{2}").any():
            return None
        first, *others = self.inputs
        frame = words.str.replace_all("_", " ").alias(first).to_frame()
        return self.encode(Table(frame.with_columns(pl.lit(None, pl.String).alias(name) for name in others)))[0]


def encode_part(part: Part, table: Table) -> Encoded:
    vectors = np.empty((len(table), part.width), np.float32)
    return vectors, fill(vectors, _pieces(part, table))


def _pieces(part: Part, table: Table) -> Iterator[Encoded]:
    return (part.encode(table.rows(slice(chunk.start, chunk.stop))) for chunk in chunks(part, range(len(table))))


def fill(vectors: Floats, pieces: Iterable[Encoded]) -> dict[int, str]:
    """Write consecutive pieces into `vectors`, and return their problems."""
    start, problems = 0, dict[int, str]()
    for piece, unreadable in pieces:
        vectors[start : start + len(piece)] = piece
        problems |= {start + position: why for position, why in unreadable.items()}
        start += len(piece)
    return problems


def chunks(part: Part, rows: range) -> Iterator[range]:
    """The rows in pieces of a few seconds' work, behind a progress bar."""
    step = part.chunk_rows
    with progress_bar(f"Encoding ({part.title.rpartition('/')[2]})", len(rows)) as bar:
        for start in range(0, len(rows), step):
            yield rows[start : start + step]
            bar.update(len(rows[start : start + step]))


def describe_problems(problems: Mapping[int, str], name_of: Callable[[int], str]) -> str:
    examples = listed((f"{name_of(row)}: {why}" for row, why in sorted(problems.items())), 5)
    return f"{counted(len(problems), 'item')} left out ({examples})"
