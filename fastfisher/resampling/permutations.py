"""Permuted labels that are as likely as the true ones under the null, each with its folds."""

from collections.abc import Callable
from copy import copy
from numbers import Integral
from typing import Any

import numpy as np
from scipy.special import gammaln
from sklearn import model_selection as splitters

from ..kernels.inputs.labels import group_by_code
from ..kernels.jit import Array
from ..kernels.resampling.folds import shuffle_within
from .dataset import Dataset, label_of_each
from .folds import Folds
from .splitting import (
    is_from_scikit_learn,
    is_leave_one_out,
    is_numbered,
    is_splitter,
    numbered_folds,
    split_by,
)

_FEWEST_LABELINGS = 20  # With fewer, p cannot reach 0.05.
_BLIND_TO_LABELS = (
    splitters.GroupKFold,
    splitters.GroupShuffleSplit,
    splitters.KFold,
    splitters.LeaveOneGroupOut,
    splitters.LeaveOneOut,
    splitters.LeavePGroupsOut,
    splitters.LeavePOut,
    splitters.RepeatedKFold,
    splitters.ShuffleSplit,
    splitters.TimeSeriesSplit,
)


class _Exchange:
    """Units, which are rows or sets of rows with one label, swap labels within cells.

    Attributes
    ----------
    unit_of_row : shape (n,), or None if the units are the rows
    labels, cells : shape (units,)
    """

    def __init__(self, unit_of_row: Array | None, labels: Array, cells: Array) -> None:
        self.unit_of_row, self.labels, self.cells = unit_of_row, labels, cells
        self._members = group_by_code(cells, int(cells.max()) + 1)

    def within(self, strata: Array) -> "_Exchange":
        """Also within those strata, one a unit."""
        cells = np.unique(np.c_[self.cells, strata], axis=0, return_inverse=True)[1]
        return _Exchange(self.unit_of_row, self.labels, cells.ravel())

    def shuffle(self, values: Array, seeds: Array) -> Array:
        return shuffle_within(values, *self._members, seeds)

    def draw(self, seeds: Array) -> Array:
        """The rows' labels under each seed."""
        labels = self.shuffle(self.labels, seeds)
        return labels if self.unit_of_row is None else labels.take(self.unit_of_row, axis=1)

    def fault(self) -> str | None:
        """Why these permutations cannot give a useful test, if so."""
        width = int(self.labels.max()) + 1
        keys, counts = np.unique(self.cells * width + self.labels, return_counts=True)
        is_frozen = (np.bincount(keys // width) == 1)[self.cells]
        frozen = np.mean(is_frozen if self.unit_of_row is None else is_frozen[self.unit_of_row])
        log_count = gammaln(np.bincount(self.cells) + 1).sum() - gammaln(counts + 1).sum()
        if log_count < np.log(_FEWEST_LABELINGS - 0.5):
            return f"allows only {round(np.exp(log_count))} labelings, so p could not reach 0.05"
        return f"leaves {frozen:.0%} of the rows' labels where they are" if frozen > 0.5 else None


def _exchange(dataset: Dataset, units: Array | None) -> _Exchange:
    codes, groups = dataset.codes, dataset.groups
    labels = codes if units is None else label_of_each(units, codes)
    if labels is None:
        raise ValueError("Each of the units must have one label, but some hold several.")
    if groups is None:
        return _Exchange(units, labels, np.zeros(len(labels), np.intp))
    cells = groups if units is None else label_of_each(units, groups)
    if cells is None:
        raise ValueError("Each of the units must lie within one group, but some span several.")
    if (group_labels := label_of_each(groups, codes)) is not None:
        return _Exchange(groups, group_labels, np.zeros(len(group_labels), np.intp))
    return _Exchange(units, labels, cells.astype(np.intp))


class Permutations:
    """`count` labelings. Folds that were derived from the labels are derived again for each.

    Attributes
    ----------
    keeps_folds : whether every labeling has the true labels' folds
    is_thread_safe : whether `draw` may be called from several threads, in any order
    """

    def __init__(
        self, dataset: Dataset, cv: Any, folds: Folds, units: Array | None, seeds: Array
    ) -> None:
        self.count, self.is_thread_safe = len(seeds), True
        if not is_splitter(cv) or is_from_scikit_learn(cv):  # Then X need not travel with us.
            dataset = dataset._replace(X=np.empty((folds.n, 0)))
        self._dataset, self._cv, self._folds, self._seeds = dataset, cv, folds, seeds
        self._exchange = _exchange(dataset, units)
        if fault := self._exchange.fault():
            raise ValueError(
                f"This design {fault}. Labels move between groups only if every group has one "
                "label, and otherwise within each group. Give each group one label, drop the "
                "groups that cannot vary, or bring more rows, groups or units."
            )
        self._draw = self._choose_scheme()
        self.keeps_folds = self._draw == self._on_same_folds

    def draw(self, start: int, stop: int) -> tuple[Array, Folds]:
        """Labelings start:stop (count × n), and a round of folds for each."""
        return self._draw(self._seeds[start:stop])

    def part(self, start: int, stop: int) -> "Permutations":
        part = copy(self)
        part._seeds, part.count = self._seeds[start:stop], stop - start
        return part

    def _choose_scheme(self) -> Callable[[Array], tuple[Array, Folds]]:
        cv, groups = self._cv, self._dataset.groups
        are_rows_free = groups is None and self._exchange.unit_of_row is None
        if is_leave_one_out(cv) or type(cv) in _BLIND_TO_LABELS:
            return self._on_same_folds
        # These see only each group's counts, which rows that move within groups do not change.
        keeps_counts = groups is not None and self._exchange.unit_of_row is None
        if keeps_counts and (is_numbered(cv) or type(cv) is splitters.StratifiedGroupKFold):
            return self._on_same_folds
        if is_numbered(cv) or self._are_numbered():
            return self._on_numbered_folds
        if is_splitter(cv) and type(cv) is not splitters.PredefinedSplit:
            if are_rows_free and _is_random_and_stratified(cv):
                return self._with_their_folds
            self.is_thread_safe = False
            return self._on_splitter
        if (strata := self._strata_of_given_folds()) is None:
            return self._on_same_folds
        # Whoever balanced these folds, labels that stay within them keep that balance.
        restricted = self._exchange.within(strata)
        if (fault := restricted.fault()) is None:
            self._exchange = restricted
            return self._on_same_folds
        if are_rows_free:
            return self._with_their_folds
        raise ValueError(
            f"The given folds look stratified, and keeping them so {fault}. Pass the splitter "
            "that made them, or a number of folds, so that they can be made again."
        )

    def _are_numbered(self) -> bool:
        dataset, folds = self._dataset, self._folds
        if not folds.is_partition or folds.leaves_one_out:
            return False
        if dataset.groups is not None and len(folds) > dataset.groups.max():
            return False
        ours = numbered_folds(len(folds), dataset.codes[None], len(dataset.classes), dataset.groups)
        return np.array_equal(ours.tests, folds.tests) and np.array_equal(ours.starts, folds.starts)

    def _strata_of_given_folds(self) -> Array | None:
        """For folds that look stratified, a code for the part that each unit plays in them."""
        folds, exchange = self._folds, self._exchange
        units = np.arange(folds.n) if exchange.unit_of_row is None else exchange.unit_of_row
        tested = [exchange.labels[np.unique(units[folds.test(f)])] for f in range(len(folds))]
        counts = np.array([np.bincount(k, minlength=len(self._dataset.classes)) for k in tested])
        if np.ptp(counts, axis=0).max() > 1 or np.count_nonzero(counts, axis=1).max() == 1:
            return None
        strata = np.zeros(folds.n, np.intp)
        for f in range(len(folds)):
            strata *= 3
            strata[folds.test(f)] += 1
            strata[folds.train(f)] += 2
            strata = np.unique(strata, return_inverse=True)[1]
        return label_of_each(units, strata)

    def _on_same_folds(self, seeds: Array) -> tuple[Array, Folds]:
        return self._exchange.draw(seeds), self._folds.repeated(len(seeds))

    def _on_numbered_folds(self, seeds: Array) -> tuple[Array, Folds]:
        labels, dataset = self._exchange.draw(seeds), self._dataset
        count = int(self._cv or 5) if is_numbered(self._cv) else len(self._folds)
        return labels, numbered_folds(count, labels, len(dataset.classes), dataset.groups)

    def _on_splitter(self, seeds: Array) -> tuple[Array, Folds]:
        labels = self._exchange.draw(seeds)
        rounds = [
            split_by(_seeded(self._cv, seed), self._dataset._replace(codes=codes))
            for codes, seed in zip(labels, seeds.tolist(), strict=True)
        ]
        return labels, Folds.in_rounds(rounds)

    def _with_their_folds(self, seeds: Array) -> tuple[Array, Folds]:
        """Each label takes its place in the folds along. For folds drawn at random within the
        classes, that is the same as drawing them again."""
        folds, rounds = self._folds, []
        destinations = self._exchange.shuffle(np.arange(folds.n), seeds)
        labels = np.empty(destinations.shape, self._dataset.codes.dtype)
        for codes, moved in zip(labels, destinations, strict=True):
            codes[moved] = self._dataset.codes
            trains = None if folds.trains is None else [moved[rows] for rows in folds.trains]
            rounds.append(Folds(folds.n, moved[folds.tests], folds.starts, trains))
        return labels, Folds.in_rounds(rounds)


def _seeded(cv: Any, seed: int) -> Any:
    """So that a labeling has the same folds wherever and however often it is drawn."""
    if isinstance(getattr(cv, "random_state", 0), Integral) or not getattr(cv, "shuffle", True):
        return cv
    cv = copy(cv)
    cv.random_state = seed % 2**32
    return cv


def _is_random_and_stratified(cv: Any) -> bool:
    if type(cv) is splitters.StratifiedKFold:
        return bool(cv.shuffle)
    return type(cv) in (splitters.RepeatedStratifiedKFold, splitters.StratifiedShuffleSplit)
