"""The kernel among a pool's rows on a GPU, where computing an entry again is cheaper than keeping it."""

from typing import Any

import numpy as np
import torch

from fewlabel.core.arrays import Floats, Integers
from fewlabel.picking.kernels import Kernel

BLOCK_ENTRIES = 32_000_000  # with the copies in float64, under 1 GB


class DenseTiles:
    """The same methods as `Tiles`."""

    def __init__(self, left: Floats, right: Floats, weights: Floats, kernel: Kernel, device: torch.device) -> None:
        self.device, self.kernel = device, kernel
        self.left, self.right, self.weights = map(self._moved, (left, right, weights.astype(np.float64)))

    def column(self, row: int) -> Floats:
        return self._entries(row).cpu().numpy()

    def columns(self, rows: Integers | slice) -> Floats:
        return self._entries(rows).cpu().numpy()

    def sweep(self, old: Floats, new: Floats) -> Floats:
        return self._gains(np.arange(len(old)), old, new)

    def update(self, gains: Floats, old: Floats, new: Floats) -> None:
        before, after = self._gains(np.flatnonzero(new > old), old, new)
        gains += after - before

    def _gains(self, rows: Integers, old: Floats, new: Floats) -> Floats:
        """What these rows add to every row's gain, at the old coverage and at the new."""
        levels = self._moved(np.stack([old, new]).astype(np.float64))
        gains = torch.zeros_like(levels)
        for block in self._moved(rows).split(max(BLOCK_ENTRIES // len(old), 1)):
            entries = self._entries(block).double()
            for gain, covered in zip(gains, levels, strict=True):
                gain += self.weights[block] @ (entries - covered[block, None]).clamp_(min=0)
        return gains.cpu().numpy()

    def _entries(self, rows: Any) -> Any:
        closeness: Any = self.left[rows] @ self.right.T
        return self.kernel(closeness)

    def _moved(self, array: np.ndarray) -> torch.Tensor:
        return torch.as_tensor(array, device=self.device)
