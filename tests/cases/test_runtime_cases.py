"""Living beside other code: Numba, its cache, threads and memory limits."""

import os
import shutil
import subprocess
import sys
import textwrap
import tracemalloc
from pathlib import Path

import numpy as np
import pytest

import fastfisher as ff
from fastfisher.inputs.memory import cgroup_limits


def run(code, *arguments, **environment):
    """What the code prints in a fresh interpreter. A variable given as None is unset."""
    environment = {"PYTHONPATH": Path(ff.__file__).parents[1]} | environment
    environment = {k: str(v) for k, v in (os.environ | environment).items() if v is not None}
    command = [sys.executable, "-P", "-c", textwrap.dedent(code), *map(str, arguments)]
    done = subprocess.run(command, env=environment, capture_output=True, text=True, timeout=300)
    assert done.returncode == 0, done.stderr[-1500:]
    assert done.stdout, done.stderr[-1500:]
    return done.stdout.strip()


def test_other_peoples_jitclass_still_compiles():
    code = """
        import numba
        from numba.experimental import jitclass
        import fastfisher as ff

        ff.LDA().fit([[0.0], [1.0], [3.0], [4.0]], [0, 0, 1, 1])

        @jitclass([("x", numba.float64)])
        class Point:
            def __init__(self, x):
                self.x = x

        print(Point(1.5).x)
    """

    assert run(code) == "1.5"


def test_other_peoples_generated_function_still_compiles():
    code = """
        import numba
        import fastfisher as ff

        ff.LDA().fit([[0.0], [1.0], [3.0], [4.0]], [0, 0, 1, 1])
        names = {}
        exec("def add_one(x): return x + 1", names)
        print(numba.njit(names["add_one"])(1))
    """

    assert run(code) == "2"


def test_one_cache_serves_machines_of_different_vector_widths(tmp_path):
    code = """
        import sys
        import numpy as np
        from llvmlite import binding

        features = binding.get_host_cpu_features()
        features["avx512f"] = sys.argv[1] == "wide"  # Generic code runs on either machine.
        binding.get_host_cpu_features = lambda: features
        import fastfisher as ff

        X, y = np.random.default_rng(0).standard_normal((300, 5)), np.arange(300) % 3
        inverses = [np.linalg.inv(np.cov(X[y == k].T)) for k in range(3)]
        gaps = X[:, None] - [X[y == k].mean(axis=0) for k in range(3)]
        expected = np.einsum("nkd,kde,nke->nk", gaps, inverses, gaps)
        print(np.abs(ff.QDA().fit(X, y).mahalanobis(X) - expected).max())
    """

    for machine in ("wide", "narrow"):
        error = run(code, machine, NUMBA_CPU_NAME="generic", NUMBA_CACHE_DIR=tmp_path)
        assert float(error) < 1e-9, machine


def test_edited_callees_are_compiled_again_though_their_files_keep_their_times(tmp_path):
    code = """
        import numpy as np
        from numba.core import event
        import fastfisher as ff

        with event.install_recorder("numba:compile") as compilations:
            ff.class_stats(np.arange(24.0).reshape(8, 3), np.arange(8) % 2)
        print(len(compilations.buffer))
    """
    package, cache = tmp_path / "fastfisher", tmp_path / "cache"
    shutil.copytree(Path(ff.__file__).parent, package, ignore=shutil.ignore_patterns("__pycache__"))

    def compiles():
        return int(run(code, PYTHONPATH=tmp_path, NUMBA_CACHE_DIR=cache)) > 0

    assert compiles()
    assert not compiles()
    with_kernels = {index.name.split(".")[0] for index in cache.rglob("*.nbi")}
    for source in package.rglob("*.py"):
        if source.stem not in with_kernels:  # Numba itself watches a kernel's own file.
            before = source.stat()
            source.write_bytes(source.read_bytes() + b"\n_EDITED = True\n")
            os.utime(source, ns=(before.st_atime_ns, before.st_mtime_ns))

    assert compiles()


@pytest.mark.skipif(sys.platform != "linux", reason="Control groups are Linux's.")
def test_memory_limit_of_an_enclosing_control_group_is_respected(tmp_path):
    files = {
        "proc/self/cgroup": "0::/batch/job/step",
        "proc/self/mountinfo": "30 23 0:26 / /sys/fs/cgroup rw - cgroup2 cgroup2 rw",
        "sys/fs/cgroup/cgroup.controllers": "memory",
        "sys/fs/cgroup/batch/memory.max": "max",
        "sys/fs/cgroup/batch/job/memory.max": "300000000",
        "sys/fs/cgroup/batch/job/step/memory.max": "max",
    }
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text + "\n")
    code = """
        import builtins, io, os, sys

        def redirected(function):
            def call(path, *args, **options):
                name = str(path).replace(f"/proc/{os.getpid()}/", "/proc/self/")
                if name.startswith(("/sys/fs/cgroup", "/proc/self/cgroup", "/proc/self/mountinfo")):
                    path = sys.argv[1] + name
                return function(path, *args, **options)

            return call

        builtins.open = io.open = redirected(io.open)
        os.stat = redirected(os.stat)
        import numpy as np
        import fastfisher as ff

        X = np.random.default_rng(0).standard_normal((10, 6500))
        model = ff.LDA().fit(X, np.arange(10) % 2)
        try:
            print("allocated", model.covariance_.nbytes)
        except MemoryError:
            print("refused")
    """

    assert run(code, tmp_path) == "refused"


def test_fit_in_a_thread_that_outlives_the_main_one():
    code = """
        import threading
        import numpy as np
        import fastfisher as ff

        X, y = np.random.default_rng(0).standard_normal((100_000, 20)), np.arange(100_000) % 2
        ff.LDA().fit(X[:300], y[:300])

        def work():
            threading.main_thread().join()
            with ff.threads(2):
                model = ff.LDA().fit(X, y)
            print(np.allclose(model.means_, [X[::2].mean(axis=0), X[1::2].mean(axis=0)]))

        threading.Thread(target=work).start()
    """

    assert run(code) == "True"


def test_threadpool_limits_hold_our_threads():
    code = """
        import threading
        import numpy as np
        from threadpoolctl import threadpool_limits
        import fastfisher as ff

        X, y = np.random.default_rng(0).standard_normal((100_000, 20)), np.arange(100_000) % 2
        model, seen = ff.LDA().fit(X[:300], y[:300]), set()
        threading.setprofile(lambda *_: seen.add(threading.get_ident()))
        with threadpool_limits(1):
            model.fit(X, y)
        print(len(seen))
    """

    assert run(code, OMP_NUM_THREADS=None, NUMBA_NUM_THREADS=None) == "0"


@pytest.mark.parametrize(
    ("group", "mount", "limits"),
    [
        ("0::/a/b", "/ /sys/fs/cgroup rw - cgroup2 none rw", {"a/b/memory.max": "700"}),
        ("0::/pod/a/b", "/pod /sys/fs/cgroup rw - cgroup2 none rw", {"a/memory.max": "700"}),
        ("0::/", "/ /sys/fs/cgroup rw - cgroup2 none rw", {"memory.max": "700"}),
        (
            "5:cpu:/c\n4:memory:/a/b",
            "/ /sys/fs/cgroup/memory rw shared:9 - cgroup none rw,memory",
            {"memory/a/memory.limit_in_bytes": "700", "memory/c/memory.limit_in_bytes": "1"},
        ),
        (
            "4:memory:/docker/a",
            "/docker/a /sys/fs/cgroup/memory rw - cgroup none rw,memory",
            {
                "memory/memory.limit_in_bytes": "900",
                "memory/memory.stat": "cache 5\nhierarchical_memory_limit 700",
            },
        ),
    ],
)
def test_memory_limits_are_found_in_both_kinds_of_control_group(group, mount, limits, tmp_path):
    files = {f"sys/fs/cgroup/{name}": text for name, text in limits.items()}
    files |= {"proc/self/cgroup": group, "proc/self/mountinfo": f"30 23 0:26 {mount}"}
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text + "\n")

    assert min(cgroup_limits(tmp_path)) == 700


def peak_bytes(call):
    tracemalloc.start()
    try:
        call()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("look", [dir, lambda m: m._repr_mimebundle_()], ids=["dir", "notebook"])
def test_looking_at_a_wide_model_builds_no_covariance(look):
    X, y = np.random.default_rng(0).standard_normal((40, 4000)), np.arange(40) % 2
    look(ff.LDA().fit(X[:, :50], y))  # Imports are not counted.
    model = ff.LDA().fit(X, y)

    assert peak_bytes(lambda: look(model)) < 8 * 4000**2 / 8


def test_looking_at_a_model_that_has_seen_one_class_does_not_raise():
    X = np.random.default_rng(1).standard_normal((10, 3))
    model = ff.LDA().partial_fit(X, np.zeros(10, int), classes=[0, 1])

    assert "predict" in dir(model)
    assert "LDA" in model._repr_mimebundle_()["text/html"]


def test_wide_qda_with_pooling_keeps_one_copy_of_the_rows():
    n, d, rng = 150, 6000, np.random.default_rng(2)
    y = np.arange(n) % 30
    X = rng.standard_normal((n, d)) + rng.standard_normal((30, d))[y]
    model = ff.QDA(pooling=0.1).fit(X[:, :300], y)  # Compilation is not counted.

    peak = peak_bytes(lambda: model.fit(X, y))

    assert peak < 8 * 8 * (n * d + 4 * n**2)  # Eight times what the docs state.
    assert model.score(X[:30], y[:30]) == 1
