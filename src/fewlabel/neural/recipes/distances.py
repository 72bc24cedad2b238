"""Methods that shape the distances between features, which are taken at length 1."""

from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from fewlabel.neural.loop import Term
from fewlabel.neural.passes import network, output
from fewlabel.neural.recipe import Lesson, Recipe
from fewlabel.neural.step import Step


def pairwise(features: Tensor) -> Tensor:
    directions = functional.normalize(features)
    return (2 - 2 * directions @ directions.T).clamp(min=1e-6).sqrt()


def contrastive(margin: float = 1.0, pairs: str = "both") -> Recipe:
    """y d + (1 - y) max(0, margin - d). Like pairs are rare, so they and the unlike ones are averaged apart."""

    def loss(distances: Tensor, like: Tensor, unlike: Tensor) -> Tensor:
        return _mean(distances, like) + _mean((margin - distances).relu(), unlike)

    return _on_pairs(loss, pairs)


def triplet(margin: float = 0.5, pairs: str = "both") -> Recipe:
    """max(0, margin + d(anchor, positive) - d(anchor, negative)), over every triplet in the batch."""

    def loss(distances: Tensor, like: Tensor, unlike: Tensor) -> Tensor:
        anchors, positives = like.nonzero(as_tuple=True)
        excess = (margin + distances[anchors, positives, None] - distances[anchors]).relu()
        return _mean(excess, unlike[anchors])

    return _on_pairs(loss, pairs)


def by_cosines() -> Recipe:
    """In place of cross-entropy: (cosine - 1)² for rows of one class, and cosine² for others (Tunstall et al. 2022).

    SetFit encodes both rows of each pair anew. Here a batch is encoded once, and all its pairs count.
    """

    def loss(step: Step[Lesson]) -> Tensor:
        directions = functional.normalize(network(step).uncentred(output(step, "labelled").features))
        codes = step.tensor(step.data.codes[step.rows("labelled")])
        same, others = codes[:, None] == codes, ~step.tensor(np.eye(len(codes), dtype=bool))
        errors = (directions @ directions.T - same.float()).square()
        return _mean(errors, same & others) + _mean(errors, ~same)

    return Recipe(labelled=[Term("cosines", loss)])


def _mean(values: Tensor, counted: Tensor) -> Tensor:
    return (values * counted).sum() / counted.sum().clamp(min=1)


def _on_pairs(loss: Callable[[Tensor, Tensor, Tensor], Tensor], pairs: str) -> Recipe:
    """Every row is there twice, weak and strong. Labelled rows are alike by class, others only to themselves."""

    def between(step: Step[Lesson], stream: str, groups: np.ndarray) -> Tensor:
        features = torch.cat([output(step, stream, view).features for view in ("weak", "strong")])
        same = np.equal.outer(twice := np.tile(groups, 2), twice)
        return loss(pairwise(features), step.tensor(same & ~np.eye(len(twice), dtype=bool)), step.tensor(~same))

    terms = {
        "labels": Term("classes", lambda step: between(step, "labelled", step.data.codes[step.rows("labelled")])),
        "views": Term("views", lambda step: between(step, "unlabelled", step.rows("unlabelled"))),
    }
    return Recipe([term for name, term in terms.items() if pairs in (name, "both")])
