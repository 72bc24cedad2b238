"""A small LSTM with attention, as a transformers model, so that the library does the decoding and the beam search."""

from typing import Any

import torch
from torch import Tensor, nn
from transformers import GenerationMixin, PreTrainedConfig, PreTrainedModel
from transformers.modeling_outputs import BaseModelOutput, Seq2SeqLMOutput

from fewlabel.neural.sequences.spelling import END, PADDING, START

EMBEDDING, HIDDEN = 64, 256


class RecurrentConfig(PreTrainedConfig):
    model_type = "fewlabel-recurrent"
    is_encoder_decoder: bool = True
    vocab_size: int = 8
    num_hidden_layers: int = 1
    pad_token_id: int = PADDING
    decoder_start_token_id: int = START
    eos_token_id: int = END


class BothWays(nn.Module):
    """Two LSTMs, one on each row reversed. Unlike packed sequences, that keeps the CPU's fused kernel."""

    main_input_name = "input_ids"

    def __init__(self, symbols: int) -> None:
        super().__init__()
        self.embedding, self.dropout = nn.Embedding(symbols, EMBEDDING), nn.Dropout()
        self.onward, self.backward = (nn.LSTM(EMBEDDING, HIDDEN // 2, batch_first=True) for _ in range(2))

    def forward(
        self, attention_mask: Tensor, input_ids: Tensor | None = None, inputs_embeds: Tensor | None = None, **_: Any
    ) -> BaseModelOutput:
        values = self.dropout(self.embedding(input_ids) if inputs_embeds is None else inputs_embeds)
        rows, width = torch.arange(len(values), device=values.device)[:, None], values.shape[1]
        mirrored = (attention_mask.sum(dim=1, keepdim=True) - 1 - torch.arange(width, device=values.device)) % width
        states = [self.onward(values)[0], self.backward(values[rows, mirrored])[0][rows, mirrored]]
        return BaseModelOutput(last_hidden_state=self.dropout(torch.cat(states, dim=2)))


class Recurrent(PreTrainedModel, GenerationMixin):
    config: RecurrentConfig

    def __init__(self, config: RecurrentConfig) -> None:
        super().__init__(config)
        self.encoder = BothWays(config.vocab_size)
        self.embedding, self.dropout = nn.Embedding(config.vocab_size, EMBEDDING), nn.Dropout()
        self.decoder = nn.LSTM(EMBEDDING, HIDDEN, batch_first=True)
        self.query, self.merge = nn.Linear(HIDDEN, HIDDEN, bias=False), nn.Linear(2 * HIDDEN, HIDDEN)
        self.scores = nn.Linear(HIDDEN, config.vocab_size)

    def get_input_embeddings(self) -> nn.Module:
        return self.encoder.embedding

    def forward(
        self,
        decoder_input_ids: Tensor,
        attention_mask: Tensor,
        input_ids: Tensor | None = None,
        inputs_embeds: Tensor | None = None,
        encoder_outputs: Any = None,
        cache: Any = None,
        **_: Any,
    ) -> Seq2SeqLMOutput:
        """While decoding, the cache's keys and values hold the LSTM's two states, so that beams reorder them."""
        read = (encoder_outputs or self.encoder(attention_mask, input_ids, inputs_embeds)).last_hidden_state
        if cache is not None and cache.get_seq_length():
            layer = cache.self_attention_cache.layers[0]
            state = layer.keys[None, :, 0, -1].contiguous(), layer.values[None, :, 0, -1].contiguous()
        else:
            state = read[None, :, 0].contiguous(), torch.zeros_like(read[None, :, 0])
        written, (hidden, cell) = self.decoder(self.dropout(self.embedding(decoder_input_ids)), state)
        written = written.clone(memory_format=torch.contiguous_format)  # else a linear layer goes row by row
        if cache is not None:
            cache.self_attention_cache.update(hidden[0, :, None, None], cell[0, :, None, None], 0)
        attention = (self.query(written) @ read.mT).masked_fill(attention_mask[:, None] == 0, -torch.inf).softmax(dim=2)
        merged = self.merge(torch.cat([written, attention @ read], dim=2)).tanh()
        return Seq2SeqLMOutput(logits=self.scores(self.dropout(merged)), cache=cache)
