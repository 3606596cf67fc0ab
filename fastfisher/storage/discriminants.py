"""The stored state of class statistics and of the discriminants."""

from typing import Any

import numpy as np

from ..discriminant.base import Discriminant
from ..discriminant.pooled import PooledSolution
from ..discriminant.quadratic import QuadraticSolution
from ..discriminant.regression import RegressionClassifier, RegressionSolution
from ..discriminant.settings import Settings, read_costs
from ..evaluation.lda_tuning import LDACV
from ..inputs.parameters import check_count, check_flag, check_number
from ..statistics.scatter import Factor, Full, Scatter
from ..statistics.stats import ClassStats
from .fields import checked, checked_labels, checked_names, restore_rule, rule_state


def stats_state(stats: ClassStats) -> dict[str, Any]:
    names = ["classes", "counts", "rows", "means", "per_class", "feature_names"]
    scatters = [{"factor" if isinstance(s, Factor) else "matrix": s.values} for s in stats.scatters]
    return {name: getattr(stats, name) for name in names} | {"scatters": scatters}


def restore_stats(state: dict[str, Any], version: int) -> ClassStats:
    means, per_class = (
        checked(state["means"], None, None),
        check_flag("per_class", state["per_class"]),
    )
    size, d = means.shape
    counts, rows = checked(state["counts"], size), checked(state["rows"], size, kinds="i")
    scatters: list[Scatter] = [
        Factor(checked(s["factor"], None, d)) if "factor" in s else Full(checked(s["matrix"], d, d))
        for s in state["scatters"]
    ]
    if not means.size or len(scatters) != (size if per_class else 1) or min(*counts, *rows) < 0:
        raise ValueError("the statistics are inconsistent")
    classes = checked_labels(state["classes"], size)
    return ClassStats(classes, counts, rows, means, scatters, per_class, checked_names(state, d))


def _solution_state(solution: Any) -> dict[str, Any]:
    """The choices made in fitting, so that a later change in how they are made alters nothing."""
    if isinstance(solution, RegressionSolution):
        return {"targets": solution.targets, "rule": rule_state(solution.rule)}
    names = ["costs", "unbiased", "pooling", "log_dets", "n_axes", "reduced"]
    state = {name: getattr(solution.settings, name) for name in names}
    state |= {"priors": solution.priors, "shrinkage": solution.shrinkage}
    return state | {
        "rule": rule_state(solution.rule) if isinstance(solution, PooledSolution) else None
    }


def _restore_solution(model: Any, state: dict[str, Any], stats: ClassStats) -> Any:
    size = len(stats.classes)
    solution: PooledSolution | RegressionSolution
    if isinstance(model, RegressionClassifier):
        model._require_two(stats.classes)
        solution = RegressionSolution(stats, checked(state["targets"], 2), 0.0)
    else:
        settings = Settings(
            0.0,
            np.abs(checked(state["priors"], size)),
            read_costs(state["costs"], stats.classes),
            check_flag("unbiased", state["unbiased"]),
            check_number("pooling", state["pooling"], 0, 1, "[]"),
            check_flag("log_dets", state["log_dets"]),
            None if state["n_axes"] is None else check_count("n_axes", state["n_axes"]),
            check_flag("reduced", state["reduced"]),
        )
        if state["rule"] is None:
            stats.require_per_class("QDA")
            shrinkages = checked(state["shrinkage"], size).clip(0, 1)
            return QuadraticSolution(stats, settings, ("an undamaged file",) * 2, shrinkages)
        shrinkage = check_number("shrinkage", state["shrinkage"], 0, 1, "[]")
        solution = PooledSolution(stats, settings._replace(shrinkage=shrinkage))
    solution.rule = restore_rule(state["rule"], solution.rule.width, stats.n_features)
    return solution


def discriminant_state(model: Discriminant) -> dict[str, Any]:
    solution = vars(model).get("_solution")  # After partial_fit there may be none yet.
    state = (
        {"shrinkages_": model.shrinkages_, "scores_": model.scores_}
        if isinstance(model, LDACV)
        else {}
    )
    return state | {
        "declared": model._classes_declared,
        "stats": model._stats,
        "solution": solution and _solution_state(solution),
    }


def restore_discriminant(model: Discriminant, state: dict[str, Any]) -> None:
    if isinstance(model, LDACV):
        model.shrinkages_, model.scores_ = state["shrinkages_"], state["scores_"]
    if not isinstance(stats := state["stats"], ClassStats):
        raise ValueError("the statistics are missing")
    solution = state["solution"] and _restore_solution(model, state["solution"], stats)
    model._keep(stats, solution or None, bool(state["declared"]))


def upgrade_discriminant(name: str, parameters: dict[str, Any], state: dict | None) -> None:
    """From format 1 to 2, in place."""
