"""A pretrained text encoder: its prompt, its windows over long texts, and its pooling."""

from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

import numpy as np
import torch
import transformers

from fewlabel.core.arrays import Floats
from fewlabel.core.errors import FewlabelError
from fewlabel.encode.hub import read_settings
from fewlabel.encode.network import Network, load_pretrained
from fewlabel.encode.windows import Window, pad, split_into_windows, text_vectors

POOLING_FLAGS = {
    "pooling_mode_cls_token": "cls",
    "pooling_mode_max_tokens": "max",
    "pooling_mode_mean_tokens": "mean",
    "pooling_mode_mean_sqrt_len_tokens": "mean",  # the same direction, and vectors are scaled to length 1
    "pooling_mode_lasttoken": "lasttoken",
}
POOLINGS = {
    "cls": lambda states, mask: states[:, 0],
    "max": lambda states, mask: states.masked_fill(~mask[..., None], -torch.inf).amax(dim=1),
    "mean": lambda states, mask: (states * mask[..., None]).sum(dim=1) / mask.sum(dim=1, keepdim=True),
    "lasttoken": lambda states, mask: states[torch.arange(len(states)), mask.sum(dim=1) - 1],
}
LONGEST_WINDOW = 512  # attention's cost grows with the square of the window
EXAMPLES = [  # int8's scales are set by these, so a change moves every vector a little
    "Where is my parcel? It was due on 3 May, and I paid $12.50 for it!",
    "The council (founded 1921) voted to build a bridge; critics call the plan wasteful.",
    "택배가 아직 안 왔어요. 환불해 주세요.",
    "why",
]


class TextNetwork(Network):
    def __init__(self, folder: Path, layers: Sequence[int] = (), trainable: bool = False, int8: bool = False) -> None:
        """Pool the states after each of `layers`, or with none, the model's output. Higher layers are not loaded."""
        super().__init__(folder, trainable, int8, **({"num_hidden_layers": max(layers)} if layers else {}))
        self.layers = layers
        if self.model.main_input_name != "input_ids":
            raise FewlabelError(f"The encoder in {folder} does not read text; choose a text encoder.")
        if self.model.config.is_encoder_decoder:
            self.model = self.model.get_encoder()
        tokenizer = load_pretrained(transformers.AutoTokenizer, folder)
        self.tokenizer = tokenizer.backend_tokenizer
        self.tokenizer.no_truncation()
        self.tokenizer.no_padding()
        self.padding = tokenizer.pad_token_id or 0
        self.mask_token = tokenizer.mask_token
        stated = read_settings(folder, "sentence_bert_config.json").get("max_seq_length") or LONGEST_WINDOW
        positions = getattr(self.model.config, "max_position_embeddings", LONGEST_WINDOW)
        self.window = min(stated, positions, tokenizer.model_max_length, LONGEST_WINDOW)
        self.poolings = _poolings(folder)

    def embed(self, texts: Sequence[str], prompt: str) -> Floats:
        pool = partial(self.map, lambda batch: self.pool(*self.padded(batch)).cpu().numpy())
        # In float32, padding changes the last bits of attention's sums, and rounding to bytes would magnify that.
        padded = not self.int8 or self.dtype == torch.bfloat16
        return text_vectors(*self.windows(texts, prompt), self.batch_tokens, pool, padded)

    def run_examples(self) -> None:
        for window in self.windows(EXAMPLES, "")[1]:
            self.pool(*self.padded([window]))

    def windows(self, texts: Sequence[str], prompt: str) -> tuple[np.ndarray, list[Window]]:
        return split_into_windows(self.tokenizer, texts, prompt, self.window, self.padding)

    def padded(self, windows: list[Window]) -> tuple[torch.Tensor, torch.Tensor]:
        ids, present = pad(windows, self.padding)
        return torch.as_tensor(ids, device=self.device), torch.as_tensor(present, device=self.device)

    def pool(
        self, ids: torch.Tensor, mask: torch.Tensor, perturb: Callable[[torch.Tensor], torch.Tensor] | None = None
    ) -> torch.Tensor:
        """Layers x windows x width. `perturb` is applied to the token embeddings."""
        tokens = {"inputs_embeds": perturb(self.model.get_input_embeddings()(ids))} if perturb else {"input_ids": ids}
        output = self.model(**tokens, attention_mask=mask, output_hidden_states=bool(self.layers))
        layers = [output.hidden_states[layer] for layer in self.layers] or [output.last_hidden_state]
        pooled = [
            torch.cat([POOLINGS[name](states.float(), mask) for name in self.poolings], dim=1) for states in layers
        ]
        return torch.stack(pooled)


def _poolings(folder: Path) -> list[str]:
    """As the model's Sentence Transformers files say, in their older or newer form; the mean if it has none."""
    modules = [module for module in read_settings(folder, "modules.json") if module["type"].endswith(".Pooling")]
    settings = read_settings(folder / modules[0]["path"], "config.json") if modules else {}
    flags = [key for key, value in settings.items() if key.startswith("pooling_mode_") and value]
    named = settings.get("pooling_mode") or [POOLING_FLAGS.get(flag, flag) for flag in flags] or "mean"
    names = [named] if isinstance(named, str) else list(named)
    if unknown := set(names) - set(POOLINGS):
        raise FewlabelError(f"The encoder in {folder} pools by {unknown.pop()}, which fewlabel lacks; choose another.")
    return names
