"""What fitted models make of their test rows."""

import threading
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from ..inputs.labels import code_type
from ..kernels.jit import Array
from ..kernels.prediction.classes import best_classes
from ..rules import probabilities
from .plan import Outputs

VIEWS, CANDIDATES, TEST_VIEWS, TEST_ROWS = range(4)


class HeldOut(NamedTuple):
    """Arrays of views × candidates × test views × test rows, with the rows in the folds' order.

    A field is None if it was not wanted, or the model has none.
    """

    predictions: Array  # Class codes.
    scores: Array | None = None  # With a last axis, as a `Rule` gives them.
    probabilities: Array | None = None  # With a last axis of classes.
    ratings: Array | None = None  # What the plan's scorer gave the row's fold.

    @classmethod
    def of(cls, scores: Array, outputs: Outputs, posterior: Array | None = None) -> "HeldOut":
        """From the scores that decide and, if there are any, those whose softmax is wanted."""
        width = scores.shape[-1]
        predictions = best_classes(scores.reshape(-1, width)).reshape(scores.shape[:-1])
        predictions = predictions.astype(code_type(width))
        if posterior is None or outputs < Outputs.PROBABILITIES:
            return cls(predictions, scores if outputs >= Outputs.SCORES else None)
        return cls(predictions, scores, softmax(posterior))

    @classmethod
    def joined(cls, parts: Sequence["HeldOut"], axis: int) -> "HeldOut":
        if len(parts) == 1:
            return parts[0]
        return cls._make(
            None if any(part is None for part in field) else np.concatenate(field, axis)
            for field in zip(*parts, strict=True)
        )

    def map(self, change: Callable[[Array], Array]) -> "HeldOut":
        return HeldOut._make(None if field is None else change(field) for field in self)

    def at(self, where: Any) -> "HeldOut":
        return self.map(lambda field: field[where])

    def with_axes(self, n_tested: int) -> "HeldOut":
        """From one fit's results on the test views end to end, the usual four axes."""
        return self.map(lambda field: field.reshape(1, 1, n_tested, -1, *field.shape[1:]))

    def put(self, view: int, places: Array | slice, other: "HeldOut") -> None:
        """Replace those test rows of one view by the only view of `other`."""
        for field, values in zip(self, other, strict=True):
            if field is not None and values is not None:
                field[view][:, :, places] = values[0]


class Assembly:
    """The results of one view, filled in by ranges of test rows, from any thread.

    Joining the parts at the end would hold every result twice.
    """

    def __init__(self, n_tests: int) -> None:
        self.n_tests, self.lock = n_tests, threading.Lock()
        self.fields: list[Any] = []

    def add(self, start: int, part: HeldOut) -> None:
        with self.lock:
            self.fields = self.fields or [self._room_for(field) for field in part]
        for k, values in enumerate(part):
            if values is None:
                self.fields[k] = None  # A field that any fold lacks is lacking.
            elif (field := self.fields[k]) is not None:
                field[:, :, :, start : start + values.shape[TEST_ROWS]] = values

    def _room_for(self, part: Array | None) -> Array | None:
        if part is None:
            return None
        return np.empty(
            (*part.shape[:TEST_ROWS], self.n_tests, *part.shape[TEST_ROWS + 1 :]), part.dtype
        )


def softmax(scores: Array) -> Array:
    """Along the last axis, where one score stands for two classes."""
    return probabilities(scores.reshape(-1, scores.shape[-1])).reshape(*scores.shape[:-1], -1)
