"""Measures every learning method, and writes docs/methods.md from the catalog, method_notes.toml and the results."""

import tomllib
from pathlib import Path

import numpy as np
from trials import data_set, drawn, on_one_core, repeated

from fewlabel import Classifier, catalog
from fewlabel.core.settings import settings_of

HERE = Path(__file__).parent
NOTES = tomllib.loads((HERE / "method_notes.toml").read_text(encoding="utf-8"))
TASKS = {"ag_news": 20, "cifar10": 20, "pendigits": 50}
PAGE = """# Methods

<!-- Written by benchmarks/methods_page.py. Edit that, the catalog or method_notes.toml. -->

`fewlabel methods` lists them. Give a setting as `--set sigma=0.5`, or in Python as a keyword. Start with
[`auto`](auto.md), and use `fewlabel simulate` to see whether another does better on your data.

## Picking

k is the Gaussian kernel exp(-d² / 2σ²). `sigma` defaults to 1/√2 for unit vectors, and to that share of the spread for
others. Duplicates count towards density. Methods that need probabilities take `auto`'s.

{picking}

## Learning

Each result is test accuracy in %, then processor seconds, as a mean over three seeds. The vectors are the default
frozen ones, and the labels are random, as many of each class: {tasks}. † marks a result that is no better than its
table's labels-only row. The deviation between seeds is {deviation:.1f} points at the median. The papers train deep
networks on raw items for hours, so these figures are not comparable with theirs; [Benchmarks](benchmarks.md) has
results on raw items.

### By refitting

{refitting}

Only `auto` and `distillation` aim at calibrated probabilities. In Python, `estimator` is any scikit-learn classifier.
A model that holds one cannot be saved, as that would take pickle.

```python
import fewlabel
from sklearn.naive_bayes import GaussianNB

model = fewlabel.Classifier("self-training", estimator=GaussianNB(), threshold=0.9)
model.fit([[0.0], [0.2], [0.1], [5.0], [5.2], [5.1]], ["low", "low", None, "high", "high", None])
assert model.predict([[4.0]]).tolist() == ["high"]
```

### By gradient steps

These also take the [shared settings](finetuning.md#settings), and `--finetune`. So do `auto`, `supervised`,
`noisy-student` and `distillation`. All depart from their papers in running hundreds of steps with AdamW, unless given
a [preset](finetuning.md#the-papers-settings); ramps and averages are scaled to the run's length.

{stepping}

## Sequences

[Sequence tasks](sequences.md) has their use, and [Benchmarks](benchmarks.md#sequence-tasks) their results.

{sequences}
"""


def measured(name, method, settings, seed):
    data = data_set(name)
    labels, model = drawn(data.pool.column(), TASKS[name], seed), Classifier(method, seed, **settings)
    Classifier("fixmatch", steps=1, threshold=0).fit([[0], [1]], [0, 1])  # imports are not part of a method's time
    seconds, _ = on_one_core(lambda: model.fit(data.pool.vectors, labels))
    return {"accuracy": 100 * model.score(data.test.vectors, data.test.column()), "seconds": seconds}


def row(*cells):
    return "| " + " | ".join(cells) + " |"


def table(methods, results=None, baseline=None):
    heading = ["Name", *(TASKS if results else ()), "Use it when", "Paper, and departures from it", "Settings"]
    lines = [row(*heading), "|---" * len(heading) + "|"]
    if baseline == "labels alone":
        lines.append(row("The same network, labels alone", *figures(results, baseline, baseline), "", "", ""))
    for method in methods:
        when, departures = NOTES[method.stage][method.name]
        names = method.settings | (settings_of(method.make_recipe) if method.recipe else {})
        paper = " ".join(filter(None, [method.paper and f"{method.paper}.", departures]))
        measures = figures(results, method.name, baseline) if results else []
        lines.append(row(f"`{method.name}`", *measures, when, paper, ", ".join(f"`{name}`" for name in names)))
    return "\n".join(lines)


def figures(results, method, baseline):
    for name in TASKS:
        if (name, method) not in results:
            yield ""
            continue
        accuracy, seconds = map(np.mean, results[name, method].values())
        mark = "†" * bool(method != baseline and accuracy < np.mean(results[name, baseline]["accuracy"]) + 0.05)
        yield f"{accuracy:.1f}{mark}, {seconds:.1f} s"


if __name__ == "__main__":
    pickers, learners, writers = ([each for each in catalog.METHODS if each.stage == stage] for stage in NOTES)
    runs = {each.name: [each.name, {}] for each in learners if each.name != "multi-task"}
    runs["labels alone"] = ["fixmatch", {"unlabelled_weight": 0}]
    keys = [(name, run) for name in TASKS for run in runs]
    results = dict(zip(keys, repeated(measured, [[name, *runs[run]] for name, run in keys]), strict=True))
    page = PAGE.format(
        tasks=", ".join(f"{labels} for {name}" for name, labels in TASKS.items()),
        deviation=np.median([np.std(each["accuracy"]) for each in results.values()]),
        picking=table(pickers),
        refitting=table([each for each in learners if each.code], results, "supervised"),
        stepping=table([each for each in learners if not each.code], results, "labels alone"),
        sequences=table(writers),
    )
    (HERE.parent / "docs" / "methods.md").write_text(page, encoding="utf-8")
