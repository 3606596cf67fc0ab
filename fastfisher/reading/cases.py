"""A table's rows as cases: features, a label, and the ignored cells that travel with them."""

from collections import Counter
from dataclasses import dataclass, field
from itertools import islice
from operator import itemgetter
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ..kernels.jit import Array
from .cells import Options
from .layout import Layout, find_table
from .numbers import NumberReader, looks_numeric

_BATCH_CELLS = 200_000


class Roles(NamedTuple):
    """Every column's name, and the numbers of the label, the features and the ignored ones."""

    names: list[str]
    label: int | None
    features: list[int]
    ignored: list[int]
    has_header: bool


@dataclass
class Cases:
    roles: Roles
    X: Array
    labels: Array  # Text. Empty where a row has none.
    lines: Array
    kept: dict[str, list[str]]  # The ignored columns, by name.
    notes: list[str] = field(default_factory=list)


def read_cases(path: Path, label: str | None, ignore: list[str], options: Options) -> Cases:
    given = [name for name in [label, *ignore] if name and not looks_numeric(name)]
    layout = find_table(path, options, given)
    names = _names(layout)
    ignored = {_column(name, names) for name in ignore}
    if label is not None:
        at = _column(label, names)
    else:
        free = [j for j in range(len(names)) if j not in ignored]
        texts = [j for j in free if not layout.is_numeric[j] and (layout.header or names)[j]]
        at = texts[0] if len(texts) == 1 else max(free, default=0)
    if at in ignored:
        raise ValueError(f"The column {names[at]!r} cannot be both the label and ignored.")
    if layout.header and not layout.header[0] and at != 0:
        ignored.add(0)  # An unnamed first column holds row names.
    features = [j for j in range(len(names)) if j != at and j not in ignored]
    if not features:
        raise ValueError("No column is left as a feature. If one should be, check --sep.")
    if options.header is None:
        _check_first_row(layout, at)
    return _read(layout, Roles(names, at, features, sorted(ignored), bool(layout.header)), options)


def read_like(path: Path, known: Roles, options: Options) -> Cases:
    """Cases with the same features: matched by name if both tables have names, else by place."""
    wanted = [known.names[j] for j in known.features]
    layout = find_table(path, options, wanted if known.has_header else ())
    names = _names(layout)
    if known.has_header and layout.header:
        if missing := [name for name in wanted if name not in names]:
            raise ValueError(f"It has no column {missing[0]!r}, which is one of the features.")
        features = list(map(names.index, wanted))
        label = known.names[known.label] if known.label is not None else None
        ignored = [j for j, name in enumerate(names) if j not in features and name != label]
        return _read(layout, Roles(names, None, features, ignored, True), options)
    everything = list(range(len(known.names)))
    for columns in (everything, [j for j in everything if j != known.label], known.features):
        if len(columns) == len(names):
            features = list(map(columns.index, known.features))
            ignored = [k for k, j in enumerate(columns) if j in known.ignored]
            return _read(
                layout,
                Roles([known.names[j] for j in columns], None, features, ignored, False),
                options,
            )
    raise ValueError(
        f"It has {len(names)} columns. It needs the labelled table's {len(everything)}, with or "
        f"without the label, or only its {len(wanted)} features."
    )


def _names(layout: Layout) -> list[str]:
    header = layout.header or [""] * len(layout.is_numeric)
    names = [" ".join(name.split()) or f"column {j}" for j, name in enumerate(header)]
    counts = Counter(names)
    return [name if counts[name] == 1 else f"{name} (column {j})" for j, name in enumerate(names)]


def _column(given: str, names: list[str]) -> int:
    if (name := " ".join(given.split())) in names:
        return names.index(name)
    alike = [j for j, other in enumerate(names) if other.casefold() == name.casefold()]
    if len(alike) == 1:
        return alike[0]
    if name.removeprefix("-").isdecimal() and -len(names) <= int(name) < len(names):
        return int(name) % len(names)
    listed = ", ".join(map(repr, names[:12]))
    if len(names) > 12:
        listed += ", …"
    raise ValueError(
        f"There is no column {given!r}. Give a number from 0 to {len(names) - 1}, "
        f"or one of {listed}."
    )


def _check_first_row(layout: Layout, label: int) -> None:
    """A header of numbers, such as wavelengths, looks like data; and a spoilt row like a header."""
    line, first = layout.head[0]
    others = {cells[label] for _, cells in layout.head[1:]}
    if layout.header is not None:
        repeated = any(cells == layout.header for _, cells in layout.head)
        doubtful = layout.header[label] in others - {""} and not repeated
        which = f"The row above line {line}"
    else:
        counts_up = len(first) > 2 and first in (
            [str(j + k) for j in range(len(first))] for k in (0, 1)
        )
        lone = first[label] not in others | {""} and 2 * len(others) < len(layout.head)
        doubtful = counts_up or lone
        which = f"Line {line}"
    if doubtful:
        raise ValueError(
            f"{which} could be a header or data. Say which with --header or --no-header."
        )


def _read(layout: Layout, roles: Roles, options: Options) -> Cases:
    d = len(roles.features)
    numbers = NumberReader(options.decimal, layout.point_is_usual, d)
    pick = itemgetter(*roles.features) if d > 1 else lambda cells: (cells[roles.features[0]],)
    blocks = []
    labels = []
    lines = list[int]()
    kept: dict[str, list[str]] = {roles.names[j]: [] for j in roles.ignored}
    while batch := list(islice(layout.rows, max(1, _BATCH_CELLS // d))):
        done = len(lines)
        cells = list[str]()
        for line, row in batch:
            lines.append(line)
            cells += pick(row)

        def where(k: int, done: int = done) -> str:
            j = roles.features[k % d]
            name = f" ({roles.names[j]!r})" if roles.has_header else ""
            return f"Line {lines[done + k // d]}, column {j}{name}"

        blocks.append(numbers.read(cells, where).reshape(-1, d))
        labels += ["" if roles.label is None else row[roles.label].strip() for _, row in batch]
        for j in roles.ignored:
            kept[roles.names[j]] += [row[j].strip() for _, row in batch]
    if not blocks:
        raise ValueError("It has no rows of numbers.")
    return Cases(
        roles,
        np.concatenate(blocks),
        np.array(labels, dtype=object),
        np.array(lines),
        kept,
        layout.notes,
    )
