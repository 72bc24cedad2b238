"""From a pool and its labels to a model, by any method."""

from collections.abc import Mapping
from typing import Any

from fewlabel import catalog
from fewlabel.core.arrays import Seed
from fewlabel.core.errors import InputError
from fewlabel.fitting.material import Material
from fewlabel.model import Model


def fit(
    material: Material,
    method: str = "auto",
    settings: Mapping[str, Any] | None = None,
    seed: Seed = 0,
    finetune: bool = False,
) -> Model:
    """The model holds whatever encoder it needs to predict raw items."""
    chosen, settings = catalog.find("learn", method), settings or {}
    chosen.check(settings, finetune)
    if material.related and chosen.name != "multi-task":
        raise InputError(f"{chosen.name} has no use for a related task's labels; use the method multi-task.")
    if not chosen.takes_steps(settings, finetune):
        return material.refit(chosen.name, settings, seed)
    if len(material.classes) < 2:
        return material.refit("auto", {}, seed)
    from fewlabel.fitting.stepwise import fit_by_steps

    return fit_by_steps(material, chosen, settings, seed, finetune)
