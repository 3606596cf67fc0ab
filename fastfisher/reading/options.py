"""What the user may say of a file, and the faults that are found in one."""

from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property

from ..inputs.missing import MISSING_NUMBERS, MISSING_TEXTS

Row = tuple[int, list[str]]  # The line number, from 1, and the cells.

_MOST_EXAMPLES = 5
_MOST_KINDS = 20


@dataclass(frozen=True)
class Options:
    """What settles a file's ambiguities."""

    sep: str | None = None
    decimal: str | None = None
    encoding: str = "utf-8-sig"
    skip: int = 0
    sheet: str | None = None
    header: bool | None = None
    transpose: bool = False
    missing: tuple[str, ...] = ()  # More codes. An empty one keeps NA and the like as text.

    @cached_property
    def missing_texts(self) -> frozenset[str]:
        return frozenset(self.missing) | (frozenset() if "" in self.missing else MISSING_TEXTS)

    @cached_property
    def missing_numbers(self) -> frozenset[str]:
        return frozenset(self.missing) | MISSING_NUMBERS

    @cached_property
    def missing_values(self) -> list[float]:
        """So that -999 also covers -999.0."""
        values = []
        for code in self.missing:
            with suppress(ValueError):
                values.append(float(code.replace(",", ".").replace("−", "-")))
        return values


class Faults:
    """Gathers what is wrong with a file, so that all of it can be told at once."""

    def __init__(self) -> None:
        self.examples: dict[tuple[str, str], list[str]] = {}
        self.counts: dict[tuple[str, str], int] = {}

    def add(self, fault: str, example: str, advice: str) -> None:
        key = fault, advice
        self.counts[key] = self.counts.get(key, 0) + 1
        if self.counts[key] <= _MOST_EXAMPLES:
            self.examples.setdefault(key, []).append(example)

    def raise_any(self) -> None:
        lines = []
        for (fault, advice), examples in self.examples.items():
            n_more = self.counts[fault, advice] - len(examples)
            more = f", and {n_more:,} more" if n_more else ""
            lines.append(f"{fault}: {', '.join(examples)}{more}. {advice}")
        if len(lines) > _MOST_KINDS:
            lines[_MOST_KINDS:] = [f"There are {len(lines) - _MOST_KINDS:,} more such faults."]
        if lines:
            raise ValueError("\n".join(lines))
