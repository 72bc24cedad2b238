import itertools
import json
import re
from collections import Counter
from pathlib import Path

import numpy as np
import pytest
import torch
from rapidfuzz.distance import Levenshtein
from samples import SMALL_ENCODER, write_csv

import fewlabel
from fewlabel import InputError, SequenceModel, catalog
from fewlabel.neural.sequences import estimators, rewards
from fewlabel.neural.sequences.spelling import END, Alphabet
from fewlabel.neural.sequences.transducer import Transducer

METHODS = [method for method in catalog.METHODS if method.stage == "seq"]
WORDS = ["".join(letters) for size in (2, 3, 4) for letters in itertools.product("abcd", repeat=size)]
WORDS = np.random.default_rng(0).permutation(WORDS).tolist()
SOUNDS = [" ".join({"a": "AH", "b": "B", "c": "K S", "d": "D"}[letter] for letter in word) for word in WORDS]
T5 = "google-t5/t5-small"


def fitted(method="auto", steps=8, **settings):
    model = SequenceModel(method, steps=steps, **{"batch_size": 16} | settings)
    return model.fit(WORDS[:60], SOUNDS[:60], WORDS[60:100], SOUNDS[100:140])


def weights(model):
    return np.concatenate([values.ravel() for values in model._trained.weights.values()])


@pytest.fixture
def tiny(monkeypatch):
    """A model of 5 tokens that writes at most 2, in float32; and everything that it can write."""
    monkeypatch.setattr("fewlabel.core.devices.best_dtype", lambda device: torch.float32)
    torch.manual_seed(0)
    model = Transducer(Alphabet.fit({"source": ["a"], "target": ["a"]}), "source", "", 1).eval()
    model.model.scores.weight.data *= 10
    model.longest_output = lambda inputs: 2
    return model, [[END], *([a, b] for a in range(5) if a != END for b in range(5))]


def test_gumbel_max_samples_with_the_models_probabilities(tiny):
    model, everything = tiny
    exact = model.log_likelihoods([[4, END]] * len(everything), everything).exp().detach()
    found = Counter(map(tuple, model.write([[4, END]] * 8000, noise=estimators.GumbelNoise(np.random.default_rng(0)))))
    assert exact.sum() == pytest.approx(1, abs=1e-4)
    np.testing.assert_allclose([found[tuple(ids)] / 8000 for ids in everything], exact, atol=0.012)


def test_reinforce_has_the_gradient_of_the_expected_reward(tiny):
    model, everything = tiny
    logs = model.log_likelihoods([[4, END]] * len(everything), everything)
    reward = torch.rand(len(everything)) + 5
    (exact,) = torch.autograd.grad(-(logs.exp() * reward).sum(), model.model.scores.bias, retain_graph=True)
    draws = torch.tensor(list(itertools.product(range(len(everything)), repeat=2)))
    mean = sum(
        logs[draw].sum().exp().item() * estimators.reinforce_loss(logs[draw][None], reward[draw][None])
        for draw in draws
    )
    np.testing.assert_allclose(torch.autograd.grad(mean, model.model.scores.bias)[0], exact, atol=1e-5)
    assert exact.abs().max() > 1e-3


@pytest.mark.parametrize("target", [[], [0, 0], [0, 1, 0]])
def test_raml_draws_in_proportion_to_the_exponential_of_the_edit_distance(target):
    everything = [ids for size in range(13) for ids in itertools.product((0, 1), repeat=size)]
    exact = (np.exp(-1 / 0.9) / 2) ** np.array([Levenshtein.distance(target, ids) for ids in everything])
    rng = np.random.default_rng(0)
    found = Counter(tuple(estimators.near(target, [0, 1], 0.9, rng)) for _ in range(8000))
    np.testing.assert_allclose([found[ids] / 8000 for ids in everything], exact / exact.sum(), atol=0.012)


def test_straight_through_is_one_hot_forward_and_soft_backward():
    torch.manual_seed(0)
    logits, gumbels, pull = torch.randn(3, 4)
    hard = estimators.straight_through(logits.requires_grad_(), gumbels, (logits + gumbels).argmax(), 0.5)
    assert hard.tolist() == np.eye(4)[(logits + gumbels).argmax()].tolist()
    soft = ((logits.log_softmax(dim=0) + gumbels) / 0.5).softmax(dim=0).detach()
    np.testing.assert_allclose(
        torch.autograd.grad(hard @ pull, logits)[0], soft * (pull - soft @ pull) / 0.5, atol=1e-6
    )


def test_one_hot_choices_and_padding_change_no_score(tiny):
    model, inputs, outputs = tiny[0], [[4, 4, 3, END], [4, END]], [[4, END], [4, 3, 4, END]]
    together = model.log_likelihoods(inputs, outputs)
    choices = torch.nn.functional.one_hot(model.padded(inputs).ids, 5).float()
    assert torch.allclose(model.log_likelihoods(inputs, outputs, choices), together, atol=1e-5)
    assert torch.allclose(model.log_likelihoods(inputs[1:], outputs[1:]), together[1], atol=1e-5)


def test_a_wide_beam_finds_the_best_output(tiny):
    model, everything = tiny
    a_token = model.log_likelihoods([[4, END]] * len(everything), everything) / torch.tensor(list(map(len, everything)))
    assert model.write([[4, END]], beams=5) == [everything[a_token.argmax()]]


def test_rewards_and_scores():
    assert rewards.reward_named("edit", str.split)("A B", "A C D E") == 0.25
    for name in ("edit", "exact", "chrf", "bleu"):
        reward = rewards.reward_named(name, list)
        assert reward("a dog runs", "a dog runs") == pytest.approx(1)
        assert 0 == reward("", "a dog runs") <= reward("a dog sits", "a dog runs") < 1
    Path("mine.py").write_text("def short(made, wanted):\n    return -len(made)\n")
    assert rewards.reward_named("mine.py:short", list)("abc", "") == -3
    scores = rewards.scores(["A B", "C"], ["A B", "C D E"], str.split)
    assert (scores["exact_match"], scores["error_rate"]) == (50, 40)


@pytest.mark.parametrize("method", METHODS, ids=lambda method: method.name)
def test_every_method_learns_and_survives_saving(method):
    model = fitted(method.name, 200)
    assert model.evaluate(WORDS[200:], SOUNDS[200:])["error_rate"] < 45  # the best constant answer has over 60
    model.save("model")
    assert fewlabel.load("model").predict(WORDS[200:230]) == model.predict(WORDS[200:230])


OTHER_VALUES = {"rounds": 1, "reward": "chrf", "crossing": "reinforce", "student_dropout": False, "temperature": 0.6}


@pytest.mark.parametrize(("method", "setting"), [(each.name, name) for each in METHODS for name in each.settings])
def test_every_setting_changes_the_result(method, setting):
    other = OTHER_VALUES.get(setting, 0.3)
    assert np.abs(weights(fitted(method, 20)) - weights(fitted(method, 20, **{setting: other}))).max() > 1e-5


def test_shared_settings_and_the_seed_change_the_result():
    usual = weights(fitted("supervised"))
    np.testing.assert_array_equal(weights(fitted("supervised")), usual)
    others = {"steps": 9, "batch_size": 8, "learning_rate": 0.001, "weight_decay": 1, "dropout": 0, "random_state": 1}
    for name, value in (others | {"minutes": 1e-6}).items():
        assert np.abs(weights(fitted("supervised", **{name: value})) - usual).max() > 1e-5, name


@pytest.mark.parametrize("kinds", [(), ("sources",), ("targets",), ("sources", "targets")])
def test_auto_uses_whatever_unpaired_texts_it_has(kinds):
    def result(start):
        more = {"sources": WORDS[start : start + 30], "targets": SOUNDS[start : start + 30]}
        model = SequenceModel(steps=60, batch_size=8)
        return weights(model.fit(WORDS[:60], SOUNDS[:60], **{f"unpaired_{kind}": more[kind] for kind in kinds}))

    assert np.array_equal(result(60), result(90)) == (not kinds)


def test_the_commands_on_a_picked_batch(cli):
    rows = [[row, word, sound] for row, (word, sound) in enumerate(zip(WORDS, SOUNDS, strict=True))]
    write_csv("batch.csv", ["id", "text", "label"], rows[:80] + [[*row[:2], ""] for row in rows[80:90]])
    Path("targets.txt").write_text("\n".join(SOUNDS[100:150]))
    columns = ("--source", "text", "--target", "label")
    said = cli(
        "seq", "train", "batch.csv", "-o", "model", "--targets", "targets.txt", *columns, "--set", "steps=120"
    ).out
    assert "80 pairs, 10 unpaired sources, 50 unpaired targets" in said
    assert sorted(path.name for path in Path().iterdir()) == ["batch.csv", "model", "targets.txt"]

    write_csv("new.csv", ["id", "source"], [[1, "ABBA"], [2, ""], [3, "null"], [4, "=cd"]])
    warned = cli("seq", "predict", "model", "new.csv", "-o", "out.jsonl").err
    out = [json.loads(line) for line in Path("out.jsonl").read_text().splitlines()]
    assert [row["source"] for row in out] == ["ABBA", None, "null", "=cd"]
    assert [row["prediction"] for row in out[:2]] == [*fewlabel.load("model").predict(["abba"]), None]
    assert "new.csv, row 4: the model does not know 'n', 'u', 'l', '='" in warned

    write_csv("test.tsv", ["Source", "Target"], [row[1:] for row in rows[200:]], delimiter="\t")
    scores = json.loads(cli("seq", "evaluate", "model", "test.tsv", "--json").out)
    assert scores["unit"] == "symbol"
    assert f"{scores['error_rate']:.1f}%" in cli("seq", "evaluate", "model", "test.tsv").out
    assert "one of the files" in cli("seq", "train", "test.tsv", "-o", "test.tsv", fails=True).err
    assert "--sources" in cli("seq", "train", "test.tsv", "--method", "self-training", fails=True).err


def test_a_hangul_syllable_that_was_never_seen_is_spelt_from_its_letters(caplog):
    initials, vowels = {0: "g", 2: "n", 3: "d", 6: "m"}, {0: "a", 8: "o", 13: "u", 20: "i"}
    syllables = {chr(0xAC00 + 588 * i + 28 * v): initials[i] + vowels[v] for i in initials for v in vowels}
    known = [pair for pair in itertools.product(syllables, repeat=2) if "무" not in pair]
    model = SequenceModel(steps=200, batch_size=16)
    model.fit([syllables[a] + syllables[b] for a, b in known], [a + b for a, b in known])
    assert model.predict(["namu"]) == ["나무"]
    assert not caplog.text


def test_nothing_is_cut_silently(caplog):
    model = fitted("supervised", 1)
    with pytest.raises(InputError, match=r"row 1: the source is over 512 tokens"):
        model.predict(["ab", "ab" * 300])
    with pytest.raises(InputError, match=r"row 2: the target is over 512 tokens"):
        SequenceModel().fit(["a", "", "b"], ["x", "y", "z" * 600])
    model._trained.transducer.model.scores.bias.data[END] = -99
    model.predict(["", "ab"])
    assert re.search(r"1 prediction did not end.*row 1", caplog.text)
    SequenceModel(steps=1).fit(["a"], ["x"], ["b" * 600])
    assert "1 unpaired source left out" in caplog.text


@pytest.mark.parametrize(
    ("arguments", "sources", "targets", "message"),
    [
        ({}, ["a", None], ["", "b"], "No row has both"),
        ({}, ["a"], ["b", "c"], "one of each"),
        ({}, "abc", "def", "list of texts"),
        ({"model": SMALL_ENCODER}, ["a"], ["b"], "not an encoder-decoder"),
        ({"model": T5}, ["hello"], ["안녕"], "lacks the characters"),
        ({"prompt": "say: "}, ["a"], ["b"], "takes no prompt"),
        ({"method": "reinforce", "reward": "luck"}, ["a"], ["b"], "no reward"),
        ({"method": "reinforce", "reward": lambda a, b: None, "steps": 2}, ["a"], ["b"], "finite number"),
    ],
)
def test_bad_input_is_explained(arguments, sources, targets, message):
    with pytest.raises(InputError, match=message):
        SequenceModel(**arguments).fit(sources, targets)


ENGLISH = ["A dog runs in the park.", "Two men are sitting on a bench.", "The house is very old."]
GERMAN = ["Ein Hund läuft im Park.", "Zwei Männer sitzen auf einer Bank.", "Das Haus ist sehr alt."]


def test_sentences_get_a_pretrained_model_and_its_prompt():
    model = SequenceModel(steps=2, prompt="translate English to German: ").fit(ENGLISH[:2], GERMAN[:2])
    assert T5 in model.summary_
    model.save("model")
    assert fewlabel.load("model").predict(ENGLISH[2:]) == GERMAN[2:]


def test_a_cycle_through_a_pretrained_model():
    model = SequenceModel("cycle", T5, steps=2, batch_size=2).fit(ENGLISH[:1], GERMAN[:1], ENGLISH[1:], GERMAN[1:])
    assert {"forward cycle loss", "reverse cycle loss"} <= model.history_[-1].keys()


def test_a_symbol_of_the_targets_alone_is_not_taken_for_a_source_letter():
    alphabet = Alphabet.fit({"source": ["bob"], "target": ["BX"]})
    assert alphabet.encode(["BOB"], "source") == alphabet.encode(["bob"], "source")
    assert alphabet.unknown_in("bX", "source") == ["X"]
