"""Newton's steps on hard tables, and on both sides of the sizes at which their method changes."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

import fastfisher as ff
from fastfisher.inputs.matrix import Matrix
from fastfisher.kernels.blocks import new_vectors
from fastfisher.kernels.linear.direction import GRADIENT, N_STEP_VECTORS, STEP
from fastfisher.linear.design import Design
from fastfisher.linear.hessian import Hessian
from fastfisher.parallel import own_threads

from .cases.test_svm_hard_cases import assert_optimal, assert_overlap_is_proved, money_and_scores

pytestmark = pytest.mark.filterwarnings("error::UserWarning", "error::RuntimeWarning")


def noisy_labels(rng, X):
    z = np.tanh((X - X.mean(axis=0)) / (X.std(axis=0) + 1e-9)) @ rng.standard_normal(X.shape[1])
    return (z + 0.5 * z.std() * rng.standard_normal(len(X)) > 0).astype(int)


@pytest.mark.parametrize("d", [5, 31, 95, 96, 200, 530])
@pytest.mark.parametrize(
    ("layout", "density"), [(np.asarray, 1), (sparse.csr_array, 0.3), (sparse.csr_array, 0.1)]
)
def test_shared_hessian_gives_newtons_step_as_rows_come_and_go(d, layout, density):
    rng = np.random.default_rng(d)
    X = rng.standard_normal((300, d)) * (rng.random((300, d)) < density)
    weights = rng.uniform(0.5, 2, 300)
    design = Design.of(Matrix(layout(X)), np.zeros(d), X.std(axis=0), True, False)
    hessian = Hessian(*design.block(0, 300), weights, design.row_cells)
    V = new_vectors(N_STEP_VECTORS, d + 1)
    V[GRADIENT, : d + 1] = gradient = rng.standard_normal(d + 1)
    rows, free = np.c_[X, np.ones(300)], rng.random(300) < 0.7

    for share_changed in (0, 0.1, 0.1, 0.9):
        free ^= rng.random(300) < share_changed
        with own_threads(3):
            hessian.update(free)
            assert hessian.step(V, 2.0)

        H = 2 * (rows.T * weights * free) @ rows + np.diag(np.arange(d + 1) < d)
        assert_allclose(V[STEP, : d + 1], -np.linalg.solve(H, gradient), atol=1e-10)


@pytest.mark.parametrize("loss", ["hinge", "squared_hinge"])
@pytest.mark.parametrize(
    "shape", [(1500, 400), (1500, 401), (1100, 1024), (1100, 1025), (100, 128), (100, 129)]
)
def test_unscaled_table_is_solved_on_both_sides_of_each_threshold(shape, loss):
    rng = np.random.default_rng(0)
    X = rng.standard_normal(shape) * rng.lognormal(0, 3, shape[1])
    y = noisy_labels(rng, X)

    assert_optimal(ff.LinearSVM(1.0, loss, solver="newton").fit(X, y), X, y)


def test_large_problem_gives_the_same_bits_on_any_number_of_threads():
    rng = np.random.default_rng(0)
    X = rng.standard_normal((4000, 600))
    y = noisy_labels(rng, X)
    models = []
    for n_threads in (1, 2, 5):
        with ff.threads(n_threads):
            models.append(ff.LinearSVM(solver="newton").fit(X, y))

    assert_optimal(models[0], X, y)
    for model in models[1:]:
        assert_array_equal(model.coef_, models[0].coef_)
        assert_array_equal(model.dual_coef_, models[0].dual_coef_)


@pytest.mark.parametrize("loss", ["hinge", "squared_hinge"])
@pytest.mark.parametrize("levels", [10, 30], ids=["too full to copy", "mostly zeros"])
def test_dense_one_hot_table_with_a_year_is_solved(levels, loss):
    rng, n = np.random.default_rng(0), 6000
    groups = [np.eye(levels)[rng.integers(levels, size=n)] for _ in range(420 // levels)]
    X = np.c_[np.hstack(groups), rng.integers(1990, 2025, n)]
    y = noisy_labels(rng, X)

    assert_optimal(ff.LinearSVM(1.0, loss, solver="newton").fit(X, y), X, y)


@pytest.mark.parametrize("C", [1.0, np.inf])
def test_wide_table_with_more_copies_of_a_timestamp_than_rows(C):
    rng = np.random.default_rng(0)
    X = rng.standard_normal((40, 300))
    X[:, :100] = 3e7 * rng.random((40, 1))
    y = np.arange(40) % 2

    assert_optimal(ff.LinearSVM(C).fit(X, y), X, y, C)


@pytest.mark.parametrize("layout", [np.asarray, sparse.csr_array])
def test_copies_that_differ_in_a_few_rows(layout):
    rng = np.random.default_rng(0)
    lean, y = money_and_scores(rng, 3000, 10)
    X = np.c_[lean, lean[:, :10]]
    X[[7, 1301], [20, 23]] += 1e6

    assert_optimal(ff.LinearSVM(100, max_iter=600).fit(layout(X), y), X, y, 100)


def test_overlap_is_proved_among_copies_of_money():
    lean, y = money_and_scores(np.random.default_rng(0), 2000, 10)

    assert_overlap_is_proved(np.c_[lean, lean[:, :5]], y)


@pytest.mark.parametrize("loss", ["hinge", "squared_hinge"])
@pytest.mark.parametrize("C", [1e-7, 1e-9])
def test_the_weights_are_right_where_they_are_a_tiny_part_of_the_objective(loss, C):
    rng = np.random.default_rng(0)
    X = rng.standard_normal((30_000, 20))
    y = X @ rng.standard_normal(20) + 3 * rng.standard_normal(len(X)) > 0.2
    default, exact = (ff.LinearSVM(C, loss, tol=tol).fit(X, y) for tol in (1e-4, 1e-13))
    assert np.linalg.norm(default.coef_ - exact.coef_) < 0.1 * np.linalg.norm(exact.coef_)


@pytest.mark.parametrize("loss", ["hinge", "squared_hinge"])
@pytest.mark.parametrize("layout", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("seed", range(5))
def test_classes_that_a_time_in_milliseconds_separates(seed, layout, loss):
    rng = np.random.default_rng(seed)
    start = 1.7e12 + rng.uniform(0, 3e10, 30).round()
    X = np.c_[start, start + rng.exponential(3.6e6, 30).round(), rng.lognormal(10, 2, 30)]
    y = start >= np.sort(start)[-2]
    model = ff.LinearSVM(1.0, loss).fit(layout(X), y)
    by_start_alone = 2 / np.diff(np.sort(start))[-2] ** 2
    assert model.score(X, y) == 1
    assert model.objective_[0] <= by_start_alone
