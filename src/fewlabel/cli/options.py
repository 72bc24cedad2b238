"""Arguments and options that several commands share."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

from fewlabel.core.errors import InputError
from fewlabel.core.messages import quoted

if TYPE_CHECKING:
    from fewlabel.project import Project

OUTPUT_HELP = "A .csv, .tsv, .xlsx, .jsonl or .parquet file."

Folder = Annotated[Path, Argument(metavar="PROJECT", help="The project's folder.")]
Data = Annotated[
    Path,
    Argument(metavar="DATA", help="A .csv, .tsv, .xlsx, .json(l), .parquet, .txt or .npy file, or a folder of images."),
]
Inputs = Annotated[list[str] | None, Option("--input", metavar="COL", help="A column to learn from; may be repeated.")]
Label = Annotated[str | None, Option(metavar="COL", help="The column of known labels, if not `label`.")]
Encoders = Annotated[
    list[str] | None,
    Option(
        "--encoder", metavar="NAME", help="A Hugging Face model or its folder, with @int8 for speed; may be repeated."
    ),
]
Encoding = Annotated[str | None, Option(metavar="NAME", help="A text file's encoding, such as cp949.")]
IgnoreLabels = Annotated[
    bool, Option("--ignore-labels", help="Take no labels from the file or from subfolders' names.")
]
Method = Annotated[str, Option(metavar="NAME", help="See `fewlabel methods`.")]
Settings = Annotated[
    list[str] | None, Option("--set", metavar="NAME=VALUE", help="A method's setting; may be repeated.")
]
Seed = Annotated[int, Option(min=0, help="Fixes every random choice.")]
Minutes = Annotated[float | None, Option(help="Squeeze a longer run of gradient steps into this time.")]
Ray = Annotated[
    str | None,
    Option(metavar="ADDRESS", help="Read a folder of Parquet files on Ray: auto, local or HOST:PORT."),
]
Json = Annotated[bool, Option("--json", help="Print JSON.")]


def open_project(folder: Path) -> "Project":
    from fewlabel.project import Project

    return Project(folder)


def parse_settings(pairs: list[str] | None, stage: Any, method: str, finetune: bool = False) -> dict[str, Any]:
    from fewlabel import catalog
    from fewlabel.core import settings

    catalog.find(stage, method).check(parsed := settings.parse_settings(pairs or []), finetune)
    return parsed


def parse_rate(text: str) -> float:
    try:
        return float(text.strip().removesuffix("%").replace(",", ".")) / (100 if "%" in text else 1)
    except ValueError:
        raise InputError(f"{quoted(text)} is not a rate; write it like 5% or 0.05.") from None
