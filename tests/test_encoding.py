"""With the real pretrained models, which download on first use."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import polars as pl
import pytest
import torch
from PIL import Image
from samples import KOREAN, SMALL_ENCODER, shape
from sentence_transformers import SentenceTransformer
from transformers import AutoModel

import fewlabel
from fewlabel import Classifier
from fewlabel.data.table import Table
from fewlabel.demo import MESSAGES
from fewlabel.encode import network
from fewlabel.encode.encoder import IMAGES
from fewlabel.encode.hub import Checkpoint
from fewlabel.encode.inputs import Inputs
from fewlabel.encode.language import is_english
from fewlabel.encode.parts import NgramPart, checkpoint_of, text_network
from fewlabel.encode.text_network import TextNetwork
from fewlabel.project.vectors import pool_vectors, stored_encoder

E5 = "intfloat/e5-small-v2"
TEXTS = pl.read_csv(MESSAGES)["text"].to_list()
KOREAN_TEXTS = [text for texts in KOREAN.values() for text in texts]


@pytest.mark.parametrize(
    ("name", "prompt", "texts"),
    [
        (E5, "query: ", TEXTS[:30]),
        (SMALL_ENCODER, "", TEXTS[:30]),
        ("sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2", "", KOREAN_TEXTS),
    ],
    ids=["e5", "minilm", "multilingual"],
)
def test_a_named_encoder_agrees_with_sentence_transformers(name, prompt, texts):
    ours = fewlabel.embed(texts, name)
    theirs = SentenceTransformer(str(Checkpoint.find(name).folder())).encode(
        texts, prompt=prompt, normalize_embeddings=True
    )
    assert ours.dtype == np.float32
    assert (ours * theirs).sum(axis=1).min() >= 0.999


def test_hardware_without_bfloat16_gives_the_same_vectors(monkeypatch):
    monkeypatch.setattr(network, "best_dtype", lambda device: torch.float32)
    plain = TextNetwork(Checkpoint.find(SMALL_ENCODER).folder()).embed(TEXTS[:10], "")
    assert (plain * fewlabel.embed(TEXTS[:10], SMALL_ENCODER)).sum(axis=1).min() >= 0.999


def test_a_folder_brings_its_own_pooling_and_is_pinned_to_its_weights():
    shutil.copytree(Checkpoint.find(SMALL_ENCODER).folder(), "mine")
    Path("mine/1_Pooling/config.json").write_text(
        '{"word_embedding_dimension": 384, "pooling_mode_cls_token": true, "pooling_mode_mean_tokens": false}'
    )
    theirs = SentenceTransformer("mine").encode(TEXTS[:5], normalize_embeddings=True)
    assert (fewlabel.embed(TEXTS[:5], "mine") * theirs).sum(axis=1).min() >= 0.999
    checkpoint = Checkpoint.find("mine")
    Path("mine/model.safetensors").write_bytes(b"other weights")
    with pytest.raises(fewlabel.FewlabelError, match="has changed"):
        checkpoint.folder()


def test_a_long_text_is_read_to_its_end():
    opening = " ".join(TEXTS[:60])
    encoder = text_network(Checkpoint.find(E5), ())
    _, windows = encoder.windows([opening], "query: ")
    whole = encoder.tokenizer.encode("query: " + opening).ids
    assert len(windows) > 1
    assert all(len(window) <= 512 and window[:3] == whole[:3] and window[-1] == whole[-1] for window in windows)
    assert [token for window in windows for token in window[3:-1]] == whole[3:-1]

    ending = "The orchestra played a symphony by Brahms. " * 40
    plain, longer, music = fewlabel.embed([opening, f"{opening} {ending}", ending], SMALL_ENCODER)
    assert longer @ music > plain @ music + 0.2


@pytest.mark.parametrize(
    ("texts", "english"),
    [
        (TEXTS, True),
        (["red shoes", "usb cable", "desk lamp"], True),
        (KOREAN_TEXTS, False),
        (TEXTS[:80] + KOREAN_TEXTS, False),
        (["Mein Paket ist leider noch nicht angekommen", "Ich habe mein Passwort schon wieder vergessen"], False),
        (["Paket saya belum sampai sejak minggu lalu", "Saya lupa kata sandi akun saya"], False),
    ],
)
def test_language(texts, english):
    assert is_english(pl.Series(texts)) == english


def test_english_from_picks_to_predictions():
    labels = pl.read_csv(MESSAGES)["label"].to_list()
    picks = fewlabel.select(TEXTS[:140], 20)
    model = Classifier().fit(TEXTS[:140], [label if row in picks else None for row, label in enumerate(labels[:140])])
    assert model.score(TEXTS[140:], labels[140:]) > 0.7
    model.save("model")
    assert fewlabel.load("model").predict(TEXTS[140:]).tolist() == model.predict(TEXTS[140:]).tolist()


def test_korean_gets_the_multilingual_encoders():
    y = [name if position < 2 else None for name in KOREAN for position in range(6)]
    model = Classifier().fit(KOREAN_TEXTS, y)
    assert "multilingual" in model.model_.encoder.describe()
    assert model.predict(["택배가 언제 와요?", "카드 요금이 이상해요", "비밀번호가 틀렸대요"]).tolist() == list(KOREAN)


def test_ngrams_bring_texts_with_shared_syllables_together():
    rng = np.random.default_rng(0)
    words = ["".join(map(chr, rng.integers(0xAC00, 0xD7A3, 3))) for _ in range(200)]
    texts = [" ".join(rng.choice(words[row % 2 :: 2], 5)) for row in range(600)]
    part = NgramPart.fit(Table(pl.DataFrame({"text": texts})), ["text"])
    vectors, _ = part.encode(Table(pl.DataFrame({"text": [words[0], words[0] + "을", words[1], "unseen"]})))
    np.testing.assert_allclose(np.linalg.norm(vectors, axis=1), 1, atol=1e-5)
    assert vectors[0] @ vectors[1] > 0.9 > 0.3 > vectors[0] @ vectors[2]


def test_images_in_any_form_agree_with_transformers():
    picture = shape("disc", 0)
    picture.save("disc.png")
    pixels = (np.asarray(picture.resize((224, 224), Image.Resampling.BICUBIC)) / 255 - [0.485, 0.456, 0.406]) / [
        0.229,
        0.224,
        0.225,
    ]
    with torch.inference_mode():
        model = AutoModel.from_pretrained(Checkpoint.find(IMAGES).folder())
        theirs = model(torch.tensor(pixels).float().permute(2, 0, 1)[None]).pooler_output[0].numpy()
    for items in (
        [picture],
        ["disc.png"],
        [Path("disc.png")],
        [Path("disc.png").read_bytes()],
        np.asarray(picture)[None],
    ):
        assert fewlabel.embed(items)[0] @ theirs / np.linalg.norm(theirs) > 0.995
    blotches = np.random.default_rng(1).integers(256, size=(1, 12, 12, 3), dtype=np.uint8)
    assert fewlabel.embed(blotches, IMAGES + "@int8")[0] @ fewlabel.embed(blotches)[0] > 0.98


def test_a_model_of_images_takes_paths_and_refuses_texts():
    model = Classifier().fit([shape(kind, 1) for kind in ("disc", "stripes")], ["disc", "stripes"])
    shape("stripes", 2).save("new.png")
    assert model.predict(["new.png"]).tolist() == ["stripes"]
    with pytest.raises(fewlabel.InputError, match="not a readable image"):
        model.predict(TEXTS[:2])


def test_an_empty_text_is_named_and_keeps_its_place():
    with pytest.warns(UserWarning, match="row 1: empty"):
        assert sorted(fewlabel.select([TEXTS[0], " ", TEXTS[1]], 3, encoder=SMALL_ENCODER)) == [0, 2]


def test_the_wrong_kind_of_encoder_is_refused():
    with pytest.raises(fewlabel.InputError, match="encodes images"):
        fewlabel.embed(TEXTS[:3], IMAGES)


def test_a_downloaded_model_needs_no_network_and_a_missing_one_is_a_clear_error():
    Checkpoint.find(SMALL_ENCODER)
    program = f"""
import sys, fewlabel
def no_network(event, arguments):
    if event in ("socket.connect", "socket.getaddrinfo"):
        print("network")
        raise OSError("offline")
sys.addaudithook(no_network)
print(fewlabel.embed(["a short text"], {SMALL_ENCODER!r}).shape)
"""
    assert subprocess.check_output([sys.executable, "-c", program], text=True) == "(1, 384)\n"
    Path("texts.txt").write_text("\n".join(TEXTS))
    command = [sys.executable, "-m", "fewlabel", "init", "project", "texts.txt", "--encoder", "nobody/nothing"]
    ended = subprocess.run(command, env=os.environ | {"HF_HUB_OFFLINE": "1"}, capture_output=True, text=True)
    assert ended.returncode == 1
    assert "nobody/nothing is not on this machine" in ended.stderr
    assert not Path("project").exists()


def test_class_names_are_encoded_when_text_is_one_of_several_columns():
    frame = pl.DataFrame({"subject": ["Late", "Twice"], "text": ["where is my parcel", "I was charged two times"]})
    names = Inputs(frame, SMALL_ENCODER).name_vectors(np.array(["late_parcel", "doubleCharge"]))
    np.testing.assert_allclose(names, fewlabel.embed(["late parcel", "double Charge"], SMALL_ENCODER), atol=1e-6)


@pytest.mark.parametrize("dtype", [torch.float32, network.best_dtype(torch.device("cpu"))])
def test_in_int8_a_texts_vector_is_close_to_the_exact_one_and_does_not_depend_on_its_batch(dtype, monkeypatch):
    monkeypatch.setattr(network, "best_dtype", lambda device: dtype)
    texts, folder = [*TEXTS[:20], "a", " ".join(TEXTS[:9]), " ".join(TEXTS[:12])], checkpoint_of(SMALL_ENCODER).folder()
    reader = TextNetwork(folder, int8=True)
    together = reader.embed(texts, "")
    assert (together * TextNetwork(folder).embed(texts, "")).sum(axis=1).min() > 0.997
    alone = np.vstack([reader.embed([text], "") for text in texts])
    np.testing.assert_allclose(alone, together, atol=1e-5 if reader.int8 else 0.01)


def test_a_project_keeps_the_precision_that_was_asked_for():
    project = fewlabel.Project.init("project", TEXTS[:5], encoder=[E5, SMALL_ENCODER + "@int8"])
    project.add(TEXTS[5:8])
    assert [part.int8 for part in stored_encoder(project.workspace).parts] == [False, True]
    expected = fewlabel.embed(TEXTS[:8], SMALL_ENCODER + "@int8")
    assert (2**0.5 * pool_vectors(project.workspace)[:][:, 384:] * expected).sum(axis=1).min() > 0.9995
