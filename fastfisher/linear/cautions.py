"""What a user should be told about the fit of any penalised linear model."""

import warnings
from collections.abc import Iterable

import numpy as np

from .row_source import RowSource

NEGLIGIBLE = 1e-6  # A column's C·n·variance, which is about the most that it can move a score.
_LIGHT = 0.01  # A mean weight.
_LEAST_REACH = 0.5  # That product, summed. With C="auto", weights that sum to one give 1 or more.

Cautions = dict[str, Warning]  # By cause, so that many folds' merge into one of each.


def warn(cautions: Iterable[Warning], stacklevel: int) -> None:
    """`stacklevel` counts from the caller."""
    for caution in cautions:
        warnings.warn(caution, stacklevel=stacklevel + 1)


def negligible_columns(training: RowSource, C: float, model_name: str) -> Warning | None:
    """A warning if the penalty all but removes most columns, because of their units, or all of
    them, because of the weights."""
    if (warning := _negligible_weights(training, C, model_name)) is not None:
        return warning
    if training.standardize:
        return None
    variances = training.variances[training.variances > 0]
    least = NEGLIGIBLE / C / training.total_weight
    if not len(variances) or variances.min() >= least or np.median(variances) >= least:
        return None
    return UserWarning(
        f"Half or more of X's varying columns are too small to matter to {model_name} at this C "
        f"(C·n·variance is under {NEGLIGIBLE:g}), so it all but ignores them. Use "
        "standardize=True, or a larger C."
    )


def _negligible_weights(training: RowSource, C: float, model_name: str) -> Warning | None:
    if training.total_weight >= _LIGHT * training.n_rows:
        return None
    n_rows = int(training.class_rows[training.present].sum())
    mean_weight = training.total_weight / n_rows
    reach = C * float(training.variances.sum()) * n_rows
    if mean_weight >= _LIGHT or not reach * mean_weight < _LEAST_REACH <= reach:
        return None
    return UserWarning(
        f"The weights, whose mean is {mean_weight:.3g}, are too small to matter to {model_name} at "
        "this C. Each multiplies its row's C, so the penalty all but removes every column. Divide "
        "them by their mean, or use a larger C."
    )
