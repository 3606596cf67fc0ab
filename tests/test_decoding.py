"""Places, windows, tables of results, corrected maps, distances and patterns."""

import tracemalloc
import warnings
from itertools import product

import mne
import numpy as np
import pytest
import xarray as xr
from dask.distributed import Client
from hypothesis import given
from hypothesis import strategies as st
from joblib import parallel_config
from mne.decoding import CSP, Scaler, Vectorizer
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.ndimage import gaussian_filter1d
from sklearn.decomposition import PCA
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.feature_selection import SelectKBest
from sklearn.model_selection import GridSearchCV, KFold, ShuffleSplit, StratifiedGroupKFold
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, PolynomialFeatures, StandardScaler

import fastfisher as ff
from fastfisher.evaluation import analysis, places
from fastfisher.evaluation.corrections import by_clusters
from fastfisher.resampling.clones import Clones

from .recipes import seeds
from .reference import maps

mne.set_log_level("ERROR")


def trials(shape, n_classes=2, seed=0, apart=1.0):
    rng = np.random.default_rng(seed)
    y = np.arange(shape[0]) % n_classes
    return rng.standard_normal(shape) + apart * rng.standard_normal((n_classes, *shape[1:]))[y], y


def line(d, reach=1):
    return sparse.csr_array(abs(np.subtract.outer(np.arange(d), np.arange(d))) <= reach)


@pytest.mark.parametrize("model", [ff.LDA(), ff.LinearSVM(), GaussianNB()], ids=repr)
@pytest.mark.parametrize("window", [1, 3])
@pytest.mark.parametrize("most_columns", [2**20, 20])
def test_each_place_is_its_own_cross_validation(model, window, most_columns, monkeypatch):
    monkeypatch.setattr(places, "_MOST_COLUMNS", most_columns)
    (X, y), neighbors = trials((24, 4, 2, 4), apart=0.3), line(4)[:3]
    spheres = ff.searchlight(model, X, y, neighbors, cv=3, window=window)
    whole = ff.decode(model, X, y, cv=3, window=window)
    assert (spheres.shape, whole.shape) == ((3, 3, 2, 5 - window), (3, 2, 5 - window))
    for centre, band, time in product(range(4), range(2), range(5 - window)):
        features = np.arange(4) if centre == 3 else neighbors[[centre]].indices
        table = X[:, features, band, time : time + window].reshape(24, -1)
        found = whole[:, band, time] if centre == 3 else spheres[:, centre, band, time]
        assert_allclose(found, ff.evaluate(model, table, y, cv=3).fold_accuracy)


@pytest.mark.parametrize("n_classes", [2, 4])
@pytest.mark.parametrize(
    "cv", [KFold(3), ShuffleSplit(3, test_size=0.4, random_state=0)], ids=["folds", "draws"]
)
def test_tables_of_results_under_generalisation(n_classes, cv):
    X, y = trials((48, 3, 2, 4), n_classes, apart=0.5)
    found = {
        scoring: ff.decode(ff.LDA(), X, y, cv, scoring=scoring, generalize=True, window=2)
        for scoring in ("confusion", "pairwise", "decision")
    }
    assert found["confusion"].shape == found["pairwise"].shape == (3, 2, 3, 3, n_classes, n_classes)
    for band, trained, tested in product(range(2), range(3), range(3)):
        tables = [X[:, :, band, t : t + 2].reshape(48, -1) for t in (trained, tested)]
        decisions = np.full((3, 48, n_classes if n_classes > 2 else 1), np.nan)
        for f, (train, test) in enumerate(cv.split(X)):
            model = ff.LDA().fit(tables[0][train], y[train])
            scores = decisions[f, test] = model.decision_function(tables[1][test]).reshape(
                len(test), -1
            )
            scores = scores if n_classes > 2 else np.c_[0 * scores, scores]
            counts, pairs = (
                np.zeros((n_classes, n_classes)),
                np.full((n_classes, n_classes), np.nan),
            )
            np.add.at(counts, (y[test], scores.argmax(axis=1)), 1)
            for j, k in np.argwhere(~np.eye(n_classes, dtype=bool)):
                rows = np.isin(y[test], [j, k])
                pairs[j, k] = np.mean((scores[rows, j] > scores[rows, k]) == (y[test][rows] == j))
            assert_array_equal(found["confusion"][f, band, trained, tested], counts)
            assert_allclose(found["pairwise"][f, band, trained, tested], pairs)
        with warnings.catch_warnings(action="ignore"):  # Of rows that are never tested.
            expected = np.nanmean(decisions, axis=0).squeeze()
        assert_allclose(found["decision"][:, band, trained, tested], expected, atol=1e-9)


def test_epochs_and_xarrays_are_read_without_triggers_or_bad_channels():
    X, y = trials((30, 5, 40), apart=0.2)
    X[:, 4] = y[:, None]
    info = mne.create_info(list("abcde"), 100.0, ["eeg"] * 4 + ["stim"])
    info["bads"] = ["a"]
    epochs, expected = mne.EpochsArray(X, info), ff.decode(ff.LDA(), X[:, 1:4], y)
    assert_array_equal(ff.decode(ff.LDA(), epochs, y), expected)
    assert_array_equal(ff.decode(ff.LDA(), xr.DataArray(X[:, 1:4]), y), expected)
    power = epochs.compute_tfr("morlet", [20.0, 30.0], n_cycles=2, decim=10)
    assert_array_equal(ff.decode(ff.LDA(), power, y), ff.decode(ff.LDA(), power.get_data(), y))


def test_a_csp_pipeline_gets_whole_epochs_or_windows():
    X, y = trials((40, 4, 30), apart=0.0)
    X[y == 1, 0] *= 3
    model = make_pipeline(CSP(2), ff.LDA())
    test = ff.permutation_test(model, X, y, cv=2, n_permutations=19, random_state=0)
    assert (test.score, test.p_value) == (1.0, 0.05)
    assert_array_equal(ff.decode(model, X, y, cv=2, window=29), np.ones((2, 2)))
    with pytest.warns(UserWarning, match="CSP is made for stretches of time"):
        ff.decode(model, X[:, :, :1], y, cv=2)


def test_steps_that_change_nothing_keep_the_fast_path(monkeypatch):
    X, y = trials((30, 3, 4))
    model = make_pipeline(Vectorizer(), FunctionTransformer(), StandardScaler(), ff.LDA())
    monkeypatch.setattr(Clones, "start", None)
    monkeypatch.setattr(StandardScaler, "fit", None)
    assert_array_equal(ff.decode(model, X, y), ff.decode(ff.LDA(), X, y))
    flat = ff.evaluate(ff.LDA(), X.reshape(30, -1), y)
    assert_allclose(ff.evaluate(model, X, y).decision_values, flat.decision_values)
    whole = ff.permutation_test(model, X, y, n_permutations=5, window="all")
    assert whole.score == pytest.approx(flat.fold_accuracy.mean())


def test_scikit_learns_lda_draws_one_hint():
    with pytest.warns(UserWarning, match=r"ff\.LDA") as caught:
        ff.permutation_test(LinearDiscriminantAnalysis(), *trials((20, 2, 2)), n_permutations=3)
    assert len(caught) == 1


@given(
    seed=seeds,
    shape=st.sampled_from([(9,), (4, 5), (3, 2, 4), (5, 1), (1, 6)]),
    threshold=st.sampled_from([0.05, 0.2, 0.5]),
    has_graph=st.booleans(),
    has_ties=st.booleans(),
)
def test_clusters_are_those_of_flooding(seed, shape, threshold, has_graph, has_ties):
    rng = np.random.default_rng(seed)
    values = rng.standard_normal((40, *shape)) + rng.standard_normal(shape)
    values[0] += 1
    values = values.round() / 7 if has_ties else values
    graph = rng.random((shape[0], shape[0])) < 0.3 if has_graph else None

    p_values, clusters = by_clusters(
        values[0], values[1:], threshold, None if graph is None else sparse.csr_array(graph)
    )

    assert_allclose(p_values, maps.cluster_p_values(values[0], values[1:], threshold, graph))
    found = maps.clusters_of(clusters > 0, graph)
    assert sorted(clusters[members[0]] for members in found) == list(range(1, len(found) + 1))
    assert all(len({clusters[place] for place in members}) == 1 for members in found)


@pytest.mark.parametrize("options", [{"generalize": True}, {"neighbors": line(4), "window": 2}])
def test_a_map_of_permutations_does_not_depend_on_how_it_is_cut(options, monkeypatch):
    (X, y), runs = trials((40, 4, 2, 5), apart=0.4), np.arange(40) // 10
    arguments = ff.LDA(), X, y, "loo", runs, 40
    whole = ff.permutation_test(*arguments, random_state=0, correction="cluster", **options)
    monkeypatch.setattr(analysis, "_PART_CELLS", 30)
    parts = ff.permutation_test(*arguments, random_state=0, correction="cluster", **options)
    assert_array_equal(parts.null_scores, whole.null_scores)
    assert whole.p_value.shape == whole.clusters.shape == whole.null_scores.shape[1:]
    assert "cluster" in repr(whole)
    one = ff.permutation_test(
        ff.LDA(),
        X[:, :2, 1, 2:4].reshape(40, -1) if "window" in options else X[:, :, 1, 2],
        *arguments[2:],
        random_state=0,
    )
    assert_allclose(
        whole.null_scores[
            (slice(None), 0, 1, 2) if "window" in options else (slice(None), 1, 2, 2)
        ],
        one.null_scores,
    )


@pytest.mark.parametrize("smoothness", [0.01, 3.0])
def test_corrections_hold_their_level_on_noise(smoothness):
    rng, runs, y = np.random.default_rng(0), np.arange(24) // 8, np.arange(24) % 2
    alarms, n_runs = [], 150

    def subject(correction):
        X = gaussian_filter1d(rng.standard_normal((24, 3, 20)), smoothness)
        return ff.permutation_test(
            ff.LDA(), X, y, "loo", runs, 59, random_state=rng, correction=correction
        )

    for _ in range(n_runs):
        tests = [subject(correction) for correction in ("max", "cluster", "max")]
        groups = [ff.group_test(tests, 199, how, random_state=rng) for how in ("max", "cluster")]
        alarms.append([test.p_value.min() <= 0.05 for test in tests[:2] + groups])
    assert np.mean(alarms, axis=0).max() <= 0.05 + 3 * np.sqrt(0.05 * 0.95 / n_runs)
    assert np.mean(alarms) > 0.01


def test_a_group_shows_what_no_subject_does():
    tests, y = [], np.arange(40) % 2
    for seed in range(16):
        X = np.random.default_rng(seed).standard_normal((40, 3, 20))
        X[y == 1, 0, 8:13] += 0.7
        tests.append(
            ff.permutation_test(ff.LDA(), X, y, KFold(4), n_permutations=100, random_state=seed)
        )
    group = ff.group_test(tests, 2000, "cluster", random_state=0)
    assert_allclose(group.score, np.mean([test.score for test in tests], axis=0))
    assert (group.p_value[8:13] < 0.01).all()
    assert (group.p_value[:5] > 0.05).all()
    assert group.null_scores.shape == (2000, 20)


@pytest.mark.parametrize(("shape", "count"), [((40, 3, 200), 40_000), ((4000, 2, 2), 10_000)])
def test_memory_does_not_grow_beyond_the_result(shape, count):
    (X, y), runs = trials(shape), 4 * np.arange(shape[0]) // shape[0]
    ff.permutation_test(ff.LDA(), X, y, "loo", runs, 400, correction="cluster")
    tracemalloc.start()
    try:
        with ff.threads(2):
            test = ff.permutation_test(ff.LDA(), X, y, "loo", runs, count, correction="cluster")
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < test.null_scores.nbytes + 150e6


def test_a_dask_cluster_gives_the_same_results():
    (X, y), runs = trials((40, 6, 8)), np.arange(40) // 10
    splitter = StratifiedGroupKFold(2, shuffle=True, random_state=0)

    def results():
        yield ff.decode(ff.LDA(), X, y, generalize=True)
        yield ff.searchlight(ff.LogisticRegression(), X, y, line(6), scoring="pairwise")
        yield ff.crossnobis(X, y, runs, line(6))
        for table, cv in ((X, "loo"), (X[:, :, 0], splitter)):
            yield ff.permutation_test(ff.LDA(), table, y, cv, runs, 50, random_state=0).null_scores

    expected = list(results())
    with Client(
        n_workers=2, threads_per_worker=1, processes=False, dashboard_address=None
    ) as client:
        with parallel_config(backend="dask"):
            found = list(results())
        n_tasks = client.run(lambda dask_worker: dask_worker.state.executed_count)
    assert sum(n_tasks.values()) > 20
    for own, other in zip(found, expected, strict=True):
        assert_allclose(own, other, atol=1e-12)


@given(
    seed=seeds,
    d=st.sampled_from([1, 4, 9]),
    repeats=st.sampled_from([1, 3]),
    shrinkage=st.sampled_from([0.0, 0.3]),
    oddity=st.sampled_from(["none", "missing cell", "constant", "offset"]),
)
def test_crossnobis_is_its_definition(seed, d, repeats, shrinkage, oddity):
    X, y = trials((4 * 7 * repeats, d + 1), 4, seed)
    groups = np.arange(len(y)) // (4 * repeats)
    if oddity == "missing cell":
        X, y, groups = (a[(y != 1) | (groups != 2)] for a in (X, y, groups))
    X[:, 0] *= oddity != "constant"
    expected = maps.crossnobis(X, y, groups, shrinkage)
    found = ff.crossnobis(1e-6 * X + (oddity == "offset") * 1e-3, y, groups, shrinkage=shrinkage)
    assert_allclose(found, expected, rtol=1e-6, atol=1e-8)


@pytest.mark.parametrize(("d", "shrinkage"), [(400, 0.5), (401, 0.5), (5, 0.0)])
def test_crossnobis_where_the_kernel_stops(d, shrinkage):
    (X, y), groups = trials((36, d), 3), np.arange(36) // 12
    X[:, 0] = X[:, 1]  # Unshrunk, it is singular.
    assert_allclose(
        ff.crossnobis(X, y, groups, shrinkage=shrinkage),
        maps.crossnobis(X, y, groups, shrinkage),
        atol=1e-9,
    )


@pytest.mark.parametrize("repeats", [1, 2])
def test_crossnobis_averages_zero_on_noise_at_every_place(repeats):
    (X, y), groups = (
        trials((24 * repeats, 6, 300), 4, apart=0.0),
        np.arange(24 * repeats) // (4 * repeats),
    )
    found = ff.crossnobis(X, y, groups, line(6)[[1, 4]], window=2)
    assert found.shape == (2, 299, 4, 4)
    assert_allclose(found[1, 7], ff.crossnobis(X[:, 3:, 7:9].reshape(len(y), -1), y, groups))
    means = found[:, ::2].mean(axis=(2, 3)).ravel()
    assert abs(means.mean()) < 3 * means.std() / np.sqrt(len(means))


@pytest.mark.parametrize(
    "model",
    [
        make_pipeline(StandardScaler(), PCA(4, whiten=True), SelectKBest(k=3), ff.LinearSVM()),
        GridSearchCV(make_pipeline(PCA(), ff.LDA()), {"pca__n_components": [2, 5]}, cv=2),
        make_pipeline(Scaler(scalings="mean"), Vectorizer(), ff.LogisticRegression()),
    ],
    ids=["pipeline", "search", "epochs"],
)
def test_patterns_are_the_scores_covariances(model):
    X, y = trials((40, 2, 3))
    X = X if "Vectorizer" in repr(model) else X.reshape(40, 6)
    expected = np.cov(model.fit(X, y).decision_function(X), X.reshape(40, 6).T)[0, 1:]
    assert_allclose(ff.patterns(model, X), expected.reshape(1, *X.shape[1:]))


@pytest.mark.parametrize("model", [ff.LDA(shrinkage=None), LinearDiscriminantAnalysis("lsqr")])
def test_a_class_pattern_ignores_what_all_classes_share(model):
    X, y = trials((90, 4), 3)
    assert_allclose(*(ff.patterns(model.fit(Z, y), Z) for Z in (X, X + 50)), atol=1e-8)


X3, Y3 = trials((24, 3, 4))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: ff.LDA().fit(X3, Y3), "use ff.decode"),
        (lambda: ff.evaluate(ff.LinearSVM(), X3, Y3), "use ff.decode"),
        (lambda: ff.decode(ff.LDA(), X3, Y3, window=5), "window is 5"),
        (lambda: ff.permutation_test(ff.LDA(), X3, Y3, window="all", generalize=True), "one score"),
        (
            lambda: ff.permutation_test(ff.LDA(), X3, Y3, n_permutations=9, correction="cluster"),
            "at least 20",
        ),
        (
            lambda: ff.permutation_test(
                ff.LDA(), X3, Y3, neighbors=line(3)[:2], correction="cluster"
            ),
            "adjacency",
        ),
        (
            lambda: ff.group_test(
                [ff.permutation_test(ff.LDA(), Z, Y3, n_permutations=3) for Z in (X3, X3[..., 1:])]
            ),
            "Test 1",
        ),
        (lambda: ff.crossnobis(X3[:8], Y3[:8], np.arange(8) // 2), "degrees of freedom"),
        (lambda: ff.crossnobis(X3, Y3, Y3), "only one group"),
    ],
)
def test_bad_input_is_named(call, message):
    with pytest.raises(ValueError, match=message):
        call()


def test_patterns_refuse_a_step_that_is_not_linear():
    X, y = trials((24, 3))
    with pytest.raises(TypeError, match="PolynomialFeatures"):
        ff.patterns(make_pipeline(PolynomialFeatures(), ff.LDA()).fit(X, y), X)
