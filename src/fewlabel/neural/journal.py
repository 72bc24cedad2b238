"""The named losses and mask rates of a run, as means over each fiftieth of it."""

import json
from collections import defaultdict
from dataclasses import dataclass, field
from pathlib import Path
from statistics import fmean
from typing import Any

from fewlabel.neural.step import Step

RECORDS = 50


@dataclass
class Journal:
    path: Path | None = None  # JSON Lines, kept up to date while the run goes on
    records: list[dict[str, Any]] = field(default_factory=list)
    pending: list[dict[str, float]] = field(default_factory=list)

    @property
    def steps(self) -> int:
        return sum({record["stage"]: record["step"] for record in self.records}.values())

    def add(self, stage: str, step: Step, seconds: float) -> str:
        """Returns a line to show if this step completes a record."""
        self.pending.append(step.notes)
        return self.close(stage, step, seconds) if step.begins(RECORDS) else ""

    def close(self, stage: str, step: Step, seconds: float) -> str:
        if not self.pending:
            return ""
        series = defaultdict(list)
        for notes in self.pending:
            for name, value in notes.items():
                series[name].append(value)
        means = {name: float(f"{fmean(values):.4g}") for name, values in series.items()}
        self.records.append({"stage": stage, "step": step.number + 1, "seconds": round(seconds, 1), **means})
        self.pending = []
        if self.path and step.processes.is_main_process:
            lines = (json.dumps(record, ensure_ascii=False) + "\n" for record in self.records)
            self.path.write_text("".join(lines), encoding="utf-8")
        return ", ".join(f"{name} {value:.2f}" for name, value in means.items())
