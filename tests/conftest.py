import logging
from dataclasses import dataclass

import numpy as np
import pytest
import torch
from hypothesis import HealthCheck, settings
from samples import blobs, write_csv

from fewlabel import Project
from fewlabel.cli import main

settings.register_profile(
    "quick", derandomize=True, max_examples=30, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("quick")


@pytest.fixture(autouse=True)
def same_initial_weights():
    """Or a test's own modules would depend on which tests ran before it."""
    torch.manual_seed(0)


@pytest.fixture(autouse=True)
def in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    yield
    logger = logging.getLogger("fewlabel")
    logger.handlers, logger.propagate = [], True


@dataclass
class Outcome:
    code: int
    out: str
    err: str


@pytest.fixture
def cli(capsys):
    """Runs a command in this process, and checks that it succeeds, or with `fails` that it says why in one line."""

    def run(*arguments, fails=False):
        capsys.readouterr()
        with pytest.raises(SystemExit) as ended:
            main([str(argument) for argument in arguments])
        outcome = Outcome(ended.value.code, *capsys.readouterr())
        assert bool(outcome.code) == fails, outcome
        if fails:
            assert outcome.err.splitlines()[-1].startswith("Error: ")
        return outcome

    return run


@pytest.fixture
def truth():
    """Writes pool.csv, a table of three clusters with ids from 0, and returns each row's class."""
    points, codes = blobs(300, 3, 4)
    write_csv("pool.csv", ["a", "b", "c", "d"], np.round(points, 3).tolist())
    return np.array(["red", "green", "blue"])[codes]


@pytest.fixture
def project(truth):
    return Project.init("project", "pool.csv")


@pytest.fixture
def trained(project, truth):
    project.import_labels({id_: truth[int(id_)] for id_ in project.pick(12)["id"]})
    project.train()
    return project
