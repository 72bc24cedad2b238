"""A model's accuracy on the pool, from a random audit of it."""

from dataclasses import dataclass

import numpy as np

from fewlabel.core.arrays import Floats, Mask

Z_95 = 1.959964
SLOPE_DOUBT = 0.35  # of the slope of correctness on confidence, around the 1 of a calibrated model


@dataclass(frozen=True)
class Interval:
    estimate: float
    low: float
    high: float


def wilson(share: float, size: float) -> Interval:
    pull = Z_95**2 / size
    centre = (share + pull / 2) / (1 + pull)
    half = np.sqrt(pull * share * (1 - share) + pull**2 / 4) / (1 + pull)
    return Interval(share, max(float(centre - half), 0.0), min(float(centre + half), 1.0))


def accuracy_interval(correct: Mask, confidence: Floats, pool_confidence: Floats) -> Interval:
    """A 95% interval by prediction-powered inference, in Wilson's form.

    If the audit happens to hold more doubtful items than the pool, the estimate is corrected for that. The variance
    that confidence explains then counts as that many more audit items. The pool includes the audit.
    """
    size, share = len(correct), float(correct.mean())
    if size >= len(pool_confidence):
        return Interval(share, share, share)
    noise = ((correct.sum() + 1) / (size + 2)) * ((size - correct.sum() + 1) / (size + 2))
    offsets = confidence - confidence.mean()
    # The slope is shrunk towards 1, as a small audit holds too few mistakes to fit it.
    prior = noise / SLOPE_DOUBT**2
    slope = max(float((offsets @ correct + prior) / (offsets @ offsets + prior)), 0.0)
    estimate = float(np.clip(share + slope * (pool_confidence.mean() - confidence.mean()), 0, 1))
    explained = float(2 * slope * (offsets @ correct) - slope**2 * (offsets @ offsets)) / size / noise
    unexplained = float(np.clip(1 - explained * size / (size + 30), 0.5, 1))
    return wilson(estimate, size / unexplained / (1 - (size - 1) / (len(pool_confidence) - 1)))


def paired_difference(correct: Mask, rival_correct: Mask) -> Interval:
    """How much more often one model is right than another on the same items, at 95%, with two pseudo-items."""
    wins, losses = (correct & ~rival_correct).sum(), (rival_correct & ~correct).sum()
    size = len(correct) + 2
    half = Z_95 * np.sqrt(wins + losses + 1 - (wins - losses) ** 2 / size) / size
    centre = (wins - losses) / size
    return Interval(float((wins - losses) / len(correct)), float(centre - half), float(centre + half))
