"""The logistic estimators: the optimum, maximum likelihood, its summary, and separation."""

import pickle
import warnings

import dask.array as da
import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.optimize import linprog
from scipy.special import expit, softmax
from sklearn.exceptions import ConvergenceWarning
from sklearn.model_selection import GridSearchCV, KFold

import fastfisher as ff
from fastfisher.linear.logistic import fit as fitting

from .recipes import seeds

pytestmark = pytest.mark.filterwarnings("error::sklearn.exceptions.ConvergenceWarning")


def draw(seed, n=300, d=4, n_classes=2):
    """Rows whose labels follow a logistic model, with much overlap."""
    rng = np.random.default_rng(seed)
    X = rng.standard_normal((n, d))
    scores = X @ rng.standard_normal((d, n_classes)) / np.sqrt(2 * d)
    return X, (scores + rng.gumbel(size=scores.shape)).argmax(axis=1)


def likeliest(X, y, weights=None, **options):
    return ff.LogisticRegression(np.inf, **options).fit(X, y, weights)


def with_ones(X):
    return np.c_[np.ones(len(X)), X]


@given(
    seeds,
    st.sampled_from([(8, 1), (40, 7), (40, 8), (20, 22), (20, 23), (32, 300), (700, 16)]),
    st.sampled_from([1e-4, 1.0, 1e4]),
    st.booleans(),
    st.sampled_from([0.0, 1.0]),
)
def test_a_small_fit_has_no_gradient_left(seed, shape, C, intercept, offset):
    X, y = draw(seed, *shape)
    X, y[:2] = np.c_[X, X[:, 0], np.ones(len(X))] + offset, [0, 1]
    weights = np.random.default_rng(seed).uniform(0.1, 2, len(y))
    with pytest.MonkeyPatch.context() as patch:
        patch.delattr(fitting, "solve")
        model = ff.LogisticRegression(C, intercept).fit(X, y, weights)
    w, signs = model.coef_[0], 2 * y - 1
    margins = signs * (X @ w + model.intercept_)
    residuals = C * weights * signs * expit(-margins)
    size = np.abs(residuals).sum()
    assert_allclose(residuals @ X, w, rtol=0, atol=1e-10 * size)
    assert abs(residuals.sum() if intercept else model.intercept_[0]) <= 1e-10 * size
    assert_allclose(model.objective_, w @ w / 2 + C * weights @ np.logaddexp(0, -margins), 1e-10)


def test_wide_rows_may_repeat_start_warm_and_have_a_column_of_times():
    X, y = draw(13, 30, 100)
    X[5:10] = X[0]
    model = ff.LogisticRegression(tol=1e-12, warm_start=True)
    cold = model.fit(X, y).n_iter_[0]
    assert model.fit(X, y).n_iter_[0] == 1 < cold
    X[:, 0] = 1.7e12 + 1e10 * X[:, 0]
    w = model.set_params(tol=1e-9, warm_start=False).fit(X, y).coef_[0]
    assert_allclose((y - model.predict_proba(X)[:, 1]) @ X[:, 1:], w[1:], atol=1e-4)


@pytest.mark.parametrize("n_classes", [2, 3])
@pytest.mark.parametrize("options", [{}, {"standardize": True}, {"class_weight": "balanced"}])
def test_every_kind_of_input_gives_one_fit(n_classes, options):
    X, y = draw(0, n_classes=n_classes)
    X = X * [1, 10, 0.1, 1] + 3
    for C in (0.3, np.inf):
        model = ff.LogisticRegression(C, tol=1e-10, **options)
        expected = model.fit(X, y).predict_proba(X)
        assert_allclose(np.exp(model.predict_log_proba(X)), expected)
        lazy = da.from_array(X, (70, -1)), da.from_array(y, 70)
        for given_as in [(sparse.csr_array(X), y), lazy]:
            assert_allclose(model.fit(*given_as).predict_proba(X), expected, atol=1e-4)


@given(seeds, st.booleans(), st.booleans(), st.booleans(), st.sampled_from([300, 60_000]))
def test_the_summary_is_statsmodels(seed, intercept, standardize, is_weighted, n):
    X, y = draw(seed, n)
    X = X * [1, 30, 0.01, 1] + [0, 50, 0, 2]
    weights = np.random.default_rng(seed).integers(0, 4, n) if is_weighted else None
    model = likeliest(X, y, weights, fit_intercept=intercept, standardize=standardize)
    found = model.summary(0.1)
    if is_weighted:
        X, y = X.repeat(weights, axis=0), y.repeat(weights)
    expected = sm.Logit(y, with_ones(X) if intercept else X).fit(disp=0, tol=1e-12)
    part = slice(0 if intercept else 1, None)
    assert_allclose(found.coefficients[part], expected.params, 1e-7)
    assert_allclose(found.standard_errors[part], expected.bse, 1e-7)
    assert_allclose(found.z[part], expected.tvalues, 1e-7)
    assert_allclose(found.p_values[part], expected.pvalues, 1e-7, 1e-300)
    assert_allclose(found.intervals[part], expected.conf_int(0.1), 1e-7)
    assert_allclose(found.odds_ratios[part], np.exp(expected.params), 1e-7)
    share = y.mean() if intercept else 0.5
    null = -2 * np.log(np.where(y, share, 1 - share)).sum()
    assert_allclose([found.deviance, found.aic], [-2 * expected.llf, expected.aic], 1e-10)
    assert_allclose(found.null_deviance, null, 1e-10)
    assert np.isnan(found.coefficients[0]) != intercept


def test_intervals_cover_and_p_values_are_uniform_under_the_null():
    rng, truth, runs = np.random.default_rng(0), np.array([-0.5, 0.8, 0.0]), 1000
    covered, p_values = [], []
    for _ in range(runs):
        X = rng.standard_normal((400, 2)) @ [[1, 0.5], [0, 1]] + 1
        found = likeliest(X, rng.random(400) < expit(with_ones(X) @ truth)).summary(0.1)
        covered.append((found.intervals[:, 0] < truth) & (truth < found.intervals[:, 1]))
        p_values.append(found.p_values[2])
    assert_allclose(np.mean(covered, axis=0), 0.9, atol=3.5 * np.sqrt(0.09 / runs))
    assert np.abs(np.sort(p_values) - np.arange(runs) / runs).max() < 1.95 / np.sqrt(runs)


@given(seeds, st.integers(3, 5))
def test_the_multinomial_maximum_is_statsmodels(seed, n_classes):
    X, y = draw(seed, 500, 3, n_classes)
    model, expected = likeliest(X, y), sm.MNLogit(y, with_ones(X)).fit(disp=0, tol=1e-12)
    found = np.c_[model.intercept_, model.coef_]
    assert_allclose(found[1:] - found[0], expected.params.T, 1e-9, 1e-12)
    assert_allclose(found.sum(axis=0), 0, atol=1e-12)
    assert_allclose(model.objective_, -expected.llf, 1e-12)


@pytest.mark.parametrize("rare", [0, 1, 2])
def test_a_class_of_hardly_any_weight_is_fitted_in_any_place(rare):
    X, y = draw(14, n_classes=3)
    weights = np.where(y == rare, 1e-15, 1.0)
    residuals = likeliest(X, y, weights).predict_proba(X) - np.eye(3)[y]
    gradients = (residuals.T * weights) @ with_ones(X)
    assert_allclose(gradients / np.bincount(y, weights)[:, None], 0, atol=1e-12)


@pytest.mark.parametrize("convert", [np.asarray, sparse.csr_array])
def test_later_collinear_columns_are_dropped(convert):
    X, y = draw(1)
    start = 1.7e12 + 1e10 * X[:, 0]
    length, money, tiny = 1e7 * (5 + X[:, 1]), 1e5 * np.exp(X[:, 2]), 1e-13 * X[:, 3]
    level = np.arange(300) % 3
    dummies = level[:, None] == np.arange(3)
    table = np.c_[np.full(300, 0.1), start, start + length, length, money, money, tiny, dummies]
    found = likeliest(convert(table), y)
    kept = np.array([0, 1, 1, 0, 1, 0, 1, 1, 1, 0], bool)
    summary = found.summary()
    assert_array_equal(np.isnan(summary.standard_errors), np.r_[False, ~kept])
    assert_array_equal(found.coef_[0] != 0, kept)
    plain = np.c_[X[:, :2], np.exp(X[:, 2]), X[:, 3], dummies[:, :2]]
    expected = sm.Logit(y, with_ones(plain)).fit(disp=0, tol=1e-12)
    assert_allclose(found.predict_proba(table)[:, 1], expected.predict(), 1e-7)
    assert_allclose(summary.z[1:][kept][1:], expected.tvalues[2:], 1e-7)
    assert_allclose(summary.aic, expected.aic)
    assert "combination of earlier ones" in repr(summary)


@pytest.mark.parametrize("far", [1e3, 1e6, 1e9])
def test_a_far_row_on_its_own_side_changes_nothing(far):
    X, y = draw(2)
    expected = likeliest(X, y).summary()
    row = far * np.sign(expected.coefficients[1:]) * [1, 0, 0, 0]
    found = likeliest(np.vstack([X, row]), np.r_[y, 1]).summary()
    assert_allclose(found.coefficients, expected.coefficients, 1e-6)
    assert_allclose(found.standard_errors, expected.standard_errors, 1e-6)


@pytest.mark.parametrize("overlap", [1e-2, 1e-5, 1e-8])
def test_the_least_overlap_has_a_maximum(overlap):
    x = np.r_[np.linspace(-1, -0.1, 20), overlap, -overlap, np.linspace(0.1, 1, 20)]
    y = np.arange(42) > 20
    model = likeliest(x[:, None], y)
    slope, signs = model.coef_[0, 0], 2 * y - 1
    terms = signs * x * expit(-signs * x * slope)
    assert abs(terms.sum()) < 1e-6 * np.abs(terms).sum()


def leads_under(direction, X, y):
    """Each row's own score less each class's, as a share of the size of the terms."""
    planes = np.vstack([0 * direction, direction]) if direction.ndim == 1 else direction
    scores = with_ones(X) @ planes.T
    size = (np.abs(with_ones(X)) @ np.abs(planes.T)).max()
    return (scores[np.arange(len(y)), y][:, None] - scores) / size


def is_separated(X, y):
    """By a linear programme: the largest sum of leads, each of them in [0, 1]."""
    unit = np.eye(y.max() + 1)
    A = np.array([np.kron(unit[c] - e, x) for x, c in zip(X, y, strict=True) for e in unit])
    limits = np.r_[np.zeros(len(A)), np.ones(len(A))]
    return -linprog(-A.sum(axis=0), np.vstack([-A, A]), limits, bounds=(None, None)).fun > 0.5


@pytest.mark.parametrize("n_classes", [2, 3])
@pytest.mark.parametrize("kind", ["real", "levels", "raw units"])
def test_separation_is_found_just_where_a_linear_programme_finds_it(n_classes, kind):
    verdicts = []
    for seed in range(40):
        X, y = draw(seed, 8 + seed, 4, n_classes)
        y[:n_classes] = np.arange(n_classes)
        X = X if kind == "real" else np.c_[X[:, :2] > 1, X[:, 2:].round()]
        table = X * [1, 2.0**-40, 1e10, 100] + [0, 0, 1.7e12, 5] if kind == "raw units" else X
        try:
            model = likeliest(table, y)
        except ff.SeparationError as error:
            leads = leads_under(error.direction, table, y)
            verdict, is_proven = True, leads.min() > -1e-12 and leads.max() > 1e-6
        else:
            residuals = model.predict_proba(table) - np.eye(n_classes)[y]
            verdict, is_proven = False, np.abs(residuals.T @ with_ones(X)).max() < 1e-9
        assert is_proven, seed
        assert verdict == is_separated(with_ones(X), y), seed
        verdicts.append(verdict)
    assert 0 < sum(verdicts) < len(verdicts)


@pytest.mark.parametrize("n", [200, 50_000])
def test_a_rare_value_that_separates_is_named(n):
    X, y = draw(3, n)
    frame = pd.DataFrame(X, columns=list("abcd")).assign(rare=0.0)
    frame.loc[np.flatnonzero(y == 0)[:2], "rare"] = 1.0
    model = ff.LogisticRegression().fit(frame, y)
    before = model.coef_.copy()
    with pytest.raises(ff.SeparationError, match="in column 'rare' separates some rows") as caught:
        model.set_params(C=np.inf).fit(frame, y)
    direction = pickle.loads(pickle.dumps(caught.value)).direction
    assert_allclose(direction, [0, 0, 0, 0, 0, -1], atol=1e-12)
    assert_array_equal(model.coef_, before)
    with pytest.raises(ff.SeparationError, match="in column 4"):
        model.fit(da.from_array(frame.to_numpy(), (n // 3, -1)), da.from_array(y, n // 3))


@pytest.mark.parametrize("table", ["wdbc", "wide", "no intercept", "weightless"])
def test_whole_separation_is_strict(table):
    X, y = draw(4, 30, 200 if table == "wide" else 3)
    weights = np.ones(30)
    if table == "wdbc":
        data = ff.datasets.load_wdbc()
        X, y, weights = data.X, np.unique(data.y, return_inverse=True)[1], np.ones(len(data.y))
    elif table != "wide":
        weights = 1.0 * (y == (X[:, 0] > 0))
    with pytest.raises(ff.SeparationError, match="wholly") as caught:
        likeliest(X, y, weights, fit_intercept=table != "no intercept")
    direction = caught.value.direction
    assert ((2 * y - 1) * (with_ones(X) @ direction))[weights > 0].min() > 0
    assert (direction[0] == 0) == (table == "no intercept")


@pytest.mark.parametrize("C", [1.0, np.inf])
def test_classes_without_weight_are_never_answered(C):
    X, y = draw(5, n_classes=3)
    found = ff.LogisticRegression(C, tol=1e-12).fit(X, y, y != 0).predict_proba(X)
    assert_array_equal(found[:, 0], 0)
    # Two planes of ±w/2 have half the penalty of one of w.
    expected = ff.LogisticRegression(2 * C).fit(X[y != 0], y[y != 0]).predict_proba(X)
    assert_allclose(found[:, 1:], expected, atol=1e-5)
    for label in (0, 1):
        model = ff.LogisticRegression(C).fit(X, y % 2, y % 2 == label)
        assert_array_equal(model.predict_proba(X)[:, label], 1)


@pytest.mark.parametrize("C", [1.0, np.inf])
@pytest.mark.parametrize("n_classes", [2, 4])
def test_a_warm_start_saves_steps_and_a_bad_one_does_no_harm(C, n_classes):
    X, y = draw(6, n_classes=n_classes)
    model = ff.LogisticRegression(C, tol=1e-10, warm_start=True)
    cold, expected = model.fit(X + 5, y).n_iter_[0], model.predict_proba(X + 5)
    assert model.fit(X + 5, y).n_iter_[0] < cold
    for other in [(-1e-2 * X, y), (X[:, :2], y), (X, y, y > 0), (X, y + 1)]:
        found = model.fit(*other).fit(X + 5, y).predict_proba(X + 5)
        assert_allclose(found, expected, atol=1e-4)


def test_cautions_and_refusals():
    X, y = draw(7)
    for C in (1.0, np.inf):
        with pytest.warns(ConvergenceWarning, match="a larger max_iter"):
            model = ff.LogisticRegression(C, tol=1e-10, max_iter=1).fit(X, y)
    with pytest.raises(ValueError, match="did not reach"):
        model.summary()
    with pytest.warns(UserWarning, match="too small to matter"):
        model = ff.LogisticRegression(1.0).fit(1e-8 * X, y)
    with pytest.raises(ValueError, match=r"C=np\.inf"):
        model.summary()
    with pytest.raises(ValueError, match="two classes"):
        likeliest(*draw(7, n_classes=3)).summary()
    with pytest.raises(ValueError, match="nothing was estimated"):
        likeliest(0 * X, y, fit_intercept=False).summary()
    with pytest.raises(ValueError, match="alpha must"):
        likeliest(X, y).summary(1)
    with pytest.warns(UserWarning, match="class weights"):
        likeliest(X, y, class_weight="balanced").summary()
    assert "are rough" in repr(likeliest(X[:50], y[:50]).summary())
    for C in (0, -1.0, np.nan, "big"):
        with pytest.raises(ValueError, match="C must"):
            ff.LogisticRegression(C).fit(X, y)


def test_the_automatic_C_is_blind_to_tiny_units():
    X, y = draw(8)
    with warnings.catch_warnings(action="error"):
        found = [ff.LogisticRegression().fit(u * X, y).predict_proba(u * X) for u in (0.1, 1e-13)]
    assert_allclose(*found, 1e-10)


@pytest.mark.parametrize(("n_classes", "folds"), [(2, 4), (2, 60), (3, 4)])
def test_the_search_is_a_grid_search(n_classes, folds):
    X, y = draw(9, 900, 6, n_classes)
    Cs, cv = [1.0, 1e-3, np.inf, 0.03], KFold(folds)
    found = ff.LogisticRegressionCV(Cs, cv, tol=1e-12).fit(X, y)
    grid = GridSearchCV(ff.LogisticRegression(tol=1e-12), {"C": Cs}, cv=cv, scoring="neg_log_loss")
    expected = [grid.fit(X, y).cv_results_["mean_test_score"], grid.best_params_["C"]]
    assert_allclose(found.scores_.mean(axis=0), expected[0], 1e-5)
    assert expected[1] == found.C_
    assert_allclose(found.coef_, grid.best_estimator_.coef_)


@pytest.mark.parametrize("C", [1.0, np.inf])
def test_a_saved_model_is_whole(C, tmp_path):
    X, y = draw(10)
    X = np.c_[X, X[:, 0]]
    for model in (ff.LogisticRegression(C), ff.LogisticRegressionCV([C])):
        ff.save(model.fit(X, y), tmp_path / "model.ffm")
        loaded = ff.load(tmp_path / "model.ffm")
        assert_array_equal(loaded.predict_proba(X), model.predict_proba(X))
        np.testing.assert_equal(loaded._fit[1:], model._fit[1:])
    assert_array_equal(loaded.scores_, model.scores_)


def test_probabilities_are_the_softmax_of_the_planes():
    X, y = draw(11, n_classes=4)
    model = ff.LogisticRegression().fit(X, y)
    assert_allclose(model.predict_proba(X), softmax(X @ model.coef_.T + model.intercept_, axis=1))


def test_the_maximum_does_not_depend_on_threads():
    X, y = draw(12, 20_000, 40)
    with ff.threads(1):
        expected = likeliest(X, y).coef_
    assert_array_equal(likeliest(X, y).coef_, expected)


@pytest.mark.parametrize("search", [ff.LogisticRegressionCV, ff.LinearSVMCV])
@pytest.mark.parametrize(
    ("n_rare", "cv", "groups", "cause"),
    [
        (1, 5, None, "has only one row"),
        (4, 5, np.arange(40) // 4, "is in only one group"),
        (4, KFold(5), None, "has no row among them"),
        (4, [(np.arange(9, 40), np.arange(9))], None, "has no row among them"),
    ],
)
def test_a_search_names_the_class_that_a_fold_lacks(search, n_rare, cv, groups, cause):
    X = np.random.default_rng(0).normal(size=(40, 2))
    y = np.where(np.arange(40) < n_rare, "ill", "well")
    with pytest.raises(ValueError, match=f"class 'ill' {cause}"):
        search(cv=cv).fit(X, y, groups=groups)


@pytest.mark.parametrize(
    ("search", "noise", "error"),
    [(ff.LogisticRegressionCV, 0, ff.SeparationError), (ff.LinearSVMCV, 1, ff.NotSeparableError)],
)
def test_an_infinite_candidate_without_an_answer_loses(search, noise, error, tmp_path):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(40, 2))
    y = X[:, 0] + noise * rng.normal(size=40) > 0
    model, finite = search([10, np.inf, 1]).fit(X, y), search([10, 1]).fit(X, y)
    assert_array_equal(model.coef_, finite.coef_)
    assert_array_equal(model.scores_, np.insert(finite.scores_, 1, np.nan, axis=1))
    ff.save(model, tmp_path / "model.ffm")
    assert_array_equal(ff.load(tmp_path / "model.ffm").scores_, model.scores_)
    with pytest.raises(error):
        search([np.inf]).fit(X, y)
