"""Each step method's terms against their plain formulas."""

import itertools

import numpy as np
import pytest
import torch
from scipy.special import rel_entr, softmax
from stepping import CLASSES, STEP_METHODS, first_step, loss_of, next_step

from fewlabel.core.graph import neighbour_graph
from fewlabel.neural import schedules
from fewlabel.neural.mixup import Source, mixed
from fewlabel.neural.passes import batch, labels, output, predicted, survey
from fewlabel.neural.recipe import Recipe
from fewlabel.neural.recipes import (
    consistency,
    distances,
    ladder,
    mixing,
    propagation,
    teaching,
    thresholds,
    transfer,
    wrong_labels,
)


def close(value):
    return pytest.approx(value, rel=2e-4, abs=1e-6)


def run(step, stream, view, name="student"):
    """A pass of our own, as (features, probabilities)."""
    features, logits = step.modules[name].set_mode(dropout=False)(batch(step, stream, view))
    return features.detach().double().numpy(), softmax(logits.detach().double().numpy(), axis=1)


def p(*arguments):
    return run(*arguments)[1]


def directions(*arguments):
    features = run(*arguments)[0]
    return features / np.linalg.norm(features, axis=1, keepdims=True)


def apart(features):
    return np.linalg.norm(features[:, None] - features[None], axis=2)


def surprise(probabilities, classes):
    return -np.log(probabilities[np.arange(len(classes)), classes])


def kl(targets, probabilities):
    return rel_entr(targets, probabilities).sum(axis=1)


def powered(probabilities, power):
    return probabilities**power / (probabilities**power).sum(axis=1, keepdims=True)


def squared(a, b):
    return np.square(a - b).sum(axis=1).mean() / 10


def mixed_by(step, *sources, name="student"):
    """What the recipe's own mixing gave, as (probabilities, targets) for each source."""
    mixtures = mixed(step, [Source(*source, None) for source in sources], None, name)
    return [(softmax(logits.detach().numpy(), axis=1), targets.probabilities) for logits, targets in mixtures]


def soft_entropy(probabilities, targets):
    return -(targets * np.log(probabilities)).sum(axis=1).mean()


@pytest.mark.parametrize("method", STEP_METHODS, ids=lambda method: method.name)
def test_every_term_has_a_gradient_for_a_network_that_learns(method):
    recipe = method.make_recipe()
    step = next_step(recipe, first_step(recipe, dropout=0.1))
    for term in [*recipe.extra, *(recipe.labelled or [])]:
        if (loss := term.loss(step)) is None:
            assert term.name == "rotation"  # for images alone
            continue
        learner = step.modules["peer" if term.name.startswith("peer") else "student"]
        (gradient,) = torch.autograd.grad(loss, learner.body.layers[0].weight, retain_graph=True)
        assert gradient.abs().max() > 1e-6, term.name


def test_ramps_and_learning_rates():
    assert schedules.gaussian_ramp(80 / 300)(20 / 300) == close(np.exp(-5 * (1 - 20 / 80) ** 2))
    assert schedules.gaussian_ramp(80 / 300)(0.5) == schedules.gaussian_ramp(0)(0) == 1
    assert [schedules.linear_ramp(0.4, 0.1)(at) for at in (0, 0.2, 0.9)] == [0, close(0.25), 1]
    assert schedules.shallow_cosine(0.5) == close(np.cos(7 * np.pi / 32))
    assert schedules.cosine(1) == close(0)


def test_pseudo_label():
    step = first_step(recipe := thresholds.pseudo_label(0.8))
    own = p(step, "unlabelled", "weak")
    assert 0 < (own.max(axis=1) >= 0.8).mean() < 1
    assert loss_of(recipe, step, "guesses") == close(-(np.log(own.max(axis=1)) * (own.max(axis=1) >= 0.8)).mean())


def test_fixmatch():
    step = first_step(recipe := thresholds.fixmatch(0.8))
    weak, strong = p(step, "unlabelled", "weak"), p(step, "unlabelled", "strong")
    sure = weak.max(axis=1) >= 0.8
    assert loss_of(recipe, step, "guesses") == close((surprise(strong, weak.argmax(axis=1)) * sure).mean())
    assert 0 < step.notes["mask rate"] == close(sure.mean())


def test_uda_masks_before_it_sharpens():
    step = first_step(recipe := thresholds.uda())
    clean, strong = p(step, "unlabelled", "clean"), p(step, "unlabelled", "strong")
    assert ((clean.max(axis=1) > 0.8) != (powered(clean, 2.5).max(axis=1) > 0.8)).any()
    expected = (kl(powered(clean, 1 / 0.4), strong) * (clean.max(axis=1) > 0.8)).mean()
    assert loss_of(recipe, step, "consistency") == close(expected)


@pytest.mark.parametrize(("kind", "share"), [("linear", 0.2), ("exp", np.exp(-4)), ("log", 1 - np.exp(-1))])
def test_uda_annealing_averages_over_the_rows_that_it_keeps(kind, share):
    step = first_step(recipe := thresholds.uda(annealing=kind), progress=0.2)
    known = np.exp(-surprise(p(step, "labelled", "weak"), step.data.codes[step.rows("labelled")]))
    kept = known <= 1 / CLASSES + share * (1 - 1 / CLASSES)
    assert 0 < kept.mean() < 1
    assert loss_of(recipe, step, "labelled") == close(-np.log(known[kept]).mean())


def test_uda_keeps_the_surest_of_each_class_as_in_domain():
    step = first_step(thresholds.uda(in_domain=0.5))
    rows = step.data.unlabelled
    guesses = survey(step, rows)[1]
    kept = np.isin(rows, step.stream("unlabelled").rows)
    for code in np.unique(guesses.argmax(axis=1)):
        members = guesses.argmax(axis=1) == code
        assert kept[members].sum() == np.ceil(members.sum() / 2)
        assert guesses[members & kept, code].min() >= guesses[members & ~kept, code].max(initial=0)


def test_freematch():
    step = first_step(recipe := thresholds.freematch())
    step.memory |= {"top": np.array(0.9), "mean": np.array([0.5, 0.2, 0.3])}
    weak, strong = p(step, "unlabelled", "weak"), p(step, "unlabelled", "strong")
    overall, shares = 0.5 * (0.9 + weak.max(axis=1).mean()), 0.5 * (np.array([0.5, 0.2, 0.3]) + weak.mean(axis=0))
    sure = weak.max(axis=1) >= (overall * shares / shares.max())[weak.argmax(axis=1)]
    assert 0 < sure.mean() < 1
    assert loss_of(recipe, step, "guesses") == close((surprise(strong, weak.argmax(axis=1)) * sure).mean())
    assert loss_of(recipe, step, "fairness") == close(rel_entr(1 / CLASSES, strong.mean(axis=0)).sum())


def test_softmatch():
    step = first_step(recipe := thresholds.softmatch())
    step.memory |= {"top": np.array(0.9), "variance": np.array(0.01)}
    weak, strong = p(step, "unlabelled", "weak"), p(step, "unlabelled", "strong")
    top = powered(weak / (1 / CLASSES + weak.mean(axis=0)), 1).max(axis=1)
    mean, variance = (0.9 + top.mean()) / 2, (0.01 + top.var()) / 2
    weights = np.where(top < mean, np.exp(-((top - mean) ** 2) / (2 * variance)), 1)
    assert loss_of(recipe, step, "guesses") == close((surprise(strong, weak.argmax(axis=1)) * weights).mean())


def test_pi_model():
    step = first_step(recipe := consistency.pi_model())
    assert loss_of(recipe, step, "consistency") == close(squared(p(step, "all", "weak"), p(step, "all", "weak again")))


def test_temporal_ensembling_corrects_its_start_and_needs_one_pass():
    step, ensemble = first_step(recipe := consistency.temporal_ensembling()), np.zeros((60, CLASSES))
    assert loss_of(recipe, step, "consistency") == 0
    for epoch in (1, 2, 3):
        ensemble[step.rows("all")] = 0.6 * ensemble[step.rows("all")] + 0.4 * p(step, "all", "weak")
        step, passes = next_step(recipe, step), []
        with step.modules["student"].register_forward_hook(lambda *_, passes=passes: passes.append(1)):
            loss = loss_of(recipe, step, "consistency")
        assert loss == close(squared(p(step, "all", "weak"), ensemble[step.rows("all")] / (1 - 0.6**epoch)))
        assert len(passes) == 1


@pytest.mark.parametrize(("noise", "view"), [(True, "weak again"), (False, "clean")])
def test_mean_teacher_averages_weights(noise, view):
    step = first_step(recipe := consistency.mean_teacher(decay=0.7, teacher_noise=noise))
    expected = squared(p(step, "all", "weak"), p(step, "all", view, "teacher"))
    assert loss_of(recipe, step, "consistency") == close(expected)
    average = 0
    for number in range(6):
        step.modules["student"].head.bias.data.fill_(number**2)
        decay = min(1 - 1 / (number + 1), 0.7)
        average, step = decay * average + (1 - decay) * number**2, next_step(recipe, step)
    assert step.modules["teacher"].head.bias[0].item() == close(average)


def test_sntg():
    step = first_step(recipe := consistency.sntg(margin=1.2))
    gaps, classes = apart(directions(step, "all", "weak")), p(step, "all", "weak again", "teacher").argmax(axis=1)
    expected = np.where(classes[:, None] == classes, gaps**2, np.maximum(1.2 - gaps, 0) ** 2).mean()
    assert loss_of(recipe, step, "neighbours") == close(expected)


def test_fast_swa_takes_a_plain_mean_over_the_cycles():
    step, seen = first_step(recipe := consistency.fast_swa(cycles=2), progress=0.5), []
    for progress in np.arange(0.51, 1, 0.02):
        step = next_step(recipe, step, progress)
        step.modules["student"].head.bias.data.fill_(progress)
        seen += [progress] if progress > 0.6 else []
    next_step(recipe, step)
    assert step.modules["mean"].head.bias[0].item() == close(np.mean(seen[::2]))
    assert recipe.schedule(0.61) == close(recipe.schedule(0.81))
    assert recipe.schedule(0.61) > 2 * recipe.schedule(0.79)


def test_vat_nudges_along_the_power_iterations_direction():
    step = first_step(recipe := consistency.vat(epsilon=0.2, entropy=1))
    student, inputs, seen = step.modules["student"], batch(step, "all", "weak"), []
    with student.body.register_forward_pre_hook(lambda _, given: seen.append(given[0].detach())):
        loss = loss_of(recipe, step, "adversarial")
    _, probed, nudged = seen
    clean, length = p(step, "all", "weak"), 0.2 * inputs.var(dim=0, correction=0).sum().sqrt()
    (student(probed.requires_grad_()).logits.log_softmax(dim=1) * -torch.tensor(clean)).sum().backward()
    np.testing.assert_allclose(nudged - inputs, length * torch.nn.functional.normalize(probed.grad), atol=5e-3)
    assert loss == close(kl(clean, student(nudged).logits.softmax(dim=1).detach().numpy()).mean())
    assert loss_of(recipe, step, "entropy") == close(soft_entropy(clean, clean))


def test_cross_view():
    step = first_step(recipe := consistency.cross_view())
    whole, losses = p(step, "unlabelled", "clean"), []
    for view in ("part 0", "part 1"):
        logits = step.modules[view](torch.tensor(run(step, "unlabelled", view)[0]).float()).detach().numpy()
        losses.append(kl(whole, softmax(logits, axis=1)).mean())
    assert loss_of(recipe, step, "views") == close(np.mean(losses))
    halves = [batch(step, "unlabelled", view) for view in ("part 0", "part 1")]
    assert torch.equal(sum(halves), batch(step, "unlabelled", "clean"))


def test_mixing_treats_rows_and_targets_alike():
    step, seen = first_step(Recipe()), []
    sources = [
        Source("labelled", "weak", labels(step)),
        Source("unlabelled", "weak", predicted(step, "unlabelled", "weak")),
    ]
    with step.modules["student"].register_forward_pre_hook(lambda _, given: seen.append(given[0].numpy())):
        targets = np.vstack([each.probabilities for _, each in mixed(step, sources, 0.75)])
    before = np.vstack([np.hstack([batch(step, *each[:2]), each.targets.probabilities]) for each in sources])
    for own, row in zip(before, np.hstack([seen[0], targets]), strict=True):
        shares = (before - own) @ (row - own) / np.maximum(np.square(before - own).sum(axis=1), 1e-12)
        misses = np.linalg.norm(own + shares[:, None] * (before - own) - row, axis=1)
        assert misses.min() < 1e-4
        assert shares[misses.argmin()] <= 0.5


@pytest.fixture
def unmixed(monkeypatch):
    """What each recipe hands to the mixing, by stream and view."""
    given = {}

    def spy(step, sources, *rest):
        given.update({source[:2]: source.targets.probabilities for source in sources})
        return mixed(step, sources, *rest)

    monkeypatch.setattr(mixing, "mixed", spy)
    monkeypatch.setattr(wrong_labels, "mixed", spy)
    return given


def test_ict(unmixed):
    step = first_step(recipe := mixing.ict())
    assert loss_of(recipe, step, "interpolation") == close(squared(*mixed_by(step, ("unlabelled", "weak"))[0]))
    assert unmixed["unlabelled", "weak"] == close(p(step, "unlabelled", "weak", "teacher"))


def test_mixmatch(unmixed):
    step = first_step(recipe := mixing.mixmatch())
    losses = [loss_of(recipe, step, name) for name in ("labelled", "guesses")]
    labelled, *others = mixed_by(step, ("labelled", "weak"), ("unlabelled", "weak"), ("unlabelled", "weak again"))
    assert losses == [close(soft_entropy(*labelled)), close(np.mean([squared(*each) for each in others]))]
    mean = p(step, "unlabelled", "weak") + p(step, "unlabelled", "weak again")
    assert unmixed["unlabelled", "weak again"] == close(powered(mean, 2))


def test_remixmatch(unmixed):
    step = first_step(recipe := mixing.remixmatch(copies=1))
    weak, loss = p(step, "unlabelled", "weak"), loss_of(recipe, step, "guesses")
    guess = powered(weak / (1 / CLASSES + weak.mean(axis=0)), 2)
    assert unmixed["unlabelled", "strong 0"] == close(guess)
    _, *others = mixed_by(step, ("labelled", "strong"), ("unlabelled", "weak"), ("unlabelled", "strong 0"))
    assert loss == close(np.mean([soft_entropy(*each) for each in others]))
    assert loss_of(recipe, step, "unmixed") == close(soft_entropy(p(step, "unlabelled", "strong 0"), guess))


@pytest.mark.parametrize(("term", "stream"), [("classes", "labelled"), ("views", "unlabelled")])
def test_contrastive_and_triplet(term, stream):
    step = first_step(Recipe())
    gaps = apart(np.vstack([directions(step, stream, view) for view in ("weak", "strong")]))
    groups = np.tile(step.data.codes[step.rows(stream)] if term == "classes" else step.rows(stream), 2)
    pairs = list(itertools.permutations(range(len(groups)), 2))
    like = [(a, b) for a, b in pairs if groups[a] == groups[b]]
    pushes = [max(0, 1 - gaps[a, b]) for a, b in pairs if groups[a] != groups[b]]
    assert loss_of(distances.contrastive(1), step, term) == close(
        np.mean([gaps[pair] for pair in like]) + np.mean(pushes)
    )
    triplets = [max(0, 0.5 + gaps[a, b] - gaps[a, c]) for a, b in like for c in np.flatnonzero(groups != groups[a])]
    assert loss_of(distances.triplet(0.5), step, term) == close(np.mean(triplets))


def test_the_contests_cosines_are_of_the_encoders_own_vectors():
    step = first_step(recipe := distances.by_cosines())
    student, codes = step.modules["student"], step.data.codes[step.rows("labelled")]
    student.centre += 0.5
    student.gain *= 3
    vectors = torch.nn.functional.normalize(student.body(batch(step, "labelled", "weak"))).detach().numpy()
    pairs = list(itertools.combinations(range(len(codes)), 2))
    like = [(vectors[a] @ vectors[b] - 1) ** 2 for a, b in pairs if codes[a] == codes[b]]
    unlike = [(vectors[a] @ vectors[b]) ** 2 for a, b in pairs if codes[a] != codes[b]]
    assert loss_of(recipe, step, "cosines") == close(np.mean(like) + np.mean(unlike))


def test_distillation_and_the_other_taught_methods():
    step = first_step(recipe := teaching.distillation(3))
    teacher, student = step.data.guesses[step.rows("all")], p(step, "all", "weak")
    assert loss_of(recipe, step, "soft targets") == close(
        9 * kl(powered(teacher, 1 / 3), powered(student, 1 / 3)).mean()
    )
    assert teaching.self_distillation().teacher == Recipe()

    teacher, strong = step.data.guesses[step.rows("unlabelled")], p(step, "unlabelled", "strong")
    expected = (surprise(strong, teacher.argmax(axis=1)) * (teacher.max(axis=1) >= 0.8)).mean()
    assert loss_of(teaching.noisy_student(0.8), step, "guesses") == close(expected)
    assert loss_of(teaching.auto(temperature=0.5), step, "guesses") == close(soft_entropy(strong, powered(teacher, 2)))


def test_online_distillation():
    step = first_step(recipe := teaching.online_distillation(2))
    first, second = powered(p(step, "all", "weak"), 0.5), powered(p(step, "all", "weak again", "peer"), 0.5)
    assert loss_of(recipe, step, "soft targets") == close(4 * (kl(first, second) + kl(second, first)).mean())


def test_deep_label_propagation():
    step = first_step(recipe := propagation.deep_label_propagation(neighbours=5))
    features = survey(step, step.data.pool)[0]
    features = features - features.mean(axis=0)
    graph = neighbour_graph(features / np.linalg.norm(features, axis=1, keepdims=True), 5).toarray()
    smoothing = graph / np.sqrt(np.outer(graph.sum(axis=1), graph.sum(axis=1)))
    spread = powered(
        np.linalg.solve(np.eye(60) - 0.9 * smoothing, step.data.codes[:, None] == range(CLASSES)) + 1e-20, 1
    )
    classes = spread.argmax(axis=1)
    weights = (1 + (spread * np.log(spread)).sum(axis=1) / np.log(CLASSES)) / np.bincount(classes)[classes]
    rows = step.rows("unlabelled")
    expected = (surprise(p(step, "unlabelled", "weak"), classes[rows]) * weights[rows] / weights.mean()).mean()
    assert loss_of(recipe, step, "guesses") == pytest.approx(expected, rel=2e-3)


def test_ladder():
    step = first_step(recipe := ladder.ladder(0.4))
    clean, noisy = ([each.detach().double().numpy() for each in ladder._encode(step, "all", n)] for n in (0, 0.4))
    assert (noisy[0] - clean[0]).std() == pytest.approx(0.4 * clean[0].var(axis=0).mean() ** 0.5, rel=0.15)

    def normalised(values):
        return (values - values.mean(axis=0)) / np.sqrt(values.var(axis=0) + 1e-3)

    estimate, total = softmax(noisy[-1], axis=1), 0
    for depth in (2, 1, 0):
        denoiser = step.modules["decoder"][depth]
        u = normalised(estimate @ denoiser.down.weight.detach().numpy().T)
        m, v = (a[0] / (1 + np.exp(-a[1] * u - a[2])) + a[3] * u + a[4] for a in _halves(denoiser))
        seen, wanted = (normalised(each[depth]) if depth else each[depth] for each in (noisy, clean))
        estimate = (seen - m) * v + m
        total += (ladder.LAYER_COST if depth else ladder.INPUT_COST) * np.square(estimate - wanted).mean()
    assert loss_of(recipe, step, "denoising") == close(total)


def _halves(denoiser):
    return np.split(np.array([each.detach().numpy() for each in denoiser.a]), 2, axis=1)


def test_multi_task_sees_only_rows_that_have_the_other_label():
    step = first_step(recipe := transfer.multi_task())
    codes = step.data.related[0][step.rows("unlabelled:task 0")]
    logits = step.modules["heads"][0](output(step, "unlabelled:task 0").features).detach().numpy()
    assert codes.min() >= 0
    assert loss_of(recipe, step, "related") == close(surprise(softmax(logits, axis=1), codes).mean())


def test_dann_reverses_the_gradient_below_the_critic_alone():
    step = first_step(recipe := transfer.dann(), progress=0.1)
    critic, body = step.modules["critic"], step.modules["student"].body
    source, target = (critic(body(batch(step, stream, "weak"))).sigmoid() for stream in ("labelled", "unlabelled"))
    plain, ours = -(source.log().mean() + (1 - target).log().mean()) / 2, recipe.extra[0].loss(step)
    assert ours.item() == close(plain.item())
    weights = [critic[0].weight, body.layers[0].weight]
    for factor, a, b in zip(
        (1, 1 - 2 / (1 + np.exp(-1))), *(torch.autograd.grad(each, weights) for each in (ours, plain)), strict=True
    ):
        np.testing.assert_allclose(a, factor * b, atol=1e-6)


def test_mmt():
    step = first_step(recipe := transfer.mmt(share=0.3))
    hard, own = step.memory["guesses"][step.rows("unlabelled")], p(step, "unlabelled", "weak again")
    soft = soft_entropy(own, p(step, "unlabelled", "weak", "mean peer"))
    assert loss_of(recipe, step, "student classes") == close(0.7 * surprise(own, hard).mean() + 0.3 * soft)
    ours, theirs = (
        apart(directions(step, "unlabelled", "weak again")),
        apart(directions(step, "unlabelled", "weak", "mean peer")),
    )
    losses = []
    for row, same in enumerate(hard[:, None] == hard):
        positive, negative = np.where(same, ours[row], -1).argmax(), np.where(same, 9, ours[row]).argmin()
        a, b = (1 / (1 + np.exp(gaps[row, positive] - gaps[row, negative])) for gaps in (ours, theirs))
        losses.append(-b * np.log(a) - (1 - b) * np.log(1 - a))
    assert loss_of(recipe, step, "student triplets") == close(np.mean(losses))


def test_dividemix_lets_each_network_judge_for_the_other(unmixed):
    step = first_step(recipe := wrong_labels.dividemix())
    rows = step.data.labelled
    given = step.data.codes[rows]
    trust = wrong_labels.chance_of_being_right(losses := surprise(survey(step, rows, "peer")[1] + 1e-8, given))
    for code in range(CLASSES):
        trust[np.flatnonzero(given == code)[np.argsort(losses[given == code])[:2]]] = 1
    assert 0 < (trust >= 0.5).mean() < 1
    assert step.stream("labelled:student").rows.tolist() == rows[trust >= 0.5].tolist()
    assert set(rows[trust < 0.5]) <= set(step.stream("unlabelled:student").rows)

    losses = [loss_of(recipe, step, f"student {name}") for name in ("trusted", "guesses")]
    views = [(stream, view) for stream in ("labelled:student", "unlabelled:student") for view in mixing.TWO_VIEWS]
    mixtures = mixed_by(step, *views)
    assert losses[0] == close(np.mean([soft_entropy(*each) for each in mixtures[:2]]))
    assert losses[1] == close(np.mean([squared(*each) for each in mixtures[2:]]))
    weight = trust[np.searchsorted(rows, step.rows("labelled:student")), None]
    own = (p(step, *views[0]) + p(step, *views[1])) / 2
    refined = weight * labels(step, "labelled:student").probabilities + (1 - weight) * own
    assert unmixed[views[0]] == close(powered(refined, 2))
    assert unmixed[views[2]] == close(
        powered(sum(p(step, *each, name) for each in views[2:] for name in transfer.PEERS), 2)
    )


def test_a_smaller_loss_is_never_more_suspect():
    rng = np.random.default_rng(0)
    losses = np.sort(np.r_[0, rng.normal(1, 0.02, 300), rng.normal(3, 0.8, 200)])
    trust = wrong_labels.chance_of_being_right(losses)
    assert trust[0] > 0.9 > 0.1 > trust[-1]
