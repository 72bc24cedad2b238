"""When two spellings are the same name."""

import re
import unicodedata

MOST_CLASSES = 1000
LONGEST_CLASS_NAME = 200
INVISIBLE = dict.fromkeys((0x0000, 0x200B, 0xFEFF))


def tidy(name: str) -> str:
    """The name as it is shown: composed characters, single spaces, and 3 for a data frame's 3.0."""
    spaced = " ".join(unicodedata.normalize("NFC", name).translate(INVISIBLE).split())
    return re.sub(r"^(-?\d+)\.0+$", r"\1", spaced)


def fold(name: str) -> str:
    """The name as it is compared: letter case, character width and a closing full stop do not matter either."""
    folded = tidy(unicodedata.normalize("NFKC", name)).casefold()
    return folded[:-1] if folded.endswith(".") and folded[-2:-1].isalpha() else folded


def searchable(text: str) -> str:
    """A text, or a part to look for in one, in the form in which they are compared."""
    folded = unicodedata.normalize("NFKC", text).casefold()
    spaced = folded.isprintable() and "  " not in folded  # no other white space is printable
    return folded.strip() if spaced else " ".join(folded.split())
