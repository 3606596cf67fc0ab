"""predictions.csv."""

import csv
import io
import re
from typing import Any

_NUMBER = re.compile(r"[-+]?\d+([.,]\d+)?")


def _as_text(value: Any) -> str:
    """A spreadsheet runs a cell that starts like a formula, unless an apostrophe comes first."""
    text = str(value)
    return "'" + text if text[:1] in tuple("=+-@\t\r") and not _NUMBER.fullmatch(text) else text


def predictions_csv(study: Any, kept: dict[str, list]) -> bytes:
    """One row a new case: the `kept` columns, each model's answer, and the two marks."""
    marks = {"models disagree": study.disagree, "resembles no class": study.atypical}
    ours = {name: study.predictions.get(name, ()) for name in study.models}
    ours |= {name: ["yes" if mark else "no" for mark in values] for name, values in marks.items()}
    text = io.StringIO()
    writer = csv.writer(text)
    writer.writerow(
        map(_as_text, [*kept, *(f"{name} (fastfisher)" if name in kept else name for name in ours)])
    )
    writer.writerows(map(_as_text, row) for row in zip(*kept.values(), *ours.values(), strict=True))
    # Excel reads a file as UTF-8 only if it starts with a byte-order mark.
    return text.getvalue().encode("ascii" if text.getvalue().isascii() else "utf-8-sig")
