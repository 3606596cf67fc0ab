"""What each kind of object stores, and how it is rebuilt.

The kernels trust their arrays, so everything read back is checked for type and shape.
"""

from typing import Any

import numpy as np

from ..discriminant.base import Discriminant
from ..discriminant.fisher import FisherDiscriminant
from ..discriminant.lda import LDA
from ..discriminant.mahalanobis import MahalanobisClassifier
from ..discriminant.pooled import PooledSolution
from ..discriminant.qda import QDA
from ..discriminant.quadratic import QuadraticSolution
from ..discriminant.regression import RegressionClassifier, RegressionSolution
from ..discriminant.settings import Settings, read_costs
from ..evaluation.tuning import LDACV, LinearSVMCV
from ..inputs.parameters import check_count, check_flag, check_number
from ..kernels.jit import Array
from ..rules import LinearRule
from ..selection.best_subset import BestSubsetSelector
from ..selection.contribution import ContributionSelector
from ..selection.stepwise import Step, Steps, StepwiseSelector
from ..statistics.scatter import Factor, Full, Scatter
from ..statistics.stats import ClassStats
from ..svm.estimator import LinearSVM, SupportVectorMachine

_SVM = ["support_", "dual_coef_", "objective_", "duality_gap_", "margin_", "n_iter_"]

# Each model, with the attributes that it stores as they are.
ATTRIBUTES: dict[type, list[str]] = {
    LDA: [],
    QDA: [],
    MahalanobisClassifier: [],
    FisherDiscriminant: [],
    RegressionClassifier: [],
    LDACV: ["shrinkages_", "scores_"],
    LinearSVM: _SVM,
    LinearSVMCV: [*_SVM, "C_", "Cs_", "scores_"],
    ContributionSelector: ["contributions_"],
    StepwiseSelector: [],
    BestSubsetSelector: ["subsets_", "wilks_", "proven_"],
}


def _checked(array: Any, *shape: int | None, kinds: str = "f") -> Array:
    """An array of that shape, where None is any length, and finite if it holds floats."""
    fits = isinstance(array, np.ndarray) and array.ndim == len(shape) and array.dtype.kind in kinds
    if not fits or any(
        size not in (None, found) for size, found in zip(shape, array.shape, strict=True)
    ):
        raise ValueError(f"an array is not of shape {shape}")
    if kinds == "f":
        array = np.ascontiguousarray(array, dtype=np.float64)
        if not np.isfinite([array.min(initial=0), array.max(initial=0)]).all():
            raise ValueError("an array is not finite")
    return array


def _labels(array: Any, size: int | None = None) -> Array:
    return _checked(array, size, kinds="biufUSOT")


def _names(state: dict, d: int) -> Array | None:
    return None if state["feature_names"] is None else _labels(state["feature_names"], d)


def stats_state(stats: ClassStats) -> dict[str, Any]:
    names = ["classes", "counts", "rows", "means", "per_class", "feature_names"]
    scatters = [{"factor" if isinstance(s, Factor) else "matrix": s.values} for s in stats.scatters]
    return {name: getattr(stats, name) for name in names} | {"scatters": scatters}


def restore_stats(state: dict[str, Any]) -> ClassStats:
    means, per_class = (
        _checked(state["means"], None, None),
        check_flag("per_class", state["per_class"]),
    )
    size, d = means.shape
    counts, rows = _checked(state["counts"], size), _checked(state["rows"], size, kinds="i")
    scatters: list[Scatter] = [
        Factor(_checked(s["factor"], None, d))
        if "factor" in s
        else Full(_checked(s["matrix"], d, d))
        for s in state["scatters"]
    ]
    if not means.size or len(scatters) != (size if per_class else 1) or min(*counts, *rows) < 0:
        raise ValueError("the statistics are inconsistent")
    classes = _labels(state["classes"], size)
    return ClassStats(classes, counts, rows, means, scatters, per_class, _names(state, d))


def _rule_state(rule: LinearRule) -> dict[str, Array]:
    return {"coef": rule.coef, "centre": rule.centre, "offset": rule.offset}


def _restore_rule(state: dict[str, Any], n_classes: int, d: int) -> LinearRule:
    width = 1 if n_classes == 2 else n_classes
    coef, offset = _checked(state["coef"], width, d), _checked(state["offset"], width)
    return LinearRule(coef, _checked(state["centre"], d), offset)


def _solution_state(solution: Any) -> dict[str, Any]:
    """The choices made in fitting, so that a later change in how they are made alters nothing."""
    if isinstance(solution, RegressionSolution):
        return {"targets": solution.targets, "rule": _rule_state(solution.rule)}
    names = ["costs", "unbiased", "pooling", "log_dets", "n_axes", "reduced"]
    state = {name: getattr(solution.settings, name) for name in names}
    state |= {"priors": solution.priors, "shrinkage": solution.shrinkage}
    return state | {
        "rule": _rule_state(solution.rule) if isinstance(solution, PooledSolution) else None
    }


def _restore_solution(model: Any, state: dict[str, Any], stats: ClassStats) -> Any:
    size = len(stats.classes)
    solution: PooledSolution | RegressionSolution
    if isinstance(model, RegressionClassifier):
        model._require_two(stats.classes)
        solution = RegressionSolution(stats, _checked(state["targets"], 2), 0.0)
    else:
        settings = Settings(
            0.0,
            np.abs(_checked(state["priors"], size)),
            read_costs(state["costs"], stats.classes),
            check_flag("unbiased", state["unbiased"]),
            check_number("pooling", state["pooling"], 0, 1, "[]"),
            check_flag("log_dets", state["log_dets"]),
            None if state["n_axes"] is None else check_count("n_axes", state["n_axes"]),
            check_flag("reduced", state["reduced"]),
        )
        if state["rule"] is None:
            stats.require_per_class("QDA")
            shrinkages = _checked(state["shrinkage"], size).clip(0, 1)
            return QuadraticSolution(stats, settings, ("an undamaged file",) * 2, shrinkages)
        shrinkage = check_number("shrinkage", state["shrinkage"], 0, 1, "[]")
        solution = PooledSolution(stats, settings._replace(shrinkage=shrinkage))
    solution.rule = _restore_rule(state["rule"], size, stats.n_features)
    return solution


def model_state(model: Any) -> dict[str, Any] | None:
    """None for a model that is not fitted."""
    if not hasattr(model, "n_features_in_"):
        return None
    state = {name: getattr(model, name) for name in ATTRIBUTES[type(model)]}
    if isinstance(model, Discriminant):
        solution = vars(model).get("_solution")  # After partial_fit there may be none yet.
        state["declared"] = model._classes_declared
        return state | {"stats": model._stats, "solution": solution and _solution_state(solution)}
    state["feature_names"] = getattr(model, "feature_names_in_", None)
    if isinstance(model, SupportVectorMachine):
        fit = {"classes": model.classes_, "means": model.means_, "n_rows": model._n_rows}
        return state | fit | {"rule": _rule_state(model._rule)}
    if isinstance(model, StepwiseSelector):
        state["steps"] = [step._asdict() for step in model.steps_]
    return state | {"support": model.support_}


def restore_model(model: Any, state: dict[str, Any]) -> None:
    for name in ATTRIBUTES[type(model)]:
        setattr(model, name, state[name])
    if isinstance(model, Discriminant):
        if not isinstance(stats := state["stats"], ClassStats):
            raise ValueError("the statistics are missing")
        solution = state["solution"] and _restore_solution(model, state["solution"], stats)
        model._keep(stats, solution or None, bool(state["declared"]))
    elif isinstance(model, SupportVectorMachine):
        model.means_, model._n_rows = _checked(state["means"], None, None), state["n_rows"]
        size, d = model.means_.shape
        model.classes_, model._rule = (
            _labels(state["classes"], size),
            _restore_rule(state["rule"], size, d),
        )
        if size < 2:
            raise ValueError("there are fewer than two classes")
        _checked(
            model.dual_coef_, model._rule.width, len(_checked(model.support_, None, kinds="i"))
        )
        model._remember_columns(d, _names(state, d))
    else:
        support = _checked(state["support"], None, kinds="b")
        model._keep(np.flatnonzero(support), len(support), _names(state, len(support)))
        if isinstance(model, StepwiseSelector):
            model.steps_ = Steps(Step(**step) for step in state["steps"])
            model.steps_.feature_names = _names(state, len(support))
