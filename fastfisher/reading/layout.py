"""Finding the table among a file's rows: past titles, rules and empty rows, to its header."""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from itertools import chain, islice
from pathlib import Path

from .cells import Options, Row, is_workbook, read_sheets, read_text
from .numbers import looks_numeric

_RULE = re.compile(r"[\s\x1a]*|[-*=_#~+:.|\s]*[-*=_#~]{3}[-*=_#~+:.|\s]*|```\w*")
_TOTAL = re.compile(r"(grand )?(totals?|sum|mean|average):?", re.IGNORECASE)
_HEAD = 500  # Rows from which the layout is judged.


@dataclass
class Layout:
    """`rows` start at the first row of data, and are padded to the table's width."""

    header: list[str] | None
    head: list[Row]  # The first rows again, stripped.
    is_numeric: list[bool]  # By column: whether most of its cells are numbers.
    rows: Iterator[Row]
    point_is_usual: bool
    notes: list[str]  # What was passed over. It is complete once `rows` has been read.


def find_table(path: Path, options: Options, names: Iterable[str] = ()) -> Layout:
    """`names` are expected in the header, which is how one made of numbers is recognised."""
    if not is_workbook(path):
        separator, rows = read_text(path, options)
        return _lay_out(rows, options, set(names), separator)
    sheets = read_sheets(path, options)
    if options.sheet is not None:
        by_number = {str(k): name for k, name in enumerate(sheets)}
        name = options.sheet if options.sheet in sheets else by_number.get(options.sheet)
        if name is None:
            raise ValueError(f"There is no sheet {options.sheet!r}. It has {list(sheets)}.")
        sheets = {name: sheets[name]}
    filled = [name for name, rows in sheets.items() if sum(map(_has_numbers, rows[:_HEAD])) > 2]
    if len(filled) > 1:
        raise ValueError(f"The sheets {filled} all hold numbers. Choose one with --sheet.")
    name = filled[0] if filled else next(iter(sheets))
    layout = _lay_out(iter(sheets[name]), options, set(names), ",")
    layout.notes.insert(0, f"Read the sheet {name!r}.")
    return layout


def _has_numbers(row: Row) -> bool:
    return sum(map(bool, row[1])) > 1 and any(map(looks_numeric, row[1]))


def _is_filler(cells: list[str]) -> bool:
    return not (cells and cells[0][:1].isalnum()) and all(map(_RULE.fullmatch, cells))


def _lay_out(source: Iterator[Row], options: Options, names: set[str], separator: str) -> Layout:
    rows = (row for row in source if not _is_filler(row[1]))
    head = [(line, [cell.strip() for cell in cells]) for line, cells in islice(rows, _HEAD)]
    body = [cells for _, cells in head[len(head) // 3 :]]
    filled = Counter(j for cells in body for j, cell in enumerate(cells) if cell)
    numbers = Counter(j for cells in body for j, cell in enumerate(cells) if looks_numeric(cell))
    numeric = [j for j, count in numbers.items() if 2 * count > len(body)]
    usual = [j for j, count in filled.items() if 2 * count > len(body)]

    def share(cells: list[str], columns: list[int], test: Callable = bool) -> float:
        return sum(test(cells[j]) for j in columns if j < len(cells)) / len(columns)

    if not numeric:
        raise ValueError(
            "It holds no table of numbers. If it should, name its separator with --sep."
        )
    start = next(
        (
            k
            for k, (_, c) in enumerate(head)
            if share(c, numeric, looks_numeric) > 0.5 < share(c, usual)
        ),
        0,
    )
    above = [k for k in range(start) if share(head[k][1], usual) > 0.5]
    while len(above) > 1 and share(head[above[-1]][1], numeric, looks_numeric):
        start = above.pop()  # A spoilt row of data, under the real header.
    named = [k for k in [*above, start] if names and names <= set(head[k][1])]
    if options.header is False:
        at = None
    elif named or above:
        at = named[0] if named else above[-1]
        if (
            not named
            and at - 1 in above
            and separator != " "
            and head[at - 1][0] + 1 == head[at][0]
        ):
            raise ValueError(
                f"Lines {head[at - 1][0]} and {head[at][0]} both look like a header. Pass over "
                "titles with --skip, and remove a row of units."
            )
    else:
        at = start if options.header else None

    top = at if at is not None else above[0] if above else start
    notes = [f"Passed over line {line}, above the table." for line, _ in head[:top]]
    header = None if at is None else head[at][1]
    head = head[top + (at is not None) :]
    if not head:
        raise ValueError("It has a header but no rows.")
    titled = [j for j, name in enumerate(header or []) if name]
    left = min([*filled, *titled])
    right = 1 + max([*usual, *titled])
    if header is None:  # A last column that is often blank, such as the label.
        right = 1 + max(j for j, count in filled.items() if count > 1 or j in usual)
    elif len(header) == right - 1 and left == 0 and all(header):
        header = ["", *header]  # As R writes it, with no name over the row names.
    if header is not None:
        header = (header + [""] * right)[left:right]
    width = Counter(map(len, body)).most_common(1)[0][0]
    is_numeric = [2 * numbers[j] > filled[j] for j in range(left, right)]
    first = [(line, (cells + [""] * right)[left:right]) for line, cells in head]
    leading = {name for name, count in Counter(cells[0] for _, cells in first).items() if count > 1}
    cut = _Cutter(left, right, min(width, right), header, notes, leading)
    return Layout(header, first, is_numeric, cut.rows(chain(head, rows)), separator == ",", notes)


@dataclass
class _Cutter:
    """Cuts rows to the table's columns, and refuses those that do not fit them."""

    left: int
    right: int
    usual: int
    header: list[str] | None
    notes: list[str]
    leading: set[str]  # Values that recur in the first column, and so may be classes.

    def _is_footer(self, cells: list[str]) -> bool:
        first = cells[min(self.left, len(cells) - 1)].strip()
        if _TOTAL.fullmatch(first):
            return first not in self.leading
        is_prose = (" " in first or first[:1] == "#") and not any(map(looks_numeric, cells))
        return is_prose and 2 * sum(map(bool, cells)) <= self.right - self.left

    def rows(self, source: Iterator[Row]) -> Iterator[Row]:
        footer: list[int] = []  # Notes and totals, which are allowed only at the end.
        for line, cells in source:
            if self._is_footer(cells):
                footer.append(line)
                continue
            if footer:
                raise ValueError(
                    f"Line {footer[0]} is a note or a total in the middle of the table. Remove it."
                )
            if self.left or len(cells) != self.right:
                outside = "".join(cells[: self.left] + cells[self.right :]).strip()
                if outside or len(cells) < self.usual - 1:
                    raise ValueError(
                        f"Line {line} has {len(cells)} cells, where the table has {self.right} "
                        "columns. Correct it, or name the separator with --sep."
                    )
                cells = (cells + [""] * self.right)[self.left : self.right]
            if (
                self.header
                and cells[-1].strip() == self.header[-1]
                and list(map(str.strip, cells)) == self.header
            ):
                self.notes.append(f"Passed over line {line}, a repeat of the header.")
            else:
                yield line, cells
        self.notes += [f"Passed over line {line}, below the table." for line in footer]
