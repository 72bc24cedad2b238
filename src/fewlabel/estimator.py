"""The scikit-learn face of fewlabel."""

from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_array, check_is_fitted, column_or_1d

from fewlabel.core.arrays import UNLABELLED, Floats, keep_labels
from fewlabel.core.errors import InputError
from fewlabel.data.labels import encode_labels
from fewlabel.data.objects import is_vectors
from fewlabel.encode.inputs import EncoderNames, embed_items
from fewlabel.model import Model


class Classifier(ClassifierMixin, BaseEstimator):
    """Learns from the labelled and the unlabelled rows together.

    Parameters
    ----------
    method : a learning method's name; `fewlabel methods` lists them.
    random_state : the seed.
    encoder : a Hugging Face model's name or folder for raw items; by default it is chosen from them.
    **settings : the method's own, such as `threshold`, or `estimator` for self-training and co-training.

    Attributes
    ----------
    classes_ : the classes, in the order of `predict_proba`'s columns.
    summary_ : one line on what was learnt from, and what "auto" chose.

    Examples
    --------
    >>> X = [[0.0], [0.1], [0.2], [5.0], [5.1], [5.2]]
    >>> Classifier().fit(X, ["low", None, None, None, None, "high"]).predict([[0.3], [4.8]]).tolist()
    ['low', 'high']
    """

    def __init__(
        self, method: str = "auto", random_state: int | None = 0, encoder: EncoderNames = None, **settings: Any
    ) -> None:
        self.method = method
        self.random_state = random_state
        self.encoder = encoder
        self._settings = settings

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        parameters = super().get_params(deep) | self._settings
        if deep and (inner := self._settings.get("estimator")) is not None:
            parameters |= {f"estimator__{name}": value for name, value in inner.get_params().items()}
        return parameters

    def set_params(self, **parameters: Any) -> Self:
        for name, value in sorted(parameters.items()):
            outer, _, inner = name.partition("__")
            if inner:
                self._settings[outer].set_params(**{inner: value})
            elif name in self._get_param_names():
                setattr(self, name, value)
            else:
                self._settings = self._settings | {name: value}
        return self

    def fit(self, X: Any, y: Any) -> Self:
        """X holds vectors, texts, images or a data frame. In `y` an unlabelled row is None, NaN or -1."""
        if y is None:
            raise InputError("Classifier requires y to be passed, but the target y is None.")
        items = embed_items(_checked(X), self.encoder)
        labels = column_or_1d(y, warn=True) if getattr(y, "ndim", 1) == 2 else y
        classes, codes = keep_labels(*encode_labels(labels, len(items.vectors)), items.usable)
        names = items.encoder.encode_names(classes) if items.encoder else None
        model = Model.fit(
            items.vectors, codes, classes, self.method, self._settings, self.random_state, items.usable, names
        )
        return self._adopt(replace(model, encoder=items.encoder))

    def predict_proba(self, X: Any) -> Floats:
        """An empty item or an unreadable image is named in a warning, and gets equal probabilities."""
        check_is_fitted(self)
        if self.model_.encoder is None and not is_vectors(X):
            if not hasattr(X, "columns"):
                raise InputError("This model was fitted on vectors; give it vectors, or fit it on the raw items.")
            X = X.to_numpy()
        items = embed_items(_checked(X), encoder=self.model_.encoder)
        probabilities = self.model_.probabilities(items.vectors)
        probabilities[~items.usable] = 1 / len(self.classes_)
        return probabilities

    def predict(self, X: Any) -> np.ndarray:
        likeliest = self.predict_proba(X).argmax(axis=1)
        return self.classes_[likeliest]

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Accuracy on the labelled rows."""
        predicted = self.predict(X)
        classes, codes = encode_labels(y, len(predicted))
        labelled = codes != UNLABELLED
        if not labelled.any():
            raise InputError("y has no label to score against.")
        weights = None if sample_weight is None else np.asarray(sample_weight)[labelled]
        return float(np.average(predicted[labelled] == classes[codes[labelled]], weights=weights))

    def save(self, path: str | PathLike[str]) -> None:
        """Write one file, without pickle, that `fewlabel.load` opens."""
        check_is_fitted(self)
        replace(self.model_, notes={"settings": self._settings, "seed": self.random_state}).save(Path(path))

    def _adopt(self, model: Model) -> Self:
        self.model_ = model
        self.classes_ = model.classes
        self.summary_ = model.summary
        if model.encoder is None:
            self.n_features_in_ = model.width
        return self

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.string = tags.input_tags.sparse = True
        return tags


def load(path: str | PathLike[str]) -> Classifier:
    """Open a saved model, or a project's."""
    model = Model.load(Path(path))
    encoders = model.encoder.named if model.encoder else None
    return Classifier(model.method, model.notes["seed"], encoders or None, **model.notes["settings"])._adopt(model)


def _checked(X: Any) -> Any:
    """Vectors of the wrong shape or type get scikit-learn's usual errors."""
    return check_array(X, accept_sparse=True, ensure_all_finite=False) if is_vectors(X) else X
