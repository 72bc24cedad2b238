"""Linear models: one optimiser, and the methods that are just a loss handed to it."""

from collections.abc import Callable
from functools import partial

import numpy as np

from fewlabel.core.arrays import Floats, softmax, spread
from fewlabel.core.targets import Targets
from fewlabel.core.threads import plain_blas
from fewlabel.learn.heads import Linear
from fewlabel.learn.problem import Problem

Loss = Callable[[Floats], tuple[float, Floats]]
"""From the rows' scores to a value and its gradient."""

PENALTY = 0.01  # on vectors scaled to a spread of 1; scikit-learn's default of 1 underfits those badly


def minimise(
    vectors: Floats, loss: Loss, start: Linear, penalty: float, fixed_bias: bool = False, steps: int = 200
) -> Linear:
    """Minimise loss(scores) + penalty |weights|² / 2, the weights being measured against the vectors' spread."""
    from scipy.optimize import minimize

    scale = spread(vectors)
    scaled = (vectors - start.centre) / scale
    classes = len(start.bias)

    def objective(flat: Floats) -> tuple[float, Floats]:
        weights, bias = flat[:-classes].reshape(-1, classes), flat[-classes:]
        value, slope = loss(scaled @ weights.astype(np.float32) + bias.astype(np.float32))
        gradient = scaled.T @ slope.astype(np.float32) + penalty * weights
        return value + penalty * np.square(weights).sum() / 2, np.append(gradient, slope.sum(axis=0) * (not fixed_bias))

    first = np.append(start.weights * scale, start.bias).astype(np.float64)
    with plain_blas:
        flat = minimize(objective, first, jac=True, method="L-BFGS-B", options={"maxiter": steps, "ftol": 1e-7}).x
    return Linear(start.centre, (flat[:-classes].reshape(-1, classes) / scale).astype(np.float32), flat[-classes:])


def blank(vectors: Floats, classes: int) -> Linear:
    return Linear(vectors.mean(axis=0), np.zeros((vectors.shape[1], classes), np.float32), np.zeros(classes))


def cross_entropy(scores: Floats, targets: Targets, temperature: float = 1.0) -> tuple[float, Floats]:
    """The weighted sum over rows; `scores` has one row for each target."""
    predicted = softmax(scores / temperature)
    weights = targets.weights[:, None].astype(scores.dtype)
    value = -(weights * targets.probabilities * np.log(np.maximum(predicted, 1e-37))).sum(dtype=np.float64)
    return float(value), weights * (predicted - targets.probabilities) / temperature


def logistic(vectors: Floats, targets: Targets, penalty: float = PENALTY) -> Linear:
    """Logistic regression on hard or soft targets."""
    rows = vectors[targets.rows]
    start = blank(rows, targets.probabilities.shape[1])
    loss = partial(cross_entropy, targets=targets)
    if not 1 < len(rows) < rows.shape[1] / 2:
        return minimise(rows, loss, start, penalty)
    # The best weights lie in the span of the rows, where there are far fewer to find.
    basis, triangle = np.linalg.qr((rows - start.centre).T)
    within = minimise(triangle.T, loss, blank(triangle.T, len(start.bias)), penalty)
    return Linear(start.centre, basis @ within.weights, within.bias)


def supervised(problem: Problem, penalty: float = PENALTY) -> Linear:
    """Logistic regression on the labelled rows alone."""
    return logistic(problem.vectors, problem.labels, penalty)


def tsvm_loss(scores: Floats, problem: Problem, unlabelled_weight: float) -> tuple[float, Floats]:
    """One class against the rest: hinge loss on labelled rows, and max(0, 1 - |score|) on the others."""
    labels = problem.labels
    sides, weights = np.sign(scores), np.full((len(scores), 1), unlabelled_weight)
    sides[labels.rows], weights[labels.rows] = 2 * labels.probabilities - 1, 1
    shortfall = np.maximum(1 - sides * scores, 0)
    return float((weights * shortfall).sum()), -weights * sides * (shortfall > 0)


def tsvm(problem: Problem, unlabelled_weight: float = 1.0, penalty: float = 0.1, rounds: int = 5) -> Linear:
    """A linear transductive SVM (Joachims 1999), trained in the primal.

    The class-share constraint: with the pool centred and the bias fixed, the pool's mean score is the labels' mean.
    """
    start = blank(problem.vectors, problem.classes)
    head = Linear(start.centre, start.weights, 2 * problem.labels.probabilities.mean(axis=0, dtype=np.float64) - 1)
    full = unlabelled_weight * len(problem.labels.rows) / max(len(problem.unlabelled), 1)
    for share in [0, *2.0 ** np.arange(1 - rounds, 1)]:  # annealed, as the loss is not convex
        loss = partial(tsvm_loss, problem=problem, unlabelled_weight=share * full)
        head = minimise(problem.vectors, loss, head, penalty, fixed_bias=True, steps=40)
    return Linear(head.centre, 2 * head.weights, 2 * head.bias)  # a row on the margin is then 98% sure
