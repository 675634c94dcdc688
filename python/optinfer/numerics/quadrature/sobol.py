"""Adaptive nodes in many dimensions, or across a slanted jump: Sobol points, doubled in turn.

Independent scramblings give independent and unbiased estimates, so the integral's posterior is
Student's t about their mean.
"""

import functools

import numpy as np

from optinfer._resources import require_memory
from optinfer._typing import Array
from optinfer.numerics.quadrature.domains import Domain
from optinfer.numerics.user_functions import Operator

_N_SCRAMBLINGS, _FIRST_POINTS = 8, 256


def _points(d: int, start: int, count: int) -> Array:
    """Return `count` points of each scrambled sequence, one sequence after another."""
    from scipy.stats import qmc

    sequences = [qmc.Sobol(d, seed=k) for k in range(_N_SCRAMBLINGS)]
    points = [(each.fast_forward(start) if start else each).random(count) for each in sequences]
    # Half of a sequence's last binary digit keeps the points off the boundary.
    return np.asarray(np.concatenate(points) + 2.0**-31)


# To scramble takes longer than an easy integral does.
_remembered_points = functools.lru_cache(32)(_points)


class SobolPoints:
    """Scrambled Sobol sequences, and the spread between their means."""

    freedom = float(_N_SCRAMBLINGS - 1)

    def __init__(self, integrand: Operator, domain: Domain) -> None:
        self._integrand, self._domain = integrand, domain
        self._batches: list[tuple[Array, Array, Array]] = []
        self._sums = np.zeros((3, _N_SCRAMBLINGS))
        self.mean, self.std, self.magnitude, self.spent = 0.0, np.inf, 0.0, 0

    def cost(self, goal: float) -> float:
        """Return the least number of evaluations, in all, with which `goal` could be met."""
        if not self.spent:
            # The first points are seldom enough, so doubling their cost lets the cells go first.
            return 2 * _N_SCRAMBLINGS * _FIRST_POINTS
        return float(self.spent * max(2, self.std / goal if goal else 0))

    def refine(self, goal: float, budget: int) -> None:
        """Double the points."""
        domain, d, previous = self._domain, self._domain.dimension, self.std if self.spent else 0.0
        start = self.spent // _N_SCRAMBLINGS
        count = start or _FIRST_POINTS
        require_memory(40.0 * self.spent * (d + 2), f"doubling {self.spent:,} nodes", "raise tol")
        unit = (_remembered_points if count * d <= 2**15 else _points)(d, start, count)
        nodes, density = domain.with_density(unit)
        values = self._integrand(nodes)
        self._batches.append((nodes, values, density))
        self.spent += len(values)
        for row, terms in zip(self._sums, (1.0, values, np.abs(values)), strict=True):
            row += (density * terms).reshape(_N_SCRAMBLINGS, -1).sum(axis=1)
        total, weighted, absolute = self._sums
        mean, size = weighted.sum() / total.sum(), absolute.sum() / total.sum()
        scale = size or 1  # squares of tiny or huge values would leave the range of doubles
        spread = scale * np.std((weighted - mean * total) / scale, ddof=1) / total.mean()
        std = domain.mass * spread / np.sqrt(_N_SCRAMBLINGS * (1 - 2 / self.freedom))
        # The spread may be small by chance, as when a jump misses the same points in every
        # scrambling. So a doubling at most halves the error, which is at least one node's share.
        share = domain.mass * np.abs(density * (values - mean)).max() / total.sum()
        self.std = float(max(std, previous / 2, 1.5 * share))
        self.mean, self.magnitude = float(domain.mass * mean), float(domain.mass * size)

    def rule(self) -> tuple[Array, Array, Array]:
        """Return the nodes, values and weights behind `mean`."""
        nodes, values, density = map(np.concatenate, zip(*self._batches, strict=True))
        return nodes, values, self._domain.mass * density / density.sum()
