"""The commands that only look."""

import json
import logging
from pathlib import Path
from typing import Annotated

from typer import Option, Typer

from fewlabel.cli.options import Folder, Json, open_project
from fewlabel.cli.output import say, show_table
from fewlabel.core.messages import listed, log

app = Typer()


@app.command()
def status(folder: Folder, as_json: Json = False) -> None:
    """Say how far the project is, how good its model is, and whether to go on."""
    if as_json:
        log.setLevel(logging.WARNING)
    facts = open_project(folder).status()
    if as_json:
        say(json.dumps(facts, indent=2))
        return
    aside = {"waiting": "waiting for an answer", "later": "put off", "unusable": "unusable", "left_out": "left out"}
    coverage = facts["coverage"]
    lines = {
        "Items": f"{facts['items']:,}"
        + "".join(f", {facts[key]:,} {text}" for key, text in aside.items() if facts[key]),
        "Left out": listed((f"id {id_}: {why}" for id_, why in facts["problems"].items()), 5),
        "Encoder": facts["encoder"],
        "Labelled": f"{facts['labelled']:,}",
        "Classes": listed((f"{name} ({count:,})" for name, count in facts["classes"].items()), 20),
        "Coverage": "" if coverage is None else f"{coverage:.3f} (similarity to the nearest label; not an accuracy)",
    }
    show_table((f"{title}:", text) for title, text in (lines | facts["findings"]).items() if text)


@app.command()
def report(folder: Folder, output: Annotated[Path, Option("-o", "--output")] = Path("report.html")) -> None:
    """Write the status, per-class figures and a map of the pool as one HTML file."""
    open_project(folder).report(output)
    say(f"Wrote {output}.")


@app.command()
def export(
    folder: Folder,
    output: Annotated[Path, Option("-o", "--output", help="A file for the labels, or a new folder for the model.")],
    format_: Annotated[
        str | None,
        Option("--format", help="table, label-studio, doccano, prodigy, huggingface, imagefolder or onnx."),
    ] = None,
) -> None:
    """Write the labelled items, or the model for ONNX Runtime."""
    say(f"Wrote {output}: {open_project(folder).export(output, format_)}.")


@app.command()
def methods(as_json: Json = False) -> None:
    """List the methods."""
    from fewlabel.catalog import METHODS

    if as_json:
        fields = ("name", "stage", "summary", "paper", "settings", "step_settings")
        say(json.dumps([{field: getattr(method, field) for field in fields} for method in METHODS], indent=2))
        return
    titles = {
        "pick": "Picking (pick --method NAME)",
        "learn": "\nLearning (train --method NAME)",
        "seq": "\nSequences (seq train --method NAME)",
    }
    for stage, title in titles.items():
        say(title)
        show_table((f"  {method.name}", method.summary, method.paper) for method in METHODS if method.stage == stage)
