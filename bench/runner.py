"""Times a call beside its peers, checks that the answers agree, and prints a Markdown row."""

import gc
import time
import tracemalloc
from dataclasses import dataclass
from statistics import geometric_mean, median
from typing import Any, NamedTuple

import numpy as np

BUDGET = 0.6  # Seconds of repeats for each contender.
PAUSE = 0.15  # BLAS's threads spin for about 0.1 s after a call.


class Timing(NamedTuple):
    seconds: float
    answer: Any


def measure(call, budget=BUDGET):
    """The median time, after a first call that compiles, imports and starts any workers. A call of
    over two seconds is timed once."""
    call()
    gc.collect()
    time.sleep(PAUSE)
    start = time.perf_counter()
    answer = call()
    first = time.perf_counter() - start
    if first > 2:
        return Timing(first, answer)
    batch, times = max(1, int(1e-3 / first)), []
    deadline = time.perf_counter() + budget
    while len(times) < (3 if first < budget else 1) or time.perf_counter() < deadline:
        start = time.perf_counter()
        for _ in range(batch):
            call()
        times.append((time.perf_counter() - start) / batch)
    return Timing(median(times), answer)


def peak_memory(call):
    """The most bytes that Python, NumPy and Numba hold at once during the call, result included."""
    tracemalloc.start()
    try:
        call()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


def duration(seconds):
    unit, scale = ("s", 1) if seconds >= 1 else ("ms", 1e3) if seconds >= 1e-3 else ("µs", 1e6)
    return f"{figure(seconds * scale)} {unit}"


def figure(value):
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"


def same(a, b, share=1.0):
    """Labels equal on at least that share of the rows."""
    return np.mean(np.asarray(a) == np.asarray(b)) >= share


def close(a, b):
    return np.allclose(a, b, rtol=1e-5, atol=1e-6)


@dataclass
class Bench:
    data: Any
    pattern: Any
    threads: int
    no_peers: bool
    started: bool = False

    def wants(self, name):
        return bool(self.pattern.search(name))

    def row(self, *cells):
        print("| " + " | ".join(map(str, cells)) + " |", flush=True)

    def header(self, *cells):
        print()
        self.row(*cells)
        self.row(*["---"] * len(cells))
        self.started = True

    def compare(self, name, ours, peers, agree=None, yardsticks=None, note=None, budget=BUDGET):
        """Time `ours` and each of `peers`, and return peer time / our time by name.

        `agree(our answer, peer's)` must hold. `yardsticks` are timed but solve another problem.
        `note(answer)` is printed beside each contender's time.
        """
        if not self.wants(name):
            return {}
        if not self.started:
            self.header("work", "fastfisher", "extra memory", "others: time, and its ratio to ours")
        mine = measure(ours, budget=budget)
        memory, ratios, cells = peak_memory(ours), {}, []
        for peer, call in ({} if self.no_peers else peers | (yardsticks or {})).items():
            theirs = measure(call, budget=budget)
            if agree and peer in peers and not agree(mine.answer, theirs.answer):
                raise AssertionError(f"{name}: our answer differs from {peer}'s")
            ratios[peer] = theirs.seconds / mine.seconds
            remark = f" ({note(theirs.answer)})" if note else ""
            cells.append(f"{peer} {duration(theirs.seconds)}{remark}, **{figure(ratios[peer])}×**")
        remark = f" ({note(mine.answer)})" if note else ""
        self.row(name, duration(mine.seconds) + remark, f"{memory / 1e6:,.1f} MB", "; ".join(cells))
        return ratios

    def summarize(self, name, ratios):
        if ratios:
            mean, least = figure(geometric_mean(ratios)), figure(min(ratios))
            text = f"geometric mean **{mean}×**, least {least}×"
            self.row(f"*{name}*", "", "", text)
