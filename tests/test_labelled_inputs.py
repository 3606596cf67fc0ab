"""Column names, row indexes, labelled parameters and groups, through every call that takes them."""

import datetime as dt
import warnings

import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import xarray as xr
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.base import clone
from sklearn.compose import ColumnTransformer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GroupKFold, StratifiedKFold
from sklearn.pipeline import make_pipeline

import fastfisher as ff

from .recipes import blobs

X, Y = blobs(0, [30, 30], 3)
WORDS = np.array(["ill", "well"])[Y]
NAMES = {
    "numbers": [400, 450, 500],
    "reordered numbers": [2, 0, 1],
    "floats and NaN": [0.5, np.nan, 2.5],
    "tuples": pd.MultiIndex.from_tuples([("Pz", 4), ("Pz", 8), ("Cz", 4)]),
    "times": pd.date_range("2020-03-28", periods=3, tz="Europe/Paris"),
    "periods": pd.period_range("2020-01", periods=3, freq="M"),
    "durations": pd.to_timedelta([1, 2, 3], unit="ms"),
    "intervals": pd.interval_range(0, 3),
    "mixed": ["age", 7, dt.date(2020, 1, 1)],
}
each_naming = pytest.mark.parametrize("names", NAMES.values(), ids=NAMES)


def stored(model, folder):
    ff.save(model, folder / "model.ffm")
    return ff.load(folder / "model.ffm")


@each_naming
def test_names_of_any_type_are_checked_by_every_call(names, tmp_path):
    frame = pd.DataFrame(X, columns=names)
    lda = stored(ff.LDA().fit(frame, Y), tmp_path)
    svm = stored(ff.LinearSVM().fit(frame, Y), tmp_path)
    selector = stored(ff.StepwiseSelector(2).fit(frame, Y), tmp_path)
    stats = stored(ff.class_stats(frame, Y), tmp_path)

    assert not hasattr(lda, "feature_names_in_")
    assert_array_equal(lda.predict(frame), lda.predict(X))
    for call in (
        lda.predict,
        svm.predict,
        selector.transform,
        lambda table: lda.partial_fit(table, Y),
        lambda table: stats + ff.class_stats(table, Y),
        lambda table: ff.patterns(svm, table),
        lambda table: ff.contributions(lda, table, Y),
    ):
        call(frame)
        with pytest.raises(ValueError, match="same order"):
            call(frame.iloc[:, ::-1])


@each_naming
def test_names_of_any_type_are_kept_and_printed(names):
    frame = pd.DataFrame(X, columns=names)
    name = frame.columns.tolist()[2]
    keep = [2] if name == 1 else [name]  # A number that is also a place would be read as one.

    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "keep takes")
        selector = ff.StepwiseSelector(1, keep=keep).fit(frame, Y)

    assert selector.get_feature_names_out().tolist() == [str(name)]
    assert_array_equal(selector.transform(frame), X[:, 2:])
    assert list(selector.set_output(transform="pandas").transform(frame)) == [str(name)]
    assert str(name) in str(ff.LDA().fit(frame, Y).summary())


def test_a_study_matches_and_prints_names_that_are_not_text():
    frame = pd.DataFrame(X, columns=NAMES["tuples"])
    assert "('Pz', " in str(ff.study(frame, Y, frame[:2], cv=3))
    straight, turned = (ff.study(frame, Y, new, cv=3) for new in (frame, frame.iloc[:, ::-1]))
    assert str(straight) == str(turned)


def test_default_numbers_and_a_reordering_of_them_refuse_each_other():
    default = pd.DataFrame(X)
    for first, second in ((default, default[[2, 0, 1]]), (default[[2, 0, 1]], default)):
        model = ff.LDA().fit(first, Y)
        for table in (second, dd.from_pandas(second, npartitions=2)):
            with pytest.raises(ValueError, match="same order"):
                model.predict(table)
        with pytest.raises(ValueError, match="same order"):
            ff.class_stats(first, Y) + ff.class_stats(second, Y)


def test_a_number_in_keep_that_is_both_a_place_and_a_name_draws_a_warning():
    with pytest.warns(UserWarning, match="as a place"):
        selector = ff.StepwiseSelector(1, keep=[1]).fit(pd.DataFrame(X, columns=[1, 2, 3]), Y)
    assert selector.support_.tolist() == [False, True, False]


def test_a_column_transformer_can_name_the_outputs_of_numbered_columns():
    steps = [("lda", ff.LDA(), slice(None)), ("few", ff.StepwiseSelector(3), slice(None))]
    both = ColumnTransformer(steps).fit(pd.DataFrame(X, columns=NAMES["numbers"]), Y)
    assert both.get_feature_names_out().tolist() == ["lda__lda0", "few__x0", "few__x1", "few__x2"]


@pytest.mark.parametrize(
    "table",
    [
        pa.table({"a": X[:, 0], "b": X[:, 1], "c": X[:, 2]}),
        pa.record_batch({"a": X[:, 0], "b": X[:, 1], "c": X[:, 2]}),
        pa.table({"a": X[:, 0], "b": X[:, 1:].tolist()}),
        pl.DataFrame({"a": X[:, 0], "b": X[:, 1:]}),
        pl.DataFrame({"a": X[:, 0], "b": X[:, 1], "c": X[:, 2:]}),
        pl.DataFrame({"a": X[:, 0], "b": X[:, 1:].tolist()}),
        pd.DataFrame({"a": X[:, 0], "b": list(X[:, 1:])}),
    ],
)
def test_arrow_tables_and_columns_of_arrays_work_throughout(table):
    selector = ff.BestSubsetSelector(2).fit(table, Y)
    pipeline = make_pipeline(ff.StepwiseSelector(2), LogisticRegression())

    assert " ".join(selector.feature_names_in_) in ("a b c", "a b[0] b[1]", "a b c[0]")
    assert_array_equal(selector.transform(table), ff.BestSubsetSelector(2).fit_transform(X, Y))
    for model in (ff.LDA(), pipeline):
        found, expected = ff.evaluate(model, table, Y), ff.evaluate(model, X, Y)
        assert_allclose(found.probabilities, expected.probabilities)


@pytest.mark.parametrize("n", [60, 6000])  # Small frames are copied, large ones stay sparse.
def test_sparse_columns_mean_what_their_fill_values_say(n):
    rng, y = np.random.default_rng(1), np.arange(n) % 2
    values = rng.standard_normal((n, 100)) * (rng.random((n, 100)) < 0.1)
    values[:, 0], values[:, 1], values[:, 2] = values[:, 0] + 3, values[:, 1] > 0, y
    kinds = [
        pd.SparseDtype(float, 3.0),
        pd.SparseDtype(bool),
        int,
        *[pd.SparseDtype(float, 0)] * 97,
    ]
    frame = pd.DataFrame(values).astype(dict(enumerate(kinds)))

    stats = ff.class_stats(frame, y)

    assert_allclose(stats.means, [values[::2].mean(axis=0), values[1::2].mean(axis=0)], atol=1e-12)
    selector = ff.StepwiseSelector(2, keep=[0, 1]).fit_stats(stats)
    assert_array_equal(selector.transform(frame).to_numpy(float), values[:, :2])
    frame[5] = pd.arrays.SparseArray(np.where(y, np.nan, 1.0))
    with pytest.raises(ValueError, match="NaN"):
        ff.class_stats(frame, y)


def test_feature_groups_are_read_by_name(tmp_path):
    frame, groups = pd.DataFrame(X, columns=list("abc")), pd.Series({"c": 1, "a": 2, "b": 1})
    expected = ff.BestSubsetSelector(1, [2, 1, 1]).fit(frame, Y).support_
    selector = stored(ff.BestSubsetSelector(1, groups), tmp_path)
    assert_array_equal(selector.fit(frame, Y).support_, expected)


def test_labelled_parameters_survive_storage(tmp_path):
    costs = pd.DataFrame([[30, 0], [0, 1]], ["well", "ill"], ["ill", "well"])
    priors = pd.Series({"well": 0.9, "ill": 0.1}, dtype=object)
    expected = ff.LDA(priors=[0.1, 0.9], costs=[[0, 1], [30, 0]]).fit(X, WORDS).decision_function(X)

    for given in ((priors, costs), (xr.DataArray(priors), xr.DataArray(costs))):
        model = stored(ff.LDA(priors=given[0], costs=given[1]).fit(X, WORDS), tmp_path)
        assert_allclose(model.decision_function(X), expected)
        assert_allclose(clone(model).fit(X, WORDS).decision_function(X), expected)


def test_a_cost_frame_is_read_by_place_only_where_that_is_clear():
    expected = ff.LDA(costs=[[0, 1], [9, 0]]).fit(X, WORDS).decision_function(X)
    for costs in (pd.DataFrame([[0, 1], [9, 0]]), pl.DataFrame({"ill": [0, 9], "well": [1, 0]})):
        assert_allclose(ff.LDA(costs=costs).fit(X, WORDS).decision_function(X), expected)
    for costs, message in [
        (pd.DataFrame({"well": [0, 9], "ill": [1, 0]}), "only one axis"),
        (pd.DataFrame([[0, 1], [9, 0]], ["ill", "fit"], ["ill", "well"]), "must be the classes"),
    ]:
        with pytest.raises(ValueError, match=message):
            ff.LDA(costs=costs).fit(X, WORDS)


PAIRING_CALLS = {
    "fit": lambda X, y: ff.LinearSVM().fit(X, y),
    "partial_fit": lambda X, y: ff.LDA().fit(X, Y).partial_fit(X, y),
    "weights": lambda X, y: ff.LDA().fit(X, Y, y + 1),
    "weights against y": lambda X, y: ff.LDA().fit(X.values, pd.Series(Y, X.index), y + 1),
    "score": lambda X, y: ff.LDA().fit(X, Y).score(X, y),
    "search": lambda X, y: ff.LDACV().fit(X, y),
    "selector": lambda X, y: ff.StepwiseSelector(1).fit(X, y),
    "manova": ff.manova,
    "xarray": lambda X, y: ff.class_stats(xr.DataArray(X), xr.DataArray(y)),
    "compare": lambda X, y: ff.compare({"LDA": ff.LDA()}, X, y),
    "groups": lambda X, y: ff.evaluate(ff.LDA(), X, Y, 3, groups=y.index.to_series() % 6),
    "plot": lambda X, y: ff.plot.scores(ff.LDA().fit(X, Y), X, y),
}


@pytest.mark.parametrize("call", PAIRING_CALLS.values(), ids=PAIRING_CALLS)
def test_one_index_in_two_orders_is_never_paired_silently(call):
    index = np.random.default_rng(2).permutation(60)
    frame = pd.DataFrame(X, 100 + index)
    with pytest.raises(ValueError, match="index"):
        call(frame, pd.Series(Y, frame.index).sort_index())
    with pytest.warns(UserWarning, match="index"):
        call(pd.DataFrame(X, index), pd.Series(Y))
    with warnings.catch_warnings():
        warnings.filterwarnings("error", ".*index")
        call(frame, pd.Series(Y, frame.index.astype("Int64")))
        call(frame, pd.Series(Y))


@pytest.mark.parametrize("start", [0, 100])
@pytest.mark.parametrize("partitions", [None, 3, 4])
def test_dask_indexes_must_agree(start, partitions):
    index = start + np.random.default_rng(3).permutation(60)
    lazy, labels = dd.from_pandas(pd.DataFrame(X, index), npartitions=3), pd.Series(Y, index)
    model = ff.LDA().fit(X, Y)

    def given(column):
        return dd.from_pandas(column, npartitions=partitions, sort=False) if partitions else column

    in_order = given(labels.sort_index())
    assert_allclose(ff.class_stats(lazy, in_order).means, model.means_)
    assert model.score(lazy, in_order) == model.score(X, Y)
    for call in (ff.class_stats, model.score):
        with pytest.raises(ValueError, match="index"):
            call(lazy, given(labels))
        with pytest.raises(ValueError, match="index"):
            call(lazy, in_order, given(labels + 1))


def test_dask_partitions_that_each_count_from_zero_are_paired_by_place():
    lazy = dd.from_pandas(pd.DataFrame(X), npartitions=3).reset_index(drop=True)
    for labels in (pd.Series(WORDS), pd.Series(WORDS, 100 + np.arange(60))):
        assert_allclose(ff.class_stats(lazy, labels).means, ff.class_stats(X, Y).means)


def test_an_xarray_of_dask_chunks_stays_lazy():
    table, labels = xr.DataArray(X).chunk(25), xr.DataArray(Y).chunk(25)
    found = ff.LDA().fit(table, labels).predict_proba(table).compute()
    assert_allclose(found, ff.LDA().fit(X, Y).predict_proba(X))


def test_intervals_are_labels_throughout(tmp_path):
    bands = pd.cut(pd.Series(Y), [-0.5, 0.5, 1.5])
    model = stored(ff.LDA(priors=bands.value_counts()).fit(X, bands), tmp_path)

    assert model.classes_.tolist() == bands.cat.categories.tolist()
    assert model.score(X, bands, 1 + Y) == ff.LDA().fit(X, Y).score(X, Y, 1 + Y)
    for model in (ff.LDA(), ff.LinearSVM(), LogisticRegression()):
        found, expected = (ff.evaluate(model, X, y, StratifiedKFold(3)) for y in (bands, Y))
        assert_array_equal(found.predictions, bands.cat.categories[expected.predictions])
        assert "(0.5, 1.5]" in str(found)
    with pytest.raises(ValueError, match="mix numbers and intervals"):
        ff.LDA().partial_fit(X, bands).partial_fit(X, Y)


def test_score_is_the_weighted_share_that_is_right():
    model, weights = ff.LDA().fit(X[::7], WORDS[::7]), np.arange(60.0)
    right = model.predict(X) == WORDS
    assert model.score(sparse.csr_array(X), list(WORDS)) == right.mean()
    assert model.score(X, WORDS, weights) == pytest.approx(weights @ right / weights.sum())
    with pytest.raises(ValueError, match="mix text and numbers"):
        model.score(X, Y)


CODES = np.arange(60) % 4
DAYS = [dt.date(2020, 1, 1 + code) for code in CODES]
GROUPS = {
    "dates": DAYS,
    "datetime64": np.array(DAYS, "M8[D]"),
    "zoned": pd.Series(pd.to_datetime(DAYS).tz_localize("UTC")),
    "polars dates": pl.Series(DAYS),
    "tuples": [divmod(code, 2) for code in CODES],
    "lists": [[code, "a"] for code in CODES],
    "multi-index": pd.MultiIndex.from_arrays(divmod(CODES, 2)),
    "frame": pd.DataFrame({"subject": np.array(["a", "b"])[CODES // 2], "run": CODES % 2}),
    "struct": pl.DataFrame({"a": CODES // 2, "b": CODES % 2}).to_struct(),
    "mixed": [[1, "1", (1,), 2.5][code] for code in CODES],
}


@pytest.mark.parametrize("groups", GROUPS.values(), ids=GROUPS)
@pytest.mark.parametrize("cv", ["loo", GroupKFold(2)], ids=["loo", "splitter"])
def test_groups_may_be_any_values_that_can_be_equal(groups, cv):
    found, expected = (ff.evaluate(ff.LDA(), X, Y, cv, given) for given in (groups, CODES))
    assert_array_equal(found.probabilities, expected.probabilities)


@pytest.mark.parametrize("convert", [list, pd.to_datetime, pl.Series, pd.Series])
def test_a_missing_group_is_named(convert):
    with pytest.raises(ValueError, match=r"groups has a missing.*row 59"):
        ff.evaluate(ff.LDA(), X, Y, "loo", convert([*DAYS[:-1], None]))


def test_edits_to_names_and_to_a_selector_s_arrays_change_nothing():
    frame = pd.DataFrame(X, columns=list("abc"))
    stats = ff.class_stats(frame, Y)
    stepwise = ff.StepwiseSelector(2).fit_stats(stats)
    by_share = ff.ContributionSelector(ff.LDA(), 2).fit(frame, Y)
    names, values = stepwise.get_feature_names_out().tolist(), stepwise.transform(frame)

    for array in (stepwise.support_, stepwise.feature_names_in_, by_share.contributions_):
        with pytest.raises(ValueError, match="read-only"):
            array[0] = 0
    stepwise.get_support()[:] = False
    stepwise.get_feature_names_out()[:] = stepwise.steps_.feature_names[:] = "z"

    assert stepwise.get_feature_names_out().tolist() == names
    assert_array_equal(stepwise.transform(frame), values)
