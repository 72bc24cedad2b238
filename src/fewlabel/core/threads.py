"""Using every core: a block of rows a thread, each with single-threaded BLAS.

That keeps the cores busy between matrix products too. BLAS's own threads wait by spinning, which makes small products
many times slower as soon as anything else runs, such as the user's browser.
"""

import os
import sys
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ContextDecorator
from threading import Lock
from typing import Any, TypeVar

from threadpoolctl import ThreadpoolController

Job = TypeVar("Job")
Result = TypeVar("Result")


class _PlainBlas(ContextDecorator):
    """The limit is the whole process's, so the first to enter sets it and the last to leave lifts it."""

    def __init__(self) -> None:
        self._lock, self._inside = Lock(), 0
        self._libraries: Any = None
        self._limit: Any = None
        self._with_scipy: bool | None = None
        self.cores = 1

    def __enter__(self) -> None:
        with self._lock:
            with_scipy = "scipy.linalg" in sys.modules  # which brings a BLAS of its own
            if with_scipy != self._with_scipy:
                self._lift()
                self._libraries, self._with_scipy = ThreadpoolController().select(user_api="blas"), with_scipy
            if self._limit is None:
                self.cores = max((each["num_threads"] for each in self._libraries.info()), default=os.cpu_count() or 1)
                self._limit = self._libraries.limit(limits=1)
            self._inside += 1

    def __exit__(self, *_: object) -> None:
        with self._lock:
            self._inside -= 1
            if self._inside == 0:
                self._lift()

    def _lift(self) -> None:
        if self._limit is not None:
            self._limit.restore_original_limits()
            self._limit = None


plain_blas = _PlainBlas()


def is_first_process() -> bool:
    """False in all but one of the processes that `accelerate launch` or `torchrun` started. That one writes."""
    return os.environ.get("RANK", "0") == "0"


def in_parallel(work: Callable[[Job], Result], jobs: Sequence[Job]) -> Iterator[Result]:
    """Results in order, on as many threads as BLAS would have used."""
    if len(jobs) < 2:
        yield from map(work, jobs)
        return
    with plain_blas, ThreadPoolExecutor(plain_blas.cores) as pool:
        yield from pool.map(work, jobs)
