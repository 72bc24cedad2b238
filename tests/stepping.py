"""A step of a recipe on a small problem, to look inside."""

import numpy as np
import torch
from samples import blobs, hide

from fewlabel import catalog
from fewlabel.neural.architectures import Perceptron
from fewlabel.neural.items import Vectors
from fewlabel.neural.network import Network
from fewlabel.neural.options import Options
from fewlabel.neural.recipe import Lesson, Recipe, Workshop
from fewlabel.neural.step import Run, Step, Stream

STEP_METHODS = [method for method in catalog.METHODS if method.recipe]
CLASSES = 3


def first_step(recipe: Recipe, progress=0.9, dropout=0.0):
    """The hooks that come before it have run. Every network but the student is unlike it, and all are fairly sure."""
    torch.manual_seed(0)
    points, codes = blobs(60, CLASSES, 6, apart=3)
    options = Options(weak="noise:noise=0.3", strong="noise:noise=1")
    guesses = np.random.default_rng(0).dirichlet(np.full(CLASSES, 0.3), 60)
    lesson = Lesson(Vectors(points / 3, options, {}), hide(codes, 6), CLASSES, [hide(codes % 2, 12)], guesses)

    def another():
        network = Network(Perceptron(6, 1, dropout), 256, CLASSES, dropout, mixed=False)
        network.head.weight.data *= 10
        return network

    built = {"student": another()}
    for name, make in recipe.modules.items():
        built[name] = make(Workshop(lesson, built, another))
        for weights in built[name].parameters():
            weights.data += 0.03 * torch.randn_like(weights)
    streams = {"labelled": Stream(lesson.labelled, 9), "unlabelled": Stream(lesson.unlabelled, 21)}
    run = Run(lesson, torch.nn.ModuleDict(built), streams | {"all": Stream(lesson.pool, 60)}, 100, 0)
    return begin(recipe, Step(run, 0, progress))


def begin(recipe, step):
    for hook in recipe.before:
        hook(step)
    return step


def next_step(recipe, step, progress=None):
    for hook in recipe.after:
        hook(step)
    return begin(recipe, Step(step.run, step.number + 1, progress or step.progress, step.progress))


def loss_of(recipe, step, name):
    (term,) = [term for term in [*recipe.extra, *(recipe.labelled or [])] if term.name == name]
    return term.loss(step).item()
