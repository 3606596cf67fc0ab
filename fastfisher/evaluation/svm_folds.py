"""The SVM's folds, each begun from a nearby solution."""

from contextlib import suppress
from copy import copy
from typing import Any

import numpy as np

from ..classifier import apply_rule
from ..inputs.training import TrainingData
from ..kernels.jit import Array
from ..svm.estimator import LinearSVM, SupportVectorMachine
from ..svm.separability import NotSeparableError
from ..svm.training import Training, row_weights
from .folds import Folds
from .progress import progress
from .task import HeldOut


def from_warm_starts(model: LinearSVM, data: TrainingData, folds: Folds) -> HeldOut:
    if folds.one_row_each and folds.trains is None:
        whole = None
        with suppress(NotSeparableError):  # The fold that fails too will say so.
            whole = _fit(model, data)
        if whole is not None:
            return _leave_one_out(whole, data, folds)
    parts, start = [], None
    for f in progress(range(len(folds)), len(folds), "folds"):
        start = _fit(model, data.take(folds.train(f)), start)
        parts.append(apply_svm(start, data, folds, f))
    return HeldOut.joined(parts)


def _fit(
    model: LinearSVM, data: TrainingData, start: Any = None, rows: Array | None = None
) -> LinearSVM:
    return copy(model)._fit_at(model.C, Training(model, data), start, rows)


def apply_svm(fitted: SupportVectorMachine, data: TrainingData, folds: Folds, f: int) -> HeldOut:
    return HeldOut.of(apply_rule(fitted._rule, np.asarray, data.matrix.take(folds.test(f))))


def _leave_one_out(whole: LinearSVM, data: TrainingData, folds: Folds) -> HeldOut:
    """Without a row that is not a support row the solution is the same, unless the row also
    shapes the problem: through the scaling, the class weights, or the ends of a range of
    optimal intercepts."""
    result = HeldOut.of(apply_rule(whole._rule, np.asarray, data.matrix.take(folds.tests)))
    unshaped = (
        not whole.standardize
        and not isinstance(whole.class_weight, str)
        and _is_pinned(whole, data)
    )
    needed = np.flatnonzero(np.isin(folds.tests, whole.support_) | (not unshaped)).tolist()
    for f in progress(needed, len(needed), "rows left out"):
        train = folds.train(f)
        result.put(
            folds.span(f), apply_svm(_fit(whole, data.take(train), whole, train), data, folds, f)
        )
    return result


def _is_pinned(whole: LinearSVM, data: TrainingData) -> bool:
    """Whether each problem has a multiplier strictly inside its bounds, which fixes its b."""
    if whole.loss != "hinge" or not whole.fit_intercept:
        return True
    weights = row_weights(whole.class_weight, data, data.class_weights())
    caps, sizes = (
        whole.C * (weights[whole.support_] if len(weights) else 1),
        np.abs(whole.dual_coef_),
    )
    free = (sizes > 1e-6 * sizes.max(axis=1, keepdims=True)) & (sizes < (1 - 1e-6) * caps)
    return bool(free.any(axis=1).all())
