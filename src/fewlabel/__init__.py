"""Turn unlabelled texts, images or table rows into a classifier with the fewest labels."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from fewlabel.core.errors import FewlabelError, InputError

if TYPE_CHECKING:
    from fewlabel.estimator import Classifier, load
    from fewlabel.functions import coverage, embed, perturb, select
    from fewlabel.project import Project
    from fewlabel.sequences import SequenceModel

__all__ = [
    "Classifier",
    "FewlabelError",
    "InputError",
    "Project",
    "SequenceModel",
    "coverage",
    "embed",
    "load",
    "perturb",
    "select",
]

# Imported on first use, so that a command pays only for the libraries that it needs.
_HOMES = {
    "Classifier": "estimator",
    "load": "estimator",
    "coverage": "functions",
    "embed": "functions",
    "perturb": "functions",
    "select": "functions",
    "Project": "project",
    "SequenceModel": "sequences",
}


def __getattr__(name: str) -> Any:
    if name == "__version__":
        return import_module("importlib.metadata").version("fewlabel")
    if name not in _HOMES:
        raise AttributeError(f"module 'fewlabel' has no attribute {name!r}")
    return getattr(import_module(f"fewlabel.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
