"""A pretrained image encoder."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
from PIL import Image

from fewlabel.core.arrays import Floats, unit
from fewlabel.core.errors import FewlabelError, InputError
from fewlabel.data.images import open_image
from fewlabel.encode.hub import read_settings
from fewlabel.encode.network import Network

IMAGENET_MEAN, IMAGENET_DEVIATION = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)
PATCH_PIXELS = 16 * 16


class ImageNetwork(Network):
    def __init__(self, folder: Path) -> None:
        super().__init__(folder)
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
        """Unit vectors, and what is wrong with each image that would not open. Its vector is zero.

        An image may be given as a function that fetches it, so that only those being decoded are in memory.
        """
        problems: dict[int, str] = {}

        def pixels(position: int) -> np.ndarray:
            try:
                source = images[position]() if callable(images[position]) else images[position]
                if source is None:
                    raise InputError("no image")
                # The whole picture, squeezed: a centre crop could cut off the thing to be classified.
                image = open_image(source, self.side)
                return np.asarray(image.resize((self.side, self.side), Image.Resampling.BICUBIC, reducing_gap=3))
            except InputError as error:
                problems[position] = str(error)
                return np.zeros((self.side, self.side, 3), np.uint8)

        def pool(positions: range) -> Floats:
            batch = torch.from_numpy(np.stack([pixels(position) for position in positions])).to(self.device)
            output = self.model(pixel_values=((batch.permute(0, 3, 1, 2) - self.mean) / self.deviation).to(self.dtype))
            # ViT's pooling layer is not in its classification checkpoints, so it would be random.
            trained = getattr(output, "pooler_output", None) is not None and not self._has_dense_pooler()
            return (
                (output.pooler_output if trained else output.last_hidden_state[:, 0]).flatten(1).float().cpu().numpy()
            )

        size = max(self.batch_tokens * PATCH_PIXELS // self.side**2, 1)
        batches = [range(start, min(start + size, len(images))) for start in range(0, len(images), size)]
        vectors = unit(np.concatenate(self.map(pool, batches)))
        vectors[list(problems)] = 0
        return vectors, problems

    def _has_dense_pooler(self) -> bool:
        return hasattr(getattr(self.model, "pooler", None), "dense")
