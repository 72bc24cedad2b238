"""An open project folder, and a snapshot of its labels as arrays."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import IO, Any

import numpy as np

from fewlabel.core.arrays import UNLABELLED, Integers, Mask, keep_labels
from fewlabel.core.files import replacing
from fewlabel.core.names import fold
from fewlabel.core.records import fingerprint
from fewlabel.store.answers import Answer, Answers
from fewlabel.store.classes import Classes
from fewlabel.store.database import Database
from fewlabel.store.items import Items
from fewlabel.store.vectors import JoinedVectors, VectorFile


class Workspace:
    def __init__(self, folder: Path, create: bool = False) -> None:
        self.folder = folder
        self.cache = folder / "cache"
        self.model_path = folder / "model.npz"
        self.database = Database(folder, create)
        self.items = Items(self.database)
        self.classes = Classes(self.database)
        self.answers = Answers(self.database)

    @property
    def layout(self) -> dict[str, Any]:
        """`inputs` (each one's kind), `columns` (all that are stored), and the `id` and `label` columns' names."""
        return self.database.setting("layout")

    @property
    def shown_columns(self) -> list[str]:
        """What a person is shown of an item: its input or, as nobody can read a vector, whatever came with that."""
        layout = self.layout
        others = [
            name for name in layout["columns"] if name not in (layout["id"], layout["label"]) and fold(name) != "label"
        ]
        return [name for name in layout["inputs"] if name in layout["columns"]] or others

    @property
    def large_pool(self) -> dict[str, Any] | None:
        """If the items are a sample: `data`, the whole pool's path, and whether its rows are `numbered` by place."""
        return self.database.setting("cluster")

    @contextmanager
    def caching(self, path: Path) -> Iterator[IO[bytes]]:
        """Write a file in the cache, whole or not at all. The user may have deleted the folder."""
        self.cache.mkdir(exist_ok=True)
        with replacing(path) as draft, draft.open("wb") as file:
            yield file

    def stored_vectors(self, rows: int) -> JoinedVectors | None:
        """The first `rows` vectors, if they are all on disk. It loads no encoder, so it is quick."""
        plan = self.database.setting("vectors")
        files = [VectorFile(self.folder / name, width) for name, width in plan["files"]]
        whole = all(len(file) >= rows for file in files)
        return JoinedVectors([file.read(rows) for file in files], plan["scale"]) if whole else None

    def labels(self) -> dict[str, str]:
        state = self.snapshot()
        rows = state.answered("label")
        return dict(zip(self.items.ids(rows), map(state.names.__getitem__, state.class_ids[rows]), strict=True))

    def snapshot(self, rows: int | None = None) -> "Snapshot":
        """Of the first `rows` items: more may have been added since their vectors were read."""
        with self.database.transaction(write=False):
            size = len(self.items) if rows is None else rows
            twins = np.arange(len(self.items))
            duplicates = self.items.duplicates()
            twins[list(duplicates)] = list(duplicates.values())
            return Snapshot(
                twins[:size],
                {row: answer for row, answer in self.answers.current().items() if row < size},
                self.classes.names(),
                [row for row in self.items.problems() if row < size],
                [row for row in self.answers.offered("picked") if row < size],
                [row for row in self.answers.offered("audit") if row < size],
                self.answers.last_event(),
                self.database.setting("audit_seed"),
            )


@dataclass(frozen=True)
class Snapshot:
    twins: Integers  # for each row, the first row with the same input
    answers: dict[int, Answer]  # in the order given
    names: dict[int, str]
    problems: list[int]
    picked: list[int]
    audit: list[int]
    last_event: int
    audit_seed: int

    def __len__(self) -> int:
        return len(self.twins)

    def mask(self, rows: Any) -> Mask:
        mask = np.zeros(len(self), bool)
        mask[rows] = True
        return mask

    def with_twins(self, rows: Any) -> Mask:
        return self.mask(self.twins[rows])[self.twins]

    def taken(self, pending: Sequence[int]) -> Mask:
        """The rows that are not to be picked: answered, in the audit, `pending`, or a duplicate of those."""
        return self.with_twins([*self.answers, *self.audit, *pending])

    def answered(self, kind: str) -> list[int]:
        return [row for row, answer in self.answers.items() if answer.kind == kind]

    @cached_property
    def class_ids(self) -> Integers:
        """Each row's class, audit rows included."""
        ids = np.full(len(self), UNLABELLED)
        labelled = self.answered("label")
        ids[labelled] = [self.answers[row].class_id for row in labelled]
        return ids

    @cached_property
    def usable(self) -> Mask:
        return ~self.mask(self.problems) & ~(
            self.with_twins(self.answered("unusable")) & (self.class_ids == UNLABELLED)
        )

    @cached_property
    def training(self) -> tuple[Integers, Integers]:
        """The ids of the classes to learn, and each row's position among them. Audit labels are not here."""
        ids = np.arange(max(self.names, default=0) + 1)
        return keep_labels(ids, self.class_ids, self.usable & ~self.mask(self.audit))

    @cached_property
    def waiting(self) -> list[int]:
        """Rows that were picked and have no answer, not even through a duplicate."""
        settled = self.taken(self.problems)
        return [row for row in self.picked if not settled[row]]

    @cached_property
    def put_off(self) -> list[int]:
        """Rows skipped until later, one of each group of duplicates, that still lack a label."""
        done = self.with_twins([*self.answered("label"), *self.audit]) | ~self.usable
        return list({self.twins[row]: row for row in self.answered("later") if not done[row]}.values())

    @cached_property
    def random_order(self) -> Integers:
        """Fixed for the project: rows that are added fall in between the others."""
        return np.argsort(np.random.default_rng(self.audit_seed).random(len(self)))

    @cached_property
    def audit_order(self) -> Integers:
        """The usable rows that are not trained on, in the random order."""
        return self.random_order[(self.usable & (self.training[1] == UNLABELLED))[self.random_order]]

    @cached_property
    def audit_rows(self) -> Integers:
        """Those of the audit that are usable."""
        return np.flatnonzero(self.mask(self.audit) & self.usable)

    @cached_property
    def audit_is_fair(self) -> bool:
        """Whether the audit holds (nearly) the whole start of the random order. Adding items opens holes in that."""
        drawn = self.mask(self.audit)[self.audit_order]
        return bool(drawn[drawn.sum() :].sum() <= 0.05 * drawn.sum())

    @cached_property
    def training_digest(self) -> str:
        class_ids, codes = self.training
        rows = np.flatnonzero(codes != UNLABELLED)
        return fingerprint([rows, class_ids[codes[rows]]])
