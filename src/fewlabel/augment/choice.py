"""The perturbations by name, and chains of them such as "tfidf:rate=0.3+word-dropout"."""

import re
from collections.abc import Mapping
from functools import reduce
from pkgutil import resolve_name
from typing import Any, Literal

from fewlabel.core.errors import InputError
from fewlabel.core.messages import quoted
from fewlabel.core.names import fold
from fewlabel.core.noise import Perturbation
from fewlabel.core.settings import check_settings, parse_named, settings_of

Medium = Literal["vectors", "texts", "images"]

PERTURBATIONS: dict[str, tuple[Medium, str]] = {
    "noise": ("vectors", "core.noise:vector_noise"),
    "cells": ("vectors", "core.noise:cell_resampling"),
    "word-dropout": ("texts", "augment.words:word_dropout"),
    "word-masking": ("texts", "augment.words:word_masking"),
    "switchout": ("texts", "augment.words:switchout"),
    "tfidf": ("texts", "augment.words:tfidf_replacement"),
    "back-translation": ("texts", "augment.paraphrases:back_translation"),
    "paraphrases": ("texts", "augment.paraphrases:paraphrases"),
    "flip-shift": ("images", "augment.images:flip_and_shift"),
    "randaugment": ("images", "augment.images:rand_augment"),
    "cutout": ("images", "augment.images:cutout"),
}


def links(chain: str) -> list[tuple[str, dict[str, Any]]]:
    """Each perturbation's name and settings."""
    named = (parse_named(piece) for piece in re.split(r"\+(?=\s*[A-Za-z_-]+\s*(?:[:+]|$))", chain))
    found = [(fold(name).replace("_", "-"), settings) for name, settings in named if fold(name) != "none"]
    for name, _ in found:
        if name not in PERTURBATIONS:
            raise InputError(f"There is no perturbation {quoted(name)}; choose from {', '.join(PERTURBATIONS)}, none.")
    return found


def perturbation(chain: str, medium: Medium, pool: Any, known: Mapping[str, Any] | None = None) -> Perturbation:
    """`known` holds settings for whichever link has them, such as the folder to cache in."""
    steps = []
    for position, (name, settings) in enumerate(links(chain)):
        serves, code = PERTURBATIONS[name]
        if serves != medium:
            fitting = ", ".join(other for other, (each, _) in PERTURBATIONS.items() if each == medium)
            hint = "fine-tune, or " * (medium == "vectors")
            raise InputError(f"{name} changes {serves}, and this network reads {medium}; {hint}choose from {fitting}.")
        if position and "paraphrases" in code:
            raise InputError(f"{name} looks up whole texts; put it first in {quoted(chain)}.")
        make = resolve_name(f"fewlabel.{code}")
        check_settings(name, defaults := settings_of(make), settings)
        steps.append(make(pool, **{key: value for key, value in (known or {}).items() if key in defaults} | settings))
    return lambda batch, rng: reduce(lambda changed, step: step(changed, rng), steps, batch)
