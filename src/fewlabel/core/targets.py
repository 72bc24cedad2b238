"""One type for human, pseudo, soft and propagated labels, and the steps that refine them."""

from dataclasses import dataclass, replace

import numpy as np

from fewlabel.core.arrays import UNLABELLED, Floats, Integers, Mask, one_hot, softmax


@dataclass(frozen=True)
class Targets:
    rows: Integers
    probabilities: Floats
    weights: Floats

    @classmethod
    def from_labels(cls, codes: Integers, classes: int) -> "Targets":
        rows = np.flatnonzero(codes != UNLABELLED)
        return cls.from_guesses(rows, one_hot(codes[rows], classes))

    @classmethod
    def from_guesses(cls, rows: Integers, probabilities: Floats, weight: float = 1.0) -> "Targets":
        return cls(rows, probabilities, np.full(len(rows), weight))

    def __getitem__(self, which: Mask | Integers) -> "Targets":
        return Targets(self.rows[which], self.probabilities[which], self.weights[which])

    def __add__(self, other: "Targets") -> "Targets":
        return Targets(
            np.concatenate([self.rows, other.rows]),
            np.concatenate([self.probabilities, other.probabilities]),
            np.concatenate([self.weights, other.weights]),
        )

    def same_as(self, other: "Targets") -> bool:
        return np.array_equal(self.rows, other.rows) and np.array_equal(self.probabilities, other.probabilities)


def confident(targets: Targets, threshold: float) -> Targets:
    return targets[targets.probabilities.max(axis=1) >= threshold]


def most_confident(targets: Targets, share: float) -> Targets:
    """That share of each predicted class, so that an easy class cannot crowd out the others."""
    guesses, confidence = targets.probabilities.argmax(axis=1), targets.probabilities.max(axis=1)
    keep = np.zeros(len(guesses), bool)
    for guess in np.unique(guesses):
        members = np.flatnonzero(guesses == guess)
        keep[members[np.argsort(-confidence[members], kind="stable")[: int(np.ceil(share * len(members)))]]] = True
    return targets[keep]


def harden(targets: Targets) -> Targets:
    return replace(targets, probabilities=one_hot(targets.probabilities.argmax(axis=1), targets.probabilities.shape[1]))


def sharpen(targets: Targets, temperature: float) -> Targets:
    """softmax(logits / temperature): sharper under 1, softer over it."""
    return replace(targets, probabilities=softmax(np.log(np.maximum(targets.probabilities, 1e-30)) / temperature))


def aligned(targets: Targets, wanted: Floats | float, found: Floats) -> Targets:
    """Scale each class by the share that it should have over the share that the model gives it."""
    scaled = targets.probabilities * wanted / np.maximum(found, 1e-12)
    return replace(targets, probabilities=scaled / scaled.sum(axis=1, keepdims=True))
