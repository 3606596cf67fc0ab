"""What the models that tune themselves share."""

from collections.abc import Callable, Iterable, Sequence
from numbers import Integral
from typing import Any

import numpy as np

from ..inputs.matrix import read_matrix
from ..inputs.parameters import check_count, check_number
from ..inputs.row_order import check_row_order
from ..inputs.training import NO_WEIGHTS, require_learnable
from ..kernels.jit import Array
from ..parallel import run_all
from .folds import Folds, read_folds
from .metrics import check_scoring, mean_over_folds, span_scores
from .progress import progress
from .task import HeldOut, Task, read_task


class Search:
    """The folds of one search, and the scores of its candidates."""

    def __init__(self, model: Any, X: Any, y: Any, sample_weight: Any, groups: Any) -> None:
        check_row_order(y=y, groups=groups)
        self.task: Task = read_task(read_matrix(X), y, sample_weight)
        self.data = self.task.data
        require_learnable(self.data.classes, self.data.class_weights())
        self.folds: Folds = read_folds(model.cv, X, self.task.classes, self.task.codes, groups)
        self.scoring = check_scoring(model.scoring, self.task, self.folds)

    def _score(self, result: HeldOut, rows: Array) -> float:
        weights = self.task.weights[rows] if len(self.task.weights) else NO_WEIGHTS
        return span_scores(
            self.scoring, result, self.task.codes[rows], np.array([0, len(rows)]), weights
        )[0]

    def each(self, task: Callable, items: Sequence, rows: int) -> list:
        """Side by side if the kernels outweigh Python's own share, and yet end soon."""
        if 1000 < rows < 4e6 / self.data.matrix.d:
            return run_all(task, items)
        return [task(item) for item in progress(items, len(items), "fits")]

    def reduce(self, f: int, result: HeldOut) -> Any:
        """A fold's score, or its result if that must wait to be pooled."""
        return result if self.folds.one_row_each else self._score(result, self.folds.test(f))

    def scores(self, by_fold: Iterable[list]) -> Array:
        """Folds × candidates, from what `reduce` gave."""
        table = list(progress(by_fold, len(self.folds), "folds"))
        if not self.folds.one_row_each:
            return np.array(table)
        pooled = (HeldOut.joined(list(results)) for results in zip(*table, strict=True))
        return np.array([[self._score(result, self.folds.tests) for result in pooled]])


def read_candidates(
    name: str, given: Any, decades: tuple[int, int], high: float, ends: str
) -> Array:
    if isinstance(given, Integral):
        return np.logspace(*decades, check_count(name, given))
    if isinstance(given, str) or not isinstance(given, Iterable):
        raise TypeError(f"{name} must be a count or a list of numbers, not {given!r}.")
    if not (values := [check_number(name, value, 0, high, ends) for value in given]):
        raise ValueError(f"{name} is empty.")
    return np.array(values)


def best_candidates(candidates: Array, scores: Array) -> Array:
    means = mean_over_folds(scores.T)
    return candidates[means >= means.max() - 1e-12]
