"""Training networks on raw texts and images, and the rule that judges the result."""

import numpy as np
import polars as pl
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from samples import KOREAN, SMALL_ENCODER, hide, read_csv, shape, unit_blobs, write_csv
from stepping import STEP_METHODS

import fewlabel
from fewlabel import Classifier, InputError, Project
from fewlabel.demo import MESSAGES
from fewlabel.fitting import contest, verdicts
from fewlabel.neural.architectures import wide_resnet
from fewlabel.web.learner import Learner

ROWS = read_csv(MESSAGES)[:40]
TEXTS, TOPICS = [row["text"] for row in ROWS], np.array([row["label"] for row in ROWS])
TEXT_LABELS = [*TOPICS[:24].tolist(), *[None] * 16]
KINDS = ["disc", "stripes"] * 12
IMAGES = [shape(kind, seed) for seed, kind in enumerate(KINDS)]
IMAGE_LABELS = [*KINDS[:8], *[None] * 16]
ON_RAW_ITEMS = [method.name for method in STEP_METHODS if method.name not in ("ladder", "auto", "distillation")]
ONE_LAYER = {"network": SMALL_ENCODER, "layers": 1, "steps": 3, "batch_size": 3, "unlabelled_ratio": 2}


def on_texts(method, texts=TEXTS, labels=TEXT_LABELS, **settings):
    related = [(TEXTS[:6], [0, 1] * 3)] if method == "multi-task" else []
    return Classifier(method, **ONE_LAYER | settings).fit(texts, labels, related)


def on_images(method, images=IMAGES, **settings):
    related = [(IMAGES[:6], [0, 1] * 3)] if method == "multi-task" else []
    return Classifier(method, **{"network": "cnn", "steps": 25, "batch_size": 4} | settings).fit(
        images, IMAGE_LABELS, related
    )


def differ(first, second, items):
    return np.abs(first.predict_proba(items) - second.predict_proba(items)).max() > 1e-4


@pytest.mark.parametrize("method", ON_RAW_ITEMS)
def test_every_method_trains_a_cnn(method):
    model = on_images(method)
    assert model.score(IMAGES, KINDS) > 0.9
    assert ("rotation loss" in model.history_[-1]) == (method == "remixmatch")


@pytest.mark.parametrize("method", ON_RAW_ITEMS)
def test_every_method_trains_a_text_encoder(method):
    assert on_texts(method).score(TEXTS[:24], TOPICS[:24]) > 0.8


def test_the_body_learns_and_is_saved_without_its_fixed_weights():
    model = on_texts("uda", learning_rate=1e-3)
    part = model.model_.encoder.parts[0]
    original = part.blueprint.build().state_dict()
    assert set(original) - set(part.weights) == {"model.embeddings.word_embeddings.weight"}
    changed = [name for name, values in part.weights.items() if not np.array_equal(values, original[name])]
    assert "model.encoder.layer.0.attention.self.query.weight" in changed
    model.save("model")
    assert not differ(fewlabel.load("model"), model, TEXTS)


def test_masked_words_come_first_and_their_loss_falls():
    adapted = on_texts("uda", mlm_steps=25, batch_size=8)
    losses = [record["masked words loss"] for record in adapted.history_ if record["stage"] == "masked words"]
    assert np.mean(losses[-5:]) < np.mean(losses[:5]) - 0.5
    assert differ(adapted, on_texts("uda", batch_size=8), TEXTS)


def test_training_sees_stretches_of_a_long_text_and_prediction_all_of_it():
    model = on_texts("supervised", max_words=3)
    assert differ(model, on_texts("supervised"), TEXTS)
    first, second = model.predict_proba(["the " * 600 + " ".join([text] * 30) for text in TEXTS[:2]])
    assert np.abs(first - second).max() > 1e-3


def test_korean_with_word_level_perturbations():
    texts, truth = zip(*((text, name) for name, texts in KOREAN.items() for text in texts), strict=True)
    labels = [name if row % 6 < 4 else None for row, name in enumerate(truth)]
    model = Classifier("uda", finetune=True, layers=4, steps=2, strong="tfidf+word-masking").fit(texts, labels)
    assert "multilingual" in model.summary_
    assert model.score(texts, truth) > 0.8


@pytest.mark.parametrize("method", ["temporal-ensembling", "fixmatch"])
def test_a_papers_preset_runs(method):
    model = Classifier(method, preset="cifar10", steps=2, batch_size=2).fit(IMAGES, IMAGE_LABELS)
    assert ("wrn-28-2" if method == "fixmatch" else "cnn-13") in model.summary_
    model.save("model")
    assert not differ(fewlabel.load("model"), model, IMAGES[:4])


def test_the_wide_resnet_has_its_published_size():
    assert sum(weights.numel() for weights in wide_resnet(0).parameters()) == pytest.approx(1.47e6, rel=0.005)


def test_a_pretrained_image_encoder_at_another_size():
    quick = {"finetune": True, "steps": 2, "batch_size": 2, "network": None}
    model = on_images("vat", image_size=56, **quick)
    assert "dinov2" in model.summary_
    assert model.score(IMAGES, KINDS) > 0.9
    assert differ(model, on_images("vat", image_size=42, **quick), IMAGES[:4])


def test_an_unreadable_image_is_left_out():
    with pytest.warns(UserWarning, match="row 9"):
        model = on_images("fixmatch", [*IMAGES[:9], b"junk", *IMAGES[10:]])
    assert "15 unlabelled" in model.summary_


class Letters(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.layer = torch.nn.Linear(128, 32)

    def forward(self, texts):
        return self.layer(torch.tensor([[text.count(chr(code)) for code in range(128)] for text in texts]).float())


@pytest.mark.parametrize("medium", ["texts", "images", "vectors"])
def test_the_users_own_module_is_trained_as_a_copy(medium):
    points, codes = unit_blobs(40, 2, 5)
    module, items, labels = {
        "texts": (Letters(), TEXTS, TEXT_LABELS),
        "images": (torch.nn.Sequential(torch.nn.Conv2d(3, 8, 5, 3), torch.nn.ReLU()), IMAGES, IMAGE_LABELS),
        "vectors": (torch.nn.Linear(5, 4), points, hide(codes, 4)),
    }[medium]
    before = next(module.parameters()).clone()
    model = Classifier("vat", network=module, steps=60, learning_rate=0.02).fit(items, labels)
    assert model.score(items, labels) > 0.9
    assert torch.equal(next(module.parameters()), before)
    assert not torch.equal(next(model.network_.parameters()), before)
    with pytest.raises(fewlabel.FewlabelError, match="pickle"):
        model.save("model")


@pytest.fixture
def messages():
    write_csv("pool.csv", ["text", "label"], zip(TEXTS, TEXT_LABELS, strict=True))
    return Project.init("project", "pool.csv", encoder=SMALL_ENCODER)


def test_the_default_blends_and_every_command_goes_on_working(messages, cli):
    cli("train", "project")
    frozen = fewlabel.load("project").predict_proba(TEXTS)
    assert "blended with the frozen model" in cli("train", "project", "--finetune", "--set", "steps=4").out
    model = fewlabel.load("project")
    readers, vectors = (
        model.model_.head.heads,
        model.model_.encoder.encode(fewlabel.data.table.Table(pl.DataFrame({"text": TEXTS})))[0],
    )
    np.testing.assert_allclose(readers[0](vectors), frozen, atol=0.02)
    np.testing.assert_allclose(np.linalg.norm(vectors[:, readers[1].start :] * readers[1].factor, axis=1), 1, atol=1e-3)
    assert messages.predict()["prediction"][24:].to_list() == model.predict(TEXTS[24:]).tolist()
    assert messages.predict(TEXTS[24:])["prediction"].to_list() == model.predict(TEXTS[24:]).tolist()
    messages.add(["Where is the parcel that I ordered?"])
    assert messages.predict()["prediction"].null_count() == 0
    assert "blended" in cli("status", "project").out
    assert read_csv("project/training.jsonl")


def test_the_page_neither_retrains_nor_overwrites_a_step_trained_model(trained, truth):
    trained.train("freematch", steps=30)
    saved = trained.workspace.model_path.read_bytes()
    trained.import_labels({id_: truth[int(id_)] for id_ in trained.pick(3)["id"]})
    (learner := Learner(trained)).start()
    learner.stop()
    assert learner.failure is None
    assert "15 labels" in learner.model.summary
    assert trained.workspace.model_path.read_bytes() == saved


def test_distillation_shrinks_a_fine_tuned_model(messages, cli):
    cli("train", "project", "--finetune", "--method", "supervised", "--set", "steps=2")
    teacher, size = fewlabel.load("project"), messages.workspace.model_path.stat().st_size
    shrink = ("--set", "teacher=project", "--set", "layers=1", "--set", "steps=30", "--set", "learning_rate=5e-4")
    cli("train", "project", "--finetune", "--method", "distillation", *shrink)
    assert messages.workspace.model_path.stat().st_size < size / 4
    assert (fewlabel.load("project").predict(TEXTS) == teacher.predict(TEXTS)).mean() > 0.95
    assert len(list(messages.workspace.cache.glob("*.f32"))) == 2


def test_the_student_follows_the_teacher_that_it_is_given():
    points, codes = unit_blobs(200, 2, 8)
    contrary = Classifier().fit(points, hide(1 - codes, 5))
    student = Classifier("distillation", finetune=True, teacher=contrary, steps=60).fit(points, hide(codes, 1))
    assert student.score(points, 1 - codes) > 0.9
    student.save("student")
    with pytest.raises(InputError, match="teacher's classes"):
        Classifier("distillation", finetune=True, teacher="student").fit(points, hide(codes + 1, 1))


def test_a_network_that_contradicts_the_frozen_model_or_collapses_is_dropped():
    points, codes = unit_blobs(300, 3, 8)
    frozen = Classifier().fit(points, hide(codes, 3))
    for settings, reason in (({"learning_rate": 1e-9}, "agrees with only"), ({"learning_rate": 1e30}, "loss was")):
        model = Classifier(finetune=True, steps=20, **settings).fit(points, hide(codes, 3))
        assert "dropped" in model.summary_
        assert reason in model.summary_
        assert not differ(model, frozen, points)


def asked(count):
    """Questions whose class is their first word, which says next to nothing of their topic."""
    topics = [row["text"].lower().rstrip(".?!") for row in read_csv(MESSAGES)]
    words = np.random.default_rng(0).choice(["when", "why", "how"], count)
    return [f"{word} {topic}" for word, topic in zip(words, topics, strict=False)], words


def test_an_encoder_tuned_on_the_labels_replaces_a_frozen_model_that_it_beats():
    texts, truth = asked(150)
    labels = [*truth[:24].tolist(), *[None] * 126]
    frozen, tuned = (Classifier(finetune=each, encoder=SMALL_ENCODER).fit(texts, labels) for each in (False, True))
    assert "kept alone, as it gets" in tuned.summary_
    assert tuned.score(texts[24:], truth[24:]) > max(frozen.score(texts[24:], truth[24:]) + 0.1, 0.9)


@given(st.lists(st.integers(-1, 4), min_size=1, max_size=60), st.integers(0, 9))
def test_a_contests_folds_hold_out_each_label_once_but_for_one_a_class(codes, seed):
    codes = np.array(codes)
    folds = contest.folds(codes, seed)
    left = np.delete(codes, tested := np.concatenate(folds))
    assert len(set(tested)) == len(tested)
    assert sorted(left[left >= 0]) == sorted(set(codes[codes >= 0]))
    assert (codes[tested] >= 0).all()
    assert np.ptp([len(fold) for fold in folds]) <= 1


@pytest.mark.parametrize(("won", "lost", "clear"), [(0, 0, False), (5, 3, False), (6, 2, True), (2, 6, False)])
def test_a_contest_takes_a_lead_of_more_than_a_standard_error(won, lost, clear):
    right = np.repeat([True, False, True, False], [won, lost, 30, 10])
    assert contest.leads_clearly(right, np.repeat([False, True, True, False], [won, lost, 30, 10])) == clear


def test_with_enough_labels_a_held_out_fold_decides():
    points = np.random.default_rng(0).uniform(-1, 1, (700, 12))
    codes = (points[:, 0] > 0).astype(int)
    model = Classifier(finetune=True, steps=200).fit(points, hide(codes, 150))
    assert "60 held-out labels" in model.summary_
    assert model.score(points, codes) > 0.9


@pytest.mark.parametrize(
    ("frozen", "tuned", "choice"), [(0.6, 0.9, "kept"), (0.9, 0.6, "dropped"), (0.8, 0.8, "blended")]
)
def test_the_rule_on_held_out_labels(frozen, tuned, choice):
    opinions = (np.tile([chance, 1 - chance], (50, 1)) for chance in (frozen, tuned))
    assert verdicts.by_held_out(*opinions, np.zeros(50, int)).choice == choice
