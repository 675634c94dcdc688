"""Overdispersed counts, which scatter more than Poisson counts do."""

import functools
from typing import Any, Self

import numpy as np
import scipy.special

from optinfer._labels import Labels
from optinfer._typing import Array
from optinfer.models.noise.base import Means
from optinfer.models.noise.counts import CountNoise
from optinfer.models.noise.poisson import half_deviance, poisson_cumulant
from optinfer.models.noise.tails import TILTS, ChernoffTail, worst_cumulant
from optinfer.models.per_datum import one_or_each

# A larger dispersion has so long a tail that its bound would take seconds to sum.
_MOST_DISPERSION = 10.0


class NegativeBinomial(CountNoise):
    """Negative-binomial noise: counts with the variance ``mean + dispersion * mean**2``.

    These are Poisson counts whose rate itself fluctuates, with a gamma distribution. Use it when
    counts scatter more than Poisson statistics allow. Pass it as the `noise` of a `LinearModel` or
    a `NonlinearModel`.

    Parameters
    ----------
    dispersion : float or array_like (m,)
        The squared relative fluctuation of the rate, such as 0.01 for 10%. It must be above 0 and
        at most 10.

    Examples
    --------
    >>> from optinfer import models
    >>> model = models.LinearModel([[1.0], [3.0]], noise=models.NegativeBinomial(0.2))
    >>> model.fit([4, 12]).x.round(3)
    array([4.])
    """

    def __init__(self, dispersion: Any) -> None:
        self.arguments, self.shape = {"dispersion": dispersion}, _shape(dispersion, None, None)

    def for_data(self, size: int, labels: Labels, means: Means) -> Self:
        sized = super().for_data(size, labels, means)
        sized.shape = _shape(self.arguments["dispersion"], size, labels)
        return sized

    def deviance_terms(self, mean: Array, y: Array) -> Array:
        return np.asarray(2 * _half_deviance(self.shape, mean, y))

    def term_derivatives(self, mean: Array, y: Array) -> tuple[Array, Array]:
        # Where the mean is far above the count the second derivative is negative, so the curvature
        # with respect to log(mean) is used, which never is.
        damping = self.shape / (self.shape + mean)
        curvature = damping * (y / mean + (y - mean).clip(0) / (self.shape + mean)) / mean
        curvature += (y > 0) * damping * (1 - y / mean).clip(0) / (self.shape + mean)
        return 2 * (1 - y / mean) * damping, 2 * curvature

    def variance(self, mean: Array) -> Array:
        return np.asarray(mean + mean**2 / self.shape)

    def cumulative(self, i: int, mean: float, counts: Array) -> tuple[Array, Array]:
        shape, betainc = np.full(self.size, self.shape)[i], scipy.special.betainc
        share = mean / (shape + mean)
        return betainc(shape, counts + 1, 1 - share), betainc(counts + 1, shape, share)

    def draw(self, mean: Array, n: int, rng: np.random.Generator) -> Array:
        rates = mean * rng.gamma(self.shape, 1 / self.shape, (n, self.size))
        return np.asarray(rng.poisson(rates), dtype=float)

    @functools.cached_property
    def tail(self) -> ChernoffTail:
        # The largest dispersion has the heaviest tail at large means, and Poisson's at small ones.
        cumulant = np.maximum(_cumulant(float(self.shape.min())), poisson_cumulant())
        return ChernoffTail(self.size, self.size * cumulant)


def _shape(dispersion: Any, size: int | None, labels: Labels) -> Array:
    values = one_or_each("dispersion", dispersion, size, labels)
    if values.min() <= 0 or values.max() > _MOST_DISPERSION:
        raise ValueError(
            f"dispersion must be above 0 and at most {_MOST_DISPERSION:g}; got {dispersion!r:.60}"
        )
    return 1 / values


def _half_deviance(shape: Array | float, mean: Array, y: Array) -> Array:
    return np.asarray(half_deviance(mean, y) - half_deviance(mean + shape, y + shape))


@functools.cache
def _cumulant(shape: float) -> Array:
    gammaln, xlogy = scipy.special.gammaln, scipy.special.xlogy
    counts, means = np.arange(400 * (1 + 10 / shape)), np.geomspace(0.05, 10, 24)[:, None]
    ways = gammaln(counts + shape) - gammaln(shape) - gammaln(counts + 1)
    peak = ways + xlogy(counts, counts / (counts + shape)) - shape * np.log1p(counts / shape)
    # At large means the law tends to the gamma law, whose deviance has a known cumulant.
    rest = shape * (1 - 2 * TILTS)
    limit = gammaln(rest) - gammaln(shape) + xlogy(shape, shape) - xlogy(rest, rest) + rest - shape
    return np.asarray(np.maximum(worst_cumulant(_half_deviance(shape, means, counts), peak), limit))
