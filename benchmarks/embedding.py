"""Embedding on the CPU beside sentence-transformers and transformers, as they come and on their quicker back ends.

Usage: embedding.py [--no-bfloat16]. With that, no library may use more than AVX2 and VNNI, as on many laptops.
"""

import io
import os
import sys
from functools import partial

if OLDER := "--no-bfloat16" in sys.argv:
    os.environ |= {"ONEDNN_MAX_CPU_ISA": "AVX2_VNNI", "ATEN_CPU_CAPABILITY": "avx2", "MKL_ENABLE_INSTRUCTIONS": "AVX2"}

import numpy as np
import onnxruntime
import torch
from common import data_file, read, timed
from huggingface_hub import hf_hub_download
from PIL import Image
from sentence_transformers import SentenceTransformer
from transformers import AutoImageProcessor, AutoModel

import fewlabel
from fewlabel.core.arrays import unit
from fewlabel.encode import network

SMALL, MULTILINGUAL = (
    f"sentence-transformers/{name}" for name in ("all-MiniLM-L6-v2", "paraphrase-multilingual-MiniLM-L12-v2")
)
TEXTS = [("banking77", 1500, SMALL), ("ag_news", 500, SMALL), ("imdb", 150, SMALL), ("ynat", 700, MULTILINGUAL)]
ROUNDS = 3
IMAGES, DINO = 48, "facebook/dinov2-small"


def on_onnx(peer, file):
    """A published ONNX file, with the peer's tokenizer, sorting and batches of 32, as its ONNX back end runs it."""
    session = onnxruntime.InferenceSession(hf_hub_download("Xenova/all-MiniLM-L6-v2", f"onnx/{file}"))

    def encode(texts):
        order, vectors = np.argsort([-len(text) for text in texts]), np.empty((len(texts), 384), np.float32)
        for rows in np.split(order, range(32, len(order), 32)):
            batch = peer.tokenizer([texts[row] for row in rows], padding=True, truncation=True, return_tensors="np")
            vectors[rows] = (session.run(None, dict(batch))[0] * batch["attention_mask"][..., None]).sum(axis=1)
        return vectors

    return encode


def on_transformers(dtype):
    """Without the centre crop, so that it sees the picture that fewlabel sees."""
    prepare = partial(
        AutoImageProcessor.from_pretrained(DINO), size={"height": 224, "width": 224}, do_center_crop=False
    )
    model = AutoModel.from_pretrained(DINO, dtype=dtype)

    @torch.inference_mode()
    def encode(files):
        batches = ([Image.open(io.BytesIO(file)) for file in files[at : at + 16]] for at in range(0, len(files), 16))
        pixels = (prepare(batch, return_tensors="pt").pixel_values.to(dtype) for batch in batches)
        return torch.cat([model(batch).pooler_output for batch in pixels]).float().numpy()

    return encode


def compare(name, items, model, peers, comparable=slice(None)):
    """The first peer is the one as it comes. The tools take turns, and each one's best round counts."""
    tools = peers | {f"fewlabel{suffix}": partial(fewlabel.embed, encoder=model + suffix) for suffix in ("", "@int8")}
    for encode in tools.values():
        encode(items[:8])
    rounds = [{tool: timed(partial(encode, items)) for tool, encode in tools.items()} for _ in range(ROUNDS)]
    for tool, (_, vectors) in rounds[0].items():
        cosine = (unit(vectors) * unit(rounds[0]["as it comes"][1])).sum(axis=1)[comparable].min()
        rate = len(items) / min(each[tool][0] for each in rounds)
        print(f"{name}, {tool}: {rate:.1f} a second; lowest cosine {cosine:.4f}", flush=True)


if OLDER:
    network.best_dtype = lambda device: torch.float32
for name, rows, model in TEXTS:
    texts = read(data_file(name, "train"))["text"].head(rows // (1 + OLDER)).to_list()
    peer = SentenceTransformer(model, device="cpu")
    peers = {"as it comes": peer.encode}
    if not OLDER:
        peers["bfloat16"] = SentenceTransformer(model, device="cpu", model_kwargs={"dtype": torch.bfloat16}).encode
    if not OLDER and model == SMALL:
        peers |= {"ONNX": on_onnx(peer, "model.onnx"), "ONNX int8": on_onnx(peer, "model_quantized.onnx")}
    # The peers cut a long text, and fewlabel reads all of it.
    fits = np.array([len(ids) <= peer.max_seq_length for ids in peer.tokenizer(texts).input_ids])
    compare(name, texts, model, peers, fits)
images = read(data_file("cifar10", "train"))["image"].head(IMAGES)
images = (images.struct.field("bytes") if images.dtype.is_nested() else images).to_list()
dtypes = {"as it comes": torch.float32} | ({} if OLDER else {"bfloat16": torch.bfloat16})
compare("cifar10", images, DINO, {tool: on_transformers(dtype) for tool, dtype in dtypes.items()})
