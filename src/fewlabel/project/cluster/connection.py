"""Running jobs on Ray Data. Ray runs a job again if its worker dies, so every job must be safe to repeat."""

import atexit
import logging
import os
import pickle
import secrets
import shutil
import site
import sys
import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from logging.handlers import BufferingHandler
from pathlib import Path
from typing import Any, TypeVar

from fewlabel.core.errors import FewlabelError
from fewlabel.core.messages import first_line, log, progress_bar

Job = TypeVar("Job")
Result = TypeVar("Result")

MOST_WARNINGS = 10


def connect(address: str) -> Any:
    """Ray, connected. A connection that the program already has is kept."""
    if address == "local":
        os.environ.setdefault("RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER", "0")  # on any system: listen on loopback alone
    try:
        import ray
        import ray.data
    except ImportError:
        raise FewlabelError('--ray needs Ray; install fewlabel with the extra "[ray]".') from None
    if address.startswith("ray://"):
        raise FewlabelError("Ray Data does not work through Ray Client; run this on a node, with --ray auto.")
    quietly: dict[str, Any] = {"logging_level": logging.ERROR, "log_to_driver": False}
    if not ray.is_initialized() and address == "local":
        with _without_telemetry() as usual:
            ray.init(address, include_dashboard=False, runtime_env={"env_vars": usual}, **quietly)
    elif not ray.is_initialized():
        try:
            ray.init(address, **quietly)
        except (ConnectionError, ValueError) as error:
            reason = first_line(error)
            raise FewlabelError(f"No Ray cluster answers at {address} ({reason}); start one, or use local.") from error
    return ray


@contextmanager
def _without_telemetry() -> Iterator[dict[str, str]]:
    """Even with its usage reports off, a new cluster calls the clouds' metadata services to learn where it runs.

    It does not if its home folder has a launcher's configuration. Yields what gives the workers their usual home.
    """
    os.environ["RAY_USAGE_STATS_ENABLED"] = "0"
    os.environ.setdefault("RAY_AUTH_TOKEN", secrets.token_hex())  # or Ray would write one where no worker looks
    name, home = "USERPROFILE" if os.name == "nt" else "HOME", Path(tempfile.mkdtemp(prefix="fewlabel-ray-"))
    usual = {name: str(Path.home()), "PYTHONUSERBASE": site.getuserbase()}
    (home / "ray_bootstrap_config.yaml").write_text("{}")
    atexit.register(shutil.rmtree, home, ignore_errors=True)
    os.environ.update(usual | {name: str(home)})
    try:
        yield usual
    finally:
        os.environ.update(usual)


def workers(address: str) -> int:
    resources = connect(address).cluster_resources()
    return max(int(resources.get("GPU") or resources.get("CPU", 1)), 1)


def on_ray(address: str, title: str, work: Callable[[Job], Result], jobs: Sequence[Job]) -> list[Result]:
    """Each job's result, in order. A job gets a core, and a GPU if the cluster has any."""
    ray = connect(address)
    numbered = [{"number": number, "job": pickle.dumps(job)} for number, job in enumerate(jobs)]
    dataset = ray.data.from_items(numbered, override_num_blocks=len(jobs))
    dataset.context.enable_progress_bars = False
    dataset = dataset.map(partial(_attempt, work), num_gpus=min(ray.cluster_resources().get("GPU", 0), 1))
    results, said = {}, set[str]()
    with _hushed(logging.getLogger("ray.data")):
        for row in progress_bar(title, len(jobs), "part", dataset.iter_rows()):
            result, warnings = pickle.loads(row["outcome"])
            if isinstance(result, FewlabelError | OSError):
                raise result
            for warning in warnings:
                if warning not in said and len(said) < MOST_WARNINGS:
                    log.warning(warning)
                    said.add(warning)
            results[row["number"]] = result
    return [results[number] for number in range(len(jobs))]


def _attempt(work: Callable[[Any], Any], row: dict[str, Any]) -> dict[str, Any]:
    """What the user should read goes back as it is, and not inside a worker's traceback or log."""
    heard = BufferingHandler(sys.maxsize)
    log.addHandler(heard)
    try:
        result = work(pickle.loads(row["job"]))
    except (FewlabelError, OSError) as error:
        result = error
    finally:
        log.removeHandler(heard)
    warnings = [record.getMessage() for record in heard.buffer if record.levelno >= logging.WARNING]
    return {"number": row["number"], "outcome": pickle.dumps((result, warnings))}


@contextmanager
def _hushed(logger: logging.Logger) -> Iterator[None]:
    level = logger.level
    logger.setLevel(logging.ERROR)
    try:
        yield
    finally:
        logger.setLevel(level)
