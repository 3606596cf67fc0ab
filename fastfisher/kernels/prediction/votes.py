"""From the scores of pairs of classes to the classes' own."""

import numpy as np

from ..blocks import new_block
from ..jit import Array, inlined, kernel
from .scores import multiply

_ROWS_AT_ONCE = 64
_PAIRS_AT_ONCE = 32  # Their margins stay in the first cache until they are counted.


@inlined
def _vote_score(wins: float, lead: float) -> float:
    return wins + lead / (3 * (abs(lead) + 1))


@kernel
def count_votes(margins: Array, present: Array, out: Array) -> None:
    """out[i, k] = class k's wins + t / (3(|t| + 1)), where t is the sum of its margins.

    The columns of `margins` are the pairs (0, 1), (0, 2), …, positive for the later class. Only
    pairs of `present` classes count. The second term is under a third, so it only breaks ties.
    """
    n_classes = len(present)
    wins, sums = np.empty(n_classes), np.empty(n_classes)
    for i in range(len(margins)):
        for k in range(n_classes):
            wins[k] = sums[k] = 0.0
        first_pair = 0
        for earlier in range(n_classes):
            n_later = n_classes - earlier - 1
            won = lead = 0.0
            for at in range(n_later if present[earlier] else 0):
                later = np.uintp(earlier + 1 + at)
                margin = margins[i, np.uintp(first_pair + at)] * present[later]
                wins[later] += margin > 0
                sums[later] += margin
                won += (margin <= 0) & present[later]
                lead -= margin
            first_pair += n_later
            lead += sums[earlier]
            out[i, earlier] = _vote_score(wins[earlier] + won, lead)


@kernel
def vote_scores(
    X: Array, rows: Array, centre: Array, coef: Array, offset: Array
) -> tuple[Array, bool]:
    """`count_votes` of (X[rows] − centre) @ coef.T + offset, and whether that was all finite.

    `coef` is a block (pairs, d), and every class is present. The rows lie along the vectors, so
    that one pair's votes are counted for many rows at once.
    """
    n, d, n_pairs = len(rows), X.shape[1], len(offset)
    n_classes = int(np.sqrt(2 * n_pairs)) + 1
    columns, margins = new_block(d, _ROWS_AT_ONCE), new_block(_PAIRS_AT_ONCE, _ROWS_AT_ONCE)
    scores, poison = np.empty((n, n_classes)), 0.0
    for start in range(0, n, _ROWS_AT_ONCE):
        count = min(_ROWS_AT_ONCE, n - start)
        for i in range(count):
            for j in range(d):
                columns[j, i] = X[rows[start + i], j] - centre[j]
        # A class starts with a win over each later one, and loses those that they gain.
        gains, leads = new_block(n_classes, _ROWS_AT_ONCE), new_block(n_classes, _ROWS_AT_ONCE)
        earlier, later = 0, 1
        for first in range(0, n_pairs, _PAIRS_AT_ONCE):
            height = min(_PAIRS_AT_ONCE, n_pairs - first)
            multiply(coef[first:], height, d, columns, count, False, margins)
            for at in range(height):
                constant = offset[first + at]
                for side, sign in ((np.uintp(later), 1.0), (np.uintp(earlier), -1.0)):
                    for i in range(_ROWS_AT_ONCE):
                        margin = margins[at, i] + constant
                        gains[side, i] += sign if margin > 0 else 0.0
                        leads[side, i] += sign * margin
                later += 1
                if later == n_classes:
                    earlier, later = earlier + 1, earlier + 2
        for i in range(count):
            for k in range(n_classes):
                poison += 0.0 * leads[k, i]
                scores[start + i, k] = _vote_score(n_classes - 1 - k + gains[k, i], leads[k, i])
    return scores, poison == 0
