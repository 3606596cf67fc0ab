"""The default strength of a linear model's penalty."""

from ..jit import helper


@helper
def automatic_C(total_variance: float) -> float:
    """1, unless the rows are so short that the penalty would swamp the loss."""
    return 1 / total_variance if 0 < total_variance < 1 else 1.0
