import base64
import re
import sys

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st
from matplotlib import pyplot
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.metrics import make_scorer, recall_score
from sklearn.model_selection import KFold, RepeatedKFold, ShuffleSplit
from sklearn.pipeline import make_pipeline

import fastfisher as ff
from fastfisher.studies import candidates, encoding
from fastfisher.studies.rows import MOST_SEARCHED

from .recipes import blobs

HOSTILE = ["<script>alert(1)</script>", "$x$", "=1+1", "中文", "_hidden", "$\\frac$"]


@pytest.fixture(autouse=True)
def close_figures():
    yield
    pyplot.close("all")


def test_the_model_problem():
    data = ff.datasets.load_wdbc()
    found = ff.study(data.X, data.y, data.X_new, scoring="accuracy")
    errors = {name: result.errors for name, result in found.comparison.evaluations.items()}
    left_out = [
        ff.evaluate(found.models[name], data.X, data.y, "loo").errors
        for name in ("Mahalanobis", "LDA", "Hard-margin SVM")
    ]
    assert left_out == [17, 19, 29]
    assert errors[found.comparison.best] == min(errors.values())
    assert found.training_errors["Fisher"] == 9
    assert np.sum(found.predictions["Hard-margin SVM"] == "M") == 19
    assert_array_equal(found.disagree, pd.DataFrame(found.predictions).nunique(axis=1) > 1)
    assert found.selection.subsets_[4] == [1, 20, 23, 24]
    assert not found.atypical.any()
    assert repr(found).startswith("Conclusion")


def test_what_does_not_apply_is_reported_and_the_rest_go_on(tmp_path):
    X, y = blobs(0, [40, 40, 1], 3, apart=0.2)
    found = ff.study(sparse.csr_array(X), y, [[0, 0, 0], [50, 50, 50]], cv=4)
    assert list(found.predictions) == ["Mahalanobis", "LDA", "QDA", "SVM", "Logistic", "Sparse"]
    assert "Check: These classes have too few rows" in repr(found)
    assert "No hard margin" in found.skipped["Hard-margin SVM"]
    assert found.atypical.tolist() == [False, True]
    found.to_html(tmp_path / "report.html")
    assert "4-fold" in (tmp_path / "report.html").read_text()


@pytest.mark.parametrize(
    ("counts", "d"), [([10, 12], 300), ([2, 2], 1), ([3, 3], 3), ([30, 30], 2), ([30, 30], 3)]
)
def test_tables_of_any_shape_get_a_report(counts, d, tmp_path):
    found = ff.study(*blobs(1, counts, d))
    found.to_html(tmp_path / "report.html")
    assert (tmp_path / "report.html").read_text().count("<img") >= 2
    assert ("MANOVA" in found.skipped) == (d > sum(counts))


@pytest.mark.parametrize("n_classes", [2, 6])
def test_users_text_stays_text(n_classes, tmp_path):
    X, y = blobs(2, [20] * n_classes, 6)
    found = ff.study(pd.DataFrame(X, columns=HOSTILE), np.array(HOSTILE)[y], X[:3])
    found.to_html(tmp_path / "report.html")
    page = (tmp_path / "report.html").read_text(encoding="utf-8")
    drawn = "".join(base64.b64decode(svg).decode() for svg in re.findall(r'base64,([^"]+)', page))
    assert "<script" not in page + drawn + found._repr_html_()
    assert "http" not in page.replace(";base64,", "").split("<img")[0]
    assert page.index("Conclusion") < page.index("<table")
    for text in ["&lt;script&gt;alert(1)&lt;/script&gt;", *HOSTILE[1:]]:
        assert text in page
    for text in HOSTILE[1:n_classes]:
        assert f">{text}</text>" in drawn


def raw_table(n=120, n_classes=2, seed=0):
    """Sorted by class, with a counter, gaps, and categories of which one is rare."""
    X, y = blobs(seed, [n // n_classes] * n_classes, 4, apart=1.0)
    order = np.argsort(y, kind="stable")
    X, y, rng = X[order], y[order], np.random.default_rng(seed)
    X[rng.random(X.shape) < 0.05] = np.nan
    soil = np.where(rng.random(len(y)) < 0.3 + 0.4 * (y % 2), "clay", "sand").astype(object)
    soil[3], soil[7] = "peat", None
    table = pd.DataFrame(X, columns=list("abcd")).assign(soil=soil, number=np.arange(len(y)))
    return table, np.array(list("pqrstuvwxyz"))[y]


@pytest.mark.parametrize(
    "cv",
    [
        KFold(4, shuffle=True, random_state=0),
        ShuffleSplit(3, train_size=0.6, random_state=0),
        "loo",
    ],
)
def test_every_figure_is_that_of_refitting_on_the_folds(cv):
    X, y = blobs(7, [35, 25], 6, apart=0.7)
    found = ff.study(X, y, cv=cv)
    for name in ("Mahalanobis", "Regression", "Fisher", "LDA", "SVM", "Logistic"):
        expected = ff.evaluate(found.models[name], X, y, cv=cv)
        assert_array_equal(found.comparison.evaluations[name].confusion, expected.confusion)
        # The solvers' tolerance, since they meet the rows in another order.
        assert_allclose(
            found.comparison.evaluations[name].decision_values, expected.decision_values, atol=1e-4
        )
    for size in (1, 4):
        pipeline = make_pipeline(ff.BestSubsetSelector(size), ff.LDA())
        assert found.selection.errors[size] == ff.evaluate(pipeline, X, y, cv=cv).errors


def test_a_folds_models_know_nothing_of_its_test_rows():
    table, y = raw_table()
    rows = np.arange(120)
    folds = [(rows[rows % 4 > 0], rows[::4])]
    changed, labels = table.copy(), y.copy()
    changed.loc[rows[8::4], ["a", "soil"]], labels[8::4] = (1e3, "clay"), "p"

    first, second = ff.study(table, y, cv=folds), ff.study(changed, labels, cv=folds)

    assert "Logistic" in first.models
    for name in first.models:
        scores = [s.comparison.evaluations[name].decision_values[[0, 4]] for s in (first, second)]
        assert_allclose(*scores, atol=1e-4)


@pytest.mark.parametrize(
    "form", [pl.from_pandas, pa.table, lambda t: t.astype({"soil": "category"})]
)
def test_any_frame_in_any_order_gives_one_study(form):
    table, y = raw_table()
    order = np.random.default_rng(0).permutation(120)
    first, second = (
        ff.study(table, y),
        ff.study(form(table.iloc[order].reset_index(drop=True)), y[order]),
    )
    assert list(second.left_out) == ["number"]
    assert second.filled == table.isna().sum()[lambda counts: counts > 0].to_dict()
    assert first.conclusions() == second.conclusions()
    assert first.selection.errors[5] == first.comparison.evaluations["LDA"].errors
    assert_array_equal(first.predict_proba(table), second.predict_proba(form(table)))
    answers = [s.comparison.evaluations["SVM"].predictions for s in (first, second)]
    assert_array_equal(answers[0][order], answers[1])


@given(
    seed=st.integers(0, 2**32 - 1),
    d=st.sampled_from([2, 5, 9]),
    scale=st.sampled_from([1e-6, 1.0, 1e6]),
)
def test_a_gap_gets_its_regression_on_the_other_cells(seed, d, scale):
    rng = np.random.default_rng(seed)
    cells = scale * (rng.standard_normal((200, d)) + rng.standard_normal((200, 1)) + 50)
    new = np.where(rng.random((20, d)) < 0.4, np.nan, cells[:20])

    filled = encoding.Filler.of(cells).fill(new.copy())

    for row, found in zip(new, filled, strict=True):
        known = ~np.isnan(row)
        design = np.c_[np.ones(200), cells[:, known] / scale]
        expected = np.r_[1, row[known] / scale] @ np.linalg.lstsq(design, cells)[0]
        expected = expected.clip(cells.min(axis=0), cells.max(axis=0))
        assert_allclose(found, expected, rtol=0, atol=1e-4 * scale)  # It shrinks by 1e-6.


def test_a_gap_among_near_copies_changes_few_answers():
    data = ff.datasets.load_wdbc()
    found = ff.study(data.X, data.y)
    gaps = np.where(np.eye(30), np.nan, data.X_new[:, None]).reshape(-1, 30)
    lda = found.models["LDA"]
    assert np.mean(lda.predict(found.encode(gaps)) != lda.predict(data.X_new).repeat(30)) < 0.01
    assert not found.classify(gaps).atypical.any()


@pytest.mark.parametrize(
    "options",
    [
        {"scoring": "roc_auc"},
        {"scoring": "neg_log_loss"},
        {"scoring": make_scorer(recall_score, pos_label="q")},
        {"scoring": lambda model, X, y: model.score(X, y)},
        {"cv": RepeatedKFold(n_splits=3, n_repeats=2, random_state=0)},
        {"groups": np.arange(120) // 4},
    ],
)
def test_other_scorings_and_folds(options, tmp_path):
    table, y = raw_table()
    found = ff.study(table, y, table[:3], **options)
    found.to_html(tmp_path / "report.html")
    assert found.comparison.scores[found.best] == pytest.approx(
        max(found.comparison.scores.values())
    )
    assert found.interval[0] < found.expected_error < found.interval[1]
    assert found.beats_chance


@pytest.mark.parametrize("n_classes", [2, 3, 9])
def test_a_saved_study_answers_and_reports_as_it_did(n_classes, tmp_path):
    table, y = raw_table(180, n_classes)
    found = ff.study(table, y, table[:5], positive="q", sensitivity=0.9)
    found.to_html(tmp_path / "first.html")
    ff.save(found, tmp_path / "study.ffm")

    loaded = ff.load(tmp_path / "study.ffm")

    assert repr(loaded) == repr(found)
    assert loaded.cases is None
    assert_array_equal(loaded.predict_proba(table), found.predict_proba(table))
    assert_array_equal(loaded.predict(table), found.predict(table))
    assert_array_equal(loaded.few.predict(table), found.few.predict(table[found.selection.names]))
    assert np.mean(found.predict(table)[y == "q"] == "q") >= 0.85
    loaded.to_html(tmp_path / "second.html")
    assert "Box" in (tmp_path / "second.html").read_text(encoding="utf-8")


def test_a_large_table_is_searched_on_a_sample_and_keeps_its_rare_class(monkeypatch):
    X, y = blobs(8, [30_000, 60], 3, apart=2.0)
    sizes, search = [], candidates._search_folds
    monkeypatch.setattr(
        candidates, "_search_folds", lambda *a: sizes.append(search(*a)) or sizes[-1]
    )
    found = ff.study(X, y, cv=3)
    assert len(sizes) == 8
    assert all(
        len(sample.codes) <= MOST_SEARCHED and sample.codes.sum() >= 40 for sample, _ in sizes
    )
    assert found.predict_proba(X)[:, 1].mean() == pytest.approx(60 / 30_060, rel=0.15)


@pytest.mark.parametrize(
    ("name", "values", "is_left_out"),
    [
        ("n", np.arange(100) * 10 + 5000, True),
        ("n", np.r_[1:51, 101:151], True),
        ("SampleID", np.random.default_rng(0).integers(10**6, size=100), True),
        ("when", pd.date_range("2020-01-01", periods=100), True),
        ("area", np.random.default_rng(0).integers(10**6, size=100), False),
        ("age", np.random.default_rng(0).integers(20, 80, 100), False),
        ("region_id", np.arange(100) % 3, False),
        ("acid", np.random.default_rng(0).integers(99, size=100), False),
    ],
)
def test_ids_are_told_from_measurements(name, values, is_left_out):
    X, y = blobs(9, [50, 50], 2)
    found = ff.study(pd.DataFrame(X, columns=["a", "b"]).assign(**{name: values}), y, cv=2)
    assert (name in found.left_out) == is_left_out


def test_copies_of_a_row_stay_in_one_fold():
    X, y = blobs(11, [30, 30], 40, apart=0.0)
    found = ff.study(np.tile(X, (3, 1)), np.tile(y, 3))
    assert found.provenance.n_groups == 60
    assert not found.beats_chance
    assert ff.study((X[:, :3] > 0).astype(int), y).provenance.n_groups is None


def test_a_tick_box_is_a_category_however_it_is_spelt():
    X, y = blobs(12, [30, 30], 2, apart=0.0)
    table = pd.DataFrame(X, columns=["a", "b"]).assign(cough=np.where(y, 1.0, np.nan), none=np.nan)
    found = ff.study(table, y, table.assign(cough="sometimes"))
    assert list(found.left_out) == ["none"]
    assert "Check: In most new cases, cough" in repr(found)
    for tick in ("1.0", "TRUE", True):
        assert_array_equal(found.predict(table.assign(cough=[tick if k else None for k in y])), y)
    assert_array_equal(found.predict(table.to_numpy()), y)


def test_a_column_that_may_name_patients_is_remarked_on():
    X, _ = blobs(10, [60, 60], 2, apart=0.0)
    who = np.arange(120) // 4
    found = ff.study(
        pd.DataFrame(X, columns=["a", "b"]).assign(who=[f"w{k}" for k in who]), who % 2
    )
    assert "Rows with the same who" in repr(found)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"sensitivity": 95}, "sensitivity"),
        ({"positive": "z"}, "positive must be one of"),
        ({"features": ["e"]}, "no column 'e'"),
        ({"groups": np.zeros(120)}, "one group"),
        ({"X_new": pd.DataFrame({"a": [1.0]})}, "lacks the features 'b'"),
    ],
)
def test_bad_arguments_are_named(options, message):
    with pytest.raises(ValueError, match=message):
        ff.study(*raw_table(), **options)


def test_the_plots_show_the_model_s_numbers():
    X, y = blobs(3, [30, 30], 3)
    fisher, regression = ff.FisherDiscriminant().fit(X, y), ff.RegressionClassifier().fit(X, y)
    assert ff.plot.projection(fisher, X, y).name == "3d"
    flat = ff.FisherDiscriminant().fit(X[:, :2], y)
    feet = ff.plot.projection(flat, X[:, :2], y).collections[1].get_offsets()
    assert_allclose(feet, flat.project(X[y == 0, :2]), atol=1e-12)

    ax = pyplot.subplots()[1]
    assert ff.plot.scores(fisher, X, y, ax=ax) is ax
    assert sum(patch.get_data().values.sum() for patch in ax.patches) == 2 * 60
    outliers = ff.plot.residuals(regression, X, y, alpha=0.2).lines[1].get_xdata()
    assert_array_equal(outliers, regression.residuals(X, y, alpha=0.2).outliers)
    widths = [bar.get_width() for bar in ff.plot.contributions(fisher).patches]
    assert_allclose(widths, sorted(ff.contributions(fisher), key=abs))
    selector = ff.BestSubsetSelector(3).fit(X, y)
    assert_allclose(ff.plot.subsets(selector).lines[0].get_ydata(), list(selector.wilks_.values()))


def test_a_large_plot_draws_a_sample():
    X, y = blobs(4, [100_000, 100_000, 30], 4)
    ax = ff.plot.projection(ff.LDA().fit(X, y), X, y)
    assert [len(points.get_offsets()) for points in ax.collections] == [1333, 1333, 30]


def test_a_missing_extra_is_named(monkeypatch):
    X, y = blobs(5, [9, 9], 4)
    monkeypatch.setitem(sys.modules, "matplotlib.pyplot", None)
    with pytest.raises(ImportError, match=r"\[report\]"):
        ff.plot.scores(ff.LDA().fit(X, y), X, y)
