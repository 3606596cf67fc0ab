"""`permutation_test`: could the cross-validated score be chance?"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from ..inputs.memory import require_memory
from ..inputs.parameters import check_count
from ..inputs.row_order import check_row_order
from ..kernels.jit import Array
from ..resampling.dataset import read_dataset, read_groups
from ..resampling.metrics import read_scoring, require_score, round_scores
from ..resampling.permutations import Permutations
from ..resampling.pipelines import fitters_for
from ..resampling.plan import Plan
from ..resampling.splitting import read_folds
from ..tables import Printable, Table
from .decoding import read_times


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
    scoring: Any = "accuracy",
    random_state: Any = None,
    units: Any = None,
) -> PermutationTest:
    """Compare the cross-validated score with scores under permuted labels.

    Labels move within groups, or between them where each has one label. `units` (n,) names rows
    that keep a common label, such as the blocks inside runs. Folds that were derived from the
    labels are derived again. For X of trials × features × times there is one test a time,
    corrected by the maximum over times.
    """
    count = check_count("n_permutations", n_permutations)
    dataset, scoring = read_dataset(X, y, None, groups), read_scoring(scoring)
    fitters, folds = fitters_for(model, dataset.classes), read_folds(cv, dataset)
    over_time = getattr(dataset.X, "ndim", 0) == 3
    plan = Plan.of(dataset, folds, read_times(dataset.X, fitters) if over_time else None)
    require_memory(2 * count * len(plan.views), "null_scores", "Ask for fewer permutations.")
    check_row_order(X=X, y=y, units=units)
    units = read_groups(units, folds.n, "units")
    permutations = Permutations(dataset, cv, folds, units, _seeds(random_state, count))

    scores = round_scores(fitters, plan, scoring)[0, :, 0]
    require_score(scores)
    null = round_scores(fitters, plan._replace(permutations=permutations), scoring)[:, :, 0]
    peaks = np.sort(null.max(axis=1))
    hits = count - np.searchsorted(peaks, scores - 1e-12)  # A tie, or no score, is a hit.
    p_values = (1 + hits) / (1 + count)
    if over_time:
        return PermutationTest(scores, null, p_values)
    return PermutationTest(float(scores[0]), null[:, 0], float(p_values[0]))


def _seeds(random_state: Any, count: int) -> Array:
    if isinstance(random_state, np.random.RandomState):
        random_state = random_state.randint(2**31, size=4)
    return np.random.default_rng(random_state).integers(2**64, size=count, dtype=np.uint64)
