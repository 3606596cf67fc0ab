"""From any model or pipeline to its fitters."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.base import BaseEstimator, is_classifier
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler
from sklearn.utils import get_tags

from ..inputs.arrays import comes_from
from ..inputs.labels import classes_for
from ..inputs.matrix import Matrix, read_matrix
from ..kernels.jit import Array
from .clones import SLOWEST, Clones, is_routed, prepare_clone
from .fitter import FitFolds, Fits, FoldFitter, Workload, is_built_in
from .folds import Folds
from .held_out import TEST_ROWS, HeldOut
from .plan import Plan
from .run import held_out
from .views import WholeTable, take_rows

# scikit-learn's modules whose steps ignore y, unless their tags say that they require it.
_UNSUPERVISED = {
    "compose",
    "decomposition",
    "feature_extraction",
    "impute",
    "pipeline",
    "preprocessing",
}


def fitters_for(model: Any, classes: Array, is_weighted: bool = False) -> list[FoldFitter]:
    """The model's own fitters, for as many of a pipeline's last steps as they cover; and clones."""
    if (
        isinstance(model, type)
        or not hasattr(model, "__sklearn_tags__")
        or not is_classifier(model)
    ):
        raise TypeError(f"The model must be a scikit-learn classifier or pipeline, not {model!r}.")
    *steps, last = _acting(steps_of(model))
    is_custom = "fold_fitters" in vars(type(last))
    # Under metadata routing, only a pipeline itself knows which steps get the weights.
    is_opaque = bool(steps) and is_weighted and is_routed()
    if hasattr(last, "fold_fitters") and (is_built_in(last) or is_custom) and not is_opaque:
        for first in range(len(steps) + 1):
            if fitters := last.fold_fitters(classes, steps[first:]):
                if first:
                    rest = make_pipeline(*steps[first:], last)
                    fitters = [Prepared(steps[:first], [*fitters, Clones([rest])])]
                return [*fitters, Clones([model])]
    return [Clones([model])]


def steps_of(model: Any) -> list:
    if type(model) is not Pipeline:
        return [model]
    steps = [step for _, step in model.steps if step is not None and not isinstance(step, str)]
    return [inner for step in steps for inner in steps_of(step)]


def is_vectorizer(step: Any) -> bool:
    return comes_from(step, "mne.decoding", "Vectorizer")


def _acting(steps: list) -> list:
    """Without the steps that leave a table as it is."""
    acting: list = []
    for step in steps:
        is_table = all(type(earlier) is StandardScaler for earlier in acting)
        is_identity = type(step) is FunctionTransformer and step.func is None
        if not (is_identity or (is_table and is_vectorizer(step))):
            acting.append(step)
    return acting


def table_for(model: Any, X: Any) -> WholeTable:
    """X as one view, flattened now if that is the first thing that the model does."""
    first = next(step for step in steps_of(model) if is_vectorizer(step) or _acting([step]))
    if getattr(X, "ndim", 2) > 2 and is_vectorizer(first):
        X = np.asarray(X).reshape(len(X), -1)
    return WholeTable(X)


class Prepared(FoldFitter):
    """Steps that have no shortcut, fitted once a fold, and then a model's own fitters.

    Where the steps ignore the labels and the folds stay, many permutations share that fit.
    """

    def __init__(self, steps: list, fitters: Sequence[FoldFitter]) -> None:
        self.steps, self.fitters, self.n_candidates = steps, fitters, fitters[0].n_candidates

    def workload(self, plan: Plan) -> Workload | None:
        first = self.steps[0]
        is_pairwise = isinstance(first, BaseEstimator) and get_tags(first).input_tags.pairwise
        if plan.test_views is not None or is_pairwise:
            return None
        keeps_folds = plan.permutations is not None and plan.permutations.keeps_folds
        if keeps_folds and len(plan.views) == 1 and all(map(_ignores_labels, self.steps)):
            return Workload(1.0, batched=True)  # As many rounds at once as there is room for.
        return Workload(SLOWEST / 2)

    def start(self, plan: Plan) -> FitFolds:
        n_rounds = len(plan.labels)

        def fit_folds(start: int, stop: int) -> Fits:
            by_fold = [
                held_out(self.fitters, prepared_fold(plan, f, self.steps), nested=True)
                for f in range(start, start + (stop - start) // n_rounds)
            ]
            by_round = [
                part.map(lambda a: a.reshape(*a.shape[:2], n_rounds, -1, *a.shape[4:]))
                for part in by_fold
            ]
            results = HeldOut.joined(by_round, TEST_ROWS)
            return Fits(results.map(lambda a: a.reshape(*a.shape[:2], 1, -1, *a.shape[4:])))

        return fit_folds

    def finish(self) -> None:
        for fitter in self.fitters:
            fitter.finish()


def prepared_fold(plan: Plan, f: int, steps: list) -> Plan:
    """Fold f of every round, on its rows as the steps leave them. They are fitted on the first."""
    train, test = plan.folds.train(f), plan.folds.test(f)
    dataset = plan.dataset_on(take_rows(plan.views.table, train), train)
    tested = take_rows(plan.views.table, test)
    for step in steps:
        step, options = prepare_clone(step, dataset, is_optional=True)
        labels = classes_for(step, plan.classes)[dataset.codes]
        if hasattr(step, "fit_transform"):
            X = step.fit_transform(dataset.X, labels, **options)
        else:
            X = step.fit(dataset.X, labels, **options).transform(dataset.X)
        dataset, tested = dataset._replace(X=X), step.transform(tested)
    rows = np.concatenate([train, test])
    both = plan.dataset_on(_stack(read_matrix(dataset.X), read_matrix(tested)), rows)
    _require_finite(both.X, rows)
    folds = Folds.of(len(rows), [np.arange(len(train), len(rows))]).repeated(len(plan.labels))
    return plan._replace(
        views=WholeTable(both.X),
        labels=plan.labels.take(rows, axis=1),
        folds=folds,
        weights=both.weights,
        groups=both.groups,
        given_groups=both.given_groups,
    )


def _stack(top: Matrix, bottom: Matrix) -> Matrix:
    if top.sparse or bottom.sparse:
        parts = [sparse.csr_array(part.whole()) for part in (top, bottom)]
        return Matrix(sparse.vstack(parts, format="csr"), top.names)
    values: Array = np.concatenate([top.dense(0, top.n), bottom.dense(0, bottom.n)])
    return Matrix(values, top.names)


def _require_finite(matrix: Matrix, rows: Array) -> None:
    """Here, while it is still known that the matrix's row i is X's rows[i]."""
    if np.isfinite((matrix.data.data if matrix.sparse else matrix.data).sum()):
        return
    if len(bad := np.flatnonzero(~np.isfinite(matrix.data.sum(axis=1)))):
        raise ValueError(
            f"X contains NaN or infinity at row {rows[bad].min()}, after the pipeline's earlier "
            "steps. Drop the row, or fill the cell, for instance with scikit-learn's SimpleImputer."
        )


def _ignores_labels(step: Any) -> bool:
    if not isinstance(step, BaseEstimator):
        return False
    parts = [step, *(part for part in step.get_params().values() if hasattr(part, "fit"))]
    modules = [type(part).__module__.split(".") for part in parts]
    return all(m[0] == "sklearn" and m[1] in _UNSUPERVISED for m in modules) and not any(
        get_tags(part).target_tags.required for part in parts
    )
