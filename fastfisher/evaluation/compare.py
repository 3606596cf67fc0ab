"""`compare`: several models on the same folds."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import bdtr, ndtri

from ..tables import Printable, Table
from .evaluate import Evaluation, summarize
from .folds import Folds
from .metrics import span_scores
from .routes import held_out, set_up
from .task import Task


@dataclass(frozen=True, repr=False)
class Comparison(Printable):
    """Dicts by model name, and `best`: the name with the highest score, the first on a tie.

    Attributes
    ----------
    evaluations, scores
        Each model's `evaluate` result, and its mean score over the folds.
    intervals, p_values
        Where each row is tested once, Wilson's 95% interval for the error rate, and McNemar's
        exact test against the best. Otherwise they are empty.
    """

    evaluations: dict[Any, Evaluation]
    scores: dict[Any, float]
    scoring: str
    best: Any
    intervals: dict[Any, tuple[float, float]]
    p_values: dict[Any, float]

    @classmethod
    def of(
        cls, results: dict[Any, tuple[Evaluation, float]], scoring: str, task: Task
    ) -> "Comparison":
        evaluations = {name: evaluation for name, (evaluation, _) in results.items()}
        scores = {name: score for name, (_, score) in results.items()}
        best = next(name for name, score in scores.items() if score >= max(scores.values()) - 1e-12)
        intervals, p_values = {}, {}
        if evaluations[best].predictions is not None:
            truth = task.classes[task.codes]
            best_right = evaluations[best].predictions == truth
            for name, evaluation in evaluations.items():
                right = evaluation.predictions == truth
                wins, losses = np.sum(right & ~best_right), np.sum(best_right & ~right)
                p_values[name] = min(1.0, 2 * float(bdtr(min(wins, losses), wins + losses, 0.5)))
                intervals[name] = _wilson(evaluation.errors, len(truth))
        return cls(evaluations, scores, scoring, best, intervals, p_values)

    def tables(self) -> list[Table]:
        header, rows = ["model", "errors", "error rate", self.scoring.replace("_", " ")], []
        for name in sorted(self.scores, key=lambda name: (name != self.best, -self.scores[name])):
            evaluation = self.evaluations[name]
            row = [
                str(name),
                evaluation.errors,
                f"{evaluation.error_rate:.1%}",
                f"{self.scores[name]:.4f}",
            ]
            if self.intervals:
                low, high = self.intervals[name]
                p_value = "best" if name == self.best else f"{self.p_values[name]:.2g}"
                row += [f"{low:.1%} to {high:.1%}", p_value]
            rows.append(row)
        if not self.intervals:
            return [Table("Cross-validated errors", header, rows)]
        note = "The interval is the error rate's. p is McNemar's test against the best."
        return [Table("Cross-validated errors", [*header, "95% interval", "p"], rows, note)]


def _wilson(errors: int, n: int) -> tuple[float, float]:
    z = float(ndtri(0.975))
    middle, reach = errors + z * z / 2, z * (errors * (n - errors) / n + z * z / 4) ** 0.5
    return max(0.0, (middle - reach) / (n + z * z)), min(1.0, (middle + reach) / (n + z * z))


def score_model(model: Any, task: Task, folds: Folds, scoring: str) -> tuple[Evaluation, float]:
    result = held_out(model, task, folds, with_chances=True)
    scores = span_scores(scoring, result, task.codes[folds.tests], folds.scored_starts)
    return summarize(result, task, folds), float(scores.mean())


def compare(
    models: Mapping[Any, Any],
    X: Any,
    y: Any,
    cv: Any = 5,
    groups: Any = None,
    scoring: str = "accuracy",
) -> Comparison:
    """Cross-validate `{name: model}` on the same folds. `cv` and `groups` are as in `evaluate`."""
    if not isinstance(models, Mapping):
        raise TypeError(f"models must map names to models, not be a {type(models).__name__}.")
    if not models:
        raise ValueError("models is empty, so there is nothing to compare.")
    task, folds = set_up(models.values(), X, y, cv, groups, scoring)
    results = {name: score_model(model, task, folds, scoring) for name, model in models.items()}
    return Comparison.of(results, scoring, task)
