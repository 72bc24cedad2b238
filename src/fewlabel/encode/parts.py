"""The parts of an encoder. Each turns some columns into a block of numbers, and is stored with the model."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import TYPE_CHECKING, Any, Protocol

import numpy as np
import polars as pl

from fewlabel.core.arrays import Floats, as_vectors, spread, unit
from fewlabel.core.errors import InputError
from fewlabel.core.files import path_in
from fewlabel.core.messages import quoted
from fewlabel.core.records import storable
from fewlabel.core.space import principal_axes
from fewlabel.data.table import Table, as_text, joined_cells
from fewlabel.encode.cells import Category, Quantity
from fewlabel.encode.hub import Checkpoint

if TYPE_CHECKING:
    from fewlabel.encode.image_network import ImageNetwork
    from fewlabel.encode.text_network import TextNetwork

Encoded = tuple[Floats, dict[int, str]]
"""Vectors, and what is wrong with each row that could not be read."""

INT8 = "@int8"  # after a model's name
NGRAM_AXES = 128
MOST_NGRAMS = 20_000


class Part(Protocol):
    @property
    def width(self) -> int: ...

    @property
    def views(self) -> int:
        """How many blocks of length about 1 the vectors consist of."""

    @property
    def title(self) -> str: ...

    @property
    def chunk_rows(self) -> int:
        """As many as take a few seconds to encode."""

    def encode(self, table: Table) -> Encoded: ...


@lru_cache(maxsize=2)
def text_network(checkpoint: Checkpoint, layers: tuple[int, ...], int8: bool = False) -> "TextNetwork":
    folder = checkpoint.folder()
    from fewlabel.encode.text_network import TextNetwork

    return TextNetwork(folder, layers, int8=int8)


@lru_cache(maxsize=1)
def image_network(checkpoint: Checkpoint, int8: bool) -> "ImageNetwork":
    folder = checkpoint.folder()
    from fewlabel.encode.image_network import ImageNetwork

    return ImageNetwork(folder, int8=int8)


def checkpoint_of(name: str) -> Checkpoint:
    return Checkpoint.find(name.removesuffix(INT8))


def joined_text(table: Table, columns: Sequence[str]) -> pl.Series:
    """The text that is encoded, whichever way its accents, spaces and line ends were saved."""
    cells = pl.DataFrame([as_text(table.frame[table.require(column)]) for column in columns])
    return joined_cells(cells, " ").str.normalize("NFC").str.replace_all(r"\s{2,}|[^\S ]", " ").str.strip_chars()


def image_sources(table: Table, column: str) -> list[Any]:
    cells = table.frame[table.require(column)].to_list()
    return [path_in(table.folder, cell) if isinstance(cell, str) else cell for cell in cells]


@storable
@dataclass(frozen=True)
class TextPart:
    columns: list[str]
    checkpoint: Checkpoint
    prompt: str
    layers: list[int]  # whose states are pooled; none stands for the model's own output
    width: int
    chunk_rows, int8 = 1024, False

    @staticmethod
    def load(columns: list[str], name: str, layers: Sequence[int] = ()) -> "TextPart":
        checkpoint, kind = checkpoint_of(name), Int8TextPart if name.endswith(INT8) else TextPart
        prompt = checkpoint.prompt()
        width = text_network(checkpoint, tuple(layers), kind.int8).embed(["a"], prompt).shape[1]
        return kind(columns, checkpoint, prompt, list(layers), width)

    @property
    def views(self) -> int:
        return len(self.layers) or 1

    @property
    def title(self) -> str:
        return self.checkpoint.name

    def encode(self, table: Table) -> Encoded:
        texts = joined_text(table, self.columns)
        distinct = texts.unique(maintain_order=True)
        vectors = text_network(self.checkpoint, tuple(self.layers), self.int8).embed(distinct.to_list(), self.prompt)
        return vectors[texts.replace_strict(distinct, range(len(distinct))).to_numpy()], {}


@storable
@dataclass(frozen=True)
class Int8TextPart(TextPart):
    """Its layers multiply bytes, on a processor where that is quicker."""

    int8 = True


@storable
@dataclass(frozen=True)
class NgramPart:
    """TF-IDF of character pairs and triples, on the pool's main axes (latent semantic analysis)."""

    columns: list[str]
    ngrams: list[str]
    axes: Floats  # with the inverse document frequencies folded in
    views, title, chunk_rows = 1, "character n-grams", 50_000

    @classmethod
    def fit(cls, table: Table, columns: list[str]) -> "NgramPart | None":
        """None if the pool is too small to have axes worth the name."""
        from sklearn.preprocessing import normalize

        texts = joined_text(table, columns).unique(maintain_order=True)
        if len(texts) < 4 * NGRAM_AXES:
            return None
        counter = _ngram_counter()
        counts = counter.fit_transform(texts).log1p()
        documents = np.bincount(counts.indices)
        common = np.sort(np.argsort(-documents, kind="stable")[: min((documents >= 3).sum(), MOST_NGRAMS)])
        if len(common) < 4 * NGRAM_AXES:
            return None
        rarity = (1 + np.log(len(texts) / documents[common])).astype(np.float32)
        _, axes = principal_axes(normalize(counts[:, common].multiply(rarity).tocsr()), NGRAM_AXES)
        return cls(
            columns, counter.get_feature_names_out()[common].tolist(), (axes * rarity[:, None]).astype(np.float16)
        )

    @property
    def width(self) -> int:
        return self.axes.shape[1]

    def encode(self, table: Table) -> Encoded:
        counts = _ngram_counter(self.ngrams).transform(joined_text(table, self.columns)).log1p()
        vectors = counts @ self.axes.astype(np.float32)
        vectors[~vectors.any(axis=1), 0] = 1  # no known n-gram: the first axis is the pool's average text
        return unit(vectors), {}


def _ngram_counter(ngrams: list[str] | None = None) -> Any:
    from sklearn.feature_extraction.text import CountVectorizer

    return CountVectorizer(analyzer="char_wb", ngram_range=(2, 3), vocabulary=ngrams, dtype=np.float32)


@storable
@dataclass(frozen=True)
class ImagePart:
    column: str
    checkpoint: Checkpoint
    width: int
    views, chunk_rows, int8 = 1, 128, False

    @property
    def title(self) -> str:
        return self.checkpoint.name

    @staticmethod
    def load(column: str, name: str) -> "ImagePart":
        checkpoint, kind = checkpoint_of(name), Int8ImagePart if name.endswith(INT8) else ImagePart
        vectors, _ = image_network(checkpoint, kind.int8).embed([np.zeros((1, 1), np.uint8)])
        return kind(column, checkpoint, vectors.shape[1])

    def encode(self, table: Table) -> Encoded:
        return image_network(self.checkpoint, self.int8).embed(image_sources(table, self.column))


@storable
@dataclass(frozen=True)
class Int8ImagePart(ImagePart):
    int8 = True


@storable
@dataclass(frozen=True)
class CellPart:
    columns: list[Quantity | Category]
    scale: float
    views, title, chunk_rows = 1, "standardised cells", 50_000

    @classmethod
    def fit(cls, table: Table, columns: list[Quantity | Category]) -> "CellPart":
        return cls(columns, spread(cls(columns, 1.0).encode(table)[0]))

    @property
    def width(self) -> int:
        return sum(column.width for column in self.columns)

    def encode(self, table: Table) -> Encoded:
        return np.hstack([column.encode(table) for column in self.columns]) / np.float32(self.scale), {}


@storable
@dataclass(frozen=True)
class VectorPart:
    """The user's own vectors, as they are."""

    column: str
    width: int
    views, title, chunk_rows = 1, "your own vectors", 50_000

    def encode(self, table: Table) -> Encoded:
        cells = table.frame[table.require(self.column)]
        if not isinstance(cells.dtype, pl.Array) or cells.dtype.size != self.width:
            raise InputError(f"{table.source}: {quoted(self.column)} must hold vectors of {self.width} numbers.")
        return as_vectors(cells.to_numpy(), table.source), {}
