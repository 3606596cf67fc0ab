"""The compiled refit loop, for many small fits."""

from typing import NamedTuple

import numpy as np
from scipy.linalg import lapack

from ..discriminant.quadratic import quadratic_scores
from ..discriminant.whitening import NULL_EIGENVALUE
from ..inputs.matrix import Matrix
from ..inputs.training import NO_WEIGHTS, TrainingData
from ..kernels.jit import Array
from ..kernels.merging import first_out_of_range
from ..kernels.moments import class_moments
from ..kernels.refit import refit_pooled, refit_quadratic
from ..kernels.solve import IF_NEEDED, column_scales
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
        np.ones((*by_fold, 2 + planes * (d + width * (d + 1)))),
        np.empty(by_fold, bool),
    )
    trains = _NO_ROWS, _NO_ROWS
    if folds.trains is not None:
        trains = np.concatenate(folds.trains), np.cumsum([0, *map(len, folds.trains)])
    rows = *trains, folds.tests, folds.starts
    priors = np.empty(0) if settings.priors is None else settings.priors
    model = priors, settings.shrinkage, settings.unbiased, settings.pooling, settings.log_dets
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
    separation, dof = (facts[..., k].take(fit, axis=-1) for k in (0, 1))
    with np.errstate(all="ignore"):  # Fits that are not sound give nonsense, replaced below.
        scores = quadratic_scores(scores) if recipe.per_class else scores
        result = recipe.finish(scores, counts, fit, separation, dof)
    if not sound.all():
        each = np.split(tables, folds.n * (starts[1:-1] - starts[0]))
        _redo(recipe, each, labelings, task, folds, sound, result)
    return result


def _redo(
    recipe: Recipe,
    tables: list[Array],
    labelings: Array,
    task: Task,
    folds: Folds,
    sound: Array,
    result: HeldOut,
) -> None:
    """Fits that the loop left: again without collinear columns if they may go, else one by one."""
    settings, reduced = recipe.settings, {}
    smallest = (
        folds.n - np.diff(folds.starts).max()
        if folds.trains is None
        else min(map(len, folds.trains))
    )
    for s in np.flatnonzero(~sound.all(axis=(1, 2))).tolist():
        X = tables[s].reshape(folds.n, -1)
        ample = not (recipe.per_class or len(task.weights)) and 2 * X.shape[1] <= smallest - len(
            task.classes
        )
        if settings.shrinkage == 0 or (settings.shrinkage == IF_NEEDED and ample):
            columns = _independent_columns(X)
            if 0 < len(columns) < X.shape[1]:
                reduced[s] = X[:, columns].ravel()
                continue
        for b, f in np.argwhere(~sound[s]).tolist():
            data = TrainingData(Matrix(X), task.classes, labelings[b], task.weights)
            result.put((s, b, folds.span(f)), refit_one_fold(recipe, data, folds, f))
    if reduced:
        starts = np.cumsum([0, *map(len, reduced.values())]) // folds.n
        result.put(
            list(reduced),
            refit(recipe, np.concatenate(list(reduced.values())), starts, labelings, task, folds),
        )


def _independent_columns(X: Array) -> Array:
    """Columns that determine the others on every row, as under an average reference or in a
    one-hot group. No unshrunk score depends on which are kept."""
    n, d = X.shape
    counts, _, means, scatter = class_moments(
        X, np.arange(n), np.zeros(n, np.uint8), NO_WEIGHTS, 1, True
    )
    scales = column_scales(scatter.diagonal().copy(), means, counts)[0]
    if first_out_of_range(scatter.diagonal().copy(), means) >= 0 or n <= d:
        return np.arange(d)
    _, pivots, rank, _ = lapack.dpstrf(scatter * scales * scales[:, None], NULL_EIGENVALUE)
    return np.sort(pivots[:rank] - 1)
