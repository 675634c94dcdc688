"""Cone programs over a parameter space, solved by Clarabel. Every answer is checked."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import clarabel
import numpy as np
import scipy.sparse
import scipy.sparse.linalg

from optinfer._errors import ConvergenceError
from optinfer._typing import Array
from optinfer.models.space import ParameterSpace

# Limits this many times farther than the problem's size ruin an interior-point solver's accuracy,
# so they are left out until an answer breaks them.
_FAR = 1e4
# Limits up to this many times as far as one that was crossed are taken in with it.
_ALIKE = 10
# The relative error allowed in each of the optimality conditions.
_OPTIMAL = 1e-5


@dataclass(frozen=True)
class Limits:
    """The set ``rows @ z <= values``, with rows of length one; some are equalities."""

    rows: Any
    values: Array
    equal: Array

    @classmethod
    def of(cls, space: ParameterSpace, norms: Array) -> "Limits":
        """Return the limits on ``z = norms * x``."""
        rows = scipy.sparse.vstack([scipy.sparse.eye_array(space.size), space.rows])
        rows = rows @ scipy.sparse.diags_array(1 / norms)
        lengths = scipy.sparse.linalg.norm(rows, axis=1)
        lengths[lengths == 0] = 1
        rows = scipy.sparse.diags_array(1 / lengths) @ rows
        lower = np.concatenate([space.lower, space.row_lower]) / lengths
        upper = np.concatenate([space.upper, space.row_upper]) / lengths
        kept = np.flatnonzero(
            np.concatenate([np.isfinite(upper), np.isfinite(lower) & (lower < upper)])
        )
        both = scipy.sparse.csr_array(scipy.sparse.vstack([rows, -rows]))
        return cls(
            both[kept], np.concatenate([upper, -lower])[kept], np.tile(lower == upper, 2)[kept]
        )

    def slack(self, z: Array) -> Array:
        """Return the distance inside each limit; negative outside."""
        slack = self.values - self.rows @ z
        return np.asarray(np.where(self.equal, -np.abs(slack), slack))


class Solution(NamedTuple):
    x: Array
    prices: Array  # the multipliers of the program's own rows, in units of its size
    iterations: int


@dataclass(frozen=True)
class ConicProgram:
    """Minimise ``x'Px/2 + q'x``, where `origin` plus the first entries of x is within `limits`.

    ``targets - rows @ x`` is zero or, if `cone` gives its length, in a second-order cone. `size`
    is about that of the answer.
    """

    P: Any
    q: Array
    rows: Any
    targets: Array
    cone: int | None
    limits: Limits
    origin: Array
    size: float

    def solve(self) -> Solution | None:
        """Return the answer, or None if the program is unbounded."""
        limits, p = self.limits, len(self.origin)
        room = limits.values - limits.rows @ self.origin
        used, size = limits.equal | (room < _FAR * self.size), self.size
        for _ in range(20):
            x, prices, iterations, is_ray = self._solve_within(used, room, size)
            rates = limits.rows @ x[:p]
            broken = ~used & (rates > (1e-7 * np.abs(x).max() if is_ray else room))
            if not broken.any():
                return None if is_ray else Solution(x, prices, iterations)
            # Where one limit is met, others at a like distance soon are, and each round is a solve.
            used = used | (room <= _ALIKE * room[broken].max())
            if is_ray:
                size = max(size, np.min(room[broken] / rates[broken]) * np.abs(x).max() / _FAR)
        raise ConvergenceError("the sparse solver kept meeting further limits")

    def _solve_within(
        self, used: Array, room: Array, size: float
    ) -> tuple[Array, Array, int, bool]:
        """Solve under some of the limits. The last result says whether x is a ray of no end."""
        equal = np.flatnonzero(self.limits.equal)
        unequal = np.flatnonzero(used & ~self.limits.equal)
        limits = self.limits.rows[np.concatenate([equal, unequal])]
        limits.resize((limits.shape[0], len(self.q)))
        A, P = map(scipy.sparse.csc_matrix, (scipy.sparse.vstack([self.rows, limits]), self.P))
        b = np.concatenate([self.targets, room[equal], room[unequal]]) / size
        own = (clarabel.SecondOrderConeT if self.cone else clarabel.ZeroConeT)(len(self.targets))
        cones = [own, clarabel.ZeroConeT(len(equal)), clarabel.NonnegativeConeT(len(unequal))]
        settings = clarabel.DefaultSettings()
        settings.verbose = False
        settings.tol_gap_abs = settings.tol_gap_rel = settings.tol_feas = 1e-11
        found = clarabel.DefaultSolver(P, self.q, A, b, cones, settings).solve()
        x, slack, prices = np.array(found.x), np.array(found.s), np.array(found.z)
        is_ray = "DualInfeasible" in str(found.status)
        if is_ray:
            errors = [np.abs(A @ x + slack).max() / -(self.q @ x)]
        else:
            value = x @ (P @ x) + self.q @ x
            errors = [
                np.max(np.abs(A @ x + slack - b) / (1 + np.abs(b) + abs(A) @ np.abs(x))),
                np.abs(P @ x + self.q + A.T @ prices).max() / (1 + np.abs(prices).max()),
                abs(value + b @ prices) / (1 + abs(value)),
            ]
        if not 0 <= np.max(errors) <= _OPTIMAL:
            raise ConvergenceError(
                f"the sparse solver stopped with the status {found.status}, at a point that misses "
                f"its optimality conditions by {np.max(errors):.1g}"
            )
        return size * x, prices, found.iterations, is_ray
