import inspect

import numpy as np
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse, stats
from sklearn.base import clone

import fastfisher as ff

from .recipes import blobs, seeds, tables, weight_kinds, weights_for
from .reference import discriminants as plain

shrinkages = st.sampled_from([0, 0.3, 1, "auto", "if_needed"])
any_number = [
    ff.LDA(),
    ff.LDA(shrinkage="auto"),
    ff.QDA(),
    ff.MahalanobisClassifier(),
    ff.MahalanobisClassifier("class"),
]
two_classes = [
    ff.FisherDiscriminant(),
    ff.FisherDiscriminant("min_error"),
    ff.RegressionClassifier(),
]
pairs = tables(classes=(2, 2))
fits = st.tuples(st.sampled_from(any_number), tables((14, 40))) | st.tuples(
    st.sampled_from(two_classes), pairs
)


@given(tables((15, 60), (2, 20), (1, 20)), shrinkages, weight_kinds, st.booleans(), st.booleans())
def test_lda_matches_the_reference(table, shrinkage, kind, unbiased, tilted):
    X, y = table
    weights, priors = weights_for(y, kind), np.arange(y.max() + 1) + 1.0 if tilted else None
    assume(len(y) > 2 * X.shape[1])
    model = ff.LDA(priors, shrinkage, unbiased=unbiased).fit(X, y, weights)
    options = {"shrinkage": shrinkage, "unbiased": unbiased}
    temperature = plain.temperature(X, y, weights, priors, **options)
    expected = plain.log_posterior(X, y, X, weights, priors, temperature, **options)

    assert_allclose(model.temperature_, temperature, rtol=1e-7)
    assert_allclose(model.predict_log_proba(X), expected, atol=1e-8)
    assert_allclose(model.predict_proba(np.asfortranarray(X)), np.exp(expected), atol=1e-9)
    assert_array_equal(model.predict(X), expected.argmax(axis=1))
    assert_array_equal(model.predict(X[:1]), expected[:1].argmax(axis=1))
    linear = np.squeeze(X @ model.coef_.T + model.intercept_)
    assert_allclose(model.decision_function(X), linear, atol=1e-9)
    assert_allclose(model.decision_function(sparse.csr_array(X)), linear, atol=1e-9)
    matrices = plain.covariances(X, y, weights, shrinkage, unbiased=unbiased)
    distances = plain.distances(X, model.means_, matrices)
    assert_allclose(model.covariance_, matrices[0], atol=1e-11)
    assert_allclose(model.mahalanobis(X), distances, rtol=1e-8, atol=1e-10)


@given(tables((25, 60), (2, 4), (1, 20)), st.sampled_from([ff.LDA, ff.QDA]), st.booleans())
def test_unshrunk_typicality_is_hotellings_tail_and_shrinkage_leaves_it_smoothly(
    table, make, unbiased
):
    X, y = table
    (counts, means, _), p = plain.moments(X, y), X.shape[1]
    dof = len(y) - len(counts) if make is ff.LDA else counts - 1
    distances = plain.distances(X, means, plain.covariances(X, y, pooling=float(make is ff.LDA)))
    f = distances * counts / (counts + 1) * (dof - p + 1) / (dof * p)
    for shrinkage, atol in ((None, 1e-9), (1e-9, 1e-5)):
        found = make(shrinkage=shrinkage, unbiased=unbiased).fit(X, y).typicality(X)
        assert_allclose(found, stats.f.sf(f, p, dof - p + 1), atol=atol)


@pytest.mark.parametrize(
    "model",
    [ff.LDA(), ff.LDA(shrinkage=None), ff.LDA(shrinkage=0.9), ff.QDA(), ff.QDA(pooling=0.3)],
    ids=repr,
)
@pytest.mark.parametrize(("counts", "d"), [([6, 6], 4), ([40, 8, 8], 25), ([15, 15], 300)])
def test_typicality_flags_few_genuine_members(model, counts, d):
    rng, chances = np.random.default_rng(0), []
    y = np.r_[np.repeat(np.arange(len(counts)), counts), np.arange(200) % len(counts)]
    for _ in range(40):
        X = rng.standard_normal((len(y), d)) + y[:, None]
        X += rng.standard_normal((len(y), 3)) @ rng.standard_normal((3, d))
        found = model.fit(X[:-200], y[:-200]).typicality(X[-200:])
        chances.append(found[np.arange(200), y[-200:]])
    assert np.mean(np.less(chances, 0.001)) < 0.01
    assert 0.01 < np.mean(np.less(chances, 0.05)) < 0.09


@given(
    tables((40, 90), features=(1, 18)),
    shrinkages,
    weight_kinds,
    st.sampled_from([0, 0.4, 1]),
    st.booleans(),
)
def test_qda_matches_the_reference(table, shrinkage, kind, pooling, unbiased):
    X, y = table
    weights, options = (
        weights_for(y, kind),
        {"shrinkage": shrinkage, "pooling": pooling, "unbiased": unbiased},
    )
    model = ff.QDA(**options).fit(X, y, weights)
    assert_allclose(
        model.predict_log_proba(X), plain.log_posterior(X, y, X, weights, **options), atol=1e-7
    )
    assert_allclose(model.covariances_, plain.covariances(X, y, weights, **options), atol=1e-11)


@given(
    tables((4, 12), features=(129, 160)),
    st.sampled_from([0.05, "if_needed"]),
    st.sampled_from([0, 0.5, 1]),
)
def test_wide_data_match_the_reference(table, shrinkage, pooling):
    X, y = table
    model = (
        ff.LDA(shrinkage=shrinkage)
        if pooling == 1
        else ff.QDA(shrinkage=shrinkage, pooling=pooling)
    )
    new, options = X[::-1] * 0.7, {"shrinkage": shrinkage, "pooling": pooling}
    model.fit(X, y)
    temperature = plain.temperature(X, y, shrinkage=shrinkage) if pooling == 1 else 1
    expected = plain.log_posterior(X, y, new, temperature=temperature, **options)
    assert_allclose(model.predict_log_proba(new), expected, 1e-8, 1e-7)
    expected = plain.distances(new, model.means_, plain.covariances(X, y, **options))
    assert_allclose(model.mahalanobis(new), expected, rtol=1e-8)


@given(tables((14, 40)), st.sampled_from(["pooled", "class"]))
def test_mahalanobis_answers_the_nearest_mean(table, covariance):
    X, y = table
    matrices = plain.covariances(X, y, None, "if_needed", float(covariance == "pooled"))
    expected = plain.distances(X, plain.moments(X, y)[1], matrices).argmin(axis=1)
    assert_array_equal(ff.MahalanobisClassifier(covariance).fit(X, y).predict(X), expected)


@given(fits, seeds, st.sampled_from([0, 1e4]))
def test_row_order_units_and_offsets_change_no_score(fit, seed, offset):
    model, (X, y) = fit
    rng = np.random.default_rng(seed)
    order, moved = (
        rng.permutation(len(y)),
        (X + offset) * 10.0 ** rng.uniform(-100, 100, X.shape[1]),
    )
    found = clone(model).fit(moved[order], y[order]).decision_function(moved)
    assert_allclose(found, clone(model).fit(X, y).decision_function(X), atol=1e-7)


@given(fits, st.sampled_from([0.0, 0.1, 1e9 / 3]), seeds)
def test_constant_and_collinear_columns_are_ignored(fit, constant, seed):
    model, (X, y) = fit
    model = clone(model).set_params(**{k: None for k in model.get_params() if k == "shrinkage"})
    padded = np.c_[np.full(len(y), constant), X, X[:, -1], 1 - X.sum(axis=1)]
    padded = padded[:, np.random.default_rng(seed).permutation(padded.shape[1])]
    assert_allclose(
        model.fit(padded, y).decision_function(padded),
        model.fit(X, y).decision_function(X),
        atol=1e-7,
    )


@given(
    tables((14, 40), (3, 4)),
    st.sampled_from([ff.LDA(shrinkage=None), ff.QDA(shrinkage=None)]),
    st.booleans(),
)
def test_a_separating_direction_decides_and_the_usual_rule_settles_the_rest(table, model, hidden):
    X, y = table

    def flagged(flag):  # In a column of its own, or as the difference of two.
        return np.c_[X, 0.3 * flag + hidden * X[:, 0]]

    fitted, usual = clone(model).fit(flagged(y == 0), y), clone(model).fit(X, y).predict_proba(X)
    assert (fitted.predict(flagged(np.ones(len(y)))) == 0).all()
    found = fitted.predict_proba(flagged(np.zeros(len(y))))
    assert_allclose(found[:, 1:], usual[:, 1:] / usual[:, 1:].sum(axis=1, keepdims=True), atol=1e-6)
    assert np.isfinite(fitted.mahalanobis(flagged(y == 0))).all()


def test_unshrunk_wide_data_are_separated_and_summarised():
    X, y = blobs(0, [8, 9, 7], 200)
    model = ff.LDA(shrinkage=None).fit(X, y)
    assert_array_equal(model.predict(X), y)
    assert model.rank_ == 21
    assert np.isfinite(model.transform(X)).all()
    assert model.summary().wilks == []
    with pytest.raises(ValueError, match="needs more rows"):
        ff.manova(X, y)


@given(tables((14, 40), (3, 4)), st.sampled_from(any_number))
def test_a_class_without_weight_stays_and_is_never_answered(table, model):
    X, y = table
    fitted, without = clone(model).fit(X, y, y != 1), clone(model).fit(X[y != 1], y[y != 1])
    assert_array_equal(fitted.classes_, np.unique(y))
    assert_array_equal(fitted.predict(X), without.predict(X))
    assert (fitted.decision_function(X)[:, 1] == np.finfo(float).min).all()
    assert not fitted.means_[1].any()
    if hasattr(fitted, "predict_proba"):
        assert_allclose(
            fitted.predict_proba(X), np.insert(without.predict_proba(X), 1, 0, axis=1), atol=1e-10
        )
        assert np.isfinite(fitted.predict_log_proba(X)).all()


@given(fits)
def test_whole_weights_are_copies(fit):
    model, (X, y) = fit
    weights = 1 + np.arange(len(y)) % 3 - (np.arange(len(y)) == 0)
    copies = np.repeat(np.arange(len(y)), weights)
    expected = clone(model).fit(X[copies], y[copies]).decision_function(X)
    assert_allclose(clone(model).fit(X, y, weights).decision_function(X), expected, atol=1e-8)


@given(tables((14, 40)), st.sampled_from(any_number), st.integers(1, 30))
def test_batches_and_statistics_equal_one_fit(table, model, size):
    X, y = table
    expected, streamed = clone(model).fit(X, y).decision_function(X), clone(model)
    for start in range(0, len(y), size):
        streamed.partial_fit(X[start : start + size], y[start : start + size])
    assert_allclose(streamed.decision_function(X), expected, atol=1e-8)
    from_stats = clone(model).fit_stats(ff.class_stats(X, y, per_class=True))
    assert_allclose(from_stats.decision_function(X), expected, atol=1e-8)


@given(tables((14, 40)), st.sampled_from([ff.LDA, ff.QDA]), seeds)
def test_costs_give_the_least_expected_cost(table, make, seed):
    X, y = table
    costs = np.random.default_rng(seed).uniform(0, 5, (y.max() + 1,) * 2)
    expected = (make().fit(X, y).predict_proba(X) @ costs).argmin(axis=1)
    assert_array_equal(make(costs=costs).fit(X, y).predict(X), expected)


@given(tables(classes=(3, 5), features=(2, 6)))
def test_the_summary_agrees_with_the_scores(table):
    X, y = table
    model = ff.LDA(shrinkage=None).fit(X, y)
    scores, summary = model.transform(X), model.summary()
    _, means, scatters = plain.moments(np.c_[X, scores], y)
    within, d = scatters.sum(axis=0) / (len(y) - len(means)), X.shape[1]
    spreads = np.sqrt(np.diag(within)[:d, None])

    assert_allclose(within[d:, d:], np.eye(scores.shape[1]), atol=1e-9)
    assert_allclose(summary.centroids, means[:, d:], atol=1e-9)
    assert_allclose(summary.structure, within[:d, d:] / spreads, atol=1e-9)
    assert_allclose(
        summary.standardized_coefficients, summary.raw_coefficients * spreads, atol=1e-9
    )
    tails = np.cumprod(1 / (1 + summary.eigenvalues[::-1]))[::-1]
    assert_allclose([test.statistic for test in summary.wilks], tails)
    assert_allclose(tails[0], plain.wilks(X, y, range(d)))
    functions = np.c_[np.ones(len(y)), X] @ summary.classification_functions.T
    assert_array_equal(functions.argmax(axis=1), model.predict(X))
    assert_allclose(clone(model).fit(X[::-1], y[::-1]).transform(X), scores, atol=1e-7)
    assert "Wilks" in repr(summary)


@given(pairs, weight_kinds)
def test_fisher_thresholds(table, kind):
    X, y = table
    weights = weights_for(y, kind)
    w = np.ones(len(y)) if weights is None else weights
    fitted = {
        rule: ff.FisherDiscriminant(rule, shrinkage=0).fit(X, y, weights)
        for rule in ("bayes", "midpoint", "weighted", "min_error", 0.01)
    }
    _, means, scatters = plain.moments(
        X, y, w * (1 if kind == "whole" else np.count_nonzero(w) / w.sum())
    )
    direction = np.linalg.solve(scatters.sum(axis=0), means[1] - means[0])
    along = X @ direction

    for model in fitted.values():
        assert_allclose(model.direction_, direction, rtol=1e-8)
        assert_array_equal(model.predict(X), along > model.threshold_)
    assert_array_equal(
        fitted["bayes"].predict(X), ff.LDA(shrinkage=0).fit(X, y, weights).predict(X)
    )
    assert_allclose(fitted["midpoint"].threshold_, means.mean(axis=0) @ direction, atol=1e-12)
    assert_allclose(fitted["weighted"].threshold_, np.average(along, weights=w), atol=1e-12)
    assert fitted[0.01].threshold_ == 0.01
    fewest = min(w @ ((along > cut) != y) for cut in [-np.inf, *along])
    assert_allclose(w @ (fitted["min_error"].predict(X) != y), fewest, atol=1e-12)


@given(pairs, st.sampled_from([(-1, 1), (1000, -1000), (0, 3)]), st.booleans())
def test_regression_is_least_squares(table, targets, separated):
    X, y = table
    X, values = np.c_[X, y] if separated else X, np.array(targets)[y]
    model = ff.RegressionClassifier(targets).fit(X, y)
    expected = np.linalg.lstsq(np.c_[np.ones(len(y)), X], values)[0]
    assert_allclose(np.r_[model.regression_intercept_, model.regression_coef_], expected, atol=1e-7)
    nearest = np.abs(model.predict_value(X)[:, None] - targets).argmin(axis=1)
    assert_array_equal(model.predict(X), nearest)
    assert np.isfinite(model.summary().intervals).all()


def test_an_exact_tie_goes_to_the_first_class():
    X, y = np.array([[-3.0], [-1], [1], [3]]), ["a", "a", "b", "b"]
    for model in [*any_number, *two_classes, ff.LinearSVM()]:
        assert clone(model).fit(X, y).predict([[0.0]]) == ["a"], model


def test_a_singular_class_is_named_with_the_remedy():
    X, y = blobs(1, [30, 30, 3], 4)
    with pytest.raises(ValueError, match=r'class 2 .*shrinkage="auto"'):
        ff.QDA(shrinkage=None).fit(X, y)
    X[y == 1, 2] = 7
    with pytest.raises(ValueError, match=r"class 1 .*column 2.*pooling"):
        ff.QDA().fit(X, y)
    assert ff.QDA(pooling=0.1).fit(X, y).score(X, y) > 0.7


def test_accuracy_does_not_collapse_when_rows_are_few():
    X, y = blobs(2, [1021, 1021], 40, apart=1.2)
    default, textbook = (ff.LDA(shrinkage=g).fit(X[:44], y[:44]) for g in ("if_needed", None))
    assert default.score(X[44:], y[44:]) > textbook.score(X[44:], y[44:]) + 0.1
    assert ff.LDA().fit(X[:402], y[:402]).shrinkage_ == 0
    assert 0 < ff.LDA().fit(X[:401], y[:401]).shrinkage_ < 0.003


@given(fits, st.sampled_from([1e-3, 3.3, 1e5 + 0.1]))
def test_the_scale_of_fractional_weights_changes_nothing(fit, factor):
    model, (X, y) = fit
    weights = weights_for(y, "real")
    expected = clone(model).fit(X, y, weights).decision_function(X)
    assert_allclose(
        clone(model).fit(X, y, factor * weights).decision_function(X), expected, atol=1e-8
    )


def test_one_fractional_batch_makes_all_weights_relative():
    X, y = blobs(3, [20, 20], 8)
    weights = np.r_[np.full(20, 3.0), np.full(20, 2.5)]
    model = ff.LDA().partial_fit(X[:20], y[:20], None, weights[:20])
    model.partial_fit(X[20:], y[20:], None, weights[20:])
    assert_allclose(model.coef_, ff.LDA().fit(X, y, weights / 7).coef_)


@given(tables((8, 14), (2, 2), (6, 12)))
def test_fisher_and_the_summary_follow_lda_where_given_priors_meet_a_temperature(table):
    X, y = table
    lda, fisher = (make(priors=[4, 1]).fit(X, y) for make in (ff.LDA, ff.FisherDiscriminant))
    functions = np.c_[np.ones(len(y)), X] @ lda.summary().classification_functions.T
    assert_allclose(functions[:, 1] - functions[:, 0], lda.decision_function(X), atol=1e-9)
    scores = lda.temperature_ * (len(y) - 2) * fisher.decision_function(X)
    assert_allclose(scores, lda.decision_function(X), atol=1e-9)


@pytest.mark.parametrize("model", [*any_number, *two_classes, ff.LDACV(2, 2)], ids=repr)
@pytest.mark.parametrize("n_weighted", [1, 9])
@pytest.mark.parametrize("label", [0, 1])
def test_the_only_class_with_weight_is_always_answered(model, n_weighted, label):
    X, y = blobs(4, [9, 9], 3)
    weights = (y == label) & (np.cumsum(y == label) <= (9 if hasattr(model, "cv") else n_weighted))
    fitted = clone(model).fit(X, y, weights)
    assert_array_equal(fitted.predict(X), label)
    assert np.isfinite(fitted.decision_function(X)).all()


@pytest.mark.parametrize("model", [*any_number, *two_classes, ff.LDACV(2, 2)], ids=repr)
def test_no_edit_of_a_returned_array_changes_a_model_or_its_statistics(model):
    X, y = blobs(5, [20, 20], 3)
    statistics, model = ff.class_stats(X, y, per_class=True), clone(model).fit(X, y)
    if hasattr(model, "fit_stats"):
        model.fit_stats(statistics)

    def outputs():
        refitted = ff.LDA().fit_stats(statistics)
        return [m.decision_function(Z) for m in (model, refitted) for Z in (X, sparse.csr_array(X))]

    before, summary = outputs(), getattr(model, "summary", tuple)()
    for owner in (model, statistics, summary):
        for name, value in inspect.getmembers(owner, lambda v: isinstance(v, np.ndarray)):
            if not name.startswith("_") and value.flags.writeable:
                value[...] = 7
    assert_array_equal(outputs(), before)


@given(seeds, st.sampled_from([5, 9, 40]))
def test_shares_lose_one_rank_in_any_order(seed, d):
    rng, y = np.random.default_rng(seed), np.arange(600) % 2
    sizes = np.r_[1, np.logspace(0, -6, d - 1)]
    shares = np.exp(rng.normal(0.1 * y[:, None] * rng.standard_normal(d), 0.3)) * sizes
    shares /= shares.sum(axis=1, keepdims=True)
    order = np.arange(d) if seed % 2 else rng.permutation(d)
    model, free = ff.LDA().fit(shares[:, order], y), shares[:, 1:]
    assert model.rank_ == d - 1
    expected = ff.LDA().fit(free, y).decision_function(free)
    assert_allclose(model.decision_function(shares[:, order]), expected, atol=1e-7)
    found, refitted = (
        ff.evaluate(ff.LDA(), Z, y, 20).decision_values for Z in (shares[:, order], free)
    )
    assert_allclose(found, refitted, atol=1e-7)


def test_typicality_where_nothing_varies_and_a_class_has_no_weight():
    X = np.zeros((2, 1))
    assert ff.QDA().fit(X, [0, 1], [1.0, 0.0]).typicality(X).tolist() == [[1, 0], [1, 0]]
