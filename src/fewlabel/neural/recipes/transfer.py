"""Methods for labels that come from elsewhere: from a related task, or from another domain than the pool's."""

import math
from functools import partial

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from fewlabel.core.arrays import one_hot
from fewlabel.core.errors import InputError
from fewlabel.core.targets import Targets, aligned
from fewlabel.neural.averaging import copy_of, following
from fewlabel.neural.loop import Term
from fewlabel.neural.passes import for_batch, glance, guessed, match, output, supervised_loss, survey
from fewlabel.neural.recipe import Lesson, Recipe, Workshop
from fewlabel.neural.recipes.distances import pairwise
from fewlabel.neural.schedules import after
from fewlabel.neural.step import Step

PEERS = {"student": "peer", "peer": "student"}


def multi_task() -> Recipe:
    """A head for each related task, on the same body. A row without a task's label is not in that task's stream."""

    def heads(workshop: Workshop) -> nn.Module:
        if not workshop.lesson.related:
            raise InputError("multi-task needs labels of a related task; give `related`, or use another method.")
        width = workshop.built["student"].width
        return nn.ModuleList(nn.Linear(width, int(codes.max()) + 1) for codes in workshop.lesson.related)

    def prepare(step: Step[Lesson]) -> None:
        if step.number == 0:
            for task, codes in enumerate(step.data.related):
                step.restrict(f"unlabelled:task {task}", np.flatnonzero(codes >= 0))

    def related(step: Step[Lesson]) -> Tensor:
        losses = []
        for task, head in enumerate(step.modules["heads"].children()):
            stream = f"unlabelled:task {task}"
            codes = step.data.related[task][step.rows(stream)]
            losses.append(functional.cross_entropy(head(output(step, stream).features), step.tensor(codes)))
        return torch.stack(losses).sum()

    return Recipe([Term("related", related)], modules={"heads": heads}, before=[prepare])


def reversed_gradient(values: Tensor, strength: float) -> Tensor:
    """The same values, whose gradient is multiplied by -strength."""
    return values.detach() - strength * (values - values.detach())


def dann() -> Recipe:
    """The body learns to hide from a critic whether a row is a labelled one or of the pool (Ganin et al. 2016)."""

    def critic(workshop: Workshop) -> nn.Module:
        return nn.Sequential(nn.Linear(workshop.built["student"].width, 128), nn.ReLU(), nn.Linear(128, 1))

    def domains(step: Step[Lesson]) -> Tensor:
        strength = 2 / (1 + math.exp(-10 * step.progress)) - 1
        source, target = (
            step.modules["critic"](reversed_gradient(output(step, stream).features, strength))
            for stream in ("labelled", "unlabelled")
        )
        return (functional.softplus(-source).mean() + functional.softplus(target).mean()) / 2

    return Recipe([Term("domains", domains)], modules={"critic": critic})


def mmt(share: float = 0.5, rounds: int = 12, warm_up: float = 0.2, source_weight: float = 0.5) -> Recipe:
    """Two networks, each taught by the other's weight average (Ge et al. 2020). `share` is the soft targets'.

    The hard labels are the two averages' classes, made anew each round, with the classes evened out to the labels'.
    The paper drops the labelled rows after the warm-up, which is a `source_weight` of 0.
    """
    views = {"student": "weak again", "peer": "weak once more"}

    def fading(progress: float) -> float:
        return 1.0 if progress < warm_up else source_weight

    def relabel(step: Step[Lesson]) -> None:
        if step.begins(max(rounds, 1), warm_up):
            lesson = step.data
            mean = np.mean([survey(step, lesson.pool, f"mean {name}")[1] for name in PEERS], axis=0)
            even = aligned(Targets.from_guesses(lesson.pool, mean), lesson.shares, mean[lesson.unlabelled].mean(axis=0))
            step.memory["guesses"] = even.probabilities.argmax(axis=1)

    def classes(step: Step[Lesson], name: str) -> Tensor:
        hard = one_hot(step.memory["guesses"][step.rows("unlabelled")], step.data.classes)
        soft = guessed(glance(step, "unlabelled", "weak", f"mean {PEERS[name]}")).probabilities
        logits = output(step, "unlabelled", views[name], name).logits
        return match(step, logits, for_batch((1 - share) * hard + share * soft))

    def triplets(step: Step[Lesson], name: str) -> Tensor | None:
        guesses = step.memory["guesses"][step.rows("unlabelled")]
        if (same := step.tensor(guesses[:, None] == guesses)).all():
            return None
        ours = pairwise(output(step, "unlabelled", views[name], name).features)
        theirs = pairwise(glance(step, "unlabelled", "weak", f"mean {PEERS[name]}").features)
        positive = ours.masked_fill(~same, -1).argmax(dim=1, keepdim=True)  # the hardest of each
        negative = ours.masked_fill(same, 3).argmin(dim=1, keepdim=True)
        gap, wanted = (each.gather(1, negative) - each.gather(1, positive) for each in (ours, theirs))
        return functional.binary_cross_entropy_with_logits(gap, wanted.sigmoid())

    return Recipe(
        [
            Term(f"{name} {loss.__name__}", partial(loss, name=name), 1, after(warm_up))
            for name in PEERS
            for loss in (classes, triplets)
        ],
        [Term(f"{name} labelled", partial(supervised_loss, name=name), 1, fading) for name in PEERS],
        {"peer": lambda workshop: workshop.another()} | {f"mean {name}": copy_of(name) for name in PEERS},
        before=[relabel],
        after=[following(f"mean {name}", name) for name in PEERS],
        answer="mean student",
    )
