"""A progress bar that appears only on long work, and only in a terminal or notebook."""

import time
from typing import Any

PATIENCE = 2.0  # Seconds.


class Progress:
    """Counts fits. With a `total` of None it never shows.

    tqdm's own `delay` would make a bar for every call, at 0.1 ms: a third of a small one's time.
    """

    def __init__(self, total: int | None) -> None:
        self.total, self.done, self.started = total, 0, time.monotonic()
        self.bar: Any = None

    def advance(self, n_fits: int) -> None:
        self.done += n_fits
        if self.bar is not None:
            self.bar.update(n_fits)
        elif self.total is not None and time.monotonic() - self.started > PATIENCE:
            from tqdm.auto import tqdm

            self.bar = tqdm(
                desc="folds", total=self.total, initial=self.done, disable=None, leave=False
            )

    def close(self) -> None:
        if self.bar is not None:
            self.bar.close()
