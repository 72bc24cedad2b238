"""Methods that train on the guesses that are sure enough. They differ in what is sure enough."""

from dataclasses import replace

import numpy as np
from torch import Tensor

from fewlabel.core.targets import Targets, aligned, confident, harden, most_confident, sharpen
from fewlabel.neural.loop import Term
from fewlabel.neural.passes import (
    divergence,
    guessed,
    imbalance,
    labels,
    masked_match,
    match,
    output,
    predicted,
    survey,
)
from fewlabel.neural.recipe import Lesson, Recipe
from fewlabel.neural.schedules import after, linear_ramp
from fewlabel.neural.step import Step

ANNEALING = {
    "none": lambda progress: np.inf,
    "linear": lambda progress: progress,
    "exp": lambda progress: np.exp(5 * (progress - 1)),
    "log": lambda progress: 1 - np.exp(-5 * progress),
}
FILTER_AT = 0.1


def _weak_guess(step: Step[Lesson]) -> Targets:
    return predicted(step, "unlabelled", "weak")


def _strong_logits(step: Step[Lesson]) -> Tensor:
    return output(step, "unlabelled", "strong").logits


def pseudo_label(threshold: float = 0.95, ramp: float = 0.4) -> Recipe:
    """A row's own likeliest class is its label (Lee 2013)."""

    def own_guess(step: Step[Lesson]) -> Tensor:
        outputs = output(step, "unlabelled")
        return masked_match(step, outputs.logits, harden(confident(guessed(outputs), threshold)))

    return Recipe([Term("guesses", own_guess, 1, linear_ramp(ramp))])


def fixmatch(threshold: float = 0.95) -> Recipe:
    """A sure guess on the weak view is the label of the strong view (Sohn et al. 2020)."""

    def guesses(step: Step[Lesson]) -> Tensor:
        return masked_match(step, _strong_logits(step), harden(confident(_weak_guess(step), threshold)))

    return Recipe([Term("guesses", guesses)])


def uda(
    threshold: float | None = None, temperature: float | None = None, annealing: str = "none", in_domain: float = 1.0
) -> Recipe:
    """The strong view learns the sharpened prediction on the clean row (Xie et al. 2019).

    With `in_domain` under 1, the labels alone train for a while, and then that share of each class is kept.
    """

    def consistency(step: Step[Lesson]) -> Tensor:
        usual_threshold, usual_temperature = (0.0, 0.85) if step.data.items.medium == "texts" else (0.8, 0.4)
        sure = confident(predicted(step, "unlabelled", "clean"), usual_threshold if threshold is None else threshold)
        return masked_match(step, _strong_logits(step), sharpen(sure, temperature or usual_temperature), divergence)

    def annealed(step: Step[Lesson]) -> Tensor:
        outputs, given, chance = output(step, "labelled"), labels(step), 1 / step.data.classes
        known = (guessed(outputs).probabilities * given.probabilities).sum(axis=1)
        kept = known <= chance + ANNEALING[annealing](step.progress) * (1 - chance)
        step.note("share kept", kept.mean())
        return match(step, outputs.logits, given[kept]) * len(kept) / max(kept.sum(), 1)

    def keep_in_domain(step: Step[Lesson]) -> None:
        if in_domain < 1 and step.begins(1, FILTER_AT):
            rows = step.data.unlabelled
            step.restrict(
                "unlabelled", most_confident(Targets.from_guesses(rows, survey(step, rows)[1]), in_domain).rows
            )

    start = after(FILTER_AT if in_domain < 1 else 0)
    return Recipe([Term("consistency", consistency, 1, start)], [Term("labelled", annealed)], before=[keep_in_domain])


def freematch(fairness: float = 0.05) -> Recipe:
    """FixMatch with a threshold for each class that follows the model's own confidence (Wang et al. 2023)."""

    def guesses(step: Step[Lesson]) -> Tensor:
        guess, chance = _weak_guess(step), 1 / step.data.classes
        top = guess.probabilities.max(axis=1)
        overall, by_class = (
            step.running_mean("top", top, chance),
            step.running_mean("mean", guess.probabilities, chance),
        )
        thresholds = overall * by_class / by_class.max()
        step.note("threshold", overall.item())
        return masked_match(
            step, _strong_logits(step), harden(guess[top >= thresholds[guess.probabilities.argmax(axis=1)]])
        )

    return Recipe(
        [Term("guesses", guesses), Term("fairness", lambda step: imbalance(step, _strong_logits(step)), fairness)]
    )


def softmatch() -> Recipe:
    """Every guess counts, by a Gaussian of how far its confidence is under the usual (Chen et al. 2023)."""

    def guesses(step: Step[Lesson]) -> Tensor:
        guess, chance = _weak_guess(step), 1 / step.data.classes
        top = aligned(guess, chance, step.running_mean("mean", guess.probabilities, chance)).probabilities.max(axis=1)
        usual = step.running_mean("top", top, chance)
        variance = step.running_mean("variance", np.square(top - top.mean()), 1.0)
        weights = np.exp(-np.square(np.minimum(top - usual, 0)) / (2 * variance + 1e-12))
        return masked_match(step, _strong_logits(step), replace(harden(guess), weights=weights))

    return Recipe([Term("guesses", guesses)])
