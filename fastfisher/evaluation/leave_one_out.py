"""Leave-one-out in closed form: a row's absence changes one mean, and the scatter by rank one."""

from typing import Any

import numpy as np

from ..discriminant.covariance import Covariance
from ..discriminant.pooled import PooledSolution
from ..discriminant.quadratic import SingularClassError, quadratic_scores
from ..discriminant.whitening import Cholesky, Decided
from ..inputs.training import TrainingData
from ..kernels.blocks import as_block
from ..kernels.discriminant.leave_one_out import LEAST_REMAINDER, left_out_scores
from ..kernels.discriminant.policy import IF_NEEDED, Size, pooled_size, shrinkage_share
from ..kernels.jit import Array
from ..parallel import run_all
from ..statistics.gather import gather
from .folds import Folds
from .merged import refit_one_fold
from .recipe import Recipe
from .task import HeldOut


def may_have_closed_form(recipe: Recipe, folds: Folds, d: int) -> bool:
    """The target of shrinkage changes with every row, so only unshrunk models have one."""
    unshrunk = recipe.settings.shrinkage in (0, IF_NEEDED)
    simple = recipe.is_plain and not recipe.settings.pooling
    return folds.one_row_each and folds.trains is None and unshrunk and simple and d < folds.n - 2


def in_closed_form(recipe: Recipe, data: TrainingData, folds: Folds) -> HeldOut | None:
    """None if these data need shrinkage, or have a direction that separates the classes exactly."""
    stats = gather(data, recipe.model._form)
    try:
        solution: Any = (
            recipe.model._solve(stats)
            if recipe.per_class
            else PooledSolution(stats, recipe.settings)
        )
    except SingularClassError:
        return None
    if recipe.per_class:
        covariances, whitenings = solution.covariances.values(), solution.whitenings.values()
    else:
        covariances, whitenings = [solution.covariance], [solution.whitening]
    if not stats.whole_weights and np.count_nonzero(data.weights % 1) == 1:
        return None  # Without that row, the weights would be counts.
    if np.count_nonzero(stats.counts) < 2:
        return None
    heaviest = data.weights.max(initial=1.0) if stats.whole_weights else 1.0
    shrinks = any(
        shrinkage_share(IF_NEEDED, c.n_varying, c.size._replace(dof=c.dof - heaviest))
        for c in covariances
    )
    if (shrinks and recipe.settings.shrinkage) or any(
        isinstance(whitening, Decided) or whitening.rank == 0 for whitening in whitenings
    ):
        return None

    tested = data.take(folds.tests)
    score = (_quadratic if recipe.per_class else _pooled)(recipe, solution, tested)

    def part(span: tuple[int, int]) -> tuple[HeldOut, Array]:
        with np.errstate(all="ignore"):  # Rows that are not sound give nonsense, replaced below.
            return score(*span)

    spans = tested.matrix.spans(
        20 + len(stats.classes) * (5 + data.matrix.d**2 / 50), len(stats.classes)
    )
    parts, sound = zip(*run_all(part, spans), strict=True)
    result = HeldOut.joined(list(parts))
    for f in np.flatnonzero(~np.concatenate(sound)).tolist():
        result.put(folds.span(f), refit_one_fold(recipe, data, folds, f))
    return result


def _fits(
    solution: Any, data: TrainingData, start: int, stop: int
) -> tuple[Array, Array, Array, Array]:
    """The distinct fits without one row: which each row has, and their class, weight and counts."""
    counts, codes = solution.stats.counts, data.codes[start:stop]
    if len(data.weights) or len(counts) > len(codes):
        fit = np.arange(len(codes))
        weights = data.weights[start:stop] if len(data.weights) else np.ones(len(codes))
    else:
        fit, codes, weights = codes, np.arange(len(counts)), np.ones(len(counts))
    left = np.tile(counts, (len(codes), 1))
    left[np.arange(len(codes)), codes] -= weights
    left[left[np.arange(len(codes)), codes] <= 0] = counts  # A class would vanish: refitted anyway.
    return fit, codes, weights, left


def _size_without(weight: Any, rows: Any, lost: Array, n_means: int, solution: Any) -> Size:
    """The size of a scatter once a row of weight `lost` has left."""
    whole, unbiased = solution.stats.whole_weights, solution.settings.unbiased
    return pooled_size(weight - lost, rows - (lost > 0), n_means, whole, unbiased)


def _pooled(recipe: Recipe, solution: PooledSolution, data: TrainingData) -> Any:
    stats, settings, whitening = solution.stats, recipe.settings, solution.whitening
    covariance: Covariance = solution.covariance
    W = whitening.basis().T / np.sqrt(covariance.divisor)
    gaps = np.einsum("kj,jr->kr", stats.means - solution.centre, W)
    upper = isinstance(whitening, Cholesky) and whitening.rank == stats.n_features
    blocks = as_block(stats.means), as_block(W), as_block(gaps)
    priors = np.empty(0) if settings.priors is None else solution.priors
    model = (*blocks, W.shape[1], upper, gaps @ gaps.T, stats.counts, priors)
    totals, n_present = (stats.counts.sum(), stats.rows.sum()), int(np.count_nonzero(stats.counts))

    def score(start: int, stop: int) -> tuple[HeldOut, Array]:
        n = stop - start
        scores, separation, sound = (
            np.empty((n, solution.rule.width)),
            np.zeros(n),
            np.empty(n, bool),
        )
        labels = data.codes[start:stop], data.weights[start:stop]
        left_out_scores(
            *data.matrix.block(start, stop), *labels, model, (scores, separation, sound)
        )
        fit, _, lost, counts = _fits(solution, data, start, stop)
        dof, divisor = (x.take(fit) for x in _size_without(*totals, lost, n_present, solution)[:2])
        scores *= divisor[:, None]
        return recipe.finish(scores, counts, fit, separation * divisor, dof), sound

    return score


def _quadratic(recipe: Recipe, solution: Any, data: TrainingData) -> Any:
    stats, settings = solution.stats, recipe.settings
    divisors, log_dets = np.ones((2, len(stats.classes)))
    for k, covariance in solution.covariances.items():
        divisors[k], log_dets[k] = covariance.divisor, solution.whitenings[k].log_det
    present = stats.counts > 0
    log_dets -= log_dets[present].mean()

    def score(start: int, stop: int) -> tuple[HeldOut, Array]:
        fit, codes, lost, counts = _fits(solution, data, start, stop)
        weight = stats.counts[codes]
        divisor = _size_without(weight, stats.rows[codes], lost, 1, solution).divisor
        stretch, change = (weight / (weight - lost))[fit], (divisor / divisors[codes])[fit]
        distances = solution.distances.scores(data.matrix, start, stop)
        distances[:, ~present] = 0
        own = np.arange(stop - start), codes[fit]
        remainder = 1 - stretch * (lost / divisors[codes])[fit] * distances[own]
        distances[own] *= stretch**2 * change / remainder
        if settings.log_dets:
            shrinking = np.log(remainder) - solution.rank * np.log(change)
            distances += log_dets - shrinking[:, None] / present.sum()
            distances[own] += shrinking
        sound = (remainder > LEAST_REMAINDER) & (stretch < 1 / LEAST_REMAINDER)
        return recipe.finish(quadratic_scores(distances), counts, fit, None, None), sound

    return score
