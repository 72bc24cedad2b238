"""A trained model: fitting it by a named method, predicting with it, and its file."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from os import PathLike, fspath
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from fewlabel import catalog
from fewlabel.core.arrays import UNLABELLED, Floats, Integers, Mask, Seed
from fewlabel.core.errors import FewlabelError, InputError
from fewlabel.core.files import replacing
from fewlabel.core.messages import counted, progress_bar
from fewlabel.core.records import read_record, storable, write_record
from fewlabel.core.threads import plain_blas
from fewlabel.core.working import Rows
from fewlabel.learn.heads import Constant, Head
from fewlabel.learn.problem import Problem

if TYPE_CHECKING:
    from fewlabel.encode.encoder import Encoder

FILE_NAME = "model.npz"
PREDICTION_ROWS = 20_000


@storable
@dataclass(frozen=True)
class Model:
    head: Head
    classes: np.ndarray
    width: int
    method: str
    summary: str
    encoder: "Encoder | None" = None
    notes: dict[str, Any] = field(default_factory=dict)

    @classmethod
    @plain_blas
    def fit(
        cls,
        vectors: Rows,
        codes: Integers,
        classes: np.ndarray,
        method: str = "auto",
        settings: Mapping[str, Any] | None = None,
        seed: Seed = 0,
        usable: Mask | None = None,
        name_vectors: Floats | None = None,
    ) -> "Model":
        """By a method that refits. `codes` are positions in `classes`, each of which has a labelled row."""
        chosen = catalog.find("learn", method)
        learn = chosen.with_settings(settings or {})
        labelled = codes != UNLABELLED
        if not labelled.any():
            raise InputError("No row has a label yet; label a few first.")
        given = counted(int(labelled.sum()), "label")
        if len(classes) == 1:
            summary = f"{given} of one class so far, so it predicts that class for everything"
            return cls(Constant(np.ones(1)), classes, vectors.shape[1], chosen.name, summary)
        problem, working = Problem.of(vectors, codes, usable, seed, name_vectors, wide=chosen.name == "auto")
        head = learn(problem)
        if len(problem.labels.rows) < labelled.sum():
            given = f"a sample of {len(problem.labels.rows):,} of {given}"
        others = "a sample of " * working.sampled + counted(len(problem.unlabelled), "unlabelled item")
        summary = f"{chosen.name}, on {given} of {len(classes)} classes"
        if chosen.name not in ("supervised", "nearest"):
            summary += f" and {others}"
        if choices := getattr(head, "choices", None):
            summary += f": {choices}"
        return cls(head, classes, vectors.shape[1], chosen.name, summary)

    def probabilities(self, vectors: Rows) -> Floats:
        probabilities = np.empty((len(vectors), len(self.classes)))
        for rows, some in self._in_pieces(vectors):
            probabilities[rows] = some
        return probabilities

    def likeliest(self, vectors: Rows) -> tuple[Integers, Floats]:
        """Each row's position in `classes`, and its probability. The memory does not grow with the classes."""
        codes, confidence = np.empty(len(vectors), np.int64), np.empty(len(vectors))
        for rows, some in self._in_pieces(vectors):
            codes[rows], confidence[rows] = some.argmax(axis=1), some.max(axis=1)
        return codes, confidence

    def _in_pieces(self, vectors: Rows) -> Iterator[tuple[slice, Floats]]:
        if vectors.shape[1] != self.width:
            raise InputError(
                f"X has {vectors.shape[1]} features, but Classifier is expecting {self.width} features as input."
            )
        with plain_blas, progress_bar("Predicting", len(vectors)) as bar:
            for start in range(0, len(vectors), PREDICTION_ROWS):
                rows = slice(start, start + PREDICTION_ROWS)
                yield rows, (probabilities := self.head(vectors[rows]))
                bar.update(len(probabilities))

    def with_origin(self, settings: Mapping[str, Any], seed: int | None, finetune: bool, **notes: Any) -> "Model":
        """Note how it was made. A teacher that was given as an object is no part of the model."""
        plain = {name: fspath(value) if isinstance(value, PathLike) else value for name, value in settings.items()}
        plain = {name: value for name, value in plain.items() if not hasattr(value, "model_")}
        return replace(self, notes=self.notes | {"settings": plain, "seed": seed, "finetune": finetune} | notes)

    @property
    def took_steps(self) -> bool:
        return "history" in self.notes

    def save(self, path: Path) -> None:
        save_record(self, path)

    @staticmethod
    def load(path: Path) -> "Model":
        if not isinstance(model := load_record(path), Model):
            raise InputError(f"{path} holds a sequence model, not a classifier; use `fewlabel seq predict`.")
        return model


def save_record(model: object, path: Path) -> None:
    with replacing(_file(path)) as draft, draft.open("wb") as file:
        write_record(model, file)


def load_record(path: Path) -> object:
    """A classifier or a sequence model."""
    import fewlabel.encode.encoder
    import fewlabel.learn.auto
    import fewlabel.neural.blueprint
    import fewlabel.neural.sequences.trained  # noqa: F401  (these define the remaining storable types)

    path = _file(path)
    if not path.is_file():
        raise FewlabelError(f"There is no model at {path}; train or save one first.")
    with path.open("rb") as file:
        return read_record(file, path)


def _file(path: Path) -> Path:
    return path / FILE_NAME if path.is_dir() else path
