"""Label propagation on a network's own features."""

import numpy as np
from scipy.special import entr
from torch import Tensor

from fewlabel.core.arrays import one_hot, unit
from fewlabel.core.graph import neighbour_graph
from fewlabel.core.targets import Targets
from fewlabel.learn.spreading import solve_spreading
from fewlabel.neural.loop import Term
from fewlabel.neural.passes import masked_match, output, survey
from fewlabel.neural.recipe import Lesson, Recipe
from fewlabel.neural.schedules import after
from fewlabel.neural.step import Step


def deep_label_propagation(alpha: float = 0.9, neighbours: int = 20, rounds: int = 4, warm_up: float = 0.2) -> Recipe:
    """Spread anew each round. A guess weighs 1 - entropy / log K, over its class's size (Iscen et al. 2019)."""

    def propagate(step: Step[Lesson]) -> None:
        if step.begins(max(rounds, 1), warm_up):
            lesson = step.data
            features, given = survey(step, lesson.pool)[0], one_hot(lesson.codes, lesson.classes)
            graph = neighbour_graph(unit(features - features.mean(axis=0)), neighbours)
            scores = np.maximum(solve_spreading(graph, alpha, given / np.maximum(given.sum(axis=0), 1)), 1e-30)
            certainty = 1 - entr(scores / scores.sum(axis=1, keepdims=True)).sum(axis=1) / np.log(lesson.classes)
            guesses = step.memory["guesses"] = scores.argmax(axis=1)
            weights = np.maximum(certainty, 0) / np.bincount(guesses)[guesses]
            step.memory["weights"] = weights / max(weights.mean(), 1e-30)

    def guesses(step: Step[Lesson]) -> Tensor:
        rows = step.rows("unlabelled")
        spread = one_hot(step.memory["guesses"][rows], step.data.classes)
        targets = Targets(np.arange(len(rows)), spread, step.memory["weights"][rows])
        return masked_match(step, output(step, "unlabelled").logits, targets)

    return Recipe([Term("guesses", guesses, 1, after(warm_up))], before=[propagate])
