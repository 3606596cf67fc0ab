"""Wald's inference for a two-class fit by maximum likelihood."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.special import ndtr, ndtri

from ...kernels.jit import Array
from ...tables import InFull, Printable, Table, labelled

_FEW_EVENTS = 10  # Of the rarer class, for each weight: the usual rule of thumb.


class Inference(NamedTuple):
    """What a summary needs besides the weights."""

    standard_errors: Array  # (d + 1,), intercept first. NaN for what was not estimated.
    class_totals: Array  # (2,), the classes' weights.
    weighs_classes: bool


@dataclass(frozen=True, repr=False, eq=False)
class LogisticSummary(Printable):
    """Arrays have d + 1 entries, intercept first. Those of a collinear column are NaN, as are the
    intercept's if none was fitted. Sample weights count as repeated rows.

    Attributes
    ----------
    names : "intercept", and the columns' names or x0, x1, …
    coefficients, standard_errors, z, p_values : for the log odds of `classes_[1]`; two-sided
    intervals : Wald's, for the coefficients, at the level 1 − alpha. Shape (d + 1, 2).
    odds_ratios : exp(coefficients)
    deviance, null_deviance, aic : the null model has only the intercept, if there is one
    """

    names: list
    alpha: float
    coefficients: Array
    standard_errors: Array
    z: Array
    p_values: Array
    intervals: Array
    odds_ratios: Array
    deviance: float
    null_deviance: float
    aic: float
    notes: tuple[str, ...]

    def tables(self) -> list[Table]:
        ends = [f"{100 * share:g}%" for share in (self.alpha / 2, 1 - self.alpha / 2)]
        header = ["", "coefficient", "standard error", "z", "p", *ends, "odds ratio"]
        columns = map(InFull, self.coefficients), self.standard_errors, self.z, self.p_values
        values = zip(*columns, *self.intervals.T, self.odds_ratios, strict=True)
        fit = (
            f"Deviance {self.deviance:.6g}, null deviance {self.null_deviance:.6g}, "
            f"AIC {self.aic:.6g}."
        )
        rows = labelled(self.names, values)
        return [Table("Logistic regression", header, rows, [fit, *self.notes])]


def summarize(
    estimates: Array, loss: float, inference: Inference, names: Array | None, alpha: float
) -> LogisticSummary:
    """`estimates` has the intercept first, and `loss` is minus the log-likelihood."""
    errors, totals = inference.standard_errors.copy(), inference.class_totals
    is_estimated = ~np.isnan(errors)
    coefficients = np.where(is_estimated, estimates, np.nan)
    z = coefficients / errors
    half_widths = -ndtri(alpha / 2) * errors
    with np.errstate(over="ignore"):
        odds_ratios = np.exp(coefficients)
    null_losses = np.log1p(totals[::-1] / totals) if is_estimated[0] else np.full(2, np.log(2))

    notes = []
    if not is_estimated[1:].all():
        notes.append("A column with NaN is constant, or a combination of earlier ones.")
    if totals.min() < _FEW_EVENTS * is_estimated[1:].sum():
        notes.append(
            f"The rarer class has under {_FEW_EVENTS} rows for each column, so the coefficients "
            "may be too large, and the intervals and p-values are rough."
        )
    columns = [f"x{j}" for j in range(len(errors) - 1)] if names is None else names.tolist()
    return LogisticSummary(
        names=["intercept", *columns],
        alpha=alpha,
        coefficients=coefficients,
        standard_errors=errors,
        z=z,
        p_values=2 * ndtr(-np.abs(z)),
        intervals=np.c_[coefficients - half_widths, coefficients + half_widths],
        odds_ratios=odds_ratios,
        deviance=2 * loss,
        null_deviance=float(2 * totals @ null_losses),
        aic=float(2 * loss + 2 * is_estimated.sum()),
        notes=tuple(notes),
    )
