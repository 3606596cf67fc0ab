"""Scores, folds and permutations, held to scikit-learn's or to their definitions."""

from itertools import combinations

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats
from sklearn import metrics, model_selection
from sklearn.linear_model import LogisticRegressionCV
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler, StandardScaler

import fastfisher as ff
from fastfisher.evaluation.uncertainty import difference_p_value, error_interval
from fastfisher.resampling.dataset import read_dataset
from fastfisher.resampling.permutations import Permutations
from fastfisher.resampling.splitting import read_folds

from .recipes import blobs, seeds, tables, weights_for


def as_lists(folds):
    return [(folds.train(f).tolist(), folds.test(f).tolist()) for f in range(len(folds))]


@pytest.mark.filterwarnings("ignore:The least populated class")
@given(tables((6, 60), (2, 7), (1, 1)), st.integers(2, 6), seeds)
def test_numbered_folds_are_scikit_learns_row_for_row(table, count, seed):
    X, y = table
    groups = np.random.default_rng(seed).permutation(np.arange(len(y)) % (6 + seed % 40))
    for splitter, given_groups in [
        (model_selection.StratifiedKFold(count), None),
        (model_selection.StratifiedGroupKFold(count), groups),
    ]:
        expected = [
            (a.tolist(), b.tolist()) for a, b in splitter.split(X, y, given_groups) if len(b)
        ]
        assert as_lists(read_folds(count, read_dataset(X, y, None, given_groups))) == expected


@given(
    st.lists(st.integers(0, 7), min_size=1, max_size=8),
    st.lists(st.integers(0, 7), min_size=1, max_size=3),
    st.booleans(),
)
@pytest.mark.filterwarnings("ignore:.*trains on a row")
def test_given_folds_are_kept_as_they_are(train, test, is_complement):
    train = sorted(set(range(8)) - set(test)) if is_complement else train
    folds = read_folds([(train, test)], read_dataset(np.zeros((8, 1)), np.arange(8) % 2))
    assert (sorted(folds.train(0)), folds.test(0).tolist()) == (sorted(train), test)


@pytest.mark.parametrize("size", [20, 700, 30_000])  # Counted, sorted, and sorted on threads.
@pytest.mark.parametrize("kind", [None, "whole", "real"])
def test_weighted_rates_are_scikit_learns(size, kind):
    X, y = blobs(0, [size, size + 5], 1)
    X, weights, cv = np.round(X), weights_for(y, kind), model_selection.KFold(2)
    found = ff.evaluate(ff.LDA(), X, y, cv, sample_weight=weights, positive=0)
    given_weights = {"sample_weight": weights}
    assert_allclose(
        1 - found.error_rate, metrics.accuracy_score(y, found.predictions, **given_weights)
    )
    recalls = metrics.recall_score(y, found.predictions, average=None, **given_weights)
    assert_allclose([found.sensitivity, found.specificity], recalls)
    assert_array_equal(found.confusion, metrics.confusion_matrix(y, found.predictions))
    areas = [
        metrics.roc_auc_score(
            y[test],
            found.decision_values[test],
            sample_weight=None if weights is None else weights[test],
        )
        for _, test in cv.split(X)
    ]
    assert_allclose(found.roc_auc, np.mean(areas))


@pytest.mark.parametrize("size", [20, 800])
@pytest.mark.parametrize("model", [ff.LDA(), GaussianNB()], ids=repr)
def test_the_area_of_many_classes_is_pooled_where_a_fold_lacks_one(size, model):
    X, y = blobs(1, [size, size, 3], 2)
    found = ff.compare({"model": model}, X, y, 4, scoring="roc_auc")
    logs = np.log(found.evaluations["model"].probabilities.clip(1e-300))
    areas = []
    for j, k in combinations(range(3), 2):
        rows = np.isin(y, [j, k])
        areas.append(metrics.roc_auc_score(y[rows] == k, logs[rows, k] - logs[rows, j]))
    assert_allclose(found.scores["model"], np.mean(areas))


def size_of_weights(model, X, y):
    return float(np.abs(model.coef_).sum() * model.score(X, y))


@given(
    tables(classes=(2, 2)),
    st.sampled_from(["neg_brier_score", "matthews_corrcoef", size_of_weights]),
)
def test_any_scorer_tunes_as_a_grid_search_would(table, scoring):
    X, y = table
    search = model_selection.GridSearchCV(
        ff.LDA(), {"shrinkage": [0.1, 0.9]}, scoring=scoring, cv=3
    )
    expected = [search.fit(X, y).cv_results_[f"split{f}_test_score"] for f in range(3)]
    assert_allclose(ff.LDACV([0.1, 0.9], 3, scoring).fit(X, y).scores_, expected)


def test_decision_values_are_the_mean_of_a_rows_tests():
    X, y = blobs(2, [15, 15], 2)
    pairs = [(range(10, 30), range(6)), (range(12, 30), range(4, 10))]
    first, second = (ff.LDA().fit(X[a], y[a]).decision_function(X) for a, _ in pairs)
    expected = np.r_[first[:4], (first + second)[4:6] / 2, second[6:10], np.full(20, np.nan)]
    assert_allclose(ff.evaluate(ff.LDA(), X, y, pairs).decision_values, expected)


@pytest.mark.filterwarnings("ignore::FutureWarning")
def test_groups_reach_a_search_that_takes_none(monkeypatch):
    (X, y), groups, seen = blobs(3, [30, 30], 2), np.arange(60) // 5, []
    X, fit = np.c_[X, groups], LogisticRegressionCV.fit

    def watched(self, X, y):
        seen.extend(set(X[a, 2]) & set(X[b, 2]) for a, b in self.cv)
        return fit(self, X, y)

    monkeypatch.setattr(LogisticRegressionCV, "fit", watched)
    ff.evaluate(make_pipeline(StandardScaler(), LogisticRegressionCV(Cs=2, cv=3)), X, y, 2, groups)
    assert seen == [set()] * 6


RANDOM = model_selection.RepeatedStratifiedKFold(n_splits=3, n_repeats=4, random_state=0)
Y = np.random.default_rng(0).permutation(np.arange(24) % 3 == 0) * 1
STRATIFIED = {
    "a number": 4,
    "unshuffled": model_selection.StratifiedKFold(4),
    "unshuffled pairs": list(model_selection.StratifiedKFold(4).split(Y, Y)),
    "shuffled pairs": list(
        model_selection.StratifiedKFold(2, shuffle=True, random_state=0).split(Y, Y)
    ),
    "repeated": RANDOM,
    "repeated pairs": list(RANDOM.split(Y, Y)),
    "shuffle-split": model_selection.StratifiedShuffleSplit(
        3, test_size=6, train_size=12, random_state=0
    ),
    "a subclass": type("Own", (model_selection.StratifiedKFold,), {"__module__": "user"})(
        4, shuffle=True, random_state=0
    ),
}


@pytest.mark.parametrize("name", list(STRATIFIED))
def test_permuted_labels_are_uniform_and_their_folds_as_stratified_as_the_true_ones(name):
    dataset, cv = read_dataset(np.zeros((24, 1)), Y), STRATIFIED[name]
    true = read_folds(cv, dataset)
    permutations = Permutations(dataset, cv, true, None, np.arange(600, dtype=np.uint64) ** 3)
    labels, folds = permutations.draw(0, 600)
    assert stats.chisquare(labels.sum(axis=0)).pvalue > 0.01
    for f in range(40 * len(true)):
        for part in ("train", "test"):
            rows, true_rows = getattr(folds, part)(f), getattr(true, part)(f % len(true))
            assert (len(rows), labels[f // len(true), rows].sum()) == (
                len(true_rows),
                Y[true_rows].sum(),
            )


def test_every_order_of_a_cell_is_as_likely():
    y, groups = np.tile([0, 1, 2], 2), np.arange(6) // 3
    dataset = read_dataset(np.zeros((6, 1)), y, None, groups)
    seeds = np.random.default_rng(0).integers(2**64, size=7200, dtype=np.uint64)
    labels = Permutations(dataset, "loo", read_folds("loo", dataset), None, seeds).draw(0, 7200)[0]
    counts = np.unique(labels, axis=0, return_counts=True)[1]
    assert len(counts) == 36
    assert stats.chisquare(counts).pvalue > 0.01


def test_a_score_that_is_not_a_number_never_wins_and_is_never_reported():
    X, y = blobs(4, [20, 20], 2)

    def scorer(model, X, y):
        return np.nan if model.shrinkage == 1 else -9.0

    assert ff.LDACV([0.5, 1], scoring=scorer).fit(X, y, np.ones(40)).shrinkage_ == 0.5
    with pytest.raises(ValueError, match="NaN on every fold"):
        ff.permutation_test(ff.LDA(shrinkage=1), X, y, scoring=scorer)
    with pytest.raises(ValueError, match="make_scorer"):
        ff.compare({"LDA": ff.LDA()}, X, y, scoring=metrics.accuracy_score)


@pytest.mark.filterwarnings("ignore:The least populated class")
def test_other_scorers_stay_by_fold_where_a_fold_lacks_a_class():
    X, y = blobs(5, [30, 30, 3], 2)
    expected = model_selection.cross_val_score(ff.LDA(), X, y, scoring="f1_macro").mean()
    assert_allclose(ff.compare({0: ff.LDA()}, X, y, scoring="f1_macro").scores[0], expected)
    found = ff.compare({0: ff.LDA()}, X, y, scoring="neg_log_loss")
    losses = [
        metrics.log_loss(y[test], found.evaluations[0].probabilities[test], labels=[0, 1, 2])
        for _, test in model_selection.StratifiedKFold().split(X, y)
    ]
    assert_allclose(found.scores[0], -np.mean(losses))


def test_a_search_inside_one_group_splits_it_and_says_so():
    (X, y), groups = blobs(6, [20, 20], 2), np.arange(40) // 20
    with pytest.warns(UserWarning, match="holds one group"):
        found = ff.evaluate(ff.LDACV(3), X, y, "loo", groups)
    assert_allclose(found.probabilities[:20], ff.LDACV(3).fit(X[20:], y[20:]).predict_proba(X[:20]))


def test_a_users_splitter_in_an_inner_search_gets_their_groups():
    (X, y), names, seen = blobs(7, [20, 20], 2), list("abcd") * 10, set()

    class Own:
        def split(self, X, y, groups):
            seen.update(groups)
            return model_selection.LeaveOneGroupOut().split(X, y, groups)

    ff.evaluate(ff.LDACV(2, Own()), X, y, "loo", names)
    assert seen == set("abcd")


def test_a_missing_value_is_placed_in_the_users_table_after_other_steps():
    X, y = blobs(8, [20, 20], 2)
    X[4, 1] = np.nan
    with pytest.raises(ValueError, match="row 4,"):
        ff.evaluate(make_pipeline(MinMaxScaler(), ff.LDA()), X, y)


def test_a_few_large_groups_do_not_pass_for_many():
    rng, sizes = np.random.default_rng(0), np.r_[100, 100, np.full(18, 5)]
    groups, covered, alarms = np.repeat(np.arange(20), sizes), 0, 0
    for _ in range(1000):
        first, second = (rng.random((2, 20)) < 0.5)[:, groups]
        low, high = error_interval(first, groups)
        covered += low <= 0.5 <= high
        alarms += difference_p_value(first, second, groups) < 0.05
    assert covered >= 950
    assert alarms <= 50
