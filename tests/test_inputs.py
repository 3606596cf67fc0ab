import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.base import clone

import fastfisher as ff

from .recipes import blobs

X, Y = blobs(0, [20, 25], 3)
NAMES = ["width", "depth", "mass"]
MODELS = [
    ff.LDA(),
    ff.QDA(),
    ff.FisherDiscriminant(),
    ff.MahalanobisClassifier(),
    ff.RegressionClassifier(),
    ff.LinearSVM(),
]
each_model = pytest.mark.parametrize("model", MODELS, ids=repr)


def with_cell(value, rows=X):
    changed = rows.astype(float if isinstance(value, float) else object)
    changed[7, 2] = value
    return changed


def read_only(rows):
    rows = rows.copy()
    rows.flags.writeable = False
    return rows


@pytest.mark.parametrize(
    "rows", [30, 90_000]
)  # Small frames are copied, large ones read by column.
@pytest.mark.parametrize(
    "convert",
    [
        lambda X: X.tolist(),
        lambda X: X.astype(object),
        lambda X: X.astype(np.longdouble),
        read_only,
        np.ma.masked_array,
        sparse.coo_matrix,
        sparse.csc_array,
        np.asfortranarray,
        lambda X: pd.DataFrame(X, columns=NAMES),
        lambda X: pd.DataFrame(X).astype({0: int, 1: "Float64", 2: bool}),
        lambda X: pl.DataFrame(X, schema=NAMES),
        lambda X: pl.DataFrame(X, schema=NAMES).cast({"width": pl.Int32, "mass": pl.Boolean}),
    ],
)
def test_every_kind_of_table_gives_the_same_model(convert, rows):
    values, y = blobs(1, [rows, rows], 3)
    values = np.c_[np.round(9 * values[:, :2]), values[:, 2] > 0]
    table = convert(values)
    for model, tolerance in ((ff.LDA(), 1e-9), (ff.LinearSVM(loss="squared_hinge"), 1e-3)):
        expected = model.fit(values, y).decision_function(values)
        assert_allclose(model.fit(table, y).decision_function(table), expected, atol=tolerance)


label_lists = st.one_of(
    *(
        st.lists(values, min_size=1, max_size=300)
        for values in (
            st.integers(-3, 300),
            st.integers(-(2**62), 2**62),
            st.booleans(),
            st.sampled_from([-1.0, 0.0, -0.0, 2.0, 1e9]),
            st.text("abé中", max_size=4),
        )
    )
)


@given(
    label_lists,
    st.sampled_from(
        [list, np.array, lambda y: np.array(y, dtype=object), pd.Series, pd.Categorical, pl.Series]
    ),
)
def test_labels_are_coded_as_numpy_would(labels, convert):
    classes, codes, counts = np.unique(labels, return_inverse=True, return_counts=True)
    stats = ff.class_stats(codes[:, None].astype(float), convert(labels))
    assert stats.classes.tolist() == classes.tolist()
    assert_array_equal(stats.counts, counts)
    assert_array_equal(stats.means[:, 0], np.arange(len(classes)))


def test_polars_categories_and_booleans():
    words = pl.Series(np.array(["oak", "elm"])[Y]).cast(pl.Enum(["oak", "fir", "elm"]))
    assert ff.LDA().fit(X > 0, words).classes_.tolist() == ["elm", "oak"]


def broken(indices):
    matrix = sparse.csr_matrix(X)
    matrix.indices[4] = indices
    return matrix


BAD_DATA = [
    (with_cell(np.nan), Y, None, "NaN.* at row 7, column 2"),
    (with_cell(-np.inf), Y, None, "infinity at row 7, column 2"),
    (sparse.csr_array(with_cell(np.nan)), Y, None, "NaN.* at row 7, column 2"),
    (np.ma.masked_invalid(with_cell(np.inf)), Y, None, "NaN.* at row 7, column 2"),
    (with_cell(None), Y, None, "NaN.* at row 7, column 2"),
    (with_cell("n/a"), Y, None, "row 7, column 2 holds the text 'n/a'"),
    (pd.DataFrame(with_cell(np.nan), columns=NAMES).astype("Float64"), Y, None, "row 7.*'mass'"),
    (pd.DataFrame(X, columns=NAMES).assign(id="p"), Y, None, "column 'id'.*text"),
    (pl.DataFrame(X, schema=NAMES).with_columns(id=pl.lit("p")), Y, None, "column 'id'.*text"),
    (pd.DataFrame(X, columns=NAMES).assign(day=pd.Timestamp(0)), Y, None, "column 'day'.*datetime"),
    (X * 1e170, Y, None, "too large or too small"),
    (X * 1e-170, Y, None, "too large or too small"),
    (broken(3), Y, None, "malformed.*row 1"),
    (broken(-1), Y, None, "malformed.*row 1"),
    (X[:, 0], Y, None, "Reshape"),
    (X[:0], Y[:0], None, "no rows"),
    (X, Y[1:], None, "45 rows and y 44"),
    (X, 0 * Y, None, "only one class"),
    (X, X[:, 0], None, "continuous"),
    (X, np.where(np.arange(45) == 9, np.nan, Y), None, "missing label.*row 9"),
    (X, pd.Series(["a", "b", None] * 15), None, "missing label.*row 2"),
    (X, pl.Series(["a", "b", None] * 15), None, "missing label.*row 2"),
    (X, ["a", 1, "b"] * 15, None, "mix text and numbers"),
    (X, Y, np.where(np.arange(45) == 4, -1, 1), "not negative.*row 4"),
    (X, Y, np.ones(3), "sample_weight has shape"),
    (X, Y, 0 * Y, "Every sample weight is zero"),
]


@each_model
def test_bad_data_are_explained_and_leave_the_model_as_it_was(model):
    model = clone(model).fit(X, Y)
    before = model.decision_function(X)
    for rows, labels, weights, message in BAD_DATA:
        with pytest.raises(ValueError, match=message):
            model.fit(rows, labels, weights)
        assert_array_equal(model.decision_function(X), before)


@each_model
def test_bad_rows_to_predict_are_explained(model):
    model = clone(model).fit(pd.DataFrame(X, columns=NAMES), Y)
    for rows, message in [
        (with_cell(np.nan), "row 7, column 2"),
        (sparse.csr_array(with_cell(np.inf)), "row 7, column 2"),
        (X[:, :2], "2 features.*expecting 3"),
        (pl.DataFrame(X, schema=NAMES[::-1]), "same order"),
        (pd.DataFrame(X, columns=["width", "depth", "weight"]), "- weight"),
    ]:
        with pytest.raises(ValueError, match=message):
            model.predict(rows)


def test_a_nan_in_a_column_without_weight_is_still_found():
    rows = np.c_[X[:, :2], np.zeros(45)]
    for model in (ff.LDA(), ff.QDA()):
        with pytest.raises(ValueError, match="row 7"):
            model.fit(rows, Y).predict(with_cell(np.nan, rows))


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (ff.LDA(priors=[-1, 2]), "not negative"),
        (ff.LDA(priors=[0, 0]), "priors must be positive"),
        (ff.LDA(priors=[1, 1, 1]), "each of the 2 classes"),
        (ff.LDA(priors={0: 1, 5: 1}), "unknown class 5"),
        (ff.LDA(priors={0: 1}), "no entry for the class 1"),
        (ff.LDA(shrinkage=1.5), "shrinkage"),
        (ff.LDA(shrinkage="lw"), "shrinkage"),
        (ff.LDA(n_components=2), "at most 1"),
        (ff.LDA(costs=np.ones((3, 3))), "costs must be 2 × 2"),
        (ff.QDA(pooling=np.nan), "pooling"),
        (ff.FisherDiscriminant("best"), "threshold"),
        (ff.RegressionClassifier((1, 1)), "targets"),
        (ff.LinearSVM(C=0), "C must"),
        (ff.LinearSVM(loss="log"), "loss"),
        (ff.LinearSVM(class_weight={7: 1}), "unknown class 7"),
        (ff.LinearSVM(class_weight={0: 0, 1: 0}), "weight is zero"),
    ],
)
def test_bad_parameters_are_named(model, message):
    with pytest.raises(ValueError, match=message):
        model.fit(X, Y)


def test_a_failed_batch_is_not_kept():
    model = ff.LDA().partial_fit(X, Y, [0, 1])
    for rows, labels, classes in [
        (with_cell(np.nan), Y, None),
        (X[:, :2], Y, None),
        (X, Y + 1, None),
    ]:
        with pytest.raises(ValueError, match=r"row 7|2 features|label 2"):
            model.partial_fit(rows, labels, classes)
    assert_allclose(model.coef_, ff.LDA().fit(X, Y).coef_)


@each_model
@pytest.mark.parametrize("scale", [1e-148, 1e148])
def test_values_near_the_ends_of_the_range(model, scale):
    model = clone(model).set_params(**{k: True for k in model.get_params() if k == "standardize"})
    expected = model.fit(X, Y).decision_function(X)
    assert_allclose(model.fit(X * scale, Y).decision_function(X * scale), expected, atol=1e-8)


def test_a_problem_too_large_for_memory_is_refused_at_once():
    huge = sparse.eye(2_000_000, format="csr")
    with pytest.raises(ValueError, match=r"GB of memory.*LinearSVM"):
        ff.LDA().fit(huge, np.arange(2_000_000) % 2)
