"""Misleading defaults and singular tables: the right value in each case."""

import numpy as np
import pytest
import sklearn
from numpy.testing import assert_allclose, assert_array_equal
from scipy import special, stats
from sklearn.model_selection import GridSearchCV, KFold, StratifiedKFold, cross_val_predict
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import fastfisher as ff


def correlated(seed, n, d, classes=2, strength=1.0):
    """Gaussian classes that share a covariance with three factors."""
    rng, y = np.random.default_rng(seed), np.arange(n) % classes
    X = rng.standard_normal((n, d))
    X += strength * rng.standard_normal((n, 3)) @ rng.standard_normal((3, d))
    return X + 2 / np.sqrt(d) * rng.standard_normal((classes, d))[y], y


def pooled(X, y):
    """The class means and their common covariance."""
    means = np.array([X[y == k].mean(axis=0) for k in range(y.max() + 1)])
    return means, (X - means[y]).T @ (X - means[y]) / (len(y) - len(means))


def lda_scores(X, y, new, shrinkage=0.0):
    """The textbook log odds of two classes."""
    means, spread = pooled(X, y)
    spread = (1 - shrinkage) * spread + shrinkage * np.diag(spread.diagonal())
    w = np.linalg.solve(spread, means[1] - means[0])
    return (new - means.mean(axis=0)) @ w + special.logit(y.mean())


def needed_shrinkage(X, y):
    """The "auto" estimate, faded out between five and ten degrees of freedom a column."""
    means, spread = pooled(X, y)
    p, dof = X.shape[1], len(y) - len(means)
    squares = (spread**2 / np.outer(spread.diagonal(), spread.diagonal())).sum()
    oracle = ((1 - 2 / p) * squares + p**2) / ((dof + 1 - 2 / p) * (squares - p))
    return min(1, max(oracle, (p / (p + dof)) ** 2)) * np.clip(10 * p / dof - 1, 0, 1)


def test_a_missing_value_code_in_a_test_row_does_not_cost_its_fold_any_column():
    y = np.arange(100) % 2
    X = np.random.default_rng(0).standard_normal((100, 6)) + np.outer(y, [0, 0, 0, 1, 2, 2])
    X[3] = 99999999
    train, test = next(StratifiedKFold(5).split(X, y))
    expected = np.mean((lda_scores(X[train], y[train], X[test]) > 0) == y[test])

    found = ff.decode(ff.LDA(), X[:, :, None], y)

    assert found[0, 0] == pytest.approx(expected)


class BlocksInTime:
    """A splitter that reads the time from the first column."""

    def get_n_splits(self, X=None, y=None, groups=None):
        return 4

    def split(self, X, y=None, groups=None):
        order = np.argsort(np.asarray(X)[:, 0], kind="stable")
        for test in np.array_split(order, 4):
            yield np.setdiff1d(order, test), test


@pytest.mark.parametrize(
    ("name", "parameter", "values"), [("LDA", "shrinkage", [0.1, 1]), ("LinearSVM", "C", [0.01, 1])]
)
def test_tuned_models_hand_their_splitter_the_table(name, parameter, values):
    X, y = correlated(5, 200, 8)
    search = GridSearchCV(getattr(ff, name)(), {parameter: values}, cv=BlocksInTime()).fit(X, y)

    found = getattr(ff, name + "CV")(values, cv=BlocksInTime()).fit(X, y)

    assert_allclose(found.scores_, [search.cv_results_[f"split{f}_test_score"] for f in range(4)])


def test_routed_weights_reach_only_the_steps_that_ask_for_them():
    X, y = correlated(6, 120, 4)
    weights = np.random.default_rng(7).uniform(1, 5, 120) ** 3

    with sklearn.config_context(enable_metadata_routing=True):
        model = make_pipeline(
            StandardScaler().set_fit_request(sample_weight=True),
            ff.LDA().set_fit_request(sample_weight=False),
        )
        found = ff.evaluate(model, X, y, sample_weight=weights).decision_values
        expected = cross_val_predict(
            model, X, y, params={"sample_weight": weights}, method="decision_function"
        )

    assert_allclose(found, expected, atol=1e-7)


def test_shrinkage_fades_out_between_five_and_ten_rows_a_column():
    X, y = correlated(18, 300, 20)

    for dof in (39, 40, 41, 100, 101, 150, 199, 200, 298):
        rows = X[: dof + 2], y[: dof + 2]
        model, expected = ff.LDA().fit(*rows), needed_shrinkage(*rows)
        assert model.shrinkage_ == pytest.approx(expected, abs=1e-9), dof
        assert_allclose(model.decision_function(X), lda_scores(*rows, X, expected), atol=1e-7)


@pytest.mark.parametrize("folds", [3, 21, 42])
def test_every_fold_fades_its_own_shrinkage(folds):
    X, y = correlated(19, 42, 5)
    expected = [
        lda_scores(X[train], y[train], X[test], needed_shrinkage(X[train], y[train]))
        for train, test in KFold(folds).split(X)
    ]

    found = ff.evaluate(ff.LDA(), X, y, cv="loo" if folds == 42 else KFold(folds))

    assert_allclose(found.decision_values, np.concatenate(expected), atol=1e-7)


@pytest.mark.parametrize("shrinkage", ["if_needed", "auto"])
def test_scaling_fractional_weights_changes_neither_shrinkage_nor_direction(shrinkage):
    X, y = correlated(20, 34, 30)
    weights = np.random.default_rng(21).uniform(0.5, 1.5, 34)
    plain = ff.LDA(shrinkage=shrinkage).fit(X, y, sample_weight=weights)

    for factor in (0.01, 3.5, 1000.5):
        even = ff.LDA(shrinkage=shrinkage).fit(X, y, sample_weight=np.full(34, factor))
        scaled = ff.LDA(shrinkage=shrinkage).fit(X, y, sample_weight=factor * weights)
        assert even.shrinkage_ == pytest.approx(needed_shrinkage(X, y))
        assert scaled.shrinkage_ == pytest.approx(plain.shrinkage_)
        length = np.linalg.norm(plain.coef_) / np.linalg.norm(scaled.coef_)
        assert_allclose(length * scaled.coef_, plain.coef_, atol=1e-8)


def test_whole_weights_are_copies_under_the_default_shrinkage():
    (X, y), counts = correlated(29, 40, 12), 1 + np.arange(40) % 3
    copies = np.repeat(X, counts, axis=0), np.repeat(y, counts)

    found = ff.LDA().fit(X, y, sample_weight=counts).decision_function(X)

    assert_allclose(found, lda_scores(*copies, X, needed_shrinkage(*copies)), atol=1e-7)


@pytest.mark.parametrize(("n", "d", "every", "most"), [(60, 1000, 2, 0.75), (100, 300, 10, 0.45)])
def test_lda_is_not_sure_of_itself_on_wide_noise(n, d, every, most):
    rng, y = np.random.default_rng(22), (np.arange(n + 500) % every == 0).astype(int)
    losses = []
    for _ in range(12):
        X = rng.standard_normal((n + 500, d))
        logs = ff.LDA().fit(X[:n], y[:n]).predict_log_proba(X[n:])
        losses.append(-logs[np.arange(500), y[n:]].mean())

    assert np.mean(losses) <= most


def test_temperature_softens_the_probabilities_and_leaves_the_scores():
    X, y = correlated(23, 240, 100)
    rows, new = (X[:40], y[:40]), X[40:]
    scores = lda_scores(*rows, new, needed_shrinkage(*rows))

    model = ff.LDA().fit(*rows)

    chances = special.expit(model.temperature_ * scores)
    assert 0 < model.temperature_ < 1
    assert_allclose(model.decision_function(new), scores, atol=1e-7)
    assert_allclose(model.predict_proba(new)[:, 1], chances, atol=1e-8)
    assert_array_equal(model.predict(new), scores > 0)
    assert_array_equal(ff.LDA(costs=[[0, 1], [4, 0]]).fit(*rows).predict(new), chances > 0.2)
    from_stats = ff.LDA().fit_stats(ff.class_stats(*rows))
    assert from_stats.temperature_ == pytest.approx(model.temperature_)


def test_given_priors_are_not_tempered():
    X, y = correlated(30, 240, 100)
    evidence = lda_scores(X[:40], y[:40], X[40:], needed_shrinkage(X[:40], y[:40]))

    model = ff.LDA(priors=[0.9, 0.1]).fit(X[:40], y[:40])

    odds = model.temperature_ * evidence + special.logit(0.1)
    assert 0 < model.temperature_ < 1
    assert_allclose(model.predict_proba(X[40:])[:, 1], special.expit(odds), atol=1e-8)
    assert_array_equal(model.predict(X[40:]), odds > 0)


def test_temperature_reaches_one_without_a_jump():
    X, y = correlated(24, 202, 20)

    assert ff.LDA().fit(X, y).temperature_ == 1
    assert ff.LDA().fit(X[:201], y[:201]).temperature_ > 0.97
    assert ff.LDA(shrinkage=0.3).fit(X[:30], y[:30]).temperature_ == 1


def test_unshrunk_typicality_is_the_f_tail_of_a_new_member():
    X, y = correlated(25, 131, 10)
    (means, spread), counts, dof = pooled(X[:31], y[:31]), np.bincount(y[:31]), 29
    gaps = X[31:, None] - means
    distances = np.einsum("nkd,de,nke->nk", gaps, np.linalg.inv(spread), gaps)
    f = distances * counts / (counts + 1) * (dof - 9) / (dof * 10)

    found = ff.LDA(shrinkage=None).fit(X[:31], y[:31]).typicality(X[31:])

    assert_allclose(found, stats.f.sf(f, 10, dof - 9), rtol=1e-6)


@pytest.mark.parametrize(("n", "d", "strength"), [(54, 25, 1.0), (30, 1000, 0.1)])
def test_default_typicality_of_small_samples_flags_strangers_and_few_members(n, d, strength):
    members, strangers = [], []
    for seed in range(20):
        X, y = correlated(seed, n + 500, d, strength=strength)
        model = ff.LDA().fit(X[:n], y[:n])
        members.append(model.typicality(X[n:])[np.arange(500), y[n:]] < 0.001)
        strangers.append(model.typicality(5 * X[n:]).max(axis=1) < 0.001)

    assert np.mean(members) < 0.01
    assert np.mean(strangers) > 0.9


def test_roys_root_holds_its_level():
    rng, y = np.random.default_rng(26), np.arange(100) % 5

    tests = [ff.manova(rng.standard_normal((100, 10)), y).roy for _ in range(2500)]

    assert 0.03 <= np.mean([test.p_value < 0.05 for test in tests]) <= 0.07


def test_boxs_m_holds_its_level_in_small_classes():
    rng, y = np.random.default_rng(27), np.arange(50) % 2

    tests = [ff.box_m(rng.standard_normal((50, 20)), y) for _ in range(2500)]

    assert 0.03 <= np.mean([test.p_value < 0.05 for test in tests]) <= 0.07


def tables_of_shares():
    """Five shares from major to trace, and the same information in four well-scaled columns."""
    y = np.arange(400) % 2
    for seed in range(20):
        logs = np.random.default_rng(seed).normal(np.outer(y, [0.15, 0, -0.15, 0.15, 0]), 0.3)
        shares = np.exp(logs) * [1, 1, 1e-2, 1e-4, 1e-6]
        shares /= shares.sum(axis=1, keepdims=True)
        yield shares, shares[:, 1:] / shares[:, 1:].std(axis=0), y


def test_qda_on_shares_equals_qda_without_the_redundant_one():
    for shares, free, y in tables_of_shares():
        first, second = (
            stats.multivariate_normal(rows.mean(axis=0), np.cov(rows.T)).logpdf(free)
            for rows in (free[y == 0], free[y == 1])
        )
        found = ff.QDA().fit(shares, y).predict_proba(shares)[:, 1]
        assert_allclose(found, special.expit(second - first), atol=1e-4)


def test_the_redundant_share_counts_in_no_rank_and_no_degree_of_freedom():
    for shares, free, y in tables_of_shares():
        wilks, box = ff.manova(shares, y).wilks, ff.box_m(shares, y)
        assert (ff.LDA().fit(shares, y).rank_, wilks.df1, wilks.df2, box.df) == (4, 4, 395, 10)
        assert box.statistic == pytest.approx(ff.box_m(free, y).statistic, rel=1e-4)
