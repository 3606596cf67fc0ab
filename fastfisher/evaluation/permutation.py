"""`permutation_test`: could the cross-validated score be chance?"""

from collections.abc import Callable
from dataclasses import dataclass
from numbers import Integral
from typing import Any

import numpy as np

from ..inputs.memory import require_memory
from ..inputs.parameters import check_count
from ..kernels.inputs.labels import group_by_code
from ..kernels.jit import Array
from ..kernels.resampling.metrics import shuffle_within
from ..tables import Printable, Table
from .decoding import read_epochs
from .folds import Folds, read_groups
from .metrics import mean_over_folds
from .routes import score_sets, set_up


@dataclass(frozen=True, repr=False)
class PermutationTest(Printable):
    """The mean `score` over folds, the `null_scores` under permuted labels, and the `p_value`.

    Over time, `score` and `p_value` have one value a time, and `null_scores` is
    permutations × times.
    """

    score: Any
    null_scores: Array
    p_value: Any

    def tables(self) -> list[Table]:
        title = f"Permutation test, {len(self.null_scores):,} permutations"
        if np.ndim(self.score) == 0:
            row = [self.score, self.null_scores.mean(), self.p_value]
            return [Table(title, ["score", "mean by chance", "p"], [row])]
        rows = [[t, self.score[t], self.p_value[t]] for t in np.argsort(-self.score, kind="stable")]
        return [
            Table(title, ["time", "score", "p"], rows, "Best first. p is corrected over times.", 10)
        ]


def permutation_test(
    model: Any,
    X: Any,
    y: Any,
    cv: Any = 5,
    groups: Any = None,
    n_permutations: int = 1000,
    scoring: str = "accuracy",
    random_state: Any = None,
) -> PermutationTest:
    """Compare the cross-validated score with scores under permuted labels, on the same folds.

    Labels move within groups, or as whole groups where each has one label. They also stay within
    the test folds when those are stratified. For X of trials × features × times there is one
    test a time, corrected by the maximum over times.
    """
    count = check_count("n_permutations", n_permutations)
    task, folds = set_up([model], X, y, cv, groups, scoring)
    over_time = getattr(task.X, "ndim", 0) == 3
    sets = read_epochs(task.X, model, task.classes)[1] if over_time else None
    n_sets = 1 if sets is None else len(sets.starts) - 1
    require_memory(count * n_sets, "null_scores", "Ask for fewer permutations.")
    if isinstance(random_state, np.random.RandomState):
        random_state = random_state.randint(2**31, size=4)
    stratified = isinstance(cv, Integral) or "Stratified" in type(cv).__name__
    draw = _shuffler(
        task.codes,
        folds,
        read_groups(groups, folds.n),
        stratified,
        np.random.default_rng(random_state),
    )

    scores, null = np.empty((1, n_sets)), np.empty((count, n_sets))
    for into, labelings in ((scores, None), (null, draw)):
        for which, labeled, piece in score_sets(
            model, task, folds, scoring, sets, labelings, len(into)
        ):
            into[labeled, which] = mean_over_folds(piece).T
    peaks = np.sort(null.max(axis=1))
    hits = count - np.searchsorted(peaks, scores[0] - 1e-12)  # A tie to rounding is a hit.
    p_values = (1 + hits) / (1 + count)
    if over_time:
        return PermutationTest(scores[0], null, p_values)
    return PermutationTest(float(scores[0, 0]), null[:, 0], float(p_values[0]))


def _shuffler(
    codes: Array, folds: Folds, groups: Array | None, stratified: bool, rng: np.random.Generator
) -> Callable[[int], Array]:
    """Units, which are rows or whole groups, swap labels within cells."""
    n = len(codes)
    units, labels, cells = np.arange(n), codes, np.zeros(n, np.intp)
    if groups is not None:
        of_group = np.empty(int(groups.max()) + 1, codes.dtype)
        of_group[groups] = codes
        if (of_group[groups] == codes).all():
            units, labels, cells = groups, of_group, np.zeros(len(of_group), np.intp)
        else:
            cells = groups.astype(np.intp)
    # Folds balanced on the true labels but not on permuted ones would make the null scores low.
    if folds.tests_each_row_once and not folds.one_row_each:
        fold = np.empty(len(labels), np.intp)
        fold[units[folds.tests]] = folds.fold_of_test
        counts = np.zeros((len(folds), int(codes.max()) + 1), np.intp)
        np.add.at(counts, (fold, labels), 1)
        whole = (fold[units[folds.tests]] == folds.fold_of_test).all()
        mixed = (np.count_nonzero(counts, axis=1) > 1).any()
        if whole and mixed and (stratified or np.ptp(counts, axis=0).max() <= 1):
            cells = np.unique(cells * len(folds) + fold, return_inverse=True)[1]
    order, starts = group_by_code(cells, int(cells.max()) + 1)

    def draw(count: int) -> Array:
        shuffled = shuffle_within(labels, order, starts, rng.random((count, len(labels))))
        return shuffled if labels is codes else shuffled.take(units, axis=1)

    return draw
