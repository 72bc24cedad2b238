"""Between texts and token ids. Both sides share a vocabulary, so one model's output can be another's input."""

import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal

from fewlabel.core.records import storable
from fewlabel.encode.hub import Checkpoint

Side = Literal["source", "target"]
Ids = list[int]

PADDING, START, END, UNKNOWN = range(4)
MOST_SYMBOLS, LONGEST_SYMBOL = 300, 4


def is_spaced(texts: Sequence[str]) -> bool:
    """Whether these are strings of a few short symbols with spaces between, as phonemes are."""
    symbols = [symbol for text in texts for symbol in text.split()]
    distinct = set(symbols)
    short = sum(len(symbol) <= LONGEST_SYMBOL for symbol in symbols) >= 0.99 * len(symbols)
    return short and len(symbols) >= 2 * len(texts) and len(distinct) <= min(MOST_SYMBOLS, len(symbols) / 2)


@storable
@dataclass(frozen=True)
class Alphabet:
    """Characters or spaced symbols. Characters are decomposed, so a new Hangul syllable is made of known letters."""

    seen: dict[Side, list[str]]
    spaced: list[Side]
    unknown = UNKNOWN

    @classmethod
    def fit(cls, texts: dict[Side, list[str]]) -> "Alphabet":
        bare = cls({}, [side for side in texts if is_spaced(texts[side])])
        seen = {side: sorted({unit for text in texts[side] for unit in bare.units(text, side)}) for side in texts}
        return cls(seen, bare.spaced)

    @cached_property
    def symbols(self) -> list[str]:
        return sorted(set().union(*self.seen.values()))

    def __len__(self) -> int:
        return UNKNOWN + 1 + len(self.symbols)

    @cached_property
    def _ids(self) -> dict[Side, dict[str, int]]:
        """A side knows only its own symbols. A letter that it has in one case only stands for the other too."""
        numbers = {symbol: number for number, symbol in enumerate(self.symbols, UNKNOWN + 1)}
        return {
            side: {each.swapcase(): numbers[each] for each in seen} | {each: numbers[each] for each in seen}
            for side, seen in self.seen.items()
        }

    def units(self, text: str, side: Side) -> list[str]:
        return text.split() if side in self.spaced else list(unicodedata.normalize("NFD", text))

    def encode(self, texts: Sequence[str], side: Side, as_output: bool = False) -> list[Ids]:
        return [[*(self._ids[side].get(unit, UNKNOWN) for unit in self.units(text, side)), END] for text in texts]

    def decode(self, rows: Sequence[Ids], side: Side) -> list[str]:
        joint = " " if side in self.spaced else ""
        texts = (joint.join(self.symbols[id_ - UNKNOWN - 1] for id_ in ids if id_ > UNKNOWN) for ids in rows)
        return [unicodedata.normalize("NFC", text) for text in texts]

    def unknown_in(self, text: str, side: Side) -> list[str]:
        return [unit for unit in self.units(text, side) if unit not in self._ids[side]]


@storable
@dataclass(frozen=True)
class Subwords:
    """A pretrained model's own tokenizer."""

    checkpoint: Checkpoint

    @cached_property
    def tokenizer(self) -> Any:
        import transformers

        from fewlabel.encode.network import load_pretrained

        return load_pretrained(transformers.AutoTokenizer, self.checkpoint.folder())

    @property
    def unknown(self) -> int:
        return self.tokenizer.unk_token_id

    def units(self, text: str, side: Side) -> list[str]:
        return text.split()

    def encode(self, texts: Sequence[str], side: Side, as_output: bool = False) -> list[Ids]:
        given = {"text_target" if as_output else "text": list(texts)}
        # A text that spells out the end token must not end there.
        return self.tokenizer(**given, split_special_tokens=True, verbose=False)["input_ids"] if texts else []

    def decode(self, rows: Sequence[Ids], side: Side) -> list[str]:
        return [text.strip() for text in self.tokenizer.batch_decode(rows, skip_special_tokens=True)]

    def unknown_in(self, text: str, side: Side) -> list[str]:
        letters = sorted(set(text))
        return [each for each, ids in zip(letters, self.encode(letters, side), strict=True) if self.unknown in ids]


Spelling = Alphabet | Subwords
