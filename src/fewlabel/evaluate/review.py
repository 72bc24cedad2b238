"""What the labels so far say about themselves: the trend, the gaps, and the likely mistakes."""

from dataclasses import replace

import numpy as np

from fewlabel.core.arrays import Integers, keep_labels, nearest, softmax, squared_distances
from fewlabel.learn.study import Study

FEWEST_LABELS = 30
FEWEST_PER_CLASS = 4
LEVEL = 0.03  # of accuracy, as the model itself reckons it, gained since half of the labels
FAR, NEAR = 1.0, 0.6  # squared distances, where the pool's spread is 1
SMALLEST_GAP = 0.02
SUSPECT_ODDS = 20


def trend(study: Study, order: Integers) -> tuple[str, float | None]:
    """Whether more labels still pay, and the share of predictions that the newer half of the labels changed.

    `order` lists the labelled rows, oldest first.
    """
    problem = study.problem
    older = np.zeros(len(problem.codes), bool)
    older[order[: len(order) // 2]] = True
    classes, codes = keep_labels(np.arange(problem.classes), problem.codes, older)
    if len(classes) < 2 or len(order) < max(FEWEST_LABELS, FEWEST_PER_CLASS * problem.classes):
        return "too early", None
    before = classes[Study(replace(problem, codes=codes, name_vectors=None), study.geometry).voted.argmax(axis=1)]
    now = study.probabilities
    gain = (now.max(axis=1) - now[np.arange(len(now)), before]).mean()
    still_finding_classes = len(classes) < problem.classes
    return "improving" if gain >= LEVEL or still_finding_classes else "levelled off", float(
        (before != now.argmax(axis=1)).mean()
    )


def largest_gap(study: Study) -> tuple[int, float] | None:
    """The middle of the densest region with no label near it, and its share of the pool, if that is worth a label."""
    points = study.geometry.for_picking[0]
    step = -(-len(points) // 3000)
    far = np.flatnonzero(nearest(points[::step], points[study.rows])[1] > FAR) * step
    company = (squared_distances(points[far], points[far]) < NEAR).sum(axis=1)
    if len(far) == 0 or company.max() < max(SMALLEST_GAP * len(points) / step, 5):
        return None
    return int(far[company.argmax()]), float(company.max() * step / len(points))


def suspects(study: Study) -> list[tuple[int, int]]:
    """Labelled rows that the other labels clearly put in another class, and that class; the clearest first."""
    probabilities = softmax(study.held_out * study.factor)
    given = study.problem.codes[study.rows]
    odds = probabilities.max(axis=1) / np.maximum(probabilities[np.arange(len(given)), given], 1e-30)
    doubted = np.flatnonzero(
        (odds >= SUSPECT_ODDS) & (probabilities.max(axis=1) > 0.8) & (np.bincount(given)[given] >= 3)
    )
    return [(int(study.rows[at]), int(probabilities[at].argmax())) for at in doubted[np.argsort(-odds[doubted])]]
