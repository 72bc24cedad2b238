"""Pretrained encoders as bodies. Tokenising, prompts and pooling are those that embedding uses."""

from collections.abc import Sequence
from pathlib import Path

import torch
from torch import Tensor, nn
from torch.nn import functional

from fewlabel.augment.words import MASK
from fewlabel.encode.image_network import ImageNetwork
from fewlabel.encode.network import set_dropout
from fewlabel.encode.text_network import TextNetwork
from fewlabel.neural.network import Perturb, Pretrained


class TextBody(Pretrained):
    def __init__(self, folder: Path, prompt: str, layers: Sequence[int], trainable: bool, dropout: float) -> None:
        super().__init__()
        self.reader, self.prompt = TextNetwork(folder, layers, trainable), prompt
        self.model = self.reader.model
        for weights in self.fixed_weights():
            weights.requires_grad_(False)
        set_dropout(self.model, dropout)

    def fixed_weights(self) -> list[nn.Parameter]:
        """The token embeddings: a short run would move the few words that it meets away from their synonyms."""
        return list(self.model.get_input_embeddings().parameters())

    def forward(self, texts: list[str], perturb: Perturb | None = None) -> Tensor:
        texts = [text.replace(MASK, self.reader.mask_token or "_") for text in texts]
        owners, windows = self.reader.windows(texts, self.prompt)
        pooled = functional.normalize(self.reader.pool(*self.reader.padded(windows), perturb)[0])
        totals = pooled.new_zeros(len(texts), pooled.shape[1])
        return functional.normalize(totals.index_add(0, torch.as_tensor(owners, device=pooled.device), pooled))

    def embed(self, texts: list[str]) -> Tensor:
        return torch.from_numpy(self.reader.embed(texts, self.prompt)).to(self.reader.device)


class ImageBody(Pretrained):
    def __init__(self, folder: Path, trainable: bool) -> None:
        super().__init__()
        self.reader = ImageNetwork(folder, trainable)
        self.model = self.reader.model

    def forward(self, images: Tensor) -> Tensor:
        return functional.normalize(self.reader.pool(255 * images))
