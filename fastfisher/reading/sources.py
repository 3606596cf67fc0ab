"""What every kind of file yields: a look at its first rows, and then its columns."""

from collections import Counter
from collections.abc import Collection
from functools import cached_property

import numpy as np
import polars as pl

from ..kernels.jit import Array
from .layout import holds_numbers
from .numbers import NumberReader
from .options import Faults, Options


class Source:
    """`first_rows` are text, even if the file has types. `lines` exists once it has been read."""

    header: list[str] | None
    first_rows: list[list[str]]
    numbers: NumberReader
    lines: Array
    unit = "row"  # What `lines` count.

    def __init__(self, options: Options, faults: Faults) -> None:
        self.options, self.faults = options, faults
        self.notes: list[str] = []

    def read(self, as_text: Collection[int]) -> list[pl.Series]:
        """Floats with NaN for a gap, where a column `is_numeric` and is not wanted `as_text`.
        Otherwise stripped text, which is empty for an empty cell."""
        raise NotImplementedError

    def check_first_row(self, label: int) -> None:
        """Raise if it is in doubt whether there is a header."""

    @cached_property
    def first_cells(self) -> list[tuple[str, ...]]:
        return list(zip(*self.first_rows, strict=True))

    @cached_property
    def is_numeric(self) -> list[bool]:
        return [holds_numbers(cells, self.options.missing_numbers) for cells in self.first_cells]

    @cached_property
    def names(self) -> list[str]:
        header = self.header or [""] * len(self.first_cells)
        names = [" ".join(name.split()) or f"column {j}" for j, name in enumerate(header)]
        counts = Counter(names)
        return [n if counts[n] == 1 else f"{n} (column {j})" for j, n in enumerate(names)]

    def parse(self, cells: pl.Series, columns: list[int], lines: Array) -> Array:
        """Rows of those columns, end to end, as numbers. Faults are noted."""
        values, faults = self.numbers.read(cells, len(columns))
        places = np.array(sorted(faults), np.intp)
        for k, cell in zip(places.tolist(), cells.gather(places), strict=True):
            row, j = divmod(k, len(columns))
            name = self.names[columns[j]]
            what = f"The column {name!r}" if self.header else name.capitalize()
            example = f"{cell.strip()[:40]!r} on {self.unit} {lines[row]}"
            if faults[k] == "mark":
                fault = f"{what} does not keep to the decimal mark {self.numbers.mark!r}"
                self.faults.add(fault, example, "Correct it, or name the mark with --decimal.")
            else:
                advice = "Correct it, or use --missing CODE, --ignore or --categorical."
                self.faults.add(f"{what} holds what is not a number", example, advice)
        return values.reshape(-1, len(columns))
