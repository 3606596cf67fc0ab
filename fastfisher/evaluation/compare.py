"""`compare`: several models on the same folds."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from math import comb
from typing import Any, NamedTuple

from ..resampling.dataset import read_dataset
from ..resampling.fitter import FoldFitter
from ..resampling.metrics import Scoring, mean_by_round, read_scoring, require_score, score
from ..resampling.pipelines import fitters_for, table_for
from ..resampling.plan import Outputs, Plan
from ..resampling.run import held_out
from ..resampling.splitting import read_folds
from ..tables import Printable, Table
from .arguments import read_positive, warn_if_below_chance
from .evaluate import Evaluation, summarize
from .uncertainty import difference_p_value, error_interval


class Scored(NamedTuple):
    evaluation: Evaluation
    score: float


@dataclass(frozen=True, repr=False)
class Comparison(Printable):
    """Dicts by model name, and `best`: the name with the highest score, the first on a tie.

    Attributes
    ----------
    evaluations, scores
        Each model's `evaluate` result, and its score.
    intervals, p_values
        Where each row is tested once, a 95% interval for the error rate, and a test of the errors
        against the best's that allows for its having been picked. Otherwise they are empty.
    by_groups : whether those count groups, and not rows
    """

    evaluations: dict[Any, Evaluation]
    scores: dict[Any, float]
    scoring: str
    best: Any
    intervals: dict[Any, tuple[float, float]]
    p_values: dict[Any, float]
    by_groups: bool = False

    @classmethod
    def of(cls, results: dict[Any, Scored], scoring: str, plan: Plan) -> "Comparison":
        evaluations = {name: result.evaluation for name, result in results.items()}
        scores = {name: result.score for name, result in results.items()}
        best = next(name for name, value in scores.items() if value >= max(scores.values()) - 1e-12)
        intervals, p_values = {}, {}
        if plan.folds.tests_each_row_once:
            truth = plan.classes[plan.labels[0]]
            is_wrong = {name: result.predictions != truth for name, result in evaluations.items()}
            n_pairs = max(comb(len(results), 2), 1)  # Any two might have come first and last.
            for name, own in is_wrong.items():
                intervals[name] = error_interval(own, plan.groups)
                p_values[name] = min(
                    1.0, n_pairs * difference_p_value(own, is_wrong[best], plan.groups)
                )
        return cls(evaluations, scores, scoring, best, intervals, p_values, plan.groups is not None)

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
        test = "a t-test over the groups" if self.by_groups else "McNemar's test"
        note = (
            f"The interval is the error rate's. p is {test} of the errors against the best's, "
            "allowing for its having been picked."
        )
        return [Table("Cross-validated errors", [*header, "95% interval", "p"], rows, note)]


def score_model(
    fitters: Sequence[FoldFitter], plan: Plan, scoring: Scoring, positive: int | None
) -> Scored:
    plan = scoring.prepare(plan._replace(outputs=Outputs.PROBABILITIES))
    results = held_out(fitters, plan)
    mean = mean_by_round(score(scoring, plan, results)[0]).item()
    require_score(mean)
    return Scored(summarize(plan, results, positive), mean)


def compare(
    models: Mapping[Any, Any],
    X: Any,
    y: Any,
    cv: Any = 5,
    groups: Any = None,
    scoring: Any = "accuracy",
    positive: Any = None,
) -> Comparison:
    """Cross-validate `{name: model}` on the same folds.

    `scoring` is "accuracy", "balanced_accuracy", "roc_auc", or any scikit-learn scorer or its name.
    `cv`, `groups` and `positive` are as in `evaluate`.
    """
    if not isinstance(models, Mapping):
        raise TypeError(f"models must map names to models, not be a {type(models).__name__}.")
    if not models:
        raise ValueError("models is empty, so there is nothing to compare.")
    dataset, scoring = read_dataset(X, y, None, groups), read_scoring(scoring)
    fitters = {name: fitters_for(model, dataset.classes) for name, model in models.items()}
    plan, code = Plan.of(dataset, read_folds(cv, dataset)), read_positive(positive, dataset.classes)
    warn_if_below_chance(models.values(), dataset, plan.folds)
    results = {
        name: score_model(
            own, plan._replace(views=table_for(models[name], dataset.X)), scoring, code
        )
        for name, own in fitters.items()
    }
    return Comparison.of(results, scoring.name, plan)
