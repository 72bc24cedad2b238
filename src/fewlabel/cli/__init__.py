"""The command line: it parses, calls `Project`, and shows the result."""

import atexit
import gc
import logging
import sys

import typer

from fewlabel.cli import classes, experiments, inspecting, loop, sequences
from fewlabel.cli.output import Messages, fail
from fewlabel.core.errors import FewlabelError
from fewlabel.core.messages import log

app = typer.Typer(
    help="Turn unlabelled texts, images or table rows into a classifier with the fewest labels.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,  # plain help starts in a third of the time
)
for group in (loop.app, inspecting.app, classes.app, experiments.app, sequences.app):
    app.add_typer(group)


def main(arguments: list[str] | None = None) -> None:
    # Importing makes many objects and no garbage, and at the exit none needs collecting.
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)
    log.handlers, log.propagate = [Messages()], False
    log.setLevel(logging.INFO)
    if hasattr(sys.stdout, "reconfigure"):  # a terminal that lacks a letter must not stop a command
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        app(arguments, prog_name="fewlabel")
    except FewlabelError as error:
        fail(str(error))
    except OSError as error:
        fail(f"{error.filename}: {error.strerror}." if error.filename else str(error))
