"""One two-class problem, a point on the way to its optimum, and the duality gap between them.

The notation is that of `kernels.svm_certificate`.
"""

from dataclasses import dataclass, field, replace

import numpy as np

from ...kernels.blocks import new_vectors
from ...kernels.jit import Array
from ...kernels.svm.certificate import audit, rebalance
from ...parallel import run_in_waves
from ..design import Design

EXACT = 1e-13  # A relative gap that is only rounding.
_NO_NORMS = np.empty(0)


@dataclass
class Budget:
    """The iterations used and allowed, and a flag that kernels watch for Ctrl-C."""

    most: int
    stop: Array = field(default_factory=lambda: np.zeros(1, bool))
    used: int = 0

    @property
    def left(self) -> int:
        return 0 if self.stop[0] else max(self.most - self.used, 0)


@dataclass
class Point:
    """w = W[0] and the multipliers. The fields after `r` are those of the latest audit."""

    W: Array
    beta: Array
    r: Array
    sigma: float = 0.0  # Newton's stiffness, or 0 if it has not started.
    pull: Array = field(default_factory=lambda: _NO_NORMS)
    objective: float = np.inf
    gap: float = np.inf


@dataclass(frozen=True)
class Problem:
    """For a working set, the other rows keep their multipliers, and so their pull and their Σα."""

    design: Design
    q: Array
    C: float
    squared: bool
    fixed_pull: Array | None = None
    fixed_mass: float = 0.0

    @property
    def loss(self) -> tuple[float, float]:
        """(cap, softness)."""
        return (np.inf, 0.5 / self.C) if self.squared else (self.C, 0.0)

    @property
    def has_intercept(self) -> bool:
        return bool(self.design.spreads[-1])

    def origin(self) -> Point:
        n = len(self.q)
        return Point(new_vectors(1, self.design.matrix.d + 1), np.zeros(n), np.ones(n))

    def pull_of(self, point: Point, slope: float = 0.0, norms: tuple = ()) -> tuple:
        """`kernels.svm_certificate.audit` over all rows. `norms` is (array to fill, frame)."""
        design, (filled, frame) = self.design, norms or (_NO_NORMS, self.design.frame)

        def part(span: tuple[int, int]) -> tuple:
            at = slice(*span)
            state = self.q[at], point.beta[at], point.r[at], point.W
            return audit(*design.block(*span), *state, self.loss, slope, filled[at], frame)

        parts = run_in_waves(part, design.spans(), 1 + 2**17 // design.matrix.d)
        pull, cost, terms = next(parts)
        for other in parts:
            pull += other[0]
            cost, terms = cost + other[1], terms + other[2]
        return pull[: design.matrix.d + 1], cost, terms

    def norms(self, frame: Array) -> Array:
        """Each row's ‖x̃‖² under `frame`."""
        norms = np.empty(len(self.q))
        self.pull_of(self.origin(), 0.0, (norms, frame))
        return norms

    def combination(self, amounts: Array) -> Array:
        """Σ amounts[i]·x̃ᵢ."""
        return replace(self, q=amounts).pull_of(replace(self.origin(), beta=np.ones(len(amounts))))[
            0
        ]

    def audit(self, point: Point, slope: float = 0.0, norms: tuple = ()) -> None:
        """Bring the point's r, pull, objective and relative gap up to date.

        Multipliers in the box with Σ qβ = 0 bound the optimum from below, so the gap is a proof.
        """
        if self.fixed_pull is None and self.has_intercept:
            rebalance(self.q, point.beta, self.loss[0])
        point.pull, cost, terms = self.pull_of(point, slope, norms)
        d = self.design.matrix.d
        w, b = point.W[0, :d], point.W[0, d]
        if self.fixed_pull is not None:
            point.pull += self.fixed_pull
            cost += self.fixed_mass - inner(self.fixed_pull, point.W[0, : d + 1])
        half_size, mismatch = inner(w, w) / 2, w - point.pull[:d]
        gap = terms + inner(mismatch, mismatch) / 2 + abs(point.pull[d]) * (1 + abs(b))
        point.objective = half_size + cost
        if self.C == np.inf:  # The primal point is w, scaled to put the worst row on the margin.
            worst = point.r.max()
            point.objective = half_size / (1 - worst) ** 2 if worst < 1 else np.inf
            gap += point.objective - half_size
        proven = 0 < abs(point.objective) < np.inf and not slope
        point.gap = max(gap, 0.0) / abs(point.objective) if proven else np.inf

    def restrict(self, point: Point, chosen: Array) -> tuple["Problem", Point]:
        """The working set of the `chosen` rows, and the audited point's part in it."""
        part = replace(self, design=self.design.take(chosen).compact(), q=self.q[chosen])
        inside = replace(point, W=point.W.copy(), beta=point.beta[chosen], r=point.r[chosen])
        pull, mass = np.zeros(len(point.pull)), 0.0
        if self.loss[0] < np.inf:  # Without a cap, the multipliers left out are all zero.
            outside = np.abs(self.q)
            outside[chosen] = 0
            mass = self.fixed_mass + inner(outside, point.beta)
        if mass:
            pull = point.pull - part.pull_of(inside)[0]
        return replace(part, fixed_pull=pull, fixed_mass=mass), inside


def inner(a: Array, b: Array) -> float:
    """a · b without BLAS, whose threads would then spin beside ours."""
    return float(np.einsum("i,i", a, b) if len(a) > 4096 else a @ b)
