"""The commands that try fewlabel out on data whose labels are known."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

from typer import Argument, Option, Typer

from fewlabel.cli import options
from fewlabel.cli.output import say, show_table, suggest
from fewlabel.core.errors import InputError

if TYPE_CHECKING:
    from fewlabel.evaluate.simulation import Strategy

app = Typer()
PICTURES = (".png", ".svg", ".pdf")
SPEC_HELP = "A method to try, with any settings, like {}; may be repeated."


@app.command()
def simulate(
    data: options.Data,
    budget: Annotated[
        int | None, Option("-n", "--budget", min=1, help="Labels in all; by default 8 a class, and at least 80.")
    ] = None,
    pickers: Annotated[
        list[str] | None, Option("--pick", metavar="NAME", help=SPEC_HELP.format("probcover:delta=0.5"))
    ] = None,
    learners: Annotated[
        list[str] | None, Option("--method", metavar="NAME", help=SPEC_HELP.format("self-training:threshold=0.9"))
    ] = None,
    test: Annotated[Path | None, Option(help="Labelled rows to score on; by default a random fifth of DATA.")] = None,
    metric: Annotated[Literal["accuracy", "macro-f1", "coverage"], Option(help="What to show.")] = "accuracy",
    output: Annotated[Path, Option("-o", "--output", help="The curves, as .png, .svg or .pdf.")] = Path("curves.png"),
    seeds: Annotated[int, Option(min=1, help="How many repeats.")] = 3,
    seed: options.Seed = 0,
    inputs: options.Inputs = None,
    label: options.Label = None,
    encoders: options.Encoders = None,
    encoding: options.Encoding = None,
) -> None:
    """Replay the loop on a labelled file, beside random picks and training on labels alone."""
    from fewlabel.evaluate import simulation
    from fewlabel.evaluate.plot import draw_curves
    from fewlabel.evaluate.tasks import read_tasks

    if output.suffix.lower() not in PICTURES or not output.parent.is_dir():
        raise InputError(f"{output}: give a file ending in {', '.join(PICTURES)}, in a folder that exists.")
    strategies = _strategies(pickers or ["auto"], learners or ["auto"])
    tasks = read_tasks(data, test, range(seed, seed + seeds), inputs or [], label, encoders or [], encoding)
    task = tasks[seed]
    budgets = simulation.rounds_up_to(min(budget or 8 * max(len(set(task.truth)), 10), len(task.pool)))
    curves = simulation.curves(simulation.simulate(tasks, strategies, budgets), metric.replace("-", "_"))
    say(
        f"{metric.capitalize()} in %, mean ± standard deviation over {seeds} seeds; "
        f"{len(task.pool):,} in the pool, {len(task.test):,} in the test."
    )
    rows = [
        (name, *(f"{100 * mean:.1f} ± {100 * spread:.1f}" for mean, spread in curve.values()))
        for name, curve in curves.items()
    ]
    show_table([("picking + learning / labels", *budgets), *rows])
    draw_curves(curves, metric, output)
    say(f"Drew the curves in {output}.")


def _strategies(pickers: list[str], learners: list[str]) -> list["Strategy"]:
    """Every pair asked for; then the first picker on labels alone, and random picks with each."""
    from fewlabel import catalog
    from fewlabel.core.settings import parse_named
    from fewlabel.evaluate.simulation import Strategy

    pairs = [(picker, learner) for picker in pickers for learner in learners]
    pairs += [(pickers[0], "supervised"), ("random", learners[0]), ("random", "supervised")]
    strategies = []
    for pair in dict.fromkeys(pairs):
        (picker, for_picker), (learner, for_learner) = map(parse_named, pair)
        catalog.find("pick", picker).check(for_picker)
        catalog.find("learn", learner).check(for_learner)
        strategies.append(Strategy(picker, learner, for_picker, for_learner))
    return strategies


@app.command()
def demo(
    data: Annotated[Literal["messages", "digits"], Argument(help="digits needs no download.")] = "messages",
    folder: Annotated[
        Path | None, Option(help="Where to put the project; by default a new fewlabel-demo folder.")
    ] = None,
) -> None:
    """Run the whole loop on example data."""
    from fewlabel.demo import run_demo

    result = run_demo(data, folder)
    say(f"\nAccuracy with {result.labels} labels, on {result.held_out} items that the project never saw:")
    show_table(
        [
            ("  fewlabel", f"{result.accuracy:.1%}"),
            ("  random picks, labels alone", f"{result.baseline:.1%} (mean of 10)"),
        ]
    )
    suggest("label", result.folder, before="\nGo on labelling in the browser:")
    suggest("init", "my-project", "my-file.csv", before="Or start on your own data:")
