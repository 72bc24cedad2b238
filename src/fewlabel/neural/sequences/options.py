"""The settings that every sequence method shares."""

from dataclasses import dataclass, replace
from typing import Any

FROM_SCRATCH = {"steps": 4000, "batch_size": 64, "learning_rate": 0.01, "weight_decay": 0.2, "dropout": 0.1}
PRETRAINED = {"steps": 300, "batch_size": 16, "learning_rate": 3e-4, "weight_decay": 0.01, "dropout": 0.1}


@dataclass(frozen=True)
class SequenceOptions:
    """None stands for the default of a model from scratch, or of a pretrained one."""

    steps: Any = None  # of all stages together
    minutes: Any = None
    batch_size: Any = None
    learning_rate: Any = None
    weight_decay: Any = None
    dropout: Any = None
    prompt: str = ""
    reverse_prompt: str = ""
    checkpoints: Any = None
    log: Any = None

    def completed(self, pretrained: bool, pairs: int) -> "SequenceOptions":
        defaults: dict[str, Any] = dict(PRETRAINED if pretrained else FROM_SCRATCH)
        size = self.batch_size or defaults["batch_size"]
        defaults["steps"] = max(defaults["steps"], (3 if pretrained else 15) * pairs // size)
        return replace(self, **{name: value for name, value in defaults.items() if getattr(self, name) is None})
