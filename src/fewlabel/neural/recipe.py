"""What a step method is given, and what it consists of."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
from torch import nn

from fewlabel.core.arrays import UNLABELLED, Floats, Integers
from fewlabel.neural.items import Items
from fewlabel.neural.loop import Hook, Term
from fewlabel.neural.network import Network
from fewlabel.neural.schedules import Schedule


@dataclass(frozen=True)
class Lesson:
    items: Items  # the pool's rows, then any that belong to related tasks alone
    codes: Integers  # of the pool's rows
    classes: int
    related: Sequence[Integers] = ()  # each related task's codes, for every item
    guesses: Floats | None = None  # a teacher's probabilities for the pool's rows

    @cached_property
    def pool(self) -> Integers:
        return np.arange(len(self.codes))

    @cached_property
    def labelled(self) -> Integers:
        return np.flatnonzero(self.codes != UNLABELLED)

    @cached_property
    def shares(self) -> Floats:
        """Each class's, among the labels."""
        return np.bincount(self.codes[self.labelled], minlength=self.classes) / len(self.labelled)

    @cached_property
    def unlabelled(self) -> Integers:
        """If every row has a label, all serve as unlabelled ones too."""
        return self.pool if len(self.labelled) == len(self.codes) else np.flatnonzero(self.codes == UNLABELLED)


@dataclass(frozen=True)
class Workshop:
    """What a recipe builds its further modules from."""

    lesson: Lesson
    built: Mapping[str, Any]  # "student", and the recipe's earlier modules
    another: Callable[[], Network]  # like the student, but with random weights of its own


@dataclass(frozen=True)
class Outside:
    """A teacher that is trained already: a model or its path, or by default the frozen `auto`."""

    model: Any = None


@dataclass(frozen=True)
class Recipe:
    """With no arguments, training on the labels alone."""

    extra: Sequence[Term] = ()  # scaled by `unlabelled_weight`
    labelled: Sequence[Term] | None = None  # in place of cross-entropy on the weak view
    modules: Mapping[str, Callable[[Workshop], nn.Module]] = field(default_factory=dict)
    before: Sequence[Hook] = ()
    after: Sequence[Hook] = ()
    schedule: Schedule | None = None
    teacher: "Recipe | Outside | None" = None  # its guesses are in the lesson
    answer: str = "student"  # the network that is kept
    network: str | None = None  # if the method needs a certain one
