"""A file as numbered rows of text cells."""

import csv
import warnings
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import chain, islice
from pathlib import Path
from typing import Any

from ..extras import from_report_extra

Row = tuple[int, list[str]]  # The line number, from 1, and the cells.

_SEPARATOR_NAMES = {"tab": "\t", "\\t": "\t", "space": " ", "whitespace": " ", "\\s+": " "}


@dataclass(frozen=True)
class Options:
    """What settles a file's ambiguities."""

    sep: str | None = None
    decimal: str | None = None
    encoding: str = "utf-8-sig"
    skip: int = 0
    sheet: str | None = None
    header: bool | None = None


def is_workbook(path: Path) -> bool:
    return path.suffix.lower() in (".xlsx", ".xlsm")


def read_text(path: Path, options: Options) -> tuple[str, Iterator[Row]]:
    """The separator, which is a space for any whitespace, and the rows."""
    lines = islice(_lines(path, options.encoding), options.skip, None)
    head = list(islice(lines, 200))
    separator = _SEPARATOR_NAMES.get(options.sep or "", options.sep) or _sniff(head)
    if len(separator) != 1 or separator in '"\r\n':
        raise ValueError(f"--sep must be one character, tab or space, not {separator!r}.")
    return separator, _rows(chain(head, lines), separator, options.skip)


def _lines(path: Path, encoding: str) -> Iterator[str]:
    try:
        with path.open(encoding=encoding, newline="") as file:
            for line in file:
                if "\0" in line:
                    raise UnicodeError
                yield line
    except UnicodeError:
        raise ValueError(
            f"It is not {encoding.removesuffix('-sig')} text. Save it as UTF-8 or .xlsx, "
            "or name its encoding, such as --encoding cp1252 or --encoding utf-16."
        ) from None
    except LookupError:
        raise ValueError(f"--encoding {encoding} is not a known encoding.") from None


def _sniff(head: list[str]) -> str:
    """Asked of lines from the middle, clear of titles. A comma comes last, as it may be decimal."""
    lines = [line.strip(" \r\n") for line in head if any(map(str.isdigit, line))]
    third = len(lines) // 3
    sample = "\n".join(lines[third : third + min(max(third, 2), 10)])
    for separator in "\t;|,":
        with suppress(csv.Error):
            return csv.Sniffer().sniff(sample, separator).delimiter
    return " "


def _rows(lines: Iterator[str], separator: str, skipped: int) -> Iterator[Row]:
    if separator == " ":
        lines = (line.replace("\t", " ").strip() for line in lines)
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    start = skipped + 1
    try:
        for cells in reader:
            if skipped + reader.line_num > start + 20:
                raise csv.Error("a quotation mark is not closed")
            yield start, cells
            start = skipped + reader.line_num + 1
    except csv.Error as error:
        raise ValueError(f"Line {start} cannot be read: {error}.") from None


def read_sheets(path: Path, options: Options) -> dict[str, list[Row]]:
    pandas = from_report_extra("pandas", "Reading a workbook")
    from_report_extra("openpyxl", "Reading a workbook")
    with path.open("rb") as file, warnings.catch_warnings(action="ignore"):
        try:
            sheets = pandas.read_excel(
                file, None, header=None, dtype=object, na_filter=False, engine="openpyxl"
            )
        except Exception as error:  # A damaged workbook raises almost anything.
            raise ValueError(f"It is not a readable workbook ({error}).") from None

    def text(value: Any) -> str:
        if isinstance(value, float):  # NaN is how pandas reports an error such as #DIV/0!.
            return repr(value).replace(".", options.decimal or ".") if value == value else "#ERROR"
        return str(value)

    return {
        name: [
            (line, list(map(text, row))) for line, row in enumerate(sheet.to_numpy().tolist(), 1)
        ][options.skip :]
        for name, sheet in sheets.items()
    }
