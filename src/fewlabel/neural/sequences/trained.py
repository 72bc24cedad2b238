"""A trained sequence model, and training one. Torch is imported only when it is needed."""

import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, fields
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from fewlabel.core.messages import counted
from fewlabel.core.records import storable
from fewlabel.neural.sequences.options import SequenceOptions
from fewlabel.neural.sequences.spelling import Side, Spelling, Subwords

if TYPE_CHECKING:
    from fewlabel.neural.sequences.school import Direction
    from fewlabel.neural.sequences.transducer import Transducer

SHARED = {each.name for each in fields(SequenceOptions)}
HEADROOM = 1.5  # over the longest output, for its input, among the real pairs


@storable
@dataclass(frozen=True)
class SequenceWeights:
    spelling: Spelling
    prompt: str
    stretch: float
    weights: dict[str, np.ndarray]  # those that training changed
    summary: str
    notes: dict[str, Any] = field(default_factory=dict)

    @cached_property
    def transducer(self) -> "Transducer":
        import torch

        from fewlabel.neural.sequences.transducer import Transducer

        with torch.random.fork_rng([]):
            model = Transducer(self.spelling, "source", self.prompt, self.stretch, trainable=False)
        model.load_state_dict({name: torch.tensor(values) for name, values in self.weights.items()}, strict=False)
        return model


def train_sequences(
    name: str,
    method: Callable[..., None],
    pairs: list[tuple[str, str]],
    unpaired: dict[Side, list[str]],
    spelling: Spelling,
    settings: Mapping[str, Any],
    seed: int,
) -> SequenceWeights:
    from fewlabel.neural.journal import Journal
    from fewlabel.neural.loop import own_torch_state
    from fewlabel.neural.network import as_array
    from fewlabel.neural.resuming import checkpoint_folder
    from fewlabel.neural.sequences.school import School

    options = SequenceOptions(**{key: value for key, value in settings.items() if key in SHARED})
    options = options.completed(isinstance(spelling, Subwords), len(pairs))
    sources, targets = (_lengths(spelling, [pair[at] for pair in pairs], side) for at, side in enumerate(unpaired))
    stretches: dict[Direction, float] = {
        "forward": HEADROOM * float((targets / sources).max()),
        "reverse": HEADROOM * float((sources / targets).max()),
    }
    described = [name, repr(sorted(settings.items())), seed, spelling, pairs, unpaired]
    with own_torch_state(), checkpoint_folder(options.checkpoints, described) as folder:
        school = School(pairs, unpaired, spelling, options, seed, stretches, folder)
        school.journal = Journal(options.log and Path(options.log))
        if options.minutes:
            school.deadline = time.monotonic() + 60 * options.minutes
        method(school, **{key: value for key, value in settings.items() if key not in SHARED})
    model = school.model("forward")
    weights = {key: as_array(values) for key, values in model.named_parameters() if values.requires_grad}
    given = [
        counted(len(pairs), "pair"),
        *(counted(len(texts), f"unpaired {side}") for side, texts in unpaired.items() if texts),
    ]
    title = spelling.checkpoint.name if isinstance(spelling, Subwords) else "a small LSTM from scratch"
    summary = f"{name}, given {', '.join(given)}: {title}, {counted(school.journal.steps, 'step')}"
    return SequenceWeights(
        spelling, options.prompt, stretches["forward"], weights, summary, {"history": school.journal.records}
    )


def _lengths(spelling: Spelling, texts: Sequence[str], side: Side) -> np.ndarray:
    return np.array([len(ids) for ids in spelling.encode(texts, side)])
