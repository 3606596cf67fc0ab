import tracemalloc
from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import stats
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression

import fastfisher as ff

from .recipes import blobs, seeds, tables
from .reference.discriminants import wilks


def kept(selector):
    return selector.get_support(indices=True).tolist()


def correlated(table):
    X, y = table
    return X + 2 * X[:, ::-1].cumsum(axis=1) / X.shape[1], y


@given(tables(features=(1, 9)).map(correlated), st.integers(1, 9), st.booleans())
def test_best_subsets_equal_exhaustive_search(table, size, awkward):
    X, y = table
    size = min(size, X.shape[1])
    X = np.c_[X, np.ones(len(y)), X[:, 0] - X[:, -1]] if awkward else X
    found = ff.BestSubsetSelector(size).fit(X, y)
    assert found.proven_
    for s in range(1, size + 1):
        subsets = [
            c
            for c in combinations(range(X.shape[1]), s)
            if np.linalg.matrix_rank(X[:, c] - X[0, c]) == s
        ]
        least = min(wilks(X, y, columns) for columns in subsets)
        assert_allclose([found.wilks_[s], wilks(X, y, found.subsets_[s])], least, rtol=1e-8)


@given(tables(features=(4, 12)).map(correlated), seeds)
def test_best_groups_equal_exhaustive_search(table, seed):
    X, y = table
    groups = np.random.default_rng(seed).choice(list("abcdefg"), X.shape[1])
    names = np.unique(groups)
    found = ff.BestSubsetSelector(1 + seed % len(names), feature_groups=groups).fit(X, y)
    for size, columns in found.subsets_.items():
        unions = [
            np.flatnonzero(np.isin(groups, chosen)).tolist() for chosen in combinations(names, size)
        ]
        assert columns == min(unions, key=lambda union: wilks(X, y, union))
        assert_allclose(found.wilks_[size], wilks(X, y, columns), rtol=1e-8)


def shares_among_others(seed):
    """Five shares from major to trace and three other columns, shuffled, and which are shares."""
    rng = np.random.default_rng(seed)
    y = np.arange([40, 400, 3000][seed % 3]) % 2
    powers = [[0, 0, 2, 4, 6], [0, 1.5, 3, 4.5, 6], [0, 0, 0, 0, 5], [0, 0, 3, 6, 9]][seed % 4]
    shares = np.exp(rng.normal(np.outer(y, [0.15, 0, -0.15, 0.15, 0]), 0.3)) * 0.1 ** np.r_[powers]
    shares /= shares.sum(axis=1, keepdims=True)
    order = rng.permutation(8)
    return np.c_[shares, rng.normal(0.2 * y[:, None], 1, (len(y), 3))][:, order], y, order < 5


def wilks_by_svd(X, y, columns):
    """Two classes' lambda on the columns' span, and the least eigenvalue of their correlations."""
    Z, target = stats.zscore(X[:, list(columns)]) / np.sqrt(len(y)), stats.zscore(y)
    basis, values, _ = np.linalg.svd(Z, full_matrices=False)
    return 1 - np.sum((target @ basis[:, values > 1e-12]) ** 2) / len(y), values[-1] ** 2


@pytest.mark.parametrize("direction", ["forward", "backward", "both"])
@pytest.mark.parametrize("n_kept", [0, 2])
def test_steps_gain_nothing_from_a_redundant_share(direction, n_kept):
    for seed in range(60):
        X, y, is_share = shares_among_others(seed)
        keep = np.flatnonzero(is_share)[:n_kept].tolist()
        with pytest.raises(ValueError, match="allows only 7"):
            ff.StepwiseSelector(8, direction, keep=keep).fit(X, y)
        found = ff.StepwiseSelector(6, direction, keep=keep).fit(X, y)
        assert not found.support_[is_share].all()
        assert_allclose(found.steps_[-1].wilks, wilks_by_svd(X, y, kept(found))[0], rtol=1e-5)


def test_keeping_every_share_gains_nothing_from_the_redundant_one():
    for seed in range(60):
        X, y, is_share = shares_among_others(seed)
        last = ff.StepwiseSelector(8, keep=np.flatnonzero(is_share)).fit(X, y).steps_[-1]
        assert last.df2 == len(y) - 2 - 6
        assert_allclose(last.wilks, wilks_by_svd(X, y, range(8))[0], rtol=1e-5)


@pytest.mark.parametrize("size", [5, 7])
def test_best_subsets_gain_nothing_from_a_redundant_share(size):
    for seed in range(36):
        X, y, is_share = shares_among_others(seed)
        with pytest.raises(ValueError, match="allows only 7"):
            ff.BestSubsetSelector(8).fit(X, y)
        found = ff.BestSubsetSelector(size).fit(X, y)
        for s in range(size - 2, size + 1):
            rivals = [wilks_by_svd(X, y, columns) for columns in combinations(range(8), s)]
            assert is_share[found.subsets_[s]].sum() < 5
            assert_allclose(found.wilks_[s], wilks_by_svd(X, y, found.subsets_[s])[0], rtol=1e-5)
            assert found.wilks_[s] <= (1 + 1e-5) * min(w for w, least in rivals if least > 2e-9)


@pytest.mark.parametrize("of_shares", [[0, 0, 0, 0, 0], [0, 0, 1, 1, 1]])
def test_best_groups_gain_nothing_from_a_redundant_share(of_shares):
    for seed in range(60):
        X, y, is_share = shares_among_others(seed)
        groups = np.arange(2, 10)
        groups[is_share] = of_shares
        size = len(set(groups))
        found = ff.BestSubsetSelector(size, feature_groups=groups).fit(X, y)
        assert_allclose(found.wilks_[size], wilks_by_svd(X, y, range(8))[0], rtol=1e-5)


def test_a_search_cut_short_says_so_and_is_no_worse_than_forward_steps():
    data = ff.datasets.load_wdbc()
    with pytest.warns(ConvergenceWarning, match="max_nodes"):
        found = ff.BestSubsetSelector(10, max_nodes=3).fit(data.X, data.y)
    assert not found.proven_
    for size, step in enumerate(ff.StepwiseSelector(10).fit(data.X, data.y).steps_, 1):
        assert found.wilks_[size] <= step.wilks * (1 + 1e-9)


@given(
    tables(features=(2, 9)).map(correlated),
    st.sampled_from(["forward", "backward", "both"]),
    st.sampled_from([(), (1,)]),
)
def test_every_step_is_the_textbook_one(table, direction, keep):
    X, y = table
    selector, d, k = (
        ff.StepwiseSelector(direction=direction, keep=keep).fit(X, y),
        X.shape[1],
        y.max() + 1,
    )
    chosen = set(range(d) if direction == "backward" else keep)

    def best_move(adding):
        options = set(range(d)) - chosen if adding else chosen - set(keep)
        if not options:
            return None, None, None, float(adding)
        after, j = min((wilks(X, y, chosen ^ {j}), j) for j in options)
        ratio, df2 = wilks(X, y, chosen) / after, len(y) - k - len(chosen - {j})
        f = (max(ratio, 1 / ratio) - 1) * df2 / (k - 1)
        return j, after, f, stats.f.sf(f, k - 1, df2)

    for step in selector.steps_:
        assert_allclose(
            [step.feature, step.wilks, step.f, step.p_value], best_move(step.added), 1e-6, 1e-9
        )
        assert step.p_value <= 0.05 if step.added else step.p_value > 0.10
        chosen ^= {step.feature}
    assert kept(selector) == sorted(chosen)
    assert direction == "backward" or best_move(True)[3] > 0.05
    assert direction == "forward" or best_move(False)[3] <= 0.10


@pytest.mark.parametrize(
    "selector",
    [
        ff.StepwiseSelector(2),
        ff.StepwiseSelector(2, "backward"),
        ff.StepwiseSelector(2, "both"),
        ff.BestSubsetSelector(2),
        ff.ContributionSelector(ff.LDA(), 2),
    ],
)
def test_awkward_columns_and_names(selector):
    X, y = blobs(0, [30, 30], 3)
    frame = pd.DataFrame(
        np.c_[np.ones(60), X, X[:, 0], y], columns=["one", "a", "b", "c", "twin", "leak"]
    )
    names = selector.fit(frame, y).get_feature_names_out().tolist()
    assert len(names) == 2
    assert "leak" in names
    assert "one" not in names
    assert_allclose(selector.transform(frame), frame[names])


def test_stepwise_on_wide_data_needs_no_square_matrix():
    y = np.arange(40) % 2
    X = np.random.default_rng(1).standard_normal((40, 4000))
    ff.StepwiseSelector(1).fit(X, y)
    tracemalloc.start()
    selector = ff.StepwiseSelector(4).fit(X, y)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 3 * X.nbytes
    assert_allclose(selector.steps_[-1].wilks, wilks(X, y, kept(selector)), rtol=1e-8)
    assert "entered" in repr(selector.steps_)


@given(tables(classes=(2, 2), features=(4, 8)), st.integers(1, 3))
def test_contributions_layer_by_layer(table, step):
    X, y = table
    columns, gap = np.arange(X.shape[1]), X[y == 1].mean(axis=0) - X[y == 0].mean(axis=0)
    while len(columns) > 2:
        model = LogisticRegression().fit(X[:, columns], y)
        shares = model.coef_[0] * gap[columns]
        assert_allclose(ff.contributions(model, X[:, columns], y), shares, atol=1e-12)
        columns = np.sort(columns[np.argsort(np.abs(shares))[min(step, len(columns) - 2) :]])
    assert (
        kept(ff.ContributionSelector(LogisticRegression(), 2, step).fit(X, y)) == columns.tolist()
    )


@pytest.mark.parametrize(
    ("selector", "message"),
    [
        (ff.StepwiseSelector(9), "only 5 feature"),
        (ff.StepwiseSelector(4), "allows only 3"),
        (ff.StepwiseSelector(4, "backward"), "allows only 3"),
        (ff.StepwiseSelector(1, keep=[0, 1]), "2 columns in keep"),
        (ff.StepwiseSelector(keep=["mass"]), "'mass'"),
        (ff.BestSubsetSelector(4), "allows only 3"),
        (ff.BestSubsetSelector(2, feature_groups=[0, 1]), "2 labels, but X has 5"),
        (ff.BestSubsetSelector(3, feature_groups=list("aabbb")), "only 2 groups"),
        (ff.ContributionSelector(ff.LDA(), 6), "only 5 feature"),
    ],
)
def test_impossible_requests_are_explained(selector, message):
    X, y = blobs(2, [20, 20], 3)
    with pytest.raises(ValueError, match=message):
        selector.fit(np.c_[X, X[:, 0], np.ones(40)], y)
