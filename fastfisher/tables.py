"""Results as text and as escaped HTML."""

import textwrap
import unicodedata
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from html import escape
from numbers import Integral, Real
from typing import Any

_MOST_ROWS = 60
_MOST_COLUMNS = 14


class InFull(float):
    """A term of an equation. It prints with all its digits, since large terms may cancel."""


class Percent(float):
    """A share, which prints as a percentage."""


def format_cell(value: Any) -> str:
    """A number to five significant digits, or text on one line with no control codes."""
    if isinstance(value, InFull):
        return repr(float(value))
    if isinstance(value, Percent):
        return f"{float(value):.1%}"
    if isinstance(value, Real) and not isinstance(value, Integral):
        return f"{float(value):.5g}"
    text = "" if value is None else str(value)
    return "".join(c if unicodedata.category(c) != "Cc" else " " for c in text)


def _width(text: str) -> int:
    return sum(2 if unicodedata.east_asian_width(c) in "WF" else 1 for c in text)


@dataclass(frozen=True)
class Table:
    """A title, a grid and a note beneath. The result's attributes hold whatever is cut off."""

    title: str
    header: Sequence[Any] = ()
    rows: Sequence[Sequence[Any]] = ()
    note: str | Sequence[str] = ""  # One paragraph, or several.
    most_rows: int = _MOST_ROWS
    most_columns: int = _MOST_COLUMNS

    def _grid(self) -> tuple[list[list[str]], list[bool], list[str]]:
        """The cells as text, header first; which columns hold text; and the note."""
        shown = [row[: self.most_columns] for row in self.rows[: self.most_rows]]
        header = self.header[: self.most_columns]
        is_text = [
            j == 0 or any(isinstance(row[j], str) for row in shown) for j in range(len(header))
        ]
        notes = [self.note] if isinstance(self.note, str) else list(self.note)
        if len(self.rows) > len(shown):
            notes.append(f"The first {len(shown)} of {len(self.rows)} rows are shown.")
        if len(self.header) > len(header):
            notes.append(f"The first {len(header)} of {len(self.header)} columns are shown.")
        cells = [[format_cell(value) for value in row] for row in (header, *shown)]
        return cells if shown else [], is_text, [format_cell(note) for note in notes if note]

    def text(self) -> str:
        cells, is_text, notes = self._grid()
        widths = [max(map(_width, column)) for column in zip(*cells, strict=True)]
        lines = [format_cell(self.title)]
        for row in cells:
            aligned = [
                cell + " " * (width - _width(cell)) if left else cell.rjust(width)
                for cell, width, left in zip(row, widths, is_text, strict=True)
            ]
            lines.append(("  " + "  ".join(aligned)).rstrip())
        for note in notes:
            lines += textwrap.wrap(
                note,
                100,
                initial_indent="  ",
                subsequent_indent="    ",
                break_long_words=False,
                break_on_hyphens=False,
            )
        return "\n".join(lines)

    def html(self) -> str:
        cells, is_text, notes = self._grid()
        lines = []
        for number, row in enumerate(cells):
            tag = "td" if number else "th"
            line = "".join(
                f'<{tag} style="text-align:{"left" if left else "right"}">{escape(cell)}</{tag}>'
                for cell, left in zip(row, is_text, strict=True)
            )
            lines.append(f"<tr>{line}</tr>")
        grid = f"<table>{''.join(lines)}</table>" if lines else ""
        return f"<h4>{escape(self.title)}</h4>{grid}" + "".join(
            f"<p>{escape(n)}</p>" for n in notes
        )


def in_full(values: Iterable[Iterable[float]]) -> list[list[InFull]]:
    return [[InFull(value) for value in row] for row in values]


def labelled(names: Iterable[Any], values: Iterable[Iterable[Any]]) -> list[list[Any]]:
    """Rows of `values`, each led by its name as text."""
    return [[str(name), *row] for name, row in zip(names, values, strict=True)]


class Printable:
    """A result that prints as its tables, and renders them in a notebook."""

    def tables(self) -> list[Table]:
        raise NotImplementedError

    def __repr__(self) -> str:
        return "\n\n".join(table.text() for table in self.tables())

    def _repr_html_(self) -> str:
        return "\n".join(table.html() for table in self.tables())
