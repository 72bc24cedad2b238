"""Paths, and writing a file so that a kill or a full disk leaves the old one whole."""

import os
import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from fewlabel.core.errors import InputError


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a draft path beside `path`, and move the draft into place once it is on disk."""
    if not path.parent.is_dir():
        raise InputError(f"{path}: the folder {path.parent} does not exist; create it or choose another path.")
    if path.is_dir():
        raise InputError(f"{path} is a folder; give the name of a file.")
    draft = path.with_name(f".{uuid.uuid4().hex}.draft")
    try:
        yield draft
        with draft.open("rb+") as file:
            os.fsync(file.fileno())
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


@contextmanager
def new_folder(path: Path) -> Iterator[Path]:
    """Yield a draft folder, which gets this name once it is whole. No file of the user's is replaced."""
    if path.exists() and (not path.is_dir() or any(path.iterdir())):
        raise InputError(f"{path} exists; delete it, or choose another name.")
    draft = path.absolute().with_name(f".{uuid.uuid4().hex}.draft")
    draft.mkdir(parents=True)
    try:
        yield draft
        if path.exists():
            path.rmdir()
        draft.rename(path)
    finally:
        shutil.rmtree(draft, ignore_errors=True)


def path_in(folder: Path, cell: str) -> Path:
    """The file that a table's cell names, also if the table was made on Windows."""
    return folder / cell.strip().replace("\\", "/")
