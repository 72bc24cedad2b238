"""JSON Lines, and JSON lists of objects, as a table."""

import json
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from fewlabel.core.errors import InputError
from fewlabel.data.objects import from_records
from fewlabel.data.table import Table
from fewlabel.data.tools import plain_row


def read_json(path: Path, text: str, lines: Sequence[int], texts: Sequence[str]) -> Table:
    """Either layout, whatever the suffix. `texts` are the lines that are not empty."""
    if re.match(r"\s*\[\s*[{\]]", text):
        records = _parsed(text, str(path))
        lines = range(1, len(records) + 1)
    else:
        records = [_parsed(line, f"{path}, row {number}") for number, line in zip(lines, texts, strict=True)]
    rows, skipped = [], set()
    for number, record in zip(lines, records, strict=True):
        if not isinstance(record, dict):
            raise InputError(f'{path}, row {number}: not an object; write each row like {{"text": "..."}}.')
        try:
            row, was_skipped = plain_row(record)
        except (KeyError, TypeError, AttributeError):
            raise InputError(
                f"{path}, row {number}: not a whole Label Studio or Prodigy task; export it again."
            ) from None
        rows.append(row)
        if was_skipped:
            skipped.add(number)
    return Table(from_records(rows), str(path), lines, path.parent, frozenset(skipped))


def _parsed(text: str, where: str) -> Any:
    try:
        parsed = json.loads(text)
        json.dumps(parsed, ensure_ascii=False).encode()  # refuses half of a surrogate pair
    except (ValueError, RecursionError) as error:
        raise InputError(f"{where}: not JSON ({error}); write one object on each line, or a list of them.") from None
    return parsed
