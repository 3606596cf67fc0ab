"""`LDACV`."""

from typing import Any, Self

from ..discriminant.lda import LinearDiscriminant
from ..discriminant.pooled import PooledSolution, pooled_covariance
from ..statistics.gather import gather
from .merged import apply_solution, training_stats
from .recipe import Recipe
from .search import Search, best_candidates, read_candidates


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
        candidates = read_candidates("shrinkages", self.shrinkages, (-4, 0), 1, "[]")
        search = Search(self, X, y, sample_weight, groups)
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
        stats, chosen = gather(data), float(best_candidates(candidates, scores).max())
        solution = PooledSolution(stats, settings._replace(shrinkage=chosen, tempered=True))
        self.shrinkages_, self.scores_ = candidates, scores
        return self._keep(stats, solution)
