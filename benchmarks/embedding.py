"""Embedding text on the CPU beside sentence-transformers as it comes, on the same model."""

from functools import partial

import numpy as np
from common import data_file, read, timed
from sentence_transformers import SentenceTransformer

import fewlabel

E5, MULTILINGUAL = "intfloat/e5-small-v2", "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
CASES = [("banking77", 3000, E5, "query: "), ("ag_news", 800, E5, "query: "), ("imdb", 150, E5, "query: ")]
CASES += [("ynat", 2000, MULTILINGUAL, "")]

for name, rows, model, prompt in CASES:
    texts = read(data_file(name, "train"))["text"].head(rows).to_list()
    peer = SentenceTransformer(model, device="cpu")
    peer.encode(texts[:32])
    fewlabel.embed(texts[:32], model)
    theirs, expected = timed(partial(peer.encode, texts, prompt=prompt, normalize_embeddings=True), repeats=2)
    ours, vectors = timed(partial(fewlabel.embed, texts, model), repeats=2)
    fits = np.array(
        [len(ids) <= peer.max_seq_length for ids in peer.tokenizer([prompt + text for text in texts]).input_ids]
    )
    print(
        f"{name}, {rows} texts: fewlabel {rows / ours:.0f} a second, sentence-transformers {rows / theirs:.0f}, "
        f"{theirs / ours:.1f}x; lowest cosine {(vectors * expected).sum(axis=1)[fits].min():.4f}; "
        f"{(~fits).sum()} over a window"
    )
