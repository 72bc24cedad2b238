"""The commands of the main loop."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option, Typer

from fewlabel.cli import options
from fewlabel.cli.options import OUTPUT_HELP, Data, Encoding, Folder, IgnoreLabels, Method, Seed, Settings, open_project
from fewlabel.cli.output import say, suggest
from fewlabel.core.messages import counted

app = Typer()


@app.command()
def init(
    folder: Folder,
    data: Data,
    inputs: options.Inputs = None,
    label: options.Label = None,
    id_: Annotated[str | None, Option("--id", metavar="COL", help="A column that identifies each row.")] = None,
    encoders: options.Encoders = None,
    encoding: Encoding = None,
    ignore_labels: IgnoreLabels = False,
    ray: options.Ray = None,
) -> None:
    """Make a project from a file or a folder of images."""
    from fewlabel.project import Project

    status = Project.init(folder, data, inputs or (), label, id_, encoders, encoding, ignore_labels, ray).status()
    say(f"Made {folder}: {counted(status['items'], 'item')}, {status['labelled']:,} labelled.")
    if status["labelled"] + status["left_out"] < status["items"]:
        suggest("pick", folder, "-n", 40, "-o", "batch.csv", *(["--ray", ray] if ray else []))
    else:
        suggest("train", folder)


@app.command()
def add(folder: Folder, data: Data, encoding: Encoding = None, ignore_labels: IgnoreLabels = False) -> None:
    """Add more items to a project."""
    say(f"Added {counted(open_project(folder).add(data, encoding, ignore_labels), 'item')}.")


@app.command()
def pick(
    folder: Folder,
    count: Annotated[int, Option("-n", "--count", help="How many items.")] = 40,
    output: Annotated[Path, Option("-o", "--output", help=OUTPUT_HELP)] = Path("batch.csv"),
    method: Method = "auto",
    settings: Settings = None,
    seed: Seed = 0,
    audit: Annotated[bool, Option("--audit", help="Draw random items that measure the model, not train it.")] = False,
    fresh: Annotated[bool, Option("--fresh", help="Forget the unanswered items of earlier batches.")] = False,
    exact: Annotated[bool, Option("--exact", help="Do not sample a large pool.")] = False,
    format_: Annotated[
        str | None, Option("--format", metavar="TOOL", help="label-studio (.json), doccano or prodigy (.jsonl).")
    ] = None,
    ray: options.Ray = None,
) -> None:
    """Write the items most worth labelling to a file."""
    chosen = options.parse_settings(settings, "pick", method)
    batch = open_project(folder).pick(
        count, output, method, seed, audit=audit, fresh=fresh, exact=exact, format=format_, ray=ray, **chosen
    )
    say(f"Wrote {counted(len(batch), 'audit item' if audit else 'item')} to {output}.")
    if batch.is_empty():
        return
    if format_ not in (None, "table") or output.suffix.lower() == ".json":
        suggest("import", folder, f"exported{output.suffix}", before="Label and export them, then:")
    else:
        suggest("import", folder, output, before="Fill in its `label` column, then:")


@app.command("import")
def import_labels(
    folder: Folder,
    batch: Annotated[
        Path, Argument(metavar="BATCH", help="A file with `id` and `label`, or a labelling tool's export.")
    ],
    encoding: Encoding = None,
) -> None:
    """Store the labels of a filled-in batch."""
    say(f"Stored {counted(open_project(folder).import_labels(batch, encoding), 'new label')}.")
    suggest("train", folder)


@app.command()
def label(
    folder: Folder,
    port: Annotated[int | None, Option(min=0, max=65535, help="By default 8765, or any free one.")] = None,
    host: Annotated[str, Option(help="The address to listen on. Any but loopback requires a token.")] = "127.0.0.1",
    no_open: Annotated[bool, Option("--no-open", help="Do not open a browser.")] = False,
) -> None:
    """Label in the browser while the model learns."""
    from fewlabel.web.server import serve

    serve(open_project(folder), host, port, not no_open)


@app.command()
def train(
    folder: Folder,
    method: Method = "auto",
    finetune: Annotated[bool, Option("--finetune", help="Train the encoder too. It takes minutes.")] = False,
    minutes: options.Minutes = None,
    related: Annotated[
        list[str] | None,
        Option(metavar="COL|FILE", help="For multi-task: another label column or labelled file; may be repeated."),
    ] = None,
    preset: Annotated[str | None, Option(metavar="NAME", help="The paper's settings for cifar10 or imdb.")] = None,
    settings: Settings = None,
    seed: Seed = 0,
) -> None:
    """Learn from the labelled and the unlabelled items."""
    named = [f"{name}={value}" for name, value in (("minutes", minutes), ("preset", preset)) if value is not None]
    chosen = options.parse_settings([*named, *(settings or [])], "learn", method, finetune)
    say(f"Trained: {open_project(folder).train(method, seed, finetune=finetune, related=related or (), **chosen)}.")
    suggest("predict", folder, "-o", "predictions.csv")


@app.command()
def predict(
    folder: Folder,
    data: Annotated[Path | None, Argument(metavar="[DATA]", help="New items; by default the project's own.")] = None,
    output: Annotated[Path, Option("-o", "--output", help=OUTPUT_HELP)] = Path("predictions.csv"),
    max_error: Annotated[
        str | None,
        Option(metavar="RATE", help="Mark the predictions that the audit shows to be this safe, such as 5%."),
    ] = None,
    encoding: Encoding = None,
    ray: options.Ray = None,
) -> None:
    """Write every row with its predicted class and the confidence."""
    rate = None if max_error is None else options.parse_rate(max_error)
    if ray:
        say(f"Wrote {counted(open_project(folder).predict_on_ray(ray, output, data, rate), 'row')} to {output}.")
        return
    frame = open_project(folder).predict(data, output, rate, encoding)
    say(f"Wrote {counted(len(frame), 'row')} to {output}.")
    if rate is not None:
        accepted = int(frame["accepted"].sum())
        say(f"{accepted:,} are accepted and {len(frame) - accepted:,} left for review.")
        if accepted:
            like = "" if data is None else ", provided that these rows are like the project's"
            say(f"With 90% confidence, at most {100 * rate:g}% of the accepted ones are wrong{like}.")
