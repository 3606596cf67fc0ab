"""Recognising the models that have a shortcut."""

from typing import Any, NamedTuple

import numpy as np
from sklearn.base import clone
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import StandardScaler

from ..discriminant.base import BayesDiscriminant
from ..discriminant.fisher import FisherDiscriminant
from ..discriminant.lda import LDA
from ..discriminant.mahalanobis import MahalanobisClassifier
from ..discriminant.qda import QDA
from ..discriminant.regression import RegressionClassifier
from ..discriminant.settings import Settings, cost_scores, prior_offsets
from ..discriminant.two_class import TwoClassDiscriminant
from ..kernels.jit import Array
from ..linear.svm.estimator import LinearSVM
from ..rules import probabilities
from ..selection.best_subset import BestSubsetSelector
from ..selection.stepwise import StepwiseSelector
from .task import HeldOut

# Types are matched exactly, since a subclass may fit differently.
_DISCRIMINANTS = (LDA, QDA, MahalanobisClassifier, FisherDiscriminant, RegressionClassifier)
_SELECTORS = (StepwiseSelector, BestSubsetSelector)


class Recipe(NamedTuple):
    """A model that is a function of `ClassStats`, perhaps after a selector that is one too."""

    model: Any
    settings: Settings
    selector: Any = None
    with_chances: bool = False

    @property
    def per_class(self) -> bool:
        return bool(self.model._form == "per_class")

    @property
    def is_plain(self) -> bool:
        """Whether its scores follow from the likelihoods, which the kernels compute."""
        is_absolute = type(self.model) is FisherDiscriminant and not isinstance(
            self.model.threshold, str
        )
        return self.selector is None and not self.settings.reduced and not is_absolute

    def finish(
        self,
        scores: Array,
        counts: Array,
        fit: Array,
        separation: Any,
        dof: Any,
        temperature: Any = 1.0,
    ) -> HeldOut:
        """From log-likelihoods (..., rows, width). Row i's model had counts[..., fit[i], :]."""
        priors, costs = self.settings.priors_for(counts), self.settings.costs
        before, after = self.settings.split_temperature(temperature)
        if isinstance(self.model, TwoClassDiscriminant):
            by_row = counts.take(fit, axis=-2), priors.take(fit, axis=-2)
            gain, offset = self.model._from_log_ratio(*by_row, separation, dof, before)
            return HeldOut.of((gain * scores[..., 0] + offset)[..., None])
        scores = _times(scores, before) + prior_offsets(priors).take(fit, axis=-2)
        posterior = _times(scores, after)
        if costs is not None:
            chances = probabilities(posterior.reshape(-1, scores.shape[-1]))
            answerable = (counts > 0).take(fit, axis=-2)
            scores = cost_scores(chances.reshape(*scores.shape[:-1], -1), costs, answerable)
        return HeldOut.of(np.ascontiguousarray(scores), posterior if self.with_chances else None)

    @property
    def needs_temperature(self) -> bool:
        settings = self.settings
        uses = self.with_chances or settings.priors is not None or settings.costs is not None
        return settings.tempered and uses


def _times(scores: Array, factor: Any) -> Array:
    return scores if np.ndim(factor) == 0 else scores * factor[..., None]


def _steps(model: Any) -> list:
    steps = [step for _, step in model.steps] if type(model) is Pipeline else [model]
    return [step for step in steps if step is not None and not isinstance(step, str)]


def read_recipe(model: Any, classes: Array, with_chances: bool = False) -> Recipe | None:
    *before, last = _steps(model)
    if type(last) not in _DISCRIMINANTS:
        return None
    if isinstance(last, TwoClassDiscriminant) and last._threshold() == "min_error":
        return None  # It needs the rows themselves.
    recipe = Recipe(
        last, last._settings(classes), None, with_chances and isinstance(last, BayesDiscriminant)
    )
    if recipe.is_plain or recipe.settings.reduced:  # No score depends on units or offsets.
        before = [step for step in before if type(step) is not StandardScaler]
    if len(before) == 1 and type(before[0]) in _SELECTORS:
        return recipe._replace(selector=before[0])
    return None if before else recipe


def read_svm(model: Any) -> LinearSVM | None:
    """The one SVM that `model` amounts to."""
    *before, last = _steps(model)
    if type(last) is not LinearSVM or last.max_iter is not None:
        return None
    if not before:
        return last
    scaler = before[0]
    if len(before) > 1 or type(scaler) is not StandardScaler or not scaler.with_std:
        return None
    if scaler.with_mean and not last.fit_intercept:  # The SVM would scale but not centre.
        return None
    return clone(last).set_params(standardize=True)
