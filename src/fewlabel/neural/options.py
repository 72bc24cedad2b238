"""The settings that every step method shares, and their defaults for each kind of network."""

from dataclasses import dataclass, replace
from typing import Any, Literal

Family = Literal["vectors", "table", "new image network", "pretrained image network", "text"]


@dataclass(frozen=True)
class Options:
    """None stands for the family's default."""

    unlabelled_weight: float = 1.0
    network: Any = None
    layers: Any = None
    steps: Any = None
    minutes: Any = None
    batch_size: Any = None
    unlabelled_ratio: Any = None
    learning_rate: Any = None
    weight_decay: Any = None
    optimiser: str = "adamw"
    average: float = 0.0
    dropout: Any = None
    weak: Any = None
    strong: Any = None
    mlm_steps: int = 0
    max_words: int = 64
    image_size: Any = None
    preset: Any = None
    checkpoints: Any = None
    log: Any = None

    def completed(self, family: Family, labels: int, words: float = 0) -> "Options":
        """`words` is a text's mean length."""
        defaults = dict(DEFAULTS[family])
        # On longer texts a step takes longer and teaches more; but of a very long one, it sees only a stretch.
        share = max(SHORT_TEXT / max(words, SHORT_TEXT), min(words / LONG_TEXT, 1) / 2)
        defaults["steps"] = round(defaults["steps"] * share)
        epochs = defaults.pop("epochs")
        defaults["steps"] = max(defaults["steps"], epochs * labels // (self.batch_size or defaults["batch_size"]))
        return replace(self, **{name: value for name, value in defaults.items() if getattr(self, name) is None})


def _defaults(
    steps: int, epochs: int, batch: int, ratio: int, rate: float, decay: float, **rest: Any
) -> dict[str, Any]:
    """A run is longer than `steps` if the labelled rows need that to be seen `epochs` times."""
    sizes = {"steps": steps, "epochs": epochs, "batch_size": batch, "unlabelled_ratio": ratio}
    return sizes | {"learning_rate": rate, "weight_decay": decay} | rest


SHORT_TEXT, LONG_TEXT = 13, 150  # words
STRONG_FOR_IMAGES = "flip-shift+randaugment+cutout"
DEFAULTS: dict[Family, dict[str, Any]] = {
    "vectors": _defaults(500, 10, 32, 4, 2e-3, 0.05, dropout=0.2, weak="noise:noise=0.5", strong="noise:noise=4"),
    "table": _defaults(800, 10, 32, 4, 2e-3, 0.05, dropout=0.2, weak="noise:noise=0.15", strong="cells:rate=0.15"),
    "new image network": _defaults(
        2000, 10, 32, 3, 6e-3, 0.3, dropout=0.2, weak="flip-shift", strong=STRONG_FOR_IMAGES
    ),
    "pretrained image network": _defaults(
        100, 3, 8, 2, 1e-5, 0.01, dropout=0.0, weak="flip-shift", strong=STRONG_FOR_IMAGES
    ),
    "text": _defaults(200, 3, 8, 4, 1e-4, 0.01, dropout=0.1, weak="none", strong="word-dropout:rate=0.15"),
}
