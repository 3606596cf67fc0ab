"""From the scores of pairs of classes to the classes' own."""

import numpy as np

from ..jit import Array, kernel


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
            out[i, earlier] = wins[earlier] + won + lead / (3 * (abs(lead) + 1))
