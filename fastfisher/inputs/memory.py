"""Refusing, before memory is taken, a job that cannot fit."""

from contextlib import suppress
from functools import cache
from pathlib import Path

_ALWAYS_FITS = 2**28


class TooLargeError(MemoryError, ValueError):
    """The job needs more memory than this machine has."""


@cache
def memory_limit() -> int:
    """Bytes of physical memory, or the container's limit if that is lower."""
    import psutil

    limit = int(psutil.virtual_memory().total)
    for name in ("memory.max", "memory/memory.limit_in_bytes"):
        with suppress(OSError, ValueError):
            limit = min(limit, int(Path("/sys/fs/cgroup", name).read_text()))
    return limit


def require_memory(numbers: float, what: str, instead: str) -> None:
    """Raise unless that many float64 numbers fit in memory."""
    if 8 * numbers > _ALWAYS_FITS and 8 * numbers > memory_limit():
        raise TooLargeError(
            f"{what} needs about {8 * numbers / 1e9:,.1f} GB of memory, and this machine has "
            f"{memory_limit() / 1e9:,.1f} GB. {instead}"
        )
