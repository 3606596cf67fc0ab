"""The thread limit, and a pool that runs GIL-free kernels under it.

Numba's `parallel=True` is not used: its thread layers kill a forked child or abort when two
Python threads call at once.
"""

import os
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from functools import cache
from numbers import Integral
from typing import Any, TypeVar

from joblib import cpu_count
from threadpoolctl import ThreadpoolController

Item = TypeVar("Item")
Result = TypeVar("Result")

_MOST_THREADS = 256
_WORTH_A_THREAD = 150_000  # Nanoseconds of work. Waking a thread takes about 50,000.
_SHORT_WAIT = 2e8  # Nanoseconds for which Ctrl-C may be ignored.


class _Limit(threading.local):
    threads: int | None = None


class _Process:
    """What a forked child must not inherit: threads, and the locks that they may hold."""

    def __init__(self) -> None:
        self.pool = ThreadPoolExecutor(_MOST_THREADS, "fastfisher")
        self.lock = threading.Lock()
        self.blas_limits: dict[object, int] = {}
        self.blas_original: Any = None


_limit = _Limit()
_process = _Process()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=lambda: _Process.__init__(_process))


@cache
def _cores(affinity: int) -> int:
    """joblib knows containers' quotas but is slow, so it is asked again only on a new affinity."""
    return int(cpu_count())


def thread_count() -> int:
    """How many threads the calling thread may use now."""
    if _limit.threads is not None:
        return _limit.threads
    count = _cores(len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else 0)
    for name in ("NUMBA_NUM_THREADS", "OMP_NUM_THREADS"):
        setting = os.environ.get(name, "").split(",")[0].strip()
        if setting.isdigit() and int(setting) > 0:
            count = min(count, int(setting))
    return count


@contextmanager
def own_threads(n: int) -> Iterator[None]:
    """Limit our kernels on the calling thread, and leave BLAS alone."""
    before, _limit.threads = _limit.threads, min(n, _MOST_THREADS)
    try:
        yield
    finally:
        _limit.threads = before


@cache
def _blas() -> ThreadpoolController:
    import scipy.linalg  # noqa: F401  # The controller sees only libraries already loaded.

    return ThreadpoolController().select(user_api="blas")


@contextmanager
def _blas_threads(n: int) -> Iterator[None]:
    """BLAS has one limit a process: the latest block still open sets it, the last restores it."""
    key, limits = object(), _process.blas_limits
    with _process.lock:
        limiter = _blas().limit(limits=n)
        if not limits:
            _process.blas_original = limiter
        limits[key] = n
    try:
        yield
    finally:
        with _process.lock:
            del limits[key]
            if limits:
                _blas().limit(limits=next(reversed(limits.values())))
            elif _process.blas_original is not None:
                _process.blas_original.restore_original_limits()


@contextmanager
def threads(n: int) -> Iterator[None]:
    """Limit everything inside a `with` block to `n` threads.

    The limit on fastfisher's kernels belongs to the calling thread. The limit on BLAS is the
    whole process's, and is restored when the last such block ends.
    """
    if not isinstance(n, Integral) or isinstance(n, bool):
        raise TypeError(f"The number of threads must be a whole number, not {n!r}.")
    if n < 1:
        raise ValueError(f"The number of threads must be at least 1, not {n}.")
    with own_threads(int(n)), _blas_threads(min(int(n), _MOST_THREADS)):
        yield


def split(n: int, most: int, nanoseconds_each: float) -> list[tuple[int, int]]:
    """Cut range(n) into even (start, stop) spans of at most `most` items.

    The cuts do not depend on the number of threads, so neither does the rounding of a sum.
    """
    count = max(-(-n // most), min(8, int(n * nanoseconds_each / _WORTH_A_THREAD)))
    if count <= 1:
        return [(0, n)]
    count = min(n, 1 << (count - 1).bit_length() if count < 8 else -(-count // 8) * 8)
    return [(n * k // count, n * (k + 1) // count) for k in range(count)]


def run_all(task: Callable[[Item], Result], items: Sequence[Item]) -> list[Result]:
    """[task(item) for item in items], on the allowed threads, the caller's among them."""
    n_threads = min(len(items), thread_count()) if len(items) > 1 else 1
    if n_threads == 1:
        return [task(item) for item in items]
    results: list[Any] = [None] * len(items)
    failures: dict[int, BaseException] = {}
    waiting = iter(range(len(items)))

    def work() -> None:
        with own_threads(1):
            for k in waiting:
                try:
                    results[k] = task(items[k])
                except Exception as error:
                    failures[k] = error
                if failures:
                    return

    helpers = [_process.pool.submit(work) for _ in range(n_threads - 1)]
    try:
        work()
        for future in helpers:
            if not future.cancel():
                future.result()
    except BaseException as interruption:
        failures[-1] = interruption
    if failures:
        raise failures[min(failures)]  # The same error whichever thread was quickest.
    return results


def run_in_waves(
    task: Callable[[Item], Result], items: Sequence[Item], each: int = 1
) -> Iterator[Result]:
    """Like `run_all`, but holding only `each` results a thread at a time."""
    wave = each * thread_count() if len(items) > 1 else 1
    for start in range(0, len(items), wave):
        yield from run_all(task, items[start : start + wave])


def interruptible(call: Callable[[], Result], nanoseconds: float) -> Result:
    """`call()`, moved to another thread if it is long, so that Ctrl-C need not wait for it."""
    if nanoseconds < _SHORT_WAIT:
        return call()
    future: Future[Result] = Future()
    n_threads = thread_count()

    def work() -> None:
        try:
            with own_threads(n_threads):
                future.set_result(call())
        except BaseException as error:
            future.set_exception(error)

    threading.Thread(target=work, daemon=True).start()
    return future.result()
