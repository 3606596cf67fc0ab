"""How long a solver may go on."""

from dataclasses import dataclass, field

import numpy as np

from ..kernels.jit import Array

UNLIMITED = 2**62


def new_stop_flag() -> Array:
    """Shape (1,). It is an array so that a running kernel sees another thread set it on Ctrl-C."""
    return np.zeros(1, bool)


@dataclass
class Budget:
    """The iterations allowed and used. None are left once `stop[0]` is set."""

    max_iter: int = UNLIMITED
    stop: Array = field(default_factory=new_stop_flag)
    used: int = 0

    @property
    def left(self) -> int:
        return 0 if self.stop[0] else max(self.max_iter - self.used, 0)
