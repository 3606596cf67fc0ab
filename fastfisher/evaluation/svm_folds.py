"""The SVM's folds. None keeps a trace of a fit that saw its test rows."""

import numpy as np

from ..classifier import apply_rule
from ..inputs.training import TrainingData, require_two_classes
from ..kernels.jit import Array
from ..linear.svm.cautions import Cautions, find_cautions, warn
from ..linear.svm.estimator import LinearSVM
from ..linear.svm.fit import Fit, Start, fit_svm
from ..linear.svm.leave_one_out import dispensable_rows, exact_settings, fit_on_all_rows
from ..linear.svm.settings import Settings, read_C, read_settings
from ..linear.svm.training import Training
from .folds import Folds
from .progress import progress
from .task import HeldOut


def from_warm_starts(model: LinearSVM, data: TrainingData, folds: Folds) -> HeldOut:
    """Folds start cold, except that leave-one-out may be helped by the fit on all rows."""
    settings, C = read_settings(model), read_C(model.C)
    tol, whole = settings.tol, None
    cautions: Cautions = {}
    is_leave_one_out = folds.one_row_each and folds.trains is None
    if is_leave_one_out and (exact := exact_settings(settings, *data.matrix.shape)):
        settings = exact
        all_rows = Training(data, settings)
        whole = fit_on_all_rows(all_rows, C)

    def fit_fold(f: int) -> HeldOut:
        train = folds.train(f)
        training = fold_training(data, train, settings)
        start = None if whole is None else Start(whole, train, saw_test_rows=True)
        fit = fit_svm(training, C, start)
        cautions.update(find_cautions(training, fit, tol))
        return apply_svm(fit, data, folds.test(f))

    if whole is None:
        numbers = progress(range(len(folds)), len(folds), "folds")
        result = HeldOut.joined([fit_fold(f) for f in numbers])
    else:
        result = apply_svm(whole, data, folds.tests)
        needed = np.flatnonzero(~dispensable_rows(all_rows, whole, C)[folds.tests]).tolist()
        for f in progress(needed, len(needed), "rows left out"):
            result.put(folds.span(f), fit_fold(f))
    warn(cautions.values(), stacklevel=2)
    return result


def fold_training(data: TrainingData, train: Array, settings: Settings) -> Training:
    fold = data.take(train)
    if fold.codes.min() == fold.codes.max():  # A model fitted on these rows alone would refuse.
        require_two_classes(fold.classes, fold.class_weights())
    return Training(fold, settings)


def apply_svm(fit: Fit, data: TrainingData, rows: Array) -> HeldOut:
    return HeldOut.of(apply_rule(fit.rule, np.asarray, data.matrix.take(rows)))
