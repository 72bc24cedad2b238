"""Methods that shape the distances between features, which are taken at length 1."""

from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from fewlabel.neural.loop import Term
from fewlabel.neural.passes import output
from fewlabel.neural.recipe import Lesson, Recipe
from fewlabel.neural.step import Step


def pairwise(features: Tensor) -> Tensor:
    directions = functional.normalize(features)
    return (2 - 2 * directions @ directions.T).clamp(min=1e-6).sqrt()


def contrastive(margin: float = 1.0, pairs: str = "both") -> Recipe:
    """y d + (1 - y) max(0, margin - d). Like pairs are rare, so they and the unlike ones are averaged apart."""

    def loss(distances: Tensor, like: Tensor, unlike: Tensor) -> Tensor:
        return distances[like].mean() + (margin - distances[unlike]).relu().sum() / unlike.sum().clamp(min=1)

    return _on_pairs(loss, pairs)


def triplet(margin: float = 0.5, pairs: str = "both") -> Recipe:
    """max(0, margin + d(anchor, positive) - d(anchor, negative)), over every triplet in the batch."""

    def loss(distances: Tensor, like: Tensor, unlike: Tensor) -> Tensor:
        anchors, positives = like.nonzero(as_tuple=True)
        excess = (margin + distances[anchors, positives, None] - distances[anchors]).relu()
        return (excess * unlike[anchors]).sum() / unlike[anchors].sum().clamp(min=1)

    return _on_pairs(loss, pairs)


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
