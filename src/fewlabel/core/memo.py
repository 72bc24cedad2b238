"""Results that a later command can use again. They are kept only while a project says where."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from pathlib import Path
from typing import TypeVar

from fewlabel.core.errors import FewlabelError
from fewlabel.core.files import replacing
from fewlabel.core.records import read_record, write_record

Result = TypeVar("Result")

_FOLDER: ContextVar[Path | None] = ContextVar("folder", default=None)


@contextmanager
def remembering(folder: Path) -> Iterator[None]:
    token = _FOLDER.set(folder)
    try:
        yield
    finally:
        _FOLDER.reset(token)


def remembered(
    name: str, key: str, work: Callable[[], Result], fits: Callable[[Result], bool] = lambda _: True
) -> Result:
    """The last result of that name, if it was for this key and still `fits`; else a new one, which takes its place."""
    if (folder := _FOLDER.get()) is None:
        return work()
    path = folder / f"{name}.npz"
    with suppress(FileNotFoundError, FewlabelError), path.open("rb") as file:
        stored_key, result = read_record(file, path)
        if stored_key == key and fits(result):
            return result
    result = work()
    folder.mkdir(parents=True, exist_ok=True)
    with replacing(path) as draft, draft.open("wb") as file:
        write_record([key, result], file)
    return result
