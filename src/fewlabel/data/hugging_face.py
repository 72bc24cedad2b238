"""Hugging Face's data sets: Parquet files, folders of them, saved data sets, and image folders with metadata."""

import json
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import polars as pl

from fewlabel.core.errors import InputError
from fewlabel.core.names import fold

NOTES = "huggingface"  # the key in a Parquet file's metadata
METADATA_FILES = ("metadata.csv", "metadata.jsonl", "metadata.parquet")


def with_class_names(frame: pl.DataFrame, features: Mapping[str, Any]) -> pl.DataFrame:
    """A class is stored as its number in a list of names, and no label as -1."""
    for column, feature in features.items():
        inner = feature.get("feature", feature) if isinstance(feature, dict) else feature[0]
        if isinstance(inner, dict) and inner.get("_type") == "ClassLabel" and column in frame.columns:
            names, listed = dict(enumerate(inner["names"])), isinstance(frame[column].dtype, pl.List)
            named = (pl.element() if listed else pl.col(column)).replace_strict(
                names, default=None, return_dtype=pl.String
            )
            frame = frame.with_columns(pl.col(column).list.eval(named) if listed else named)
    return frame


def parquet_files(path: Path) -> list[Path]:
    """The file itself, or those in a folder and below it, in path order."""
    if not path.is_dir():
        return [path]
    files = (file for file in path.rglob("*") if file.suffix.lower() == ".parquet" and file.name not in METADATA_FILES)
    return sorted(file for file in files if not any(part[0] in "._" for part in file.relative_to(path).parts))


@contextmanager
def _scanning(path: Path) -> Iterator[pl.LazyFrame]:
    try:
        yield pl.scan_parquet(path, glob=False, hive_partitioning=False)
    except pl.exceptions.PolarsError as error:
        raise InputError(f"{path} is not a readable Parquet file ({error}); export it again.") from None


def count_rows(path: Path) -> int:
    with _scanning(path) as rows:
        return int(rows.select(pl.len()).collect().item())


def read_parquet(path: Path, start: int = 0, length: int | None = None) -> pl.DataFrame:
    with _scanning(path) as rows:
        frame = rows.slice(start, length).collect()
        notes = json.loads(pl.read_parquet_metadata(path).get(NOTES, "{}"))
    return with_class_names(frame, notes.get("info", {}).get("features", {}))


def read_saved(folder: Path) -> pl.DataFrame:
    """What `Dataset.save_to_disk` wrote."""
    try:
        state, info = (json.loads((folder / name).read_bytes()) for name in ("state.json", "dataset_info.json"))
        frame = pl.concat(pl.read_ipc_stream(folder / file["filename"]) for file in state["_data_files"])
    except (pl.exceptions.PolarsError, ValueError, KeyError) as error:
        raise InputError(f"{folder} is not a readable data set ({error}); save it again.") from None
    return with_class_names(frame, info["features"])


def of_dataset(dataset: Any) -> pl.DataFrame:
    return with_class_names(pl.DataFrame(dataset.with_format("arrow")[:]), dataset.features.to_dict())


def write_dataset(frame: pl.DataFrame, classes: Sequence[str], path: Path) -> None:
    """As Parquet. `label` becomes a ClassLabel, and columns of bytes become images."""
    import pyarrow
    from pyarrow import parquet

    images = [name for name, dtype in frame.schema.items() if dtype == pl.Binary]
    features: dict[str, Any] = {name: {"_type": "Image"} for name in images}
    features["label"] = {"_type": "ClassLabel", "names": list(classes)}
    table = frame.with_columns(
        pl.col("label").replace_strict(classes, range(len(classes)), return_dtype=pl.Int64),
        *(pl.struct(bytes=pl.col(name), path=pl.lit(None, pl.String)).alias(name) for name in images),
    ).to_arrow()
    # `datasets` looks in the Arrow schema's own metadata, and believes it only of columns with exactly its types.
    image = pyarrow.struct({"bytes": pyarrow.binary(), "path": pyarrow.string()})
    fields = [field.with_type(image) if field.name in images else field for field in table.schema]
    parquet.write_table(table.cast(pyarrow.schema(fields, {NOTES: json.dumps({"info": {"features": features}})})), path)


def stacked(frames: Sequence[pl.DataFrame]) -> pl.DataFrame:
    """Columns are matched by name, in any order and letter case."""
    names: dict[str, str] = {}
    renamed = [frame.rename({name: names.setdefault(fold(name), name) for name in frame.columns}) for frame in frames]
    try:
        return pl.concat(renamed, how="diagonal_relaxed")
    except pl.exceptions.PolarsError as error:
        raise InputError(f"The Parquet files' columns do not match ({error}); save them alike.") from None
