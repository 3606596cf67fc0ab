"""What a user should be told about a path whose alphas were chosen for them."""

import numpy as np

from ...kernels.jit import Array
from ..row_source import RowSource

# Of the largest alpha. The grid ends at 0.01, so a column that enters below this stays near zero.
_TOO_LATE = 0.03


def drowned_column(rows: RowSource, kept: Array) -> list[Warning]:
    """A warning if the most telling column is not among the `kept`, because of another's units."""
    varies = rows.variances > 0
    if rows.standardize or not varies.any():
        return []
    shares = rows.class_totals / rows.class_totals.sum()
    # For every loss, a column's gradient at the start of the path is in proportion to this.
    gradients = varies * np.hypot.reduce(shares[:, None] * (rows.means - rows.mean), axis=0)
    spreads = np.sqrt(np.where(varies, rows.variances, 1.0))
    first, best = gradients.argmax(), (gradients / spreads).argmax()
    if best in kept or gradients[best] >= _TOO_LATE * gradients[first]:
        return []
    both = np.array([first, best])
    large, small = (both if rows.names is None else rows.names[both]).tolist()
    message = (
        f"Column {small!r} tells the classes apart best, but was left out: column {large!r} has "
        f"{spreads[first] / spreads[best]:.2g} times its spread, and so sets the range of alphas. "
        "Use standardize=True, or bring the columns to like units."
    )
    return [UserWarning(message)]
