"""MixUp (Zhang et al. 2018). Images and vectors are mixed as they are; texts cannot be, so their features are."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from fewlabel.core.targets import Targets
from fewlabel.neural.passes import batch, for_batch, network, output
from fewlabel.neural.recipe import Lesson
from fewlabel.neural.step import Step


class Source(NamedTuple):
    stream: str
    view: str
    targets: Targets  # one for every row of the batch


def mixed(
    step: Step[Lesson], sources: Sequence[Source], mixing: float, name: str = "student"
) -> list[tuple[Tensor, Targets]]:
    """Each row is mixed with a random row of any source, and stays the larger share: Beta(mixing, mixing) folded at ½.

    For each source: the logits of its mixed rows, and their targets, mixed alike.
    """
    mixer, is_text = network(step, name), step.data.items.medium == "texts"
    pieces = [
        output(step, s.stream, s.view, name).features if is_text else batch(step, s.stream, s.view) for s in sources
    ]

    def work(rng: np.random.Generator) -> list[tuple[Tensor, Targets]]:
        values = torch.cat([piece for piece in pieces if isinstance(piece, Tensor)])
        targets = np.concatenate([source.targets.probabilities for source in sources])
        partners, drawn = rng.permutation(len(values)), rng.beta(mixing, mixing, (len(values), 1))
        own = np.maximum(drawn, 1 - drawn)
        values = torch.lerp(values[step.tensor(partners)], values, step.tensor(own).view(-1, *[1] * (values.ndim - 1)))
        targets = own * targets + (1 - own) * targets[partners]
        mixer.set_mode(dropout=True)
        logits = (mixer.from_features(values) if is_text else mixer(values)).logits
        ends = np.cumsum([len(piece) for piece in pieces])
        return [(logits[a:b], for_batch(targets[a:b])) for a, b in zip([0, *ends], ends, strict=False)]

    return step.once(("mixed", name, *(source[:2] for source in sources)), work)
