"""Agreement with R, and with the WDBC study in exact arithmetic."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import fastfisher as ff

from .reference import table, values

pytestmark = pytest.mark.filterwarnings("error::sklearn.exceptions.ConvergenceWarning")

each_table = pytest.mark.parametrize("name", ["iris", "wine", "wdbc"])
STUDY, WDBC = values("wdbc_study"), ff.datasets.load_wdbc()


def malignant(model, columns=slice(None)):
    return np.flatnonzero(model.predict(WDBC.X_new[:, columns]) == "M").tolist()


def errors(model):
    return np.sum(model.predict(WDBC.X) != WDBC.y)


def assert_fields(result, expected):
    for field, value in expected.items():
        assert_allclose(getattr(result, field), value, rtol=1e-8, err_msg=field)


def test_the_bundled_data_are_the_study_s():
    for found, expected in zip((WDBC.X, WDBC.y, WDBC.X_new), table("wdbc"), strict=True):
        assert_array_equal(found, expected)
    assert np.flatnonzero(WDBC.y_new == "M").tolist() == STUDY["data"]["test_malignant_index"]


@each_table
@pytest.mark.parametrize("key", ["lda", "lda_priors"])
def test_lda_equals_mass(name, key):
    (X, y, new), r = table(name), values(name)[key]
    model = ff.LDA(None if key == "lda" else r["priors"], shrinkage=None).fit(X, y)
    signs = np.sign(np.sum(model.scalings_ * r["scalings"], axis=0))
    squares = np.square(r["singular_values"])
    assert_allclose(model.scalings_ * signs, r["scalings"], rtol=1e-8)
    assert_allclose(model.transform(new) * signs, r["test_scores"], atol=1e-8)
    assert_allclose(model.predict_proba(new), r["test_posterior"], atol=1e-8)
    assert_allclose(model.explained_variance_ratio_, squares / squares.sum(), rtol=1e-8)


@each_table
def test_qda_equals_mass(name):
    (X, y, new), r = table(name), values(name)["qda"]
    assert_allclose(
        ff.QDA(shrinkage=None).fit(X, y).predict_proba(new), r["test_posterior"], atol=1e-8
    )


@each_table
@pytest.mark.parametrize("key", ["lda", "lda_priors", "qda"])
def test_leave_one_out_equals_mass(name, key):
    (X, y, _), r = table(name), values(name)[key]
    model = (ff.QDA if key == "qda" else ff.LDA)(r["priors"], shrinkage=None)
    expected = np.array(r["loo_posterior"], dtype=float)
    known = ~np.isnan(expected[:, 0])
    assert_allclose(
        ff.evaluate(model, X, y, cv="loo").probabilities[known], expected[known], atol=1e-8
    )


@each_table
def test_significance_equals_r(name):
    (X, y, _), r = table(name), values(name)
    # R's p-values for these two do not hold their level. Roy's is a lower bound.
    roy, box = dict(r["manova"]["roy"]), dict(r["box_m"])
    assert ff.manova(X, y).roy.p_value >= (1 - 1e-8) * roy.pop("p_value")
    del box["p_value"]
    for test, expected in (r["manova"] | {"roy": roy}).items():
        assert_fields(getattr(ff.manova(X, y), test), expected)
    assert_fields(ff.anova(X, y), r["anova"])
    assert_fields(ff.box_m(X, y), box)
    assert_fields(ff.box_m(np.c_[X, X[:, 0], np.ones(len(y))], y), box)
    assert_fields(ff.manova(np.c_[X, X[:, 0], np.ones(len(y))], y).wilks, r["manova"]["wilks"])
    model = ff.LDA().fit(X, y)
    assert_allclose(model.canonical_correlations_, r["canonical"]["correlations"], rtol=1e-8)
    assert_allclose(model.summary().eigenvalues, r["canonical"]["eigenvalues"], rtol=1e-8)


@each_table
def test_selection_equals_r(name):
    (X, y, _), r = table(name), values(name)
    steps = ff.StepwiseSelector(len(r["forward"]["order"])).fit(X, y).steps_
    assert [step.feature for step in steps] == r["forward"]["order"]
    assert_allclose([step.wilks for step in steps], r["forward"]["wilks"], rtol=1e-8)
    assert_allclose([step.f for step in steps], r["forward"]["f_to_enter"], rtol=1e-8)
    best = ff.BestSubsetSelector(len(r["best_subsets"])).fit(X, y)
    assert best.proven_
    for size, expected in r["best_subsets"].items():
        assert best.subsets_[int(size)] == expected["features"]
        assert_allclose(best.wilks_[int(size)], expected["wilks"], rtol=1e-8)


def test_the_study_s_mahalanobis_rule():
    model, exact = ff.MahalanobisClassifier().fit(WDBC.X, WDBC.y), STUDY["mahalanobis"]
    assert errors(model) == 14
    assert malignant(model) == exact["published"]["test_malignant_index"]
    assert_allclose(model.mahalanobis(WDBC.X_new), exact["test_squared_distances"], rtol=1e-8)


def test_the_study_s_fisher_discriminant():
    model, exact = ff.FisherDiscriminant("min_error").fit(WDBC.X, WDBC.y), STUDY["fisher"]
    summary, test = model.summary(), dict(exact["hotelling"])
    assert errors(model) == 9
    assert_allclose(498 * model.direction_, exact["direction"], rtol=1e-8)
    assert_allclose(
        498 * model.threshold_, np.mean(exact["min_error_threshold_interval"]), rtol=1e-8
    )
    assert_fields(summary, {"distance_squared": exact["d2"], "t_squared": test.pop("t2"), **test})
    assert_allclose(498 * ff.contributions(model), exact["contributions"], rtol=1e-8)
    selector = ff.ContributionSelector(ff.FisherDiscriminant(), 5).fit(WDBC.X, WDBC.y)
    assert selector.get_support(indices=True).tolist() == [0, 2, 5, 20, 23]
    left_out = ff.evaluate(ff.FisherDiscriminant("midpoint"), WDBC.X, WDBC.y, cv="loo")
    assert np.flatnonzero(left_out.predictions != WDBC.y).tolist() == exact["loo_error_index"]


def test_the_study_s_regression():
    model, exact = ff.RegressionClassifier((1000, -1000)).fit(WDBC.X, WDBC.y), STUDY["regression"]
    names = ["coefficients", "standard_errors", "f", "p_value", "error_variance"]
    renamed = {"intervals": exact["confidence_intervals"], "r_squared": exact["r2"]}
    assert_fields(model.summary(), {name: exact[name] for name in names} | renamed)
    residuals = model.residuals(WDBC.X, WDBC.y)
    assert_allclose(residuals.intervals, exact["residual_intervals"], atol=1e-6)
    assert residuals.outliers.tolist() == exact["outlier_index"]
    assert (errors(model), malignant(model)) == (16, exact["test_malignant_index"])


@pytest.mark.parametrize("solver", ["auto", "cd", "newton"])
def test_the_study_s_hard_margin(solver):
    model, exact = ff.LinearSVM(C=np.inf, solver=solver).fit(WDBC.X, WDBC.y), STUDY["svm_hard"]
    assert_allclose(-model.coef_[0], exact["w"], rtol=1e-7)
    assert_allclose(
        [-model.intercept_[0], *model.margin_], [exact["b"], exact["margin_width"]], rtol=1e-7
    )
    assert model.support_.tolist() == exact["support_index"]
    assert_allclose(np.abs(model.dual_coef_[0]), exact["alpha"], rtol=1e-6)
    assert malignant(model) == exact["test_malignant_index"]


def test_the_hard_margin_left_out_and_cut_down():
    hard, six = ff.LinearSVM(C=np.inf), STUDY["svm_hard"]["top6_index"]
    assert ff.evaluate(hard, WDBC.X, WDBC.y, cv="loo").errors == 29
    assert (
        ff.ContributionSelector(hard, 6).fit(WDBC.X, WDBC.y).get_support(indices=True).tolist()
        == six
    )
    with pytest.raises(ff.NotSeparableError) as caught:
        hard.fit(WDBC.X[:, six], WDBC.y)
    points = [caught.value.weights[WDBC.y == k] @ WDBC.X[WDBC.y == k][:, six] for k in "BM"]
    assert_allclose(*points, rtol=1e-10)


@pytest.mark.parametrize("key", ["svm_soft_six", "svm_soft_raw", "svm_soft_standardised"])
def test_the_study_s_soft_margins(key):
    exact, columns = STUDY[key], STUDY[key]["feature_index"]
    model = ff.LinearSVM(standardize="standardised" in key).fit(WDBC.X[:, columns], WDBC.y)
    assert_allclose(model.objective_, [exact["objective"]], rtol=1e-10)
    assert_allclose(
        -model.decision_function(WDBC.X_new[:, columns]), exact["test_scores"], atol=1e-7
    )
    assert model.support_.tolist() == exact["support_index"]


@pytest.mark.parametrize("rule", ["midpoint", "bayes"])
def test_the_two_class_script(rule):
    (X, y, new), exact = table("two_class_3d"), values("two_class_3d")
    model = ff.FisherDiscriminant(rule, priors=exact["priors"]).fit(X, y)
    assert_allclose(-model.direction_, exact["w"], rtol=1e-10)
    assert_allclose(model.threshold_, exact[rule]["w0"], rtol=1e-10)
    assert_allclose(model.project(new), exact["test_projections"], rtol=1e-10)
    assert_allclose(model.transform(new), -new @ np.array(exact["w"])[:, None], rtol=1e-10)
    assert model.predict(new).tolist() == exact[rule]["test_class"]
