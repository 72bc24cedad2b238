"""What a method leaves behind: a small, storable function from vectors to class probabilities."""

from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np

from fewlabel.core.arrays import Floats, Integers, one_hot, softmax
from fewlabel.core.graph import closeness, links, neighbours
from fewlabel.core.records import storable
from fewlabel.core.space import Space, View


class Head(Protocol):
    def __call__(self, vectors: Floats) -> Floats: ...


@storable
@dataclass(frozen=True)
class Constant:
    probabilities: Floats

    def __call__(self, vectors: Floats) -> Floats:
        return np.tile(self.probabilities, (len(vectors), 1))


@storable
@dataclass(frozen=True)
class Linear:
    centre: Floats
    weights: Floats
    bias: Floats

    def scores(self, vectors: Floats) -> Floats:
        return (vectors - self.centre) @ self.weights + self.bias

    def __call__(self, vectors: Floats) -> Floats:
        return softmax(self.scores(vectors).astype(np.float64))


@storable
@dataclass(frozen=True)
class Mixture:
    """Probabilities of components, each of which belongs to a class."""

    components: Head
    owners: Integers

    def __call__(self, vectors: Floats) -> Floats:
        return self.components(vectors) @ one_hot(self.owners, int(self.owners.max()) + 1)


@storable
@dataclass(frozen=True)
class Neighbours:
    """The weighted mean of the nearest anchors' probabilities."""

    anchors: Floats
    probabilities: Floats
    count: int

    def __call__(self, vectors: Floats) -> Floats:
        positions, distances = neighbours(vectors, self.anchors, self.count)
        votes = links(positions, closeness(distances), len(self.anchors)) @ self.probabilities
        return votes / votes.sum(axis=1, keepdims=True)


@storable
@dataclass(frozen=True)
class Product:
    """Heads on groups of columns, multiplied as independent witnesses are."""

    views: list[Integers]
    heads: list[Head]

    def __call__(self, vectors: Floats) -> Floats:
        opinions = [head(vectors[:, view]) for view, head in zip(self.views, self.heads, strict=True)]
        return softmax(np.log(np.maximum(opinions, 1e-30)).sum(axis=0))


@storable
@dataclass(frozen=True)
class Perceptron:
    """Hidden layers with ReLU, then a linear one."""

    prepare: Space | View
    layers: list[Linear]

    def __call__(self, vectors: Floats) -> Floats:
        values = self.prepare(vectors)
        for layer in self.layers[:-1]:
            values = np.maximum(layer.scores(values), 0)
        return self.layers[-1](values)


@storable
@dataclass(frozen=True)
class Reader:
    """A head on some of the columns, which are scaled back to the lengths that it was trained on."""

    head: Head
    start: int
    stop: int
    factor: float

    def __call__(self, vectors: Floats) -> Floats:
        return self.head(vectors[:, self.start : self.stop] * np.float32(self.factor))


@storable
@dataclass(frozen=True)
class Blend:
    """The mean of several heads' probabilities."""

    heads: list[Head]

    def __call__(self, vectors: Floats) -> Floats:
        return np.mean([head(vectors) for head in self.heads], axis=0)


@dataclass(frozen=True)
class ScikitLearnClassifier:
    """The user's own estimator. It is not storable: only pickle can save an arbitrary one."""

    estimator: Any

    def __call__(self, vectors: Floats) -> Floats:
        if hasattr(self.estimator, "predict_proba"):
            return self.estimator.predict_proba(vectors)
        if not hasattr(self.estimator, "decision_function"):
            return one_hot(self.estimator.predict(vectors), len(self.estimator.classes_))
        scores = self.estimator.decision_function(vectors)
        return softmax(scores if scores.ndim == 2 else np.column_stack([-scores, scores]))
