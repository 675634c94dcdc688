"""The weights and the variance that a kernel gives to a set of nodes."""

import math
import sys
from typing import NamedTuple

import numpy as np
from scipy.linalg import solve_banded

from optinfer import kernels
from optinfer._typing import Array
from optinfer.kernels.measurements import as_measurements
from optinfer.numerics.integration.domains import Box, Domain
from optinfer.numerics.integration.halves import HalvedCholesky, factor_by_halves
from optinfer.numerics.integration.integrals import Stationary, Wiener, double_integral, kernel_mean
from optinfer.numerics.integration.mirror import MirroredCholesky, is_mirrored

NUGGET = 1e-14


class Rule(NamedTuple):
    """Weights, the variance at unit scale, and the values' squared norm with its freedom."""

    weights: Array
    variance: float
    squared_norm: float
    freedom: int


def trend_basis(kernel: kernels.Kernel, domain: Domain, nodes: Array, trend: bool) -> Array:
    """Return the polynomials with a flat prior, as columns. Only the first has an integral."""
    basis = np.ones((len(nodes), int(trend)))
    if trend and isinstance(kernel, kernels.IntegratedBrownian):
        basis = np.column_stack([basis, (nodes - domain.center) / domain.widths])
    return basis


def _structured_factor(
    kernel: kernels.Kernel, nodes: Array, nugget: float
) -> MirroredCholesky | HalvedCholesky | None:
    if not isinstance(kernel, Stationary):
        return None
    if is_mirrored(nodes):
        return MirroredCholesky(kernel, nodes, nugget)
    return factor_by_halves(kernel, nodes, nugget)


def _qr(columns: Array) -> tuple[Array, Array]:
    if columns.shape[1] > 1:
        return np.linalg.qr(columns)
    length = np.sqrt(columns.T @ columns)
    return columns / length, length


class Regression:
    """Conditioning on values at the nodes, under the kernel plus a trend with a flat prior."""

    def __init__(
        self, kernel: kernels.Kernel, domain: Domain, at: kernels.Measurements, trend: bool
    ) -> None:
        nodes, self._at = at.points, at
        self.kernel, self.domain, self.trend = kernel, domain, trend
        basis = trend_basis(kernel, domain, nodes, trend)
        self.freedom = len(nodes) - basis.shape[1]
        if self.freedom < 0:
            raise ValueError(f"{kernel} needs at least {basis.shape[1]} nodes; got {len(nodes)}")
        nugget = NUGGET * math.sqrt(len(nodes))
        self.factor = _structured_factor(kernel, nodes, nugget) or kernels.Cholesky(
            kernel(at), nugget=nugget, overwrite=True, warn=False
        )
        self._q, self._r = _qr(self.factor.whiten(basis)) if trend else (basis, basis[:0])

    def _whiten(self, values: Array) -> Array:
        white = self.factor.whiten(values - self.trend * values.sum() / len(values))
        return np.asarray(white - self._q @ (white @ self._q))

    def squared_norm(self, values: Array) -> float:
        white = self._whiten(values)
        return float(white @ white)

    def leave_one_out(self, values: Array) -> tuple[Array, Array]:
        """Return each value less its prediction from the others, and that gap's variance."""
        solved = self.factor.whiten(
            np.column_stack([self._whiten(values), self._q]), transpose=True
        )
        precisions = self.factor.inverse_diagonal() - (solved[:, 1:] ** 2).sum(axis=1)
        return solved[:, 0] / precisions, 1 / precisions

    def log_likelihood(self, values: Array) -> float:
        """Return the restricted log likelihood at the best scale, up to a constant."""
        determinant = self.factor.log_determinant + 2 * math.log(abs(math.prod(self._r.diagonal())))
        return float(-(self.freedom * np.log(self.squared_norm(values)) + determinant) / 2)

    def weigh(self) -> tuple[Array, float, Array]:
        """Return the weights, the variance, and the multipliers that hold the trend exact."""
        white = self.factor.whiten(kernel_mean(self.kernel, self.domain, self._at))
        prior = double_integral(self.kernel, self.domain, self.domain)
        # The difference cancels, so it is never taken to be less than its rounding error.
        variance = max(prior - white @ white, 4 * sys.float_info.epsilon * prior)
        multipliers = np.zeros(0)
        if self.trend:
            integrals = self.domain.mass * np.eye(len(self._r))[0]
            missed = np.linalg.solve(self._r.T, integrals) - white @ self._q
            multipliers = np.linalg.solve(self._r, missed)
            white, variance = white + self._q @ missed, variance + missed @ missed
        return self.factor.whiten(white, transpose=True), float(variance), multipliers


def quadrature_rule(
    kernel: kernels.Kernel, domain: Domain, nodes: Array, values: Array, trend: bool, fit: bool
) -> Rule:
    """Return the rule for distinct nodes in increasing order.

    The likelihood's scale is an average over the nodes, which is too small for an integrand that is
    rough in one place. So, but for Brownian kernels, it is raised to match how much the integral
    changes when each node is left out.
    """
    if trend and isinstance(kernel, Wiener) and isinstance(domain, Box) and domain.dimension == 1:
        x = nodes[:, 0]
        ends = np.array([x[0] - domain.lower[0], domain.upper[0] - x[-1]])
        if min(ends) >= 0 and len(x) > kernel.smoothness:
            rule = _cubic_spline if kernel.smoothness else _linear_spline
            return rule(x[1:] - x[:-1], ends, values)
    regression = Regression(kernel, domain, as_measurements("x", nodes), trend)
    weights, variance, _ = regression.weigh()
    squared_norm = regression.squared_norm(values) if fit else 0.0
    if fit and not isinstance(kernel, Wiener) and regression.freedom > 1 and weights.any():
        gaps, variances = regression.leave_one_out(values)
        scale = np.average(gaps**2, weights=weights**2) / np.average(variances, weights=weights**2)
        squared_norm = max(squared_norm, scale * regression.freedom)
    return Rule(weights, variance, squared_norm, regression.freedom)


# Brownian priors are Markov, so on an interval their rules take O(n) time and cancel nothing.


def _trapezoid(gaps: Array, ends: Array) -> Array:
    padded = np.concatenate([ends[:1], gaps / 2, ends[1:]])
    return np.asarray(padded[:-1] + padded[1:])


def _linear_spline(gaps: Array, ends: Array, values: Array) -> Rule:
    variance, rises = gaps @ gaps**2 / 12 + ends @ ends**2 / 3, values[1:] - values[:-1]
    return Rule(_trapezoid(gaps, ends), variance, rises @ (rises / gaps), len(gaps))


def _cubic_spline(gaps: Array, ends: Array, values: Array) -> Rule:
    """Correct the trapezoidal rule by what the changes of slope say of its error.

    Both are integrals of the white noise u″: the error against the rule's Peano kernel, and each
    change of slope against a hat function.
    """
    levers, outer = ends**2 / 2, gaps[[0, -1]]
    # The part of the rule that multiplies each slope: at first, the straight continuations.
    slopes = np.zeros(len(gaps))
    slopes[0] -= levers[0]
    slopes[-1] += levers[1]
    variance = (gaps**5).sum() / 120 + (ends**5).sum() / 20
    variance += (levers**2 * outer / 3 - levers * outer**3 / 12).sum()
    squared_norm = 0.0
    if len(gaps) == 1:
        variance += levers.prod() * gaps[0] / 3
    else:
        cross = -(gaps[:-1] ** 3 + gaps[1:] ** 3) / 24
        cross[0] += levers[0] * gaps[0] / 6
        cross[-1] += levers[1] * gaps[-1] / 6
        bands = np.array([gaps[:-1] / 6, (gaps[:-1] + gaps[1:]) / 3, gaps[1:] / 6])
        bends = np.diff(np.diff(values) / gaps)
        gains, curvatures = solve_banded((1, 1), bands, np.column_stack([cross, bends])).T
        slopes -= np.diff(gains, prepend=0, append=0)
        variance -= cross @ gains
        squared_norm = bends @ curvatures
    weights = _trapezoid(gaps, ends) - np.diff(slopes / gaps, prepend=0, append=0)
    return Rule(weights, variance, squared_norm, len(gaps) - 1)
