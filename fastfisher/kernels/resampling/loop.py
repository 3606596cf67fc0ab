"""The compiled refit loop: thousands of small fits, from the same steps as a single one."""

from collections.abc import Callable

import numpy as np

from ..discriminant.fold_moments import Options, Sample, Total, total_moments
from ..discriminant.fold_pooled import pooled_fold
from ..discriminant.fold_quadratic import quadratic_fold
from ..discriminant.policy import all_whole
from ..jit import Array, helper, kernel


@kernel
def gather_sets(X: Array, columns: Array, starts: Array) -> Array:
    """X[:, columns[starts[s] : starts[s + 1]]] for each set s, flattened and end to end."""
    n = len(X)
    tables = np.empty(n * (starts[-1] - starts[0]))
    for i in range(n):
        for s in range(len(starts) - 1):
            start, width = starts[s], starts[s + 1] - starts[s]
            at = np.uintp(n * (start - starts[0]) + i * width)
            for j in range(np.uintp(width)):
                tables[at + j] = X[i, np.uintp(columns[np.uintp(start) + j])]
    return tables


def _loop_over(one_fold: Callable[..., bool]) -> Callable[..., None]:
    def refit(
        tables: Array,
        starts: Array,
        labelings: Array,
        weights: Array,
        folds: tuple,
        options: Options,
        out: tuple,
    ) -> None:
        """Fit every set of columns, under every labeling, on every fold, and score its test rows.

        `tables` and `starts` are as in `gather_sets`. `folds` is (train, its starts, test, its
        starts), with no `train` if each fold trains on all other rows. `out` is the scores, class
        counts, (separation, dof, temperature) and soundness, by set, labeling and row or fold.
        A fit that is not sound, such as a singular one, is left to the caller.
        """
        trains, train_starts, tests, test_starts = folds
        scores, counts, facts, sound = out
        n, nothing = labelings.shape[1], np.empty((0, 0))
        for f in range(len(test_starts) - 1):
            test = tests[test_starts[f] : test_starts[f + 1]]
            train = (
                trains[train_starts[f] : train_starts[f + 1]] if len(trains) else _others(test, n)
            )
            codes = np.empty(len(train), labelings.dtype)
            kept = np.empty(len(train) if len(weights) else 0)
            for i in range(len(kept)):
                kept[i] = weights[train[i]]
            whole_weights = all_whole(kept)
            for s in range(len(starts) - 1):
                first, last = n * (starts[s] - starts[0]), n * (starts[s + 1] - starts[0])
                X = tables[first:last].reshape((n, -1))
                shared = len(labelings) > 2 and X.shape[1] < len(train)
                sample = Sample(X, train, codes, kept, whole_weights, counts.shape[-1])
                total = total_moments(sample) if shared else Total(nothing, nothing, nothing)
                for b in range(len(labelings)):
                    for i in range(len(train)):
                        codes[i] = labelings[b, train[i]]
                    into = (
                        scores[s, b, test_starts[f] : test_starts[f + 1]],
                        counts[s, b, f],
                        facts[s, b, f],
                    )
                    sound[s, b, f] = one_fold(sample, total, test, options, into)

    refit.__qualname__ = f"refit_{one_fold.__name__}"
    return kernel(refit)


@helper
def _others(test: Array, n: int) -> Array:
    left_out, train, count = np.zeros(n, np.bool_), np.empty(n + 1, np.intp), 0
    for i in test:
        left_out[i] = True
    for i in range(n):
        train[count] = i
        count += not left_out[i]
    return train[:count]


refit_pooled = _loop_over(pooled_fold)
refit_quadratic = _loop_over(quadratic_fold)
