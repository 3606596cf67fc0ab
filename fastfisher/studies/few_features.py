"""The study's second question: how few features do nearly as well?"""

import warnings
from dataclasses import dataclass
from functools import partial

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from ..discriminant.folds.merged import Merged
from ..discriminant.pooled import PooledSolution
from ..discriminant.settings import Settings
from ..inputs.columns import feature_labels
from ..kernels.discriminant.policy import IF_NEEDED
from ..resampling.dataset import Dataset
from ..resampling.fitter import RulePredictor
from ..resampling.plan import Outputs, Plan
from ..resampling.run import held_out
from ..resampling.splitting import read_folds
from ..rules import on_columns
from ..selection.best_subset import BestSubsetSelector
from ..selection.stepwise import forward_steps
from ..statistics.stats import ClassStats
from ..tables import Printable, Table

_LARGEST = 10
_MOST_FOR_EXACT = 40  # Features. With more, an exact search can take minutes.
_MOST_NODES = 300_000


@dataclass(frozen=True, repr=False)
class Selection(Printable):
    """The best features of each size, and how well LDA does on them.

    Attributes
    ----------
    subsets_, wilks_, errors : dicts by size
        The column numbers chosen from all rows, their Wilks' lambda, and the cross-validated
        errors when the choice is made afresh in each fold.
    size, features, names
        The smallest size within one standard error of the best, and its columns.
    method : str
    """

    subsets_: dict[int, list[int]]
    wilks_: dict[int, float]
    errors: dict[int, int]
    size: int
    method: str
    feature_names: list[str]

    @property
    def features(self) -> list[int]:
        return self.subsets_[self.size]

    @property
    def names(self) -> list[str]:
        return [self.feature_names[j] for j in self.features]

    def tables(self) -> list[Table]:
        rows = [
            [
                f"{size}{' *' * (size == self.size)}",
                self.errors[size],
                self.wilks_[size],
                ", ".join(self.feature_names[j] for j in columns),
            ]
            for size, columns in self.subsets_.items()
        ]
        note = f"* The smallest set within one standard error of the best. {self.method}"
        return [
            Table(
                "The few features that suffice",
                ["size", "errors", "Wilks' lambda", "features"],
                rows,
                note,
            )
        ]


def _search(stats: ClassStats) -> tuple[dict[int, list[int]], dict[int, float], str]:
    """Subsets and their lambdas by size, as far as the rank allows, and how they were found."""
    steps = forward_steps(stats, _LARGEST)
    if not steps:
        raise ValueError("No column of X varies.")
    if stats.n_features > _MOST_FOR_EXACT:
        subsets = {k: sorted(step.feature for step in steps[:k]) for k in range(1, len(steps) + 1)}
        return subsets, {k: step.wilks for k, step in enumerate(steps, 1)}, "found by forward steps"
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        best = BestSubsetSelector(len(steps), max_nodes=_MOST_NODES).fit_stats(stats)
    return best.subsets_, best.wilks_, "proven the best" if best.proven_ else "the best found"


def _rules_by_size(sizes: list[int], stats: ClassStats, _: Outputs) -> list[RulePredictor]:
    """LDA on the best features of each size, or on as many as the rank allows."""
    subsets, predictors = _search(stats)[0], []
    for size in sizes:
        columns = np.array(subsets[min(size, len(subsets))])
        rule = PooledSolution(stats.select(columns), Settings(IF_NEEDED)).rule
        predictors.append(RulePredictor(on_columns(rule, columns, stats.n_features)))
    return predictors


def select_features(dataset: Dataset, stats: ClassStats) -> Selection:
    subsets, wilks, found = _search(stats)
    folds = read_folds(min(5, len(dataset.codes)), dataset)
    plan = Plan.of(dataset, folds)
    fitter = Merged("pooled", partial(_rules_by_size, list(subsets)), len(subsets))
    is_wrong = held_out([fitter], plan).predictions[0, :, 0] != plan.truth()
    errors = np.add.reduceat(is_wrong, folds.starts[:-1], axis=1, dtype=np.intp).T
    totals = errors.sum(axis=0)
    rates = errors[:, totals.argmin()] / np.diff(folds.starts)
    margin = folds.n * rates.std(ddof=1) / np.sqrt(len(folds))
    size = 1 + int(np.argmax(totals <= totals.min() + margin))
    method = (
        f"Subsets are {found}. Errors are LDA's, selecting afresh in each of {len(folds)} folds."
    )
    names = feature_labels(stats.feature_names, stats.n_features)
    return Selection(subsets, wilks, dict(enumerate(totals.tolist(), 1)), size, method, names)
