"""The scikit-learn face of fewlabel."""

from collections.abc import Sequence
from os import PathLike
from pathlib import Path
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_array, check_is_fitted, column_or_1d

from fewlabel.core.arrays import UNLABELLED, Floats
from fewlabel.core.errors import InputError
from fewlabel.core.messages import log
from fewlabel.data.labels import encode_labels
from fewlabel.data.objects import is_vectors
from fewlabel.encode.inputs import EncoderNames, Inputs
from fewlabel.fitting import fit
from fewlabel.fitting.material import Material, Related
from fewlabel.learn.shift import describe_shift
from fewlabel.model import Model, load_record


class Classifier(ClassifierMixin, BaseEstimator):
    """Learns from the labelled and the unlabelled rows together.

    Parameters
    ----------
    method : a learning method's name; `fewlabel methods` lists them.
    random_state : the seed.
    encoder : a Hugging Face model's name or folder for raw items; by default it is chosen from them.
    finetune : whether to train the encoder too, on raw texts or images.
    **settings : the method's own, such as `threshold`, or `estimator` for self-training and co-training.

    Attributes
    ----------
    classes_ : the classes, in the order of `predict_proba`'s columns.
    summary_ : one line on what was learnt from, and what "auto" chose.
    history_ : a step method's named losses and mask rates, fifty times a run.
    distrusted_ : the rows whose labels "dividemix" distrusts, each with the class that it looks like.
    network_ : the trained torch module that gives the features. One that you passed is copied, not changed.

    Examples
    --------
    >>> X = [[0.0], [0.1], [0.2], [5.0], [5.1], [5.2]]
    >>> Classifier().fit(X, ["low", None, None, None, None, "high"]).predict([[0.3], [4.8]]).tolist()
    ['low', 'high']
    """

    def __init__(
        self,
        method: str = "auto",
        random_state: int | None = 0,
        encoder: EncoderNames = None,
        finetune: bool = False,
        **settings: Any,
    ) -> None:
        self.method = method
        self.random_state = random_state
        self.encoder = encoder
        self.finetune = finetune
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

    def fit(self, X: Any, y: Any, related: Sequence[Any] = ()) -> Self:
        """X holds vectors, texts, images or a data frame. In `y` an unlabelled row is None, NaN or -1.

        `related` is for "multi-task": a list with, for each other task, its labels for X or a pair (items, labels).
        """
        if y is None:
            raise InputError("Classifier requires y to be passed, but the target y is None.")
        items = Inputs(_checked(X), self.encoder)
        labels = column_or_1d(y, warn=True) if getattr(y, "ndim", 1) == 2 else y
        classes, codes = encode_labels(labels, len(items))
        tasks = [_related(task, len(items)) for task in related]
        material = Material(items, codes, classes, np.ones(len(items), bool), tasks)
        model = fit(material, self.method, self._settings, self.random_state, self.finetune)
        if items.is_encoded and (shift := describe_shift(items.vectors, codes, items.readable)):
            log.warning(shift)
        return self._adopt(model)

    def predict_proba(self, X: Any) -> Floats:
        """An empty item or an unreadable image is named in a warning, and gets equal probabilities."""
        check_is_fitted(self)
        if self.model_.encoder is None and not is_vectors(X):
            if not hasattr(X, "columns"):
                raise InputError("This model was fitted on vectors; give it vectors, or fit it on the raw items.")
            X = X.to_numpy()
        items = Inputs(_checked(X), encoder=self.model_.encoder)
        probabilities = self.model_.probabilities(items.vectors)
        probabilities[~items.readable] = 1 / len(self.classes_)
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
        self.model_.with_origin(self._settings, self.random_state, self.finetune).save(Path(path))

    def export(self, folder: str | PathLike[str]) -> str:
        """Write a folder that ONNX Runtime runs without fewlabel. Returns how closely it matched this model."""
        from fewlabel.export import export_model

        check_is_fitted(self)
        return export_model(self.model_, Path(folder))

    @property
    def network_(self) -> Any:
        parts = self.model_.encoder.parts if self.model_.encoder else []
        holders = [self.model_.head, *getattr(self.model_.head, "heads", []), *parts]
        if bodies := [holder.body for holder in holders if hasattr(holder, "body")]:
            return bodies[0]
        raise AttributeError("This model holds no torch module.")

    def _adopt(self, model: Model) -> Self:
        self.model_ = model
        self.classes_ = model.classes
        self.summary_ = model.summary
        self.history_ = model.notes.get("history", [])
        self.distrusted_ = {row: model.classes[code] for row, code in model.notes.get("distrusted", [])}
        if model.encoder is None:
            self.n_features_in_ = model.width
        return self

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.string = tags.input_tags.sparse = True
        return tags


def load(path: str | PathLike[str]) -> Any:
    """Open a saved `Classifier` or `SequenceModel`, or a project's model."""
    model: Any = load_record(Path(path))
    if not isinstance(model, Model):
        from fewlabel.sequences import SequenceModel

        return SequenceModel.of(model)
    encoders = model.encoder.named if model.encoder else None
    notes = model.notes
    loaded = Classifier(
        model.method, notes["seed"], encoders or None, notes.get("finetune", False), **notes["settings"]
    )
    return loaded._adopt(model)


def _related(task: Any, rows: int) -> Related:
    if isinstance(task, tuple) and len(task) == 2 and np.ndim(task[1]) == 1:
        return Related(encode_labels(task[1], len(Inputs(task[0])))[1], task[0])
    if np.ndim(task) != 1:
        raise InputError("related must be a list of tasks, each a label for every row or a pair (items, labels).")
    return Related(encode_labels(task, rows)[1])


def _checked(X: Any) -> Any:
    """Vectors of the wrong shape or type get scikit-learn's usual errors."""
    return check_array(X, accept_sparse=True, ensure_all_finite=False) if is_vectors(X) else X
