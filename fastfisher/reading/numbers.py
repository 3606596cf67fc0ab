"""Cells as numbers, under the one decimal mark that the table shows."""

import re
from collections.abc import Callable
from contextlib import suppress

import numpy as np

from ..kernels.jit import Array

_ANY = re.compile(r"[-+]?(?=[.,]?\d)[\d.,'\s]+([eE][-+]?\d+)?")
_ONLY_PLAIN = {mark: re.compile(rf"[-+0-9eE {mark}]*") for mark in ".,"}
_MAYBE_THOUSANDS = re.compile(r"[-+]?[1-9]\d{0,2}[.,]\d{3}")
_PLAIN_FORMS = str.maketrans("−－＋．，’", "--+.,'")
_OTHER = {".": ",", ",": "."}


def looks_numeric(cell: str) -> bool:
    return bool(_ANY.fullmatch(cell.translate(_PLAIN_FORMS)))


def _pattern(mark: str) -> re.Pattern:
    whole = rf"\d*|[1-9]\d{{0,2}}(?P<group>[{_OTHER[mark]}'\s])\d{{3}}((?P=group)\d{{3}})*"
    return re.compile(rf"[-+]?(?=[{mark}]?\d)({whole})([{mark}]\d*)?([eE][-+]?\d+)?")


_PATTERNS = {mark: _pattern(mark) for mark in ".,"}


class NumberReader:
    """Reads batches of cells. The first that holds a point or a comma settles the mark."""

    def __init__(self, decimal: str | None, point_is_usual: bool, width: int) -> None:
        self.mark = decimal
        self.point_is_usual = point_is_usual
        self.mark_is_given = decimal is not None
        self.width = width

    def read(self, cells: list[str], where: Callable[[int], str]) -> Array:
        """`where(k)` names cell k's place, for a message."""
        joined = "".join(cells)
        if not joined.isascii():
            cells = [cell.translate(_PLAIN_FORMS) for cell in cells]
            joined = "".join(cells)
        if self.mark is None and ("." in joined or "," in joined):
            self.mark = self._settle([cell.strip() for cell in cells], where)
        mark = self.mark or "."
        if _ONLY_PLAIN[mark].fullmatch(joined):
            with suppress(ValueError):
                plain = cells if mark == "." else "\n".join(cells).replace(",", ".").split("\n")
                if np.isfinite(values := np.fromiter(map(float, plain), float, len(cells))).all():
                    return values
        matches = [_PATTERNS[mark].fullmatch(cell.strip()) for cell in cells]
        values = np.empty(len(cells))
        for k, match in enumerate(matches):
            if match is None:
                raise ValueError(f"{where(k)} {self._fault(cells[k].strip())}")
            digits = match[0].replace(match["group"] or "", "")
            values[k] = float(digits.replace(",", "."))
            if not np.isfinite(values[k]):
                raise ValueError(f"{where(k)} holds {match[0]!r}, which is too large.")
        # 1,234 among small numbers is more likely a slip of the decimal mark than a thousand.
        small = np.median(np.abs(values).reshape(-1, self.width), axis=0) < 100
        for k, match in enumerate([] if self.mark_is_given else matches):
            if (
                small[k % self.width]
                and match
                and match["group"]
                and _MAYBE_THOUSANDS.fullmatch(match[0])
            ):
                raise ValueError(f"{where(k)} {self._fault(match[0])}")
        return values

    def _settle(self, cells: list[str], where: Callable[[int], str]) -> str:
        votes = {".": 0, ",": 0}
        unsure = []
        for k, cell in enumerate(cells):
            fitting = [mark for mark, pattern in _PATTERNS.items() if pattern.fullmatch(cell)]
            if len(fitting) == 1:
                votes[fitting[0]] += 1
            elif _MAYBE_THOUSANDS.fullmatch(cell):
                unsure.append(k)
        if any(votes.values()) or not unsure:
            return max(votes, key=votes.__getitem__)
        if all("." in cells[k] for k in unsure) and (
            self.point_is_usual or len(unsure) == len(cells)
        ):
            return "."
        raise ValueError(
            f"{where(unsure[0])} holds {cells[unsure[0]]!r}, whose mark could be for decimals or "
            "for thousands. Name the decimal mark with --decimal."
        )

    def _fault(self, cell: str) -> str:
        if not cell:
            return "is empty. Fill it in, drop the row, or --ignore the column."
        if (mark := self.mark) and _PATTERNS[_OTHER[mark]].fullmatch(cell):
            return f"holds {cell!r}, but decimal marks are {mark!r}. Fix it, or use --decimal."
        return f"holds {cell[:60]!r}, which is not a number. Correct it, or --ignore the column."
