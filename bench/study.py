"""The study and the command: their speed, and how well their stated errors and flags hold."""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import polars as pl

import fastfisher as ff
from fastfisher.reading.cases import Wishes, read_cases
from fastfisher.reading.options import Options

from .data import blobs
from .runner import duration, figure, measure

RUNS = 100


def command(*arguments):
    """Its seconds, and its peak resident bytes."""
    start = time.perf_counter()
    call = [sys.executable, "-m", "fastfisher", *map(str, arguments)]
    process = subprocess.Popen(call, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    assert status == 0
    return time.perf_counter() - start, 1024 * usage.ru_maxrss


def write_table(path, n):
    X, y = blobs(n, 30)
    labels = pl.Series("kind", ["benign", "malignant"]).gather(y.astype(int))
    pl.DataFrame(X).with_columns(labels).write_csv(path, float_precision=6)


def large_file(bench, folder):
    path = folder / "table.csv"
    # A child's peak memory starts from its parent's, so another child writes the table.
    code = f"from bench.study import write_table; write_table({str(path)!r}, 1_000_000)"
    subprocess.run([sys.executable, "-c", code], check=True)
    command(path, "--out", folder)  # It may compile.
    seconds, memory = command(path, "--out", folder)
    theirs, frame = measure(lambda: pl.read_csv(path), budget=3)
    ours, cases = measure(lambda: read_cases(path, Wishes(), Options()), budget=3)
    assert cases.X.equals(frame.drop("kind"))
    bench.row("`polars.read_csv`, 1,000,000 × 30", duration(theirs), "")
    bench.row("Our reading of it", duration(ours), f"{figure(ours / theirs)} reads")
    whole = f"{figure(seconds / theirs)} reads, and {memory / 1e6:,.0f} MB"
    bench.row("The whole command with `--out`", duration(seconds), whole)


def gaussian(rng, counts, distance, group_size=1):
    """Eight columns. A group's rows share half of their variance, and their label."""
    y = np.repeat([0, 1], counts)
    groups = np.arange(len(y)) // group_size
    X = rng.standard_normal((len(y), 8))
    if group_size > 1:
        X = (X + rng.standard_normal(X.shape)[groups]) / np.sqrt(2)
    X[:, 0] += distance * y
    return X, y, groups if group_size > 1 else None


def honesty(bench, name, counts, distance, group_size=1):
    rng = np.random.default_rng(0)
    X_new, y_new, _ = gaussian(rng, [10_000, 10_000], distance)
    found = []
    for _ in range(RUNS):
        X, y, groups = gaussian(rng, counts, distance, group_size)
        study = ff.study(X, y, groups=groups)
        truth, (low, high) = np.mean(study.predict(X_new) != y_new), study.interval
        luckiest = 1 - study.comparison.scores[study.best]
        found.append(
            [truth, luckiest, study.expected_error, low <= truth <= high, study.beats_chance]
        )
    bench.row(name, *(f"{mean:.1%}" for mean in np.mean(found, axis=0)))


def flags(bench):
    """Each tenth of the 569 cases is new to a study of the rest."""
    data, rng = ff.datasets.load_wdbc(), np.random.default_rng(0)
    X, y = np.vstack([data.X, data.X_new]), np.r_[data.y, data.y_new]
    genuine, spoilt = [], []
    for new in np.array_split(rng.permutation(len(y)), 10):
        study = ff.study(np.delete(X, new, axis=0), np.delete(y, new))
        genuine += list(study.classify(X[new]).atypical)
        spoilt += list(
            study.classify((X[new, None] * (1 + 9 * np.eye(30))).reshape(-1, 30)).atypical
        )
    bench.row("Genuine WDBC cases that resemble no class", "", f"{np.mean(genuine):.2%}")
    bench.row("The same with one cell multiplied by ten", "", f"{np.mean(spoilt):.1%}")


def run(bench):
    bench.header("work", "time", "")
    if bench.wants("large file"):
        with tempfile.TemporaryDirectory() as folder:
            large_file(bench, Path(folder))
    if bench.wants("WDBC"):
        data = ff.datasets.load_wdbc()
        seconds, _ = measure(lambda: ff.study(data.X, data.y, data.X_new), budget=2)
        bench.row("`ff.study` on WDBC", duration(seconds), "")
        flags(bench)
    bench.header("table", "true error", "luckiest", "`expected_error`", "covered", "`beats_chance`")
    for name, *design in [
        ("40 rows of noise", [20, 20], 0),
        ("40 rows, 1.5 apart", [20, 20], 1.5),
        ("200 rows of noise", [100, 100], 0),
        ("200 rows, 1 apart", [100, 100], 1),
        ("190 and 10 rows, 1.5 apart", [190, 10], 1.5),
        ("20 groups of 10 rows of noise", [100, 100], 0, 10),
    ]:
        if bench.wants(name):
            honesty(bench, name, *design)
