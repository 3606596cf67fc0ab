"""The rule by which pairs of classes vote."""

from functools import cached_property

import numpy as np

from ...inputs.matrix import Matrix
from ...kernels.blocks import as_block
from ...kernels.jit import Array
from ...kernels.prediction.votes import count_votes, vote_scores
from ...rules import LOWEST, LinearRule, Rule

_MARGINS_AT_ONCE = 2**16  # They stay in the cache until they are counted.
_FEWEST_ROWS = 48  # Fewer would not repay reading every plane.
_FILLS_VECTORS = 24  # Rows. From here on, it is quicker to count a pair's votes for all at once.


class VoteRule(Rule):
    """Each class's votes, with ties broken by its summed margins.

    `planes` has one score for each pair (0, 1), (0, 2), …, positive for the later class. A class
    that is not `present` (shape (K,)) takes no part, and is never answered.
    """

    def __init__(self, planes: LinearRule, present: Array) -> None:
        self.planes = planes
        self.present = present
        self.width = len(present)

    @cached_property
    def _coef_block(self) -> Array:
        return as_block(self.planes.coef)

    def cost(self, matrix: Matrix) -> float:
        return self.planes.cost(matrix) + self.planes.width

    def scores(self, matrix: Matrix, start: int, stop: int) -> Array:
        if stop - start >= _FILLS_VECTORS and not matrix.sparse and self.present.all():
            X, rows = matrix.block(start, stop)
            planes = self.planes
            scores, finite = vote_scores(X, rows, planes.centre, self._coef_block, planes.offset)
            if not finite:
                matrix.raise_not_finite()
            return scores
        scores = np.empty((stop - start, self.width))
        step = max(_FEWEST_ROWS, _MARGINS_AT_ONCE // self.planes.width)
        for first in range(start, stop, step):
            last = min(first + step, stop)
            margins = self.planes.scores(matrix, first, last)
            count_votes(margins, self.present, scores[first - start : last - start])
        if not self.present.all():
            scores[:, ~self.present] = LOWEST
        return scores
