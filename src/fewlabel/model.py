"""A trained model: fitting it by a named method, predicting with it, and its file."""

from collections.abc import Mapping
from dataclasses import dataclass, field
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
        """`codes` are positions in `classes`, each of which has a labelled row."""
        chosen = catalog.find("learn", method)
        learn = chosen.with_settings(settings or {})
        labelled = codes != UNLABELLED
        if not labelled.any():
            raise InputError("No row has a label yet; label a few first.")
        given = counted(int(labelled.sum()), "label")
        if len(classes) == 1:
            summary = f"{given} of one class so far, so it predicts that class for everything"
            return cls(Constant(np.ones(1)), classes, vectors.shape[1], chosen.name, summary)
        problem, working = Problem.of(vectors, codes, usable, seed, name_vectors)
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

    @plain_blas
    def probabilities(self, vectors: Rows) -> Floats:
        if vectors.shape[1] != self.width:
            raise InputError(
                f"X has {vectors.shape[1]} features, but Classifier is expecting {self.width} features as input."
            )
        probabilities = np.empty((len(vectors), len(self.classes)))
        with progress_bar("Predicting", len(vectors)) as bar:
            for start in range(0, len(vectors), PREDICTION_ROWS):
                rows = slice(start, start + PREDICTION_ROWS)
                probabilities[rows] = self.head(vectors[rows])
                bar.update(len(probabilities[rows]))
        return probabilities

    def save(self, path: Path) -> None:
        with replacing(_file(path)) as draft, draft.open("wb") as file:
            write_record(self, file)

    @staticmethod
    def load(path: Path) -> "Model":
        import fewlabel.encode.encoder
        import fewlabel.learn.auto  # noqa: F401  (these define the remaining storable types)

        path = _file(path)
        if not path.is_file():
            raise FewlabelError(f"There is no model at {path}; train or save one first.")
        with path.open("rb") as file:
            model: Model = read_record(file, path)
        return model


def _file(path: Path) -> Path:
    return path / FILE_NAME if path.is_dir() else path
