"""A project's audit: its labels beside the model's guesses, and the error rate that they can vouch for."""

from dataclasses import dataclass

from fewlabel.core.arrays import UNLABELLED, Floats, Integers, Mask
from fewlabel.core.errors import FewlabelError, InputError
from fewlabel.core.messages import counted, log
from fewlabel.project.assessment import Assessment, stored_assessment
from fewlabel.project.workspace import Snapshot, Workspace


@dataclass(frozen=True)
class Audit:
    """A model's guesses on the pool that it was not trained on, and the truth for the audited part."""

    guesses: Integers
    plain_guesses: Integers
    confidence: Floats
    truth: Integers
    audited: Mask

    @classmethod
    def of(cls, state: Snapshot, assessment: Assessment) -> "Audit":
        kept = state.mask(state.audit_order)[assessment.rows]
        truth = state.class_ids[assessment.rows[kept]]
        guesses, plain_guesses = assessment.guesses[kept], assessment.plain_guesses[kept]
        return cls(guesses, plain_guesses, assessment.confidence[kept], truth, truth != UNLABELLED)

    @property
    def evidence(self) -> tuple[Mask, Floats, Floats]:
        """Whether each audited guess is right, its confidence, and the whole pool's."""
        return (self.guesses == self.truth)[self.audited], self.confidence[self.audited], self.confidence


def safe_threshold(workspace: Workspace, state: Snapshot, max_error: float) -> float:
    """The confidence from which the saved model's predictions can be accepted; infinite if none can."""
    from fewlabel.evaluate.acceptance import acceptance

    if not 0 < max_error < 1:
        raise InputError(f"The largest error rate must be between 0 and 1 (such as 5%), not {max_error:g}.")
    if not state.audit_is_fair:
        raise FewlabelError("The audit misses items added since it was drawn; `pick --audit` some more first.")
    assessment = stored_assessment(workspace, state)
    assert assessment is not None
    audit = Audit.of(state, assessment)
    more = None
    if len(audit.guesses):
        verdict = acceptance(*audit.evidence, max_error)
        if verdict.threshold is not None:
            return verdict.threshold
        more = verdict.more_needed
    if more is None or more > (~audit.audited).sum():
        advice = "no audit of this pool is likely to, so allow more errors or improve the model"
    else:
        advice = f"it needs about {more:,} more items (`pick --audit -n {more}`)"
    size = counted(int(audit.audited.sum()), "item")
    log.warning(f"The audit ({size}) cannot show an error rate of {100 * max_error:g}%; {advice}.")
    return float("inf")
