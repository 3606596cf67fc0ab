import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse, stats
from sklearn import metrics
from sklearn.base import clone
from sklearn.compose import make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.model_selection import (
    KFold,
    LeaveOneGroupOut,
    LeaveOneOut,
    ShuffleSplit,
    StratifiedGroupKFold,
    StratifiedKFold,
)
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler

import fastfisher as ff
from fastfisher.resampling import progress

from .recipes import blobs, seeds, tables, weight_kinds, weights_for
from .reference.evaluation import fold_scores, refit

pytestmark = pytest.mark.filterwarnings("error::sklearn.exceptions.ConvergenceWarning")

COSTS = [[0, 1, 4], [2, 0, 1], [1, 3, 0]]
ANY = [
    ff.LDA(),
    ff.LDA("equal", None, unbiased=False),
    ff.LDA(shrinkage="auto"),
    ff.LDA("equal", "auto", unbiased=False),
    ff.LDA(shrinkage=0.2, n_components=1, reduced_rank=True),
    ff.QDA(),
    ff.QDA("equal", None, unbiased=False),
    ff.QDA(shrinkage="auto", pooling=0.3),
    ff.MahalanobisClassifier(),
    ff.MahalanobisClassifier("class"),
]
TWO = [
    *map(ff.FisherDiscriminant, ["bayes", "midpoint", "weighted", "min_error", 0.01]),
    ff.FisherDiscriminant(priors=[1, 3], shrinkage="auto"),
    ff.RegressionClassifier(),
    ff.RegressionClassifier((5, -1), 1.0),
    ff.LDA(costs=[[0, 1], [3, 0]]),
]
TWISTS = {
    "none": lambda X, y: X,
    "collinear": lambda X, y: np.c_[X, X[:, 0], np.full(len(y), 0.1)],
    "outlier": lambda X, y: X + 1e7 * np.eye(*X.shape) * (np.arange(X.shape[1]) == 0),
    "offset": lambda X, y: X * 1e-6 + 1e-2,
}
SPLITTERS = [LeaveOneOut(), KFold(4), StratifiedKFold(17, shuffle=True, random_state=0)]
problems = (
    st.tuples(st.sampled_from(ANY), tables((17, 26), (2, 3), (1, 4)))
    | st.tuples(st.sampled_from(TWO), tables((17, 26), (2, 2), (1, 4)))
    | st.tuples(st.just(ff.LDA([1, 2, 3], costs=COSTS)), tables((17, 26), (3, 3)))
)
scorings = st.sampled_from(["accuracy", "balanced_accuracy", "roc_auc"])


def assert_equals_refits(model, X, y, cv, weights=None, atol=1e-7):
    pairs, result = list(cv.split(X, y)), ff.evaluate(model, X, y, cv, sample_weight=weights)
    scores = refit(model, X, y, pairs, weights, "decision_function")
    assert_allclose(result.decision_values, scores, rtol=1e-6, atol=atol)
    assert_array_equal(result.predictions, refit(model, X, y, pairs, weights))
    if hasattr(model, "predict_proba"):
        assert_allclose(
            result.probabilities, refit(model, X, y, pairs, weights, "predict_proba"), atol=atol
        )


@pytest.mark.parametrize("cv", SPLITTERS, ids=["closed form", "merged", "compiled"])
@given(problems, st.sampled_from(list(TWISTS)), weight_kinds)
def test_every_shortcut_equals_refitting(cv, problem, twist, kind):
    model, (X, y) = problem
    assert_equals_refits(model, TWISTS[twist](X, y), y, cv, weights_for(y, kind))


@given(
    tables((5, 12), (2, 4), (10, 200)),
    st.sampled_from(["if_needed", 0.4, None]),
    st.sampled_from(SPLITTERS[:2]),
    weight_kinds,
)
def test_wide_data_equal_refitting(table, shrinkage, cv, kind):
    X, y = table
    order = np.argsort(np.argsort(np.argsort(y)) % 4, kind="stable")  # Every class in every fold.
    weights = weights_for(y, kind and kind.replace("whole", "real"))
    assert_equals_refits(ff.LDA(shrinkage=shrinkage), X[order], y[order], cv, weights)


@pytest.mark.parametrize("model", ANY + TWO, ids=repr)
@pytest.mark.parametrize(
    ("n", "d", "count"),
    [(60, 3, 4), (80, 3, 20), (40, 150, 4), (40, 150, 20), (60_000, 3, 4), (4000, 3, 40)],
)
def test_a_fold_knows_nothing_of_its_test_rows(model, n, d, count):
    X, y = blobs(13, [n // 2, n // 2], d)
    if d > n and "shrinkage" in model.get_params():
        model = clone(model).set_params(shrinkage="auto")
    X, changed = np.c_[X, -X.sum(axis=1)] if "LDA" in repr(model) else X, y.copy()
    other, changed[0] = X.copy(), 1 - y[0]
    is_quadratic = isinstance(model, ff.QDA) or "class" in repr(model)
    other[0] = 999 if is_quadratic else 99999999  # More would leave a class singular.
    before, after = (
        ff.evaluate(model, *table, KFold(count)).decision_values[1 : n // count]
        for table in ((X, y), (other, changed))
    )
    assert_allclose(after, before, rtol=1e-9, atol=1e-9)


@pytest.mark.parametrize(
    "model", [ff.LDA(), ff.LDA(shrinkage=0.1), ff.FisherDiscriminant(), ff.RegressionClassifier()]
)
@pytest.mark.parametrize("column", ["one row's own", "separating", "separating but for one row"])
def test_leaving_out_a_row_may_change_the_rank(model, column):
    X, y = blobs(0, [15, 15], 2)
    extra = ("one row" in column) * (np.arange(30) == 3) + ("separating" in column) * y
    assert_equals_refits(model, np.c_[X, extra], y, LeaveOneOut())


@pytest.mark.parametrize(
    "model", [ff.LDA(), ff.LDA(shrinkage=0.1), ff.QDA(pooling=0.5), GaussianNB(), ff.LinearSVM()]
)
@pytest.mark.parametrize("cv", SPLITTERS[:2])
def test_a_class_missing_from_a_fold_keeps_its_column(model, cv):
    X, y = blobs(1, [20, 1, 20, 20], 3)
    result, lone = ff.evaluate(model, X, y, cv), y == 1
    assert_array_equal(result.predictions, refit(model, X, y, cv.split(X)))
    assert result.confusion.shape == (4, 4)
    if result.probabilities is not None:
        train = next(train for train, test in cv.split(X) if lone[test].any())
        expected = clone(model).fit(X[train], y[train]).predict_proba(X[lone])
        assert_allclose(result.probabilities[lone], np.insert(expected, 1, 0, axis=1), atol=1e-9)


@given(
    tables((8, 14), (2, 3), (2, 3)),
    st.sampled_from(
        [
            {},
            {"C": 1e-3},
            {"loss": "squared_hinge"},
            {"standardize": True},
            {"class_weight": "balanced"},
            {"class_weight": {0: 2}},
        ]
    ),
    st.sampled_from([LeaveOneOut(), StratifiedKFold(3)]),
    st.sampled_from([None, "real"]),
)
def test_svm_folds_equal_refitting(table, options, cv, kind):
    X, y = table
    model, weights = ff.LinearSVM(**options), weights_for(y, kind)
    expected = refit(model, X, y, cv.split(X, y), weights, "decision_function")
    assert_allclose(
        ff.evaluate(model, X, y, cv, sample_weight=weights).decision_values, expected, atol=1e-5
    )


@pytest.mark.parametrize(
    "steps",
    [
        (StandardScaler(), ff.LDA(shrinkage="auto")),
        (StandardScaler(), ff.FisherDiscriminant(0.01)),
        (StandardScaler(), ff.LinearSVM()),
        (ff.StepwiseSelector(2), ff.QDA()),
        (StandardScaler(), ff.BestSubsetSelector(2), ff.LDA()),
        (ff.ContributionSelector(ff.LDA(), 2), ff.LDA()),
    ],
)
def test_pipelines_are_refitted_whole(steps):
    X, y = blobs(2, [30, 25], 7, apart=0.3)
    assert_equals_refits(make_pipeline(*steps), X * np.arange(1, 8) + 9, y, KFold(5), atol=1e-6)


def test_the_plain_path_takes_whatever_the_pipeline_does():
    X, y = blobs(3, [20, 20], 2)
    frame = pd.DataFrame({"x": np.where(X[:, 0] > 1, np.nan, X[:, 0]), "note": "text"})
    model = make_pipeline(make_column_transformer((SimpleImputer(), ["x"])), ff.LDA())
    expected = refit(
        make_pipeline(SimpleImputer(), ff.LDA()),
        frame[["x"]].to_numpy(),
        y,
        StratifiedKFold().split(X, y),
    )
    assert_array_equal(ff.evaluate(model, frame, y).predictions, expected)


@pytest.mark.filterwarnings("ignore:The least populated class")
@given(tables((12, 30), (2, 5)), st.integers(2, 3))
def test_numbered_folds_are_scikit_learn_s(table, count):
    X, y = table
    groups, model = np.arange(len(y)) % 6, ff.LDA(shrinkage=0.5)
    for cv, splitter, given_groups in [
        (count, StratifiedKFold(count), None),
        (count, StratifiedGroupKFold(count), groups),
        ("loo", LeaveOneGroupOut(), groups),
    ]:
        expected = fold_scores(model, X, y, splitter.split(X, y, given_groups))
        assert_allclose(ff.evaluate(model, X, y, cv, given_groups).fold_accuracy, expected)


@given(tables(classes=(2, 2)))
def test_the_figures_are_scikit_learn_s(table):
    X, y = np.round(table[0]), table[1]  # Coarse, so that scores tie.
    result = ff.evaluate(ff.LDA(), X, y)
    assert_array_equal(result.confusion, metrics.confusion_matrix(y, result.predictions))
    assert result.errors == np.sum(result.predictions != y)
    assert_allclose(
        result.balanced_accuracy, metrics.balanced_accuracy_score(y, result.predictions)
    )
    assert_allclose(
        [result.specificity, result.sensitivity],
        metrics.recall_score(y, result.predictions, average=None),
    )
    by_fold = fold_scores(ff.LDA(), X, y, StratifiedKFold().split(X, y), "roc_auc")
    assert_allclose(result.roc_auc, by_fold.mean())


@pytest.mark.parametrize("count", [3, 20])
def test_folds_that_are_no_partition(count):
    X, y = blobs(4, [40, 30], 3)
    cv = ShuffleSplit(count, test_size=9, train_size=40, random_state=0)
    result = ff.evaluate(ff.LDA(), X, y, cv)
    assert result.predictions is None
    assert_allclose(result.fold_accuracy, fold_scores(ff.LDA(), X, y, cv.split(X)))


@pytest.mark.parametrize("count", [4, 35])
def test_large_folds(count):
    X, y = blobs(5, [30_000, 25_000], 4)
    assert_equals_refits(ff.LDA(), X, y, StratifiedKFold(count))


def test_compare_tests_each_model_against_the_best():
    X, y = blobs(6, [80, 80], 3)
    result = ff.compare({"weak": ff.LDA([0.97, 0.03]), "lda": ff.LDA(), "same": ff.LDA()}, X, y)
    weak, best = (result.evaluations[name].predictions == y for name in ("weak", "lda"))
    assert result.best == "lda"
    assert_allclose(
        result.p_values["weak"],
        3 * stats.binomtest(np.sum(weak & ~best), np.sum(weak != best)).pvalue,
    )
    assert_allclose(
        result.intervals["lda"], stats.binomtest(np.sum(~best), 160).proportion_ci(method="wilson")
    )
    assert result.p_values["same"] == 1
    assert "McNemar" in repr(result)


decoders = st.sampled_from(
    [
        ff.LDA(),
        ff.LDA(shrinkage="auto"),
        ff.QDA(),
        ff.FisherDiscriminant(),
        ff.LinearSVM(),
        GaussianNB(),
    ]
)


@given(decoders, seeds, scorings, st.booleans())
def test_decode_equals_a_loop_of_fits(model, seed, scoring, singular):
    X, y = blobs(seed, [16, 13], 9)
    X = X.reshape(-1, 3, 3)
    X = X - singular * X.mean(axis=1, keepdims=True)  # An average reference.
    pairs = list(StratifiedKFold(2).split(X, y))
    expected = np.moveaxis(
        [
            [fold_scores(model, X[..., t], y, pairs, scoring, X[..., u]) for u in range(3)]
            for t in range(3)
        ],
        2,
        0,
    )
    assert_allclose(ff.decode(model, X, y, 2, scoring=scoring, generalize=True), expected)
    assert_allclose(ff.decode(model, X, y, 2, scoring=scoring), expected.diagonal(axis1=1, axis2=2))


@given(problems, st.sampled_from([0, 1e6]))
def test_generalisation_equals_a_loop_of_fits(problem, offset):
    model, (X, y) = problem
    X, pairs = (
        np.stack([X, 2 * X[:, ::-1] - 1], axis=2) + offset,
        list(StratifiedKFold(3).split(X, y)),
    )
    found = ff.decode(model, X, y, 3, generalize=True)
    for t, u in np.ndindex(2, 2):
        assert_allclose(found[:, t, u], fold_scores(model, X[..., t], y, pairs, X_test=X[..., u]))


@pytest.mark.parametrize("generalize", [False, True])
def test_one_row_folds_are_pooled(generalize):
    X, y = blobs(7, [12, 12], 4)
    found = ff.decode(
        ff.LDA(), X.reshape(24, 2, 2), y, "loo", scoring="roc_auc", generalize=generalize
    )
    assert found.shape == (1, 2, 2)[: 2 + generalize]
    assert_allclose(found.flat[0], ff.evaluate(ff.LDA(), X[:, ::2], y, "loo").roc_auc)


@given(decoders, seeds, scorings)
def test_searchlight_equals_a_loop_of_fits(model, seed, scoring):
    X, y = blobs(seed, [15, 18], 70)
    near = np.eye(3, 70, dtype=bool) | (
        np.random.default_rng(seed).random((3, 70)) < [[0], [0.1], [1]]
    )
    expected = [
        fold_scores(model, X[:, row], y, StratifiedKFold(2).split(X, y), scoring) for row in near
    ]
    assert_allclose(
        ff.searchlight(model, X, y, sparse.lil_array(near), 2, scoring=scoring).T, expected
    )


@given(tables(), st.booleans())
def test_patterns_are_the_covariance_times_the_weights(table, is_sparse):
    X, y = table
    model = ff.LDA().fit(X, y)
    expected = model.coef_ @ np.atleast_2d(np.cov(X.T))
    assert_allclose(
        ff.patterns(model, sparse.csr_array(X) if is_sparse else X), expected, atol=1e-10
    )
    assert_allclose(
        ff.patterns(make_pipeline(StandardScaler(), ff.LDA()).fit(X, y), X), expected, atol=1e-9
    )


@given(
    tables(classes=(2, 2), features=(2, 6)) | tables(classes=(2, 2), features=(130, 140)), scorings
)
def test_tuned_models_equal_a_grid_search(table, scoring):
    X, y = table
    pairs = list(StratifiedKFold(3).split(X, y))
    lda, svm = ff.LDACV(4, 3, scoring).fit(X, y), ff.LinearSVMCV([10, 0.3, 1], 3, scoring).fit(X, y)
    for tuned, make, candidates, chosen, pick in [
        (lda, lambda g: ff.LDA(shrinkage=g), lda.shrinkages_, lda.shrinkage_, max),
        (svm, ff.LinearSVM, svm.Cs_, svm.C_, min),
    ]:
        expected = np.array(
            [fold_scores(make(value), X, y, pairs, scoring) for value in candidates]
        ).T
        if all(
            np.abs(make(value).fit(X[a], y[a]).coef_).max() > 1e-6
            for value in candidates
            for a, _ in pairs
        ):
            assert_allclose(tuned.scores_, expected)  # With w = 0 every score ties, to rounding.
        means = tuned.scores_.mean(axis=0)
        assert chosen == pick(candidates[means > means.max() - 1e-12])
        assert_allclose(
            tuned.decision_function(X), make(chosen).fit(X, y).decision_function(X), atol=1e-7
        )


DESIGNS = {
    "folds": (5, None),
    "leave-one-out": ("loo", None),
    "within groups": (4, np.arange(48) // 6),
    "one group out": ("loo", np.arange(48) // 6),
    "whole groups": (4, np.arange(48) % 24),
}


@pytest.mark.parametrize("design", list(DESIGNS))
def test_permutations_keep_their_level_and_find_a_strong_effect(design):
    (cv, groups), y, rng = DESIGNS[design], np.arange(48) % 2, np.random.default_rng(8)

    def p_value(effect, count):
        X = rng.standard_normal((48, 2)) + effect * y[:, None]
        X += 2 * rng.standard_normal((24, 2))[groups] if groups is not None and not effect else 0
        return ff.permutation_test(ff.LDA(), X, y, cv, groups, count, random_state=rng).p_value

    alarms = sum(p_value(0, 39) <= 0.1 for _ in range(400))
    assert alarms <= stats.binom.ppf(0.995, 400, 0.1)
    assert p_value(4, 500) < 0.01


@pytest.mark.parametrize("design", list(DESIGNS))
@pytest.mark.parametrize("scoring", ["accuracy", "roc_auc"])
def test_permutations_equal_the_plain_path(design, scoring):
    (cv, groups), y = DESIGNS[design], np.arange(48) % 2
    X, plain = blobs(9, [24, 24], 3)[0], make_pipeline(FunctionTransformer(), ff.LDA())
    fast, slow = (
        ff.permutation_test(model, X, y, cv, groups, 4, scoring, 0) for model in (ff.LDA(), plain)
    )
    assert_allclose(
        [fast.score, fast.p_value, *fast.null_scores], [slow.score, slow.p_value, *slow.null_scores]
    )


def test_permutations_over_time_are_corrected_by_the_maximum():
    y = np.arange(40) % 2
    X = np.random.default_rng(10).standard_normal((40, 2, 5))
    X[:, 0, 3] += 3 * y
    result = ff.permutation_test(ff.LDA(), X, y, n_permutations=300, random_state=1)
    with ff.threads(1):
        alone = ff.permutation_test(ff.LDA(), X[:, :, 2], y, n_permutations=300, random_state=1)
    assert_allclose(result.null_scores[:, 2], alone.null_scores)
    assert_allclose(result.score, ff.decode(ff.LDA(), X, y).mean(axis=0))
    hits = np.sum(result.null_scores.max(axis=1)[:, None] >= result.score - 1e-12, axis=0)
    assert_allclose(result.p_value, (1 + hits) / 301)
    assert np.flatnonzero(result.p_value < 0.01).tolist() == [3]


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda X, y: ff.evaluate(ff.LDA(), X, y, cv=31), "31 folds, but there are only 30 rows"),
        (lambda X, y: ff.evaluate(ff.LDA(), X, y, groups=[1, 2]), "groups has 2 labels"),
        (lambda X, y: ff.evaluate(ff.LDA(), X, y, cv=[([0, 1], [30])]), "outside 0 to 29"),
        (lambda X, y: ff.evaluate(ff.LDA(), X, y, cv="all"), "cv must be"),
        (lambda X, y: ff.compare({"a": ff.LDA()}, X, y, scoring="auc"), "scoring must be one of"),
        (lambda X, y: ff.evaluate(ff.LDA(), X, y, positive=7), "positive must be one of"),
        (lambda X, y: ff.permutation_test(ff.LDA(), X, y, units=np.arange(30) // 5), "one label"),
        (lambda X, y: ff.permutation_test(ff.LDA(), X, y, 3, y), "only 6 labelings"),
        (lambda X, y: ff.decode(ff.LDA(), X, y), "trials × features × times"),
        (lambda X, y: ff.decode(ff.LDA(), np.where(X > 9, 0, np.nan)[..., None], y), "trial 0"),
        (lambda X, y: ff.searchlight(ff.LDA(), X, y, sparse.eye(3, 2)), "centre 2 is empty"),
        (lambda X, y: ff.permutation_test(ff.LDA(), X, y, n_permutations=0), "at least 1"),
        (lambda X, y: ff.LDACV([2.0]).fit(X, y), "shrinkages must lie"),
    ],
)
def test_bad_requests_are_explained(call, message):
    with pytest.raises(ValueError, match=message):
        call(*blobs(11, [10, 10, 10], 2))


@pytest.mark.parametrize("terminal", [True, False])
def test_long_work_shows_a_bar_only_in_a_terminal(terminal, monkeypatch, capsys):
    monkeypatch.setattr(progress, "PATIENCE", -1)
    monkeypatch.setattr("sys.stderr.isatty", lambda: terminal)
    ff.evaluate(GaussianNB(), *blobs(12, [10, 10], 2))
    assert ("folds" in capsys.readouterr().err) == terminal
