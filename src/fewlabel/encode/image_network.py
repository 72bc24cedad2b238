"""A pretrained image encoder."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch

from fewlabel.core.arrays import Floats, unit
from fewlabel.core.errors import FewlabelError
from fewlabel.data.images import read_squares
from fewlabel.encode.hub import read_settings
from fewlabel.encode.network import Network

IMAGENET_MEAN, IMAGENET_DEVIATION = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)
PATCH_PIXELS = 16 * 16


class ImageNetwork(Network):
    def __init__(self, folder: Path, trainable: bool = False, int8: bool = False) -> None:
        super().__init__(folder, trainable, int8)
        self.model = getattr(self.model, "vision_model", self.model)  # the image half of a CLIP-like model
        if self.model.main_input_name != "pixel_values":
            raise FewlabelError(f"The encoder in {folder} does not read images; choose an image encoder.")
        settings = read_settings(folder, "preprocessor_config.json")
        size = settings.get("crop_size") or settings.get("size") or 224
        self.side = size if isinstance(size, int) else size.get("height") or size["shortest_edge"]
        self.mean, self.deviation = (
            255 * torch.tensor(settings.get(name, default), device=self.device).reshape(-1, 1, 1)
            for name, default in (("image_mean", IMAGENET_MEAN), ("image_std", IMAGENET_DEVIATION))
        )

    def embed(self, images: Sequence[Any]) -> tuple[Floats, dict[int, str]]:
        """Unit vectors, and what is wrong with each image that would not open. Its vector is zero."""
        problems: dict[int, str] = {}

        def work(positions: range) -> Floats:
            pixels, unreadable = read_squares([images[position] for position in positions], self.side)
            problems.update({positions[position]: why for position, why in unreadable.items()})
            return self.pool(torch.from_numpy(pixels).to(self.device).permute(0, 3, 1, 2)).cpu().numpy()

        size = max(self.batch_tokens * PATCH_PIXELS // self.side**2, 1)
        batches = [range(start, min(start + size, len(images))) for start in range(0, len(images), size)]
        vectors = unit(np.concatenate(self.map(work, batches)))
        vectors[list(problems)] = 0
        return vectors, problems

    def run_examples(self) -> None:
        patches = [np.random.default_rng(0).integers(256, size=(side, side, 3), dtype=np.uint8) for side in (3, 24)]
        self.pool(torch.from_numpy(read_squares(patches, self.side)[0]).permute(0, 3, 1, 2))

    def pool(self, pixels: torch.Tensor) -> torch.Tensor:
        """A vector for each of images x channels x height x width, from 0 to 255."""
        output = self.model(pixel_values=((pixels - self.mean) / self.deviation).to(self.dtype))
        # ViT's pooling layer is not in its classification checkpoints, so it would be random.
        trained = getattr(output, "pooler_output", None) is not None and not self._has_dense_pooler()
        return (output.pooler_output if trained else output.last_hidden_state[:, 0]).flatten(1).float()

    def _has_dense_pooler(self) -> bool:
        return hasattr(getattr(self.model, "pooler", None), "dense")
