import unicodedata
from collections import Counter

import numpy as np
import pandas as pd
import polars as pl
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image, ImageEnhance, ImageOps
from samples import KOREAN, write_csv

import fewlabel
from fewlabel import InputError, perturb
from fewlabel.augment import images, translator, words
from fewlabel.augment.choice import links
from fewlabel.core.noise import cell_resampling

SENTENCES = [text for texts in KOREAN.values() for text in texts]
WORD_LEVEL = ["word-dropout", "word-masking", "switchout", "tfidf"]


def rng():
    return np.random.default_rng(0)


@pytest.mark.parametrize("name", WORD_LEVEL)
def test_korean_words_stay_whole_however_they_were_saved(name):
    changed = perturb(SENTENCES, f"{name}:rate=0.4")
    assert changed == perturb([unicodedata.normalize("NFD", text) for text in SENTENCES], f"{name}:rate=0.4")
    assert changed not in (SENTENCES, perturb(SENTENCES, f"{name}:rate=0.4", random_state=1))
    assert set(" ".join(changed).split()) <= {words.MASK, *" ".join(SENTENCES).split()}
    assert perturb(SENTENCES, f"{name}:rate=0") == SENTENCES


@pytest.mark.parametrize("name", WORD_LEVEL)
@given(st.lists(st.text("ab 가", max_size=9), min_size=1, max_size=5), st.sampled_from([0.5, 1]))
def test_a_text_is_never_emptied(name, texts, rate):
    changed = perturb(texts, f"{name}:rate={rate}")
    assert [bool(text) for text in changed] == [bool(text.strip()) for text in texts]


@pytest.mark.parametrize("name", WORD_LEVEL[:3])
def test_the_rate_is_the_share_of_words_changed(name):
    texts = [" ".join(f"{row}-{at}" for at in range(20)) for row in range(300)]
    kept = [
        len(set(a.split()) & set(b.split())) for a, b in zip(texts, perturb(texts, f"{name}:rate=0.3"), strict=True)
    ]
    assert np.mean(kept) / 20 == pytest.approx(0.7, abs=0.02)


def test_tfidf_removes_and_inserts_low_scorers():
    pool = ["the the cat sat", "the dog sat", "the dog ran far"]
    rarity = {word: np.log(3 / sum(word in text.split() for text in pool)) for word in " ".join(pool).split()}
    totals = {
        word: sum(text.split().count(word) / len(text.split()) for text in pool) * rarity[word] for word in rarity
    }
    drawn = {word: max(totals.values()) - total for word, total in totals.items()}
    own = pool[0].split()
    gaps = rarity["cat"] - np.array([own.count(word) * rarity[word] for word in own])
    chances = np.minimum(0.5 * 4 * gaps / gaps.sum(), 1)
    changed = [text.split() for text in words.tfidf_replacement(pool, 0.5)([pool[0]] * 6000, rng())]
    for at, word in enumerate(own):
        found = Counter(text[at] for text in changed)
        for other in rarity:
            expected = chances[at] * drawn[other] / sum(drawn.values()) + (1 - chances[at]) * (other == word)
            assert found[other] / 6000 == pytest.approx(expected, abs=0.02)


def test_back_translation_paraphrases_and_is_made_once(monkeypatch):
    texts = ["The film was very good. I want to see it again.", "The children are playing in the garden."]
    how = "back-translation:copies=2:cache=cache"
    made = perturb(texts * 4, how)
    assert set(made) - set(texts)
    assert any("garden" in text for text in made[1::2])
    monkeypatch.delattr(translator, "Translator")
    assert perturb(texts * 4, how) == made


def test_paraphrases_from_a_file(caplog):
    write_csv("mine.csv", ["Text", "Paraphrase"], [["a  b", "one"], ["a b", "two"], ["c", ""]], delimiter=";")
    assert set(perturb(["a b"] * 20 + ["c"], "paraphrases:file=mine.csv")) == {"one", "two", "c"}
    assert "no paraphrase for 1 text" in caplog.text
    with pytest.raises(InputError, match="none of the texts"):
        perturb(["d"], "paraphrases:file=mine.csv")


@pytest.fixture
def photo():
    small = Image.fromarray(rng().integers(40, 200, (8, 8, 3), np.uint8))
    return small.resize((64, 64), Image.Resampling.BICUBIC)


def as_batch(image):
    return torch.tensor(np.asarray(image)).permute(2, 0, 1)[None] / 255


def affine(*entries):
    return lambda image: image.transform(image.size, Image.Transform.AFFINE, entries, Image.Resampling.BILINEAR)


AS_PILLOW_DOES = {
    "identity": lambda image: image,
    "autocontrast": ImageOps.autocontrast,
    "equalise": ImageOps.equalize,
    "posterise": lambda image: ImageOps.posterize(image, 6),
    "solarise": ImageOps.solarize,
    "brightness": lambda image: ImageEnhance.Brightness(image).enhance(0.525),
    "colour": lambda image: ImageEnhance.Color(image).enhance(0.525),
    "contrast": lambda image: ImageEnhance.Contrast(image).enhance(0.525),
    "sharpness": lambda image: ImageEnhance.Sharpness(image).enhance(0.525),
    "rotate": lambda image: image.rotate(15, Image.Resampling.BILINEAR),
    "shear x": affine(1, 0.15, -0.15 * 32, 0, 1, 0),
    "shear y": affine(1, 0, 0, 0.15, 1, -0.15 * 32),
    "translate x": affine(1, 0, 0.15 * 64, 0, 1, 0),
    "translate y": affine(1, 0, 0, 0, 1, 0.15 * 64),
}


@pytest.mark.parametrize("name", images.OPERATIONS)
def test_each_operation_matches_pillows(photo, name):
    ours = images.OPERATIONS[name](as_batch(photo), torch.full((1, 1, 1, 1), 0.5))
    assert (ours - as_batch(AS_PILLOW_DOES[name](photo))).abs().mean() < 0.006


def test_flip_and_shift_gives_every_shift_of_the_image_and_its_mirror():
    picture = torch.arange(3 * 64.0).view(1, 3, 8, 8)
    padded = torch.nn.functional.pad(picture, (1, 1, 1, 1), "reflect")[0]
    shifted = [padded[:, y : y + 8, x : x + 8] for y in range(3) for x in range(3)]
    found = images.flip_and_shift(None)(picture.expand(300, -1, -1, -1), rng())
    expected = shifted + [each.flip(2) for each in shifted]
    assert {each.numpy().tobytes() for each in found} == {each.numpy().tobytes() for each in expected}


def test_cutout_is_one_grey_rectangle():
    cut = images.cutout(None)(torch.zeros(50, 3, 20, 20), rng())[:, 0] == 0.5
    heights, widths = cut.any(dim=2).sum(dim=1), cut.any(dim=1).sum(dim=1)
    assert torch.equal(cut.sum(dim=(1, 2)), heights * widths)
    assert 8 <= heights.max() <= 10


def test_images_come_back_at_their_own_size(photo):
    photo.resize((40, 30)).save("a.png")
    changed = perturb(["a.png"] * 5, "flip-shift+randaugment+cutout")
    assert {image.size for image in changed} == {(40, 30)}
    assert len({image.tobytes() for image in changed}) == 5


def test_a_cell_is_redrawn_whole_from_its_own_column():
    pool = np.column_stack([np.arange(400), np.eye(4)[np.arange(400) % 4]])
    changed = cell_resampling(pool, 0.3, [1, 4])(pool, rng())
    assert (changed[:, 1:].sum(axis=1) == 1).all()
    assert (changed[:, 0] != pool[:, 0]).mean() == pytest.approx(0.3, abs=0.06)


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame])
def test_a_data_frame_keeps_its_kind_and_types(frame):
    table = frame({"age": list(range(30)), "town": ["서울", "부산", "대구"] * 10})
    changed = perturb(table, "cells:rate=0.5")
    assert list(changed.dtypes) == list(table.dtypes)
    assert list(changed["age"]) != list(table["age"])
    assert set(changed["town"]) <= set(table["town"])


def test_a_path_may_hold_a_colon_or_a_plus():
    assert links(r"Paraphrases:file=C:\a+b.csv + word_dropout:rate=.2") == [
        ("paraphrases", {"file": r"C:\a+b.csv"}),
        ("word-dropout", {"rate": 0.2}),
    ]


@pytest.mark.parametrize(
    ("how", "message"),
    [
        ("blur", "choose from"),
        ("tfidf:rate=2", "between 0 and 1"),
        ("tfidf:size=1", "no setting"),
        ("noise", "rows of numbers"),
        ("tfidf+cutout", "changes images"),
        ("tfidf+back-translation", "put it first"),
    ],
)
def test_a_wrong_chain_is_explained(how, message):
    with pytest.raises(InputError, match=message):
        fewlabel.perturb(SENTENCES, how)
