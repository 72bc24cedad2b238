"""Perturbing Python objects, and giving back objects of the same kind."""

from typing import Any

import numpy as np
import polars as pl

from fewlabel.augment.choice import PERTURBATIONS, links, perturbation
from fewlabel.core.arrays import as_vectors
from fewlabel.core.errors import InputError
from fewlabel.data.images import open_image
from fewlabel.data.objects import table_from_objects
from fewlabel.encode.parts import image_sources, joined_text


def perturb_objects(items: Any, how: str, rng: np.random.Generator) -> Any:
    names = [name for name, _ in links(how)]
    if not names:
        return items
    medium = PERTURBATIONS[names[0]][0]
    if hasattr(items, "columns"):
        if set(names) != {"cells"}:
            raise InputError("A data frame can have its cells redrawn; for any other perturbation, give one column.")
        return _redrawn(items, how, rng)
    if medium == "vectors":
        try:
            vectors = as_vectors(items)
        except (TypeError, ValueError) as error:
            raise InputError(f"{names[0]} changes rows of numbers, and these are not ({error}).") from None
        return perturbation(how, medium, vectors)(vectors, rng)
    table = table_from_objects(items)
    if table.frame.width != 1 or (medium == "texts" and table.frame.dtypes != [pl.String]):
        raise InputError(f"{names[0]} changes {medium}; give a list of those.")
    if medium == "texts":
        texts = [text or "" for text in joined_text(table, table.frame.columns)]
        return perturbation(how, medium, texts)(texts, rng)
    import torch
    from PIL import Image

    change, changed = perturbation(how, medium, None), []
    for source in image_sources(table, table.frame.columns[0]):
        pixels = torch.tensor(np.asarray(open_image(source, 2**16))).permute(2, 0, 1)[None] / 255
        changed.append(Image.fromarray((255 * change(pixels, rng))[0].permute(1, 2, 0).round().byte().numpy()))
    return changed


def _redrawn(frame: Any, how: str, rng: np.random.Generator) -> Any:
    """The row numbers are what is redrawn, so each column keeps its type."""
    rows = np.tile(np.arange(len(frame))[:, None], len(frame.columns))
    donors = perturbation(how, "vectors", rows)(rows, rng).T
    if isinstance(frame, pl.DataFrame):
        return pl.DataFrame([column.gather(each) for column, each in zip(frame, donors, strict=True)])
    changed = frame.copy()
    for position, each in enumerate(donors):
        changed.isetitem(position, frame.iloc[each, position].array)
    return changed
