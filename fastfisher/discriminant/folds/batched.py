"""Many small fits, in the compiled loop."""

from functools import partial

import numpy as np

from ...kernels.discriminant.fold_moments import Options
from ...kernels.discriminant.fold_pooled import PooledFits, is_wide, pooled_loop
from ...kernels.discriminant.fold_quadratic import QuadraticFits, quadratic_loop
from ...kernels.resampling.loop import PackedViews
from ...kernels.resampling.planes import Planes
from ...resampling.fitter import FitFolds, Fits, FoldFitter, Workload, apply_planes
from ...resampling.folds import Folds
from ...resampling.plan import Plan
from ..quadratic import centred_log_dets, quadratic_scores
from .recipe import Recipe

_SLOWEST_FIT = 2e7  # Nanoseconds. A longer one gains nothing here, and would delay Ctrl-C.
_MOST_CELLS = 2**22  # In the copy of one view.
_COMPILING = 1e6  # A handicap in nanoseconds, so that a few fits do not wait for the compiler.
_NO_VIEWS = PackedViews(np.empty(0), np.zeros(1, np.intp), 0)


class Batched(FoldFitter):
    def __init__(self, recipe: Recipe) -> None:
        self.recipe, self.n_candidates = recipe, len(recipe.shrinkages)

    def _subtracts(self, plan: Plan, n_folds: int) -> bool:
        """Whether each fold's sums come from those of all rows, less its test rows'."""
        folds = plan.folds
        is_tall = not is_wide(folds.n_train, plan.views.width)
        return folds.trains is None and n_folds > 2 and is_tall and not self.recipe.per_class

    def workload(self, plan: Plan) -> Workload | None:
        folds, d, n_classes = plan.folds, plan.views.width, len(plan.classes)
        if not self.recipe.follows_likelihoods(n_classes, d) or folds.n * d > _MOST_CELLS:
            return None
        n_test, per_class = len(folds.tests) / len(folds), self.recipe.per_class
        side = folds.n_train if is_wide(folds.n_train, d) and not per_class else d
        n_read = 2 * n_test if self._subtracts(plan, len(folds)) else folds.n_train
        reading = n_read * (5 + d / 4 + d * side / 100)
        solving = 1500 + (n_classes if per_class else 1) * side**2 * (1 + side / 200)
        n_scores = n_classes if per_class or n_classes > 2 else 1
        testing = n_test * n_scores * (3 + d / 6) * (1 + d / 20 if per_class else 1)
        testing *= 1 + plan.n_tested / 4
        nanoseconds = reading + self.n_candidates * (solving + n_scores * d * side / 8 + testing)
        if nanoseconds > _SLOWEST_FIT * self.n_candidates:
            return None
        return Workload(nanoseconds, batched=True, threaded=True, overhead=_COMPILING)

    def start(self, plan: Plan) -> FitFolds:
        fit = partial(self._quadratic if self.recipe.per_class else self._pooled, plan)
        return lambda start, stop: fit(plan.folds.part(start, stop))

    def _options(self, plan: Plan, folds: Folds) -> Options:
        settings = self.recipe.settings
        return Options(
            n_classes=len(plan.classes),
            priors=settings.given_priors,
            shrinkages=self.recipe.shrinkages,
            unbiased=settings.unbiased,
            pooling=settings.pooling,
            log_dets=settings.log_dets,
            tempered=self.recipe.needs_temperature(plan.outputs),
            subtract=self._subtracts(plan, len(folds)),
        )

    def _pooled(self, plan: Plan, folds: Folds) -> Fits:
        recipe, options = self.recipe, self._options(plan, folds)
        n_views, d, n_classes = len(plan.views), plan.views.width, len(plan.classes)
        by_fit, width = (n_views, self.n_candidates, len(folds)), 1 if n_classes == 2 else n_classes
        # Fits that fail leave harmless values, which are replaced when they are repaired.
        fits = PooledFits(
            coef=np.zeros((*by_fit, width, d)),
            centre=np.zeros((n_views, len(folds), d)),
            offset=np.zeros((*by_fit, width)),
            separation=np.ones(by_fit),
            temperature=np.ones(by_fit),
            counts=np.ones((len(folds), n_classes)),
            dof=np.ones(len(folds)),
        )
        failed = pooled_loop(
            plan.views.packed, plan.labels, plan.weights, folds.packed(), options, fits
        )
        before, after = recipe.settings.split_temperature(fits.temperature)
        gain, offset = recipe.gain_and_offset(fits.counts, fits.separation, fits.dof, before)
        gain = gain * np.ones(by_fit)
        planes = Planes(fits.coef, fits.centre, gain, gain[..., None] * fits.offset + offset)
        scores = apply_planes(plan, folds, planes, failed)
        scale = after[:, :, None] if options.tempered and np.ndim(after) else None
        return Fits(
            recipe.held_out(scores, plan.outputs, fits.counts, folds.fold_of_test, scale), failed
        )

    def _quadratic(self, plan: Plan, folds: Folds) -> Fits:
        n_views, n_classes, fit = len(plan.views), len(plan.classes), folds.fold_of_test
        fits = QuadraticFits(
            test_views=_NO_VIEWS if plan.test_views is None else plan.test_views.packed,
            test_starts=folds.starts,
            distances=np.zeros((n_views, 1, plan.n_tested, len(folds.tests), n_classes)),
            log_dets=np.zeros((n_views, len(folds), n_classes)),
            counts=np.ones((len(folds), n_classes)),
        )
        options = self._options(plan, folds)
        failed = quadratic_loop(
            plan.views.packed, plan.labels, plan.weights, folds.packed(), options, fits
        )
        priors = self.recipe.gain_and_offset(fits.counts, None, None, 1.0)[1]
        offset = quadratic_scores(centred_log_dets(fits.log_dets, fits.counts), priors)
        scores = quadratic_scores(fits.distances, offset.take(fit, axis=1)[:, None, None])
        return Fits(self.recipe.held_out(scores, plan.outputs, fits.counts, fit), failed)
