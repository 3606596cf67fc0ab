"""Labelled rows, made ready for a linear model's fits at any strength of its penalty."""

from collections.abc import Mapping

import numpy as np

from ..inputs.parameters import by_class
from ..inputs.training import TrainingData, require_learnable
from ..kernels.jit import Array
from ..statistics.gather import gather
from .design import Design, column_spreads


class WeightedRows:
    """The m rows of `data` that have weight, of K classes and d columns.

    Attributes
    ----------
    design : those rows, centred and scaled
    codes : their classes, shape (m,)
    weights : sample weight times class weight, shape (m,), or empty if all are one
    kept : their numbers in `data`, shape (m,), or None if they are all of its rows
    present : whether each class has weight, shape (K,); `n_present` counts them
    means : the classes' means, shape (K, d)
    mean, variances : each column's weighted mean, and its variance in the problem, shape (d,)
    """

    def __init__(
        self,
        data: TrainingData,
        class_weight: Mapping | str | None,
        fit_intercept: bool,
        standardize: bool,
    ) -> None:
        stats = gather(data, "diagonal")
        class_weights = _class_weights(class_weight, data.classes, stats.counts)
        self.present = stats.counts * class_weights > 0
        self.n_present = require_learnable(data.classes, self.present)
        self.data = data
        self.standardize = standardize
        self.means = stats.means
        self.mean = stats.grand_mean()
        self.total_weight = float(stats.counts @ class_weights)

        spreads = column_spreads(stats, self.mean)
        self.design = Design.of(data.matrix, self.mean, spreads, fit_intercept, standardize)
        self.codes, self.weights = data.codes, data.weights
        if class_weight is not None:
            by_row = class_weights[data.codes]
            self.weights = by_row * data.weights if len(data.weights) else by_row
            if not standardize:  # The scaling heeds only sample weights, but C both kinds.
                stats = gather(data._replace(weights=self.weights), "diagonal")
                self.mean = stats.grand_mean()
                spreads = column_spreads(stats, self.mean)
        self.variances = (spreads > 0) * 1.0 if standardize else spreads**2
        self.kept: Array | None = None
        if len(self.weights) and not self.weights.all():
            self.kept = np.flatnonzero(self.weights > 0)
            self.design = self.design.take(self.kept)
            self.codes, self.weights = self.codes[self.kept], self.weights[self.kept]
        if self.design.matrix.n * data.matrix.d <= 2**20:
            self.design = self.design.compact()

    @property
    def automatic_C(self) -> float:
        """1, unless the rows are so short that the penalty would swamp the loss."""
        total = float(self.variances.sum())
        return 1 / total if 0 < total < 1 else 1.0


def _class_weights(class_weight: Mapping | str | None, classes: Array, counts: Array) -> Array:
    """Shape (K,). "balanced" gives each class that has any weight the same total."""
    if class_weight is None:
        return np.ones(len(classes))
    if not isinstance(class_weight, str):
        return by_class("class_weight", class_weight, classes, default=1.0)
    each = counts.sum() / max(np.count_nonzero(counts), 1)
    return np.divide(each, counts, out=np.zeros(len(counts)), where=counts > 0)
