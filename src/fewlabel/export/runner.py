"""Predicts with the ONNX files in this folder. README.md says what it needs.

python predict.py < rows.jsonl
"""

import datetime
import json
import sys
import unicodedata
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime

from fewlabel.core.errors import InputError
from fewlabel.core.names import fold
from fewlabel.data.images import read_squares
from fewlabel.encode.windows import at_length_one, pad, split_into_windows, text_vectors

Row = dict[str, Any]

BATCH_ROWS, BATCH_TOKENS = 64, 2048


class Classifier:
    def __init__(self, folder: str | Path = Path(__file__).parent) -> None:
        onnxruntime.disable_telemetry_events()
        self.settings = json.loads(Path(folder, "settings.json").read_bytes())
        self.classes, parts = self.settings["classes"], self.settings["parts"]
        names = ["model.onnx", *(part["network"] for part in parts if "network" in part)]
        self.files: dict[str, Any] = {name: onnxruntime.InferenceSession(Path(folder, name)) for name in names}
        self.files |= {part["axes"]: np.load(Path(folder, part["axes"])) for part in parts if "axes" in part}
        for name in (part["tokenizer"] for part in parts if "tokenizer" in part):
            from tokenizers import Tokenizer

            self.files[name] = Tokenizer.from_file(str(Path(folder, name)))

    def predict(self, items: Sequence[Any]) -> list[Any]:
        return [self.classes[code] for code in self.predict_proba(items).argmax(axis=1)]

    def predict_proba(self, items: Sequence[Any]) -> np.ndarray:
        """An item is a dict by column name or, if there is one input, that input itself."""
        batches = (items[start : start + BATCH_ROWS] for start in range(0, len(items), BATCH_ROWS))
        found = [self.run("model.onnx", vectors=self.embed(batch)) for batch in batches]
        return np.vstack([np.empty((0, len(self.classes))), *found])

    def embed(self, items: Sequence[Any]) -> np.ndarray:
        rows = [self._row(item) for item in items]
        blocks = [getattr(self, f"_{part['kind']}")(part, rows) for part in self.settings["parts"]]
        return (np.hstack(blocks) * self.settings["scale"]).astype(np.float32)

    def run(self, name: str, **inputs: np.ndarray) -> np.ndarray:
        return self.files[name].run(None, inputs)[0]

    def _row(self, item: Any) -> Row:
        names = list(self.settings["inputs"])
        cells = {fold(name): cell for name, cell in (item.items() if isinstance(item, dict) else [(names[0], item)])}
        if missing := [name for name in names if fold(name) not in cells]:
            raise InputError(f"An item lacks {missing[0]!r}; give a dict with the keys {names}.")
        return {name: cells[fold(name)] for name in names}

    def _text(self, part: Row, rows: list[Row]) -> np.ndarray:
        def pool(batch: list[list[int]]) -> np.ndarray:
            ids, present = pad(batch, part["padding"])
            return self.run(part["network"], input_ids=ids, attention_mask=present)

        texts, tokenizer = _texts(part, rows), self.files[part["tokenizer"]]
        owners, windows = split_into_windows(tokenizer, texts, part["prompt"], part["window"], part["padding"])
        return text_vectors(owners, windows, BATCH_TOKENS, lambda batches: map(pool, batches))

    def _ngrams(self, part: Row, rows: list[Row]) -> np.ndarray:
        axes, places = self.files[part["axes"]], part["ngrams"]
        vectors = np.zeros((len(rows), axes.shape[1]), np.float32)
        for vector, text in zip(vectors, _texts(part, rows), strict=True):
            words = [f" {word} " for word in text.lower().split()]
            found = (word[at : at + size] for word in words for size in (2, 3) for at in range(len(word) - size + 1))
            counts = Counter(places[ngram] for ngram in found if ngram in places)
            vector += np.log1p(list(counts.values())) @ axes[list(counts)]
            vector[0] += not vector.any()
        return at_length_one(vectors)

    def _image(self, part: Row, rows: list[Row]) -> np.ndarray:
        pixels, problems = read_squares([row[part["column"]] for row in rows], part["side"])
        if problems:
            raise InputError(f"{part['column']}: {next(iter(problems.values()))}.")
        return self.run(part["network"], pixels=pixels)

    def _cells(self, part: Row, rows: list[Row]) -> np.ndarray:
        blocks: list[Any] = []
        for column in part["columns"]:
            cells = [row[column["column"]] for row in rows]
            if "values" in column:
                blocks.append([[fold(_written(cell)) == value for value in column["values"]] for cell in cells])
                continue
            values = np.array([[_quantity(cell, column["kind"])] for cell in cells])
            scaled = np.clip((values - column["mean"]) / column["deviation"], -part["furthest"], part["furthest"])
            blocks += [np.nan_to_num(scaled), part["gap"] * np.isnan(values)][: 1 + column["marks_gaps"]]
        return np.hstack(blocks) / part["scale"]

    def _vector(self, part: Row, rows: list[Row]) -> np.ndarray:
        vectors = np.array([row[part["column"]] for row in rows], np.float32)
        if not np.isfinite(vectors).all():
            raise InputError(f"{part['column']} holds NaN or infinity.")
        return vectors


def _texts(part: Row, rows: list[Row]) -> list[str]:
    joined = (" ".join(_written(row[name]) for name in part["columns"]) for row in rows)
    return [" ".join(unicodedata.normalize("NFC", text).split()) for text in joined]


def _written(cell: Any) -> str:
    return "" if cell is None or cell != cell else str(cell)


def _quantity(cell: Any, kind: str) -> float:
    """A date is days since 1970, by its own clock."""
    if not _written(cell).strip():
        return np.nan
    if kind == "date":
        moment = datetime.datetime.fromisoformat(str(cell)).replace(tzinfo=None)
        return (moment - datetime.datetime(1970, 1, 1)) / datetime.timedelta(days=1)
    if isinstance(cell, str):
        raise InputError(f"{cell!r} is a text; give a number.")
    return float(cell) if np.isfinite(cell) else np.nan


if __name__ == "__main__":
    model = Classifier()
    for chances in model.predict_proba([json.loads(line) for line in sys.stdin.buffer if line.strip()]):
        print(json.dumps({"prediction": model.classes[chances.argmax()], "confidence": round(chances.max(), 4)}))
