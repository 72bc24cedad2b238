"""Whether what fewlabel says about a model is true, on the yardstick's tasks at 8 labels a class.

Calibration is measured on the test rows. Audits of the pool are drawn 500 times for each task and size.
"""

from collections import defaultdict

import numpy as np
from common import yardstick_trials

from fewlabel.core.arrays import keep_labels
from fewlabel.evaluate import review
from fewlabel.evaluate.acceptance import acceptance
from fewlabel.evaluate.accuracy import accuracy_interval, wilson
from fewlabel.evaluate.simulation import Strategy, Task, replay
from fewlabel.learn.problem import Problem
from fewlabel.learn.study import Study

TRIALS, AUDITS, MAX_ERROR = 500, (50, 100, 300), 0.05
UNITS = (1, 2, 3, 4, 6, 8, 12, 16)


def calibration_error(confidence, correct, bins=15):
    return np.abs(np.bincount(np.minimum(confidence * bins, bins - 1).astype(int), confidence - correct)).sum() / len(
        correct
    )


def judged(model, vectors, truth):
    probabilities = model.probabilities(vectors)
    return probabilities.max(axis=1), model.classes[probabilities.argmax(axis=1)] == truth


def audit(confidence, correct, size, rng):
    """Whether the interval held, its width, Wilson's, a broken promise, the share accepted, and if Wilson's held."""
    rows = rng.choice(len(correct), size, replace=False)
    ours, plain = accuracy_interval(correct[rows], confidence[rows], confidence), wilson(correct[rows].mean(), size)
    threshold = acceptance(correct[rows], confidence[rows], confidence, MAX_ERROR).threshold
    accepted = confidence >= (np.inf if threshold is None else threshold)
    broken = accepted.any() and 1 - correct[accepted].mean() > MAX_ERROR
    return (
        ours.low <= correct.mean() <= ours.high,
        ours.high - ours.low,
        plain.high - plain.low,
        broken,
        accepted.mean(),
        plain.low <= correct.mean() <= plain.high,
    )


def verdict(trial, order):
    _, codes = keep_labels(np.arange(trial.truth.max() + 1), trial.truth, np.isin(np.arange(len(trial.pool)), order))
    return review.trend(Study.of(Problem(trial.pool, codes, np.random.default_rng(0))), np.array(order))[0]


errors, audits, gains = {}, defaultdict(list), defaultdict(list)
for name, trials in yardstick_trials().items():
    each = []
    for seed, trial in enumerate(trials):
        task, order, scores, verdicts = Task(trial.pool, trial.truth, trial.test, trial.test_truth), [], {}, {}
        for units, (rows, model) in zip(
            UNITS, replay(task, Strategy(), [n * trial.unit for n in UNITS], seed), strict=True
        ):
            order += np.setdiff1d(rows, order).tolist()
            confidence, correct = judged(model, trial.test, trial.test_truth)
            scores[units], verdicts[units] = correct.mean(), verdict(trial, order)
            if units == 8:
                each.append(calibration_error(confidence, correct))
            if units == 8 and seed == 0:
                on_pool = judged(model, np.delete(trial.pool, rows, axis=0), np.delete(trial.truth, rows))
                rng = np.random.default_rng(0)
                for size in AUDITS:
                    audits[size].append(np.mean([audit(*on_pool, size, rng) for _ in range(TRIALS)], axis=0))
        for units in (2, 4, 6, 8):
            gains[verdicts[units]].append(100 * (scores[2 * units] - scores[units]))
    errors[name] = np.mean(each)
    held = " ".join(f"{audits[size][-1][0]:.3f}" for size in AUDITS)
    print(f"{name:18} calibration error {errors[name]:.3f}; interval held {held}", flush=True)

print(f"mean calibration error {np.mean(list(errors.values())):.3f}")
for size, results in audits.items():
    held, width, plain, broken, accepted, plain_held = np.transpose(results)
    print(
        f"audit of {size}: held {held.mean():.1%} (worst task {held.min():.1%}); width {(width / plain).mean():.2f} of "
        f"Wilson's (worst {(width / plain).max():.2f}); promise broken at worst {broken.max():.1%}; "
        f"Wilson's held at worst {plain_held.min():.1%}; accepted {accepted.mean():.0%}"
    )
for said, values in gains.items():
    print(
        f"{said}: said {len(values)} times; doubling the labels gave {np.mean(values):+.1f} points, "
        f"over 2 in {np.mean(np.greater(values, 2)):.0%}"
    )
