"""The compiled refit loop, for many small fits."""

import numpy as np

from ..discriminant.quadratic import quadratic_scores
from ..inputs.matrix import Matrix
from ..inputs.training import TrainingData
from ..kernels.jit import Array
from ..kernels.refit import refit_pooled, refit_quadratic
from .folds import Folds
from .merged import test_one_fold
from .recipe import Recipe
from .task import HeldOut, Task

_NO_ROWS = np.empty(0, np.intp)


def fit_cost(recipe: Recipe, folds: Folds, d: int, n_classes: int) -> float:
    """Roughly the nanoseconds of one fit in the loop."""
    n = folds.n if folds.trains is None else len(folds.trains[0])
    side = d if recipe.per_class else min(d, 32 + 2 * n)
    solves = n_classes if recipe.per_class else 1
    tests = len(folds.tests) / len(folds) * n_classes * d / 4
    return 2000 + n * (5 + d + d * side / 100) + solves * side**2 * (1 + side / 200) + tests


def suits(recipe: Recipe, folds: Folds, d: int, n_classes: int) -> bool:
    """The loop reads every row for every fold. Large fits repay Python's overhead for merging."""
    most = 3e5 if folds.is_partition and folds.n > 2 * d else 2e7
    needs_n_axes_check = recipe.settings.n_axes is not None and recipe.settings.n_axes > min(
        n_classes - 1, d
    )
    return (
        recipe.is_plain and not needs_n_axes_check and fit_cost(recipe, folds, d, n_classes) < most
    )


def refit(
    recipe: Recipe, tables: Array, starts: Array, labelings: Array, task: Task, folds: Folds
) -> HeldOut:
    """Results by set, labeling and test row. `tables` and `starts` are as in `gather_sets`."""
    settings, n_classes, trains = recipe.settings, len(task.classes), folds.trains
    shape = len(starts) - 1, len(labelings)
    width = 1 if n_classes == 2 and not recipe.per_class else n_classes
    scores, counts = (
        np.zeros((*shape, len(folds.tests), width)),
        np.ones((*shape, len(folds), n_classes)),
    )
    facts, sound = np.ones((*shape, len(folds), 2)), np.empty((*shape, len(folds)), bool)
    rows = (
        (_NO_ROWS, _NO_ROWS)
        if trains is None
        else (np.concatenate(trains), np.cumsum([0, *map(len, trains)]))
    )
    priors = np.empty(0) if settings.priors is None else settings.priors
    model = priors, settings.shrinkage, settings.unbiased, settings.pooling, settings.log_dets
    (refit_quadratic if recipe.per_class else refit_pooled)(
        tables,
        starts,
        labelings,
        task.weights,
        (*rows, folds.tests, folds.starts),
        model,
        (scores, counts, facts, sound),
    )

    counts[~sound], fit = 1, folds.fold_of_test
    with np.errstate(all="ignore"):  # Fits that are not sound give nonsense, replaced below.
        scores = quadratic_scores(scores) if recipe.per_class else scores
        result = recipe.finish(
            scores, counts, fit, *(facts[..., k].take(fit, axis=-1) for k in (0, 1))
        )
    edges = folds.n * (starts - starts[0])
    for s, b, f in np.argwhere(~sound).tolist():
        matrix = Matrix(tables[edges[s] : edges[s + 1]].reshape(folds.n, -1))
        data = TrainingData(matrix, task.classes, labelings[b], task.weights)
        result.put((s, b, folds.span(f)), test_one_fold(recipe, data, folds, f))
    return result
