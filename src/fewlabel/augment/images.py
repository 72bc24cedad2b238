"""Perturbations of images x channels x height x width, from 0 to 1. They run a batch at a time, on its device."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from fewlabel.core.noise import Perturbation

Operation = Callable[[Tensor, Tensor], Tensor]
"""Images, and for each a strength from -1 to 1."""


def flip_and_shift(pool: Any, shift: float = 0.125, flip: bool = True) -> Perturbation:
    """Mirror half of the images, and move each by up to `shift` of its side, reflecting at the edges."""

    def perturb(images: Tensor, rng: np.random.Generator) -> Tensor:
        count, _, height, width = images.shape

        def sources(side: int) -> np.ndarray:
            reach = round(shift * side)
            moved = np.arange(side) + rng.integers(2 * reach + 1, size=(count, 1))
            return np.pad(np.arange(side), reach, "reflect")[moved]

        ys, xs = sources(height), sources(width)
        xs = np.where(rng.random((count, 1)) < 0.5 * flip, xs[:, ::-1], xs)
        flat = (np.arange(count)[:, None, None] * height + ys[:, :, None]) * width + xs[:, None, :]
        pixels = images.permute(0, 2, 3, 1).flatten(0, 2).index_select(0, _on(images, flat.ravel()))
        return pixels.view(count, height, width, -1).permute(0, 3, 1, 2)

    return perturb


def cutout(pool: Any, size: float = 0.5) -> Perturbation:
    """Grey out a square of up to `size` of the side, which may hang over the edge (DeVries and Taylor 2017)."""

    def perturb(images: Tensor, rng: np.random.Generator) -> Tensor:
        halves = rng.random((len(images), 1)) * size / 2
        ys, xs = (abs((np.arange(side) + 0.5) / side - rng.random(halves.shape)) < halves for side in images.shape[2:])
        return torch.where(_on(images, ys[:, None, :, None] & xs[:, None, None, :]), 0.5, images)

    return perturb


def rand_augment(pool: Any, operations: int = 2, strength: float = 1.0) -> Perturbation:
    """Operations and their strengths drawn uniformly for each image (Cubuk et al. 2020), in FixMatch's ranges."""

    def perturb(images: Tensor, rng: np.random.Generator) -> Tensor:
        images = images.clone()
        for _ in range(operations):
            drawn = rng.integers(len(OPERATIONS), size=len(images))
            levels = _on(images, rng.uniform(-strength, strength, len(images)).astype(np.float32))
            for number, operation in enumerate(OPERATIONS.values()):
                if len(chosen := _on(images, np.flatnonzero(drawn == number))):
                    images[chosen] = operation(images[chosen], levels[chosen].view(-1, 1, 1, 1)).clamp(0, 1)
        return images

    return perturb


def _on(images: Tensor, values: np.ndarray) -> Tensor:
    return torch.as_tensor(values, device=images.device)


def _fading(towards: Callable[[Tensor], Tensor]) -> Operation:
    return lambda images, level: torch.lerp(images, towards(images).expand_as(images), 0.95 * level.abs())


def _grey(images: Tensor) -> Tensor:
    return 0.299 * images[:, :1] + 0.587 * images[:, 1:2] + 0.114 * images[:, 2:]


def _smooth(images: Tensor) -> Tensor:
    around = 9 * functional.avg_pool2d(functional.pad(images, (1, 1, 1, 1), "replicate"), 3, 1)
    return (around + 4 * images) / 13


def _autocontrast(images: Tensor, level: Tensor) -> Tensor:
    low, high = (bound[..., None, None] for bound in images.flatten(2).contiguous().aminmax(dim=2))
    return torch.where(high > low, (images - low) / (high - low), images)


def _equalise(images: Tensor, level: Tensor) -> Tensor:
    """Each value becomes the share of the channel's pixels that are darker, not counting the brightest."""
    values = (images * 255).round().long().flatten(2)
    counts = images.new_zeros(*values.shape[:2], 256).scatter_add_(2, values, images.new_ones(values.shape))
    darker = (counts.cumsum(dim=2) - counts).gather(2, values)
    top = darker.amax(dim=2, keepdim=True)
    return torch.where(top > 0, darker / top, values / 255).view(images.shape)


def _posterise(images: Tensor, level: Tensor) -> Tensor:
    width = 2 ** (4 * level.abs()).round()
    return ((images * 255).round() / width).floor() * width / 255


def _warping(entries: Callable[[Tensor], dict[tuple[int, int], Tensor]]) -> Operation:
    """An affine map that differs from the identity in these entries. The image spans -1 to 1."""

    def operation(images: Tensor, level: Tensor) -> Tensor:
        matrices = torch.eye(2, 3, device=images.device).repeat(len(images), 1, 1)
        for (row, column), values in entries(level.flatten()).items():
            matrices[:, row, column] = values
        grid = functional.affine_grid(matrices, list(images.shape), align_corners=False)
        return functional.grid_sample(images, grid, align_corners=False)

    return operation


def _rotation(level: Tensor) -> dict[tuple[int, int], Tensor]:
    angle = math.radians(30) * level
    return {(0, 0): angle.cos(), (0, 1): -angle.sin(), (1, 0): angle.sin(), (1, 1): angle.cos()}


OPERATIONS: dict[str, Operation] = {
    "identity": lambda images, level: images,
    "autocontrast": _autocontrast,
    "equalise": _equalise,
    "posterise": _posterise,
    "solarise": lambda images, level: torch.where(images > 1 - level.abs(), 1 - images, images),
    "brightness": _fading(torch.zeros_like),
    "colour": _fading(_grey),
    "contrast": _fading(lambda images: _grey(images).mean(dim=(1, 2, 3), keepdim=True)),
    "sharpness": _fading(_smooth),
    "rotate": _warping(_rotation),
    "shear x": _warping(lambda level: {(0, 1): 0.3 * level}),
    "shear y": _warping(lambda level: {(1, 0): 0.3 * level}),
    "translate x": _warping(lambda level: {(0, 2): 0.6 * level}),
    "translate y": _warping(lambda level: {(1, 2): 0.6 * level}),
}
