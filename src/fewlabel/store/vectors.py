"""A growing matrix on disk: little-endian float32, a row an item, readable by memory mapping."""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from fewlabel.core.arrays import Floats


@dataclass(frozen=True)
class VectorFile:
    path: Path
    width: int

    def __len__(self) -> int:
        """Whole rows only: a kill in the middle of a write costs that write and nothing else."""
        return self.path.stat().st_size // (4 * self.width) if self.path.exists() else 0

    def write(self, first_row: int, vectors: Floats) -> None:
        """Write at a position rather than append, so that two processes doing the same work do no harm."""
        self.path.parent.mkdir(exist_ok=True)
        self.path.touch()
        with self.path.open("rb+") as file:
            file.seek(4 * self.width * first_row)
            file.write(np.ascontiguousarray(vectors, dtype="<f4").data)
            file.flush()
            os.fsync(file.fileno())

    def read(self, rows: int) -> Floats:
        return np.asarray(np.memmap(self.path, dtype="<f4", mode="r", shape=(rows, self.width)))


@dataclass(frozen=True)
class JoinedVectors:
    """Several files' rows side by side, read only as they are asked for."""

    blocks: list[Floats]
    scale: float

    @property
    def shape(self) -> tuple[int, int]:
        return len(self), sum(block.shape[1] for block in self.blocks)

    def __len__(self) -> int:
        return len(self.blocks[0])

    def __getitem__(self, rows: Any) -> Floats:
        joined = np.hstack([block[rows] for block in self.blocks])
        joined *= self.scale
        return joined
