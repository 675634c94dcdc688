"""What is integrated over: a box with Lebesgue measure, or a Gaussian measure."""

import math
from typing import Any, TypeAlias

import numpy as np
from scipy.special import ndtri

from optinfer._checks import as_array
from optinfer._labels import Labels, aligned, labels_of
from optinfer._typing import Array
from optinfer.numerics.priors import GaussianPrior


class GaussianMeasure(GaussianPrior):
    """A Gaussian distribution to integrate against, so that the integral is an expectation.

    Pass it as the `domain` of `bayesian_quadrature` or of an `Integral`.

    Parameters
    ----------
    mean, std, cov
        As for `GaussianPrior`.

    Examples
    --------
    The mean of x², where x is 1 ± 2:

    >>> from optinfer import numerics
    >>> normal = numerics.GaussianMeasure(mean=1, std=2)
    >>> round(numerics.bayesian_quadrature(lambda x: x**2, domain=normal, tol=1e-6).mean, 4)
    5.0
    """

    mass = 1.0

    @property
    def center(self) -> Array:
        """The mean."""
        return self.mean

    @property
    def widths(self) -> Array:
        """Four standard deviations of each coordinate."""
        return np.asarray(4 * np.sqrt(self.cov.diagonal()))

    def from_unit(self, points: Array) -> Array:
        """Spread points of the unit cube, more widely than the measure: its tails need nodes."""
        return self.with_density(points)[0]

    def with_density(self, points: Array, factor: float | None = None) -> tuple[Array, Array]:
        """Map points of the unit cube to a wider Gaussian; return them and their density ratio."""
        factor = factor or 1 + 0.75 / self.dimension
        z = ndtri(points)
        density = factor**self.dimension * np.exp((1 - factor**2) / 2 * np.square(z).sum(axis=1))
        # Where the density underflows the integrand may overflow, and is not needed.
        needed = density > 1e-200
        return self.transform(factor * z * needed[:, None]), density * needed


class Box:
    def __init__(self, lower: Array, upper: Array, labels: Labels = None) -> None:
        self.lower, self.upper, self.labels = lower, upper, labels
        self.center, self.widths = (lower + upper) / 2, upper - lower
        self.dimension, self.mass = len(lower), math.prod(self.widths.tolist())

    def __repr__(self) -> str:
        return f"Box(lower={self.lower}, upper={self.upper})"

    def from_unit(self, points: Array) -> Array:
        return into_boxes(points, self.lower[None], self.widths[None]).reshape(points.shape)

    def with_density(self, points: Array) -> tuple[Array, Array]:
        return self.from_unit(points), np.ones(len(points))


Domain: TypeAlias = Box | GaussianMeasure


def into_boxes(points: Array, lower: Array, widths: Array) -> Array:
    """Map points (n, d) of the unit cube into each of k boxes. The result has shape (k, n, d)."""
    # NumPy is slow along a short last axis, so several points are put in each row.
    run = math.gcd(len(points), 1680)
    mapped = np.tile(widths, run)[:, None] * points.reshape(-1, run * points.shape[1])
    mapped += np.tile(lower, run)[:, None]
    return np.asarray(mapped.reshape(len(lower), *points.shape))


def as_domain(domain: Any) -> Domain:
    if isinstance(domain, Box | GaussianMeasure):
        return domain
    if hasattr(domain, "lb"):
        domain = tuple(np.broadcast_arrays(domain.lb, domain.ub))
    paired = isinstance(domain, tuple | list) and len(domain) == 2
    if labels := labels_of(domain[0], 0) if paired else None:
        domain = domain[0], aligned("domain", domain[1], labels, 0)
    ends = as_array("domain", domain, ndim=(1, 2), allow_inf=True)
    readings, pairs = [ends.reshape(2, -1)] if len(ends) == 2 else [], ends.T
    # A tuple of two lists or arrays is the way that two corners are written.
    corners = readings and isinstance(domain, tuple) and not isinstance(domain[0], tuple)
    if ends.shape[1:] == (2,) and not corners:
        readings.append(pairs)
    valid = [box for box in readings if all(-np.inf < a < b < np.inf for a, b in box.T.tolist())]
    if not valid:
        raise ValueError(
            "domain must be a GaussianMeasure, (lower, upper) or one such pair for each axis, of "
            f"finite numbers with lower < upper; got {ends.tolist()}"
        )
    if valid[1:] and not np.array_equal(valid[0], valid[1]):
        raise ValueError(
            f"domain {ends.tolist()} is ambiguous: it may be two corners, or one (low, high) pair "
            "for each axis. Write scipy.optimize.Bounds(lower, upper)"
        )
    lower, upper = valid[0].copy()
    return Box(lower, upper, labels or labels_of(domain, 0 if valid[0] is pairs else 1))
