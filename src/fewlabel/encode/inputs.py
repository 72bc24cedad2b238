"""Whatever was passed in Python as X. It is encoded only if its vectors are asked for."""

import warnings
from collections.abc import Mapping, Sequence
from functools import cached_property
from os import PathLike, fspath
from typing import TYPE_CHECKING, Any

import numpy as np

from fewlabel.core.arrays import Floats, Integers, Mask, as_vectors
from fewlabel.core.errors import InputError
from fewlabel.core.messages import log
from fewlabel.data.objects import is_vectors, table_from_objects
from fewlabel.data.table import Table

if TYPE_CHECKING:
    from fewlabel.data.columns import Kind
    from fewlabel.encode.encoder import Encoder

EncoderNames = str | PathLike[str] | Sequence[str | PathLike[str]] | None


def encoder_names(encoder: EncoderNames) -> list[str]:
    return [fspath(name) for name in ([encoder] if isinstance(encoder, str | PathLike) else encoder or [])]


class Inputs:
    def __init__(self, items: Any, names: EncoderNames = None, encoder: "Encoder | None" = None) -> None:
        """To be encoded by `encoder`, or else by one fitted to these items. Vectors pass through."""
        self.names, self._given = encoder_names(names), encoder
        self.table: Table | None = None
        if is_vectors(items) and encoder is None:
            self._matrix = as_vectors(items.toarray() if hasattr(items, "toarray") else items)
            return
        table = (
            items if isinstance(items, Table) else table_from_objects(items, list(encoder.inputs) if encoder else ())
        )
        if len(table) == 0:
            raise InputError("There are no items; give at least one.")
        self.table = encoder.align(table) if encoder else table

    def __len__(self) -> int:
        return len(self._matrix if self.table is None else self.table)

    @cached_property
    def inputs(self) -> "Mapping[str, Kind]":
        from fewlabel.data.columns import choose_inputs

        return {} if self.table is None else self._given.inputs if self._given else choose_inputs(self.table)

    @cached_property
    def encoder(self) -> "Encoder | None":
        if self.table is None or self._given:
            return self._given
        from fewlabel.encode.encoder import Encoder

        encoder = Encoder.fit(self.table, self.inputs, self.names)
        self.table = encoder.align(self.table)
        return encoder

    @cached_property
    def _encoded(self) -> tuple[Floats, dict[int, str]]:
        if self.encoder is None or self.table is None:
            return self._matrix, {}
        if self._given is None:
            log.info(f"Encoding with {self.encoder.describe()}.")
        vectors, problems = self.encoder.encode(self.table)
        warn_of(problems)
        return vectors, problems

    @property
    def is_encoded(self) -> bool:
        return "_encoded" in vars(self)

    @property
    def vectors(self) -> Floats:
        return self._encoded[0]

    @property
    def readable(self) -> Mask:
        """False for an empty item or an unreadable image."""
        return ~np.isin(np.arange(len(self)), list(self._encoded[1]))

    def read(self, rows: Integers) -> Table:
        assert self.table is not None
        return self.table.rows(rows.tolist())

    def name_vectors(self, classes: np.ndarray) -> Floats | None:
        return self.encoder.encode_names(classes) if self.encoder else None


def warn_of(problems: Mapping[int, str]) -> None:
    if problems:
        from fewlabel.encode.encoder import describe_problems

        warnings.warn(describe_problems(problems, lambda row: f"row {row}"), stacklevel=2)
