"""Checking the texts of a sequence task, and choosing how to spell them."""

from collections.abc import Callable, Sequence
from statistics import median

from fewlabel.core.errors import InputError
from fewlabel.core.messages import counted, listed, log, quoted
from fewlabel.encode.hub import Checkpoint, read_settings
from fewlabel.neural.sequences.spelling import Alphabet, Side, Spelling, Subwords, is_spaced

Where = Callable[[int], str]

FROM_SCRATCH = "scratch"
FOR_SENTENCES = "google-t5/t5-small"
SENTENCE_WORDS = 4
MOST_TOKENS = 512
MOST_UNKNOWN = 0.01  # of the tokens


def choose_spelling(model: str | None, paired: dict[Side, list[str]], unpaired: dict[Side, list[str]]) -> Spelling:
    """By default from scratch for words, and pretrained for sentences if it knows their script."""
    are_sentences = any(
        median(len(text.split()) for text in texts) >= SENTENCE_WORDS and not is_spaced(texts)
        for texts in paired.values()
    )
    if model != FROM_SCRATCH and (model or are_sentences):
        spelling = Subwords(Checkpoint.find(model or FOR_SENTENCES))
        if not read_settings(spelling.checkpoint.folder(), "config.json").get("is_encoder_decoder"):
            raise InputError(
                f"{model} is not an encoder-decoder; choose one such as {FOR_SENTENCES}, or {FROM_SCRATCH}."
            )
        tokens = [token for side in paired for ids in spelling.encode(paired[side], side) for token in ids]
        if tokens.count(spelling.unknown) <= MOST_UNKNOWN * len(tokens):
            return spelling
        lacking = spelling.unknown_in("".join(text for texts in paired.values() for text in texts), "source")
        problem = f"{spelling.checkpoint.name} lacks the characters {listed(lacking)}"
        if model:
            raise InputError(f"{problem}; choose a multilingual model, or {FROM_SCRATCH}.")
        log.info(f"{problem}, so the model is one from scratch. A multilingual --model would do better on sentences.")
    return Alphabet.fit({side: paired[side] + unpaired[side] for side in paired})


def check_texts(spelling: Spelling, texts: Sequence[str], side: Side, where: Where) -> None:
    """Refuse a text that is too long, and name the characters that the model does not know."""
    encoded = _encoded(spelling, texts, side)
    if long := [row for row, ids in enumerate(encoded) if len(ids) > MOST_TOKENS]:
        others = f" (and {counted(len(long) - 1, 'other')})" if long[1:] else ""
        raise InputError(f"{where(long[0])}{others}: the {side} is over {MOST_TOKENS} tokens long; split it.")
    if strange := [row for row, ids in enumerate(encoded) if spelling.unknown in ids]:
        lacking = dict.fromkeys(quoted(each) for row in strange[:100] for each in spelling.unknown_in(texts[row], side))
        log.warning(
            f"{where(strange[0])}: the model does not know {listed(lacking)}, and takes each as an unknown symbol "
            f"({counted(len(strange), side)} in all)."
        )


def short_enough(spelling: Spelling, texts: Sequence[str], side: Side) -> list[str]:
    kept = [text for text, ids in zip(texts, _encoded(spelling, texts, side), strict=True) if len(ids) <= MOST_TOKENS]
    if len(kept) < len(texts):
        log.warning(f"{counted(len(texts) - len(kept), f'unpaired {side}')} left out, as over {MOST_TOKENS} tokens.")
    return kept


def _encoded(spelling: Spelling, texts: Sequence[str], side: Side) -> list[list[int]]:
    """No token is 100 characters long, so a text that is cut here is over the limit already."""
    return spelling.encode([text[: 100 * MOST_TOKENS] for text in texts], side)
