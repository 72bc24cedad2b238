"""What goes with the ONNX files: the script that runs them, and the model card."""

import inspect
import re
from importlib import import_module
from typing import Any

import jinja2

from fewlabel.export import runner
from fewlabel.model import Model

OWN_IMPORT = re.compile(r"(?m)^from (fewlabel[\w.]+) import .*\n")
LIBRARIES = {"text": "tokenizers", "image": "pillow"}


def standalone_runner() -> str:
    """The runner, with each of our modules that it imports written out in place of the import."""
    seen = set()

    def written_out(match: re.Match[str]) -> str:
        if match[1] in seen:
            return ""
        seen.add(match[1])
        return "\n" + OWN_IMPORT.sub(written_out, inspect.getsource(import_module(match[1]))) + "\n"

    return OWN_IMPORT.sub(written_out, inspect.getsource(runner))


def model_card(model: Model, settings: dict[str, Any], check: str) -> str:
    templates = jinja2.Environment(loader=jinja2.PackageLoader("fewlabel.export", "."), keep_trailing_newline=True)
    templates.filters["literal"] = lambda text: re.sub(r"([!-/:-@\[-`{-~])", r"\\\1", " ".join(str(text).split()))
    libraries = {LIBRARIES[part["kind"]] for part in settings["parts"] if part["kind"] in LIBRARIES}
    return templates.get_template("card.md").render(model=model, check=check, libraries=sorted(libraries), **settings)
