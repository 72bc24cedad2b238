"""Choosing the network for a pool, and loading the rows that a run will see."""

from dataclasses import dataclass, replace
from os import PathLike, fspath
from typing import Any

import numpy as np
from torch import nn

from fewlabel.core.arrays import UNLABELLED, Integers, Mask, sample_rows
from fewlabel.core.errors import InputError
from fewlabel.core.messages import log, progress_bar, quoted
from fewlabel.core.space import Space, View, find_views
from fewlabel.data.images import open_image, read_squares
from fewlabel.data.table import Table
from fewlabel.encode.encoder import Encoder
from fewlabel.encode.hub import Checkpoint
from fewlabel.encode.inputs import Inputs, warn_of
from fewlabel.encode.parts import CellPart, ImagePart, TextPart, image_network, image_sources, joined_text
from fewlabel.fitting.material import Material, Source
from fewlabel.learn.problem import MOST_LABELLED, MOST_UNLABELLED
from fewlabel.neural.architectures import IMAGE_NETWORKS
from fewlabel.neural.blueprint import Blueprint
from fewlabel.neural.items import Items, Pictures, Texts, Vectors
from fewlabel.neural.loop import accelerator
from fewlabel.neural.options import Family, Options
from fewlabel.neural.recipe import Lesson

VECTOR_NETWORKS = ("mlp", "linear")
MOST_PIXEL_BYTES = 2_000_000_000
USUAL_SIDE = 32


@dataclass(frozen=True)
class Prepared:
    material: Material  # less any rows that turned out to be unreadable
    rows: Integers  # the pool's row for each of the lesson's
    lesson: Lesson
    blueprint: Blueprint
    options: Options
    prepare: Space | View | None  # from frozen vectors to the network's input


def choose_network(source: Source, options: Options, finetune: bool) -> Blueprint:
    """Raw texts, or one column of images, can be fine-tuned on. All else goes to a perceptron as vectors."""
    kinds, wanted = list(source.inputs.values()), options.network
    wanted = fspath(wanted) if isinstance(wanted, PathLike) else wanted
    if wanted is not None and not isinstance(wanted, str | nn.Module):
        raise InputError(f"network must be a name or a torch module, not {quoted(wanted)}.")
    medium: Any = "texts" if set(kinds) == {"text"} else "images" if kinds == ["image"] else "vectors"
    if wanted in VECTOR_NETWORKS or (wanted is None and not finetune):
        medium = "vectors"
    elif medium == "vectors" and {"text", "image"} & set(kinds) and wanted is None:
        log.info("The input is of several kinds, so the encoders stay frozen and a perceptron learns from them all.")
    if medium == "vectors":
        if isinstance(wanted, str) and wanted not in VECTOR_NETWORKS:
            raise InputError(f"{wanted} reads raw texts or images, and this input is neither; use network=mlp.")
        usual = "mlp" if finetune or options.layers or not _is_spherical(source) else "linear"
        return Blueprint(medium, usual if wanted is None else wanted, layers=options.layers or 1 + finetune)
    if isinstance(wanted, nn.Module) or wanted in IMAGE_NETWORKS:
        if medium == "texts" and isinstance(wanted, str):
            raise InputError(f"{wanted} reads images, and the input is text; name a text encoder, or no network.")
        side = options.image_size or _side_of(source)
        return Blueprint(medium, wanted, side if medium == "images" else 0)
    checkpoint = Checkpoint.find(wanted) if wanted else _first_checkpoint(source.encoder)
    if medium == "images":
        return Blueprint(medium, checkpoint, options.image_size or image_network(checkpoint, False).side)
    return Blueprint(medium, checkpoint, 0, options.layers, checkpoint.prompt())


def _first_checkpoint(encoder: Encoder | None) -> Checkpoint:
    assert encoder is not None
    return next(part.checkpoint for part in encoder.parts if isinstance(part, TextPart | ImagePart))


def _side_of(source: Source) -> int:
    """Small images are not enlarged."""
    column, first = next(iter(source.inputs)), source.read(np.arange(1))
    try:
        image = image_sources(first, column)[0]
        return int(np.clip(max(open_image(image() if callable(image) else image, USUAL_SIDE).size), 16, USUAL_SIDE))
    except InputError:
        return USUAL_SIDE


def prepare(material: Material, options: Options, finetune: bool, seed: int, last: Mask | None = None) -> Prepared:
    """The rows marked `last` come at the end of the lesson's pool."""
    source, rng = material.source, np.random.default_rng(seed)
    blueprint = choose_network(source, options, finetune)
    if blueprint.medium == "vectors":
        material = material.keeping(source.readable)
    family = _family(blueprint, source)
    words = _mean_words(source, len(material.codes)) if family == "text" else 0
    options = options.completed(family, int((material.codes != UNLABELLED).sum()), words)
    rows = _rows_seen(material, blueprint, options, rng)
    rows = rows if last is None else rows[np.argsort(last[rows], kind="stable")]
    extras = [_own_items(task.items, source, blueprint) for task in material.related if task.items is not None]
    known: dict[str, Any] = {"cache": material.cache}
    transform, unreadable = None, dict[int, str]()
    items: Items
    if blueprint.medium == "vectors":
        vectors = np.vstack([source.vectors[rows], *(extra.vectors for extra in extras)])
        if isinstance(blueprint.source, str):
            transform = _standardiser(vectors[: len(rows)], family)
            vectors = transform(vectors)
        blueprint = replace(blueprint, size=vectors.shape[1])
        items = Vectors(vectors, options, known | {"widths": _cell_widths(source) if family == "table" else None})
    else:
        tables = [source.read(rows), *(extra.read(np.arange(len(extra))) for extra in extras)]
        values, unreadable = _load(tables, list(source.inputs), blueprint)
        items = (Texts if blueprint.medium == "texts" else Pictures)(values, options, known)
    if lost := {int(rows[at]): why for at, why in unreadable.items() if at < len(rows)}:
        warn_of(lost)
        return prepare(
            material.keeping(~np.isin(np.arange(len(material.codes)), list(lost))), options, finetune, seed, last
        )
    if len(material.classes) < 2:
        raise InputError("The readable items have labels of one class at most; label some of another.")

    related, start = [], len(rows)
    for task in material.related:
        related.append(codes := np.full(len(items), UNLABELLED))
        if task.items is None:
            codes[: len(rows)] = task.codes[rows]
        else:
            codes[start : (start := start + len(task.codes))] = task.codes
        codes[list(unreadable)] = UNLABELLED
        if len(np.unique(codes[codes != UNLABELLED])) < 2:
            raise InputError("A related task has labels of fewer than two classes; give it more, or leave it out.")
    lesson = Lesson(items, material.codes[rows], len(material.classes), related)
    return Prepared(material, rows, lesson, blueprint, options, transform)


def _mean_words(source: Source, rows: int) -> float:
    texts = joined_text(source.read(np.arange(0, rows, -(-rows // 200))), list(source.inputs))
    return float(np.mean([len(text.split()) for text in texts]))


def _is_spherical(source: Source) -> bool:
    """As an encoder's vectors are, and a table's rows are not."""
    some = source.vectors[:: -(-len(source.vectors) // 200)]
    return View.fit(some, find_views(some)[0]).scale is None


def _family(blueprint: Blueprint, source: Source) -> Family:
    if blueprint.medium == "vectors":
        return "vectors" if _is_spherical(source) else "table"
    if blueprint.medium == "texts":
        return "text"
    return "pretrained image network" if isinstance(blueprint.source, Checkpoint) else "new image network"


def _rows_seen(material: Material, blueprint: Blueprint, options: Options, rng: np.random.Generator) -> Integers:
    """The labelled rows, and no more of the others than the run has steps or memory for."""
    labelled = material.codes != UNLABELLED
    most = {"vectors": MOST_UNLABELLED, "images": MOST_PIXEL_BYTES // (3 * blueprint.size**2 or 1)}.get(
        blueprint.medium, len(labelled)
    )
    draws = max(options.steps, options.mlm_steps) * options.batch_size * options.unlabelled_ratio
    others = min(most, int(draws * accelerator().num_processes) + 1)
    groups = [(labelled, max(most, MOST_LABELLED) if blueprint.medium == "vectors" else most)]
    groups += [(material.usable & ~labelled, others)]
    groups += [
        (material.usable & (task.codes != UNLABELLED), others) for task in material.related if task.items is None
    ]
    chosen = [np.flatnonzero(mask)[sample_rows(int(mask.sum()), size, rng)] for mask, size in groups]
    firsts = np.unique(material.codes, return_index=True)[1][-len(material.classes) :]  # no class is sampled away
    return np.unique(np.concatenate([*chosen, firsts]))


def _own_items(items: Any, source: Source, blueprint: Blueprint) -> Inputs:
    encoder = source.encoder if blueprint.medium == "vectors" else Encoder(dict(source.inputs), [], [])
    inputs = Inputs(items, encoder=encoder)
    if encoder is None and (inputs.table is not None or inputs.vectors.shape[1] != source.vectors.shape[1]):
        raise InputError(f"A related task's items must be vectors of {source.vectors.shape[1]} numbers, as X's are.")
    return inputs


def _standardiser(vectors: np.ndarray, family: Family) -> Space | View:
    """An encoder's vectors go to their main axes. A table keeps its columns, so that cells can be redrawn."""
    if family == "table":
        return replace(view := View.fit(vectors, slice(0, None)), scale=view.scale or 1.0)
    views = [View.fit(vectors, columns) for columns in find_views(vectors)]
    space = Space.fit(vectors, views, np.full(len(views), 1 / len(views)))
    # Adam moves every input's weights equally fast. On the axes themselves, that would whiten the minor ones' noise.
    turn = np.linalg.qr(np.random.default_rng(0).standard_normal((len(space.variances),) * 2, np.float32))[0]
    return Space(views, space.axes @ turn, np.square(turn).T @ space.variances)


def _cell_widths(source: Source) -> list[int] | None:
    parts = source.encoder.parts if source.encoder else []
    if not any(isinstance(part, CellPart) for part in parts):
        return None
    return [each.width for part in parts for each in (part.columns if isinstance(part, CellPart) else [part])]


def _load(tables: list[Table], columns: list[str], blueprint: Blueprint) -> tuple[Any, dict[int, str]]:
    """Texts or pixels, and what is wrong with those that cannot be read."""
    if blueprint.medium == "texts":
        texts = [text or "" for table in tables for text in joined_text(table, columns)]
        return texts, {row: "empty" for row, text in enumerate(texts) if not text}
    sources = [image for table in tables for image in image_sources(table, columns[0])]
    with progress_bar("Reading images", len(sources), steps=sources) as counted:
        return read_squares(counted, blueprint.size)
