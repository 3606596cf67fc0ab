"""Many small fits of a two-class SVM, in the compiled loop."""

import numpy as np

from ...inputs.parameters import by_class
from ...kernels.resampling.planes import Planes
from ...kernels.svm.finishing import is_small
from ...kernels.svm.folds import Options, svm_loop
from ...resampling.fitter import FitFolds, Fits, FoldFitter, Workload, apply_planes
from ...resampling.held_out import HeldOut
from ...resampling.plan import Plan
from ..budget import new_stop_flag
from ..cautions import NEGLIGIBLE
from .batches import MOST_FEATURES, accepted_gap, solving_time, step_limit
from .settings import Settings

_COMPILING = 2e7  # A handicap in nanoseconds, so that a few fits do not wait for the compiler.


class Batched(FoldFitter):
    """A C of None is the automatic one."""

    def __init__(self, settings: Settings, C: float | None) -> None:
        self.settings, self.C = settings, C

    def workload(self, plan: Plan) -> Workload | None:
        folds, d = plan.folds, plan.views.width
        if len(plan.classes) != 2 or self.settings.solver == "cd":
            return None
        if self.C == np.inf or d > MOST_FEATURES:
            return None
        if not is_small(folds.n, d + 1):
            return None
        nanoseconds = solving_time(folds.n_train, d)
        return Workload(nanoseconds, batched=True, threaded=True, overhead=_COMPILING)

    def start(self, plan: Plan) -> FitFolds:
        options = self._options(plan)
        n_views, d = len(plan.views), plan.views.width

        def fit_folds(start: int, stop: int) -> Fits:
            folds = plan.folds.part(start, stop)
            by_fit = n_views, 1, len(folds)
            planes = Planes(
                coef=np.zeros((*by_fit, 1, d)),
                centre=np.zeros((n_views, len(folds), d)),
                gain=np.ones(by_fit),
                offset=np.zeros((*by_fit, 1)),
            )
            failed = svm_loop(
                plan.views.packed, plan.labels, plan.weights, folds.packed(), options, planes
            )
            scores = apply_planes(plan, folds, planes, failed)
            return Fits(HeldOut.of(scores, plan.outputs), failed)

        return fit_folds

    def _options(self, plan: Plan) -> Options:
        settings = self.settings
        if isinstance(settings.class_weight, str):
            class_weights = np.empty(0)
        else:
            given = {} if settings.class_weight is None else settings.class_weight
            class_weights = by_class("class_weight", given, plan.classes, default=1.0)
        return Options(
            C=np.nan if self.C is None else float(self.C),
            squared=settings.squared,
            fit_intercept=settings.fit_intercept,
            standardize=settings.standardize,
            class_weights=class_weights,
            max_steps=step_limit(settings, 1.0),
            accepted_gap=accepted_gap(settings),
            negligible=NEGLIGIBLE,
            stop=new_stop_flag(),
        )
