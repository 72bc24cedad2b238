"""The ladder network (Rasmus et al. 2015), on a perceptron."""

from itertools import pairwise

import torch
from torch import Tensor, nn

from fewlabel.core.errors import InputError
from fewlabel.neural.architectures import Perceptron
from fewlabel.neural.loop import Term
from fewlabel.neural.network import Network
from fewlabel.neural.passes import batch, labels, match, network
from fewlabel.neural.recipe import Lesson, Recipe, Workshop
from fewlabel.neural.step import Step

INPUT_COST, LAYER_COST = 10.0, 1.0


class Denoiser(nn.Module):
    """(noisy - m(u)) v(u) + m(u), where m and v are each a1 sigmoid(a2 u + a3) + a4 u + a5, learnt a unit."""

    def __init__(self, above: int, width: int) -> None:
        super().__init__()
        self.down = nn.Linear(above, width, bias=False)
        start = torch.tensor([[0.0, 1, 0, 0.3, 0], [0, 1, 0, 0, 0.7]])  # a short run needs both paths open
        self.a = nn.ParameterList(column.repeat_interleave(width) for column in start.T)

    def forward(self, noisy: Tensor, above: Tensor) -> Tensor:
        a1, a2, a3, a4, a5 = self.a
        u = _normalised(self.down(above)).repeat(1, 2)
        mean, gain = (a1 * (a2 * u + a3).sigmoid() + a4 * u + a5).chunk(2, dim=1)
        return (noisy - mean) * gain + mean


def _normalised(values: Tensor) -> Tensor:
    return (values - values.mean(dim=0)) / (values.var(dim=0, correction=0) + 1e-3).sqrt()


def _layers(student: Network) -> list[nn.Linear]:
    if not isinstance(student.body, Perceptron):
        raise InputError("ladder needs our perceptron on vectors or tables; do not fine-tune, or use mean-teacher.")
    return [layer for layer in student.modules() if isinstance(layer, nn.Linear)]


def _encode(step: Step[Lesson], stream: str, noise: float) -> list[Tensor]:
    """The input, and each layer before its ReLU. A layer's noise is a share of its root mean square deviation."""
    inputs, student = batch(step, stream, "clean"), network(step)
    assert isinstance(inputs, Tensor)

    def noised(values: Tensor) -> Tensor:
        deviation = values.detach().var(dim=0, correction=0).mean().sqrt()
        return values + noise * deviation * torch.randn_like(values) if noise else values

    def work(_: object) -> list[Tensor]:
        states = [noised(inputs * inputs.shape[1] ** 0.5)]
        for depth, layer in enumerate(_layers(student)):
            values = layer(states[-1].relu() if depth else states[-1])
            states.append(noised(values if layer is student.head else _normalised(values)))
        return states

    return step.once(("ladder", stream, noise), work)


def ladder(noise: float = 0.5) -> Recipe:
    """A decoder with lateral links recovers each clean layer from a noisy encoder's."""

    def decoder(workshop: Workshop) -> nn.Module:
        layers = _layers(workshop.built["student"])
        widths = [layers[0].in_features, *(layer.out_features for layer in layers), workshop.lesson.classes]
        return nn.ModuleList(Denoiser(above, width) for width, above in pairwise(widths))

    def denoising(step: Step[Lesson]) -> Tensor:
        clean, noisy = _encode(step, "all", 0), _encode(step, "all", noise)
        estimate, costs = noisy[-1].softmax(dim=1), []
        for depth, denoiser in reversed(list(enumerate(step.modules["decoder"].children()))):
            # Normalised, or a hidden layer could lower its cost by shrinking.
            seen, wanted = (_normalised(states[depth]) if depth else states[depth] for states in (noisy, clean))
            estimate = denoiser(seen, estimate)
            costs.append((LAYER_COST if depth else INPUT_COST) * (estimate - wanted).square().mean())
        return torch.stack(costs).sum()

    labelled = Term("labelled", lambda step: match(step, _encode(step, "labelled", noise)[-1], labels(step)))
    return Recipe([Term("denoising", denoising)], [labelled], {"decoder": decoder}, network="mlp")
