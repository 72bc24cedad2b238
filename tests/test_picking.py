import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from samples import blobs, distances, hide, unit_blobs
from sklearn.cluster import KMeans

import fewlabel
from fewlabel import catalog, selection
from fewlabel.core import graph
from fewlabel.core.working import WorkingSet
from fewlabel.picking import coverage, herding, kernels, refining, tiles
from fewlabel.picking.pool import Pool

PICKERS = [method.name for method in catalog.METHODS if method.stage == "pick"]


def gaussian(points, sigma):
    return np.exp(-(distances(points, points) ** 2) / (2 * sigma**2))


def assert_greedy(picks, kernel, labelled=(), weights=1.0):
    """Each pick has the largest gain there is at its turn, up to rounding."""
    chosen = list(labelled)
    for pick in picks:
        covered = kernel[:, chosen].max(axis=1, initial=0)
        gains = (np.maximum(kernel - covered[:, None], 0).T * weights).sum(axis=1)
        gains[chosen] = -1
        assert gains[pick] == pytest.approx(gains.max(), rel=1e-4, abs=1e-5)
        chosen.append(pick)


def labels_at(rows, size):
    y = np.full(size, -1)
    y[list(rows)] = np.arange(len(rows)) % 2 * 2
    return y


@given(st.integers(0, 99), st.integers(8, 700), st.floats(0.3, 2), st.integers(0, 4), st.sampled_from([0, 3000, 10**6]))
def test_maxherding_is_plain_greedy_whatever_fits_in_memory(seed, rows, sigma, labelled, kept):
    points, _ = unit_blobs(rows, 4, 8, seed, apart=2)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(tiles, "KEPT_ENTRIES", kept)
        patch.setattr(coverage, "GUESS_ROWS", 4)  # so that the first guess is sometimes wrong
        patch.setattr(tiles, "TILE", 100)
        picks = fewlabel.select(points, 12, labels_at(range(labelled), rows), "maxherding", sigma=sigma)
    assert_greedy(picks, gaussian(points, sigma), range(labelled))


def test_maxherding_defaults_to_the_papers_width_and_ignores_an_offset():
    points, _ = unit_blobs(200, 4, 8)
    picks = fewlabel.select(points, 10, method="maxherding")
    assert_greedy(picks, gaussian(points, 0.5**0.5))
    assert fewlabel.select(points + 100, 10, method="maxherding", sigma=0.5**0.5).tolist() == picks.tolist()


def test_duplicates_count_towards_density():
    points, _ = unit_blobs(60, 3, 8)
    crowded = np.vstack([points, np.repeat(points[:1], 200, axis=0)])
    assert_greedy(fewlabel.select(crowded, 6, method="maxherding"), gaussian(crowded, 0.5**0.5))


@given(st.integers(0, 99), st.floats(0.3, 0.9))
def test_probcover_is_plain_greedy(seed, delta):
    points, _ = unit_blobs(150, 4, 8, seed, apart=2)
    picks = fewlabel.select(points, 8, labels_at([0], 150), "probcover", delta=delta)
    assert_greedy(picks, 1.0 * (distances(points, points) < delta), [0])


def pool_of(points, labelled=(), probabilities=None):
    candidates = np.setdiff1d(np.arange(len(points)), labelled)
    rng = np.random.default_rng(0)
    return Pool(points, np.ones(len(points)), candidates, np.array(labelled, int), 3, rng, lambda: probabilities, None)


def test_probcovers_default_radius_keeps_95_percent_of_balls_pure():
    points, _ = unit_blobs(400, 5, 8)
    clusters, delta = pool_of(points).clusters(10), herding.default_delta(pool_of(points))

    def purity(radius):
        return 1 - ((distances(points, points) < radius) & (clusters != clusters[:, None])).any(axis=1).mean()

    assert purity(delta * 0.999) >= 0.95 >= purity(delta * 1.03)


@pytest.fixture
def unsure():
    points, _ = unit_blobs(120, 3, 8)
    probabilities = np.random.default_rng(1).dirichlet(np.ones(3), 120)
    return points, probabilities, pool_of(points, [0, 1, 2], probabilities)


def test_uherding_weights_each_covered_row_by_its_uncertainty(unsure):
    points, probabilities, pool = unsure
    ordered = np.sort(probabilities)
    picks = herding.uherding(pool, 8, sigma=0.4)
    assert_greedy(picks, gaussian(points, 0.4), [0, 1, 2], 1 - ordered[:, -1] + ordered[:, -2])


def test_uherdings_kernel_narrows_but_survives_near_duplicates():
    points, _ = unit_blobs(300, 3, 8)
    points[1] = points[0] + 1e-4
    few, many = (herding.narrowing_sigma(pool_of(points, range(count))) for count in (6, 100))
    assert few > many > 0.1


@pytest.mark.parametrize(
    ("method", "sureness"),
    [
        ("margin", lambda p: np.sort(p)[:, -1] - np.sort(p)[:, -2]),
        ("entropy", lambda p: (p * np.log(p)).sum(axis=1)),
        ("least-confidence", lambda p: p.max(axis=1)),
    ],
)
def test_uncertainty_picks(unsure, method, sureness):
    _, probabilities, pool = unsure
    expected = [row for row in np.argsort(sureness(probabilities)) if row > 2][:7]
    assert catalog.find("pick", method).function(pool, 7).tolist() == expected


def test_kernel_herding():
    points, _ = unit_blobs(100, 3, 8)
    kernel, chosen = gaussian(points, 0.6), [5]
    for _ in range(8):
        scores = kernel.mean(axis=0) - kernel[chosen].sum(axis=0) / (len(chosen) + 1)
        scores[chosen] = -np.inf
        chosen.append(scores.argmax())
    assert fewlabel.select(points, 8, labels_at([5], 100), "kernel-herding", sigma=0.6).tolist() == chosen[1:]


def test_coreset():
    points, _ = blobs(100, 3, 8)
    chosen = [5, 6]
    for _ in range(8):
        chosen.append(distances(points, points[chosen]).min(axis=1).argmax())
    assert fewlabel.select(points, 8, labels_at([5, 6], 100), "coreset").tolist() == chosen[2:]


@given(st.integers(0, 99))
def test_kmedoids_ends_where_no_swap_helps(seed):
    points, _ = unit_blobs(40, 4, 6, seed, apart=2)
    kernel, y = gaussian(points, 0.6), labels_at([0], 40)
    herd, batch = (fewlabel.select(points, 4, y, method, sigma=0.6).tolist() for method in ("maxherding", "kmedoids"))

    def covers(rows):
        return kernel[:, [0, *rows]].max(axis=1).mean()

    assert covers(batch) >= covers(herd) - 1e-6
    for member, rival in itertools.product(range(4), range(1, 40)):
        assert covers([*batch[:member], rival, *batch[member + 1 :]]) <= covers(batch) + 1e-5


def test_typiclust_takes_the_typical_row_of_the_largest_unlabelled_clusters():
    points, codes = blobs(400, 4, 6, apart=30)
    kept = np.arange(400) < np.array([400, 300, 200, 120])[codes]
    points, codes = points[kept], codes[kept]
    assert len(set(zip(KMeans(4, random_state=0).fit_predict(points), codes, strict=True))) == 4
    expected = []
    for code in (1, 2, 3):
        members = np.flatnonzero(codes == code)
        expected.append(members[np.sort(distances(points[members], points[members]))[:, 1:21].mean(axis=1).argmin()])
    y = labels_at([np.flatnonzero(codes == 0)[0]], len(points))
    assert fewlabel.select(points, 3, y, "typiclust").tolist() == expected


def test_random_is_uniform():
    points, _ = blobs(10, 2, 4)
    counts = np.bincount([fewlabel.select(points, 1, method="random", random_state=seed)[0] for seed in range(500)])
    assert (np.abs(counts - 50) < 25).all()


def test_coverage_is_the_mean_best_similarity():
    points, _ = unit_blobs(80, 3, 8)
    assert fewlabel.coverage(points, [3, 9]) == pytest.approx(gaussian(points, 0.5**0.5)[:, [3, 9]].max(axis=1).mean())
    assert fewlabel.coverage(points, []) == 0


@pytest.mark.parametrize("method", PICKERS)
@given(
    seed=st.integers(0, 99),
    rows=st.integers(1, 40),
    distinct=st.integers(1, 40),
    width=st.integers(1, 5),
    data=st.data(),
)
def test_every_picker_keeps_the_contract(method, seed, rows, distinct, width, data):
    rng = np.random.default_rng(seed)
    groups = rng.integers(distinct, size=rows)
    points = rng.normal(size=(distinct, width))[groups]
    y = np.where(rng.random(rows) < data.draw(st.sampled_from([0, 0.2, 1])), rng.integers(3, size=rows) * 2, -1)
    count = data.draw(st.integers(0, rows + 3))
    picks = fewlabel.select(points, count, y, method, seed)
    assert len(set(picks)) == len(picks) == min(count, (y == -1).sum())
    assert (y[picks] == -1).all()
    new_groups = set(groups) - set(groups[y != -1])
    leading = groups[picks[: len(new_groups)]]
    assert len(set(leading)) == len(leading)
    assert set(leading) <= new_groups
    assert fewlabel.select(points, count, y, method, seed).tolist() == picks.tolist()


def test_auto_finds_every_cluster_and_a_rare_one():
    points, codes = unit_blobs(3000, 6, 32, apart=8)
    kept = (codes != 5) | (np.arange(3000) < 150)  # under 1% of the pool
    points, codes = points[kept], codes[kept]
    first = fewlabel.select(points, 5)
    assert set(codes[first]) == set(range(5))
    y = np.full(len(points), -1)
    y[first] = codes[first]
    assert 5 in codes[fewlabel.select(points, 10, y)]


def test_auto_moves_to_the_boundary_as_labels_grow():
    points = np.random.default_rng(0).uniform(-1, 1, (2000, 2))
    codes = (points[:, 0] > 0).astype(int)
    early, late = (np.median(np.abs(points[fewlabel.select(points, 10, hide(codes, n)), 0])) for n in (0, 30))
    assert late < early / 2


def test_a_large_pool_is_sampled_unless_exact(monkeypatch, caplog):
    monkeypatch.setattr(selection, "MOST_EXACT", 100)
    points, _ = unit_blobs(400, 4, 8)
    with caplog.at_level("INFO", "fewlabel"):
        assert_greedy(fewlabel.select(points, 5, method="maxherding", exact=True), gaussian(points, 0.5**0.5))
        assert not caplog.text
        assert len(fewlabel.select(points, 5, method="maxherding")) == 5
    assert "sample of 100" in caplog.text


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"X": [[0, 1], [np.nan, 2]]}, "row 1"),
        ({"n": -1}, "whole number"),
        ({"y": [0]}, "each of the 2 rows"),
        ({"method": "best"}, "maxherding"),
        ({"method": "maxherding", "sigma": 0}, "over 0"),
        ({"method": "maxherding", "delta": 1}, "it has sigma"),
    ],
)
def test_bad_arguments(arguments, message):
    with pytest.raises(fewlabel.InputError, match=message):
        fewlabel.select(**{"X": [[0, 1], [1, 2]], "n": 1} | arguments)


@pytest.mark.parametrize("method", ["maxherding", "probcover", "auto"])
def test_the_gpus_code_gives_the_cpus_picks_and_neighbours(method, monkeypatch):
    """On the GPU if there is one, and otherwise with torch on the CPU."""
    import torch

    points, codes = unit_blobs(500, 4, 8, apart=2)
    expected = [fewlabel.select(points, 10, y, method).tolist() for y in (None, hide(codes, 2))]
    nearest = graph.neighbours(points, points, 5)
    for module in (coverage, graph):
        monkeypatch.setattr(module, "gpu_for", lambda *_: torch.device("cuda" if torch.cuda.is_available() else "cpu"))
    assert [fewlabel.select(points, 10, y, method).tolist() for y in (None, hide(codes, 2))] == expected
    np.testing.assert_allclose(graph.neighbours(points, points, 5), nearest, atol=1e-5)


@given(st.integers(0, 99), st.integers(1, 49))
def test_a_large_pools_sample_stays_while_its_rows_get_labels(seed, labelled):
    points, everything = blobs(2000, 3, 4)[0], np.ones(2000, bool)
    first = WorkingSet.of(points, everything, ~everything, 200, np.random.default_rng(seed)).rows
    needed = np.isin(np.arange(2000), first[::4][:labelled])
    assert len(first) == 200
    assert WorkingSet.of(points, everything, needed, 200, np.random.default_rng(seed)).rows.tolist() == first.tolist()
    needed[first] = True
    assert len(WorkingSet.of(points, everything, needed, 200, np.random.default_rng(seed)).rows) == 400


@pytest.mark.parametrize(("seed", "labelled"), [(0, 0), (1, 1), (2, 3)])
def test_refining_a_samples_picks_on_the_whole_pool_raises_coverage(seed, labelled):
    points, _ = unit_blobs(900, 4, 8, seed, apart=2)
    known, allowed = np.arange(labelled), np.arange(900) % 7 > 2
    start = np.flatnonzero(allowed)[:6]
    whole = refining.WholePool(points, known, np.ones(900, bool), allowed, kernels.gaussian(0.5**0.5))
    picks = whole.refined(start, np.random.default_rng(seed))
    assert allowed[picks].all()
    assert len(set(picks)) == 6
    assert fewlabel.coverage(points, [*picks, *known]) > fewlabel.coverage(points, [*start, *known])


@given(st.integers(0, 99), st.integers(1, 12), st.integers(0, 3), st.sampled_from([1e-3, 0.7, 50]))
def test_refining_on_the_whole_pool_keeps_the_rules_and_loses_no_coverage(seed, count, labelled, sigma):
    points = np.tile(unit_blobs(300, 4, 8, seed, apart=2)[0], (3, 1))
    known, allowed = np.arange(labelled), np.arange(900) % 7 > 2
    start = np.flatnonzero(allowed)[:count]
    whole = refining.WholePool(points, known, np.ones(900, bool), allowed, kernels.gaussian(sigma))
    picks = whole.refined(start, np.random.default_rng(seed))
    assert allowed[picks].all()
    assert len(set(picks % 300) - set(known)) == len(picks) == count
    before, after = (fewlabel.coverage(points, [*each, *known], sigma) for each in (start, picks))
    assert after >= before - 1e-3


@pytest.mark.parametrize(("sample", "count"), [(150, 5), (1200, 60)])
def test_a_samples_picks_keep_95_percent_of_exact_greedys_gain(sample, count, monkeypatch):
    points, rng = unit_blobs(3000, 3, 24, apart=2)[0], np.random.default_rng(0)
    monkeypatch.setattr(selection, "MOST_EXACT", sample)
    chance = np.mean([fewlabel.coverage(points, rng.choice(3000, count, replace=False)) for _ in range(9)])
    sampled, exact = (fewlabel.select(points, count, method="maxherding", exact=each) for each in (False, True))
    assert fewlabel.coverage(points, sampled) - chance > 0.95 * (fewlabel.coverage(points, exact) - chance)
    assert fewlabel.coverage(points, sampled[:3]) > fewlabel.coverage(points, sampled[-3:])
