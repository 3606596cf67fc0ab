"""Models that choose their own regularisation by cross-validation."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from copy import copy
from numbers import Integral
from typing import Any, Self

import numpy as np

from ..discriminant.lda import LinearDiscriminant
from ..discriminant.pooled import PooledSolution, pooled_covariance
from ..inputs.matrix import read_matrix
from ..inputs.parameters import check_count, check_number
from ..inputs.training import NO_WEIGHTS, require_two_classes
from ..kernels.jit import Array
from ..parallel import run_all
from ..statistics.gather import gather
from ..svm.estimator import SupportVectorMachine
from ..svm.training import Training
from .folds import Folds, read_folds
from .merged import apply_solution, training_stats
from .metrics import check_scoring, mean_over_folds, span_scores
from .progress import progress
from .recipe import Recipe
from .svm_folds import apply_svm
from .task import HeldOut, Task, read_task


class _Search:
    """The folds of one search, and the scores of its candidates."""

    def __init__(self, model: Any, X: Any, y: Any, sample_weight: Any, groups: Any) -> None:
        self.task: Task = read_task(read_matrix(X), y, sample_weight)
        self.data = self.task.data
        require_two_classes(self.data.classes, self.data.class_weights())
        self.folds: Folds = read_folds(
            model.cv, self.data.codes[:, None], self.task.classes, self.task.codes, groups
        )
        self.scoring = check_scoring(model.scoring, self.task, self.folds)

    def _score(self, result: HeldOut, rows: Array) -> float:
        weights = self.task.weights[rows] if len(self.task.weights) else NO_WEIGHTS
        return span_scores(
            self.scoring, result, self.task.codes[rows], np.array([0, len(rows)]), weights
        )[0]

    def each(self, task: Callable, items: Sequence, rows: int) -> list:
        """Side by side if the kernels outweigh Python's own share, and yet end soon."""
        if 1000 < rows < 4e6 / self.data.matrix.d:
            return run_all(task, items)
        return [task(item) for item in progress(items, len(items), "fits")]

    def reduce(self, f: int, result: HeldOut) -> Any:
        """A fold's score, or its result if that must wait to be pooled."""
        return result if self.folds.one_row_each else self._score(result, self.folds.test(f))

    def scores(self, by_fold: Iterable[list]) -> Array:
        """Folds × candidates, from what `reduce` gave."""
        table = list(progress(by_fold, len(self.folds), "folds"))
        if not self.folds.one_row_each:
            return np.array(table)
        pooled = (HeldOut.joined(list(results)) for results in zip(*table, strict=True))
        return np.array([[self._score(result, self.folds.tests) for result in pooled]])


def _candidates(name: str, given: Any, decades: tuple[int, int], high: float, ends: str) -> Array:
    if isinstance(given, Integral):
        return np.logspace(*decades, check_count(name, given))
    if isinstance(given, str) or not isinstance(given, Iterable):
        raise TypeError(f"{name} must be a count or a list of numbers, not {given!r}.")
    if not (values := [check_number(name, value, 0, high, ends) for value in given]):
        raise ValueError(f"{name} is empty.")
    return np.array(values)


def _best(candidates: Array, scores: Array) -> Array:
    means = mean_over_folds(scores.T)
    return candidates[means >= means.max() - 1e-12]


class LDACV(LinearDiscriminant):
    """`LDA` with the shrinkage that cross-validates best, the largest on a tie.

    Parameters
    ----------
    shrinkages : list of numbers, or how many to take on a log scale from 1e-4 to 1
    cv, scoring : as in `compare`
    priors, n_components, reduced_rank, costs, unbiased : as in `LDA`

    Attributes
    ----------
    shrinkage_, shrinkages_ : the one chosen, and the candidates
    scores_ : folds × candidates, weighted by `sample_weight`
    """

    def __init__(
        self,
        shrinkages: Any = 20,
        cv: Any = 5,
        scoring: str = "accuracy",
        priors: Any = None,
        n_components: int | None = None,
        reduced_rank: bool = False,
        costs: Any = None,
        unbiased: bool = True,
    ) -> None:
        self.shrinkages = shrinkages
        self.cv = cv
        self.scoring = scoring
        self.priors = priors
        self.n_components = n_components
        self.reduced_rank = reduced_rank
        self.costs = costs
        self.unbiased = unbiased

    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        """Choose the shrinkage, then fit on all rows. Rows of one group stay in one fold."""
        candidates = _candidates("shrinkages", self.shrinkages, (-4, 0), 1, "[]")
        search = _Search(self, X, y, sample_weight, groups)
        data, settings = search.data, self._settings_with(0.0, search.data.classes)
        recipe = Recipe(self, settings)

        def one_fold(f: int, stats: Any) -> list:
            covariance, rows = (
                pooled_covariance(stats, settings.unbiased),
                data.matrix.take(search.folds.test(f)),
            )

            def test(shrinkage: float) -> Any:
                solution = PooledSolution(stats, settings._replace(shrinkage=shrinkage), covariance)
                return search.reduce(f, apply_solution(recipe, solution, rows))

            return search.each(test, candidates.tolist(), rows.n)

        by_fold = enumerate(training_stats(data, search.folds, "pooled"))
        scores = search.scores(one_fold(*fold) for fold in by_fold)
        stats, chosen = gather(data), float(_best(candidates, scores).max())
        solution = PooledSolution(stats, settings._replace(shrinkage=chosen))
        self.shrinkages_, self.scores_ = candidates, scores
        return self._keep(stats, solution)


class LinearSVMCV(SupportVectorMachine):
    """`LinearSVM` with the C that cross-validates best, the smallest on a tie.

    Parameters
    ----------
    Cs : list of numbers, or how many to take on a log scale from 1e-4 to 1e4
    cv, scoring : as in `compare`
    loss, fit_intercept, class_weight, standardize, solver, tol, max_iter : as in `LinearSVM`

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

    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        """Choose C, then fit on all rows. Rows of one group stay in one fold."""
        candidates = _candidates("Cs", self.Cs, (-4, 4), np.inf, "(]")
        search = _Search(self, X, y, sample_weight, groups)
        data, folds = search.data, search.folds

        def along_path(f: int) -> list:
            training, start, results = Training(self, data.take(folds.train(f))), None, {}
            for C in sorted(set(candidates.tolist())):
                start = copy(self)._fit_at(C, training, start if self.max_iter is None else None)
                results[C] = search.reduce(f, apply_svm(start, data, folds, f))
            return [results[C] for C in candidates.tolist()]

        scores = search.scores(search.each(along_path, range(len(folds)), folds.n))
        chosen = float(_best(candidates, scores).min())
        self._fit_at(chosen, Training(self, data))
        self.C_, self.Cs_, self.scores_ = chosen, candidates, scores
        return self
