"""The SVM's folds and defaults: the right value in each case."""

import pickle
import warnings
from itertools import combinations

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import optimize, sparse
from sklearn.ensemble import BaggingClassifier
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import StratifiedKFold
from sklearn.svm import SVC

import fastfisher as ff


def correlated(seed, n, d, classes=2, strength=1.0):
    """Gaussian classes that share a covariance with three factors."""
    rng, y = np.random.default_rng(seed), np.arange(n) % classes
    X = rng.standard_normal((n, d))
    X += strength * rng.standard_normal((n, 3)) @ rng.standard_normal((3, d))
    return X + 2 / np.sqrt(d) * rng.standard_normal((classes, d))[y], y


def soft_svm_scores(X, y, new):
    """The SVM once C·|x|² is tiny and the classes weigh the same, up to a positive factor.

    Every multiplier is then at its bound, so w is the difference of the means, and the middle of
    the optimal intercepts lies halfway between the outermost rows.
    """
    w = X[y == 1].mean(axis=0) - X[y == 0].mean(axis=0)
    return new @ w - ((X[y == 1] @ w).max() + (X[y == 0] @ w).min()) / 2


# A fold's model knows nothing of its test rows.


def test_svm_leaving_one_out_of_noise_does_not_return_the_training_error():
    X, y = np.random.default_rng(0).standard_normal((1200, 100)), np.arange(1200) % 2
    assert SVC(kernel="linear", C=0.001).fit(X, y).score(X, y) > 0.6

    found = ff.evaluate(ff.LinearSVM(C=0.001), X, y, cv="loo")

    assert found.error_rate > 0.45


@pytest.mark.filterwarnings("ignore:.*too small to matter")
def test_svm_decoding_of_noise_in_tesla_learns_nothing_from_the_test_trials():
    noise, y = np.random.default_rng(2).standard_normal((60, 100, 4)), np.arange(60) % 2
    expected = [
        roc_auc_score(y[test], soft_svm_scores(noise[train, :, t], y[train], noise[test, :, t]))
        for train, test in StratifiedKFold(5).split(y, y)
        for t in range(4)
    ]

    for model in (ff.LinearSVM(C=1.0), ff.LinearSVM()):
        found = ff.decode(model, noise * 1e-13, y, scoring="roc_auc")
        assert found.mean() == pytest.approx(np.mean(expected), abs=0.07)


@pytest.mark.filterwarnings("ignore:.*too small to matter")
def test_svm_folds_of_1500_rows_of_noise_in_volts_stay_at_chance():
    noise, y = np.random.default_rng(3).standard_normal((1500, 300)), np.arange(1500) % 2
    expected = [
        np.mean((soft_svm_scores(noise[train], y[train], noise[test]) > 0) == y[test])
        for train, test in StratifiedKFold(5).split(y, y)
    ]

    found = ff.evaluate(ff.LinearSVM(C=1.0), noise * 2e-5, y)

    assert_allclose(found.fold_accuracy, expected, atol=0.04)


# The SVM's defaults.


def classes_on_a_grid(seed, n, side):
    """No plane cuts an inner class off from all the rest."""
    y = np.arange(n) % side**2
    return np.random.default_rng(seed).normal(4 * np.c_[y // side, y % side]), y


def test_many_class_svm_is_as_accurate_as_libsvm():
    (X, y), (X_new, y_new) = classes_on_a_grid(8, 640, 4), classes_on_a_grid(9, 4000, 4)

    found = ff.LinearSVM().fit(X, y).score(X_new, y_new)

    assert found > SVC(kernel="linear").fit(X, y).score(X_new, y_new) - 0.01


def test_pairs_of_classes_are_in_order_and_vote():
    (X, y), (X_new, _) = classes_on_a_grid(10, 160, 2), classes_on_a_grid(11, 400, 2)
    peer = SVC(kernel="linear", tol=1e-9, break_ties=True).fit(X, y)

    model = ff.LinearSVM().fit(X, y)

    # LIBSVM's sign favours the earlier class.
    assert_allclose(model.pair_coef_, -peer.coef_, atol=1e-3)
    assert_allclose(model.pair_intercept_, -peer.intercept_, atol=1e-2)
    assert model.multi_class_ == "ovo"
    assert model.duality_gap_.shape == model.objective_.shape == model.margin_.shape == (6,)
    later_wins = X_new @ model.pair_coef_.T + model.pair_intercept_ > 0
    earlier, later = np.transpose(list(combinations(range(4), 2)))
    votes = np.eye(4)[np.where(later_wins, later, earlier)].sum(axis=1)
    assert np.abs(model.decision_function(X_new) - votes).max() < 1
    assert np.mean(model.predict(X_new) == peer.predict(X_new)) > 0.99
    with pytest.raises(AttributeError, match="ovr"):
        _ = model.coef_


def test_multipliers_of_many_classes_do_not_take_pairs_times_rows():
    X, y = classes_on_a_grid(12, 500, 5)

    model = ff.LinearSVM(multi_class="ovo").fit(X, y)

    assert model.pair_coef_.shape == (300, 2)
    assert len(pickle.dumps(model)) < 8 * 300 * 500 / 3


def test_over_a_hundred_columns_a_class_are_fitted_one_against_the_rest():
    X, y = correlated(13, 40, 401, classes=4)
    expected = [SVC(kernel="linear", tol=1e-9).fit(X, y == k).coef_[0] for k in range(4)]

    model = ff.LinearSVM().fit(X, y)

    assert_allclose(model.coef_, expected, atol=1e-4)
    assert model.multi_class_ == "ovr"
    assert ff.LinearSVM().fit(X[:, :400], y).multi_class_ == "ovo"


@pytest.mark.parametrize("class_weight", [None, "balanced"])
@pytest.mark.parametrize("unit", [1e-6, 1e-13], ids=["volts", "tesla"])
def test_default_svm_works_in_small_units(unit, class_weight):
    y = (np.arange(2240) % 3 == 0).astype(int)
    X = np.random.default_rng(14).standard_normal((2240, 12)) + 0.8 * y[:, None]
    C = 1 / X[:240].var(axis=0).sum()
    peer = SVC(kernel="linear", C=C, class_weight=class_weight, tol=1e-9).fit(X[:240], y[:240])

    model = ff.LinearSVM(class_weight=class_weight).fit(unit * X[:240], y[:240])

    assert model.score(unit * X[240:], y[240:]) > peer.score(X[240:], y[240:]) - 0.01
    assert_allclose(model.C_ * unit**2, C, rtol=0.05)  # The class weights may count in v.
    assert_allclose(model.coef_ * unit, peer.coef_, atol=0.02)


def test_automatic_c_is_one_on_ordinary_and_on_standardised_columns():
    X, y = correlated(15, 100, 5)

    assert_allclose(ff.LinearSVM().fit(X, y).C_, 1)
    assert_allclose(ff.LinearSVM(standardize=True).fit(1e-6 * X, y).C_, 1)
    assert_allclose(ff.LinearSVM(C=3.0).fit(1e-2 * X, y).C_, 3)


def test_columns_too_small_to_matter_beside_an_ordinary_one_draw_a_warning():
    X, y = correlated(28, 100, 9)
    X[:, 1:] *= 1e-13

    with pytest.warns(Warning, match="standardize=True"):
        ff.LinearSVM(class_weight="balanced").fit(X, y)


def test_default_grid_of_c_follows_the_units():
    X, y = correlated(16, 200, 5)

    model = ff.LinearSVMCV().fit(1e-9 * X, y)

    assert_allclose(model.Cs_, np.logspace(-4, 4, 10) / (1e-9 * X).var(axis=0).sum(), rtol=0.01)


def test_hinge_optimum_of_zero_stays_exact_and_warns_with_the_remedy():
    y = (np.arange(500) % 25 == 0).astype(int)
    X = np.random.default_rng(17).standard_normal((500, 4)) + 0.3 * y[:, None]
    A = np.c_[X, np.ones(500)]
    # Multipliers for the common class that balance the rare one's prove that w = 0 is optimal.
    proof = optimize.linprog(np.zeros(480), A_eq=A[y == 0].T, b_eq=A[y == 1].sum(0), bounds=(0, 1))
    assert proof.success

    with pytest.warns(Warning, match="class_weight|balanced|squared_hinge"):
        model = ff.LinearSVM().fit(X, y)
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        ff.LinearSVM(class_weight="balanced").fit(X, y)

    assert_allclose(model.coef_, 0, atol=1e-9)
    assert_allclose(model.objective_, [2 * 20])


def test_editing_the_intercept_acts_on_all_inputs_or_on_none():
    X, y = correlated(10, 100, 4)
    model = ff.LinearSVM().fit(X, y)

    with pytest.raises(ValueError, match="read-only"):
        model.intercept_[0] += 5

    expected = X @ model.coef_[0] + model.intercept_[0]
    assert_allclose(model.decision_function(X), expected, atol=1e-9)
    assert_allclose(model.decision_function(sparse.csr_array(X)), expected, atol=1e-9)


def test_bagging_survives_samples_that_miss_the_rare_class():
    y = (np.arange(100) < 2).astype(int)
    X = np.random.default_rng(17).standard_normal((100, 3)) + 8 * y[:, None]

    bag = BaggingClassifier(ff.LinearSVM(), n_estimators=40, random_state=0).fit(X, y)

    assert any(not y[rows].any() for rows in bag.estimators_samples_)
    assert_array_equal(bag.predict(X), y)
