"""From a solution to the scores that decide, which costs may change."""

from typing import Protocol

from ..inputs.matrix import Matrix
from ..kernels.jit import Array
from ..rules import Rule, probabilities
from ..statistics.stats import ClassStats
from .settings import Settings, cost_scores


class Solution(Protocol):
    """What a discriminant makes of the statistics."""

    @property
    def stats(self) -> ClassStats: ...
    @property
    def settings(self) -> Settings: ...
    @property
    def rule(self) -> Rule: ...
    @property
    def posterior(self) -> Rule:
        """The scores whose softmax is the probabilities."""


def deciding_rule(solution: Solution) -> Rule:
    costs = solution.settings.costs
    if costs is None:
        return solution.rule
    return _LeastCost(solution.posterior, costs, solution.stats.counts > 0)


class _LeastCost(Rule):
    def __init__(self, posterior: Rule, costs: Array, present: Array) -> None:
        self.posterior, self.costs, self.present = posterior, costs, present
        self.width = posterior.width

    def cost(self, matrix: Matrix) -> float:
        return self.posterior.cost(matrix) + self.width**2

    def scores(self, matrix: Matrix, start: int, stop: int) -> Array:
        posterior = probabilities(self.posterior.scores(matrix, start, stop))
        return cost_scores(posterior, self.costs, self.present)
