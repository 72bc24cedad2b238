"""How the library talks while it works: notes on the `fewlabel` logger, and progress bars."""

import logging
from collections.abc import Iterable
from itertools import islice
from typing import Any

log = logging.getLogger("fewlabel")


def progress_bar(description: str, total: int, unit: str = "item") -> Any:
    """A bar on standard error that appears only once the work has taken a second."""
    from tqdm import tqdm

    return tqdm(desc=description, total=total, unit=unit, delay=1, mininterval=0.5)


def listed(values: Iterable[object], most: int = 8) -> str:
    first = [str(value) for value in islice(values, most + 1)]
    return ", ".join(first[:most]) + (", ..." if len(first) > most else "")


def counted(number: int, noun: str) -> str:
    ending = "" if number == 1 else "es" if noun.endswith("s") else "s"
    return f"{number:,} {noun}{ending}"


def quoted(value: object, most: int = 40) -> str:
    """A user's value on one line, with control characters made visible."""
    text = str(value)
    return repr(text if len(text) <= most else text[: most - 3] + "...")
