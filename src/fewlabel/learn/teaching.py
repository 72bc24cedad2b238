"""Methods in which a model's guesses about the unlabelled rows teach the next model."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from fewlabel.core.arrays import Floats, Integers
from fewlabel.core.errors import InputError
from fewlabel.core.noise import vector_noise
from fewlabel.core.space import find_views
from fewlabel.core.targets import Targets, confident, harden, most_confident, sharpen
from fewlabel.learn.auto import auto
from fewlabel.learn.heads import Head, Linear, Product, ScikitLearnClassifier
from fewlabel.learn.linear import PENALTY, blank, cross_entropy, logistic, minimise
from fewlabel.learn.problem import Problem

Learner = Callable[[Floats, Targets], Head]


def learner_for(estimator: Any) -> Learner:
    """Our logistic regression, or fresh clones of any scikit-learn classifier."""
    if estimator is None:
        return logistic
    from sklearn.base import clone

    def fit(vectors: Floats, targets: Targets) -> Head:
        return ScikitLearnClassifier(clone(estimator).fit(vectors[targets.rows], targets.probabilities.argmax(axis=1)))

    return fit


def self_training(problem: Problem, threshold: float = 0.75, rounds: int = 10, estimator: Any = None) -> Head:
    """Refit with the confident guesses as labels. They are revised each round; a human label never is."""
    learn = learner_for(estimator)
    targets = problem.labels
    head = learn(problem.vectors, targets)
    for _ in range(rounds):
        revised = problem.labels + harden(confident(problem.guesses(head), threshold))
        if revised.same_as(targets):
            break
        targets = revised
        head = learn(problem.vectors, targets)
    return head


def noisy_student(
    problem: Problem, threshold: float = 0.5, rounds: int = 3, dropout: float = 0.3, noise: float = 0.5
) -> Head:
    """A teacher labels clean rows; a fresh student learns them under noise, then teaches (Xie et al. 2020)."""
    head, noised = logistic(problem.vectors, problem.labels), vector_noise(problem.vectors, noise, dropout)
    for _ in range(rounds):
        guesses = harden(confident(problem.guesses(head), threshold))
        head = logistic(noised(problem.vectors, problem.rng), problem.labels + guesses)
    return head


def co_training(
    problem: Problem,
    share: float = 0.5,
    rounds: int = 5,
    agreement: bool = False,
    views: Sequence[Sequence[int]] | None = None,
    estimator: Any = None,
) -> Head:
    """Each of two views hands the other its most confident rows, `share` of them at last (Blum and Mitchell 1998).

    With `agreement`, a row is handed over only if the receiving view guesses the same class.
    """
    learn = learner_for(estimator)
    columns = _two_views(problem, views)
    problems = [replace(problem, vectors=problem.vectors[:, view]) for view in columns]
    heads = [learn(view.vectors, problem.labels) for view in problems]
    for round_ in range(1, rounds + 1):
        guesses = [view.guesses(head) for view, head in zip(problems, heads, strict=True)]
        if agreement:
            agreed = np.equal(*(guess.probabilities.argmax(axis=1) for guess in guesses))
            guesses = [guess[agreed] for guess in guesses]
        gifts = [harden(most_confident(guess, share * round_ / rounds)) for guess in reversed(guesses)]
        heads = [learn(view.vectors, problem.labels + gift) for view, gift in zip(problems, gifts, strict=True)]
    return Product(columns, heads)


def _two_views(problem: Problem, views: Sequence[Sequence[int]] | None) -> list[Integers]:
    """The given columns; else the last encoder's and the others'; else two halves."""
    columns = np.arange(problem.vectors.shape[1])
    if views is None:
        encoders = find_views(problem.vectors)
        cut = encoders[-1].start or len(columns) // 2
        return [columns[: max(cut, 1)], columns[cut:]]
    if len(views) != 2 or not all(len(view) and np.isin(view, columns).all() for view in views):
        raise InputError(f"views must be two lists of column numbers, each under {len(columns)}.")
    return [np.asarray(view) for view in views]


def distillation_loss(scores: Floats, labels: Targets, teacher: Targets, temperature: float) -> tuple[float, Floats]:
    """T² KL(teacher, student) at temperature T, up to the teacher's entropy; plus cross-entropy on the labels."""
    soft = replace(sharpen(teacher, temperature), weights=teacher.weights * temperature**2)
    value, slope = cross_entropy(scores, soft, temperature)
    hard_value, hard_slope = cross_entropy(scores[labels.rows], labels)
    slope[labels.rows] += hard_slope
    return value + hard_value, slope


def distillation(problem: Problem, temperature: float = 2.0, unlabelled_weight: float = 1.0) -> Linear:
    """A linear student of `auto` (Hinton et al. 2015): a few kilobytes, and no vector of the pool inside."""
    everything = np.arange(len(problem.vectors))
    teacher = Targets.from_guesses(everything, auto(problem)(problem.vectors), unlabelled_weight)
    loss = partial(distillation_loss, labels=problem.labels, teacher=teacher, temperature=temperature)
    return minimise(problem.vectors, loss, blank(problem.vectors, problem.classes), PENALTY)
