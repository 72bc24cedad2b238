"""A project's encoder, and its items' vectors: computed once, cached, and resumed after an interruption."""

import io
import json
import shutil
from collections.abc import Iterable, Sequence
from contextlib import suppress
from functools import partial

import numpy as np
import polars as pl

from fewlabel.core.arrays import Floats
from fewlabel.core.errors import FewlabelError
from fewlabel.core.messages import log
from fewlabel.core.records import fingerprint, read_record, write_record
from fewlabel.data.table import Table
from fewlabel.encode.encoder import Encoder, chunks, describe_problems, fill
from fewlabel.encode.parts import Encoded, Part, VectorPart
from fewlabel.project.workspace import Workspace
from fewlabel.store.vectors import JoinedVectors, VectorFile


def stored_encoder(workspace: Workspace) -> Encoder:
    return read_record(io.BytesIO(workspace.database.value("SELECT archive FROM encoder")), workspace.database.path)


def store_encoder(workspace: Workspace, encoder: Encoder) -> None:
    archive = io.BytesIO()
    write_record(encoder, archive)
    workspace.database.run("INSERT OR REPLACE INTO encoder VALUES (1, ?)", [archive.getvalue()])
    files = [(_file_name(encoder, part), part.width) for part in encoder.parts]
    workspace.database.set_setting("vectors", {"files": files, "scale": encoder.scale})
    workspace.database.set_setting("encoder", encoder.describe())


def vector_file(workspace: Workspace, encoder: Encoder, part: Part) -> VectorFile:
    return VectorFile(workspace.folder / _file_name(encoder, part), part.width)


def _file_name(encoder: Encoder, part: Part) -> str:
    if isinstance(part, VectorPart):  # the user's own cannot be computed again, so they are not in the cache
        return f"vectors/{list(encoder.inputs).index(part.column)}.f32"
    return f"cache/{fingerprint(part)}.f32"


def cells_of(workspace: Workspace, rows: Iterable[int], columns: Sequence[str]) -> pl.DataFrame:
    schema = dict.fromkeys(columns, pl.String)
    lines = "\n".join(workspace.items.cells(rows)) if columns else ""
    return pl.read_ndjson(lines.encode(), schema=schema) if lines else pl.DataFrame(schema=schema)


def input_table(workspace: Workspace, rows: Sequence[int]) -> Table:
    """The input columns but for own vectors. An image is a function that reads it, for the worker that decodes it."""
    layout = workspace.layout
    images = [name for name, kind in layout["inputs"].items() if kind == "image"]
    written = [name for name in layout["inputs"] if name in layout["columns"] and name not in images]
    readers = (
        pl.Series(name, [partial(workspace.items.image, row, name) for row in rows], pl.Object) for name in images
    )
    return Table(pl.DataFrame([*cells_of(workspace, rows, written), *readers]))


def pool_vectors(workspace: Workspace, encoder: Encoder | None = None, size: int | None = None) -> JoinedVectors:
    """Every item's vector, by the project's encoder or by an older model's. Only what is missing is computed."""
    size = size or len(workspace.items)
    if encoder is None and (stored := workspace.stored_vectors(size)) is not None:
        return stored
    encoder = encoder or stored_encoder(workspace)
    files = [vector_file(workspace, encoder, part) for part in encoder.parts]
    for part, file in zip(encoder.parts, files, strict=True):
        if len(file) < size and isinstance(part, VectorPart):
            raise FewlabelError(f"{file.path} is missing or cut short; restore it from a copy of the project.")
        if len(file) < size:
            _encode_missing(workspace, part, file, size)
    return JoinedVectors([file.read(size) for file in files], encoder.scale)


def _encode_missing(workspace: Workspace, part: Part, file: VectorFile, size: int) -> None:
    twins, known = workspace.items.duplicates(), workspace.items.problems()
    problems: dict[int, str] = {}
    for chunk in chunks(part, range(len(file), size)):
        fresh = [row for row in chunk if row not in twins]
        vectors = np.zeros((len(chunk), part.width), np.float32)
        if fresh:
            vectors[np.subtract(fresh, chunk.start)], unreadable = part.encode(input_table(workspace, fresh))
            problems |= {fresh[position]: why for position, why in unreadable.items()}
        earlier = file.read(chunk.start) if chunk.start else vectors
        for row in chunk:
            if (first := twins.get(row)) is not None:
                vectors[row - chunk.start] = vectors[first - chunk.start] if first >= chunk.start else earlier[first]
                if why := problems.get(first) or known.get(first):
                    problems[row] = why
        workspace.items.mark_problems({row: problems[row] for row in chunk if row in problems})
        file.write(chunk.start, vectors)
    if problems := {row: why for row, why in problems.items() if row not in known}:
        log.warning(describe_problems(problems, lambda row: name_of(workspace, row)))


def store_vectors(workspace: Workspace, encoder: Encoder, part: Part, pieces: Sequence[Encoded]) -> None:
    """A part's vectors of the first items, which were computed elsewhere in consecutive pieces."""
    rows = sum(len(piece) for piece, _ in pieces)
    twins, vectors = workspace.snapshot(rows).twins, np.empty((rows, part.width), np.float32)
    workspace.items.mark_problems(fill(vectors, pieces))
    vector_file(workspace, encoder, part).write(0, vectors[twins])


def name_of(workspace: Workspace, row: int) -> str:
    """An item's id, with its image's file name if it has one."""
    cells = json.loads(workspace.items.cells([row])[0])
    images = [
        cells[name]
        for name, kind in workspace.layout["inputs"].items()
        if kind == "image" and "." in (cells.get(name) or "")
    ]
    return " ".join([f"id {workspace.items.ids([row])[0]}", *images])


def name_vectors(workspace: Workspace, names: Sequence[str]) -> Floats | None:
    """The class names' vectors. They are cached, so that `pick` and `train` need not load a network."""
    if len(names) < 2 or set(workspace.layout["inputs"].values()) != {"text"}:
        return None
    key = fingerprint([workspace.database.setting("vectors"), list(names)])
    path = workspace.cache / f"names-{key}.npy"
    if not path.exists():
        try:
            vectors = stored_encoder(workspace).encode_names(names)
        except FewlabelError as error:  # the items' vectors are at hand, so work can go on without the encoder
            log.warning(f"The class names are not used. {error}")
            return None
        with workspace.caching(path) as file:
            np.save(file, np.empty(0) if vectors is None else vectors)
    vectors = np.load(path)
    return vectors if vectors.size else None


def drop_unused_vectors(workspace: Workspace, models: Encoder) -> None:
    """Those of parts that neither the project's encoder nor its model's has any more."""
    used = {workspace.folder / name for name, _ in workspace.database.setting("vectors")["files"]}
    used |= {vector_file(workspace, models, part).path for part in models.parts}
    for path in set(workspace.cache.glob("*.f32")) - used:
        with suppress(OSError):  # Windows keeps a file that another process has mapped
            path.unlink()
    for path in workspace.cache.glob("*.shards"):
        if path.with_suffix(".f32") not in used:
            shutil.rmtree(path, ignore_errors=True)
