"""Choosing among candidates by cross-validation, alone or inside each fold of another."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from ..kernels.jit import Array
from .fitter import FitFolds, Fits, FoldFitter, Workload
from .held_out import TEST_ROWS, VIEWS, HeldOut
from .metrics import Scoring, fold_scores, mean_by_round
from .plan import Plan
from .run import held_out
from .splitting import inner_folds, is_from_scikit_learn, is_leave_one_out, is_numbered


def best_candidates(scores: Array, preference: Array) -> Array:
    """From scores of (..., candidates, spans), the number of the best. On a tie, that with the
    highest `preference`."""
    means = np.nan_to_num(mean_by_round(scores)[..., 0], nan=-np.inf)
    is_best = means >= means.max(axis=-1, keepdims=True) - 1e-12
    return np.where(is_best, preference, -np.inf).argmax(axis=-1)


class Tuned(FoldFitter):
    """A search inside each training fold, made for all views at once, and then the winner's fit.

    `searchers` fit every candidate, and final(c) gives the fitters of candidate c.
    """

    def __init__(
        self,
        searchers: Sequence[FoldFitter],
        final: Callable[[int], Sequence[FoldFitter]],
        preference: Array,
        cv: Any,
        scoring: Scoring,
    ) -> None:
        self.searchers, self.final, self.preference = searchers, final, preference
        self.cv, self.scoring = cv, scoring

    def workload(self, plan: Plan) -> Workload | None:
        cv = self.cv
        if not (is_numbered(cv) or is_leave_one_out(cv) or is_from_scikit_learn(cv)):
            return None  # The folds might depend on the view.
        if self.scoring.scorer is not None:
            return None  # It must see only the classes that a training fold has.
        return Workload(1e5 if len(plan.views) > 1 else 1e9, batched=True)

    def start(self, plan: Plan) -> FitFolds:
        return lambda start, stop: Fits(
            HeldOut.joined([self._fit(plan.in_folds([f])) for f in range(start, stop)], TEST_ROWS)
        )

    def _fit(self, plan: Plan) -> HeldOut:
        train = plan.folds.train(0)
        dataset = plan.dataset_on(np.empty((len(train), 0)), train)
        search = Plan.of(dataset, inner_folds(self.cv, dataset), plan.views.take_rows(train))
        scores = fold_scores(self.searchers, search, self.scoring, nested=True)
        chosen = best_candidates(scores[:, :, 0], self.preference)
        parts = [
            held_out(self.final(c), plan.in_views(np.flatnonzero(chosen == c)), nested=True)
            for c in np.unique(chosen).tolist()
        ]
        return HeldOut.joined(parts, VIEWS).at(np.argsort(np.argsort(chosen, kind="stable")))
