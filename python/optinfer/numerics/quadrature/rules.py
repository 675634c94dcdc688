"""The weights and the variance that a kernel gives to a set of nodes."""

import math
import sys
from typing import NamedTuple

import numpy as np
from scipy.linalg import solve_banded

from optinfer import kernels
from optinfer._typing import Array
from optinfer.kernels.cholesky import Factor
from optinfer.kernels.conditioning import Conditioning, Projection
from optinfer.kernels.measurements import as_measurements
from optinfer.numerics.quadrature.domains import Box, Domain
from optinfer.numerics.quadrature.kernel_integrals import (
    Stationary,
    Wiener,
    double_integral,
    kernel_mean,
)
from optinfer.numerics.quadrature.low_rank_factor import low_rank_factor
from optinfer.numerics.quadrature.symmetric_factor import SymmetricFactor, is_symmetric

NUGGET = 1e-14


class Rule(NamedTuple):
    """Weights, the variance at unit scale, and the values' squared norm with its freedom."""

    weights: Array
    variance: float
    squared_norm: float
    freedom: float


class Observations(NamedTuple):
    """An integrand's values at distinct nodes, and the domain of its integral."""

    domain: Domain
    at: kernels.Measurements
    values: Array


def trend_basis(kernel: kernels.Kernel, domain: Domain, nodes: Array) -> Array:
    """Return the polynomials with a flat prior, as columns. Only the first has an integral."""
    if isinstance(kernel, kernels.IntegratedBrownian):
        basis = np.column_stack([np.ones(len(nodes)), (nodes - domain.center) / domain.widths])
        if len(nodes) < basis.shape[1]:
            raise ValueError(f"{kernel} needs at least {basis.shape[1]} nodes; got {len(nodes)}")
        return basis
    return np.ones((len(nodes), 1))


def gram_factor(kernel: kernels.Kernel, at: kernels.Measurements) -> Factor:
    """Return the factor of the Gram matrix, by the quickest way that the nodes allow."""
    nugget = NUGGET * math.sqrt(len(at))
    if isinstance(kernel, Stationary):
        if is_symmetric(at.points):
            return SymmetricFactor(kernel, at.points, nugget)
        if (factor := low_rank_factor(kernel, at.points, nugget)) is not None:
            return factor
    return kernels.Cholesky(kernel(at), nugget=nugget, overwrite=True, warn=False)


def condition(kernel: kernels.Kernel, data: Observations, trend: bool) -> kernels.Posterior:
    """Condition on the values, under the kernel plus, if asked, a trend."""
    domain, at, values = data
    if not trend:
        return kernels.Posterior(gram_factor(kernel, at), values)
    # The trend takes any constant, but a large one would cost digits.
    centred, basis = values - values.sum() / len(values), trend_basis(kernel, domain, at.points)
    return kernels.Posterior(gram_factor(kernel, at), centred, trend=basis)


def project_integral(
    given: Conditioning, kernel: kernels.Kernel, domain: Domain, at: kernels.Measurements
) -> tuple[Projection, float]:
    """Return what the nodes say of the integral, and its variance at unit scale."""
    integrals = np.zeros(len(at) - given.freedom)
    integrals[:1] = domain.mass
    integral = given.project(kernel_mean(kernel, domain, at), integrals)
    prior = double_integral(kernel, domain, domain)
    # The difference cancels, so it is never taken to be less than its rounding error.
    return integral, max(float(integral.variance(prior)), 4 * sys.float_info.epsilon * prior)


def quadrature_rule(
    kernel: kernels.Kernel, domain: Domain, nodes: Array, values: Array, trend: bool
) -> Rule:
    """Return the rule for distinct nodes in increasing order."""
    if trend and isinstance(kernel, Wiener) and isinstance(domain, Box) and domain.dimension == 1:
        x = nodes[:, 0]
        ends = np.array([x[0] - domain.lower[0], domain.upper[0] - x[-1]])
        if min(ends.tolist()) >= 0 and len(x) > kernel.smoothness:
            rule = _cubic_spline if kernel.smoothness else _linear_spline
            return rule(x[1:] - x[:-1], ends, values)
    data = Observations(domain, as_measurements("x", nodes), values)
    return posterior_rule(condition(kernel, data, trend), kernel, data)


def posterior_rule(given: kernels.Posterior, kernel: kernels.Kernel, data: Observations) -> Rule:
    integral, variance = project_integral(given, kernel, data.domain, data.at)
    weights = integral.gains(overwrite=True)
    return Rule(weights, variance, float(given.squared_norm), given.freedom)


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
