"""A progress bar that appears only on long work, and only in a terminal or notebook."""

import time
from collections.abc import Iterable, Iterator
from typing import TypeVar

Item = TypeVar("Item")

PATIENCE = 2.0  # Seconds.


def progress(items: Iterable[Item], total: int, what: str) -> Iterator[Item]:
    started, bar = time.monotonic(), None
    try:
        for done, item in enumerate(items):
            if bar is not None:
                bar.update()
            elif time.monotonic() - started > PATIENCE:
                from tqdm.auto import tqdm

                bar = tqdm(desc=what, total=total, initial=done, disable=None, leave=False)
            yield item
    finally:
        if bar is not None:
            bar.close()
