"""The papers' settings, by method and data set. docs/finetuning.md says where they still differ."""

from typing import Any

from fewlabel.core.errors import InputError
from fewlabel.core.messages import quoted

# Batches of 100 for 300 epochs, of which 8% are the 4,000 labelled rows.
_CONVNET = {"network": "cnn-13", "image_size": 32, "steps": 150_000, "batch_size": 8, "unlabelled_ratio": 12.5}
_CONVNET |= {"learning_rate": 0.003, "weight_decay": 0.0, "dropout": 0.5, "weak": "flip-shift:shift=0.0625"}
_WIDE = {"network": "wrn-28-2", "image_size": 32, "steps": 2**20, "batch_size": 64, "unlabelled_ratio": 7}
_WIDE |= {"optimiser": "sgd", "learning_rate": 0.03, "weight_decay": 5e-4, "dropout": 0.0, "average": 0.999}
_BERT = {"network": "google-bert/bert-large-uncased", "steps": 10_000, "batch_size": 32, "unlabelled_ratio": 7}
_BERT |= {"learning_rate": 2e-5, "max_words": 380, "mlm_steps": 10_000, "strong": "back-translation:temperature=0.9"}

PRESETS: dict[str, dict[str, dict[str, Any]]] = {
    "cifar10": {
        "pi-model": _CONVNET,
        "temporal-ensembling": _CONVNET,
        "mean-teacher": _CONVNET | {"batch_size": 50, "unlabelled_ratio": 2, "decay": 0.999},
        "vat": _CONVNET | {"steps": 200_000, "batch_size": 32, "unlabelled_ratio": 4, "learning_rate": 0.001},
        "uda": _WIDE | {"steps": 500_000, "threshold": 0.8, "temperature": 0.4},
        "fixmatch": _WIDE,
        "freematch": _WIDE,
        "softmatch": _WIDE,
    },
    "imdb": {"uda": _BERT | {"threshold": 0.0, "temperature": 0.85, "annealing": "linear"}},
}


def preset(name: str, method: str) -> dict[str, Any]:
    if method not in PRESETS.get(name, {}):
        known = "; ".join(f"{each} for {', '.join(methods)}" for each, methods in PRESETS.items())
        raise InputError(f"{method} has no preset {quoted(name)}. There are {known}.")
    return PRESETS[name][method]
