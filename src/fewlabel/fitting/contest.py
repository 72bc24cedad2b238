"""When the frozen model is unsure of the pool, its vectors may hold the wrong thing, such as a question's topic
and not its type. A student would inherit that. So the encoder, tuned on the labels alone, may contest it first.
"""

from dataclasses import dataclass, replace

import numpy as np

from fewlabel.core.arrays import UNLABELLED, Floats, Integers, Mask
from fewlabel.encode.hub import Checkpoint
from fewlabel.fitting.preparing import Prepared
from fewlabel.learn.study import calibrating_factor
from fewlabel.neural.course import Course
from fewlabel.neural.network import Network
from fewlabel.neural.recipe import Lesson
from fewlabel.neural.recipes.distances import by_cosines

SURE = 0.8  # the frozen model's mean confidence
FOLDS = 3
FEWEST_TESTED, ENOUGH_TESTED = 20, 200
STEPS, EPOCHS = 20, 4
BATCH_FACTOR, RATE_FACTOR = 4, 2  # on the usual ones: a batch must hold pairs of one class, and the run is short


@dataclass(frozen=True)
class Winner:
    network: Network
    reason: str


def is_due(prepared: Prepared, guesses: Floats) -> bool:
    lesson = prepared.lesson
    return (
        prepared.blueprint.medium == "texts"
        and isinstance(prepared.blueprint.source, Checkpoint)
        and len(lesson.labelled) - lesson.classes >= FEWEST_TESTED
        and guesses[lesson.unlabelled].max(axis=1).mean() < SURE
    )


def hold(course: Course, prepared: Prepared) -> Winner | None:
    """The tuned encoder, if it is clearly right more often than the frozen model on labels that neither saw."""
    lesson, material = prepared.lesson, prepared.material
    tested, ours, theirs = folds(lesson.codes, course.seed), [], []
    for done, fold in enumerate(tested):
        network = _tuned(course, replace(lesson, codes=_without(lesson.codes, fold)), len(tested) - 1 - done)
        ours.append(network.linear_head().scores(network.features(lesson.items, fold)))
        frozen = replace(material, codes=_without(material.codes, prepared.rows[fold])).refit("auto", {}, course.seed)
        theirs.append(frozen.probabilities(material.source.vectors[prepared.rows[fold]]))
    truth, logits = lesson.codes[np.concatenate(tested)], np.vstack(ours)
    right, rivals_right = logits.argmax(axis=1) == truth, np.vstack(theirs).argmax(axis=1) == truth
    if not leads_clearly(right, rivals_right):
        return None
    network = _tuned(course, lesson, None)
    network.scale_logits(calibrating_factor(logits, truth, np.ones(len(truth)), 1.0))
    score = f"{right.sum():,} of {len(truth):,} held-out labels right, and the frozen model {rivals_right.sum():,}"
    return Winner(network, f"it gets {score}")


def folds(codes: Integers, seed: int) -> list[Integers]:
    """Thirds of each class's labelled rows, but for one that always stays; with many labels, fewer than three."""
    rows = np.random.default_rng(seed).permutation(np.flatnonzero(codes != UNLABELLED))
    rows = rows[np.argsort(codes[rows], kind="stable")]
    rows = np.delete(rows, np.unique(codes[rows], return_index=True)[1])
    return [rows[start::FOLDS] for start in range(FOLDS) if start * len(rows) < FOLDS * ENOUGH_TESTED]


def leads_clearly(right: Mask, rivals_right: Mask) -> bool:
    """By more than a standard error, as McNemar's test has it."""
    return bool(right.sum() - rivals_right.sum() > np.sqrt((right != rivals_right).sum()))


def _without(codes: Integers, rows: Integers) -> Integers:
    hidden = codes.copy()
    hidden[rows] = UNLABELLED
    return hidden


def _tuned(course: Course, lesson: Lesson, folds_left: int | None) -> Network:
    """While folds are being tried, time is kept for the student too."""
    usual = course.options
    batch = BATCH_FACTOR * usual.batch_size
    steps = min(max(STEPS, EPOCHS * len(lesson.labelled) // batch), usual.steps)
    options = replace(usual, steps=steps, batch_size=batch, learning_rate=RATE_FACTOR * usual.learning_rate)
    later = 0 if folds_left is None else folds_left + usual.steps / steps
    network = course.fit(by_cosines(), lesson, later, options).network
    course.fit_head(network, lesson)
    return network
