"""What the command does: read the tables, run the study, print it and write its files."""

from argparse import Namespace
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from ..datasets import load_wdbc
from ..extras import from_report_extra
from ..files import write_atomically
from ..inputs.labels import encode_labels
from ..inputs.matrix import Matrix
from ..reading.cases import Cases, Roles, read_cases, read_like
from ..reading.cells import Options
from ..reading.numbers import looks_numeric
from ..studies.report import render_report
from ..studies.study import study
from ..tables import Table
from .predictions import predictions_csv


def run(arguments: Namespace) -> str:
    """Returns the text to print."""
    sources = [path for path in (arguments.table, arguments.predict) if path is not None]
    outputs = (
        [arguments.out / name for name in ("report.html", "predictions.csv")]
        if arguments.out
        else []
    )
    for output in outputs:
        from_report_extra("matplotlib", "--out")
        if output.exists() and any(path.exists() and output.samefile(path) for path in sources):
            raise ValueError(
                f"{output} is an input, and would be overwritten. Choose another --out."
            )

    options = Options(
        *(
            getattr(arguments, name)
            for name in ("sep", "decimal", "encoding", "skip", "sheet", "header")
        )
    )
    if arguments.table is None:
        cases = _bundled()
    else:
        cases = _reading(arguments.table, read_cases, arguments.label, arguments.ignore, options)
    is_new = (cases.labels == "") | (cases.labels == (arguments.unknown or "").strip())
    new = [(cases, np.flatnonzero(is_new))]
    if arguments.predict is not None:
        more = _reading(
            arguments.predict,
            read_like,
            cases.roles,
            replace(options, skip=0, sheet=None, header=None),
        )
        new = [*(new if arguments.table else []), (more, np.arange(len(more.X)))]

    roles, labels = cases.roles, cases.labels[~is_new]
    summary = _describe(cases, labels, sum(len(rows) for _, rows in new))
    names = np.array([roles.names[j] for j in roles.features], dtype=object)
    X = cases.X[~is_new] if is_new.any() else cases.X
    found = study(Matrix(X, names), labels, np.concatenate([part.X[rows] for part, rows in new]))

    kept = {
        name: [part.kept[name][i] if name in part.kept else "" for part, rows in new for i in rows]
        for name in dict.fromkeys(name for part, _ in new for name in part.kept)
    } or {"line": [line for part, rows in new for line in part.lines[rows].tolist()]}
    found.row_names = next(iter(kept.items()))
    notes = [note for part, _ in new[1:] for note in part.notes]
    text = f"{Table('Data', note=summary + notes).text()}\n\n{found}"
    if outputs:
        page, table = render_report(found).encode(), predictions_csv(found, kept)
        arguments.out.mkdir(parents=True, exist_ok=True)
        write_atomically(
            {outputs[0]: lambda file: file.write(page), outputs[1]: lambda file: file.write(table)}
        )
        text += f"\n\nWrote {outputs[0]} and {outputs[1]}."
    return text


def _reading(path: Path, read: Callable[..., Cases], *arguments: Any) -> Cases:
    try:
        return read(path, *arguments)
    except ValueError as error:
        raise ValueError(f"{path}: {error}") from None


def _bundled() -> Cases:
    data = load_wdbc()
    n, d, n_new = *data.X.shape, len(data.X_new)
    roles = Roles([*data.feature_names, "diagnosis"], d, list(range(d)), [], True)
    labels = np.array([*data.y.tolist(), *[""] * n_new], dtype=object)
    kept = {"case": [""] * n + [str(k + 1) for k in range(n_new)]}
    note = "The Wisconsin breast-cancer cases: B is benign, M malignant. New cases count from 1."
    return Cases(roles, np.vstack([data.X, data.X_new]), labels, np.arange(n + n_new), kept, [note])


def _describe(cases: Cases, labels: np.ndarray, n_new: int) -> list[str]:
    """What was taken as the label and the features. Refuses labels that are no classes."""
    roles, label = cases.roles, cases.roles.names[cases.roles.label or 0]
    if len(labels) == 0:
        raise ValueError(f"No row has a label in {label!r}. Name the label's column with --label.")
    classes, codes = encode_labels(labels)
    if len(classes) > max(len(labels) / 2, 2):
        raise ValueError(
            f"{label!r} has {len(classes):,} different values in {len(labels):,} rows, so it does "
            "not hold classes. Name the label's column with --label."
        )

    def listed(items: list[str]) -> str:
        more = f", and {len(items) - 40:,} more" if len(items) > 40 else ""
        return ", ".join(items[:40]) + more

    tally = [f"{name} ({count:,})" for name, count in zip(classes, np.bincount(codes), strict=True)]
    lines = [
        f"Label: {label}, with the classes {listed(tally)}.",
        f"Features ({len(roles.features):,}): {listed([roles.names[j] for j in roles.features])}.",
        *(
            [f"Ignored: {listed([roles.names[j] for j in roles.ignored])}."]
            if roles.ignored
            else []
        ),
        f"{len(labels):,} labelled rows, and {n_new:,} to classify.",
    ]
    spellings: dict[str, str] = {}
    for name in classes:
        key = (
            name.replace(",", ".").rstrip("0").rstrip(".")
            if looks_numeric(name) and not name.isdigit()
            else name.casefold()
        )
        if spellings.setdefault(key, name) != name:
            lines.append(f"Check: {spellings[key]!r} and {name!r} were taken as different classes.")
    return cases.notes[:10] + lines
