"""Labelled rows in memory, made ready for a linear model's fits at any strength of its penalty."""

from collections.abc import Callable, Mapping

import numpy as np

from ..inputs.training import TrainingData
from ..kernels.jit import Array
from ..statistics.gather import gather
from ..statistics.stats import ClassStats
from .row_source import Block, RowSource, Sum


class WeightedRows(RowSource):
    """The m rows of `data` that have weight. To those of `RowSource` it adds:

    Attributes
    ----------
    design : those rows, centred and scaled
    codes : their classes, shape (m,)
    weights : sample weight times class weight, shape (m,), or empty if all are one
    kept : their numbers in `data`, shape (m,), or None if they are all of its rows
    """

    def __init__(
        self,
        data: TrainingData,
        class_weight: Mapping | str | None,
        fit_intercept: bool,
        standardize: bool,
    ) -> None:
        self.data = data
        self.n_rows = data.matrix.n
        stats = gather(data, "diagonal")
        RowSource.__init__(self, stats, data.matrix, class_weight, fit_intercept, standardize)
        if class_weight is not None:
            data = weigh_classes(data, self.class_weights)
        self.codes, self.weights = data.codes, data.weights
        self.kept: Array | None = None
        if len(self.weights) and not self.weights.all():
            self.kept = np.flatnonzero(self.weights > 0)
            self.design = self.design.take(self.kept)
            self.codes, self.weights = self.codes[self.kept], self.weights[self.kept]
        if self.design.matrix.n * data.matrix.d <= 2**20:
            self.design = self.design.compact()

    def _class_weighted_stats(self) -> ClassStats:
        return gather(weigh_classes(self.data, self.class_weights), "diagonal")

    def sum_blocks(self, function: Callable[[Block], Sum]) -> Sum:
        """All rows are one block, which the function may share among threads."""
        numbers = np.arange(self.n_rows) if self.kept is None else self.kept
        return function(Block(self.design, self.codes, self.weights, numbers))


def weigh_classes(data: TrainingData, class_weights: Array) -> TrainingData:
    by_row = class_weights[data.codes]
    return data._replace(weights=by_row * data.weights if len(data.weights) else by_row)
