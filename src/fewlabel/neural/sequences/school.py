"""The two directions' models and their data. A method is a few stages of training and decoding in here."""

import math
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

import numpy as np
from torch import Tensor, nn

from fewlabel.core.arrays import sample_rows
from fewlabel.core.devices import best_device, seed_torch
from fewlabel.core.errors import InputError
from fewlabel.neural.journal import Journal
from fewlabel.neural.loop import Plan, Term, train
from fewlabel.neural.sequences.options import SequenceOptions
from fewlabel.neural.sequences.spelling import Ids, Side, Spelling
from fewlabel.neural.sequences.transducer import Transducer
from fewlabel.neural.step import Run, Step, Stream

Direction = Literal["forward", "reverse"]
Pair = tuple[str, str]  # a source and its target, whichever direction learns from it

SMOOTHING = 0.1
READS: dict[Direction, Side] = {"forward": "source", "reverse": "target"}


@dataclass(frozen=True)
class Exercise:
    """A loss on batches of these rows."""

    name: str
    rows: Sequence[Any]  # pairs or texts
    loss: Callable[[Step, list[Any], np.random.Generator], Tensor]
    weight: float = 1.0
    size: float = 1.0  # in batches


@dataclass
class School:
    pairs: list[Pair]
    unpaired: dict[Side, list[str]]
    spelling: Spelling
    options: SequenceOptions
    seed: int
    stretches: dict[Direction, float]
    checkpoints: Path | None = None
    deadline: float = math.inf
    journal: Journal = field(default_factory=Journal)
    _models: dict[Direction, Transducer] = field(default_factory=dict)
    _stages: int = 0
    _share_left: float = 1.0

    def model(self, direction: Direction) -> Transducer:
        if direction not in self._models:
            seed_torch(2 * self.seed + len(self._models), best_device())
            prompt = self.options.prompt if direction == "forward" else self.options.reverse_prompt
            self._models[direction] = Transducer(
                self.spelling, READS[direction], prompt, self.stretches[direction], self.options.dropout
            )
        return self._models[direction]

    def require(self, method: str, *sides: Side) -> None:
        if not any(self.unpaired[side] for side in sides):
            wanted = " or ".join(f"{side}s (--{side}s)" for side in sides)
            raise InputError(f"{method} needs unpaired {wanted}; give some, or use the method auto.")

    def likelihood(
        self, direction: Direction, pairs: Sequence[Pair], name: str = "pairs", noise: float = 0.0, dropout: bool = True
    ) -> Exercise:
        """Cross-entropy a token. `noise` is the share of input tokens that are dropped or blanked."""
        model = self.model(direction)

        def loss(step: Step, batch: list[Pair], rng: np.random.Generator) -> Tensor:
            given, wanted = zip(*(pair if direction == "forward" else pair[::-1] for pair in batch), strict=True)
            inputs = [noised(ids, noise, self.spelling.unknown, rng) for ids in model.inputs(given)]
            return token_loss(model.train(dropout), inputs, model.outputs(wanted))

        return Exercise(f"{direction} {name}", pairs, loss)

    def made_pairs(self, direction: Direction, share: float, sampling: float = 0.0) -> list[Pair]:
        """Unpaired texts and what the model writes for them: no more than a stage of that share can train on."""
        texts, rng = self.unpaired[READS[direction]], np.random.default_rng([self.seed, self._stages])
        most = math.ceil(share * self.options.steps) * self.options.batch_size
        texts = [texts[row] for row in sample_rows(len(texts), most, rng)]
        written, unfinished = self.model(direction).write_all(texts, sampling=sampling, seed=int(rng.integers(2**62)))
        left_out = set(unfinished)
        pairs = [pair for row, pair in enumerate(zip(texts, written, strict=True)) if pair[1] and row not in left_out]
        return pairs if direction == "forward" else [(source, target) for target, source in pairs]

    def train(self, share: float, directions: Sequence[Direction], *exercises: Exercise, rate: float = 1.0) -> None:
        """One stage, which takes that share of the steps and of the time, at `rate` times the learning rate."""
        self._stages += 1
        options, models = self.options, {f"{direction} model": self.model(direction) for direction in directions}
        streams = {
            each.name: Stream(
                np.arange(len(each.rows)),
                max(round(each.size * options.batch_size), 1),
                np.array([len("".join(row)) for row in each.rows]),
            )
            for each in exercises
        }
        run = Run(
            None, nn.ModuleDict(models), streams, math.ceil(share * options.steps), 100 * self.seed + self._stages
        )
        plan = Plan(
            f"stage {self._stages}",
            [_term(each) for each in exercises],
            rate * options.learning_rate,
            options.weight_decay,
            pretrained=[model for model in models.values() if model.pretrained],
            clip=True,
            seconds=max(self.deadline - time.monotonic(), 1e-3) * share / max(self._share_left, share),
            checkpoint=self.checkpoints and self.checkpoints / f"stage-{self._stages}.pt",
            journal=self.journal,
        )
        self._share_left -= share
        train(run, plan)

    def fit(self, direction: Direction, share: float, pairs: Sequence[Pair] | None = None, **how: Any) -> None:
        """A stage of plain likelihood, by default on the real pairs."""
        rate = how.pop("rate", 1.0)
        self.train(share, [direction], self.likelihood(direction, pairs or self.pairs, **how), rate=rate)


def _term(exercise: Exercise) -> Term:
    def loss(step: Step) -> Tensor:
        batch = [exercise.rows[row] for row in step.rows(exercise.name)]
        return step.once(exercise.name, lambda rng: exercise.loss(step, batch, rng))

    return Term(exercise.name, loss, exercise.weight)


def token_loss(model: Transducer, inputs: Sequence[Ids], outputs: Sequence[Ids]) -> Tensor:
    padded = model.padded(outputs)
    wanted = padded.ids.masked_fill(~padded.present, -100).flatten()
    return nn.functional.cross_entropy(model.logits(inputs, padded).flatten(0, 1), wanted, label_smoothing=SMOOTHING)


def noised(ids: Ids, noise: float, blank: int, rng: np.random.Generator) -> Ids:
    """The closing token stays."""
    if not noise:
        return ids
    draws = rng.random(len(ids) - 1)
    return [
        *(blank if draw < noise else id_ for id_, draw in zip(ids, draws, strict=False) if draw >= noise / 2),
        ids[-1],
    ]
