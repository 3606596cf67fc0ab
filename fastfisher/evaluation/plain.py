"""Any scikit-learn classifier, refitted on each fold."""

from typing import Any

import numpy as np
from scipy.sparse import issparse
from sklearn import get_config
from sklearn.base import clone
from sklearn.pipeline import Pipeline
from sklearn.utils import get_tags
from sklearn.utils.validation import has_fit_parameter

from ..inputs.frames import is_arrow
from ..inputs.labels import classes_for, codes_among
from ..inputs.matrix import Matrix
from ..kernels.jit import Array
from ..rules import LOWEST
from .folds import Folds
from .progress import progress
from .task import HeldOut, Task


def refit_clones(model: Any, task: Task, folds: Folds) -> HeldOut:
    X = task.X.tocsr() if issparse(task.X) else task.X
    pairwise, parts = get_tags(model).input_tags.pairwise, []
    classes = classes_for(model, task.classes)
    for f in progress(range(len(folds)), len(folds), "folds"):
        train = folds.train(f)
        seen, unseen = _take(X, train), _take(X, folds.test(f))
        if pairwise:
            seen, unseen = seen[:, train], unseen[:, train]
        options = _weight_options(model, task.weights[train]) if len(task.weights) else {}
        fitted = clone(model).fit(seen, classes[task.codes[train]], **options)
        parts.append(_results(fitted, unseen, classes))
    return HeldOut.joined(parts)


def _take(X: Any, rows: Array) -> Any:
    if isinstance(X, Matrix) or is_arrow(X):
        return X.take(rows)
    return [X[i] for i in rows] if isinstance(X, list | tuple) else getattr(X, "iloc", X)[rows]


def _weight_options(model: Any, weights: Array) -> dict[str, Array]:
    """Weights for the model, or for every step of a pipeline that takes them."""
    if not isinstance(model, Pipeline) or get_config()["enable_metadata_routing"]:
        return {"sample_weight": weights}
    *before, last = model.steps
    weighable = [pair for pair in before if has_fit_parameter(pair[1], "sample_weight")]
    return {
        f"{name}__{key}": weights
        for name, step in [*weighable, last]
        for key in _weight_options(step, weights)
    }


def _results(fitted: Any, X: Any, classes: Array) -> HeldOut:
    """With a column for every class, whether or not the fold had it."""
    answers, seen = codes_among(classes, fitted.predict(X)), codes_among(classes, fitted.classes_)

    def spread(values: Array, filler: float) -> Array | None:
        if values.shape != (len(answers), len(seen)):
            return None
        result = np.full((len(answers), len(classes)), filler)
        result[:, seen] = values
        return result

    scores = chances = None
    if hasattr(fitted, "predict_proba"):
        chances = spread(np.asarray(fitted.predict_proba(X)), 0.0)
    if hasattr(fitted, "decision_function"):
        scores = np.asarray(fitted.decision_function(X), dtype=float).reshape(len(answers), -1)
        if len(classes) > 2:
            scores = spread(scores * [-0.5, 0.5] if scores.shape[1] == 1 else scores, LOWEST)
    return HeldOut(answers, scores, chances)
