import json
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import KFold
from sklearn.pipeline import make_pipeline

import fastfisher as ff

STORED = Path(__file__).parent / "stored"
X = pd.DataFrame(np.sin(np.arange(1, 145) ** 2).reshape(36, 4), columns=["a", "b", "=c", "中"])
Y = np.array(["NA", "oak"])[np.arange(36) % 2]
X["a"] += Y == "oak"
FIRST_MODELS = {
    "lda": ff.LDA({"NA": 1, "oak": 3}, "auto", 1, costs=np.array([[0, 1], [2, 0]])),
    "qda": ff.QDA(shrinkage="auto", pooling=0.2),
    "mahalanobis": ff.MahalanobisClassifier(),
    "fisher": ff.FisherDiscriminant("min_error"),
    "regression": ff.RegressionClassifier((10, -10), "min_error"),
    "svm": ff.LinearSVM(class_weight={"oak": 2.0}, standardize=True),
    "lda_cv": ff.LDACV(3, KFold(3)),
    "svm_cv": ff.LinearSVMCV([0.1, 1]),
    "contribution": ff.ContributionSelector(ff.LDA(), 2),
    "stepwise": ff.StepwiseSelector(2, keep=("b",)),
    "best_subset": ff.BestSubsetSelector(2, feature_groups=["x", "y", "y", "z"]),
}
MODELS = FIRST_MODELS | {
    "logistic": ff.LogisticRegression(np.inf),
    "logistic_cv": ff.LogisticRegressionCV([0.1, 1]),
    "sparse": ff.SparseClassifier(),
    "sparse_fisher": ff.SparseClassifier("fisher", n_features=2),
}


def outputs(model):
    if isinstance(model, ff.ClassStats):
        model = ff.QDA(shrinkage=None).fit_stats(model)
    return model.decision_function(X) if hasattr(model, "predict") else model.transform(X)


def public(model):
    values = {
        name: getattr(model, name)
        for name in dir(model)
        if name[-1] == "_" != name[0] and hasattr(model, name)
    }
    if path := values.get("path_"):
        values["path_"] = [path.coef(i) for i in range(len(path.alphas))]
    return values


def stored_file(name):
    """In the oldest format that has such a model."""
    return min(STORED.glob(f"v*/{name}.ffm"))


@pytest.mark.parametrize("name", list(MODELS))
def test_a_model_comes_back_whole(name, tmp_path):
    model = clone(MODELS[name]).fit(X, Y)
    ff.save(model, tmp_path / "model")
    loaded = ff.load(tmp_path / "model")
    assert repr(loaded) == repr(model)
    assert_allclose(outputs(loaded), outputs(model), atol=1e-12)
    assert public(loaded).keys() == public(model).keys()
    for key, value in public(model).items():
        is_float = np.asarray(value).dtype.kind == "f"
        (assert_allclose if is_float else assert_array_equal)(
            public(loaded)[key], value, err_msg=key
        )


@pytest.mark.parametrize(
    ("name", "version"),
    [(name, "v1") for name in [*FIRST_MODELS, "stats"]]
    + [(name, "v2") for name in [*MODELS, "stats"]],
)
def test_files_of_every_version_still_open(name, version):
    expected = json.loads((STORED / version / "outputs.json").read_text())[name]
    assert_allclose(outputs(ff.load(STORED / version / f"{name}.ffm")), expected, atol=1e-10)


def test_a_stored_pipeline_still_opens():
    expected = json.loads((STORED / "v2" / "outputs.json").read_text())["pipeline"]
    assert_allclose(outputs(ff.load(STORED / "v2" / "pipeline.ffm")), expected, atol=1e-10)


def test_a_stored_study_still_opens():
    found = ff.load(STORED / "v2" / "study.ffm")
    expected = json.loads((STORED / "v2" / "outputs.json").read_text())["study"]
    raw = X.assign(b=X["b"].where(X["b"] < 0.9), soil=np.array(["clay", "sand", "peat"] * 12))
    assert_allclose(found.predict_proba(raw)[:, 1], expected, atol=1e-10)
    assert "Conclusion" in repr(found)


MOVED = json.loads((STORED / "v1" / "moved_outputs.json").read_text())


@pytest.mark.parametrize("name", list(MOVED))
def test_version_1_keeps_its_outputs_where_the_defaults_have_moved(name, tmp_path):
    """Small samples and fractional weights, solved or as partial_fit left them."""
    loaded = ff.load(STORED / "v1" / f"moved_{name}.ffm")
    ff.save(loaded, tmp_path / "again")
    rows = np.sin(np.arange(4 * loaded.n_features_in_) ** 2).reshape(4, -1)
    for model in (loaded, ff.load(tmp_path / "again")):
        for method, expected in MOVED[name].items():
            assert_allclose(getattr(model, method)(rows), expected, 1e-8, 1e-12, err_msg=method)


def test_a_temperature_and_the_parameters_of_a_batch_are_stored(tmp_path):
    for priors in (None, [1, 9]):
        model = ff.LDA(priors).partial_fit(X[:12], Y[:12]).set_params(shrinkage=1)
        ff.save(model, tmp_path / "model")
        loaded, expected = ff.load(tmp_path / "model"), ff.LDA(priors).fit(X[:12], Y[:12])
        assert loaded.temperature_ == expected.temperature_ < 1
        for method in ("predict_proba", "decision_function", "typicality"):
            assert_allclose(getattr(loaded, method)(X), getattr(expected, method)(X))


def test_unfitted_half_fitted_and_wide_models(tmp_path):
    def round_trip(model):
        ff.save(model, tmp_path / "model")
        return ff.load(tmp_path / "model")

    assert np.inf == round_trip(ff.LinearSVM(C=np.inf)).C
    resumed = round_trip(ff.LDA().partial_fit(X[:1], Y[:1])).partial_fit(X[1:], Y[1:])
    assert_allclose(resumed.coef_, ff.LDA().fit(X, Y).coef_)
    wide = np.random.default_rng(0).standard_normal((36, 3000))
    model = ff.LDA().fit(wide, Y)
    assert_allclose(round_trip(model).mahalanobis(wide), model.mahalanobis(wide))
    assert (tmp_path / "model").stat().st_size < 1.3 * wide.nbytes


@pytest.mark.parametrize(
    "other",
    [
        make_pipeline(ff.LDA(), LogisticRegression()),
        LogisticRegression(),
        ff.ContributionSelector(LogisticRegression(), 1),
    ],
)
def test_what_needs_pickle_is_refused_by_name_and_harms_nothing(other, tmp_path):
    (tmp_path / "model").write_text("earlier")
    with pytest.raises(TypeError, match="A LogisticRegression of sklearn cannot be stored"):
        ff.save(other, tmp_path / "model")
    assert [path.read_text() for path in tmp_path.iterdir()] == ["earlier"]


def rewritten(name, path, change):
    with zipfile.ZipFile(stored_file(name)) as old, zipfile.ZipFile(path, "w") as new:
        for member in old.namelist():
            new.writestr(member, change(member, old))
    return path


def test_a_newer_file_says_so(tmp_path):
    path = rewritten(
        "lda",
        tmp_path / "m",
        lambda member, old: old.read(member).replace(b'"version": 1', b'"version": 3'),
    )
    with pytest.raises(ValueError, match="version 3, from a newer fastfisher"):
        ff.load(path)


@settings(max_examples=300)
@given(st.sampled_from([*MODELS, "stats"]), st.integers(0, 10**6), st.integers(0, 255))
def test_damage_is_noticed_or_harmless(tmp_path, name, place, byte):
    whole = stored_file(name)
    content = bytearray(whole.read_bytes())
    at = place % len(content)
    content[at:] = b"" if byte < 20 else bytes([byte]) + content[at + 1 :]
    (tmp_path / "m").write_bytes(content)
    try:
        loaded = ff.load(tmp_path / "m")
    except ValueError as error:
        assert "damaged" in str(error)
    else:
        assert_array_equal(outputs(loaded), outputs(ff.load(whole)))


@settings(max_examples=200)
@given(st.sampled_from([*MODELS, "stats"]), st.integers(0, 12), st.integers(0, 12))
def test_arrays_in_the_wrong_places_crash_nothing(tmp_path, name, a, b):
    def swap(member, old):
        return old.read(
            f"{b}.npy" if member == f"{a}.npy" and f"{b}.npy" in old.namelist() else member
        )

    try:
        found = outputs(ff.load(rewritten(name, tmp_path / "m", swap)))
    except ValueError:
        return
    assert np.isfinite(found).all()
