"""What the fold fitters need to know of a discriminant."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from ...kernels.jit import Array
from ...resampling.held_out import HeldOut, softmax
from ...resampling.plan import Outputs
from ...statistics.gather import Form
from ...statistics.stats import ClassStats
from ..decision import Solution
from ..settings import Settings, cost_scores, prior_offsets


class Evidence(NamedTuple):
    """What turns LDA's log-likelihoods into a model's scores. The fields may hold many fits."""

    counts: Array  # (..., K)
    priors: Array  # (..., K)
    separation: Any  # The squared distance between two class means.
    dof: Any
    scale: Any  # What LDA weighs the log-likelihoods by, against the priors.


class Recipe(NamedTuple):
    """A model that is a function of `ClassStats`, with one candidate for each shrinkage."""

    settings: Settings
    form: Form
    shrinkages: Array  # (candidates,)
    solve: Callable[[ClassStats], list[Solution]]
    has_probabilities: bool
    # For a model of two classes, (a, b) such that its score is a·(LDA's log ratio) + b.
    from_log_ratio: Callable[[Evidence], tuple[Any, Any]] | None = None
    depends_on_units: bool = False

    @property
    def per_class(self) -> bool:
        return self.form == "per_class"

    def follows_likelihoods(self, n_classes: int, d: int) -> bool:
        """Whether its scores follow from the log-likelihoods alone, which the kernels compute."""
        n_axes = self.settings.n_axes
        has_axes = n_axes is None or n_axes <= min(n_classes - 1, d)  # Or else a fit refuses.
        return has_axes and not self.settings.reduced and not self.depends_on_units

    def needs_temperature(self, outputs: Outputs) -> bool:
        settings = self.settings
        is_seen = self.has_probabilities and outputs == Outputs.PROBABILITIES
        return settings.tempered and (
            is_seen or settings.priors is not None or settings.costs is not None
        )

    def gain_and_offset(
        self, counts: Array, separation: Any, dof: Any, scale: Any
    ) -> tuple[Any, Array]:
        """Each fit's scores are gain·log-likelihoods + offset. The offset has a last axis."""
        priors = self.settings.priors_for(counts)
        if self.from_log_ratio is None:
            return scale, prior_offsets(priors)
        gain, offset = self.from_log_ratio(Evidence(counts, priors, separation, dof, scale))
        return gain, np.broadcast_to(offset, np.shape(separation))[..., None]

    def held_out(
        self, scores: Array, outputs: Outputs, counts: Array, fit: Array, scale: Array | None = None
    ) -> HeldOut:
        """From scores (..., rows, width). Row i's model had counts[fit[i]], and its probabilities
        are the softmax of scale[..., fit[i]] times the scores."""
        if not self.has_probabilities:
            return HeldOut.of(scores, outputs)
        posterior = scores if scale is None else scores * scale.take(fit, axis=-1)[..., None]
        if self.settings.costs is not None:
            scores = cost_scores(softmax(posterior), self.settings.costs, (counts > 0)[fit])
        return HeldOut.of(scores, outputs, posterior)
