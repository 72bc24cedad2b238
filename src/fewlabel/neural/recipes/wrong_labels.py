"""DivideMix (Li et al. 2020), for labels of which many are wrong."""

import warnings
from functools import partial

import numpy as np
import torch
from torch import Tensor

from fewlabel.core.arrays import Floats
from fewlabel.core.targets import Targets, sharpen
from fewlabel.neural.loop import Term
from fewlabel.neural.mixup import Source, mixed
from fewlabel.neural.passes import for_batch, imbalance, labels, match, squared_error, supervised_loss, survey
from fewlabel.neural.recipe import Lesson, Recipe
from fewlabel.neural.recipes.mixing import TWO_VIEWS, mean_guess
from fewlabel.neural.recipes.transfer import PEERS
from fewlabel.neural.schedules import after, before, linear_ramp
from fewlabel.neural.step import Step

ALWAYS_KEPT = 0.25  # of each class's labels
LIKELIER = "likelier class"  # in the memory: for each row whose label is distrusted, what it looks like; else -1


def chance_of_being_right(losses: Floats) -> Floats:
    """Each row's share in the lower of two Gaussians fitted to the losses."""
    from sklearn.exceptions import ConvergenceWarning
    from sklearn.mixture import GaussianMixture

    if np.ptp(losses) == 0:
        return np.ones(len(losses))
    scaled = ((losses - losses.min()) / np.ptp(losses))[:, None]
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        mixture = GaussianMixture(2, reg_covar=5e-4, max_iter=20, tol=1e-2, random_state=0).fit(scaled)
    # Left of the lower mean the wider Gaussian can win again, but a smaller loss is never more suspect.
    return mixture.predict_proba(np.maximum(scaled, mixture.means_.min()))[:, mixture.means_.argmin()]


def dividemix(
    threshold: float = 0.5, rounds: int = 10, warm_up: float = 0.1, temperature: float = 0.5, mixing: float = 0.75
) -> Recipe:
    """Each of two networks splits the labels for the other, which runs MixMatch on the split."""

    def divide(step: Step[Lesson]) -> None:
        if not step.begins(max(rounds, 1), warm_up):
            return
        lesson = step.data
        rows, given = lesson.labelled, lesson.codes[lesson.labelled]
        opinions = {name: survey(step, rows, name)[1] for name in PEERS}
        doubted = np.ones(len(rows), bool)
        for name, judge in PEERS.items():
            trust = step.memory[f"trust of {name}"] = np.zeros(len(lesson.codes))
            losses = -np.log(opinions[judge][np.arange(len(rows)), given] + 1e-8)
            trust[rows] = chance_of_being_right(losses)
            for code in np.unique(given):  # or a rare or slow class would lose all of its labels, for good
                members = given == code
                trust[rows[members & (losses <= np.quantile(losses[members], ALWAYS_KEPT))]] = 1
            kept = trust[rows] >= threshold
            step.restrict(f"labelled:{name}", rows[kept])
            step.restrict(f"unlabelled:{name}", np.union1d(lesson.unlabelled, rows[~kept]))
            doubted &= ~kept
        likeliest = np.mean(list(opinions.values()), axis=0).argmax(axis=1)
        step.memory[LIKELIER] = np.full(len(lesson.codes), -1)
        step.memory[LIKELIER][rows] = np.where(doubted & (likeliest != given), likeliest, -1)

    def mixtures(step: Step[Lesson], name: str) -> list[tuple[Tensor, Targets]]:
        kept, dropped = f"labelled:{name}", f"unlabelled:{name}"
        trust = step.memory[f"trust of {name}"][step.rows(kept), None]
        refined = trust * labels(step, kept).probabilities + (1 - trust) * mean_guess(step, kept, (name,)).probabilities
        targets = {kept: for_batch(refined), dropped: mean_guess(step, dropped, tuple(PEERS))}
        sources = [
            Source(stream, view, sharpen(targets[stream], temperature)) for stream in targets for view in TWO_VIEWS
        ]
        return mixed(step, sources, mixing, name)

    def trusted(step: Step[Lesson], name: str) -> Tensor:
        return torch.stack([match(step, *each) for each in mixtures(step, name)[:2]]).mean()

    def guesses(step: Step[Lesson], name: str) -> Tensor:
        return torch.stack([match(step, *each, squared_error) for each in mixtures(step, name)[2:]]).mean()

    def spread(step: Step[Lesson], name: str) -> Tensor:
        return imbalance(step, torch.cat([logits for logits, _ in mixtures(step, name)]))

    extra, labelled = [], []
    for name in PEERS:
        labelled += [
            Term(f"{name} warm-up", partial(supervised_loss, name=name), 1, before(warm_up)),
            Term(f"{name} trusted", partial(trusted, name=name), 1, after(warm_up)),
        ]
        extra += [
            Term(f"{name} guesses", partial(guesses, name=name), 25, linear_ramp(0.1, warm_up)),
            Term(f"{name} imbalance", partial(spread, name=name), 1, after(warm_up)),
        ]
    return Recipe(extra, labelled, {"peer": lambda workshop: workshop.another()}, before=[divide])
