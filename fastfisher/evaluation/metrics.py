"""The `scoring` argument, applied to many sets of results at once."""

from typing import Any

import numpy as np

from ..inputs.parameters import check_choice
from ..inputs.training import NO_WEIGHTS
from ..kernels.jit import Array
from ..kernels.resampling.metrics import accuracies, areas_under_roc
from .folds import Folds
from .task import HeldOut, Task


def check_scoring(scoring: Any, task: Task, folds: Folds) -> str:
    if check_choice("scoring", scoring, ("accuracy", "balanced_accuracy", "roc_auc")) == "roc_auc":
        if len(task.classes) != 2:
            raise ValueError(f'scoring="roc_auc" needs two classes, but y has {len(task.classes)}.')
        starts = folds.scored_starts
        positives = np.add.reduceat(task.codes[folds.tests], starts[:-1], dtype=np.intp)
        for f in np.flatnonzero((positives == 0) | (positives == np.diff(starts)))[:1]:
            raise ValueError(
                f'scoring="roc_auc" needs two classes in every test fold, but fold {f} has one.'
            )
    return str(scoring)


def span_scores(
    scoring: str, result: HeldOut, truth: Array, starts: Array, weights: Array = NO_WEIGHTS
) -> Array:
    """The score of each span of test rows, with the result's axes of batches before it.

    `truth` has the last of those axes, or none. A span that cannot be scored gets NaN.
    """
    batches, m = result.answers.shape[:-1], result.answers.shape[-1]
    if scoring != "roc_auc":
        rows = np.ascontiguousarray(truth).reshape(-1, m), result.answers.reshape(-1, m)
        found = accuracies(*rows, weights, starts, int(truth.max()) + 1, scoring != "accuracy")
        return found.reshape(*batches, -1)
    if (scores := result.chances if result.scores is None else result.scores) is None:
        raise ValueError('scoring="roc_auc" needs a model with decision_function or predict_proba.')
    leads = scores[..., -1]
    spans = map(slice, starts[:-1], starts[1:])
    return np.stack([_area(leads[..., s], truth[..., s], weights[s]) for s in spans], axis=-1)


def _area(leads: Array, truth: Array, weights: Array) -> Array:
    if len(weights):
        from sklearn.metrics import roc_auc_score

        both = len(np.unique(truth[weights > 0])) == 2
        return np.array(roc_auc_score(truth, leads, sample_weight=weights) if both else np.nan)
    if leads.ndim == 1:
        sides = [np.compress(truth == k, leads)[None] for k in (0, 1)]
    else:
        sides = [np.where(truth == k, leads, np.inf).reshape(-1, leads.shape[-1]) for k in (0, 1)]
    for side in sides:
        side.sort()
    return areas_under_roc(*map(np.ascontiguousarray, sides)).reshape(leads.shape[:-1])


def mean_over_folds(scores: Array) -> Array:
    """The mean along the last axis, over the folds that have a score; chance if none has."""
    scored = np.count_nonzero(~np.isnan(scores), axis=-1)
    return np.where(scored > 0, np.nansum(scores, axis=-1) / np.maximum(scored, 1), 0.5)
