"""A folder of images as a table."""

import os
import re
from pathlib import Path, PurePosixPath

import polars as pl

from fewlabel.core.errors import InputError
from fewlabel.core.messages import counted, listed, log
from fewlabel.data.images import SUFFIXES
from fewlabel.data.table import Table, text_column

# Folders that sort images by split, date, camera or state, not by class.
NOT_A_CLASS = re.compile(
    r"(train(ing)?|test|val(id(ation)?)?|dev|un_?label+ed|unsorted|images?|imgs?|photos?|pictures?|data|dcim|camera"
    r"|batch|part|day|미분류|사진)[\W_]*\d*|(19|20)\d\d([\W_].*|\d{4})?|\d{3}[a-z_]{5}",
    re.IGNORECASE,
)


def read_image_folder(folder: Path) -> Table:
    """One row an image, in path order. The name of the subfolder that holds an image is its label."""
    images: list[str] = []
    others: list[str] = []
    for parent, subfolders, names in os.walk(folder):
        subfolders[:] = [name for name in subfolders if not name.startswith((".", "__MACOSX"))]
        for name in names:
            if not name.startswith("."):
                path = Path(parent, name).relative_to(folder)
                (images if path.suffix.lower() in SUFFIXES else others).append(path.as_posix())
    if not images:
        raise InputError(f"{folder} holds no images ({listed(sorted(SUFFIXES))}); give a folder that does, or a file.")
    if others:
        log.info(f"{folder}: left out {counted(len(others), 'other file')}: {listed(sorted(others), 3)}")
    images.sort()
    parents = [PurePosixPath(image).parent.name for image in images]
    labels = [None if NOT_A_CLASS.fullmatch(parent) else parent for parent in parents]
    columns = [text_column("image", images)]
    if len(set(filter(None, labels))) > 1:
        columns.append(text_column("label", labels))
    return Table(pl.DataFrame(columns), str(folder), range(1, len(images) + 1), folder)
