"""Whatever was passed in Python as X, turned into vectors."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from os import PathLike, fspath
from typing import TYPE_CHECKING, Any

import numpy as np

from fewlabel.core.arrays import Floats, Mask, as_vectors
from fewlabel.core.errors import InputError
from fewlabel.core.messages import log
from fewlabel.data.objects import is_vectors, table_from_objects

if TYPE_CHECKING:
    from fewlabel.encode.encoder import Encoder

EncoderNames = str | PathLike[str] | Sequence[str | PathLike[str]] | None


@dataclass(frozen=True)
class Embedded:
    vectors: Floats
    usable: Mask  # false for an empty item or an unreadable image
    encoder: "Encoder | None"


def encoder_names(encoder: EncoderNames) -> list[str]:
    return [fspath(name) for name in ([encoder] if isinstance(encoder, str | PathLike) else encoder or [])]


def embed_items(items: Any, names: EncoderNames = None, encoder: "Encoder | None" = None) -> Embedded:
    """Encode with `encoder`, or else with one fitted to these items. Vectors pass through."""
    if is_vectors(items) and encoder is None:
        vectors = as_vectors(items.toarray() if hasattr(items, "toarray") else items)
        return Embedded(vectors, np.ones(len(vectors), bool), None)

    from fewlabel.data.columns import choose_inputs
    from fewlabel.encode.encoder import Encoder, describe_problems

    table = table_from_objects(items, list(encoder.inputs) if encoder else ())
    if len(table) == 0:
        raise InputError("There are no items; give at least one.")
    if encoder is None:
        encoder = Encoder.fit(table, choose_inputs(table), encoder_names(names))
        log.info(f"Encoding with {encoder.describe()}.")
    vectors, problems = encoder.encode(encoder.align(table))
    usable = np.ones(len(table), bool)
    if problems:
        usable[list(problems)] = False
        warnings.warn(describe_problems(problems, lambda row: f"row {row}"), stacklevel=3)
    return Embedded(vectors, usable, encoder)
