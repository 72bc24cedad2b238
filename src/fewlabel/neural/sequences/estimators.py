"""Gradients through discrete samples, and samples near a target."""

import math
from collections.abc import Sequence

import numpy as np
import torch
from rapidfuzz.distance import Levenshtein
from torch import Tensor
from torch.nn import functional

from fewlabel.neural.sequences.spelling import Ids


class GumbelNoise:
    """Added to each step's scores, it makes greedy decoding sample from the model at that temperature."""

    def __init__(self, rng: np.random.Generator, temperature: float = 1.0, keep: bool = False) -> None:
        self.rng, self.temperature, self.keep = rng, temperature, keep
        self.draws: list[Tensor] = []

    def __call__(self, written: Tensor, scores: Tensor) -> Tensor:
        generator = torch.Generator(scores.device).manual_seed(int(self.rng.integers(2**62)))
        draw = -(-torch.rand(scores.shape, generator=generator, device=scores.device).log()).log()
        self.draws += [draw] * self.keep
        return scores + self.temperature * draw


def straight_through(logits: Tensor, gumbels: Tensor, chosen: Tensor, temperature: float) -> Tensor:
    """The chosen tokens, one-hot, with the gradient of softmax((log p + G) / temperature) (Jang et al. 2017)."""
    soft = ((logits + gumbels) / temperature).softmax(dim=-1)
    return functional.one_hot(chosen, logits.shape[-1]) + (soft - soft.detach())


def reinforce_loss(log_likelihoods: Tensor, rewards: Tensor) -> Tensor:
    """-(R - baseline) log p, for inputs x samples. The baseline is the other samples' mean, so it adds no bias."""
    others = (rewards.sum(dim=1, keepdim=True) - rewards) / (rewards.shape[1] - 1)
    return -((rewards - others).detach() * log_likelihoods).mean()


def near(target: Ids, tokens: Sequence[int], temperature: float, rng: np.random.Generator) -> Ids:
    """A sequence drawn exactly in proportion to w^(its edit distance), where w = exp(-1 / temperature) / len(tokens).

    Dividing by the number of tokens keeps the sum over all sequences finite. Edits are drawn with weight w each, which
    counts a sequence once for every way of reaching it; rejection then takes all but the shortest way back out.
    """
    inserting = math.exp(-1 / temperature)
    weight = inserting / len(tokens)
    while True:
        drawn: Ids = []
        for position, extra in enumerate(rng.geometric(1 - inserting, len(target) + 1) - 1):
            drawn += [tokens[int(rng.integers(len(tokens)))] for _ in range(extra)]
            if position == len(target):
                break
            if rng.random() >= inserting / (1 + inserting):
                drawn.append(target[position])
            elif (other := tokens[int(rng.integers(len(tokens)))]) != target[position]:  # drawing itself deletes it
                drawn.append(other)
        shortest = Levenshtein.distance(target, drawn) * math.log(weight)
        if math.log(1 - rng.random()) <= shortest - _log_of_all_ways(target, drawn, math.log(weight)):
            return drawn


def _log_of_all_ways(target: Ids, drawn: Ids, edit: float) -> float:
    """The sum of w^(edits) over all alignments; `edit` is log w."""
    inserted, theirs = edit * np.arange(len(drawn) + 1), np.array(drawn, int)
    row = inserted
    for token in target:
        arriving = np.logaddexp(row + edit, np.append(-np.inf, row[:-1] + edit * (theirs != token)))
        row = np.logaddexp.accumulate(arriving - inserted) + inserted
    return float(row[-1])
