"""Temporal generalisation: train at each time, and test at every time."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from ..inputs.matrix import Matrix
from ..inputs.memory import require_memory
from ..kernels.blocks import as_block
from ..kernels.jit import Array
from ..kernels.prediction.scores import spread_products
from ..kernels.resampling.loop import gather_sets
from ..parallel import run_in_waves, split
from . import compiled
from .folds import Folds
from .metrics import span_scores
from .progress import progress
from .recipe import Recipe, read_recipe
from .routes import ColumnSets, held_out
from .task import HeldOut, Task

# From a range of training times to results by training time, testing time and test row.
Tester = Callable[[int, int], HeldOut]


def generalize_over_time(
    model: Any, X: Array, sets: ColumnSets, task: Task, folds: Folds, scoring: str
) -> Array:
    """Scores of folds × training times × testing times."""
    n_times, recipe = X.shape[2], read_recipe(model, task.classes)
    shape = len(folds.scored_starts) - 1, n_times, n_times
    require_memory(shape[0] * n_times**2, f"A result of shape {shape}", "Use fewer times.")
    by_planes = recipe and _by_planes(recipe, X, sets, task, folds)
    test, truth = by_planes or _by_stacking(model, X, task, folds), task.codes[folds.tests]
    cells = n_times * len(truth) * len(task.classes)
    spans = split(n_times, max(1, 2**19 // cells) if by_planes else 1, 0)
    scores = np.empty(shape)

    def score(span: tuple[int, int]) -> None:
        found = span_scores(scoring, test(*span), truth, folds.scored_starts)
        scores[:, slice(*span)] = found.transpose(2, 0, 1)

    # Other libraries' models may not be thread-safe.
    each = map(score, spans) if recipe is None else run_in_waves(score, spans, 8)
    list(progress(each, len(spans), "times"))
    return scores


def _by_planes(
    recipe: Recipe, X: Array, sets: ColumnSets, task: Task, folds: Folds
) -> Tester | None:
    """For linear models: fit all in the compiled loop, then score by products of matrices."""
    (_, d, n_times), n_classes, fit = X.shape, len(task.classes), folds.fold_of_test
    is_small = n_times * len(folds) * n_classes * d <= 2**24
    if recipe.per_class or not is_small or not compiled.suits(recipe, folds, d, n_classes):
        return None
    tables = gather_sets(Matrix(sets.X).readable(), *sets[1:])
    fits = compiled.run_loop(
        recipe, tables, sets.starts, task.codes[None], task, folds, planes=True
    )
    if not fits.sound.all():
        return None
    # Rows are measured from their mean, so that an offset costs no digits.
    rows = tables.reshape(n_times, -1, d)
    mean, width = rows.mean(axis=(0, 1)), fits.scores.shape[-1]
    facts, centres, planes = np.split(fits.facts[:, 0], [3, 3 + d], axis=-1)
    planes = planes.reshape(n_times, len(folds), width, d + 1)
    planes[..., d] += np.einsum("tfkj,tfj->tfk", planes[..., :d], mean - centres)
    tested = []
    for f in range(len(folds)):
        centred = (rows[:, folds.test(f)] - mean).reshape(-1, d)
        tested.append(as_block(np.c_[centred, np.ones(len(centred))].T))

    def test(start: int, stop: int) -> HeldOut:
        scores = np.empty((stop - start, n_times, len(fit), width))
        for f, columns in enumerate(tested):
            some = as_block(planes[start:stop, f].reshape(-1, d + 1))
            spread_products(some, columns, d + 1, scores, folds.starts[f], folds.starts[f + 1])
        by_row = [facts[start:stop, None, fit, k] for k in range(2 + recipe.needs_temperature)]
        return recipe.finish(scores, fits.counts[start:stop], fit, *by_row)

    return test


def _by_stacking(model: Any, X: Array, task: Task, folds: Folds) -> Tester:
    """With the times stacked as rows, a fold trains on one time's rows and tests all times'."""
    n, d, n_times = X.shape
    stacked = replace(
        task, X=X.transpose(2, 0, 1).reshape(-1, d), codes=np.tile(task.codes, n_times)
    )
    times, trains = np.arange(n_times)[:, None], [folds.train(f) for f in range(len(folds))]
    across = Folds.of(n * n_times, [(n * times + folds.test(f)).ravel() for f in range(len(folds))])
    sizes, first = np.diff(folds.starts)[folds.fold_of_test], folds.starts[folds.fold_of_test]
    places = first * (n_times - 1) + np.arange(len(first)) + times * sizes

    def test(time: int, _: int) -> HeldOut:
        at_time = replace(across, trains=[n * time + rows for rows in trains])
        return held_out(model, stacked, at_time).at(places[None])

    return test
