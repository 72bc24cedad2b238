"""Saving a run as it goes, so that after a kill it goes on to the same result."""

import shutil
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from os import PathLike
from pathlib import Path
from typing import Any

import torch
from accelerate import PartialState

from fewlabel.core.files import replacing
from fewlabel.core.messages import log
from fewlabel.core.records import fingerprint
from fewlabel.neural.journal import Journal
from fewlabel.neural.step import Run

LEAST_SECONDS_APART = 5.0
MOST_TIME_SAVING = 0.02


@contextmanager
def checkpoint_folder(within: str | PathLike[str] | None, described: list[Any]) -> Iterator[Path | None]:
    """Named for all that decides a run's result. It stays only if the run is interrupted."""
    if within is None:
        yield None
        return
    processes = PartialState()
    folder = Path(within) / f"run-{fingerprint([described, processes.num_processes])}"
    yield folder
    if processes.is_main_process and folder.exists():
        shutil.rmtree(folder, ignore_errors=True)
        with suppress(OSError):  # it holds something else too
            folder.parent.rmdir()


class Saver:
    def __init__(self, path: Path | None, run: Run[Any], optimiser: Any, journal: Journal, writes: bool) -> None:
        self.path, self.run, self.optimiser, self.journal, self.writes = path, run, optimiser, journal, writes
        self.due = LEAST_SECONDS_APART

    def restore(self) -> tuple[int, float, float]:
        """The number of steps taken, the progress at the last of them, and the seconds spent."""
        if self.path is None or not self.path.is_file():
            return 0, -1.0, 0.0
        saved = torch.load(self.path, map_location="cpu", weights_only=True)
        self.run.modules.load_state_dict(saved["modules"])
        self.optimiser.load_state_dict(saved["optimiser"])
        self.run.memory.update({name: values.numpy() for name, values in saved["memory"].items()})
        self.journal.records, self.journal.pending = saved["journal"]
        number, progress, seconds = saved["clock"]
        self.due += seconds
        log.info(f"Resuming an interrupted run after step {number:,}.")
        return number, progress, seconds

    def save_if_due(self, number: int, progress: float, seconds: float, finished: bool = False) -> None:
        """A finished stage is saved too, unless it is quicker to repeat: a later stage may be interrupted."""
        if self.path is None or not self.writes or seconds < (LEAST_SECONDS_APART if finished else self.due):
            return
        began = time.monotonic()
        saved = {
            "modules": self.run.modules.state_dict(),
            "optimiser": self.optimiser.state_dict(),
            "memory": {name: torch.tensor(values) for name, values in self.run.memory.items()},
            "journal": (self.journal.records, self.journal.pending),
            "clock": (number, progress, seconds),
        }
        self.path.parent.mkdir(parents=True, exist_ok=True)
        with replacing(self.path) as draft, draft.open("wb") as file:
            torch.save(saved, file)
        self.due = seconds + max(LEAST_SECONDS_APART, (time.monotonic() - began) / MOST_TIME_SAVING)
