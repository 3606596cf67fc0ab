"""`study`: compare the classifiers, test the classes, select features and classify new rows."""

import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from ..discriminant.fisher import FisherDiscriminant
from ..discriminant.lda import LDA
from ..discriminant.mahalanobis import MahalanobisClassifier
from ..discriminant.qda import QDA
from ..discriminant.regression import RegressionClassifier
from ..discriminant.significance import Manova, manova
from ..evaluation.arguments import read_positive
from ..evaluation.compare import Comparison, score_model
from ..files import write_atomically
from ..inputs.arrays import refuse_lazy
from ..inputs.columns import check_columns
from ..inputs.matrix import read_matrix
from ..inputs.training import TrainingData, read_training_data
from ..kernels.jit import Array
from ..linear.svm.estimator import LinearSVM
from ..linear.svm.separability import NotSeparableError
from ..resampling.dataset import Dataset
from ..resampling.folds import Folds
from ..resampling.metrics import ACCURACY
from ..resampling.pipelines import fitters_for
from ..resampling.plan import Plan
from ..resampling.splitting import read_folds
from ..statistics.gather import gather
from ..tables import Printable, Table
from .few_features import Selection, select_features
from .report import render_report

ATYPICAL = 0.001  # A row resembles no class if its typicality is below this for all.
_MOST_CLASSES_FOR_SVM = 100  # It fits one problem a class.


@dataclass(repr=False)
class Study(Printable):
    """What `study` found. It prints as a report.

    Attributes
    ----------
    comparison : the `compare` result of the models that apply
    models, training_errors, predictions : dicts by model name
        The models fitted on all rows, their errors there, and their answers for `X_new`.
    disagree, atypical : boolean, one a new row
        Whether the models' answers differ, and whether the row resembles no class.
    significance, selection : the `manova` result and the few features that suffice, or None
    skipped : dict from the name of what does not apply to the reason
    """

    data: TrainingData
    folds: str
    comparison: Comparison
    models: dict[str, Any]
    training_errors: dict[str, int]
    significance: Manova | None
    selection: Selection | None
    skipped: dict[str, str]
    predictions: dict[str, Array] = field(default_factory=dict)
    disagree: Array = field(default_factory=lambda: np.zeros(0, bool))
    atypical: Array = field(default_factory=lambda: np.zeros(0, bool))
    row_names: tuple[str, Sequence] | None = None  # A heading, and what to call each new row.

    def conclusions(self) -> list[str]:
        """The findings, in plain sentences."""
        n, best = self.data.matrix.n, self.comparison.best
        result = self.comparison.evaluations[best]
        tests = result.confusion.sum()
        commonest = 1 - self.data.class_weights().max() / n
        lines = [
            f"{best} is the best classifier: it gets {result.errors:,} of {tests:,} "
            f"cases wrong ({result.error_rate:.1%}) when tested on cases that it has not seen. "
            f"Always answering the commonest class would get {commonest:.1%} wrong."
        ]
        if close := [k for k, p in self.comparison.p_values.items() if k != best and p >= 0.05]:
            lines.append(f"Not clearly worse: {', '.join(close)}.")
        if self.significance is not None:
            p = self.significance.wilks.p_value
            verdict = "differ" if p < 0.05 else "do not clearly differ"
            lines.append(f"The classes {verdict} ({'p < 0.001' if p < 0.001 else f'p = {p:.2g}'}).")
        if (few := self.selection) is not None:
            lines.append(
                f"With {few.size} of the {self.data.matrix.d:,} features, LDA gets "
                f"{few.errors[few.size] / n:.1%} wrong: {', '.join(few.names)}."
            )
        if self.predictions:
            labels, counts = np.unique(self.predictions[best], return_counts=True)
            tally = ", ".join(
                f"{count:,} as {label}" for label, count in zip(labels[:12], counts, strict=False)
            )
            if len(labels) > 12:
                tally += ", …"
            lines.append(
                f"Of {counts.sum():,} new cases, {best} classifies {tally}. "
                f"The models disagree on {self.disagree.sum():,}. Cases that resemble no class: "
                f"{self.atypical.sum():,}."
            )
        return lines

    def sections(self) -> list[Table]:
        """The tables that follow the conclusion."""
        [ranking], by_name = self.comparison.tables(), self.training_errors
        tables = [
            Table(
                f"Errors under {self.folds}",
                [*ranking.header, "training errors"],
                [[*row, by_name[row[0]]] for row in ranking.rows],
                ranking.note,
            )
        ]
        if self.skipped:
            tables.append(
                Table("Not applicable", ["what", "why"], list(map(list, self.skipped.items())))
            )
        for part in (self.significance, self.selection):
            tables += [] if part is None else part.tables()
        return [*tables, self._new_cases()] if self.predictions else tables

    def _new_cases(self) -> Table:
        heading, names = self.row_names or ("row", range(len(self.disagree)))
        rows = []
        for i in range(min(len(names), 100)):
            flags = {"models disagree": self.disagree[i], "resembles no class": self.atypical[i]}
            marks = [mark for mark, is_set in flags.items() if is_set]
            rows.append(
                [str(names[i]), *(str(p[i]) for p in self.predictions.values()), "; ".join(marks)]
            )
        note = (
            f"The first {len(rows)} of {len(names):,} are shown." if len(names) > len(rows) else ""
        )
        return Table("New cases", [heading, *self.predictions, "note"], rows, note, len(rows))

    def tables(self) -> list[Table]:
        return [Table("Conclusion", note=self.conclusions()), *self.sections()]

    def to_html(self, path: str | os.PathLike) -> None:
        """Write one self-contained page, with the conclusion, the tables and the plots."""
        page = render_report(self).encode()
        write_atomically({Path(path): lambda file: file.write(page)})


def _candidates(n_classes: int) -> dict[str, Any]:
    for_two = {"Regression": RegressionClassifier(), "Fisher": FisherDiscriminant("min_error")}
    return {
        "Mahalanobis": MahalanobisClassifier(),
        **(for_two if n_classes == 2 else {}),
        "LDA": LDA(),
        "QDA": QDA(),
        "SVM": LinearSVM(standardize=True),
        "Hard-margin SVM": LinearSVM(C=np.inf),
    }


def _choose_folds(cv: Any, dataset: Dataset) -> tuple[Folds, str]:
    (n, d), size = dataset.X.shape, len(dataset.classes)
    if cv is None:  # Leaving one out costs the SVM n fits for each class.
        cv = "loo" if n * size <= 1500 and d <= 60 else min(n, 10 if n * d * size <= 2e6 else 5)
    folds = read_folds(cv, dataset._replace(X=dataset.X.whole()))
    return (
        folds,
        f"{'leave-one-out' if folds.leaves_one_out else f'{len(folds)}-fold'} cross-validation",
    )


def study(X: Any, y: Any, X_new: Any = None, cv: Any = None) -> Study:
    """Compare the classifiers that apply, test whether the classes differ, find the few features
    that suffice, and classify `X_new` with every model.

    `cv` is as in `evaluate`. None picks folds that suit the table's size.
    """
    data = read_training_data(X, y)
    stats, matrix, labels = gather(data), data.matrix, data.classes[data.codes]
    typical = LDA().fit_stats(stats)  # What fails here is the table's fault, not one model's.
    refuse_lazy(X_new, "X_new")
    new = None if X_new is None or np.shape(X_new)[:1] == (0,) else read_matrix(X_new)
    if new is not None:
        check_columns(new, matrix.d, matrix.names, "the study")
        atypical = typical.typicality(new).max(axis=1) < ATYPICAL
    dataset = Dataset(matrix, data.classes, data.codes, data.weights)
    folds, scheme = _choose_folds(cv, dataset)
    plan, positive = Plan.of(dataset, folds), read_positive(None, data.classes)
    skipped: dict[str, str] = {}

    def attempt(name: str, work: Callable[[], Any]) -> Any:
        try:
            return work()
        except NotSeparableError:
            skipped[name] = "No hard margin exists: the classes overlap."
        except ValueError as error:
            skipped[name] = str(error).split(" Use ")[0]
        return None

    def assess(model: Any) -> Any:
        if isinstance(model, LinearSVM) and len(data.classes) > _MOST_CLASSES_FOR_SVM:
            raise ValueError(f"It is not tried on more than {_MOST_CLASSES_FOR_SVM} classes.")
        return score_model(
            fitters_for(model.fit(matrix, labels), dataset.classes), plan, ACCURACY, positive
        )

    models, results = _candidates(len(data.classes)), {}
    for name, model in models.items():
        if (result := attempt(name, partial(assess, model))) is not None:
            results[name] = result._replace(score=1 - result.evaluation.error_rate)
    if not results:
        raise ValueError(f"No model can be cross-validated on this table. {skipped['LDA']}")
    models = {name: models[name] for name in results}
    found = Study(
        data,
        scheme,
        Comparison.of(results, "accuracy", plan),
        models,
        {name: int(np.sum(model.predict(matrix) != labels)) for name, model in models.items()},
        attempt("MANOVA", lambda: manova(stats)),
        attempt("Feature selection", lambda: select_features(dataset, stats)),
        skipped,
    )
    if new is not None:
        found.predictions = {name: model.predict(new) for name, model in models.items()}
        by_model = np.array(list(found.predictions.values()))
        found.disagree = (by_model != by_model[0]).any(axis=0)
        found.atypical = atypical
    return found
