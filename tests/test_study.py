import base64
import re
import sys

import numpy as np
import pandas as pd
import pytest
from matplotlib import pyplot
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.pipeline import make_pipeline

import fastfisher as ff

from .recipes import blobs

HOSTILE = ["<script>alert(1)</script>", "$x$", "=1+1", "中文", "_hidden", "$\\frac$"]


@pytest.fixture(autouse=True)
def close_figures():
    yield
    pyplot.close("all")


def test_the_model_problem():
    data = ff.datasets.load_wdbc()
    found = ff.study(data.X, data.y, data.X_new)
    errors = {name: result.errors for name, result in found.comparison.evaluations.items()}
    assert (errors["Mahalanobis"], errors["LDA"], errors["Hard-margin SVM"]) == (17, 19, 29)
    assert errors[found.comparison.best] == min(errors.values())
    assert found.training_errors["Fisher"] == 9
    assert np.sum(found.predictions["Hard-margin SVM"] == "M") == 19
    assert_array_equal(found.disagree, pd.DataFrame(found.predictions).nunique(axis=1) > 1)
    assert_array_equal(
        found.atypical, found.models["LDA"].typicality(data.X_new).max(axis=1) < 0.001
    )
    assert found.selection.features == [1, 20, 23, 24]
    for size in (1, 4, 7):
        pipeline = make_pipeline(ff.BestSubsetSelector(size), ff.LDA())
        assert found.selection.errors[size] == ff.evaluate(pipeline, data.X, data.y).errors
    assert repr(found).startswith("Conclusion")


def test_what_does_not_apply_is_reported_and_the_rest_go_on(tmp_path):
    X, y = blobs(0, [40, 40, 1], 3, apart=0.2)
    found = ff.study(sparse.csr_array(X), y, [[0, 0, 0], [50, 50, 50]], cv=4)
    assert list(found.predictions) == ["Mahalanobis", "LDA", "SVM"]
    assert "class 2" in found.skipped["QDA"]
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
    assert (tmp_path / "report.html").read_text().count("<img") >= 4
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
        assert f">{text}</text>" in drawn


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
