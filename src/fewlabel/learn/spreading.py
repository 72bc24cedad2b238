"""Methods that pass labels from neighbour to neighbour."""

import numpy as np
from scipy import sparse

from fewlabel.core.arrays import Floats, one_hot, softmax
from fewlabel.core.graph import Sparse, neighbour_graph
from fewlabel.learn.heads import Neighbours
from fewlabel.learn.problem import Problem


def nearest(problem: Problem) -> Neighbours:
    """The class of the closest labelled row."""
    return Neighbours(problem.vectors[problem.labels.rows], problem.labels.probabilities, 1)


def label_propagation(problem: Problem, alpha: float = 0.9, neighbours: int = 10, normalise: bool = True) -> Neighbours:
    """F = alpha S F + Y on the neighbour graph (Zhou et al. 2004).

    `normalise` gives each class the mass of its smoothed share of the labels (Zhu 2002).
    """
    labels = one_hot(problem.codes, problem.classes)
    scores = np.maximum(solve_spreading(neighbour_graph(problem.vectors, neighbours), alpha, labels), 0)
    if normalise:
        scores *= (labels.sum(axis=0) + 1) / scores.sum(axis=0)
    scores += 1e-30  # a part of the graph that no label reaches is undecided
    return Neighbours(problem.vectors, scores / scores.sum(axis=1, keepdims=True), neighbours)


def poisson(problem: Problem, neighbours: int = 10, leak: float = 1e-3) -> Neighbours:
    """(D - W) u = b, with the labels as sources and sinks (Calder et al. 2020).

    Solved as (D - (1 - leak) W) u = b: without the leak, a graph in several pieces has no solution.
    """
    graph = neighbour_graph(problem.vectors, neighbours)
    roots = np.sqrt(graph.sum(axis=1))[:, None]
    sources = np.zeros((len(problem.vectors), problem.classes))
    sources[problem.labels.rows] = problem.labels.probabilities - problem.labels.probabilities.mean(axis=0)
    potentials = solve_spreading(graph, 1 - leak, sources / roots) / roots
    scale = np.median(np.ptp(potentials, axis=1)) or 1
    return Neighbours(problem.vectors, softmax(4 * potentials / scale), neighbours)


def solve_spreading(graph: Sparse, alpha: float, sources: Floats, tolerance: float = 1e-5) -> Floats:
    """Solve (I - alpha S) F = sources, S = D^-1/2 W D^-1/2, by conjugate gradients on all columns at once."""
    inverse_roots = sparse.diags_array(1 / np.sqrt(graph.sum(axis=1)))
    system = (sparse.eye_array(len(sources)) - alpha * (inverse_roots @ graph @ inverse_roots)).tocsr()
    solution, residual = np.zeros(sources.shape), sources.astype(np.float64)
    direction, size = residual.copy(), np.square(residual).sum(axis=0)
    goal = tolerance**2 * size
    for _ in range(1000):
        if (size <= goal).all():
            break
        pushed = system @ direction
        step = size / np.maximum(np.einsum("ij,ij->j", direction, pushed), 1e-300)
        solution += step * direction
        residual -= step * pushed
        size, previous = np.einsum("ij,ij->j", residual, residual), size
        direction = residual + size / np.maximum(previous, 1e-300) * direction
    return solution
