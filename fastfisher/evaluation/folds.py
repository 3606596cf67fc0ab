"""The `cv` argument as checked row numbers."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from numbers import Integral
from typing import Any

import numpy as np

from ..inputs.groups import encode_groups
from ..inputs.parameters import check_count
from ..inputs.row_order import check_row_order
from ..kernels.inputs.labels import group_by_code
from ..kernels.jit import Array


@dataclass(frozen=True)
class Folds:
    """Fold f tests tests[starts[f] : starts[f + 1]]. Without `trains` it trains on all others."""

    n: int
    tests: Array
    starts: Array
    trains: list[Array] | None = None

    @classmethod
    def of(cls, n: int, tests: list[Array], trains: list[Array] | None = None) -> "Folds":
        return cls(n, np.concatenate(tests), np.cumsum([0, *map(len, tests)]), trains)

    def __len__(self) -> int:
        return len(self.starts) - 1

    def span(self, f: int) -> slice:
        return slice(self.starts[f], self.starts[f + 1])

    def test(self, f: int) -> Array:
        return self.tests[self.span(f)]

    def train(self, f: int) -> Array:
        return np.delete(np.arange(self.n), self.test(f)) if self.trains is None else self.trains[f]

    def part(self, start: int, stop: int) -> "Folds":
        starts = self.starts[start : stop + 1]
        trains = None if self.trains is None else self.trains[start:stop]
        return Folds(self.n, self.tests[starts[0] : starts[-1]], starts - starts[0], trains)

    @cached_property
    def fold_of_test(self) -> Array:
        return np.repeat(np.arange(len(self)), np.diff(self.starts))

    @cached_property
    def tests_each_row_once(self) -> bool:
        if len(self.tests) != self.n:
            return False
        tested = np.zeros(self.n, bool)
        tested[self.tests] = True
        return bool(tested.all())

    @property
    def is_partition(self) -> bool:
        return self.trains is None and self.tests_each_row_once

    @property
    def one_row_each(self) -> bool:
        return len(self) == len(self.tests)

    @property
    def scored_starts(self) -> Array:
        """The spans that get a score: the folds, or all rows pooled if each fold is one row."""
        return self.starts[[0, -1]] if self.one_row_each else self.starts


def read_groups(groups: Any, n: int) -> Array | None:
    """Group codes from 0."""
    if groups is None:
        return None
    codes = encode_groups(groups)
    if len(codes) != n:
        raise ValueError(f"groups has {len(codes)} labels, but X has {n} rows.")
    return codes


def read_folds(cv: Any, X: Any, classes: Array, codes: Array, groups: Any) -> Folds:
    n, group_codes = len(codes), read_groups(groups, len(codes))
    check_row_order(X=X, groups=groups)
    n_units = n if group_codes is None else int(group_codes.max()) + 1
    if isinstance(cv, str) and cv == "loo":
        if n_units < 2:
            raise ValueError('cv="loo" needs at least two rows, or two groups.')
        if group_codes is None:
            return Folds(n, np.arange(n), np.arange(n + 1))
        return Folds(n, *group_by_code(group_codes, n_units))
    if isinstance(cv, Integral) or cv is None:
        count = 5 if cv is None else check_count("cv", cv, 2)
        if count > n_units:
            units = f"{n} rows (n_samples={n})" if groups is None else f"{n_units} groups"
            raise ValueError(f"cv asks for {count} folds, but there are only {units}.")
        if group_codes is None:
            return Folds(n, *group_by_code(_stratify(codes, len(classes), count), count))
        from sklearn.model_selection import StratifiedGroupKFold

        pairs = StratifiedGroupKFold(count).split(codes, codes, group_codes)
        return _from_pairs(((train, test) for train, test in pairs if len(test)), n)
    if hasattr(cv, "split") and not isinstance(cv, str):
        labels = classes[codes]
        if type(cv).__module__.startswith("sklearn."):
            # These refuse intervals, tuples and the like, and split codes just as they would them.
            labels, groups = codes, group_codes
        return _from_pairs(cv.split(X, labels, *([] if groups is None else [groups])), n)
    if isinstance(cv, str) or not isinstance(cv, Iterable):
        raise (ValueError if isinstance(cv, str) else TypeError)(
            f'cv must be a number, "loo", a splitter or a list of (train, test) pairs, not {cv!r}.'
        )
    return _from_pairs(cv, n)


def _stratify(codes: Array, n_classes: int, count: int) -> Array:
    """Each row's fold under scikit-learn's StratifiedKFold, which takes longer than our fits.

    The classes, in order of first appearance, are dealt round the folds to settle the sizes.
    """
    order, starts = group_by_code(codes, n_classes)
    folds, dealt = np.empty(len(codes), np.uint8 if count <= 256 else np.int32), 0
    for k in np.argsort(order[starts[:-1]]).tolist():
        rows = order[starts[k] : starts[k + 1]]
        sizes = (len(rows) - (np.arange(count) - dealt) % count + count - 1) // count
        folds[rows], dealt = (
            np.repeat(np.arange(count, dtype=folds.dtype), sizes),
            dealt + len(rows),
        )
    return folds


def _from_pairs(pairs: Iterable, n: int) -> Folds:
    tests: list[Array] = []
    trains: list[Array | None] = []
    for number, (train, test) in enumerate(pairs):
        train, test = _rows(train, n, number), _rows(test, n, number)
        covered = np.zeros(n, bool)
        covered[train] = covered[test] = True
        tests.append(test)
        trains.append(None if len(train) + len(test) == n and covered.all() else train)
    if not tests:
        raise ValueError("cv gives no folds.")
    folds = Folds.of(n, tests)
    if all(train is None for train in trains):
        return folds
    return Folds.of(n, tests, [folds.train(f) if t is None else t for f, t in enumerate(trains)])


def _rows(given: Any, n: int, number: int) -> Array:
    rows = np.asarray(given)
    rows = np.flatnonzero(rows) if rows.dtype == bool and rows.shape == (n,) else rows
    if rows.ndim != 1 or len(rows) == 0 or rows.dtype.kind not in "iu":
        raise ValueError(f"Fold {number} of cv must have row numbers to train on and to test.")
    if not 0 <= rows.min() <= rows.max() < n:
        raise ValueError(f"Fold {number} of cv has a row number outside 0 to {n - 1}.")
    return np.require(rows, np.intp, ["C", "W"])
