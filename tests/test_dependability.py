"""Threads, forks, caches, signals and hostile input."""

import os
import shutil
import signal
import subprocess
import sys
import textwrap
import time
import warnings
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from joblib import Parallel, delayed
from numpy.testing import assert_array_equal
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning
from threadpoolctl import threadpool_info

import fastfisher as ff
from fastfisher.kernels import jit
from fastfisher.kernels.discriminant.policy import Size
from fastfisher.kernels.jit import kernel
from fastfisher.parallel import thread_count

from .recipes import blobs

posix_only = pytest.mark.skipif(os.name != "posix", reason="uses fork or signals")
PREAMBLE = """
import numpy as np, fastfisher as ff
rng = np.random.default_rng(0)
def rows(n, d):
    X = rng.standard_normal((n, d))
    return X, (X[:, 0] + rng.standard_normal(n) > 0).astype(int)
"""


def start(code, *arguments, cwd=None, **environment):
    command = [sys.executable, "-c", PREAMBLE + textwrap.dedent(code), *arguments]
    return subprocess.Popen(
        command, cwd=cwd, env=os.environ | environment, stdout=subprocess.PIPE, text=True
    )


def output(process):
    text = process.communicate(timeout=280)[0]
    assert process.returncode == 0
    return text


def everything(seed=0):
    X, y = blobs(seed, [20_000, 20_000], 8)
    models = [ff.LDA(), ff.QDA(), ff.LinearSVM()]
    null = ff.permutation_test(
        ff.LDA(), X[:99], y[:99], n_permutations=99, random_state=0
    ).null_scores
    return np.concatenate([null, *(model.fit(X, y).decision_function(X) for model in models)])


def test_many_python_threads_at_once():
    expected = everything()
    with ThreadPoolExecutor(6) as pool:
        for found in pool.map(everything, [0] * 12):
            assert_array_equal(found, expected)


def test_joblib_workers():
    X, y = blobs(0, [30_000, 30_000], 8)
    for model in Parallel(2)(delayed(ff.LDA().fit)(X, y) for _ in range(2)):
        assert_array_equal(model.coef_, ff.LDA().fit(X, y).coef_)


@posix_only
def test_a_fork_after_a_fit():
    code = """
        import multiprocessing
        X, y = rows(200_000, 8)
        def fit(_):
            with ff.threads(2):
                return ff.LDA().fit(X, y).coef_.tolist()
        expected = fit(0)
        with multiprocessing.get_context("fork").Pool(2) as pool:
            print(pool.map(fit, range(4)) == [expected] * 4)
    """
    assert output(start(code)) == "True\n"


def test_eight_processes_compile_into_one_empty_cache(tmp_path):
    code = """
        import sys
        for dtype in sys.argv[1:]:
            X = np.arange(6, dtype=dtype).reshape(3, 2)
            print(ff.class_stats(X, np.array([1, 0, 1], dtype)).means.tolist())
    """
    dtypes, expected = ["f8", "f4", "i8", "u1"], "[[2.0, 3.0], [2.0, 3.0]]\n"
    crowd = [start(code, dtype, NUMBA_CACHE_DIR=str(tmp_path)) for dtype in 2 * dtypes]
    assert [output(process) for process in crowd] == [expected] * 8
    stamps = {path: path.stat().st_mtime_ns for path in tmp_path.rglob("*.nb?")}
    assert output(start(code, *dtypes, NUMBA_CACHE_DIR=str(tmp_path))) == expected * 4
    assert stamps == {path: path.stat().st_mtime_ns for path in tmp_path.rglob("*.nb?")}


def test_compiling_clears_the_files_of_other_versions_only(tmp_path):
    code = "ff.class_stats(np.eye(2), np.arange(2))"
    output(start(code, NUMBA_CACHE_DIR=str(tmp_path)))
    ours = set(tmp_path.rglob("*.nb?"))
    for path in ours:
        path.rename(path.with_name(path.name.replace(jit._SOURCES, "0" * 12)))
    other_machines = {path.with_name("other." + path.name) for path in ours}
    for path in other_machines:
        path.touch()
    output(start(code, NUMBA_CACHE_DIR=str(tmp_path)))
    assert ours
    assert set(tmp_path.rglob("*.nb?")) == ours | other_machines


@posix_only
def test_an_install_where_no_cache_can_be_written(tmp_path):
    shutil.copytree(
        Path(ff.__file__).parent,
        tmp_path / "fastfisher",
        ignore=shutil.ignore_patterns("__pycache__"),
    )
    (tmp_path / "fastfisher/kernels/__pycache__").touch()  # Files in the way stop even root.
    nowhere = dict.fromkeys(("HOME", "XDG_CACHE_HOME", "NUMBA_CACHE_DIR"), "/dev/null/none")
    code = "X, y = rows(99, 2); print(ff.__file__, ff.LDA().fit(X, y).score(X, y) > 0.6)"
    assert (
        output(start(code, cwd=tmp_path, **nowhere))
        == f"{tmp_path.resolve()}/fastfisher/__init__.py True\n"
    )


@posix_only
def test_ctrl_c_ends_a_long_call_and_leaves_the_model_usable():
    code = """
        small, large, wide = rows(300, 60), rows(6000, 1500), rows(400, 200)
        svm, best = ff.LinearSVM(tol=0), ff.BestSubsetSelector(30)
        calls = [
            lambda X, y: svm.fit(X, np.arange(len(y)) % 20),
            lambda X, y: best.set_params(n_features=3 if len(y) == 300 else 30).fit(X, y),
            lambda X, y: ff.permutation_test(ff.LDA(), X, y, 5, None, 9 + 9999 * (len(y) - 300)),
        ]
        for call, data in zip(calls, [large, wide, wide]):
            call(*small)
            try:
                print("working", flush=True)
                call(*data)
            except KeyboardInterrupt:
                print("stopped", flush=True)
        print(svm.predict(small[0]).shape, best.transform(small[0]).shape)
    """
    process = start(code)
    for _ in range(3):
        assert process.stdout.readline() == "working\n"
        time.sleep(0.5)
        process.send_signal(signal.SIGINT)
        sent = time.monotonic()
        assert process.stdout.readline() == "stopped\n"
        assert time.monotonic() - sent < 1
    assert output(process) == "(300,) (300, 3)\n"


@posix_only
def test_ctrl_c_is_a_keyboard_interrupt_wherever_it_lands():
    code = """
        import signal
        X, y = rows(200, 60)
        classes = np.arange(200) % 3
        signal.signal(signal.SIGALRM, signal.default_int_handler)
        for call in [
            lambda model=ff.LDA().fit(X, y): model.predict(X),
            lambda: ff.LDA().fit(X, y),
            lambda: ff.LogisticRegression().fit(X, classes),
        ]:
            call()
            for delay in rng.uniform(1e-4, 2e-3, 100):
                try:
                    signal.setitimer(signal.ITIMER_REAL, delay)
                    while signal.getitimer(signal.ITIMER_REAL)[0]:
                        call()
                    for _ in range(99):  # By when a signal on its way has arrived.
                        call()
                except KeyboardInterrupt:
                    pass
        print("survived")
    """
    assert output(start(code)) == "survived\n"


def test_a_kernel_may_not_return_a_named_tuple():
    def sizes() -> Size:
        raise NotImplementedError

    with pytest.raises(TypeError, match="plain tuple"):
        kernel(sizes)


def test_thread_limits_nest_and_belong_to_the_calling_thread(monkeypatch):
    def blas():
        return {pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"}

    before, default = blas(), thread_count()
    with ff.threads(5), ThreadPoolExecutor(1) as pool:
        with ff.threads(1):
            assert (thread_count(), blas()) == (1, {1})
        assert (thread_count(), pool.submit(thread_count).result()) == (5, default)
    assert blas() == before
    monkeypatch.setenv("OMP_NUM_THREADS", "1")
    assert thread_count() == 1
    with pytest.raises(ValueError, match="at least 1"), ff.threads(0):
        pass


cells = st.sampled_from(
    [0.0, 1.0, -1.0, 0.1, 3.0, 1e150, -1e150, 1e-150, 1e308, 5e-324, np.nan]
) | st.floats(-9, 9)
FUZZED = [
    *(ff.LDA(shrinkage=g) for g in ("if_needed", None)),
    *(ff.QDA(pooling=p) for p in (0, 0.5)),
    ff.MahalanobisClassifier("class"),
    ff.FisherDiscriminant("min_error"),
    ff.RegressionClassifier(),
    *(ff.LinearSVM(C, loss) for C in (1, np.inf) for loss in ("hinge", "squared_hinge")),
    ff.LinearSVM(standardize=True, solver="cd"),
    ff.LDACV(2, 2),
    ff.StepwiseSelector(1, "both"),
    ff.BestSubsetSelector(2),
]
METHODS = [
    "decision_function",
    "predict_log_proba",
    "transform",
    "typicality",
    "mahalanobis",
    "project",
]


@st.composite
def hostile_tables(draw):
    n, d = draw(st.integers(1, 9)), draw(st.integers(1, 4))
    X = draw(
        arrays(float, (n, d), elements=draw(st.sampled_from([cells, st.floats(-9, 9, width=16)])))
    )
    y = draw(arrays(int, n, elements=st.integers(0, draw(st.integers(1, 2))), fill=st.nothing()))
    return X, y, draw(st.none() | arrays(float, n, elements=st.sampled_from([1, 0, 2, 1e-9, 1e9])))


def finite_or_refused(call, *arguments):
    try:
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            result = call(*arguments)
    except ValueError as error:
        assert type(error) is not np.linalg.LinAlgError
        return None
    assert not isinstance(result, np.ndarray) or np.isfinite(result).all()
    assert "nan" not in repr(result).lower().replace("discriminant", "")
    return result


@settings(max_examples=15 * settings().max_examples)
@given(st.sampled_from(FUZZED), hostile_tables())
def test_no_table_crashes_or_gives_nan_silently(model, table):
    X, y, weights = table
    for test in (ff.manova, ff.anova, ff.box_m):
        finite_or_refused(test, X, y)
    if hasattr(model, "predict"):
        finite_or_refused(ff.evaluate, model, X, y, "loo", None, weights)
    if (fitted := finite_or_refused(clone(model).fit, X, y, weights)) is not None:
        for method in [name for name in METHODS if hasattr(fitted, name)]:
            finite_or_refused(getattr(fitted, method), X)
        finite_or_refused(getattr(fitted, "summary", str))
