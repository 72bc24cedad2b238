"""Replaying the labelling loop on data whose labels are known."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from fewlabel.core.arrays import UNLABELLED, Floats, Integers, keep_labels
from fewlabel.core.messages import progress_bar
from fewlabel.encode.inputs import Inputs
from fewlabel.fitting import fit
from fewlabel.fitting.material import Material
from fewlabel.model import Model
from fewlabel.picking.herding import pool_coverage
from fewlabel.selection import choose_rows

ROUNDS = (1, 2, 3, 4, 6, 8)  # eighths of the budget


@dataclass(frozen=True)
class Strategy:
    picker: str = "auto"
    learner: str = "auto"
    pick_settings: Mapping[str, Any] = field(default_factory=dict)
    learn_settings: Mapping[str, Any] = field(default_factory=dict)

    def __str__(self) -> str:
        def named(method: str, settings: Mapping[str, Any]) -> str:
            return method + "".join(f" {name}={value}" for name, value in settings.items())

        return f"{named(self.picker, self.pick_settings)} + {named(self.learner, self.learn_settings)}"


@dataclass(frozen=True)
class Outcome:
    strategy: str
    seed: int
    labels: int
    accuracy: float
    macro_f1: float
    coverage: float


@dataclass(frozen=True)
class Task:
    pool: Floats
    truth: Integers  # revealed only for the rows that get picked
    test: Floats
    test_truth: Integers
    name_vectors: Floats | None = None  # of every class; a class's is used once it has been found


class _Pool(Inputs):
    """A task's vectors, with its class names."""

    def __init__(self, task: Task) -> None:
        super().__init__(task.pool)
        self._names = task.name_vectors

    def name_vectors(self, classes: np.ndarray) -> Floats | None:
        return None if self._names is None else self._names[classes]


def rounds_up_to(budget: int) -> list[int]:
    return sorted({max(budget * eighths // ROUNDS[-1], 1) for eighths in ROUNDS})


def replay(task: Task, strategy: Strategy, budgets: Sequence[int], seed: int) -> Iterator[tuple[Integers, Model]]:
    """After each round of picking and training: the rows labelled so far, and the model."""
    known = np.zeros(len(task.pool), bool)
    classes, codes, names = np.empty(0, int), np.full(len(known), UNLABELLED), None
    for budget in budgets:
        wanted = max(budget - int(known.sum()), 0)
        known[
            choose_rows(task.pool, wanted, codes, strategy.picker, strategy.pick_settings, seed, name_vectors=names)
        ] = True
        classes, codes = keep_labels(np.arange(task.truth.max() + 1), task.truth, known)
        names = None if task.name_vectors is None else task.name_vectors[classes]
        material = Material(_Pool(task), codes, classes, np.ones(len(known), bool))
        yield np.flatnonzero(known), fit(material, strategy.learner, strategy.learn_settings, seed)


def simulate(tasks: Mapping[int, Task], strategies: Sequence[Strategy], budgets: Sequence[int]) -> list[Outcome]:
    """Every strategy on every task; `tasks` are keyed by seed."""
    from sklearn.metrics import f1_score

    outcomes = []
    with progress_bar("Simulating", len(tasks) * len(strategies) * len(budgets), "round") as bar:
        for seed, task in tasks.items():
            for strategy in strategies:
                for budget, (rows, model) in zip(budgets, replay(task, strategy, budgets, seed), strict=True):
                    guesses = model.classes[model.probabilities(task.test).argmax(axis=1)]
                    accuracy = float((guesses == task.test_truth).mean())
                    f1 = float(f1_score(task.test_truth, guesses, average="macro", zero_division=0))
                    outcomes.append(
                        Outcome(str(strategy), seed, budget, accuracy, f1, pool_coverage(task.pool, task.pool[rows]))
                    )
                    bar.update()
    return outcomes


def curves(outcomes: Sequence[Outcome], metric: str = "accuracy") -> dict[str, dict[int, tuple[float, float]]]:
    """For each strategy and budget, the mean and the standard deviation over the seeds."""
    values: dict[str, dict[int, list[float]]] = {}
    for outcome in outcomes:
        values.setdefault(outcome.strategy, {}).setdefault(outcome.labels, []).append(getattr(outcome, metric))
    return {
        strategy: {labels: (float(np.mean(each)), float(np.std(each))) for labels, each in curve.items()}
        for strategy, curve in values.items()
    }
