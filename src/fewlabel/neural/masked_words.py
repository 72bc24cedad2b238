"""Masked language modelling on the pool's own text, before fine-tuning."""

from pathlib import Path

import numpy as np
import torch
import transformers
from torch import Tensor, nn

from fewlabel.core.devices import mixed_precision
from fewlabel.encode.network import load_pretrained
from fewlabel.neural.passes import batch
from fewlabel.neural.pretrained import TextBody
from fewlabel.neural.recipe import Lesson
from fewlabel.neural.step import Step

MASKED_SHARE = 0.15


class Filler(nn.Module):
    """The checkpoint's word-predicting head on our body. A checkpoint that has none gets a new one."""

    def __init__(self, folder: Path, body: TextBody) -> None:
        super().__init__()
        self.model = load_pretrained(transformers.AutoModelForMaskedLM, folder, dtype=torch.float32)
        setattr(self.model, self.model.base_model_prefix, body.model)
        self.model.get_output_embeddings().weight = body.model.get_input_embeddings().weight
        self.reader, self.prompt = body.reader, body.prompt

    def forward(self, texts: list[str], rng: np.random.Generator) -> Tensor:
        """Of the chosen tokens, 80% become the mask, 10% a random token, and 10% stay (Devlin et al. 2019)."""
        tokenizer = self.reader.tokenizer
        ids, present = self.reader.padded(self.reader.windows(texts, self.prompt)[1])
        special = torch.tensor(list(tokenizer.get_added_tokens_decoder()), device=ids.device)
        draws = torch.as_tensor(rng.random(ids.shape, np.float32), device=ids.device) / MASKED_SHARE
        draws[~present | torch.isin(ids, special)] = 2
        chosen = draws <= draws.min().clamp(min=1)
        others = torch.as_tensor(rng.integers(tokenizer.get_vocab_size(), size=ids.shape), device=ids.device)
        shown = torch.where(draws < 0.8, tokenizer.token_to_id(self.reader.mask_token), others.where(draws < 0.9, ids))
        # Scores for the whole vocabulary are most of the work, and only the chosen positions need them.
        with (
            self.model.get_output_embeddings().register_forward_pre_hook(lambda _, inputs: inputs[0][chosen]),
            mixed_precision(ids.device),
        ):
            logits = self.model(input_ids=shown, attention_mask=present).logits
        return nn.functional.cross_entropy(logits.float(), ids[chosen])


def masked_word_loss(step: Step[Lesson]) -> Tensor:
    texts = batch(step, "all", "clean")
    return step.once("masked words", lambda rng: step.modules["filler"].train()(texts, rng))
