"""How close a prediction is to its reference: as a reward from 0 to 1, and as scores for a test file."""

import runpy
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from rapidfuzz.distance import Levenshtein
from sacrebleu import BLEU, CHRF

from fewlabel.core.errors import InputError
from fewlabel.core.messages import quoted

Reward = Callable[[str, str], float]
Units = Callable[[str], Sequence[str]]


def reward_named(name: Any, units: Units) -> Reward:
    """One of ours, the user's function of (prediction, reference), or such a function as "file.py:name"."""
    if callable(name):
        return name
    chrf, bleu = CHRF(), BLEU(effective_order=True)
    rewards: dict[str, Reward] = {
        "edit": lambda made, wanted: Levenshtein.normalized_similarity(units(made), units(wanted)),
        "exact": lambda made, wanted: float(made == wanted),
        "chrf": lambda made, wanted: chrf.sentence_score(made, [wanted]).score / 100,
        "bleu": lambda made, wanted: bleu.sentence_score(made, [wanted]).score / 100,
    }
    file, _, function = str(name).rpartition(":")
    found = runpy.run_path(file).get(function) if Path(file).is_file() else rewards.get(str(name).lower())
    if not callable(found):
        raise InputError(f"There is no reward {quoted(name)}; choose from {', '.join(rewards)}, or FILE.py:FUNCTION.")
    return found


def scores(predictions: Sequence[str], references: Sequence[str], units: Units) -> dict[str, float]:
    """In %. The error rate is all edits over all of the references' units."""
    pairs = list(zip(predictions, references, strict=True))
    edits = sum(Levenshtein.distance(units(made), units(wanted)) for made, wanted in pairs)
    return {
        "exact_match": 100 * sum(made == wanted for made, wanted in pairs) / len(pairs),
        "error_rate": 100 * edits / sum(len(units(wanted)) for wanted in references),
        "chrf": CHRF().corpus_score(predictions, [references]).score,
        "bleu": BLEU(force=True).corpus_score(predictions, [references]).score,
    }
