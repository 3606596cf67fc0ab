"""Folds from merged statistics: each row is read once to train, however many folds there are."""

from collections.abc import Iterator
from functools import reduce
from typing import Any

import numpy as np
from sklearn.base import clone

from ..classifier import apply_rule
from ..inputs.matrix import Matrix
from ..inputs.training import TrainingData
from ..parallel import run_all
from ..statistics.gather import Form, gather
from ..statistics.stats import ClassStats
from .folds import Folds
from .progress import progress
from .recipe import Recipe
from .task import HeldOut

_KEPT_CELLS = 2**24  # Each fold's own statistics are kept if together they are no larger.


def training_stats(data: TrainingData, folds: Folds, form: Form) -> Iterator[ClassStats]:
    """The statistics of each training fold in turn.

    They are sums of the other folds'. Subtracting from the total would cancel on an outlier.
    """
    n, d, count = data.matrix.n, data.matrix.d, len(folds)
    if not folds.is_partition or n < 2 * d:
        yield from (gather(data.take(folds.train(f)), form) for f in range(count))
        return

    def of_folds(start: int, stop: int) -> ClassStats:
        if kept:
            return reduce(ClassStats.merge, kept[start:stop])
        return gather(data.take(folds.part(start, stop).tests), form)

    def halve(start: int, stop: int, outside: ClassStats | None) -> Iterator[ClassStats]:
        if stop - start == 1 and outside is not None:
            yield outside
            return
        middle = (start + stop) // 2
        for inside, other in (((start, middle), (middle, stop)), ((middle, stop), (start, middle))):
            part = of_folds(*other)
            yield from halve(*inside, part if outside is None else outside.merge(part))

    kept: list[ClassStats] = []
    if (
        count <= 32
        and count * d * d * (len(data.classes) if form == "per_class" else 1) <= _KEPT_CELLS
    ):
        kept = [of_folds(f, f + 1) for f in range(count)]
    yield from halve(0, count, None)


def apply_solution(recipe: Recipe, solution: Any, rows: Matrix) -> HeldOut:
    rule = recipe.model._rule_of(solution)
    scores = posterior = apply_rule(rule, np.asarray, rows)
    if recipe.with_chances and solution.posterior is not rule:
        posterior = apply_rule(solution.posterior, np.asarray, rows)
    return HeldOut.of(scores, posterior if recipe.with_chances else None)


def apply_stats(recipe: Recipe, stats: ClassStats, rows: Matrix) -> HeldOut:
    """Fit on `stats`, and test on `rows`."""
    if recipe.selector is not None:
        columns = clone(recipe.selector).fit_stats(stats).get_support(indices=True)
        if len(columns) == 0:
            raise ValueError(
                "The selector kept no feature in one of the folds. Give it n_features."
            )
        stats, rows = stats.select(columns), rows.columns(columns)
    return apply_solution(recipe, recipe.model._solve(stats), rows)


def refit_one_fold(recipe: Recipe, data: TrainingData, folds: Folds, f: int) -> HeldOut:
    stats = gather(data.take(folds.train(f)), recipe.model._form)
    return apply_stats(recipe, stats, data.matrix.take(folds.test(f)))


def from_merged_stats(recipe: Recipe, data: TrainingData, folds: Folds) -> HeldOut:
    def one_fold(job: tuple[int, ClassStats]) -> HeldOut:
        return apply_stats(recipe, job[1], data.matrix.take(folds.test(job[0])))

    jobs = enumerate(training_stats(data, folds, recipe.model._form))
    (n, d), count = data.matrix.shape, len(folds)
    # Many rows and small matrices: testing is the work, and all the statistics can be held.
    if (
        recipe.selector is None
        and count <= 32
        and n > max(50_000, 4 * count * d * len(data.classes))
    ):
        return HeldOut.joined(run_all(one_fold, list(jobs)))
    return HeldOut.joined(list(map(one_fold, progress(jobs, count, "folds"))))
