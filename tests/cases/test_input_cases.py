"""Labelled, lazy and sparse input: the right value in each case."""

import tracemalloc
import warnings
from contextlib import suppress

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse, special

import fastfisher as ff


def sample(seed, n, d):
    y = np.arange(n) % 2
    return np.random.default_rng(seed).standard_normal((n, d)) + np.outer(y, range(1, d + 1)) / 2, y


def lda_chances(X, y, new):
    """Textbook LDA for labels 0 to K - 1, with the classes' shares as priors."""
    counts = np.bincount(y)
    means = np.array([X[y == k].mean(axis=0) for k in range(len(counts))])
    spread = (X - means[y]).T @ (X - means[y]) / (len(y) - len(counts))
    weights = np.linalg.solve(spread, means.T)
    scores = new @ weights - (means.T * weights).sum(axis=0) / 2 + np.log(counts)
    return special.softmax(scores, axis=1)


def peak_bytes(call):
    tracemalloc.start()
    try:
        call()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


# Names are read, and places are not trusted.


@pytest.mark.parametrize(
    "columns",
    [[400, 450, 500, 550], pd.MultiIndex.from_product([["Pz", "Cz"], ["theta", "beta"]])],
    ids=["numbers", "tuples"],
)
def test_reordered_columns_are_refused_whatever_their_names(columns):
    X, y = sample(0, 80, 4)
    frame = pd.DataFrame(X, columns=columns)
    model = ff.LDA().fit(frame, y)

    assert_allclose(model.predict_proba(frame), lda_chances(X, y, X), atol=1e-9)
    with pytest.raises(ValueError):
        model.predict(frame.iloc[:, ::-1])


def test_reordered_columns_of_an_arrow_table_are_refused():
    X, y = sample(1, 80, 3)
    table = pa.table(dict(zip("abc", X.T, strict=True)))
    model = ff.LDA().fit(table, y)

    assert_allclose(model.predict_proba(table), lda_chances(X, y, X), atol=1e-9)
    with pytest.raises(ValueError):
        model.predict(table.select(["c", "b", "a"]))


def test_default_column_numbers_are_no_names():
    X, y = sample(2, 80, 3)

    with warnings.catch_warnings():
        warnings.simplefilter("error")
        model = ff.LDA().fit(pd.DataFrame(X), y)
        assert_allclose(model.predict_proba(X), lda_chances(X, y, X), atol=1e-9)

    assert not hasattr(model, "feature_names_in_")


def test_cost_frame_is_read_by_label():
    X, y = sample(3, 200, 2)
    costs = pd.DataFrame([[0, 10], [1, 0]], ["sick", "healthy"], ["sick", "healthy"])
    chances = lda_chances(X, y, X)

    found = ff.LDA(costs=costs).fit(X, np.array(["healthy", "sick"])[y]).predict(X)

    assert_array_equal(found == "sick", 10 * chances[:, 1] > chances[:, 0])


def test_series_of_priors_and_of_class_weights_are_read_by_label():
    X, y = sample(4, 80, 2)
    series = pd.Series([0.9, 0.1], index=[1, 0])

    found = ff.LinearSVM(class_weight=series).fit(X, y)

    expected = ff.LinearSVM().fit(X, y, sample_weight=np.where(y == 1, 0.9, 0.1))
    assert_allclose(found.decision_function(X), expected.decision_function(X), atol=1e-6)
    assert_allclose(ff.LDA(priors=series).fit(X, y).priors_, [0.1, 0.9])


def test_labels_for_the_same_samples_in_another_order_are_an_error():
    X, y = sample(5, 60, 3)
    names = [f"sample {k}" for k in range(60)]
    frame, labels = pd.DataFrame(X, names, ["a", "b", "c"]), pd.Series(y, names)
    shuffled = labels.sample(frac=1, random_state=0)

    assert_allclose(ff.LDA().fit(frame, labels).predict_proba(frame), lda_chances(X, y, X))
    with pytest.raises(ValueError, match=r"(?i)index"):
        ff.LDA().fit(frame, shuffled)
    with pytest.raises(ValueError, match=r"(?i)index"):
        ff.evaluate(ff.LDA(), frame, shuffled)


def test_sorted_frame_with_labels_in_default_order_draws_a_warning():
    X, y = sample(6, 60, 3)
    frame = pd.DataFrame(X, columns=["a", "b", "c"]).sort_values("c")

    with pytest.warns(Warning, match=r"(?i)index"):
        ff.LDA().fit(frame, pd.Series(y))


def test_dask_frame_is_not_paired_by_place_with_pandas_labels():
    dd = pytest.importorskip("dask.dataframe")
    X, y = sample(7, 400, 3)
    index = 1000 + np.random.default_rng(8).permutation(400)
    lazy = dd.from_pandas(pd.DataFrame(X, index, ["a", "b", "c"]), npartitions=4)  # This sorts.

    with pytest.raises(ValueError, match="index"):
        ff.LDA().fit(lazy, pd.Series(y, index))
    model = ff.LDA().fit(lazy, pd.Series(y, index).sort_index())
    assert_allclose(model.means_, [X[y == 0].mean(axis=0), X[y == 1].mean(axis=0)])


# Input that must work.


class Labelled:
    """An array in memory that, like xarray's, answers Dask's protocol with no graph."""

    chunks = None

    def __init__(self, values):
        self.values = self.data = np.asarray(values)
        self.shape, self.ndim, self.dtype = self.data.shape, self.data.ndim, self.data.dtype

    def __array__(self, dtype=None, copy=None):
        return np.array(self.values, dtype=dtype)

    def __len__(self):
        return len(self.values)

    def __getitem__(self, where):
        return Labelled(self.values[where])

    def __dask_graph__(self):
        return None


@pytest.mark.parametrize("kind", ["xarray", "look-alike"])
def test_labelled_array_in_memory_is_not_taken_for_a_dask_collection(kind):
    wrap = pytest.importorskip("xarray").DataArray if kind == "xarray" else Labelled
    X, y = sample(12, 80, 4)

    found = ff.LDA().fit(wrap(X), wrap(y)).predict_proba(wrap(X))

    assert_allclose(found, lda_chances(X, y, X), atol=1e-9)


def test_polars_array_column_is_that_many_features():
    X, y = sample(13, 80, 4)
    frame = pl.DataFrame({"embedding": X})

    found = ff.LDA().fit(frame, y).predict_proba(frame)

    assert_allclose(found, lda_chances(X, y, X), atol=1e-9)


def test_lazy_polars_frame_is_refused_with_the_remedy():
    X, y = sample(14, 80, 3)

    with pytest.raises((TypeError, ValueError), match="collect"):
        ff.LDA().fit(pl.DataFrame(X, orient="row").lazy(), y)


def test_intervals_from_cut_are_labels():
    rng = np.random.default_rng(15)
    age = rng.uniform(1, 90, 150)
    X, bands = rng.normal(age[:, None] / 20, 1, (150, 3)), pd.cut(pd.Series(age), [0, 30, 60, 90])
    chances = lda_chances(X, bands.cat.codes.to_numpy(), X)

    model = ff.LDA().fit(X, bands)

    assert_allclose(model.predict_proba(X), chances, atol=1e-9)
    expected = bands.cat.categories[chances.argmax(axis=1)]
    assert [str(band) for band in model.predict(X)] == [str(band) for band in expected]
    assert model.score(X, bands) == pytest.approx(np.mean(expected == np.asarray(bands)))


def test_dates_serve_as_groups():
    (X, y), days = sample(16, 80, 3), np.arange(80) // 16
    dates = pd.Series(pd.to_datetime(days, unit="D"))
    expected = [lda_chances(X[days != k], y[days != k], X[days == k]) for k in range(5)]

    found = ff.evaluate(ff.LDA(), X, y, cv="loo", groups=dates)

    assert_allclose(found.probabilities, np.vstack(expected), atol=1e-9)


def test_sparse_pandas_frame_is_not_made_dense():
    rng, n, d = np.random.default_rng(18), 4000, 2500
    places = rng.integers(n, size=20000), rng.integers(d, size=20000)
    X, y = sparse.csr_array((rng.random(20000), places), shape=(n, d)), np.arange(n) % 2
    columns = {
        f"word {j}": pd.arrays.SparseArray(c, fill_value=0.0) for j, c in enumerate(X.T.toarray())
    }
    frame = pd.DataFrame(columns)

    def scores(table):
        return ff.LinearSVM(loss="squared_hinge", tol=1e-10).fit(table, y).decision_function(table)

    assert_allclose(scores(frame), scores(X), atol=5e-3)
    assert peak_bytes(lambda: scores(frame)) < peak_bytes(lambda: scores(X)) + 8 * n * d / 4


def test_editing_the_returned_scatter_leaves_the_statistics():
    X, y = sample(9, 100, 4)
    stats = ff.class_stats(X, y)

    with suppress(ValueError):  # Read-only is as good as a copy.
        scatter = stats.within_scatter
        scatter /= 98

    assert_allclose(ff.LDA().fit_stats(stats).predict_proba(X), lda_chances(X, y, X), atol=1e-9)


def test_set_params_after_partial_fit_waits_for_the_next_fit():
    X, y = sample(11, 100, 4)

    model = ff.LDA().partial_fit(X, y).set_params(priors=[0.99, 0.01])

    assert_allclose(model.predict_proba(X), lda_chances(X, y, X), atol=1e-9)
