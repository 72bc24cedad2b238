"""A classifier: a body that gives features, and a linear head on them."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from fewlabel.core.arrays import Floats, Integers, spread
from fewlabel.core.devices import best_device, mixed_precision
from fewlabel.core.targets import Targets
from fewlabel.learn.heads import Linear
from fewlabel.learn.linear import logistic
from fewlabel.neural.items import Batch, Items

Perturb = Callable[[Tensor], Tensor]

BATCH_NORMS = (nn.BatchNorm1d, nn.BatchNorm2d, nn.BatchNorm3d)
BATCH_NUMBERS = 500_000  # of input, in one pass without gradients
STATISTICS_ROWS = 1024


class Output(NamedTuple):
    features: Tensor
    logits: Tensor


class Pretrained(nn.Module):
    """A body that knows much already: it learns slowly, and keeps the statistics of its batch normalisation."""

    def fixed_weights(self) -> list[nn.Parameter]:
        """Those that are never trained, and so need not be stored."""
        return []


class Network(nn.Module):
    centre: Tensor
    gain: Tensor

    def __init__(self, body: nn.Module, width: int, classes: int, dropout: float, mixed: bool) -> None:
        super().__init__()
        self.body, self.dropout, self.head = body, nn.Dropout(dropout), nn.Linear(width, classes)
        self.register_buffer("centre", torch.zeros(width))
        self.register_buffer("gain", torch.ones(()))
        self.width, self.mixed, self.pretrained = width, mixed, isinstance(body, Pretrained)
        self.norms = [module for module in body.modules() if isinstance(module, BATCH_NORMS)]

    def forward(self, batch: Batch, perturb: Perturb | None = None) -> Output:
        """`perturb` acts where the input first is numbers: pixels, vectors or token embeddings."""
        with mixed_precision(self.gain.device, self.mixed):
            if perturb is None:
                features = self.body(batch)
            elif isinstance(batch, Tensor):
                features = self.body(perturb(batch))
            else:
                features = self.body(batch, perturb) if self.pretrained else perturb(self.body(batch))
        return self.from_features((features.flatten(1).float() - self.centre) * self.gain)

    def from_features(self, features: Tensor) -> Output:
        return Output(features, self.head(self.dropout(features)))

    def uncentred(self, features: Tensor) -> Tensor:
        return features / self.gain + self.centre

    def set_mode(self, dropout: bool) -> "Network":
        """For a pass of a training step. These normalise by their own batch, with dropout or without."""
        if self.training != dropout or self.body.training != dropout:
            self.train(dropout)
        for norm in self.norms:
            norm.train(not self.pretrained)
        return self

    @torch.no_grad()
    def settle(self, items: Items, rows: Integers) -> None:
        """Take batch normalisation's statistics from clean rows: those of strong views would not suit new items."""
        if self.norms and not self.pretrained:
            self.set_mode(dropout=False)
            some = np.random.default_rng(0).permutation(rows)[:STATISTICS_ROWS]
            for count, part in enumerate(np.array_split(some, -(-len(some) // 256)), 1):
                for norm in self.norms:
                    norm.momentum = 1 / count
                self(items.clean(part))
        self.eval()

    def features(self, items: Items, rows: Integers) -> Floats:
        """The body's, of whole clean items."""
        return features_of(self.body, items.clean, rows, self.mixed)

    def prime(self, features: Floats, targets: Targets) -> None:
        """Start from the best linear head, so that a random one's gradients do not spoil a pretrained body."""
        linear = logistic(features, targets, penalty=0.01 * max(len(features) / 100, 1))
        gain = self.width**0.5 / spread(features)
        values = {
            "centre": linear.centre,
            "gain": gain,
            "head.weight": linear.weights.T / gain,
            "head.bias": linear.bias,
        }
        self.load_state_dict({name: torch.tensor(value) for name, value in values.items()}, strict=False)

    def scale_logits(self, factor: float) -> None:
        for weights in self.head.parameters():
            weights.data *= factor

    def linear_head(self) -> Linear:
        """The head in NumPy, on the body's features."""
        return Linear(as_array(self.centre), as_array(self.head.weight.T * self.gain), as_array(self.head.bias))


@torch.no_grad()
def features_of(body: nn.Module, batch_of: Callable[[Integers], Batch], rows: Integers, mixed: bool) -> Floats:
    body.eval()
    first = batch_of(rows[:1])
    size = max(BATCH_NUMBERS // first.numel(), 8) if isinstance(first, Tensor) else 1024
    embed = getattr(body, "embed", body) if isinstance(body, Pretrained) else body
    with mixed_precision(best_device(), mixed):
        pieces = [embed(batch_of(rows[start : start + size])) for start in range(0, len(rows), size)]
    return as_array(torch.cat(pieces).flatten(1).float())


def as_array(values: Tensor) -> Floats:
    return values.detach().cpu().numpy().copy()
