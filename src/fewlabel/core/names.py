"""When two spellings are the same name."""

import re
import unicodedata

MOST_CLASSES = 1000
LONGEST_CLASS_NAME = 200


def tidy(name: str) -> str:
    """The name as it is shown: composed characters, single spaces, and 3 for a data frame's 3.0."""
    spaced = " ".join(unicodedata.normalize("NFC", name).replace("\u200b", "").replace("\ufeff", "").split())
    return re.sub(r"^(-?\d+)\.0+$", r"\1", spaced)


def fold(name: str) -> str:
    """The name as it is compared: letter case and character width do not matter either."""
    return tidy(unicodedata.normalize("NFKC", name)).casefold()
