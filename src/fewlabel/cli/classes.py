"""The commands that correct labels and classes."""

from typing import Annotated

from typer import Argument, Option, Typer

from fewlabel.cli.options import Folder, open_project
from fewlabel.cli.output import say, show_table

app = Typer()
classes = Typer(help="Add, rename and merge classes.", no_args_is_help=True)
app.add_typer(classes, name="classes")


@classes.command()
def add(folder: Folder, names: list[str]) -> None:
    """Add classes that have no label yet."""
    project = open_project(folder)
    for name in names:
        project.add_class(name)
    say("Added.")


@classes.command()
def rename(folder: Folder, old: str, new: str) -> None:
    """Give a class another name."""
    open_project(folder).rename_class(old, new)
    say("Renamed.")


@classes.command()
def merge(folder: Folder, name: str, into: str) -> None:
    """Make a class's labels another's."""
    open_project(folder).merge_class(name, into)
    say("Merged.")


@app.command()
def history(
    folder: Folder,
    count: Annotated[int, Option("-n", "--count", min=1, help="How many answers.")] = 50,
    class_name: Annotated[str | None, Option("--class", metavar="NAME", help="Only this class's.")] = None,
    text: Annotated[str, Option(help="Only items that hold this text.")] = "",
) -> None:
    """List the newest labels and skips."""
    answers = open_project(folder).history(count, class_name, text)
    rows = [(each["id"], each["label"] or f"({each['answer']})", each["reason"], each["time"]) for each in answers]
    show_table([("id", "label", "shown as", "time"), *rows])


@app.command()
def skip(
    folder: Folder,
    id_: Annotated[str, Argument(metavar="ID")],
    unusable: Annotated[bool, Option("--unusable", help="Leave it out for good.")] = False,
) -> None:
    """Put an item off until nothing else is left."""
    open_project(folder).skip(id_, unusable)
    say("Skipped.")


@app.command()
def undo(folder: Folder) -> None:
    """Take back the newest label or skip."""
    say(f"Took back the answer for id {open_project(folder).undo()}.")
