"""How the library talks while it works: notes on the `fewlabel` logger, and progress bars."""

import logging
import sys
import threading
from collections.abc import Iterable
from itertools import islice
from typing import Any

log = logging.getLogger("fewlabel")


def progress_bar(
    description: str,
    total: int,
    unit: str = "item",
    steps: Iterable[Any] | None = None,
    initial: int = 0,
    shown: bool = True,
) -> Any:
    """A bar on standard error that appears only once the work has taken a second."""
    from tqdm import tqdm

    interval = 0.5 if sys.stderr.isatty() else 10  # a log file needs few lines
    hidden = not shown or threading.current_thread() is not threading.main_thread()  # as behind the page
    return tqdm(steps, description, total, unit=unit, initial=initial, delay=1, mininterval=interval, disable=hidden)


def listed(values: Iterable[object], most: int = 8) -> str:
    first = [str(value) for value in islice(values, most + 1)]
    return ", ".join(first[:most]) + (" and more" if len(first) > most else "")


def counted(number: int, noun: str) -> str:
    ending = "" if number == 1 else "es" if noun.endswith("s") else "s"
    return f"{number:,} {noun}{ending}"


def quoted(value: object, most: int = 40) -> str:
    """A user's value on one line, with control characters made visible."""
    text = str(value)
    return repr(text if len(text) <= most else text[: most - 3] + "...")


def first_line(error: BaseException) -> str:
    return str(error).strip().partition("\n")[0]
