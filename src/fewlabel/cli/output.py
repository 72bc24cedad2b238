"""Printing. Users' text may hold a terminal's control codes, and those must stay text."""

import logging
import re
import shlex
import sys
from collections.abc import Iterable, Sequence
from typing import NoReturn

CONTROL = re.compile(r"[\x00-\x09\x0b-\x1f\x7f-\x9f]")


def harmless(text: object) -> str:
    return CONTROL.sub(lambda found: repr(found[0])[1:-1], str(text))


def say(text: object = "", error: bool = False) -> None:
    print(harmless(text), file=sys.stderr if error else sys.stdout, flush=True)


def suggest(*words: object, before: str = "Next:") -> None:
    say(f"{before} fewlabel {shlex.join(map(str, words))}")


def fail(message: str) -> NoReturn:
    say("Error: " + " ".join(message.splitlines()), error=True)
    sys.exit(1)


def show_table(rows: Iterable[Sequence[object]]) -> None:
    from rich.cells import cell_len  # a Korean letter is two cells wide

    lines = [[harmless(cell) for cell in row] for row in rows]
    widths = [max(map(cell_len, column)) for column in zip(*lines, strict=True)]
    for line in lines:
        say("  ".join(cell + " " * (width - cell_len(cell)) for cell, width in zip(line, widths, strict=True)).rstrip())


class Messages(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        say(record.getMessage(), error=record.levelno >= logging.WARNING)
