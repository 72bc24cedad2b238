"""What a model is fitted to. Items are read and encoded only when a method asks for them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, Protocol

import numpy as np

from fewlabel.core.arrays import Floats, Integers, Mask, Seed, keep_labels
from fewlabel.core.working import Rows
from fewlabel.model import Model

if TYPE_CHECKING:
    from fewlabel.data.columns import Kind
    from fewlabel.data.table import Table
    from fewlabel.encode.encoder import Encoder


class Source(Protocol):
    @property
    def inputs(self) -> "Mapping[str, Kind]":
        """Each input column's kind; nothing for bare vectors."""

    @property
    def encoder(self) -> "Encoder | None": ...

    @property
    def vectors(self) -> Rows: ...

    @property
    def readable(self) -> Mask:
        """The rows that `vectors` has a vector for."""

    def read(self, rows: Integers) -> "Table": ...

    def name_vectors(self, classes: np.ndarray) -> Floats | None: ...


@dataclass(frozen=True)
class Related:
    """Another task's labels: for the pool's rows, or for items of its own."""

    codes: Integers
    items: Any = None


@dataclass(frozen=True)
class Material:
    source: Source
    codes: Integers
    classes: np.ndarray
    usable: Mask
    related: Sequence[Related] = ()
    cache: Path | None = None  # for what is slow to make, such as translations

    def keeping(self, kept: Mask) -> "Material":
        classes, codes = keep_labels(self.classes, self.codes, self.usable & kept)
        return replace(self, codes=codes, classes=classes, usable=self.usable & kept)

    def refit(self, method: str, settings: Mapping[str, Any], seed: Seed) -> Model:
        """By a method that works on the frozen vectors and takes no gradient steps."""
        source, known = self.source, self.keeping(self.source.readable)
        names = source.name_vectors(known.classes)
        model = Model.fit(source.vectors, known.codes, known.classes, method, settings, seed, known.usable, names)
        return replace(model, encoder=source.encoder)
