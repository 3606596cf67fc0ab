import pickle

import numpy as np
import pytest
from hypothesis import example, given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.exceptions import ConvergenceWarning
from sklearn.feature_selection import RFE

import fastfisher as ff

from .recipes import blobs, seeds, tables, weight_kinds, weights_for
from .reference import svm as plain

pytestmark = [
    pytest.mark.filterwarnings("ignore:.*(w = 0|too small to matter)"),
    pytest.mark.filterwarnings("error::sklearn.exceptions.ConvergenceWarning"),
]

losses = st.sampled_from(["hinge", "squared_hinge"])
solvers = st.sampled_from(["auto", "cd", "newton"])
pairs = tables((1, 40), (2, 2), (1, 8))
TWISTS = {
    "none": lambda X, y: (X, y),
    "raw": lambda X, y: (X * np.logspace(-2, 3, X.shape[1]) + 50, y),
    "repeated": lambda X, y: (np.tile(X, (3, 1)), np.tile(y, 3)),
    "contradictory": lambda X, y: (np.r_[X, X[:5]], np.r_[y, 1 - y[:5]]),
    "w = 0": lambda X, y: (np.r_[X, X], np.r_[y, 1 - y]),
    "grid": lambda X, y: (np.round(X), y),
    "separable": lambda X, y: (X + 8 * y[:, None], y),
    "wide": lambda X, y: (np.sin(np.outer(X[:, 0], np.arange(140))), y),
}


def assert_certified(model, X, y, weights=None, tol=1e-4):
    """Check the proof from the public attributes alone, and return the objective."""
    signs, caps = 2.0 * y - 1, model.C_ * (np.ones(len(y)) if weights is None else weights)
    signed = np.zeros(len(y))
    signed[model.support_] = model.dual_coef_[0]
    assert (signed * signs)[model.support_].min() > 0
    assert model.loss != "hinge" or (np.abs(signed) <= caps * (1 + 1e-12)).all()
    assert not model.fit_intercept or abs(signed.sum()) <= 1e-11 * np.abs(signed).sum()
    centred = X - X.mean(axis=0) if model.fit_intercept and not sparse.issparse(X) else X
    primal = plain.objective(model.coef_[0], model.intercept_[0], X, signs, caps, model.loss)
    assert primal - plain.dual_objective(signed, centred, signs, caps, model.loss) <= tol * primal
    assert_allclose(model.objective_, primal, rtol=1e-8)
    return primal


@given(
    pairs,
    st.sampled_from(list(TWISTS)),
    st.integers(-6, 9),
    losses,
    solvers,
    st.booleans(),
    weight_kinds,
    st.booleans(),
)
def test_small_problems_reach_clarabel_s_optimum(
    table, twist, decade, loss, solver, intercept, kind, is_sparse
):
    X, y = TWISTS[twist](*table)
    weights = weights_for(y, kind)
    weights = np.ones(len(y)) if weights is None else weights + (np.bincount(y, weights)[y] == 0)
    model = ff.LinearSVM(10.0**decade, loss, intercept, solver=solver)
    model.fit(sparse.csr_array(X) if is_sparse else X, y, weights)

    reached = assert_certified(model, X, y, weights, 1e-8 if decade < 5 else 1e-4)
    problem = X, 2.0 * y - 1, model.C * weights, loss
    assert reached <= plain.objective(*plain.solve(*problem, intercept), *problem) * (1 + 1e-7)


@given(pairs, st.sampled_from(list(TWISTS)), solvers, st.booleans())
@example(blobs(2301481, [10, 19], 5), "grid", "auto", True)  # Degenerate: Newton stops short.
def test_the_hard_margin_is_found_or_disproved(table, twist, solver, intercept):
    X, y = TWISTS[twist](*table)
    signs = 2.0 * y - 1
    try:
        model = ff.LinearSVM(np.inf, fit_intercept=intercept, solver=solver).fit(X, y)
    except ff.NotSeparableError as error:
        weights = pickle.loads(pickle.dumps(error)).weights
        assert weights.min() >= 0
        assert_allclose(np.bincount(y, weights) if intercept else weights.sum(), 1)
        assert_allclose((weights * signs) @ X, 0, atol=1e-9 * np.abs(X).max())
    else:
        signed, rows = model.dual_coef_[0], model.support_
        assert (signs * model.decision_function(X)).min() >= 1 - 1e-9
        bound = plain.dual_objective(signed, X[rows], signs[rows], None)
        assert_allclose([np.sum(model.coef_**2) / 2, 2 / model.margin_[0] ** 2], bound, rtol=1e-7)


@pytest.mark.parametrize("loss", ["hinge", "squared_hinge"])
@pytest.mark.parametrize("twist", ["none", "raw", "repeated", "w = 0", "grid", "separable"])
@pytest.mark.parametrize("C", [1e-3, 1, 1e4])
def test_samples_and_working_sets_are_certified(twist, C, loss):
    X, y = blobs(0, [24_000, 3000], 6)
    X[::900, 0] += 300
    X, y = TWISTS[twist](np.c_[X, np.arange(len(y)) % 5000 == 7], y)  # Outliers, and a rare column.
    assert_certified(ff.LinearSVM(C, loss).fit(X, y), X, y)


@pytest.mark.parametrize("seed", range(12))
def test_rare_classes_among_wild_outliers_are_certified(seed):
    rng = np.random.default_rng(seed)
    X, y = np.round(30 * rng.standard_t(1.5, (30_000, 5))), (np.arange(30_000) % 3000 == 0) * 1
    assert_certified(ff.LinearSVM().fit(X, y), X, y)


@pytest.mark.parametrize("seed", range(12))
def test_a_large_c_on_rare_unscaled_columns_is_certified(seed):
    rng = np.random.default_rng(seed)
    X = 1.0 * (rng.random((9000, 50)) < rng.random(50) ** 4)
    scores = X @ rng.standard_normal(50) + rng.standard_normal(9000)
    X, y = X * 10 ** rng.uniform(-3, 3, 50), (scores > np.quantile(scores, 0.99)) * 1
    assert_certified(ff.LinearSVM(1e6).fit(X, y), X, y)


def test_a_large_hard_margin_is_found_or_disproved():
    X, y = blobs(1, [15_000, 15_000], 4)
    y = (X[:, 0] + X[:, 1] > 0).astype(int)
    model = ff.LinearSVM(np.inf).fit(X, y)
    assert ((2 * y - 1) * model.decision_function(X)).min() >= 1 - 1e-9
    y[np.argmin(np.abs(X - [1, 0, 0, 0]).sum(axis=1))] ^= 1
    with pytest.raises(ff.NotSeparableError) as caught:
        ff.LinearSVM(np.inf).fit(X, y)
    assert_allclose((caught.value.weights * (2 * y - 1)) @ X, 0, atol=1e-9)


@pytest.mark.parametrize("loss", ["hinge", "squared_hinge"])
@pytest.mark.parametrize(
    ("solver", "n", "scale"),
    [("cd", 4000, 1), ("newton", 4000, 1), ("auto", 3500, 1e3), ("auto", 300, 1)],
)
def test_wide_sparse_problems_are_certified(solver, n, scale, loss):
    rng = np.random.default_rng(2)
    X = sparse.hstack(
        [sparse.random(n, 5000, 0.003, rng=rng), scale * rng.random((n, 1))], format="csr"
    )
    y = (X[:, :-1] @ rng.standard_normal(5000) + rng.standard_normal(n) > 0.5).astype(int)
    assert_certified(
        ff.LinearSVM(loss=loss, solver=solver).fit(X, y), X, y, tol=1e-4 if n > 300 else 1e-10
    )


@pytest.mark.parametrize("loss", ["hinge", "squared_hinge"])
def test_descent_is_not_held_up_by_near_copies_with_opposite_labels(loss):
    rng = np.random.default_rng(7)
    X, y = 30 * sparse.random(3200, 9000, 0.003, format="csr", rng=rng), rng.integers(2, size=3200)
    copies = X[:40] + 0.1 * sparse.random(40, 9000, 0.001, rng=rng)
    X, y = sparse.vstack([X, copies], format="csr"), np.r_[y, 1 - y[:40]]
    assert_certified(ff.LinearSVM(100, loss, solver="cd", max_iter=2000).fit(X, y), X, y)


@pytest.mark.parametrize("layout", [np.asfortranarray, np.float32, np.float16])
def test_large_input_is_read_in_place_in_any_layout(layout):
    X, y = blobs(3, [60_000, 50_000], 11)
    X = np.round(16 * X) / 16
    found, expected = (ff.LinearSVM(loss="squared_hinge").fit(Z, y) for Z in (layout(X), X))
    assert_allclose(found.coef_, expected.coef_, atol=1e-8)


@given(tables(classes=(3, 4)), losses)
def test_many_classes_are_each_against_the_rest(table, loss):
    X, y = table
    model = ff.LinearSVM(loss=loss, multi_class="ovr").fit(X, y)
    for k in np.unique(y):
        assert_allclose(
            model.decision_function(X)[:, k],
            ff.LinearSVM(loss=loss).fit(X, y == k).decision_function(X),
            atol=1e-7,
        )
    assert_allclose(model.dual_coef_ @ X[model.support_], model.coef_, atol=1e-5)
    absent = ff.LinearSVM(loss=loss, multi_class="ovr").fit(X, y, y != 1)
    assert (absent.decision_function(X)[:, 1] == np.finfo(float).min).all()


@given(tables(classes=(2, 2)), weight_kinds, st.booleans(), st.booleans())
def test_standardize_and_class_weights_equal_doing_it_by_hand(table, kind, intercept, is_sparse):
    X, y = TWISTS["raw"](*table)
    weights = weights_for(y, kind)
    w = np.ones(len(y)) if weights is None else weights
    mean = np.average(X, axis=0, weights=w)
    scaled = (X - intercept * mean) / np.sqrt(np.average((X - mean) ** 2, axis=0, weights=w))
    model = ff.LinearSVM(fit_intercept=intercept, class_weight="balanced", standardize=True)
    model.fit(sparse.csc_array(X) if is_sparse else X, y, weights)
    by_hand = ff.LinearSVM(1.0, fit_intercept=intercept).fit(
        scaled, y, w * (w.sum() / 2 / np.bincount(y, w))[y]
    )
    assert_allclose(model.decision_function(X), by_hand.decision_function(scaled), atol=1e-5)
    assert_allclose(model.objective_, by_hand.objective_, rtol=1e-9)


def test_a_zero_optimum_is_exactly_zero():
    X = blobs(8, [20, 20], 3)[0]
    model = ff.LinearSVM().fit(np.r_[X, X, X], np.repeat([0, 0, 1], 40))
    assert (model.coef_.tolist(), model.intercept_, model.margin_) == ([[0, 0, 0]], [-1], [np.inf])


@pytest.mark.parametrize("solver", ["auto", "cd"])
@pytest.mark.parametrize(("n", "d"), [(500, 4), (5000, 20), (40_000, 5)])
def test_a_zero_optimum_is_exact_and_draws_a_warning_at_any_size(n, d, solver):
    # The rare class's rows are among the common one's too, so no plane can gain by them.
    X = np.random.default_rng(9).standard_normal((n, d))
    X, y = np.r_[X, X[::20]], np.repeat([0, 1], [n, n // 20])
    with pytest.warns(UserWarning, match='w = 0.*class_weight="balanced"'):
        model = ff.LinearSVM(solver=solver).fit(X, y)
    assert not model.coef_.any()
    assert_allclose(assert_certified(model, X, y), 2 * y.sum())


@given(pairs, st.sampled_from([1e-2, 1e-6, 1e-13, 1e-60]), losses, weight_kinds, st.booleans())
def test_the_automatic_c_makes_small_units_alike(table, unit, loss, kind, is_sparse):
    X, y = table
    weights = weights_for(y, kind)
    weights = np.ones(len(y)) if weights is None else weights + (np.bincount(y, weights)[y] == 0)
    variance = np.average((X - np.average(X, 0, weights)) ** 2, 0, weights).sum()
    expected = ff.LinearSVM(1 / variance, loss).fit(X, y, weights)
    small = sparse.csr_array(unit * X) if is_sparse else unit * X
    model = ff.LinearSVM(loss=loss).fit(small, y, weights)
    assert_allclose(model.C_ * unit**2, 1 / variance)
    assert_allclose(model.decision_function(small), expected.decision_function(X), atol=1e-5)
    assert_allclose(model.objective_ * unit**2, expected.objective_)
    assert_allclose(2 / model.margin_, np.linalg.norm(model.coef_))
    assert_certified(model, unit * X, y, weights, 1e-8)


def test_class_weights_count_in_the_automatic_c_as_sample_weights_do():
    X, y = blobs(10, [40, 10], 3, apart=3)
    by_class = ff.LinearSVM(class_weight={1: 4}).fit(1e-6 * X, y)
    by_row = ff.LinearSVM().fit(1e-6 * X, y, 1 + 3 * y)
    assert_allclose(by_class.C_, by_row.C_)
    assert_allclose(by_class.coef_, by_row.coef_, rtol=1e-6)


@given(seeds, solvers)
def test_the_middle_of_a_range_of_intercepts_is_taken(seed, solver):
    X, y = blobs(seed, [10, 10], 2)
    scores = ff.LinearSVM(C=1e-4, solver=solver).fit(X, y).decision_function(X)
    assert_allclose(scores[y == 1].max() + scores[y == 0].min(), 0, atol=1e-9)


@given(tables(classes=(2, 3)), losses, st.integers(-3, 3), st.booleans())
def test_a_warm_start_changes_no_answer(table, loss, decade, fewer):
    X, y = table
    warm = ff.LinearSVM(loss=loss, warm_start=True).fit(X, y).set_params(C=10.0**decade)
    X, y = (X[3:], y[3:]) if fewer else (X, y)
    expected = ff.LinearSVM(10.0**decade, loss).fit(X, y)
    assert_allclose(warm.fit(X, y).objective_, expected.objective_, rtol=1e-9)
    assert warm.fit(X, y).n_iter_.max() <= max(2, expected.n_iter_.max())


@pytest.mark.parametrize("scheme", ["ovo", "ovr"])
def test_the_number_of_threads_changes_nothing(scheme):
    X, y = blobs(4, [40_000, 30_000, 20_000], 9)
    with ff.threads(1):
        alone = ff.LinearSVM(multi_class=scheme).fit(X, y).decision_function(X)
    with ff.threads(3):
        assert_array_equal(ff.LinearSVM(multi_class=scheme).fit(X, y).decision_function(X), alone)


@pytest.mark.parametrize("solver", ["cd", "newton"])
@pytest.mark.parametrize("rows", [200, 20_000])
def test_stopping_early_reports_the_true_gap(solver, rows):
    X, y = blobs(5, [rows, rows], 5)
    with pytest.warns(ConvergenceWarning, match="duality gap of .*max_iter"):
        model = ff.LinearSVM(solver=solver, max_iter=2).fit(X, y)
    assert model.n_iter_ == [2]
    assert_certified(model, X, y, tol=model.duality_gap_[0] * (1 + 1e-9))


def test_unsorted_and_duplicate_sparse_indices_are_summed():
    X, y = blobs(6, [20, 20], 3)
    values, columns = np.c_[X[:, ::-1], X[:, 1]] * [1, 0.5, 1, 0.5], np.tile([2, 1, 0, 1], 40)
    messy = sparse.csr_array((values.ravel(), columns, 4 * np.arange(41)), shape=(40, 3))
    assert_allclose(ff.LinearSVM().fit(messy, y).coef_, ff.LinearSVM().fit(X, y).coef_, atol=1e-8)
    assert_array_equal(messy.indices, columns)


def test_recursive_elimination_works_where_pairs_vote():
    X, y = blobs(9, [40, 40, 40], 2, apart=3)
    X = np.c_[0.01 * np.sin(np.arange(120)), X]
    assert RFE(ff.LinearSVM(), n_features_to_select=2).fit(X, y).support_.tolist() == [0, 1, 1]
