"""Methods in which one network teaches another."""

from functools import partial
from typing import Any

from torch import Tensor

from fewlabel.core.targets import Targets, confident, harden, most_confident, sharpen
from fewlabel.neural.loop import Term
from fewlabel.neural.passes import divergence, guessed, masked_match, match, output, supervised_loss, taught
from fewlabel.neural.recipe import Lesson, Outside, Recipe
from fewlabel.neural.schedules import gaussian_ramp
from fewlabel.neural.step import Step


def supervised() -> Recipe:
    return Recipe()


def auto(share: float = 0.7, temperature: float = 0.3) -> Recipe:
    """A noisy student of the frozen model's surest guesses: that `share` of each class."""

    def keep_surest(step: Step[Lesson]) -> None:
        if step.number == 0 and step.data.guesses is not None:
            rows = step.data.unlabelled
            step.restrict("unlabelled", most_confident(Targets.from_guesses(rows, step.data.guesses[rows]), share).rows)

    def guesses(step: Step[Lesson]) -> Tensor:
        return match(
            step, output(step, "unlabelled", "strong").logits, sharpen(taught(step, "unlabelled"), temperature)
        )

    return Recipe([Term("guesses", guesses)], before=[keep_surest], teacher=Outside())


def noisy_student(threshold: float = 0.5, rounds: int = 2) -> Recipe:
    """A teacher labels clean rows; a fresh student learns them under noise, then teaches (Xie et al. 2020)."""

    def guesses(step: Step[Lesson]) -> Tensor:
        sure = harden(confident(taught(step, "unlabelled"), threshold))
        return masked_match(step, output(step, "unlabelled", "strong").logits, sure)

    return Recipe([Term("guesses", guesses)], teacher=noisy_student(threshold, rounds - 1)) if rounds else Recipe()


def _softened(step: Step[Lesson], logits: Tensor, teacher: Targets, temperature: float) -> Tensor:
    """T² KL(softmax(teacher / T), softmax(student / T)) (Hinton et al. 2015)."""
    return temperature**2 * match(step, logits / temperature, sharpen(teacher, temperature), divergence)


def _distilling(temperature: float, teacher: Recipe | Outside) -> Recipe:
    def soft(step: Step[Lesson]) -> Tensor:
        return _softened(step, output(step, "all").logits, taught(step, "all"), temperature)

    return Recipe([Term("soft targets", soft)], teacher=teacher)


def distillation(temperature: float = 2.0, teacher: Any = None) -> Recipe:
    return _distilling(temperature, Outside(teacher))


def self_distillation(temperature: float = 2.0) -> Recipe:
    """The teacher is the same network, trained first on the labels alone."""
    return _distilling(temperature, Recipe())


def online_distillation(temperature: float = 2.0, ramp: float = 0.25) -> Recipe:
    """Two networks train together, each on its own view, and each learns the other's soft predictions."""

    def mutual(step: Step[Lesson]) -> Tensor:
        first, second = output(step, "all"), output(step, "all", "weak again", "peer")
        soft = partial(_softened, step, temperature=temperature)
        return soft(first.logits, guessed(second)) + soft(second.logits, guessed(first))

    return Recipe(
        [Term("soft targets", mutual, 1, gaussian_ramp(ramp))],
        [Term("labelled", supervised_loss), Term("peer labelled", partial(supervised_loss, name="peer"))],
        {"peer": lambda workshop: workshop.another()},
    )
