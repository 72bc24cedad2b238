"""Bodies that are trained from scratch. Each turns a batch into a vector of features a row."""

from itertools import pairwise

import torch
from torch import Tensor, nn

HIDDEN = 256


class Standardised(nn.BatchNorm1d):
    """Without it, a consistency term can be met by giving the whole pool one class and memorising the labels."""

    def forward(self, values: Tensor) -> Tensor:
        return super().forward(values.expand(2, -1))[:1] if len(values) == 1 else super().forward(values)


class Perceptron(nn.Module):
    def __init__(self, width: int, layers: int, dropout: float) -> None:
        super().__init__()
        self.gain = width**0.5  # the vectors have a spread of 1, and a layer expects that of each number
        self.layers = nn.ModuleList(nn.Linear(*sizes) for sizes in pairwise([width] + [HIDDEN] * layers))
        self.norms = nn.ModuleList(Standardised(HIDDEN, affine=False) for _ in range(layers))
        self.dropout = nn.Dropout(dropout)

    def forward(self, vectors: Tensor) -> Tensor:
        values = vectors * self.gain
        for depth, (layer, norm) in enumerate(zip(self.layers, self.norms, strict=True)):
            values = norm(layer(self.dropout(values) if depth else values)).relu()
        return values


class Projection(nn.Module):
    """With the head, a linear model: unlike a perceptron, it cannot memorise a few labels apart from the pool.

    It starts as a rotation, and is there for the methods that shape features.
    """

    def __init__(self, width: int) -> None:
        super().__init__()
        self.gain, self.layer = width**0.5, nn.Linear(width, min(width, HIDDEN))
        nn.init.orthogonal_(self.layer.weight)

    def forward(self, vectors: Tensor) -> Tensor:
        return self.layer(vectors * self.gain)


class Centred(nn.Module):
    def forward(self, images: Tensor) -> Tensor:
        return (4 * images - 2).contiguous(memory_format=torch.channels_last)


def _convolution(inputs: int, outputs: int, size: int = 3, stride: int = 1, padding: int = 1) -> list[nn.Module]:
    layer = nn.Conv2d(inputs, outputs, size, stride, padding, bias=False)
    return [layer, nn.BatchNorm2d(outputs), nn.LeakyReLU(0.1, inplace=True)]


def small_cnn(dropout: float) -> nn.Module:
    """Strided from the first layer on, so that a CPU sees thousands of images a second."""
    return nn.Sequential(
        Centred(),
        *_convolution(3, 32, size=4, stride=2),
        *_convolution(32, 64, stride=2),
        *_convolution(64, 64),
        *_convolution(64, 128, stride=2),
        nn.AdaptiveAvgPool2d(2),
        nn.Flatten(),
    )


def cnn_13(dropout: float) -> nn.Module:
    """The network of the Pi-model, Temporal Ensembling, Mean Teacher and VAT papers, with batch normalisation."""
    layers: list[nn.Module] = [Centred()]
    for widths in ((3, 128, 128, 128), (128, 256, 256, 256)):
        layers += [layer for sizes in pairwise(widths) for layer in _convolution(*sizes)]
        layers += [nn.MaxPool2d(2), nn.Dropout(dropout)]
    layers += _convolution(256, 512, padding=0) + _convolution(512, 256, 1, 1, 0) + _convolution(256, 128, 1, 1, 0)
    return nn.Sequential(*layers, nn.AdaptiveAvgPool2d(1), nn.Flatten())


class Residual(nn.Module):
    def __init__(self, inputs: int, outputs: int, stride: int) -> None:
        super().__init__()
        self.activate = nn.Sequential(nn.BatchNorm2d(inputs), nn.LeakyReLU(0.1))
        last = nn.Conv2d(outputs, outputs, 3, padding=1, bias=False)
        self.branch = nn.Sequential(*_convolution(inputs, outputs, stride=stride), last)
        self.shortcut = nn.Conv2d(inputs, outputs, 1, stride, bias=False) if inputs != outputs else None

    def forward(self, values: Tensor) -> Tensor:
        active = self.activate(values)
        return self.branch(active) + (self.shortcut(active) if self.shortcut else values)


def wide_resnet(dropout: float) -> nn.Module:
    """WRN-28-2 (Zagoruyko and Komodakis 2016): three groups of four blocks."""
    blocks = [
        Residual(outputs, outputs, 1) if position else Residual(inputs, outputs, stride)
        for inputs, outputs, stride in ((16, 32, 1), (32, 64, 2), (64, 128, 2))
        for position in range(4)
    ]
    top = [nn.BatchNorm2d(128), nn.LeakyReLU(0.1), nn.AdaptiveAvgPool2d(1), nn.Flatten()]
    return nn.Sequential(Centred(), nn.Conv2d(3, 16, 3, padding=1, bias=False), *blocks, *top)


IMAGE_NETWORKS = {"cnn": small_cnn, "cnn-13": cnn_13, "wrn-28-2": wide_resnet}
