"""What is cross-validated, and what comes of it."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from ..inputs.arrays import refuse_lazy
from ..inputs.labels import encode_labels
from ..inputs.matrix import read_matrix
from ..inputs.row_order import check_row_order
from ..inputs.training import TrainingData, check_lengths, read_weights, require_two_classes
from ..kernels.jit import Array
from ..kernels.prediction.classes import best_classes
from ..rules import probabilities


@dataclass(frozen=True)
class Task:
    """Labelled rows. X stays as it was given, since a pipeline may take text or missing values."""

    X: Any
    classes: Array
    codes: Array
    weights: Array

    @cached_property
    def data(self) -> TrainingData:
        return TrainingData(read_matrix(self.X), self.classes, self.codes, self.weights)


def read_task(X: Any, y: Any, sample_weight: Any = None) -> Task:
    refuse_lazy(X, "X")
    if not hasattr(X, "shape") and not isinstance(X, list | tuple):
        X = read_matrix(X).whole()
    n = (X.shape or (0,))[0] if hasattr(X, "shape") else len(X)
    classes, codes = encode_labels(y)
    check_lengths(n, len(codes))
    if n == 0:
        raise ValueError("X has no rows: 0 sample(s) while a minimum of 1 is required.")
    check_row_order(X=X, y=y, sample_weight=sample_weight)
    require_two_classes(classes, np.ones(len(classes)))
    return Task(X, classes, codes, read_weights(sample_weight, n))


class HeldOut(NamedTuple):
    """Results on the test rows, in the folds' order. There may be axes of batches before them."""

    answers: Array  # Class codes.
    scores: Array | None  # As a `Rule` gives them.
    chances: Array | None = None

    @classmethod
    def of(cls, scores: Array, posterior: Array | None = None) -> "HeldOut":
        """From the scores that decide, and those whose softmax is the probabilities."""
        width, rows = scores.shape[-1], scores.shape[:-1]
        answers = best_classes(scores.reshape(-1, width)).reshape(rows)
        if posterior is None:
            return cls(answers, scores)
        return cls(answers, scores, probabilities(posterior.reshape(-1, width)).reshape(*rows, -1))

    @classmethod
    def joined(cls, parts: list["HeldOut"]) -> "HeldOut":
        if len(parts) == 1:
            return parts[0]
        fields: list[Any] = [
            None if any(part is None for part in field) else np.concatenate(field)
            for field in zip(*parts, strict=True)
        ]
        return cls(*fields)

    def at(self, where: Any) -> "HeldOut":
        return HeldOut._make(None if field is None else field[where] for field in self)

    def put(self, where: Any, other: "HeldOut") -> None:
        for field, values in zip(self, other, strict=True):
            if field is not None:
                field[where] = values
