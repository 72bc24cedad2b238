"""The rows that a network trains on, and their views: "clean", "weak", "strong", "part 0" and "part 1".

A word after "weak" or "strong", as in "weak again", asks for another draw.
"""

from collections.abc import Mapping
from typing import Any, ClassVar

import numpy as np
import torch
from torch import Tensor

from fewlabel.augment.choice import Medium, perturbation
from fewlabel.core.arrays import Floats, Integers
from fewlabel.core.devices import best_device
from fewlabel.neural.options import Options

Batch = Tensor | list[str]


class Items:
    medium: ClassVar[Medium]
    lengths: Integers | None = None

    def __init__(self, values: Any, options: Options, known: Mapping[str, Any]) -> None:
        """`known` holds settings for the perturbations."""
        self.values, self.device = values, best_device()
        chains = {"weak": options.weak, "strong": options.strong}
        self.perturbations = {view: perturbation(chain, self.medium, values, known) for view, chain in chains.items()}

    def __len__(self) -> int:
        return len(self.values)

    def clean(self, rows: Integers) -> Batch:
        return self._ready(self._take(rows), None)

    def view(self, rows: Integers, view: str, places: Floats, rng: np.random.Generator) -> Batch:
        """`places` are the same in all views of a batch, and say which stretch of a long text is seen."""
        kind, _, detail = view.partition(" ")
        batch = self._take(rows)
        if kind in self.perturbations:
            batch = self.perturbations[kind](batch, rng)
        batch = self._ready(batch, places)
        return self._part(batch, int(detail)) if kind == "part" else batch

    def _take(self, rows: Integers) -> Any:
        return self.values[rows]

    def _ready(self, batch: Any, places: Floats | None) -> Batch:
        return batch

    def _part(self, batch: Any, half: int) -> Batch:
        raise NotImplementedError


class Vectors(Items):
    medium = "vectors"

    def _ready(self, batch: Floats, places: Floats | None) -> Tensor:
        return torch.as_tensor(batch, dtype=torch.float32, device=self.device)

    def _part(self, batch: Tensor, half: int) -> Tensor:
        """Every other column: the first principal axes must not all be in one half."""
        return batch * (torch.arange(batch.shape[1], device=self.device) % 2 == half)


class Pictures(Items):
    """Held as images x height x width x 3 bytes."""

    medium = "images"

    def _take(self, rows: Integers) -> Tensor:
        return as_pixels(self.values[rows], self.device)

    def _part(self, batch: Tensor, half: int) -> Tensor:
        lower = torch.arange(batch.shape[2], device=self.device) >= batch.shape[2] // 2
        return torch.where((lower == half)[:, None], batch, 0.5)


class Texts(Items):
    medium = "texts"

    def __init__(self, values: list[str], options: Options, known: Mapping[str, Any]) -> None:
        super().__init__(values, options, known)
        self.max_words = options.max_words
        self.lengths = np.array([len(self._stretch(text, 0)) for text in values])

    def _take(self, rows: Integers) -> list[str]:
        return [self.values[row] for row in rows]

    def _ready(self, batch: list[str], places: Floats | None) -> list[str]:
        return batch if places is None else list(map(self._stretch, batch, places))

    def _stretch(self, text: str, place: float) -> str:
        words = text.split()
        start = int(place * max(len(words) - self.max_words + 1, 0))
        return " ".join(words[start : start + self.max_words])

    def _part(self, batch: list[str], half: int) -> list[str]:
        split = [text.split() for text in batch]
        return [" ".join(words[len(words) // 2 :] if half else words[: (len(words) + 1) // 2]) for words in split]


def as_pixels(squares: np.ndarray, device: torch.device) -> Tensor:
    """Images x 3 x height x width from 0 to 1, with the channels last in memory, where convolutions are quickest."""
    return torch.from_numpy(squares).to(device).permute(0, 3, 1, 2) / 255
