"""Which network to build, and a trained one as a part of an encoder. Neither imports torch until it is used."""

import copy
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from fewlabel.augment.choice import Medium
from fewlabel.core.arrays import Floats
from fewlabel.core.records import storable
from fewlabel.data.images import read_squares
from fewlabel.data.table import Table
from fewlabel.encode.hub import Checkpoint
from fewlabel.encode.parts import Encoded, image_sources, joined_text
from fewlabel.learn.heads import Linear

if TYPE_CHECKING:
    from torch import nn


@storable
@dataclass(frozen=True)
class Blueprint:
    medium: Medium
    source: Any  # a Checkpoint, the name of one of our architectures, or the user's module, which cannot be stored
    size: int = 0  # an image's side, or a vector's width
    layers: int | None = None
    prompt: str = ""

    @property
    def title(self) -> str:
        if isinstance(self.source, Checkpoint):
            return self.source.name + (f" ({self.layers} layers)" if self.layers else "")
        return self.source if isinstance(self.source, str) else type(self.source).__name__

    def build(self, dropout: float = 0.0, trainable: bool = True) -> "nn.Module":
        from fewlabel.neural.architectures import IMAGE_NETWORKS, Perceptron, Projection

        if isinstance(self.source, Checkpoint):
            from fewlabel.neural.pretrained import ImageBody, TextBody

            if self.medium == "images":
                return ImageBody(self.source.folder(), trainable)
            return TextBody(self.source.folder(), self.prompt, [self.layers] if self.layers else [], trainable, dropout)
        if not isinstance(self.source, str):
            return copy.deepcopy(self.source)
        if self.medium == "images":
            return IMAGE_NETWORKS[self.source](dropout)
        return Projection(self.size) if self.source == "linear" else Perceptron(self.size, self.layers or 1, dropout)


@storable
@dataclass(frozen=True)
class TunedPart:
    """A trained body, which encodes raw texts or images as the features that its head expects."""

    columns: list[str]
    blueprint: Blueprint
    weights: dict[str, np.ndarray]  # all but those that training left as the checkpoint has them
    width: int
    views = 1

    @property
    def title(self) -> str:
        return f"{self.blueprint.title}, trained"

    @property
    def chunk_rows(self) -> int:
        return 128 if self.blueprint.size > 64 else 1024

    @cached_property
    def body(self) -> "nn.Module":
        return self.rebuilt(trainable=False)

    def rebuilt(self, trainable: bool) -> "nn.Module":
        import torch

        from fewlabel.core.devices import best_device

        with torch.random.fork_rng([]):
            body = self.blueprint.build(trainable=trainable)
        body.load_state_dict({name: torch.tensor(values) for name, values in self.weights.items()}, strict=False)
        return body.to(best_device()).eval()

    def encode(self, table: Table) -> Encoded:
        from fewlabel.core.devices import best_device
        from fewlabel.neural.items import as_pixels
        from fewlabel.neural.network import features_of

        rows = np.arange(len(table))
        if self.blueprint.medium == "texts":
            texts = joined_text(table, self.columns)
            return features_of(self.body, lambda some: texts.gather(some).to_list(), rows, mixed=False), {}
        squares, problems = read_squares(image_sources(table, self.columns[0]), self.blueprint.size)
        return features_of(self.body, lambda some: as_pixels(squares[some], best_device()), rows, mixed=False), problems


@dataclass(frozen=True)
class OwnNetwork:
    """The user's trained module as a head on vectors. Only pickle could store it."""

    body: Any
    head: Linear

    def __call__(self, vectors: Floats) -> Floats:
        import torch

        from fewlabel.core.devices import best_device
        from fewlabel.neural.network import features_of

        def batch_of(rows: np.ndarray) -> torch.Tensor:
            return torch.tensor(vectors[rows], device=best_device())

        return self.head(features_of(self.body, batch_of, np.arange(len(vectors)), mixed=False))
