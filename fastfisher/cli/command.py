"""The `fastfisher` command. Heavy imports wait until the arguments are known to be good."""

import argparse
import os
import sys
import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NoReturn

from .. import __version__

_DESCRIPTION = """\
Compare linear classifiers on a table of labelled cases, find the few features
that suffice, and classify the cases that have no label.

With no TABLE, it runs on 500 diagnosed breast tumours and diagnoses 69 more."""

_EPILOG = """\
A COLUMN is a name from the header, or a number counted from 0.
Every column but the label and the ignored ones must hold numbers.

example:
  fastfisher cases.csv --label diagnosis --ignore id --out results"""


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(2, f"fastfisher: error: {message} (see --help)\n")


def _parse(argv: Sequence[str] | None) -> argparse.Namespace:
    parser = _Parser(
        "fastfisher",
        None,
        _DESCRIPTION,
        _EPILOG,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    add = parser.add_argument
    add(
        "table",
        nargs="?",
        type=Path,
        metavar="TABLE",
        help="CSV, TSV, whitespace-separated text or .xlsx, with or without a header",
    )
    add(
        "--label",
        metavar="COLUMN",
        help="the classes (default: the only text column, or else the last)",
    )
    add(
        "--ignore",
        metavar="COLUMN",
        action="append",
        default=[],
        help="not a feature, such as an id; may be repeated; kept in predictions.csv",
    )
    add(
        "--unknown",
        metavar="LABEL",
        help="rows with this label are classified, as are those with a blank one",
    )
    add(
        "--predict",
        type=Path,
        metavar="TABLE",
        help="more rows to classify, with the same features",
    )
    add("--out", type=Path, metavar="FOLDER", help="write report.html and predictions.csv there")
    add("--version", action="version", version=f"fastfisher {__version__}")
    add = parser.add_argument_group("for a file that leaves something ambiguous").add_argument
    add("--sep", metavar="CHARACTER", help="the separator: a character, tab or space")
    add("--decimal", choices=[".", ","], metavar="MARK", help="the decimal mark: . or ,")
    add(
        "--encoding",
        default="utf-8-sig",
        metavar="NAME",
        help="such as cp1252 or utf-16 (default: UTF-8)",
    )
    add("--skip", type=int, default=0, metavar="N", help="pass over TABLE's first N lines")
    add("--sheet", metavar="SHEET", help="TABLE's sheet, by name or number from 0")
    add(
        "--header",
        action=argparse.BooleanOptionalAction,
        help="whether TABLE's first row names the columns",
    )
    arguments = parser.parse_args(argv)
    if arguments.skip < 0:
        parser.error("--skip must not be negative")
    if arguments.table is None and (arguments.label or arguments.ignore or arguments.unknown):
        parser.error("--label, --ignore and --unknown need a TABLE")
    return arguments


def _say(kind: str, message: Any) -> None:
    print(f"fastfisher: {kind}: {' '.join(str(message).split())}", file=sys.stderr, flush=True)


def main(argv: Sequence[str] | None = None) -> int:
    arguments = _parse(argv)
    try:
        from ..kernels.jit import on_first_compilation
        from .job import run

        note = "compiling for this machine, which takes up to half a minute. Later runs skip this."
        with on_first_compilation(lambda: _say("note", note)), warnings.catch_warnings():
            warnings.showwarning = lambda message, *_, **__: _say("warning", message)
            text = run(arguments)
        encoding = sys.stdout.encoding or "utf-8"
        print(text.encode(encoding, "replace").decode(encoding), flush=True)
    except BrokenPipeError:  # The reader, such as `head`, has seen enough.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    except OSError as error:
        _say("error", f"{error.filename}: {error.strerror}" if error.filename else error)
        return 1
    except (ValueError, ImportError, MemoryError) as error:
        _say("error", str(error) or "There is not enough memory.")
        return 1
    except KeyboardInterrupt:
        return 130
    return 0
