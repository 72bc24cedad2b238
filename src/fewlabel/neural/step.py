"""What a loss term sees: the run's modules and memory, and one step's rows.

Every random draw follows from the seed, the step's number and a key. So a run resumes with no random state, and adding
a term changes no other term's rows or dropout.
"""

import zlib
from collections.abc import Callable, Hashable
from dataclasses import dataclass, field
from typing import Any, Generic, TypeVar

import numpy as np
import torch
from accelerate import PartialState
from accelerate.utils import gather_object

from fewlabel.core.arrays import Integers
from fewlabel.core.devices import seed_torch

Data = TypeVar("Data")
Result = TypeVar("Result")

BUCKET = 32  # batches whose rows are sorted by length together


@dataclass
class Stream:
    """Rows in a new order each epoch, in batches of at most `size`."""

    rows: Integers
    size: int
    lengths: Integers | None = None  # of every row of the data; rows of like length then share a batch
    _dealt: tuple[int, Integers, list[Integers]] | None = None

    @property
    def batches(self) -> int:
        return -(-len(self.rows) // self.size)

    def batch(self, number: int, seed: list[int]) -> Integers:
        epoch, position = divmod(number, self.batches)
        if self._dealt is None or self._dealt[0] != epoch or self._dealt[1] is not self.rows:
            rng = np.random.default_rng([*seed, epoch])
            order = rng.permutation(self.rows)
            if self.lengths is not None:  # blurred, or a few rows would always meet the same others
                blurred = self.lengths[order] * rng.uniform(0.85, 1.15, len(order))
                order = order[np.lexsort((blurred, np.arange(len(order)) // (BUCKET * self.size)))]
            batches = np.array_split(order, self.batches)
            self._dealt = epoch, self.rows, [batches[at] for at in rng.permutation(len(batches))]
        return self._dealt[2][position]


@dataclass
class Run(Generic[Data]):
    data: Data
    modules: torch.nn.ModuleDict
    streams: dict[str, Stream]
    steps: int
    seed: int
    memory: dict[str, np.ndarray] = field(default_factory=dict)  # the same in every process, and saved with the run


class Step(Generic[Data]):
    def __init__(self, run: Run[Data], number: int, progress: float, previous: float = -1.0) -> None:
        """`progress` is the share of the run that is done, and `previous` what it was a step ago."""
        self.run, self.data, self.modules, self.memory = run, run.data, run.modules, run.memory
        self.number, self.progress, self.previous = number, progress, previous
        self.processes = PartialState()
        self.notes: dict[str, float] = {}
        self.term = ""
        self._done: dict[Hashable, Any] = {}

    def once(self, key: Hashable, work: Callable[[np.random.Generator], Result]) -> Result:
        """Do the work the first time that this step needs it, with randomness of its own."""
        if key not in self._done:
            rng = np.random.default_rng([self.run.seed, self.number, self.processes.process_index, _code(key)])
            seed_torch(int(rng.integers(2**62)), self.processes.device)
            self._done[key] = work(rng)
        return self._done[key]

    def stream(self, name: str) -> Stream:
        stream = self.run.streams[name.partition(":")[0]]
        if (rows := self.memory.get(f"rows of {name}")) is not None:
            stream = self.run.streams.setdefault(name, Stream(rows, stream.size, stream.lengths))
            stream.rows = rows
        return stream

    def restrict(self, name: str, rows: Integers) -> None:
        """From now on the stream draws from these rows. "labelled:kept" is a new stream, sized as "labelled" is."""
        self.memory[f"rows of {name}"] = rows

    def rows(self, stream: str) -> Integers:
        number = self.number * self.processes.num_processes + self.processes.process_index
        return self.stream(stream).batch(number, [self.run.seed, _code(stream)])

    def begins(self, rounds: int, after: float = 0.0) -> bool:
        """Whether this step is the first of one of `rounds` equal parts of the run from progress `after` on."""
        now, before = ((progress - after) / (1 - after) * rounds // 1 for progress in (self.progress, self.previous))
        return now >= 0 and now > before

    def everywhere(self, values: np.ndarray) -> np.ndarray:
        """Every process's values, joined."""
        return values if self.processes.num_processes == 1 else np.concatenate(gather_object([values]))

    def running_mean(self, name: str, values: np.ndarray, start: Any) -> np.ndarray:
        """Of the rows of `values`, over about the last twentieth of the run. It moves once a step."""

        def update(_: object) -> np.ndarray:
            decay = self.decay(0.05)
            mean = decay * self.memory.get(name, start) + (1 - decay) * self.everywhere(values).mean(axis=0)
            self.memory[name] = np.asarray(mean)
            return self.memory[name]

        return self.once(("running mean", name), update)

    def decay(self, share: float) -> float:
        """That of an average over about this share of the run; at most the papers' 0.999, which suits 10^5 steps."""
        steps = self.number / self.progress if self.progress else self.run.steps
        return min(1 - 1 / max(share * steps, 2), 0.999)

    def note(self, name: str, value: float) -> None:
        """Log a figure of the term that is being computed."""
        self.notes[f"{self.term} {name}".strip()] = float(value)

    def tensor(self, values: np.ndarray) -> torch.Tensor:
        dtype = torch.float32 if values.dtype.kind == "f" else None
        return torch.as_tensor(values, dtype=dtype, device=self.processes.device)


def _code(key: Hashable) -> int:
    return zlib.crc32(repr(key).encode())
