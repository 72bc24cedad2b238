"""The commands for tasks whose labels are sequences."""

import json
import logging
from pathlib import Path
from typing import Annotated

from typer import Argument, Option, Typer

from fewlabel.cli import options
from fewlabel.cli.options import Encoding, Json, Method, Minutes, Seed, Settings
from fewlabel.cli.output import say, show_table, suggest
from fewlabel.core.errors import InputError
from fewlabel.core.messages import counted, log

app = Typer(name="seq", help="Learn to write a target for each source from a few pairs.", no_args_is_help=True)

Pairs = Annotated[Path, Argument(metavar="PAIRS", help="A table with the columns `source` and `target`.")]
ModelFile = Annotated[Path, Argument(metavar="MODEL", help="The file that `seq train` wrote.")]
SourceColumn = Annotated[str, Option("--source", metavar="COL", help="The column of sources.")]
TargetColumn = Annotated[str, Option("--target", metavar="COL", help="The column of targets.")]
Beams = Annotated[int, Option(min=1, max=64, help="The beam search's width; 1 is greedy, and quickest.")]


@app.command()
def train(
    pairs: Pairs,
    output: Annotated[Path, Option("-o", "--output", metavar="MODEL", help="The model's file.")] = Path("model.npz"),
    sources: Annotated[Path | None, Option(metavar="FILE", help="Unpaired sources, one a line.")] = None,
    targets: Annotated[Path | None, Option(metavar="FILE", help="Unpaired targets, one a line.")] = None,
    method: Method = "auto",
    model: Annotated[str | None, Option(metavar="NAME", help="A Hugging Face encoder-decoder, or scratch.")] = None,
    minutes: Minutes = None,
    settings: Settings = None,
    seed: Seed = 0,
    source: SourceColumn = "source",
    target: TargetColumn = "target",
    encoding: Encoding = None,
) -> None:
    """Learn from the pairs and from any unpaired texts."""
    from fewlabel.data.pairs import read_lines, read_pairs
    from fewlabel.sequences import SequenceModel

    if not output.parent.is_dir():
        raise InputError(f"{output}: the folder {output.parent} does not exist; create it or choose another path.")
    if any(path and output.resolve() == path.resolve() for path in (pairs, sources, targets)):
        raise InputError(f"{output} is one of the files to learn from; give the model another name.")
    chosen = options.parse_settings([*[f"minutes={minutes}"] * (minutes is not None), *(settings or [])], "seq", method)
    more = [
        read_lines(path, column, encoding) if path else () for path, column in ((sources, source), (targets, target))
    ]
    learner = SequenceModel(method, model, seed, **{"checkpoints": output.with_name(f".{output.name}.resume")} | chosen)
    learner.fit(*read_pairs(pairs, source, target, encoding), *more).save(output)
    say(f"Trained: {learner.summary_}.")
    suggest("seq", "predict", output, "FILE", "-o", "predictions.tsv")


@app.command()
def predict(
    model: ModelFile,
    file: Annotated[Path, Argument(metavar="FILE", help="Sources: one a line, or a table's `source` column.")],
    output: Annotated[Path, Option("-o", "--output", help=options.OUTPUT_HELP)] = Path("predictions.tsv"),
    beams: Beams = 4,
    source: SourceColumn = "source",
    encoding: Encoding = None,
) -> None:
    """Write each source with its predicted target."""
    import polars as pl

    from fewlabel.data.pairs import read_lines
    from fewlabel.data.table import text_column
    from fewlabel.data.write import check_writable, write_table
    from fewlabel.sequences import SequenceModel

    check_writable(output)
    lines = read_lines(file, source, encoding)
    predictions = SequenceModel.load(model).predict(lines, beams)
    write_table(pl.DataFrame([text_column("source", lines.given), text_column("prediction", predictions)]), output)
    say(f"Wrote {counted(len(predictions), 'row')} to {output}.")


@app.command()
def evaluate(
    model: ModelFile,
    pairs: Pairs,
    beams: Beams = 4,
    as_json: Json = False,
    source: SourceColumn = "source",
    target: TargetColumn = "target",
    encoding: Encoding = None,
) -> None:
    """Score the model on pairs that it was not trained on."""
    from fewlabel.data.pairs import read_pairs
    from fewlabel.sequences import SequenceModel

    if as_json:
        log.setLevel(logging.WARNING)
    scores = SequenceModel.load(model).evaluate(*read_pairs(pairs, source, target, encoding), beams)
    if as_json:
        say(json.dumps(scores, indent=2))
        return
    show_table(
        [
            ("Rows:", f"{scores['rows']:,}"),
            ("Exact match:", f"{scores['exact_match']:.1f}%"),
            (f"{scores['unit'].capitalize()} error rate:", f"{scores['error_rate']:.1f}%"),
            ("chrF:", f"{scores['chrf']:.1f}"),
            ("BLEU:", f"{scores['bleu']:.1f}"),
        ]
    )
