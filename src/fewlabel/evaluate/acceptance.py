"""Which predictions can be accepted unseen at a given error rate."""

from dataclasses import dataclass

import numpy as np
from scipy.special import bdtr

from fewlabel.core.arrays import Floats, Mask

RISK = 0.1  # the chance that the promised error rate does not hold
SHARES = np.linspace(0.05, 1, 20)
LARGEST_AUDIT = 100_000


@dataclass(frozen=True)
class Acceptance:
    threshold: float | None  # accept a prediction at or over this confidence; None if none can be promised
    more_needed: int | None = 0  # audit items, roughly, before some can be; None if no audit would do


def acceptance(correct: Mask, confidence: Floats, pool_confidence: Floats, max_error: float) -> Acceptance:
    """The lowest threshold that the audit shows to be safe, by learn-then-test (Angelopoulos et al. 2021).

    Candidate thresholds come from the pool, and are tested from strict to lenient with exact binomial tests. The risk
    is split between up to three starting points, and passes from a threshold that is proved to the next (the fallback
    procedure), so it holds for all of them together. Nothing but those tests reads the audit's labels.
    """
    thresholds = np.unique(np.quantile(pool_confidence, 1 - SHARES, method="lower"))[::-1]
    within = confidence >= thresholds[:, None]
    sizes, errors = within.sum(axis=1), (within & ~correct).sum(axis=1)
    expected = np.array([1 - pool_confidence[pool_confidence >= threshold].mean() for threshold in thresholds])

    proved, carried = None, 0.0
    for threshold, size, wrong, risk in zip(
        thresholds, sizes, errors, _budget(sizes, expected, max_error), strict=True
    ):
        carried += risk
        if size and bdtr(wrong, size, max_error) <= carried:
            proved = float(threshold)
        else:
            carried = 0.0
    if proved is not None:
        return Acceptance(proved)
    shares = np.array([(pool_confidence >= threshold).mean() for threshold in thresholds])
    return Acceptance(None, _more_needed(len(correct), shares, (errors + 20 * expected) / (sizes + 20), max_error))


def _budget(sizes: Floats, expected: Floats, max_error: float) -> Floats:
    """Half the risk where the model expects the best chance of proof; the rest before that, and on everything."""
    possible = (1 - max_error) ** sizes <= RISK / 4
    if not possible.any():
        return RISK * (sizes == sizes.max()) / (sizes == sizes.max()).sum()
    best = int(np.where(possible, (max_error - expected) * np.sqrt(sizes), -np.inf).argmax())
    return RISK / 4 * np.bincount([int(possible.argmax()), best, best, len(sizes) - 1])


def _more_needed(size: int, shares: Floats, error_rates: Floats, max_error: float) -> int | None:
    """Until some threshold would pass, if errors keep coming at these rates."""
    total = max(size + 10, 20)
    while total <= LARGEST_AUDIT:
        sizes = np.maximum((total * shares).astype(int), 1)
        if (bdtr(np.round(sizes * error_rates), sizes, max_error) <= RISK / 2).any():
            return total - size
        total += max(total // 100 * 10, 10)
    return None
