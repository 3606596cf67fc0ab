"""Decoding over time and space."""

from typing import Any

import numpy as np
from scipy.sparse import issparse

from ..inputs.arrays import real_array
from ..inputs.matrix import Matrix, read_matrix
from ..inputs.memory import require_memory
from ..inputs.parameters import check_flag
from ..inputs.sparse import checked_csr
from ..kernels.jit import Array
from ..resampling.clones import Clones
from ..resampling.dataset import read_dataset
from ..resampling.fitter import FoldFitter
from ..resampling.metrics import fold_scores, read_scoring
from ..resampling.pipelines import Prepared, fitters_for
from ..resampling.plan import Plan
from ..resampling.splitting import read_folds
from ..resampling.views import ColumnSets
from .arguments import warn_if_below_chance


def _has_bad_cell(X: Array, fitters: list[FoldFitter]) -> bool:
    """Whether a cell is not finite, where no step of the model could fill it."""
    return (
        not isinstance(fitters[0], Clones | Prepared) and not np.isfinite([X.min(), X.max()]).all()
    )


def read_times(X: Any, fitters: list[FoldFitter]) -> ColumnSets:
    """From trials × features × times, a view a time."""
    X = real_array(X, "X")
    if X.ndim != 3 or X.size == 0:
        raise ValueError(f"X must be trials × features × times, but its shape is {X.shape}.")
    if _has_bad_cell(X, fitters):
        trial, feature, time = np.argwhere(~np.isfinite(X))[0]
        raise ValueError(
            f"X contains NaN or infinity at trial {trial}, feature {feature}, time {time}."
        )
    n, d, n_times = X.shape
    columns = (np.arange(d) * n_times + np.arange(n_times)[:, None]).ravel()
    return ColumnSets(Matrix(X.reshape(n, -1)).readable(), columns, np.arange(n_times + 1) * d)


def _read_spheres(X: Any, neighbors: Any, fitters: list[FoldFitter]) -> ColumnSets:
    matrix = read_matrix(X)
    if not issparse(neighbors):
        raise TypeError("neighbors must be a sparse matrix of centres × features.")
    neighbors = checked_csr(neighbors, "neighbors")
    if neighbors.shape[1] != matrix.d or neighbors.shape[0] == 0:
        raise ValueError(f"neighbors has shape {neighbors.shape}, but X has {matrix.d} features.")
    if not neighbors.data.all():
        neighbors = neighbors.copy()
        neighbors.eliminate_zeros()
    if not (sizes := np.diff(neighbors.indptr)).all():
        raise ValueError(f"The neighbourhood of centre {sizes.argmin()} is empty.")
    values = matrix.readable()
    if _has_bad_cell(values, fitters):
        used = np.unique(neighbors.indices)
        if len(bad := np.argwhere(~np.isfinite(values[:, used]))):
            raise ValueError(
                f"X contains NaN or infinity at row {bad[0, 0]}, column {used[bad[0, 1]]}."
            )
    return ColumnSets(values, neighbors.indices.astype(np.intp), neighbors.indptr.astype(np.intp))


def decode(
    model: Any,
    X: Any,
    y: Any,
    cv: Any = 5,
    groups: Any = None,
    scoring: Any = "accuracy",
    generalize: bool = False,
) -> Array:
    """Cross-validate at each time of X, which is trials × features × times.

    Returns scores of folds × times, or with `generalize` of folds × training times × testing
    times. Pooled folds count as one. `cv`, `groups` and `scoring` are as in `compare`.
    """
    dataset, scoring = read_dataset(X, y, None, groups), read_scoring(scoring)
    fitters, folds = fitters_for(model, dataset.classes), read_folds(cv, dataset)
    times = read_times(dataset.X, fitters)
    warn_if_below_chance([model], dataset, folds)
    if not check_flag("generalize", generalize):
        return fold_scores(fitters, Plan.of(dataset, folds, times), scoring)[:, 0, 0].T
    shape = 1 if folds.leaves_one_out else len(folds), len(times), len(times)
    require_memory(2 * shape[0] * len(times) ** 2, f"A result of shape {shape}", "Use fewer times.")
    plan = Plan.of(dataset, folds, times, test_views=times)
    return fold_scores(fitters, plan, scoring)[:, 0].transpose(2, 0, 1)


def searchlight(
    model: Any,
    X: Any,
    y: Any,
    neighbors: Any,
    cv: Any = 5,
    groups: Any = None,
    scoring: Any = "accuracy",
) -> Array:
    """Cross-validate on each centre's features. Returns scores of folds × centres.

    `neighbors` is a sparse matrix of centres × features, non-zero where a feature belongs.
    """
    dataset, scoring = read_dataset(X, y, None, groups), read_scoring(scoring)
    fitters, folds = fitters_for(model, dataset.classes), read_folds(cv, dataset)
    spheres = _read_spheres(dataset.X, neighbors, fitters)
    warn_if_below_chance([model], dataset, folds)
    return fold_scores(fitters, Plan.of(dataset, folds, spheres), scoring)[:, 0, 0].T
