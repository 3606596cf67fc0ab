"""The parts of an analysis, done here or on the Dask cluster that joblib has been pointed at."""

from collections.abc import Callable, Iterable, Iterator
from typing import Any, TypeVar

from joblib import Parallel, delayed, effective_n_jobs
from joblib.parallel import get_active_backend

from ..parallel import own_threads

Part = TypeVar("Part")

_PARTS_A_THREAD = 4


def cluster_parts() -> int:
    """How many parts would keep the cluster busy, or 0 if there is none."""
    is_dask = type(get_active_backend()[0]).__name__ == "DaskDistributedBackend"
    return _PARTS_A_THREAD * effective_n_jobs(-1) if is_dask else 0


def _on_worker(work: Callable[[Any, Part], Any], X: Any, part: Part) -> Any:
    with own_threads(1):  # The cluster runs a task on each of its threads.
        return work(X, part)


def on_cluster(work: Callable[[Any, Part], Any], X: Any, parts: Iterable[Part]) -> Iterator[Any]:
    """work(X, part) for each, in order. joblib sends a large argument once, if it is not nested."""
    tasks = (delayed(_on_worker)(work, X, part) for part in parts)
    return Parallel(n_jobs=-1, batch_size=1, return_as="generator")(tasks)
