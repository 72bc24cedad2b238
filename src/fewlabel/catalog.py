"""Every method as data. It drives `fewlabel methods`, the check of settings, and the contract tests."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from pkgutil import resolve_name
from typing import Any, Literal

from fewlabel.core.errors import InputError
from fewlabel.core.messages import quoted
from fewlabel.core.names import fold
from fewlabel.core.settings import check_settings, settings_of
from fewlabel.neural.options import Options
from fewlabel.neural.presets import preset
from fewlabel.neural.sequences.options import SequenceOptions

Stage = Literal["pick", "learn", "seq"]
KINDS = {"pick": "picking", "learn": "learning", "seq": "sequence"}


@dataclass(frozen=True)
class Method:
    """Its code is named, not imported, so that listing the methods loads none of them."""

    stage: Stage
    name: str
    code: str  # a selector, or a learner that refits; empty for a method that only takes steps
    summary: str
    paper: str = ""
    recipe: str = ""  # in neural/recipes, for taking gradient steps

    @property
    def function(self) -> Callable[..., Any]:
        return resolve_name(f"fewlabel.{self.code}")

    @property
    def make_recipe(self) -> Callable[..., Any]:
        return resolve_name(f"fewlabel.neural.recipes.{self.recipe}")

    @property
    def settings(self) -> dict[str, Any]:
        """Its own, by name, with their defaults."""
        return settings_of(self.function if self.code else self.make_recipe)

    @property
    def step_settings(self) -> dict[str, Any]:
        """Its own when it takes steps, and those that all such methods share."""
        if self.stage == "seq":
            return self.settings | settings_of(SequenceOptions)
        return settings_of(self.make_recipe) | settings_of(Options) if self.recipe else {}

    def takes_steps(self, settings: Mapping[str, Any], finetune: bool) -> bool:
        """A method that can do either takes steps if it is to fine-tune, or is given a network."""
        return bool(self.recipe) and (finetune or not self.code or settings.get("network") is not None)

    def check(self, settings: Mapping[str, Any], finetune: bool = False) -> None:
        if finetune and not self.recipe:
            able = ", ".join(method.name for method in METHODS if method.recipe)
            raise InputError(f"{self.name} works on frozen vectors alone; to fine-tune, choose from {able}.")
        if self.stage == "seq" or self.takes_steps(settings, finetune):
            check_settings(self.name, self.step_settings, settings)
        else:
            unless = " without fine-tuning" if self.recipe else ""
            check_settings(self.name + unless, self.settings, settings)

    def with_settings(self, settings: Mapping[str, Any]) -> Callable[..., Any]:
        self.check(settings)
        return partial(self.function, **settings)

    def with_preset(self, settings: Mapping[str, Any]) -> dict[str, Any]:
        return (preset(settings["preset"], self.name) if settings.get("preset") else {}) | dict(settings)


def stepwise(name: str, recipe: str, summary: str, paper: str = "") -> Method:
    return Method("learn", name, "", summary, paper, recipe)


def sequence(name: str, summary: str, paper: str = "") -> Method:
    return Method("seq", name, f"neural.sequences.methods:{name.replace('-', '_')}", summary, paper)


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
    learn(
        "auto",
        "learn.auto:auto",
        "Kernel regression, self-training and the neighbour graph. The default.",
        recipe="teaching:auto",
    ),
    learn(
        "supervised",
        "learn.linear:supervised",
        "Logistic regression on the labels alone.",
        recipe="teaching:supervised",
    ),
    learn("nearest", "learn.spreading:nearest", "The class of the closest labelled row."),
    learn("self-training", "learn.teaching:self_training", "Refits on its own confident guesses."),
    learn(
        "noisy-student",
        "learn.teaching:noisy_student",
        "Self-training with a noised student.",
        "Xie et al. 2020",
        "teaching:noisy_student",
    ),
    learn("co-training", "learn.teaching:co_training", "Two views teach each other.", "Blum and Mitchell 1998"),
    learn("label-propagation", "learn.spreading:label_propagation", "Labels spread over a graph.", "Zhou et al. 2004"),
    learn("poisson", "learn.spreading:poisson", "Labels as sources on a graph.", "Calder et al. 2020"),
    learn("em", "learn.mixture:em", "A Gaussian mixture tied to the classes."),
    learn("tsvm", "learn.linear:tsvm", "A linear boundary through sparse regions.", "Joachims 1999"),
    learn(
        "distillation",
        "learn.teaching:distillation",
        "A small student of a larger model.",
        "Hinton et al. 2015",
        "teaching:distillation",
    ),
    stepwise("pseudo-label", "thresholds:pseudo_label", "Its own sure guesses are labels.", "Lee 2013"),
    stepwise("pi-model", "consistency:pi_model", "Two noisy passes should agree.", "Laine and Aila 2016"),
    stepwise("temporal-ensembling", "consistency:temporal_ensembling", "Agrees with its past.", "Laine and Aila 2016"),
    stepwise("mean-teacher", "consistency:mean_teacher", "Agrees with its mean weights.", "Tarvainen and Valpola 2017"),
    stepwise("vat", "consistency:vat", "Resists the worst small nudge.", "Miyato et al. 2018"),
    stepwise("uda", "thresholds:uda", "A strong view learns the clean prediction.", "Xie et al. 2019"),
    stepwise("fixmatch", "thresholds:fixmatch", "A sure weak view labels a strong one.", "Sohn et al. 2020"),
    stepwise("freematch", "thresholds:freematch", "FixMatch with thresholds that adapt.", "Wang et al. 2023"),
    stepwise("softmatch", "thresholds:softmatch", "FixMatch with weights for a threshold.", "Chen et al. 2023"),
    stepwise("contrastive", "distances:contrastive", "Like pairs near, unlike pairs apart."),
    stepwise("triplet", "distances:triplet", "A like row nearer than an unlike one."),
    stepwise("ict", "mixing:ict", "Mixed rows get mixed predictions.", "Verma et al. 2019"),
    stepwise("mixmatch", "mixing:mixmatch", "Labels and sharpened guesses, mixed.", "Berthelot et al. 2019"),
    stepwise("remixmatch", "mixing:remixmatch", "MixMatch, aligned and on strong views.", "Berthelot et al. 2020"),
    stepwise("cross-view", "consistency:cross_view", "Half the input predicts the whole.", "Clark et al. 2018"),
    stepwise("sntg", "consistency:sntg", "Mean Teacher with clustered features.", "Luo et al. 2018"),
    stepwise("fast-swa", "consistency:fast_swa", "Mean Teacher with averaged cycles.", "Athiwaratkun et al. 2019"),
    stepwise("ladder", "ladder:ladder", "Denoises every layer. Vectors and tables.", "Rasmus et al. 2015"),
    stepwise(
        "deep-label-propagation",
        "propagation:deep_label_propagation",
        "Spreads labels over its features.",
        "Iscen et al. 2019",
    ),
    stepwise("self-distillation", "teaching:self_distillation", "A student of the same network.", "Hinton et al. 2015"),
    stepwise("online-distillation", "teaching:online_distillation", "Two networks teach each other."),
    stepwise("multi-task", "transfer:multi_task", "For labels of a related task."),
    stepwise("dann", "transfer:dann", "For labels from another source.", "Ganin et al. 2016"),
    stepwise("mmt", "transfer:mmt", "For labels from another source.", "Ge et al. 2020"),
    stepwise("dividemix", "wrong_labels:dividemix", "For labels of which many are wrong.", "Li et al. 2020"),
    sequence("auto", "Uses whatever unpaired texts there are. The default."),
    sequence("supervised", "Likelihood of the pairs alone."),
    sequence("self-training", "Learns its own outputs under noise.", "He et al. 2020"),
    sequence("back-translation", "A reverse model makes sources.", "Sennrich et al. 2016"),
    sequence("cycle", "A text comes back from a round trip."),
    sequence("reinforce", "Raises the reward of its own samples."),
    sequence("raml", "Likelihood of targets near the real ones.", "Norouzi et al. 2016"),
)


def find(stage: Stage, name: str) -> Method:
    methods = {method.name: method for method in METHODS if method.stage == stage}
    method = methods.get(fold(str(name)).replace("_", "-"))
    if method is None:
        raise InputError(f"There is no {KINDS[stage]} method {quoted(name)}; choose from {', '.join(methods)}.")
    return method
