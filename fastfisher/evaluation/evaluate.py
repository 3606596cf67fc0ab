"""`evaluate`: one model's cross-validated errors."""

from dataclasses import dataclass
from functools import partial
from operator import call
from typing import Any

import numpy as np

from ..kernels.jit import Array
from ..parallel import run_all
from ..rules import decision_values
from ..tables import Printable, Table, labelled
from .folds import Folds
from .metrics import span_scores
from .routes import held_out, set_up
from .task import HeldOut, Task


@dataclass(frozen=True, repr=False)
class Evaluation(Printable):
    """Results on the test rows of all folds together. Each test counts once, whatever its weight.

    Attributes
    ----------
    errors, error_rate, balanced_accuracy
    classes, confusion : shapes (K,) and (K, K), truth × answer
    fold_accuracy : one value a fold
    sensitivity, specificity, roc_auc
        With two classes, for `classes[1]`; otherwise None.
    predictions, decision_values, probabilities
        In row order, where each row is tested once and the model has them; otherwise None.
    """

    errors: int
    error_rate: float
    balanced_accuracy: float
    classes: Array
    confusion: Array
    fold_accuracy: Array
    sensitivity: float | None = None
    specificity: float | None = None
    roc_auc: float | None = None
    predictions: Array | None = None
    decision_values: Array | None = None
    probabilities: Array | None = None

    def tables(self) -> list[Table]:
        figures = {
            "errors": self.errors,
            "error rate": self.error_rate,
            "balanced accuracy": self.balanced_accuracy,
            "sensitivity": self.sensitivity,
            "specificity": self.specificity,
            "ROC AUC": self.roc_auc,
        }
        known = {name: value for name, value in figures.items() if value is not None}
        title = (
            f"Cross-validation: {self.confusion.sum():,} tests in {len(self.fold_accuracy):,} folds"
        )
        return [
            Table(title, list(known), [list(known.values())]),
            Table(
                "Confusion",
                ["truth \\ answer", *map(str, self.classes)],
                labelled(self.classes, self.confusion),
            ),
        ]


def evaluate(
    model: Any, X: Any, y: Any, cv: Any = 5, groups: Any = None, sample_weight: Any = None
) -> Evaluation:
    """Cross-validate a classifier or pipeline, as if a clone were fitted on each training fold.

    Parameters
    ----------
    cv : int, "loo", a scikit-learn splitter, or a list of (train, test) row numbers
        A number gives unshuffled stratified folds. "loo" leaves out one row, or one group.
    groups : labels of shape (n,), optional
        Rows of one group stay in one fold.
    sample_weight : shape (n,), optional
        Used in fitting.
    """
    task, folds = set_up([model], X, y, cv, groups, "accuracy", sample_weight)
    return summarize(held_out(model, task, folds, with_chances=True), task, folds)


def summarize(result: HeldOut, task: Task, folds: Folds) -> Evaluation:
    parts = [partial(part, result, task, folds) for part in (_in_row_order, _area, _counts)]
    found = run_all(call, parts) if len(folds.tests) > 50_000 else [part() for part in parts]
    return Evaluation(classes=task.classes, **{k: v for part in found for k, v in part.items()})


def _counts(result: HeldOut, task: Task, folds: Folds) -> dict[str, Any]:
    truth, size = task.codes[folds.tests], len(task.classes)
    cells = np.multiply(truth, size, dtype=np.intp)
    cells += result.answers
    confusion = np.bincount(cells, minlength=size * size).reshape(size, size)
    totals, errors = confusion.sum(axis=1), len(truth) - int(confusion.trace())
    recalls = confusion.diagonal()[totals > 0] / totals[totals > 0]
    specificity, sensitivity = recalls.tolist() if size == len(recalls) == 2 else (None, None)
    return {
        "errors": errors,
        "error_rate": errors / len(truth),
        "balanced_accuracy": float(recalls.mean()),
        "confusion": confusion,
        "fold_accuracy": span_scores("accuracy", result, truth, folds.starts),
        "sensitivity": sensitivity,
        "specificity": specificity,
    }


def _area(result: HeldOut, task: Task, folds: Folds) -> dict[str, Any]:
    if len(task.classes) > 2 or (result.scores is None and result.chances is None):
        return {}
    area = span_scores("roc_auc", result, task.codes[folds.tests], folds.starts[[0, -1]])[0]
    return {"roc_auc": None if np.isnan(area) else float(area)}


def _in_row_order(result: HeldOut, task: Task, folds: Folds) -> dict[str, Any]:
    if not folds.tests_each_row_once:
        return {}
    if (folds.tests[1:] < folds.tests[:-1]).any():
        places = np.empty(folds.n, np.intp)
        places[folds.tests] = np.arange(folds.n)
        result = HeldOut._make(
            None if field is None else field.take(places, axis=0) for field in result
        )
    return {
        "predictions": task.classes.take(result.answers),
        "decision_values": None if result.scores is None else decision_values(result.scores),
        "probabilities": result.chances,
    }
