"""Settings: reading them from text, and checking their names and values."""

import inspect
import json
import re
from collections.abc import Callable, Iterable, Mapping
from numbers import Integral, Real
from os import PathLike
from typing import Any

from fewlabel.core.errors import InputError
from fewlabel.core.messages import quoted

Check = tuple[str, Callable[[Any], bool]]


def _number(wanted: str, allowed: Callable[[Any], bool], kind: type = Real) -> Check:
    return wanted, lambda value: isinstance(value, kind) and allowed(value)


def _one_of(*choices: str) -> Check:
    return f"one of {', '.join(choices)}", lambda value: value in choices


CHECKS: dict[str, Check] = {
    name: check
    for names, check in {
        "sigma delta temperature penalty learning_rate minutes epsilon margin mixing unlabelled_ratio": _number(
            "a number over 0", lambda value: 0 < value < float("inf")
        ),
        "unlabelled_weight noise weight_decay entropy fairness sampling source_weight": _number(
            "a number from 0 up", lambda value: 0 <= value < float("inf")
        ),
        "threshold share rate size shift strength ramp input_noise": _number(
            "between 0 and 1", lambda value: 0 <= value <= 1
        ),
        "dropout decay average warm_up": _number("at least 0 and under 1", lambda value: 0 <= value < 1),
        "alpha leak": _number("over 0 and under 1", lambda value: 0 < value < 1),
        "in_domain": _number("over 0 and at most 1", lambda value: 0 < value <= 1),
        "rounds mlm_steps operations": _number("a whole number from 0 up", lambda value: value >= 0, Integral),
        "neighbours components steps batch_size layers max_words copies epochs cycles": _number(
            "a whole number from 1 up", lambda value: value >= 1, Integral
        ),
        "image_size": _number("a whole number from 16 to 1024", lambda value: 16 <= value <= 1024, Integral),
        "agreement normalise flip teacher_noise each_epoch use_teacher student_dropout": (
            "true or false",
            lambda value: isinstance(value, Real) and value in (True, False),
        ),
        "weak strong there back language via preset prompt reverse_prompt": (
            "a text",
            lambda value: isinstance(value, str),
        ),
        "file cache checkpoints log": ("a path", lambda value: isinstance(value, str | PathLike)),
        "network": ("a name or a torch module", lambda value: isinstance(value, str | PathLike) or callable(value)),
        "teacher": ("a model or its path", lambda value: isinstance(value, str | PathLike) or hasattr(value, "model_")),
        "estimator": ("a scikit-learn classifier", lambda value: hasattr(value, "fit")),
        "views": ("two lists of column numbers", lambda value: not isinstance(value, str | Real)),
        "optimiser": _one_of("adamw", "sgd"),
        "annealing": _one_of("none", "linear", "exp", "log"),
        "crossing": _one_of("gumbel", "reinforce"),
        "pairs": _one_of("labels", "views", "both"),
    }.items()
    for name in names.split()
}


def settings_of(function: Callable[..., Any]) -> dict[str, Any]:
    """Its keyword arguments, with their defaults."""
    parameters = inspect.signature(function).parameters.values()
    return {each.name: each.default for each in parameters if each.default is not each.empty}


def check_settings(owner: str, defaults: Mapping[str, Any], given: Mapping[str, Any]) -> None:
    for name, value in given.items():
        if name not in defaults:
            raise InputError(f"{owner} has no setting {quoted(name)}; it has {', '.join(defaults) or 'none'}.")
        if name in CHECKS and not (value is None and defaults[name] is None):
            wanted, allowed = CHECKS[name]
            if not allowed(value):
                raise InputError(f"{name} must be {wanted}, not {quoted(value)}.")


def parse_settings(pairs: Iterable[str]) -> dict[str, Any]:
    """From NAME=VALUE. A value that is not a number, a truth value or a list is text."""
    settings = {}
    for pair in pairs:
        name, _, value = (piece.strip() for piece in pair.partition("="))
        if not value:
            raise InputError(f"{quoted(pair)} is not a setting; write it like sigma=0.5 or agreement=true.")
        try:
            settings[name.replace("-", "_")] = json.loads(re.sub(r"^\.", "0.", value.lower()))
        except ValueError:
            settings[name.replace("-", "_")] = value
    return settings


def parse_named(text: str) -> tuple[str, dict[str, Any]]:
    """A name and its settings, from NAME:SETTING=VALUE:SETTING=VALUE. A value may hold a colon, as a path may."""
    name, _, rest = text.partition(":")
    return name.strip(), parse_settings(re.split(r":(?=[\w-]+=)", rest) if rest else [])
