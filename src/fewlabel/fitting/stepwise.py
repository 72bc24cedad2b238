"""Fitting a model by a method that takes gradient steps."""

import math
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import fields, replace
from pathlib import Path
from typing import Any

import numpy as np

from fewlabel.catalog import Method
from fewlabel.core.arrays import Floats, Seed
from fewlabel.core.errors import CollapseError, InputError
from fewlabel.core.messages import counted, listed, quoted
from fewlabel.encode.inputs import Inputs
from fewlabel.fitting import contest, verdicts
from fewlabel.fitting.assembly import blended, model_of
from fewlabel.fitting.material import Material
from fewlabel.fitting.preparing import Prepared, prepare
from fewlabel.model import Model
from fewlabel.neural.course import Course, probabilities
from fewlabel.neural.journal import Journal
from fewlabel.neural.loop import own_torch_state
from fewlabel.neural.options import Options
from fewlabel.neural.recipe import Outside, Recipe
from fewlabel.neural.recipes.wrong_labels import LIKELIER
from fewlabel.neural.resuming import checkpoint_folder

FINISHING_SHARE = 0.2  # of the steps, with the held-out labels too
SHARED = {field.name for field in fields(Options)}


def fit_by_steps(material: Material, method: Method, settings: Mapping[str, Any], seed: Seed, finetune: bool) -> Model:
    started, settings = time.monotonic(), method.with_preset(settings)
    seed = seed if isinstance(seed, int) else int(np.random.default_rng(seed).integers(2**31))
    options = Options(**{name: value for name, value in settings.items() if name in SHARED})
    recipe = method.make_recipe(**{name: value for name, value in settings.items() if name not in SHARED})
    if options.network is None and not finetune:
        options = replace(options, network=recipe.network)
    recipe = recipe if options.unlabelled_weight else Recipe()
    judged = method.name == "auto" and options.unlabelled_weight > 0
    if isinstance(recipe.teacher, Outside) and recipe.teacher.model is None:
        material = material.keeping(material.source.readable)
    held_out = verdicts.held_out_fold(material.codes, seed) if judged else None
    with own_torch_state():
        prepared = prepare(material, options, finetune, seed, held_out)
        with _course(prepared, method.name, settings, seed, started) as course:
            model = _judged(course, recipe, prepared, held_out) if judged else _plain(course, recipe, prepared)
    return replace(model, method=method.name, notes=model.notes | {"history": course.journal.records})


@contextmanager
def _course(prepared: Prepared, name: str, settings: Mapping[str, Any], seed: int, started: float) -> Iterator[Course]:
    options, lesson, blueprint = prepared.options, prepared.lesson, prepared.blueprint
    described = [
        repr([name, sorted(settings.items()), seed, blueprint]),
        lesson.codes,
        lesson.related,
        lesson.items.values,
    ]
    small = blueprint.source in ("mlp", "linear")  # its operations are over before a second thread wakes
    with own_torch_state(threads=1 if small else None), checkpoint_folder(options.checkpoints, described) as folder:
        deadline = started + 60 * (options.minutes or math.inf)
        yield Course(name, blueprint, options, seed, folder, deadline, Journal(options.log and Path(options.log)))


def _plain(course: Course, recipe: Recipe, prepared: Prepared) -> Model:
    lesson = prepared.lesson
    if isinstance(recipe.teacher, Outside):
        lesson = replace(lesson, guesses=_teachers_guesses(recipe.teacher.model, prepared, course.seed))
    trained = course.fit(recipe, lesson)
    verdicts.check_collapse(trained.network, prepared, course.journal.records, course.seed)
    likelier = trained.memory.get(LIKELIER, np.empty(0))
    distrusted = [[int(prepared.rows[at]), int(likelier[at])] for at in np.flatnonzero(likelier >= 0)]
    summary = _summary(course, prepared, bool(recipe.extra))
    if LIKELIER in trained.memory:
        summary += f"; it distrusts {counted(len(distrusted), 'label')}"
    return replace(model_of(trained.network, prepared, summary), notes={"distrusted": distrusted})


def _judged(course: Course, recipe: Recipe, prepared: Prepared, held_out: np.ndarray | None) -> Model:
    """Unless the frozen model loses a contest, train a student of it; then keep that, blend the two, or drop it."""
    material, rows, lesson = prepared.material, prepared.rows, prepared.lesson
    frozen = material.refit("auto", {}, course.seed)
    vectors = material.source.vectors[rows]
    lesson = replace(lesson, guesses=(guesses := frozen.probabilities(vectors)))
    try:
        if contest.is_due(prepared, guesses) and (winner := contest.hold(course, prepared)):
            verdict = verdicts.Verdict("kept", winner.reason)
            return model_of(winner.network, prepared, f"{_summary(course, prepared, False)}; {verdict}")
        if held_out is None:
            network, verdict = course.fit(recipe, lesson).network, verdicts.TOO_FEW
        else:
            cut = len(rows) - int(held_out[rows].sum())
            guesses = material.keeping(~held_out).refit("auto", {}, course.seed).probabilities(vectors)
            fewer = replace(lesson, codes=lesson.codes[:cut], guesses=guesses[:cut])
            network = course.fit(recipe, fewer, FINISHING_SHARE).network
            verdict = verdicts.calibrate(network, fewer) or verdicts.by_held_out(
                guesses[cut:], probabilities(network, lesson, lesson.pool[cut:]), lesson.codes[cut:]
            )
            if verdict.choice != "dropped":
                steps = math.ceil(FINISHING_SHARE * course.options.steps)
                network = course.carry_on(network, recipe, lesson, replace(course.options, steps=steps)).network
        if verdict.choice != "dropped":
            verdict = verdicts.calibrate(network, lesson) or verdict
    except CollapseError as collapse:
        verdict = verdicts.Verdict("dropped", collapse.cause)
    summary = f"{_summary(course, prepared, True)}; {verdict}"
    if verdict.choice == "dropped":
        return replace(frozen, summary=summary)
    tuned = model_of(network, prepared, summary)
    return tuned if verdict.choice == "kept" else blended(frozen, tuned)


def _teachers_guesses(teacher: Any, prepared: Prepared, seed: int) -> Floats:
    material, source = prepared.material, prepared.material.source
    if teacher is None:
        return material.refit("auto", {}, seed).probabilities(source.vectors[prepared.rows])
    model: Model = getattr(teacher, "model_", None) or Model.load(Path(teacher))
    theirs, ours = model.classes.tolist(), material.classes.tolist()
    if set(theirs) != set(ours):
        raise InputError(f"The teacher's classes ({listed(map(quoted, theirs))}) are not the labels'; train it again.")
    if model.encoder is not None and not source.inputs:
        raise InputError("The teacher reads raw items; give those instead of vectors.")
    vectors = (
        Inputs(source.read(prepared.rows), encoder=model.encoder).vectors
        if model.encoder
        else source.vectors[prepared.rows]
    )
    return model.probabilities(vectors)[:, [theirs.index(name) for name in ours]]


def _summary(course: Course, prepared: Prepared, uses_pool: bool) -> str:
    lesson, blueprint = prepared.lesson, prepared.blueprint
    said = f"{course.name}, on {counted(len(lesson.labelled), 'label')} of {lesson.classes} classes"
    if uses_pool:
        said += f" and {counted(len(lesson.codes) - len(lesson.labelled), 'unlabelled item')}"
    read = "frozen vectors" if blueprint.medium == "vectors" else blueprint.medium
    return f"{said}: {blueprint.title} on {read}, {counted(course.journal.steps, 'step')}"
