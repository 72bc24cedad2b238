"""Judging a trained network with no validation set. The audit's labels are never used: that would bias its interval."""

from collections import defaultdict
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from fewlabel.core.arrays import UNLABELLED, Floats, Integers, Mask, one_hot, sample_rows, softmax
from fewlabel.core.errors import CollapseError
from fewlabel.core.messages import quoted
from fewlabel.core.targets import Targets, most_confident
from fewlabel.fitting.preparing import Prepared
from fewlabel.neural.course import probabilities
from fewlabel.neural.network import Network
from fewlabel.neural.passes import MASK_RATE
from fewlabel.neural.recipe import Lesson

FEWEST_TO_JUDGE = 50  # unlabelled rows
ROWS_CHECKED = 200
ONE_CLASS = 0.99
LEAST_AGREEMENT = 0.9
FEWEST_TO_HOLD_OUT, FEWEST_A_CLASS = 200, 10
FOLDS = 5
FACTORS = np.geomspace(0.05, 5, 49).tolist()  # on the logits


@dataclass(frozen=True)
class Verdict:
    choice: Literal["kept", "blended", "dropped"]
    reason: str

    def __str__(self) -> str:
        done = {
            "kept": "kept alone",
            "blended": "blended with the frozen model",
            "dropped": "dropped for the frozen model",
        }
        return f"{done[self.choice]}, as {self.reason}"


TOO_FEW = Verdict("blended", "it agrees with that where it is sure, and the labels are too few to hold some out")


def check_collapse(network: Network, prepared: Prepared, records: list[dict[str, Any]], seed: int) -> None:
    lesson, material = prepared.lesson, prepared.material
    rows = lesson.unlabelled[sample_rows(len(lesson.unlabelled), ROWS_CHECKED, np.random.default_rng(0))]
    predicted = probabilities(network, lesson, rows)
    if not np.isfinite(predicted).all():
        raise CollapseError("it predicts NaN; lower learning_rate")
    if len(rows) < FEWEST_TO_JUDGE:
        return
    rates = defaultdict(list)
    for record in records:
        for name in record:
            if name.endswith(MASK_RATE) and record["stage"] == records[-1]["stage"]:
                rates[name].append(record[name])
    if any(max(series) == 0 for series in rates.values()):
        raise CollapseError("the mask was empty, so no unlabelled row was used; lower threshold, or take more steps")
    counts = np.bincount(predicted.argmax(axis=1))
    if counts.max() >= ONE_CLASS * len(rows):
        # A pool may really be of one class but for a few rows. The frozen model would then say so too.
        frozen = material.refit("auto", {}, seed)
        theirs = frozen.classes[frozen.probabilities(material.source.vectors[prepared.rows[rows]]).argmax(axis=1)]
        if (theirs == (name := material.classes[counts.argmax()])).mean() < LEAST_AGREEMENT:
            raise CollapseError(f"it calls nearly everything {quoted(name)}; lower unlabelled_weight or learning_rate")


def held_out_fold(codes: Integers, seed: int) -> Mask | None:
    """Every fifth labelled row of each class; None if that would be too few to tell anything."""
    rows = np.random.default_rng(seed).permutation(np.flatnonzero(codes != UNLABELLED))
    if len(rows) < max(FEWEST_TO_HOLD_OUT, FEWEST_A_CLASS * (codes.max() + 1)):
        return None
    fold = np.zeros(len(codes), bool)
    for code in range(codes.max() + 1):
        fold[rows[codes[rows] == code][FOLDS - 1 :: FOLDS]] = True
    return fold


def by_held_out(frozen: Floats, tuned: Floats, codes: Integers) -> Verdict:
    """The blend, unless one model alone has a Brier score that is lower by more than its standard error."""
    truth = one_hot(codes, frozen.shape[1])
    blend = np.square((frozen + tuned) / 2 - truth).sum(axis=1)
    for choice, alone, who in (("dropped", frozen, "that"), ("kept", tuned, "it")):
        lead = blend - np.square(alone - truth).sum(axis=1)
        if lead.mean() > lead.std() / len(lead) ** 0.5:
            return Verdict(choice, f"{who} beats their blend on {len(codes):,} held-out labels")  # type: ignore[arg-type]
    return Verdict("blended", f"neither alone clearly beats the blend on {len(codes):,} held-out labels")


def calibrate(network: Network, lesson: Lesson) -> Verdict | None:
    """Make the network as sure of itself as the frozen model is, or a blend would be the network alone.

    It is dropped if it contradicts that model on the surer half of each class.
    """
    assert lesson.guesses is not None
    rows = lesson.unlabelled[sample_rows(len(lesson.unlabelled), 2 * ROWS_CHECKED, np.random.default_rng(0))]
    logits, theirs = network.linear_head().scores(network.features(lesson.items, rows)), lesson.guesses[rows]
    sure = most_confident(Targets.from_guesses(np.arange(len(rows)), theirs), 0.5).rows
    if (same := (logits[sure].argmax(axis=1) == theirs[sure].argmax(axis=1)).mean()) < LEAST_AGREEMENT:
        return Verdict("dropped", f"it agrees with only {same:.0%} of that model's surest guesses")
    factor = min(FACTORS, key=lambda factor: abs((softmax(factor * logits).max(axis=1) - theirs.max(axis=1)).mean()))
    network.scale_logits(factor)
    return None
