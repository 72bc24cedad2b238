"""The steps of the default learner, which picking and reviewing use too. docs/auto.md walks through them."""

from functools import cached_property
from typing import ClassVar

import numpy as np

from fewlabel.core.arrays import Floats, Integers, nearest, one_hot, softmax, squared_lengths, unit
from fewlabel.core.records import fingerprint
from fewlabel.core.working import row_hashes
from fewlabel.learn.geometry import Geometry
from fewlabel.learn.problem import Problem
from fewlabel.learn.ridge import Ridge

STUDENT_ROUNDS = 4
STUDENT_RIDGE = 0.0015  # of a total variance of 1
SAMPLING_RIDGE = 3.0  # over the number of rows: a small pool knows its minor axes poorly
LABEL_WEIGHT = 5  # of a labelled row against a guessed one
VOTING_ROUNDS = 8
PRIOR = 0.7  # how far the class sizes that the student finds count as its prior
CENTRING = 0.4  # how much of a class's mean score is taken off
FACTOR_DOUBT = 0.4  # the prior deviation of the calibrating factor's logarithm


class Study:
    """Everything that `auto` works out about a pool, each step on demand."""

    _last: ClassVar[dict[bool, tuple[str, str, "Study"]]] = {}

    @classmethod
    def of(cls, problem: Problem) -> "Study":
        """The last one is remembered: picking, training and reviewing ask about the same pool, and often labels."""
        pool = fingerprint([problem.vectors.shape, row_hashes(problem.vectors)])
        labels = fingerprint([problem.codes, problem.name_vectors])
        last_pool, last_labels, study = cls._last.get(problem.is_wide, (None, None, None))
        if study is None or (pool, labels) != (last_pool, last_labels):
            study = cls(problem, Geometry.of(problem, pool, study.geometry if study and pool == last_pool else None))
            cls._last[problem.is_wide] = pool, labels, study
        return study

    def __init__(self, problem: Problem, geometry: Geometry) -> None:
        self.problem, self.geometry = problem, geometry
        self.rows = problem.labels.rows
        self.labels = problem.labels.probabilities - 1 / max(problem.classes, 1)
        self.sharpness = 2.5 * (problem.classes / 4) ** 0.4  # turns standardised scores into logits

    @cached_property
    def ridge(self) -> Ridge:
        return Ridge(self.geometry, self.rows, self.labels)

    def corrected(self, guess: Floats) -> Floats:
        """A guess for every row, plus a regression on what it gets wrong at the labelled rows."""
        return guess + self.ridge(self.labels - guess[self.rows])

    def as_guess(self, scores: Floats, sharpness: float = 1.0) -> Floats:
        return softmax(standardised(scores) * (self.sharpness * sharpness)) - 1 / self.problem.classes

    def beyond_chance(self, scores: Floats, doubt: float = 0.0) -> float:
        """How well scores agree with the labels, from 0 to 1 (Cohen's kappa), with `doubt` off their accuracy."""
        guessed, given = scores[self.rows].argmax(axis=1), self.problem.codes[self.rows]
        chance = np.bincount(given)[guessed].mean() / len(given)
        return max(float(((guessed == given).mean() - doubt - chance) / (1 - chance + 1e-6)), 0.0)

    @cached_property
    def from_names(self) -> tuple[Floats, float]:
        """A guess from the class names alone, scaled by how clearly it beats chance on the labels; and that scale."""
        names, space = self.problem.name_vectors, self.geometry.space
        if names is None:
            return np.zeros((len(self.geometry.points), self.problem.classes), np.float32), 0.0
        # Names are unlike items in form, so only their differences from each other carry over.
        directions = space(names)
        likeness = self.geometry.points @ unit(directions - directions.mean(axis=0)).T
        guess = self.as_guess(likeness + self.geometry.walk @ likeness, 2)
        labels = len(self.rows)
        trust = min(self.beyond_chance(guess, doubt=labels**-0.5), 0.6)  # that is two standard errors or more
        trust /= 1 + (labels / self.problem.classes / 3) ** 2  # a few labels a class say more than its name
        return trust * guess, trust

    @cached_property
    def first(self) -> Floats:
        """Scores from the labels and the names."""
        return self.corrected(self.from_names[0])

    @cached_property
    def taught(self) -> Floats:
        """Scores after self-training: a linear discriminant is refitted to its own guesses, then corrected."""
        points, scores = self.geometry.points, _centred(self.first)
        # In an encoder's vectors classes are roughly Gaussian. In a table they are not, and more rounds drift.
        for _ in range(STUDENT_ROUNDS if self.geometry.space.spherical else 1):
            members = softmax(standardised(scores) * (3 * self.sharpness))
            members[self.rows] = LABEL_WEIGHT * self.problem.labels.probabilities
            scores = discriminant(points, self.geometry.space.variances, members)
        return standardised(_centred(self.corrected(self.as_guess(scores))))

    @cached_property
    def agreement(self) -> float:
        """How often neighbours get the same class, beyond chance: 1 if classes are clusters, 0 if unrelated."""
        guesses = one_hot(self.taught.argmax(axis=1), self.problem.classes)
        chance = np.square(guesses.mean(axis=0)).sum()
        same = (guesses * (self.geometry.walk @ guesses)).sum() / len(guesses)
        return float(np.clip((same - chance) / (1 - chance + 1e-6), 0, 1))

    @cached_property
    def votes(self) -> Floats:
        """What each row's neighbours say of it, after their own neighbours have had their say."""
        votes = np.zeros_like(self.taught)
        for _ in range(VOTING_ROUNDS):
            votes = standardised(self.geometry.walk @ self.as_guess(votes + 0.3 * self.taught, 2))
        return votes

    @cached_property
    def graph_trust(self) -> float:
        """High only if neighbours share their class, and their votes match the labels."""
        return self.agreement**4 * self.beyond_chance(self.votes) ** 2

    @cached_property
    def voted(self) -> Floats:
        return standardised(self.taught + 2 * self.graph_trust * self.votes)

    @cached_property
    def held_out(self) -> Floats:
        """The first scores that each labelled row would get without its label, standardised as the pool's are."""
        guess = self.from_names[0][self.rows]
        scale = _scale(self.first - self.first.mean(axis=1, keepdims=True))
        return (guess + self.ridge.left_out(self.labels - guess)) / scale

    def calibrated(self, weights: Floats) -> float:
        """The factor from standardised scores to logits that the labels bear out, each counting by its weight."""
        usual = self.sharpness * max(1.2 * self.agreement**1.5, 0.25)  # classes that are clusters are easier
        counted = self.ridge.testable & (weights > 0)
        return calibrating_factor(
            self.held_out[counted], self.problem.codes[self.rows][counted], weights[counted], usual
        )

    @cached_property
    def factor(self) -> float:
        """For rows like the labelled ones: the hard ones, among which the next picks lie."""
        return self.calibrated(np.ones(len(self.rows)))

    @cached_property
    def probabilities(self) -> Floats:
        return softmax(self.voted * self.factor)

    @cached_property
    def scores(self) -> Floats:
        """Logits calibrated for the whole pool: each label counts by how many rows are nearest to it."""
        points = self.geometry.for_picking[0]
        closest = nearest(points[:: -(-len(points) // 5000)], points[self.rows])[0]
        return self.voted * self.calibrated(np.bincount(closest, minlength=len(self.rows)).astype(float))

    @property
    def choices(self) -> str:
        trusts = "trusts" if self.graph_trust > 0.3 else "partly trusts" if self.graph_trust > 0.1 else "hardly trusts"
        said = f"kernel regression and self-training; {trusts} the neighbour graph"
        if len(self.geometry.shares) > 1:
            said += f"; weighs the views {' / '.join(f'{share:.0%}' for share in self.geometry.shares)}"
        if self.problem.name_vectors is not None:
            said += "; uses the class names" if self.from_names[1] else "; does not rely on the class names"
        return said


def discriminant(points: Floats, variances: Floats, members: Floats) -> Floats:
    """Linear discriminant scores for soft memberships.

    The covariance within classes is the pool's, which is diagonal here, less (90% of) that between the class means;
    so by Woodbury's identity only a classes x classes system needs solving.
    """
    sizes = members.sum(axis=0) + 1
    means = members.T @ points / sizes[:, None]
    whitened = means / (variances + STUDENT_RIDGE + SAMPLING_RIDGE / len(points))
    overlaps = whitened @ means.T
    weights = np.linalg.solve(np.eye(len(sizes), dtype=np.float32) - 0.9 * overlaps * sizes / sizes.sum(), whitened)
    return points @ weights.T - np.einsum("ij,ij->i", weights, means) / 2 + PRIOR * np.log(sizes)


def calibrating_factor(held_out: Floats, codes: Integers, weights: Floats, usual: float) -> float:
    """The posterior mean of the factor on held-out scores, under a log-normal prior around `usual`."""
    some = slice(None, None, max(len(codes) // 2000, 1))
    held_out, given, weights = held_out[some], (np.arange(len(codes[some])), codes[some]), weights[some]
    weights = weights * weights.sum() / max(weights @ weights, 1e-12)  # uneven weights are fewer labels in effect
    steps = np.linspace(-3, 2, 26)
    fits = [weights @ np.log(softmax(held_out * usual * np.exp(step))[given] + 1e-4) for step in steps]
    return float(usual * np.exp(softmax(fits - np.square(steps / FACTOR_DOUBT) / 2) @ steps))


def standardised(scores: Floats) -> Floats:
    """Scores whose variance over the pool, summed over the classes, is 1."""
    relative = scores - scores.mean(axis=1, keepdims=True)
    relative /= _scale(relative)
    return relative


def _scale(relative: Floats) -> float:
    return float(np.sqrt(squared_lengths(relative - relative.mean(axis=0)).mean() + 1e-9))


def _centred(scores: Floats) -> Floats:
    """Picks are not a random sample, so a class's lead in labels is partly discounted."""
    return scores - CENTRING * scores.mean(axis=0)
