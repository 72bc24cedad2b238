"""A step's forward passes, each run on demand and once, and the targets and losses that are made of them."""

from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from fewlabel.core.arrays import Floats, Integers, one_hot
from fewlabel.core.targets import Targets
from fewlabel.neural.items import Batch
from fewlabel.neural.network import Network, Output, as_array
from fewlabel.neural.recipe import Lesson
from fewlabel.neural.step import Step

Distance = Callable[[Tensor, Tensor], Tensor]
"""From logits and target probabilities to a loss a row."""

MASK_RATE = "mask rate"  # the share of a batch that counts


def cross_entropy(logits: Tensor, targets: Tensor) -> Tensor:
    return -(targets * logits.log_softmax(dim=1)).sum(dim=1)


def divergence(logits: Tensor, targets: Tensor) -> Tensor:
    """KL(targets, prediction)."""
    return functional.kl_div(logits.log_softmax(dim=1), targets, reduction="none").sum(dim=1)


def squared_error(logits: Tensor, targets: Tensor) -> Tensor:
    """The papers average over their ten classes. A tenth of the sum is that, and keeps its size with any number."""
    return (logits.softmax(dim=1) - targets).square().sum(dim=1) / 10


def network(step: Step[Lesson], name: str = "student") -> Network:
    found = step.modules[name]
    assert isinstance(found, Network)
    return found


def batch(step: Step[Lesson], stream: str, view: str) -> Batch:
    rows = step.rows(stream)
    places = step.once(("places", stream), lambda rng: rng.random(len(rows)))
    return step.once(("batch", stream, view), lambda rng: step.data.items.view(rows, view, places, rng))


def output(step: Step[Lesson], stream: str, view: str = "weak", name: str = "student") -> Output:
    """The pass that learns: with dropout, and with a gradient."""
    inputs = batch(step, stream, view)
    return step.once(("output", stream, view, name), lambda _: network(step, name).set_mode(dropout=True)(inputs))


def glance(step: Step[Lesson], stream: str, view: str, name: str = "student", dropout: bool = False) -> Output:
    """A pass with no gradient."""
    inputs = batch(step, stream, view)
    with torch.no_grad():
        return step.once(
            ("glance", stream, view, name, dropout), lambda _: network(step, name).set_mode(dropout)(inputs)
        )


def for_batch(probabilities: Floats) -> Targets:
    """In a step, the targets' rows are positions in the batch."""
    return Targets.from_guesses(np.arange(len(probabilities)), probabilities)


def guessed(outputs: Output) -> Targets:
    return for_batch(as_array(outputs.logits.softmax(dim=1)))


def predicted(step: Step[Lesson], stream: str, view: str, name: str = "student", dropout: bool = False) -> Targets:
    return guessed(glance(step, stream, view, name, dropout))


def labels(step: Step[Lesson], stream: str = "labelled") -> Targets:
    return for_batch(one_hot(step.data.codes[step.rows(stream)], step.data.classes))


def taught(step: Step[Lesson], stream: str) -> Targets:
    assert step.data.guesses is not None
    return for_batch(step.data.guesses[step.rows(stream)])


def match(step: Step[Lesson], logits: Tensor, targets: Targets, distance: Distance = cross_entropy) -> Tensor:
    """The weighted distance from the targets, averaged over the whole batch: a row without one counts as 0."""
    losses = distance(logits[step.tensor(targets.rows)], step.tensor(targets.probabilities))
    return (losses * step.tensor(targets.weights)).sum() / len(logits)


def masked_match(step: Step[Lesson], logits: Tensor, targets: Targets, distance: Distance = cross_entropy) -> Tensor:
    """As `match`, for targets that a threshold has thinned out. How many are left is logged."""
    step.note(MASK_RATE, targets.weights.sum() / len(logits))
    return match(step, logits, targets, distance)


def supervised_loss(step: Step[Lesson], name: str = "student") -> Tensor:
    return match(step, output(step, "labelled", "weak", name).logits, labels(step))


def imbalance(step: Step[Lesson], logits: Tensor) -> Tensor:
    """KL(the labels' class shares, the batch's mean prediction)."""
    return divergence((logits.softmax(dim=1).mean(dim=0) + 1e-8).log()[None], step.tensor(step.data.shares)[None])[0]


def survey(step: Step[Lesson], rows: Integers, name: str = "student") -> tuple[Floats, Floats]:
    """Features and probabilities of many clean rows, the same in every process."""
    surveyor = network(step, name)
    surveyor.settle(step.data.items, step.data.pool)
    features = step.everywhere(surveyor.features(step.data.items, rows)[None])[0]
    return features, surveyor.linear_head()(features)
