"""Sampling from a Hugging Face translation model."""

from collections.abc import Sequence

import torch
import transformers

from fewlabel.core.devices import best_device, best_dtype, seed_torch
from fewlabel.encode.hub import Checkpoint
from fewlabel.encode.network import load_pretrained


class Translator:
    def __init__(self, checkpoint: Checkpoint, source: str, target: str, temperature: float) -> None:
        self.device, self.temperature = best_device(), temperature
        folder = checkpoint.folder()
        self.tokenizer = load_pretrained(transformers.AutoTokenizer, folder)
        self.model = load_pretrained(transformers.AutoModelForSeq2SeqLM, folder, dtype=best_dtype(self.device))
        self.model.to(self.device).eval()
        self.model.generation_config.max_length = None
        self.prompt = f"translate {source} to {target}: " if "t5" in self.model.config.model_type else ""

    def __call__(self, sentences: Sequence[str], seed: int) -> list[str]:
        batch = self.tokenizer([self.prompt + sentence for sentence in sentences], padding=True, return_tensors="pt")
        with torch.random.fork_rng([]), torch.inference_mode():
            seed_torch(seed, self.device)
            ids = self.model.generate(
                **batch.to(self.device),
                do_sample=True,
                num_beams=1,
                temperature=self.temperature,
                max_new_tokens=3 * batch["input_ids"].shape[1] // 2 + 8,
            )
        return self.tokenizer.batch_decode(ids, skip_special_tokens=True)
