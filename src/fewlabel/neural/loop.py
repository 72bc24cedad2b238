"""The one training loop. It knows modules, scalar losses and a clock, and nothing of any method."""

import math
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import torch
from accelerate import Accelerator
from accelerate.utils import DistributedDataParallelKwargs
from torch import Tensor, nn

from fewlabel.core.devices import best_device
from fewlabel.core.errors import CollapseError
from fewlabel.core.messages import progress_bar
from fewlabel.neural.journal import Journal
from fewlabel.neural.resuming import Saver
from fewlabel.neural.schedules import Schedule, constant, cosine, shallow_cosine
from fewlabel.neural.step import Run, Step

Hook = Callable[[Step], None]

FRESH_LEARNING_RATE = 1e-3  # the least for new layers on top of a pretrained network


@dataclass(frozen=True)
class Term:
    name: str
    loss: Callable[[Step], Tensor | None]  # None where the term does not apply
    weight: float = 1.0
    ramp: Schedule = constant


@dataclass(frozen=True)
class Plan:
    """What to minimise, and how."""

    name: str
    terms: Sequence[Term]
    learning_rate: float
    weight_decay: float = 0.0
    optimiser: str = "adamw"
    schedule: Schedule | None = None
    before: Sequence[Hook] = ()
    after: Sequence[Hook] = ()
    pretrained: Sequence[nn.Module] = ()
    clip: bool = False  # the gradient's length, to 1
    seconds: float = math.inf  # if the steps would take longer, every schedule is squeezed into this time
    checkpoint: Path | None = None
    journal: Journal = field(default_factory=Journal)


class Objective(nn.Module):
    """A step's whole loss as one forward pass, which is what synchronising gradients between processes expects."""

    def __init__(self, parts: nn.ModuleDict, terms: Sequence[Term]) -> None:
        super().__init__()
        self.parts, self.terms = parts, terms

    def forward(self, step: Step) -> Tensor:
        losses = []
        for term in self.terms:
            step.term = term.name
            if (weight := term.weight * term.ramp(step.progress)) and (loss := term.loss(step)) is not None:
                step.note("loss", loss.item())
                losses.append(weight * loss)
        step.term = ""
        return torch.stack(losses).sum()


def accelerator() -> Accelerator:
    """One process, or those that `accelerate launch` or `torchrun` started. It also sets this one's device."""
    ddp = DistributedDataParallelKwargs(find_unused_parameters=True, broadcast_buffers=False)
    return Accelerator(cpu=best_device().type == "cpu", kwargs_handlers=[ddp])


@contextmanager
def own_torch_state(threads: int | None = None) -> Iterator[None]:
    """Leave the caller's random state, gradient mode and thread count as they were."""
    device, usual = accelerator().device, torch.get_num_threads()
    torch.set_num_threads(threads or usual)
    try:
        with torch.random.fork_rng([] if device.type == "cpu" else [device]), torch.enable_grad():
            yield
    finally:
        torch.set_num_threads(usual)


def train(run: Run[Any], plan: Plan) -> None:
    machine = accelerator()
    run.modules.to(machine.device)
    objective, optimiser = machine.prepare(Objective(run.modules, plan.terms), _optimiser(run.modules, plan))
    rates = [group["lr"] for group in optimiser.param_groups]
    schedule = plan.schedule or (shallow_cosine if plan.optimiser == "sgd" else cosine)
    saver = Saver(plan.checkpoint, run, optimiser, plan.journal, machine.is_main_process)
    number, previous, spent = saver.restore()
    started = time.monotonic() - spent

    def progress_at(step: Step) -> float:
        clock = np.array([(time.monotonic() - started) / plan.seconds])
        by_clock = float(step.everywhere(clock).max()) if number and plan.seconds < math.inf else 0.0
        return max(number / run.steps, by_clock)

    step = Step(run, number, previous)
    with progress_bar(plan.name, run.steps, "step", initial=number, shown=machine.is_main_process) as bar:
        while (progress := progress_at(step)) < 1:
            step = Step(run, number, progress, previous)
            for hook in plan.before:
                hook(step)
            loss = objective(step)
            if not loss.isfinite():
                raise CollapseError(f"the loss was {loss.item()} at step {number + 1}; lower learning_rate")
            machine.backward(loss)
            if plan.clip:
                machine.clip_grad_norm_(run.modules.parameters(), 1.0)
            for group, rate in zip(optimiser.param_groups, rates, strict=True):
                group["lr"] = rate * schedule(progress)
            optimiser.step()
            optimiser.zero_grad()
            for hook in plan.after:
                hook(step)
            number, previous, spent = number + 1, progress, time.monotonic() - started
            if line := plan.journal.add(plan.name, step, spent):
                bar.total = round(number / max(progress, number / run.steps))
                bar.set_postfix_str(line, refresh=False)
            bar.update()
            saver.save_if_due(number, previous, spent)
    plan.journal.close(plan.name, step, spent)
    saver.save_if_due(number, previous, time.monotonic() - started, finished=True)
    machine.wait_for_everyone()


def _optimiser(modules: nn.Module, plan: Plan) -> torch.optim.Optimizer:
    """Biases and normalising gains do not decay."""
    old = {weights for module in plan.pretrained for weights in module.parameters()}
    fresh_rate = max(plan.learning_rate, FRESH_LEARNING_RATE) if old else plan.learning_rate
    groups: dict[tuple[float, float], list[nn.Parameter]] = {}
    for weights in modules.parameters():
        if weights.requires_grad:
            rate = plan.learning_rate if weights in old else fresh_rate
            groups.setdefault((rate, plan.weight_decay * (weights.ndim > 1)), []).append(weights)
    described = [{"params": each, "lr": rate, "weight_decay": decay} for (rate, decay), each in groups.items()]
    if plan.optimiser == "sgd":
        return torch.optim.SGD(described, momentum=0.9, nesterov=True)
    return torch.optim.AdamW(described, fused=True)
