"""Training one classifier by a recipe: any adaptation first, then its teachers, then the student."""

import math
import time
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import nn

from fewlabel.core.arrays import Floats, one_hot, sample_rows
from fewlabel.core.devices import best_device, seed_torch
from fewlabel.core.errors import InputError
from fewlabel.core.messages import first_line
from fewlabel.core.targets import Targets
from fewlabel.neural.averaging import copy_of, following
from fewlabel.neural.blueprint import Blueprint
from fewlabel.neural.journal import Journal
from fewlabel.neural.loop import Plan, Term, train
from fewlabel.neural.network import Network, features_of
from fewlabel.neural.options import Options
from fewlabel.neural.passes import supervised_loss
from fewlabel.neural.recipe import Lesson, Recipe, Workshop
from fewlabel.neural.step import Run, Stream

PRIMING_ROWS, PRIMING_ROWS_A_CLASS = 256, 24


@dataclass(frozen=True)
class Trained:
    network: Network
    memory: dict[str, np.ndarray]


@dataclass
class Course:
    name: str
    blueprint: Blueprint
    options: Options
    seed: int
    checkpoints: Path | None  # a folder for this very run
    deadline: float = math.inf
    journal: Journal = field(default_factory=Journal)
    _adapted: dict[str, Any] | None = None
    _stages: int = 0
    _built: int = 0

    def fit(self, recipe: Recipe, lesson: Lesson, later: float = 0, options: Options | None = None) -> Trained:
        """`later` is how many more runs of this length must fit in the time budget. `options` are for this run."""
        options = options or self.options
        if isinstance(recipe.teacher, Recipe):
            teacher = self.fit(recipe.teacher, lesson, later + 1).network
            lesson = replace(lesson, guesses=probabilities(teacher, lesson, lesson.pool))
        elif self.options.mlm_steps and self._adapted is None:
            self._adapted = self._adapt(lesson, (later + 1) * options.steps / options.mlm_steps)
        return self.carry_on(self._network(lesson), recipe, lesson, options, later)

    def carry_on(self, student: Network, recipe: Recipe, lesson: Lesson, options: Options, later: float = 0) -> Trained:
        makers, after, answer = dict(recipe.modules), list(recipe.after), recipe.answer
        if options.average:
            makers["average"] = copy_of(answer)
            after.append(following("average", answer, options.average))
            answer = "average"
        built: dict[str, Any] = {"student": student}
        for name, make in makers.items():
            built[name] = make(Workshop(lesson, built, lambda: self._network(lesson)))
        extra = [replace(term, weight=term.weight * options.unlabelled_weight) for term in recipe.extra]
        terms = [*(recipe.labelled or [Term("labelled", supervised_loss)]), *extra]
        old = [each.body for each in built.values() if isinstance(each, Network) and each.pretrained]
        run = self._run(lesson, built, options)
        plan = self._plan(self.name, terms, old, options, later)
        train(run, replace(plan, schedule=recipe.schedule, before=recipe.before, after=after))
        built[answer].settle(lesson.items, lesson.pool if extra else lesson.labelled)
        if built[answer] is not student:  # an average cannot be trained further, but the student can take its place
            student.load_state_dict(built[answer].state_dict())
        return Trained(student.eval(), run.memory)

    def _body(self) -> nn.Module:
        seed_torch(int(np.random.default_rng([self.seed, self._built]).integers(2**62)), best_device())
        self._built += 1
        body = self.blueprint.build(self.options.dropout).to(best_device())
        if self._adapted:
            body.load_state_dict(self._adapted)
        return body

    def _network(self, lesson: Lesson) -> Network:
        body, mixed = self._body(), self.blueprint.medium != "vectors"
        try:
            width = features_of(body, lesson.items.clean, lesson.pool[:2], mixed).shape[1]
        except (RuntimeError, TypeError, AttributeError, IndexError) as error:
            reason = first_line(error)
            raise InputError(
                f"{self.blueprint.title} does not turn these {self.blueprint.medium} into features ({reason})."
            ) from error
        network = Network(body, width, lesson.classes, self.options.dropout, mixed).to(best_device())
        if network.pretrained:
            self.fit_head(network, lesson)
        return network

    def fit_head(self, network: Network, lesson: Lesson) -> None:
        """To a sample of the labels, and of any teacher's guesses."""
        rng, most = np.random.default_rng(self.seed), max(PRIMING_ROWS, PRIMING_ROWS_A_CLASS * lesson.classes)
        rows = lesson.labelled[sample_rows(len(lesson.labelled), most, rng)]
        wanted = one_hot(lesson.codes[rows], lesson.classes)
        if lesson.guesses is not None:
            others = lesson.unlabelled[sample_rows(len(lesson.unlabelled), most, rng)]
            rows, wanted = np.append(rows, others), np.vstack([wanted, lesson.guesses[others]])
        network.prime(network.features(lesson.items, rows), Targets.from_guesses(np.arange(len(rows)), wanted))

    def _adapt(self, lesson: Lesson, later: float) -> dict[str, torch.Tensor]:
        from fewlabel.neural.masked_words import Filler, masked_word_loss
        from fewlabel.neural.pretrained import TextBody

        body = self._body()
        if not isinstance(body, TextBody) or body.reader.mask_token is None:
            raise InputError("mlm_steps needs a text encoder with a mask token, and --finetune; leave it out.")
        options = replace(self.options, steps=self.options.mlm_steps)
        run = self._run(lesson, {"filler": Filler(self.blueprint.source.folder(), body)}, options)
        train(run, self._plan("masked words", [Term("masked words", masked_word_loss)], [body], options, later))
        return body.state_dict()

    def _run(self, lesson: Lesson, modules: dict[str, Any], options: Options) -> Run[Lesson]:
        few = options.batch_size
        many = max(round(few * options.unlabelled_ratio), 1)
        rows = {"labelled": (lesson.labelled, few), "unlabelled": (lesson.unlabelled, many), "all": (lesson.pool, many)}
        streams = {name: Stream(*each, lesson.items.lengths) for name, each in rows.items()}
        self._stages += 1
        return Run(lesson, nn.ModuleDict(modules), streams, options.steps, self.seed * 100 + self._stages)

    def _plan(
        self, name: str, terms: Sequence[Term], pretrained: Sequence[nn.Module], options: Options, later: float
    ) -> Plan:
        return Plan(
            name if self._stages == 1 else f"{name}, stage {self._stages}",
            terms,
            options.learning_rate,
            options.weight_decay,
            options.optimiser,
            pretrained=pretrained,
            clip=bool(pretrained),
            seconds=max(self.deadline - time.monotonic(), 1e-3) / (1 + later),
            checkpoint=self.checkpoints and self.checkpoints / f"stage-{self._stages}.pt",
            journal=self.journal,
        )


def probabilities(network: Network, lesson: Lesson, rows: np.ndarray) -> Floats:
    return network.linear_head()(network.features(lesson.items, rows))
