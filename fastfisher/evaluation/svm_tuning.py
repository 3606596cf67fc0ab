"""`LinearSVMCV`."""

from collections.abc import Mapping
from numbers import Integral
from typing import Any, Self

import numpy as np

from ..linear.svm.estimator import SupportVectorMachine
from ..linear.svm.fit import Start, fit_svm
from ..linear.svm.settings import read_settings
from ..linear.svm.training import Training
from .search import Search, best_candidates, read_candidates
from .svm_folds import apply_svm, fold_training


class LinearSVMCV(SupportVectorMachine):
    """`LinearSVM` with the C that cross-validates best, the smallest on a tie.

    Parameters
    ----------
    Cs : list of numbers, or how many to take on a log scale from 1e-4 to 1e4 times the
        C that `LinearSVM(C="auto")` would use
    cv, scoring : as in `compare`
    loss, fit_intercept, class_weight, standardize, solver, tol, max_iter, multi_class
        As in `LinearSVM`.

    Attributes
    ----------
    C_, Cs_ : the one chosen, and the candidates
    scores_ : folds × candidates, weighted by `sample_weight`
    """

    def __init__(
        self,
        Cs: Any = 10,
        cv: Any = 5,
        scoring: str = "accuracy",
        loss: str = "hinge",
        fit_intercept: bool = True,
        class_weight: Mapping | str | None = None,
        standardize: bool = False,
        solver: str = "auto",
        tol: float = 1e-4,
        max_iter: int | None = None,
        multi_class: str = "auto",
    ) -> None:
        self.Cs = Cs
        self.cv = cv
        self.scoring = scoring
        self.loss = loss
        self.fit_intercept = fit_intercept
        self.class_weight = class_weight
        self.standardize = standardize
        self.solver = solver
        self.tol = tol
        self.max_iter = max_iter
        self.multi_class = multi_class

    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        """Choose C, then fit on all rows. Rows of one group stay in one fold."""
        candidates = read_candidates("Cs", self.Cs, (-4, 4), np.inf, "(]")
        search = Search(self, X, y, sample_weight, groups)
        data, folds = search.data, search.folds
        settings = read_settings(self)
        all_rows = Training(data, settings)
        if isinstance(self.Cs, Integral):
            candidates *= all_rows.automatic_C

        def along_path(f: int) -> list:
            training = fold_training(data, folds.train(f), settings)
            start, results = None, {}
            for C in sorted(set(candidates.tolist())):
                fit = fit_svm(training, C, start)
                results[C] = search.reduce(f, apply_svm(fit, data, folds.test(f)))
                start = Start(fit, None) if settings.max_iter is None else None
            return [results[C] for C in candidates.tolist()]

        scores = search.scores(search.each(along_path, range(len(folds)), folds.n))
        chosen = float(best_candidates(candidates, scores).min())
        self._fit_at(all_rows, chosen)
        self.Cs_, self.scores_ = candidates, scores
        return self
