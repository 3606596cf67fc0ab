"""The part of a fit that does not depend on C: the rows with weight, and their problems."""

from collections.abc import Mapping
from functools import cached_property
from itertools import combinations
from typing import NamedTuple

import numpy as np

from ...inputs.parameters import by_class
from ...inputs.training import TrainingData, require_learnable
from ...kernels.inputs.labels import group_by_code
from ...kernels.jit import Array
from ...statistics.gather import gather
from ..design import Design, column_spreads
from .settings import Settings

# Beyond these, pairs are too many, or the classes so far apart that one plane each will do.
_MOST_CLASSES_FOR_PAIRS = 300
_MOST_COLUMNS_A_CLASS = 100


class Contrast(NamedTuple):
    """The classes of one two-class problem, by their codes."""

    negative: int | None  # None for all the rest.
    positive: int

    def describe(self, classes: Array) -> str:
        labels = classes.tolist()
        others = "the rest" if self.negative is None else f"class {labels[self.negative]!r}"
        return f"class {labels[self.positive]!r} from {others}"


class Training:
    """Labelled rows, made ready for fits at any C.

    Attributes
    ----------
    design, codes, weights : of the rows that have weight. `weights` is empty if all are one.
    kept : those rows' numbers in `data`, or None if they are all
    present : whether each class has weight, shape (K,)
    mean, variances : each column's weighted mean, and its variance in the problem, shape (d,)
    multi_class : "ovo" or "ovr"
    """

    def __init__(self, data: TrainingData, settings: Settings) -> None:
        stats = gather(data, "diagonal")
        class_weights = _class_weights(settings.class_weight, data.classes, stats.counts)
        self.present = stats.counts * class_weights > 0
        self.n_present = require_learnable(data.classes, self.present)
        self.data, self.settings = data, settings
        self.means, self.mean = stats.means, stats.grand_mean()
        self.total_weight = float(stats.counts @ class_weights)
        self.multi_class = self._choose_multi_class()

        spreads = column_spreads(stats, self.mean)
        self.design = Design.of(
            data.matrix, self.mean, spreads, settings.fit_intercept, settings.standardize
        )
        self.codes, self.weights = data.codes, data.weights
        if settings.class_weight is not None:
            by_row = class_weights[data.codes]
            self.weights = by_row * data.weights if len(data.weights) else by_row
            if not settings.standardize:  # The scaling heeds only sample weights, but C both kinds.
                stats = gather(data._replace(weights=self.weights), "diagonal")
                self.mean = stats.grand_mean()
                spreads = column_spreads(stats, self.mean)
        self.variances = (spreads > 0) * 1.0 if settings.standardize else spreads**2
        self.kept: Array | None = None
        if len(self.weights) and not self.weights.all():
            self.kept = np.flatnonzero(self.weights > 0)
            self.design = self.design.take(self.kept)
            self.codes, self.weights = self.codes[self.kept], self.weights[self.kept]
        if self.design.matrix.n * data.matrix.d <= 2**20:
            self.design = self.design.compact()

    def _choose_multi_class(self) -> str:
        if self.settings.multi_class != "auto":
            return self.settings.multi_class
        # A class without weight does not count: a fold must not know of its test rows' classes.
        suits_pairs = (
            len(self.data.classes) > 2
            and self.n_present <= _MOST_CLASSES_FOR_PAIRS
            and self.data.matrix.d <= _MOST_COLUMNS_A_CLASS * self.n_present
        )
        return "ovo" if suits_pairs else "ovr"

    @property
    def automatic_C(self) -> float:
        """1, unless the rows are so short that the penalty would swamp the loss."""
        total = float(self.variances.sum())
        return 1 / total if 0 < total < 1 else 1.0

    @property
    def by_pairs(self) -> bool:
        """Whether several pairs of classes vote."""
        return self.multi_class == "ovo" and len(self.data.classes) > 2

    @property
    def n_problems(self) -> int:
        return count_problems(len(self.data.classes), self.multi_class)

    @cached_property
    def contrasts(self) -> list[Contrast]:
        codes = range(len(self.data.classes))
        if self.multi_class == "ovo" or len(codes) == 2:
            return [Contrast(*pair) for pair in combinations(codes, 2)]
        return [Contrast(None, k) for k in codes]

    @cached_property
    def _members(self) -> list[Array]:
        order, starts = group_by_code(self.codes, len(self.data.classes))
        return np.split(order, starts[1:-1])

    def positions(self, contrast: Contrast) -> Array | None:
        """Where a problem's rows are in `design`, rising. None if it has them all."""
        if contrast.negative is None or not self.by_pairs:
            return None
        both = self._members[contrast.negative], self._members[contrast.positive]
        return np.sort(np.concatenate(both), kind="stable")


def count_problems(n_classes: int, multi_class: str) -> int:
    if multi_class == "ovo" or n_classes == 2:
        return n_classes * (n_classes - 1) // 2
    return n_classes


def _class_weights(class_weight: Mapping | str | None, classes: Array, counts: Array) -> Array:
    if class_weight is None:
        return np.ones(len(classes))
    if not isinstance(class_weight, str):
        return by_class("class_weight", class_weight, classes, default=1.0)
    each = counts.sum() / max(np.count_nonzero(counts), 1)
    return np.divide(each, counts, out=np.zeros(len(counts)), where=counts > 0)
