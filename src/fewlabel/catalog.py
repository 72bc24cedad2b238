"""Every method as data. It drives `fewlabel methods`, the check of settings, and the contract tests."""

import inspect
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from numbers import Integral, Real
from pkgutil import resolve_name
from typing import Any, Literal

from fewlabel.core.errors import InputError
from fewlabel.core.messages import quoted
from fewlabel.core.names import fold

Stage = Literal["pick", "learn"]


@dataclass(frozen=True)
class Method:
    stage: Stage
    name: str
    code: str  # named, not imported, so that listing the methods loads none of them
    summary: str
    paper: str = ""

    @property
    def function(self) -> Callable[..., Any]:
        return resolve_name(f"fewlabel.{self.code}")

    @property
    def settings(self) -> dict[str, Any]:
        """By name, with their defaults."""
        parameters = inspect.signature(self.function).parameters.values()
        return {each.name: each.default for each in parameters if each.default is not each.empty}

    def with_settings(self, settings: Mapping[str, Any]) -> Callable[..., Any]:
        for name, value in settings.items():
            if name not in self.settings:
                raise InputError(
                    f"{self.name} has no setting {quoted(name)}; it has {', '.join(self.settings) or 'none'}."
                )
            if name in RANGES and not (value is None and self.settings[name] is None):
                wanted, allowed = RANGES[name]
                if not isinstance(value, Real) or not allowed(value):
                    raise InputError(f"{name} must be {wanted}, not {quoted(value)}.")
        return partial(self.function, **settings)


RANGES: dict[str, tuple[str, Callable[[Any], bool]]] = {
    name: (wanted, allowed)
    for names, wanted, allowed in (
        ("sigma delta temperature penalty", "a number over 0", lambda value: 0 < value < float("inf")),
        ("unlabelled_weight noise", "a number from 0 up", lambda value: 0 <= value < float("inf")),
        ("threshold share", "between 0 and 1", lambda value: 0 <= value <= 1),
        ("dropout", "at least 0 and under 1", lambda value: 0 <= value < 1),
        ("alpha leak", "over 0 and under 1", lambda value: 0 < value < 1),
        ("rounds", "a whole number from 0 up", lambda value: isinstance(value, Integral) and int(value) >= 0),
        (
            "neighbours components",
            "a whole number from 1 up",
            lambda value: isinstance(value, Integral) and int(value) >= 1,
        ),
        ("agreement normalise", "true or false", lambda value: value in (True, False)),
    )
    for name in names.split()
}

pick, learn = partial(Method, "pick"), partial(Method, "learn")
METHODS = (
    pick("auto", "picking.auto:auto", "Covers the pool first, then where the model is unsure. The default."),
    pick("maxherding", "picking.herding:maxherding", "Greedy coverage with a Gaussian kernel.", "Bae et al. 2024"),
    pick("probcover", "picking.herding:probcover", "Greedy coverage with balls of one radius.", "Yehuda et al. 2022"),
    pick("uherding", "picking.herding:uherding", "MaxHerding weighted by uncertainty.", "Bae et al. 2025"),
    pick("kernel-herding", "picking.representatives:kernel_herding", "Matches the pool's density."),
    pick("kmedoids", "picking.representatives:kmedoids", "MaxHerding, improved by swaps.", "Bae et al. 2024"),
    pick("typiclust", "picking.representatives:typiclust", "The typical row of each cluster.", "Hacohen et al. 2022"),
    pick("coreset", "picking.baselines:coreset", "The row farthest from every label.", "Sener and Savarese 2018"),
    pick("margin", "picking.baselines:margin", "The smallest gap between the two likeliest classes."),
    pick("entropy", "picking.baselines:entropy", "The most spread-out probabilities."),
    pick("least-confidence", "picking.baselines:least_confidence", "The lowest top probability."),
    pick("random", "picking.baselines:random", "Uniformly at random."),
    learn("auto", "learn.auto:auto", "Kernel regression, self-training and the neighbour graph. The default."),
    learn("supervised", "learn.linear:supervised", "Logistic regression on the labels alone."),
    learn("nearest", "learn.spreading:nearest", "The class of the closest labelled row."),
    learn("self-training", "learn.teaching:self_training", "Refits on its own confident guesses."),
    learn("noisy-student", "learn.teaching:noisy_student", "Self-training with a noised student.", "Xie et al. 2020"),
    learn("co-training", "learn.teaching:co_training", "Two views teach each other.", "Blum and Mitchell 1998"),
    learn("label-propagation", "learn.spreading:label_propagation", "Labels spread over a graph.", "Zhou et al. 2004"),
    learn("poisson", "learn.spreading:poisson", "Labels as sources on a graph.", "Calder et al. 2020"),
    learn("em", "learn.mixture:em", "A Gaussian mixture tied to the classes."),
    learn("tsvm", "learn.linear:tsvm", "A linear boundary through sparse regions.", "Joachims 1999"),
    learn("distillation", "learn.teaching:distillation", "A small linear student of auto.", "Hinton et al. 2015"),
)


def find(stage: Stage, name: str) -> Method:
    methods = {method.name: method for method in METHODS if method.stage == stage}
    method = methods.get(fold(str(name)).replace("_", "-"))
    if method is None:
        raise InputError(f"There is no {stage}ing method {quoted(name)}; choose from {', '.join(methods)}.")
    return method
