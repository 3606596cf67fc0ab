"""The compiled refit loop, for many small fits."""

from typing import NamedTuple

import numpy as np

from ..discriminant.quadratic import quadratic_scores
from ..inputs.matrix import Matrix
from ..inputs.training import TrainingData
from ..kernels.discriminant.fold_moments import Options
from ..kernels.jit import Array
from ..kernels.resampling.loop import refit_pooled, refit_quadratic
from ..parallel import interruptible
from .folds import Folds
from .merged import refit_one_fold
from .recipe import Recipe
from .task import HeldOut, Task

_NO_ROWS = np.empty(0, np.intp)


def fit_cost(
    recipe: Recipe, folds: Folds, d: int, n_classes: int, relabeled: bool = False
) -> float:
    """Roughly the nanoseconds of one fit in the loop."""
    n = folds.n if folds.trains is None else len(folds.trains[0])
    side = d if recipe.per_class else min(d, 32 + 2 * n)
    solves = n_classes if recipe.per_class else 1
    products = 0 if relabeled and d < n and not recipe.per_class else side
    tests = len(folds.tests) / len(folds) * n_classes * d / 4
    return 2000 + n * (5 + d / 4 + d * products / 100) + solves * side**2 * (1 + side / 200) + tests


def suits(recipe: Recipe, folds: Folds, d: int, n_classes: int, relabeled: bool = False) -> bool:
    """The loop reads every row for every fold. Large fits repay Python's overhead for merging."""
    most = (2e6 if relabeled else 3e5) if folds.is_partition and folds.n > 2 * d else 2e7
    needs_n_axes_check = recipe.settings.n_axes is not None and recipe.settings.n_axes > min(
        n_classes - 1, d
    )
    return (
        recipe.is_plain
        and not needs_n_axes_check
        and fit_cost(recipe, folds, d, n_classes, relabeled) < most
    )


class Fits(NamedTuple):
    """What the kernels leave, by set and labeling, and then by test row or by fold."""

    scores: Array
    counts: Array
    facts: Array
    sound: Array


def run_loop(
    recipe: Recipe,
    tables: Array,
    starts: Array,
    labelings: Array,
    task: Task,
    folds: Folds,
    planes: bool = False,
) -> Fits:
    """`tables` and `starts` are as in `gather_sets`. With `planes`, facts hold the rules."""
    settings, n_classes, d = recipe.settings, len(task.classes), int(starts[1] - starts[0])
    width = 1 if n_classes == 2 and not recipe.per_class else n_classes
    by_fold = len(starts) - 1, len(labelings), len(folds)
    fits = Fits(
        np.zeros((*by_fold[:2], len(folds.tests), width)),
        np.ones((*by_fold, n_classes)),
        np.ones((*by_fold, 3 + planes * (d + width * (d + 1)))),
        np.empty(by_fold, bool),
    )
    trains = _NO_ROWS, _NO_ROWS
    if folds.trains is not None:
        trains = np.concatenate(folds.trains), np.cumsum([0, *map(len, folds.trains)])
    rows = *trains, folds.tests, folds.starts
    model = Options(
        settings.given_priors,
        settings.shrinkage,
        settings.unbiased,
        settings.pooling,
        settings.log_dets,
        recipe.needs_temperature,
    )
    loop = refit_quadratic if recipe.per_class else refit_pooled
    cost = fits.sound.size * fit_cost(recipe, folds, d, n_classes, len(labelings) > 1)
    interruptible(
        lambda: loop(tables, starts, labelings, task.weights, rows, model, tuple(fits)), cost
    )
    return fits


def refit(
    recipe: Recipe, tables: Array, starts: Array, labelings: Array, task: Task, folds: Folds
) -> HeldOut:
    """Results by set, labeling and test row."""
    scores, counts, facts, sound = run_loop(recipe, tables, starts, labelings, task, folds)
    counts[~sound], fit = 1, folds.fold_of_test
    by_row = [facts[..., k].take(fit, axis=-1) for k in range(2 + recipe.needs_temperature)]
    with np.errstate(all="ignore"):  # Fits that are not sound give nonsense, replaced below.
        scores = quadratic_scores(scores) if recipe.per_class else scores
        result = recipe.finish(scores, counts, fit, *by_row)
    for s, b, f in np.argwhere(~sound).tolist():
        first, last = folds.n * (starts[s : s + 2] - starts[0])
        X = Matrix(tables[first:last].reshape(folds.n, -1))
        data = TrainingData(X, task.classes, labelings[b], task.weights)
        result.put((s, b, folds.span(f)), refit_one_fold(recipe, data, folds, f))
    return result
