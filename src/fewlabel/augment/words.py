"""Cheap perturbations of text. A word is what stands between spaces, so a Korean word keeps its particles."""

import math
from collections import Counter
from collections.abc import Callable, Sequence

import numpy as np

from fewlabel.core.arrays import Floats
from fewlabel.core.noise import Perturbation

MASK = "[MASK]"  # a network puts its own mask token in its place


def word_dropout(pool: Sequence[str], rate: float = 0.1) -> Perturbation:
    """Drop a share of the words, but never all."""

    def change(words: list[str], rng: np.random.Generator) -> list[str]:
        draws = rng.random(len(words))
        return [word for word, kept in zip(words, draws >= min(rate, draws.max()), strict=True) if kept]

    return _by_words(change)


def word_masking(pool: Sequence[str], rate: float = 0.15) -> Perturbation:
    return _replacing(lambda words: rate, lambda count, rng: [MASK] * count)


def switchout(pool: Sequence[str], rate: float = 0.1) -> Perturbation:
    """Swap in words drawn uniformly from the pool's vocabulary (Wang et al. 2018)."""
    vocabulary = sorted({word for text in pool for word in text.split()})
    return _replacing(
        lambda words: rate, lambda count, rng: [vocabulary[at] for at in rng.integers(len(vocabulary), size=count)]
    )


def tfidf_replacement(pool: Sequence[str], rate: float = 0.7) -> Perturbation:
    """Replace uninformative words with other uninformative words, so that keywords stay (Xie et al. 2019)."""
    documents = [text.lower().split() for text in pool]
    frequency = Counter(word for words in documents for word in dict.fromkeys(words))
    rarity = {word: math.log(len(documents) / count) for word, count in frequency.items()}
    totals = dict.fromkeys(rarity, 0.0)
    for words in documents:
        for word in words:
            totals[word] += rarity[word] / len(words)
    vocabulary, cumulative = list(totals), np.cumsum(_shortfalls(np.array(list(totals.values()) or [0.0])))

    def chances(words: list[str]) -> Floats:
        counts = Counter(words := [word.lower() for word in words])
        scores = [counts[word] * rarity.get(word, math.log(len(documents))) for word in words]
        return rate * len(words) * _shortfalls(np.array(scores))

    def draw(count: int, rng: np.random.Generator) -> list[str]:
        return [vocabulary[at] for at in np.searchsorted(cumulative, rng.random(count) * cumulative[-1], "right")]

    return _replacing(chances, draw)


def _shortfalls(scores: Floats) -> Floats:
    """Shares in proportion to how far each score is under the top one; equal shares if none is."""
    gaps = scores.max() - scores
    return gaps / gaps.sum() if gaps.any() else np.full(len(scores), 1 / len(scores))


def _replacing(
    chances: Callable[[list[str]], Floats | float], draw: Callable[[int, np.random.Generator], list[str]]
) -> Perturbation:
    def change(words: list[str], rng: np.random.Generator) -> list[str]:
        positions = np.flatnonzero(rng.random(len(words)) < chances(words))
        for position, word in zip(positions, draw(len(positions), rng), strict=True):
            words[position] = word
        return words

    return _by_words(change)


def _by_words(change: Callable[[list[str], np.random.Generator], list[str]]) -> Perturbation:
    return lambda texts, rng: [" ".join(change(text.split(), rng)) if text.split() else text for text in texts]
