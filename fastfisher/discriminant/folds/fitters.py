"""The fitters that a discriminant offers, alone or after other steps."""

from functools import partial
from typing import Any

from sklearn.base import clone
from sklearn.preprocessing import StandardScaler

from ...resampling.fitter import FoldFitter, RulePredictor, is_built_in
from ...resampling.plan import Outputs
from ...rules import on_columns
from ...statistics.stats import ClassStats
from ..decision import deciding_rule
from .batched import Batched
from .leave_one_out import LeaveOneOut
from .merged import Merged
from .permuted import Permuted
from .recipe import Recipe
from .wide_permuted import WidePermuted


def discriminant_fitters(recipe: Recipe, steps: list) -> list[FoldFitter]:
    """They stand in for scalers, which change no score, and for a selector from statistics."""
    if not recipe.depends_on_units:
        steps = [step for step in steps if type(step) is not StandardScaler]
    n_candidates = len(recipe.shrinkages)
    if not steps:
        merged = Merged(recipe.form, partial(_predictors, recipe), n_candidates)
        return [
            merged,
            Batched(recipe),
            LeaveOneOut(recipe),
            Permuted(recipe),
            WidePermuted(recipe),
        ]
    [selector, *others] = steps
    if (
        not others
        and is_built_in(selector)
        and hasattr(selector, "fit_stats")
        and hasattr(selector, "get_support")
    ):
        return [Merged(recipe.form, partial(_after_selection, selector, recipe), n_candidates)]
    return []


def _predictors(recipe: Recipe, stats: ClassStats, outputs: Outputs) -> list[RulePredictor]:
    """A solution's temperature is found only if its probabilities are wanted."""
    is_wanted = recipe.has_probabilities and outputs == Outputs.PROBABILITIES
    return [
        RulePredictor(deciding_rule(solution), solution.posterior if is_wanted else None)
        for solution in recipe.solve(stats)
    ]


def _after_selection(
    selector: Any, recipe: Recipe, stats: ClassStats, outputs: Outputs
) -> list[RulePredictor]:
    columns = clone(selector).fit_stats(stats).get_support(indices=True)
    if len(columns) == 0:
        raise ValueError("The selector kept no feature in one of the folds. Give it n_features.")
    widen = partial(on_columns, columns=columns, d=stats.n_features)
    return [
        RulePredictor(widen(rule), posterior and widen(posterior))
        for rule, posterior in _predictors(recipe, stats.select(columns), outputs)
    ]
