"""`fastfisher --compile`: the usual calls on small tables, which leave their kernels cached."""

import warnings
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import suppress
from itertools import product
from multiprocessing import get_context
from typing import Any

import numpy as np
import polars as pl
from scipy import sparse
from tqdm.auto import tqdm

import fastfisher as ff

from ..kernels.jit import Array
from ..parallel import thread_count

# Rows, columns and classes on both sides of the sizes at which another kernel takes over.
_SHAPES = [(60, 4, 2), (300, 40, 3), (40, 300, 2), (20_000, 12, 2), (3000, 40, 5)]


def _as_pandas_hands_over(X: Array) -> Array:
    X = np.asfortranarray(X)
    X.flags.writeable = False
    return X


_FORMS: dict[str, Callable] = {
    "float64": np.asarray,
    "float32": np.float32,
    "pandas": _as_pandas_hands_over,
    "polars": pl.DataFrame,
}


def _tables(form: str, shapes: list = _SHAPES) -> Iterator[tuple[Any, Any]]:
    rng = np.random.default_rng(0)
    for n, d, n_classes in shapes:
        y = np.arange(n) % n_classes
        X = rng.standard_normal((n, d)) + 0.5 * rng.standard_normal((n_classes, d))[y]
        yield _FORMS[form](X), y


def _use(models: list, form: str) -> None:
    for (X, y), model in product(_tables(form), models):
        with suppress(ValueError):  # Not every model suits every shape.
            model.fit(X, y)
            for method in ("predict", "predict_proba", "transform", "typicality"):
                if hasattr(model, method):
                    getattr(model, method)(X)
                    getattr(model, method)(X[:1])
            ff.evaluate(model, X, y, cv="loo" if len(y) < 50 else 3)


def _discriminants(form: str) -> None:
    _use([ff.LDA(), ff.LDA(shrinkage=None), ff.QDA(), ff.FisherDiscriminant("min_error")], form)
    for X, y in _tables(form, _SHAPES[:2]):
        for call in (
            ff.anova,
            ff.manova,
            ff.box_m,
            ff.StepwiseSelector(2).fit,
            ff.BestSubsetSelector(2).fit,
        ):
            call(X, y)
        ff.evaluate(ff.LDA(shrinkage=None), X, y, cv="loo")


def _svm(form: str) -> None:
    _use([ff.LinearSVM(), ff.LinearSVM(loss="squared_hinge", standardize=True)], form)


def _logistic(form: str) -> None:
    _use([ff.LogisticRegression(), ff.LogisticRegression(np.inf)], form)


def _sparse(form: str) -> None:
    _use([ff.SparseClassifier(loss, n_features=3) for loss in ("logistic", "fisher")], form)


def _decoding(form: str) -> None:
    [(X, y)] = _tables(form, [(80, 8 * 100, 2)])
    X, runs = np.asarray(X).reshape(80, 8, 100), np.arange(80) // 16
    models = [
        ff.LDA(),
        ff.QDA(),
        ff.LinearSVM(),
        ff.LogisticRegression(),
        ff.RegressionClassifier(ridge=1.0),
    ]
    for model in models:
        ff.decode(model, X, y, scoring="roc_auc")
    for scoring in ("accuracy", "confusion", "pairwise"):
        ff.decode(ff.LDA(), X, y, scoring=scoring, generalize=True)
    ff.searchlight(ff.LDA(), X, y, sparse.eye_array(8, format="csr"))
    ff.permutation_test(ff.LDA(), X, y, "loo", runs, 300, correction="cluster")
    ff.permutation_test(ff.LDA(), X, y, n_permutations=10)
    ff.crossnobis(X, y, runs)


def _study(form: str) -> None:
    for X, y in _tables(form, _SHAPES[:2]):
        ff.study(X, np.array(list("abc"))[y], X[:9], groups=np.arange(len(y)) // 2)


def _do(job: tuple[Callable[[str], None], str]) -> None:
    with warnings.catch_warnings(action="ignore"), ff.threads(1):
        job[0](job[1])


def compile_kernels() -> str:
    """Returns the text to print."""
    subjects = [_svm, _discriminants, _logistic, _sparse, _decoding, _study]
    jobs = [(subject, form) for form in _FORMS for subject in subjects]
    with ProcessPoolExecutor(min(thread_count(), len(subjects)), get_context("spawn")) as pool:
        for _ in tqdm(pool.map(_do, jobs), "compiling", len(jobs), leave=False, disable=None):
            pass
    return "The usual kernels for float64, float32 and frames are in the cache."
