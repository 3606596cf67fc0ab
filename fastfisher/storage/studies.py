"""The stored form of a study: its parts, each as its class's name and its fields."""

from dataclasses import fields
from typing import Any

import numpy as np

from ..discriminant.canonical import LDASummary
from ..discriminant.significance import BoxM, FTest, Manova
from ..evaluation.compare import Comparison
from ..evaluation.evaluate import Evaluation
from ..inputs.matrix import Matrix
from ..studies.calibration import Calibration, Cutoff
from ..studies.classical import Classical
from ..studies.encoding import Encoding, Filler
from ..studies.few_features import FewFeatures, Selection
from ..studies.findings import NewCases, Study, Verdict
from ..studies.resemblance import Resemblance
from ..studies.rows import Provenance
from ..studies.schema import Schema

RECORDS = {
    kind.__name__: kind
    for kind in (
        *(Study, Provenance, Schema, Encoding, Filler, Verdict, Calibration, Cutoff, Resemblance),
        *(Classical, Selection, FewFeatures, NewCases),
        *(Comparison, Evaluation, Manova, FTest, BoxM, LDASummary),
    )
}
_BY_TRAINING_ROW = {
    Study: {"cases", "case_names", "row_names", "new_labels", "notes"},
    Evaluation: {"predictions", "decision_values", "probabilities"},
}


def record_state(record: Any) -> dict[str, Any]:
    left_out = _BY_TRAINING_ROW.get(type(record), set())
    return {f.name: getattr(record, f.name) for f in fields(record) if f.name not in left_out}


def restore_record(name: str, state: dict[str, Any]) -> Any:
    record = RECORDS[name](**state)
    if isinstance(record, Study):
        _try_out(record)
    return record


def _try_out(study: Study) -> None:
    """So that parts which do not fit each other fail now, as a damaged file."""
    study.classify_features(Matrix(np.zeros((1, len(study.encoding.schema.used)))))
    study.conclusions()
