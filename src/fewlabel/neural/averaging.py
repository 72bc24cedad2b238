"""A network whose weights are an average of another's."""

import copy
from collections.abc import Callable

import torch
from torch import nn

from fewlabel.neural.loop import Hook
from fewlabel.neural.recipe import Workshop
from fewlabel.neural.step import Step

TEACHER_MEMORY = 0.02  # of the run


def copy_of(name: str) -> Callable[[Workshop], nn.Module]:
    return lambda workshop: copy.deepcopy(workshop.built[name]).requires_grad_(False)


@torch.no_grad()
def move_towards(step: Step, average: str, source: str, share: float) -> None:
    pairs = zip(step.modules[average].parameters(), step.modules[source].parameters(), strict=True)
    averaged, current = zip(*(pair for pair in pairs if pair[1].requires_grad), strict=True)
    torch._foreach_lerp_(averaged, current, share)


def following(
    average: str, source: str, decay: float | None = None, every: Callable[[Step], int] = lambda _: 1
) -> Hook:
    """An exponential moving average that is a plain mean at first (Tarvainen and Valpola 2017).

    Without a `decay`, it remembers a fixed share of the run, however often it moves.
    """

    def update(step: Step) -> None:
        updates, since = divmod(step.number, steps := every(step))
        if since == 0:
            usual = step.decay(TEACHER_MEMORY) ** steps if decay is None else decay
            move_towards(step, average, source, 1 - min(1 - 1 / (updates + 1), usual))

    return update
