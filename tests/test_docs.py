import re
import shlex
from pathlib import Path

import pytest

from fewlabel import catalog
from fewlabel.augment.choice import PERTURBATIONS
from fewlabel.core.settings import settings_of
from fewlabel.neural.options import Options
from fewlabel.neural.sequences.options import SequenceOptions

ROOT = Path(__file__).parent.parent
PAGES = {path.name: path.read_text(encoding="utf-8") for path in [ROOT / "README.md", *ROOT.glob("docs/*.md")]}


def test_commands_and_their_options_exist(cli):
    shell = "".join(block for page in PAGES.values() for block in re.findall(r"(?s)```sh\n(.*?)```", page))
    lines = re.findall(r"(?m)^fewlabel [a-z][^#\n]*", shell)
    assert len(lines) > 20
    for line in lines:
        words = shlex.split(line.replace("[", "").replace("]", ""))[1:]
        usage = cli(*words[: 2 if words[0] in ("classes", "seq") else 1], "--help").out
        assert all(word in usage for word in words if word.startswith("-")), line


@pytest.mark.parametrize("name", [name for name, page in PAGES.items() if "```python" in page and name != "README.md"])
def test_python_examples_hold(name):
    (example,) = re.findall(r"(?s)```python\n(.*?)```", PAGES[name])
    assert "assert " in example
    exec(example, {})


def test_every_method_is_documented_with_its_settings():
    sections = PAGES["methods.md"].split("\n## ")[1:]
    for method in catalog.METHODS:
        if method.name != "auto":
            section = sections[["pick", "learn", "seq"].index(method.stage)]
            (row,) = re.findall(rf"(?m)^\| `{method.name}` \|.*", section)
            assert method.paper in row
            assert all(f"`{setting}`" in row for setting in method.settings), method.name


def test_links_lead_somewhere():
    for name, page in PAGES.items():
        for target, anchor in re.findall(r"\]\((?:docs/)?([\w.]*)(?:#([\w-]+))?\)", page):
            headings = re.findall(r"(?m)^#+ (.*)", PAGES.get(target or name, ""))
            assert not target or (ROOT / "docs" / target).is_file(), (name, target)
            assert not anchor or anchor in [re.sub(r"[^\w -]", "", each).lower().replace(" ", "-") for each in headings]


def test_the_shared_settings_and_the_perturbations_are_documented():
    assert all(f"`{name}`" in PAGES["finetuning.md"] for name in [*settings_of(Options), *PERTURBATIONS])
    assert all(f"`{name}`" in PAGES["sequences.md"] for name in settings_of(SequenceOptions))
