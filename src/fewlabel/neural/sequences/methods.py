"""The sequence methods. Each one's stages have shares of the run that add up to 1."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor

from fewlabel.core.errors import InputError
from fewlabel.neural.sequences.estimators import GumbelNoise, near, reinforce_loss, straight_through
from fewlabel.neural.sequences.rewards import reward_named
from fewlabel.neural.sequences.school import READS, Direction, Exercise, Pair, School, token_loss
from fewlabel.neural.sequences.spelling import Ids
from fewlabel.neural.sequences.transducer import Transducer
from fewlabel.neural.step import Step

OTHER: dict[Direction, Direction] = {"forward": "reverse", "reverse": "forward"}
MIXED = "real and made pairs"
SAMPLES = 4
SAMPLING = 0.7  # the temperature of made inputs: the likeliest ones are too regular to teach much (Edunov et al. 2018)
REAL_SHARE = 0.25  # of a batch that mixes real and made pairs
GENTLY = 0.25  # of the learning rate, for a model that is nearly trained


def supervised(school: School) -> None:
    school.fit("forward", 1)


def self_training(school: School, rounds: int = 2, input_noise: float = 0.05, student_dropout: bool = True) -> None:
    """Decode cleanly, train on that under noise, finish on the real pairs (He et al. 2020)."""
    school.require("self-training", "source")
    school.fit("forward", 0.25 if rounds else 1)
    for _ in range(rounds):
        made = school.made_pairs("forward", 0.65 / rounds)
        school.fit("forward", 0.65 / rounds, made, name="made pairs", noise=input_noise, dropout=student_dropout)
        school.fit("forward", 0.1 / rounds, rate=GENTLY)


def back_translation(school: School, rounds: int = 2, sampling: float = SAMPLING) -> None:
    """A reverse model makes sources for real targets (Sennrich et al. 2016). In later rounds it is taught likewise."""
    school.require("back-translation", "target")
    school.fit("reverse", 0.2)
    share = 0.8 / max(2 * rounds - 1, 1)
    learner: Direction = "forward"
    for _ in range(max(2 * rounds - 1, 1)):
        school.fit(learner, share, _with_real(school, school.made_pairs(OTHER[learner], share, sampling)), name=MIXED)
        learner = OTHER[learner]


def auto(school: School) -> None:
    """Unpaired targets teach most. Unpaired sources then serve the reverse model, and by themselves, self-training."""
    if school.unpaired["target"]:
        back_translation(school, rounds=2 if school.unpaired["source"] else 1)
    else:
        (self_training if school.unpaired["source"] else supervised)(school)


def _with_real(school: School, made: list[Pair]) -> list[Pair]:
    return made + school.pairs * max(round(REAL_SHARE / (1 - REAL_SHARE) * len(made) / len(school.pairs)), 1)


def reinforce(school: School, reward: Any = "edit", warm_up: float = 0.8) -> None:
    """After likelihood training, raise the probability of the model's own samples that score above the others."""
    model = school.model("forward")
    score = reward_named(reward, partial(school.spelling.units, side="target"))

    def loss(step: Step, pairs: list[Pair], rng: np.random.Generator) -> Tensor:
        sources, targets = zip(*_repeated(pairs), strict=True)
        inputs = model.eval().inputs(sources)
        samples = model.write(inputs, noise=GumbelNoise(rng))
        rewards = np.array(list(map(score, school.spelling.decode(samples, "target"), targets)))
        if rewards.dtype.kind not in "fib" or not np.isfinite(rewards).all():
            raise InputError("The reward must return a finite number for every prediction, an empty one too.")
        step.note("reward", rewards.mean())
        return _by_reward(model, inputs, samples, step.tensor(rewards.astype(float)))

    school.fit("forward", warm_up)
    sampled = Exercise("samples", school.pairs, loss, size=1 / SAMPLES)
    school.train(1 - warm_up, ["forward"], school.likelihood("forward", school.pairs), sampled, rate=GENTLY)


def _repeated(rows: Sequence[Any]) -> list[Any]:
    return [row for row in rows for _ in range(SAMPLES)]


def _by_reward(model: Transducer, inputs: list[Ids], samples: list[Ids], rewards: Tensor) -> Tensor:
    return reinforce_loss(model.log_likelihoods(inputs, samples).view(-1, SAMPLES), rewards.view(-1, SAMPLES))


def raml(school: School, temperature: float = 0.25) -> None:
    """Likelihood of targets drawn near the real ones, by edit distance (Norouzi et al. 2016)."""
    model = school.model("forward")
    if temperature > 1:
        raise InputError("raml's temperature must be at most 1; above that a drawn target is mostly edits.")
    tokens = sorted({token for ids in model.outputs([target for _, target in school.pairs]) for token in ids[:-1]})

    def loss(step: Step, pairs: list[Pair], rng: np.random.Generator) -> Tensor:
        sources, targets = zip(*pairs, strict=True)
        drawn = [[*near(ids[:-1], tokens, temperature, rng), ids[-1]] for ids in model.outputs(targets)]
        return token_loss(model.train(), model.inputs(sources), drawn)

    school.train(1, ["forward"], Exercise("drawn targets", school.pairs, loss))


def cycle(school: School, crossing: str = "gumbel", temperature: float = 1.0, warm_up: float = 0.5) -> None:
    """An unpaired text should come back from a trip through both models. `temperature` is the Gumbel-softmax's."""
    school.require("cycle", "source", "target")

    def round_trip(step: Step, texts: list[str], rng: np.random.Generator, direction: Direction) -> Tensor:
        there, back = school.model(direction).eval(), school.model(OTHER[direction]).train()
        texts = _repeated(texts) if crossing == "reinforce" else texts
        inputs, wanted, noise = there.inputs(texts), back.outputs(texts), GumbelNoise(rng, keep=True)
        middles, lengths = there.write(inputs, noise=noise), step.tensor(np.array([len(ids) for ids in wanted]))
        if crossing == "reinforce":
            returned = back.log_likelihoods(middles, wanted) / lengths
            return _by_reward(there, inputs, middles, returned.detach()) / lengths.float().mean() - returned.mean()
        padded = there.padded(middles)
        gumbels = torch.stack(noise.draws[: padded.ids.shape[1]], dim=1)
        choices = straight_through(there.logits(inputs, padded), gumbels, padded.ids, temperature)
        return -(back.log_likelihoods(middles, wanted, choices) / lengths).mean()

    exercises = []
    for direction in OTHER:
        school.fit(direction, warm_up / 2)
        exercises.append(school.likelihood(direction, school.pairs))
        if texts := school.unpaired[READS[direction]]:
            size = 1 / SAMPLES if crossing == "reinforce" else 1
            exercises.append(Exercise(f"{direction} cycle", texts, partial(round_trip, direction=direction), size=size))
    school.train((1 - warm_up) / len(exercises), list(OTHER), *exercises, rate=2 * GENTLY)
