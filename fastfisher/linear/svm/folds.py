"""The SVM's fold fitters. No fit keeps a trace of one that saw its test rows."""

from collections.abc import Iterator

import numpy as np
from sklearn.preprocessing import StandardScaler

from ...inputs.training import TrainingData, require_two_classes
from ...kernels.jit import Array
from ...resampling.fitter import (
    FitFolds,
    Fits,
    FoldFitter,
    RulePredictor,
    Workload,
    apply_predictors,
)
from ...resampling.plan import Plan
from .batched_folds import Batched
from .cautions import Cautions, find_cautions, warn
from .fit import Fit, Start, fit_svm
from .leave_one_out import dispensable_rows, exact_settings, fit_on_all_rows
from .settings import Settings
from .training import Training


def svm_fitters(settings: Settings, C: float | None, steps: list) -> list[FoldFitter]:
    """They stand in for one scaler, if the SVM's own scaling does the same."""
    if steps:
        [scaler, *others] = steps
        if others or type(scaler) is not StandardScaler or not scaler.with_std:
            return []
        if scaler.with_mean and not settings.fit_intercept:  # The SVM would scale but not centre.
            return []
        settings = settings._replace(standardize=True)
    return [ColdStarts(settings, [C]), LeaveOneOut(settings, [C]), Batched(settings, C)]


class ColdStarts(FoldFitter):
    """Each fold starts cold, and then goes up through the candidates for C, each from the last.

    A C of None is the automatic one. A search is `quiet`, since most of its fits are thrown away.
    """

    def __init__(self, settings: Settings, Cs: list, quiet: bool = False) -> None:
        self.settings, self.Cs, self.n_candidates, self.quiet = settings, Cs, len(Cs), quiet
        self.cautions: Cautions = {}

    def workload(self, plan: Plan) -> Workload | None:
        n, d = plan.folds.n_train, plan.views.width
        # Side by side if the kernels outweigh Python's own share, and yet end soon.
        return Workload(len(self.Cs) * (2e5 + 10 * n * d), threaded=1000 < n < 4e6 / d)

    def start(self, plan: Plan) -> FitFolds:
        data = plan.training_data()

        def along_path(f: int) -> Iterator[RulePredictor]:
            training = _training(data, plan.folds.train(f), self.settings)
            start, rules = None, {}
            for C in sorted(set(self.Cs)):
                fit = self._fit(training, C, start)
                rules[C] = fit.rule
                start = Start(fit, None) if self.settings.max_iter is None else None
            return (RulePredictor(rules[C]) for C in self.Cs)

        return lambda start, stop: apply_predictors(
            plan, start, map(along_path, range(start, stop))
        )

    def _fit(self, training: Training, C: float | None, start: Start | None) -> Fit:
        fit = fit_svm(training, C, start)
        if not self.quiet:
            self.cautions.update(find_cautions(training, fit, self.settings.tol))
        return fit

    def finish(self) -> None:
        warn(self.cautions.values(), stacklevel=5)
        self.cautions.clear()


class LeaveOneOut(ColdStarts):
    """Helped by the fit on all rows, wherever that is proven to change no answer."""

    def _exact_settings(self, plan: Plan) -> Settings | None:
        if not plan.folds.leaves_one_out or self.settings.max_iter is not None:
            return None
        return exact_settings(self.settings, plan.folds.n, plan.views.width)

    def workload(self, plan: Plan) -> Workload | None:
        if self._exact_settings(plan) is None:
            return None
        return Workload(1e5 + plan.folds.n * plan.views.width, least_folds=64)

    def start(self, plan: Plan) -> FitFolds:
        data, folds, [C] = plan.training_data(), plan.folds, self.Cs
        settings = self._exact_settings(plan) or self.settings
        all_rows = Training(data, settings)
        whole = fit_on_all_rows(all_rows, C)
        if whole is None:
            is_needed = np.ones(len(folds), bool)
        else:
            is_needed = ~dispensable_rows(all_rows, whole, C)[folds.tests]

        def refit(f: int) -> list[RulePredictor]:
            train = folds.train(f)
            start = None if whole is None else Start(whole, train, saw_test_rows=True)
            return [RulePredictor(self._fit(_training(data, train, settings), C, start).rule)]

        def fit_folds(start: int, stop: int) -> Fits:
            needed = np.flatnonzero(is_needed[start:stop])
            if whole is None or len(needed) == stop - start:
                return apply_predictors(plan, start, map(refit, range(start, stop)))
            results = (
                RulePredictor(whole.rule)
                .predict(plan, folds.tests[start:stop])
                .with_axes(plan.n_tested)
            )
            for place in needed.tolist():
                again = apply_predictors(plan, start + place, [refit(start + place)])
                results.put(0, np.array([place]), again.held_out)
            return Fits(results)

        return fit_folds


def _training(data: TrainingData, train: Array, settings: Settings) -> Training:
    fold = data.take(train)
    if fold.codes.min() == fold.codes.max():  # A model fitted on these rows alone would refuse.
        require_two_classes(fold.classes, fold.class_weights())
    return Training(fold, settings)
