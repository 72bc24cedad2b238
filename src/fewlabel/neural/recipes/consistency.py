"""Methods that ask for the same prediction from two looks at a row.

The papers scale w_max by labelled / all because their labelled loss is a mean over all rows. Ours is a mean over the
labelled ones, so that factor cancels.
"""

import copy
from dataclasses import replace

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from fewlabel.core.targets import Targets
from fewlabel.neural.averaging import copy_of, following, move_towards
from fewlabel.neural.loop import Term
from fewlabel.neural.network import Output
from fewlabel.neural.passes import (
    batch,
    cross_entropy,
    divergence,
    glance,
    guessed,
    masked_match,
    match,
    network,
    output,
    squared_error,
)
from fewlabel.neural.recipe import Lesson, Recipe, Workshop
from fewlabel.neural.schedules import cosine, gaussian_ramp
from fewlabel.neural.step import Step

RAMP = 80 / 300
W_MAX = 30  # the papers give the Pi-model and Mean Teacher 100, which in a short run drowns the labels
PROBE = 0.1  # of epsilon: the paper's 10^-6 is lost in bfloat16
CYCLES_START = 0.6
AVERAGES_A_CYCLE = 5


def pi_model(ramp: float = RAMP) -> Recipe:
    """Two passes with their own noise and dropout, both learning (Laine and Aila 2016)."""

    def consistency(step: Step[Lesson]) -> Tensor:
        first, second = output(step, "all", "weak"), output(step, "all", "weak again")
        return squared_error(first.logits, second.logits.softmax(dim=1)).mean()

    return Recipe([Term("consistency", consistency, W_MAX, gaussian_ramp(ramp))])


def temporal_ensembling(decay: float = 0.6, ramp: float = RAMP, epochs: int = 10) -> Recipe:
    """One pass, against each row's own predictions of earlier epochs (Laine and Aila 2016).

    A row must come round several times, so the pool is cut to what the run can see `epochs` times.
    """

    def prepare(step: Step[Lesson]) -> None:
        if step.number == 0:
            pool, size = step.data.pool, step.stream("all").size
            most = max(step.run.steps * step.processes.num_processes // epochs, 1) * size
            step.restrict("all", np.random.default_rng(step.run.seed).permutation(pool)[:most])
            step.memory["ensemble"] = np.zeros((len(pool), step.data.classes), np.float32)
            step.memory["visits"] = np.zeros(len(pool), int)

    def consistency(step: Step[Lesson]) -> Tensor:
        rows, ensemble, visits = step.rows("all"), step.memory["ensemble"], step.memory["visits"]
        seen = np.flatnonzero(visits[rows])
        targets = Targets.from_guesses(seen, ensemble[rows[seen]] / (1 - decay ** visits[rows[seen], None]))
        return masked_match(step, output(step, "all").logits, targets, squared_error)

    def remember(step: Step[Lesson]) -> None:
        rows, now = step.everywhere(step.rows("all")), step.everywhere(guessed(output(step, "all")).probabilities)
        step.memory["ensemble"][rows] = decay * step.memory["ensemble"][rows] + (1 - decay) * now
        step.memory["visits"][rows] += 1

    return Recipe([Term("consistency", consistency, W_MAX, gaussian_ramp(ramp))], before=[prepare], after=[remember])


def mean_teacher(
    decay: float | None = None,
    ramp: float = RAMP,
    teacher_noise: bool = True,
    each_epoch: bool = False,
    use_teacher: bool = True,
) -> Recipe:
    """The target comes from an average of the student's weights (Tarvainen and Valpola 2017)."""

    def consistency(step: Step[Lesson]) -> Tensor:
        return match(step, output(step, "all").logits, guessed(_teacher(step, teacher_noise)), squared_error)

    def steps_between(step: Step[Lesson]) -> int:
        return -(-step.stream("all").batches // step.processes.num_processes) if each_epoch else 1

    return Recipe(
        [Term("consistency", consistency, W_MAX, gaussian_ramp(ramp))],
        modules={"teacher": copy_of("student")},
        after=[following("teacher", "student", decay, steps_between)],
        answer="teacher" if use_teacher else "student",
    )


def _teacher(step: Step[Lesson], noise: bool = True) -> Output:
    return glance(step, "all", "weak again" if noise else "clean", "teacher", dropout=noise)


def sntg(margin: float = 1.0, ramp: float = RAMP) -> Recipe:
    """Mean Teacher, with features near where the teacher sees one class, and apart elsewhere (Luo et al. 2018)."""

    def neighbours(step: Step[Lesson]) -> Tensor:
        features, classes = functional.normalize(output(step, "all").features), _teacher(step).logits.argmax(dim=1)
        distances = torch.cdist(features, features)
        return torch.where(classes[:, None] == classes, distances, (margin - distances).relu()).square().mean()

    base = mean_teacher(ramp=ramp)
    return replace(base, extra=[*base.extra, Term("neighbours", neighbours, 4, gaussian_ramp(ramp))])


def fast_swa(cycles: int = 4, ramp: float = RAMP) -> Recipe:
    """Mean Teacher with a cyclic learning rate, and weights averaged within the cycles (Athiwaratkun et al. 2019)."""

    def cyclic(progress: float) -> float:
        """The cosine's last stretch before it would reach a tenth, again and again."""
        within = (progress - CYCLES_START) / (1 - CYCLES_START) * cycles % 1
        return cosine(0.8 * (progress / CYCLES_START if progress < CYCLES_START else 0.7 + 0.3 * within))

    def average(step: Step[Lesson]) -> None:
        if step.progress < CYCLES_START or step.begins(cycles * AVERAGES_A_CYCLE, CYCLES_START):
            count = step.memory["averaged"] = step.memory.get("averaged", np.zeros(1)) + (step.progress >= CYCLES_START)
            move_towards(step, "mean", "student", 1 / max(count.item(), 1))

    base = mean_teacher(ramp=ramp)
    modules = {**base.modules, "mean": copy_of("student")}
    return replace(base, modules=modules, after=[*base.after, average], schedule=cyclic, answer="mean")


def vat(epsilon: float | None = None, entropy: float = 0.0, ramp: float = RAMP) -> Recipe:
    """The same prediction after the nudge that changes it most (Miyato et al. 2018).

    The nudge's length is `epsilon` times the spread of the batch.
    """

    def adversarial(step: Step[Lesson]) -> Tensor:
        student, inputs = network(step).set_mode(dropout=False), batch(step, "all", "weak")
        clean = glance(step, "all", "weak").logits.softmax(dim=1)
        length = epsilon or {"vectors": 0.3, "images": 0.2, "texts": 0.1}[step.data.items.medium]
        probes: list[Tensor] = []

        def probe(values: Tensor) -> Tensor:
            probes.append(_nudged(values, torch.randn_like(values), PROBE * length).detach().requires_grad_())
            return probes[0]

        probed = step.once("probe", lambda _: student(inputs, probe))
        (direction,) = torch.autograd.grad(divergence(probed.logits, clean).sum(), probes)  # one power iteration
        return divergence(student(inputs, lambda values: _nudged(values, direction, length)).logits, clean).mean()

    def uncertainty(step: Step[Lesson]) -> Tensor:
        logits = output(step, "all").logits
        return cross_entropy(logits, logits.softmax(dim=1)).mean()

    rising = gaussian_ramp(ramp)
    return Recipe([Term("adversarial", adversarial, 0.3, rising), Term("entropy", uncertainty, entropy, rising)])


def _nudged(values: Tensor, direction: Tensor, length: float) -> Tensor:
    spread = values.detach().var(dim=0, correction=0).sum().sqrt()
    return values + length * spread * functional.normalize(direction.flatten(1), eps=1e-30).view(values.shape)


def cross_view(ramp: float = RAMP) -> Recipe:
    """Extra heads, each on half of the input, learn the whole input's prediction (Clark et al. 2018)."""

    def head(workshop: Workshop) -> torch.nn.Module:
        return copy.deepcopy(workshop.built["student"].head)

    def views(step: Step[Lesson]) -> Tensor:
        whole = guessed(glance(step, "unlabelled", "clean"))
        halves = (step.modules[view](output(step, "unlabelled", view).features) for view in ("part 0", "part 1"))
        return torch.stack([match(step, logits, whole, divergence) for logits in halves]).mean()

    return Recipe([Term("views", views, 1, gaussian_ramp(ramp))], modules={"part 0": head, "part 1": head})
