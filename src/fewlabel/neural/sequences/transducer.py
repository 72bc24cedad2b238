"""An encoder-decoder for one direction: scoring outputs, and writing them."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
import torch
import transformers
from torch import Tensor, nn

from fewlabel.core.devices import best_device, best_dtype, mixed_precision
from fewlabel.core.errors import InputError
from fewlabel.core.messages import progress_bar
from fewlabel.encode.network import a_batch_a_core, for_training, load_pretrained, set_dropout
from fewlabel.encode.windows import pad
from fewlabel.neural.sequences.estimators import GumbelNoise
from fewlabel.neural.sequences.recurrent import Recurrent, RecurrentConfig
from fewlabel.neural.sequences.spelling import Alphabet, Ids, Side, Spelling

BATCH_TOKENS = {False: 4096, True: 2048}  # of input, over all beams, by whether the model is pretrained


class Padded(NamedTuple):
    ids: Tensor
    present: Tensor


class Transducer(nn.Module):
    def __init__(
        self, spelling: Spelling, reads: Side, prompt: str, stretch: float, dropout: float = 0.0, trainable: bool = True
    ) -> None:
        """An output may be `stretch` times as long as its input."""
        super().__init__()
        self.spelling, self.reads, self.stretch, self.device = spelling, reads, stretch, best_device()
        self.writes: Side = "target" if reads == "source" else "source"
        self.pretrained = not isinstance(spelling, Alphabet)
        self.prompt: Ids = []
        self.model: Any
        if isinstance(spelling, Alphabet):
            self.model = Recurrent(RecurrentConfig(vocab_size=len(spelling)))
        else:
            options = for_training(self.device) if trainable else {"dtype": best_dtype(self.device)}
            self.model = load_pretrained(transformers.AutoModelForSeq2SeqLM, spelling.checkpoint.folder(), **options)
            self.model.get_input_embeddings().requires_grad_(False)
            self.prompt = spelling.tokenizer(prompt.strip(), add_special_tokens=False)["input_ids"]
        set_dropout(self.model, dropout)
        # The checkpoint's own penalties and length limits are for its own task, and would bias samples.
        stated = self.model.generation_config
        self.start, self.padding = stated.decoder_start_token_id, stated.pad_token_id
        self.end = int(np.ravel(stated.eos_token_id)[0])
        if self.start is None:
            raise InputError("This model does not say which token starts its output; choose another.")
        self.model.generation_config = transformers.GenerationConfig(
            decoder_start_token_id=self.start, eos_token_id=self.end, pad_token_id=self.padding
        )
        self.to(self.device)

    def padded(self, rows: Sequence[Ids]) -> Padded:
        return Padded(*(torch.as_tensor(each, device=self.device) for each in pad(rows, self.padding)))

    def inputs(self, texts: Sequence[str]) -> list[Ids]:
        return self.spelling.encode(texts, self.reads)

    def outputs(self, texts: Sequence[str]) -> list[Ids]:
        return self.spelling.encode(texts, self.writes, as_output=True)

    def logits(self, inputs: Sequence[Ids], outputs: Padded, choices: Tensor | None = None) -> Tensor:
        """For each output token, given those before it. `choices` are the inputs as one-hot rows with a gradient."""
        ids, present = self.padded([self.prompt + list(each) for each in inputs])
        given = {"input_ids": ids} if choices is None else {"inputs_embeds": self._embedded(ids, choices)}
        before = nn.functional.pad(outputs.ids[:, :-1], (1, 0), value=self.start)
        with mixed_precision(self.device):
            return self.model(**given, attention_mask=present, decoder_input_ids=before, use_cache=False).logits.float()

    def _embedded(self, ids: Tensor, choices: Tensor) -> Tensor:
        embedding = self.model.get_input_embeddings()
        table = embedding(torch.arange(choices.shape[2], device=self.device))
        joined = torch.cat([embedding(ids[:, : len(self.prompt)]), choices @ table], dim=1)
        return joined * getattr(self.model.get_encoder(), "embed_scale", 1.0)  # Marian scales outside its embedding

    def log_likelihoods(self, inputs: Sequence[Ids], outputs: Sequence[Ids], choices: Tensor | None = None) -> Tensor:
        """log p(output | input), a row."""
        padded = self.padded(outputs)
        scores = self.logits(inputs, padded, choices).log_softmax(dim=2).gather(2, padded.ids[..., None])[..., 0]
        return (scores * padded.present).sum(dim=1)

    def longest_output(self, inputs: Sequence[Ids]) -> int:
        return int(self.stretch * max(map(len, inputs))) + 8

    @torch.no_grad()
    def write(self, inputs: Sequence[Ids], beams: int = 1, noise: Callable[..., Tensor] | None = None) -> list[Ids]:
        """Each output up to its end token, which it lacks if it reached the limit. `noise` changes the scores."""
        ids, present = self.padded([self.prompt + list(each) for each in inputs])
        processors = transformers.LogitsProcessorList([noise] if noise else [])
        with mixed_precision(self.device, self.model.dtype == torch.float32):
            written = self.model.generate(
                ids,
                attention_mask=present.long(),
                num_beams=beams,
                max_new_tokens=self.longest_output(inputs),
                logits_processor=processors,
            )
        return [row[: row.index(self.end) + 1] if self.end in row else row for row in written[:, 1:].tolist()]

    def write_all(
        self, texts: Sequence[str], beams: int = 1, sampling: float = 0.0, seed: int = 0
    ) -> tuple[list[str], list[int]]:
        """The outputs, and the positions of those that reached the length limit. `sampling` is a temperature."""
        inputs, batches = self.eval().inputs(texts), list[list[int]]()
        for row in sorted(range(len(inputs)), key=lambda row: -len(inputs[row])):
            if (
                not batches
                or (len(batches[-1]) + 1) * len(inputs[batches[-1][0]]) * beams > BATCH_TOKENS[self.pretrained]
            ):
                batches.append([])
            batches[-1].append(row)
        written: dict[int, Ids] = {}
        with progress_bar("Decoding", len(texts), "row") as bar:

            def work(rows: list[int]) -> None:
                noise = GumbelNoise(np.random.default_rng([seed, rows[0]]), sampling) if sampling else None
                written.update(zip(rows, self.write([inputs[row] for row in rows], beams, noise), strict=True))
                bar.update(len(rows))

            a_batch_a_core(work, batches, self.device)
        outputs = [written[row] for row in range(len(texts))]
        return self.spelling.decode(outputs, self.writes), [
            row for row, ids in enumerate(outputs) if ids[-1] != self.end
        ]
