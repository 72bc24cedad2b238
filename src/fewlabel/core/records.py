"""Dataclasses as JSON plus arrays, so that models are stored without pickle."""

import dataclasses
import hashlib
import json
import zipfile
from collections.abc import Mapping
from typing import IO, Any, TypeVar

import numpy as np

from fewlabel.core.errors import FewlabelError

Record = TypeVar("Record")

FORMAT = 3
_TYPES: dict[str, type] = {}


def storable(record_type: type[Record]) -> type[Record]:
    """Let a dataclass be stored. Its name and its fields' names become part of the model format."""
    _TYPES[record_type.__name__] = record_type
    return record_type


def write_record(record: Any, file: IO[bytes]) -> None:
    """One NumPy archive: plain arrays, and a JSON description of how they fit together."""
    arrays: dict[str, Any] = {}
    description = json.dumps({"format": FORMAT, "record": _pack(record, arrays)}, ensure_ascii=False)
    np.savez(file, allow_pickle=False, description=np.frombuffer(description.encode(), np.uint8), **arrays)


def read_record(file: IO[bytes], source: object) -> Any:
    """The modules that define the record's types must have been imported."""
    try:
        with np.load(file, allow_pickle=False) as arrays:
            description = json.loads(arrays["description"].tobytes())
            if description["format"] > FORMAT:
                raise FewlabelError(f"{source} was saved by a newer fewlabel; upgrade to open it.")
            return _unpack(description["record"], arrays)
    except (ValueError, KeyError, TypeError, EOFError, zipfile.BadZipFile) as error:
        raise FewlabelError(f"{source} is damaged, or was not saved by fewlabel; make or copy it again.") from error


def fingerprint(record: Any) -> str:
    arrays: dict[str, np.ndarray] = {}
    digest = hashlib.sha256(json.dumps(_pack(record, arrays)).encode())
    for array in arrays.values():
        digest.update(np.ascontiguousarray(array).data)
    return digest.hexdigest()[:24]


def _pack(value: Any, arrays: dict[str, np.ndarray]) -> Any:
    """The value as JSON data. Its arrays are added to `arrays` and referred to by name."""
    if isinstance(value, np.ndarray):
        arrays[name := f"array_{len(arrays)}"] = value
        return {"array": name}
    if isinstance(value, np.generic):
        return value.item()
    if isinstance(value, list | tuple):
        return [_pack(entry, arrays) for entry in value]
    if isinstance(value, dict):
        return {"mapping": {key: _pack(entry, arrays) for key, entry in value.items()}}
    if dataclasses.is_dataclass(value) and type(value) in _TYPES.values():
        fields = {field.name: _pack(getattr(value, field.name), arrays) for field in dataclasses.fields(value)}
        return {"type": type(value).__name__, "fields": fields}
    if value is None or isinstance(value, str | int | float):
        return value
    raise FewlabelError(f"A model that holds a {type(value).__name__} cannot be saved without pickle.")


def _unpack(data: Any, arrays: Mapping[str, np.ndarray]) -> Any:
    match data:
        case list():
            return [_unpack(entry, arrays) for entry in data]
        case {"array": name}:
            return arrays[name]
        case {"mapping": mapping}:
            return {key: _unpack(entry, arrays) for key, entry in mapping.items()}
        case {"type": name, "fields": fields}:
            return _TYPES[name](**{key: _unpack(entry, arrays) for key, entry in fields.items()})
    return data
