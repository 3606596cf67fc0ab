"""The quickest way to each cross-validated result."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from sklearn import get_config
from sklearn.base import is_classifier
from sklearn.pipeline import Pipeline

from ..inputs.matrix import Matrix
from ..inputs.memory import require_memory
from ..inputs.row_order import check_row_order
from ..kernels.jit import Array
from ..kernels.resampling.loop import gather_sets
from ..parallel import run_in_waves, split, thread_count
from . import compiled
from .folds import Folds, read_folds
from .leave_one_out import in_closed_form, may_have_closed_form
from .merged import from_merged_stats
from .metrics import check_scoring, span_scores
from .plain import refit_clones
from .progress import progress
from .recipe import Recipe, read_recipe, read_svm
from .svm_folds import from_warm_starts
from .task import HeldOut, Task, read_task

_CHUNK_NANOSECONDS = 2e7
_CHUNK_CELLS = 2**17
_WORTH_COMPILING = 16  # Fits. Fewer are as quick from merged statistics, which compile sooner.


def set_up(
    models: Iterable, X: Any, y: Any, cv: Any, groups: Any, scoring: Any, sample_weight: Any = None
) -> tuple[Task, Folds]:
    """Check the arguments that the public calls share, before any work starts."""
    for model in models:
        if (
            isinstance(model, type)
            or not hasattr(model, "__sklearn_tags__")
            or not is_classifier(model)
        ):
            raise TypeError(
                f"The model must be a scikit-learn classifier or pipeline, not {model!r}."
            )
    check_row_order(y=y, groups=groups)
    task = read_task(X, y, sample_weight)
    size = len(task.classes)
    require_memory(2 * size * (size + 2 * len(task.codes)), f"Testing {size:,} classes", "Check y.")
    folds = read_folds(cv, task.X, task.classes, task.codes, groups)
    check_scoring(scoring, task, folds)
    return task, folds


def held_out(model: Any, task: Task, folds: Folds, with_chances: bool = False) -> HeldOut:
    """What clones of `model`, fitted on each training fold, make of its test rows."""
    if (
        len(task.weights)
        and get_config()["enable_metadata_routing"]
        and isinstance(model, Pipeline)
    ):
        return refit_clones(model, task, folds)  # Each step says whether it takes the weights.
    if (svm := read_svm(model)) is not None:
        return from_warm_starts(svm, task.data, folds)
    if (recipe := read_recipe(model, task.classes, with_chances)) is None:
        return refit_clones(model, task, folds)
    data, matrix = task.data, task.data.matrix
    if may_have_closed_form(recipe, folds, matrix.d) and (
        result := in_closed_form(recipe, data, folds)
    ):
        return result
    if len(folds) < _WORTH_COMPILING or not compiled.suits(
        recipe, folds, matrix.d, len(task.classes)
    ):
        return from_merged_stats(recipe, data, folds)
    table = np.require(matrix.dense(0, matrix.n), requirements=["C", "W"]).ravel()

    def some_folds(span: tuple[int, int]) -> HeldOut:
        found = compiled.refit(
            recipe, table, np.array([0, matrix.d]), task.codes[None], task, folds.part(*span)
        )
        return found.at((0, 0))

    cost = compiled.fit_cost(recipe, folds, matrix.d, len(task.classes))
    spans = split(len(folds), max(1, int(_CHUNK_NANOSECONDS / cost)), cost / 4)
    return HeldOut.joined(list(progress(run_in_waves(some_folds, spans, 4), len(spans), "folds")))


class ColumnSets(NamedTuple):
    """Set s is X[:, columns[starts[s] : starts[s + 1]]], such as one time or one searchlight."""

    X: Array
    columns: Array
    starts: Array

    def table(self, s: int) -> Array:
        return self.X[:, self.columns[self.starts[s] : self.starts[s + 1]]]


def score_sets(
    model: Any,
    task: Task,
    folds: Folds,
    scoring: str,
    sets: ColumnSets | None,
    labelings: Callable[[int], Array] | None = None,
    n_labelings: int = 1,
) -> Iterator[tuple[slice, slice, Array]]:
    """Scores for each set of columns (None: X as it is) under each labeling, a piece at a time.

    `labelings(count)` gives the next `count`. A piece is (sets, labelings, their scores by fold).
    """
    draw = labelings or (lambda _: task.codes[None])
    recipe, n_sets = read_recipe(model, task.classes), 1 if sets is None else len(sets.starts) - 1
    if recipe is not None:
        d = task.data.matrix.d if sets is None else int(np.diff(sets.starts).max())
        shape = recipe, folds, d, len(task.classes), n_labelings > 1
        cost = len(folds) * compiled.fit_cost(*shape)
        if compiled.suits(*shape) and (
            cost < 3e5 or (cost < 3e7 and not may_have_closed_form(recipe, folds, d))
        ):
            if sets is None:
                sets = ColumnSets(
                    task.data.matrix.dense(0, folds.n), np.arange(d), np.array([0, d])
                )
            yield from _in_the_loop(recipe, task, folds, scoring, sets, draw, n_labelings, cost)
            return
    for k in progress(range(n_labelings * n_sets), n_labelings * n_sets, "cross-validations"):
        b, s = divmod(k, n_sets)
        if s == 0:
            codes = draw(1)[0]
        X = sets.table(s) if sets is not None else task.X if recipe is None else task.data.matrix
        result = held_out(model, replace(task, X=X, codes=codes), folds)
        scores = span_scores(scoring, result, codes[folds.tests], folds.scored_starts)
        yield slice(s, s + 1), slice(b, b + 1), scores[None, None]


def _in_the_loop(
    recipe: Recipe,
    task: Task,
    folds: Folds,
    scoring: str,
    sets: ColumnSets,
    draw: Callable[[int], Array],
    n_labelings: int,
    cost: float,
) -> Iterator[tuple[slice, slice, Array]]:
    X, n_sets = Matrix(sets.X).readable(), len(sets.starts) - 1
    cells = len(folds.tests) * len(task.classes)
    most = max(1, int(min(_CHUNK_NANOSECONDS / cost, _CHUNK_CELLS / cells)))
    widest = int(np.diff(sets.starts).max())
    label_spans = split(n_labelings, max(8, most // n_sets), cost / 4)  # They share a scatter.
    most = min(most // label_spans[0][1], 2 * _CHUNK_CELLS // (len(X) * widest))
    set_spans = split(n_sets, max(1, most), cost / 4)

    def piece(job: tuple) -> tuple[slice, slice, Array]:
        (first, last), span, labelings = job
        starts = sets.starts[first : last + 1]
        result = compiled.refit(
            recipe, gather_sets(X, sets.columns, starts), starts, labelings, task, folds
        )
        scores = span_scores(scoring, result, labelings[:, folds.tests], folds.scored_starts)
        return slice(first, last), slice(*span), scores

    def pieces() -> Iterator[tuple[slice, slice, Array]]:
        wave = 4 * thread_count()
        for at in range(0, len(label_spans), wave):  # Drawn in order, whatever the threads.
            drawn = [(span, draw(span[1] - span[0])) for span in label_spans[at : at + wave]]
            yield from run_in_waves(
                piece, [(span, *labels) for labels in drawn for span in set_spans], 8
            )

    return progress(pieces(), len(set_spans) * len(label_spans), "batches of fits")
