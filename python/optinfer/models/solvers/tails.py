"""Bounds on the distribution of the deviance at the true parameters, whatever they are."""

import functools
from dataclasses import dataclass
from typing import Protocol

import numpy as np
import scipy.special

from optinfer._typing import Array


class Tail(Protocol):
    @property
    def dof(self) -> int:
        """The deviance to expect, roughly."""

    def level(self, miss: float) -> float:
        """Return a deviance that is exceeded with probability at most `miss`."""

    def pvalue(self, deviance: Array) -> Array:
        """Return a bound on the probability of exceeding `deviance`."""


# SciPy inverts by iteration, which would take a third of the time of a small interval.
@functools.lru_cache
def chi_square_level(dof: int, miss: float) -> float:
    return float(scipy.special.chdtri(dof, miss))


@dataclass(frozen=True)
class ChiSquareTail:
    dof: int

    def level(self, miss: float) -> float:
        return chi_square_level(self.dof, miss)

    def pvalue(self, deviance: Array) -> Array:
        return np.asarray(scipy.special.chdtrc(self.dof, deviance))


_TILTS = np.geomspace(1e-3, 0.47, 80)


class CountTail:
    """Chernoff's bound for independent counts, with each one's worst mean.

    The chi-square law is wrong for counts: near a mean of one their deviance is 16% larger.
    `trials` is infinite for Poisson counts.
    """

    def __init__(self, trials: Array) -> None:
        self.dof = len(trials)
        # Of the binomials with many trials, the one with the fewest has the heaviest tail.
        sizes = np.where(np.isfinite(trials), np.minimum(trials, 100), np.inf)
        distinct, repeats = np.unique(sizes, return_counts=True)
        self._cumulant = repeats @ np.array([_worst_cumulant(size) for size in distinct])

    def level(self, miss: float) -> float:
        return float(np.min((self._cumulant - np.log(miss)) / _TILTS))

    def pvalue(self, deviance: Array) -> Array:
        exponents = self._cumulant - np.multiply.outer(deviance, _TILTS)
        return np.asarray(np.exp(np.minimum(exponents.min(axis=-1), 0)))


@functools.cache
def _worst_cumulant(trials: float) -> Array:
    """Return the largest log E exp(tilt * deviance) of one count, over its mean, at each tilt."""
    counts = np.arange(min(trials, 400) + 1)
    means = np.geomspace(0.05, min(trials / 2, 60), 60)[:, None]
    half = scipy.special.kl_div(counts, means)
    peak = _stirling(counts)
    if np.isfinite(trials):
        half = half + scipy.special.kl_div(trials - counts, trials - means)
        peak = peak + _stirling(trials - counts) - _stirling(np.array(trials))
    sums = [np.exp(peak - (1 - 2 * tilt) * half).sum(axis=1).max() for tilt in _TILTS]
    # Large means tend to the chi-square law. The last factor covers the gaps of the grid.
    return np.asarray(np.maximum(np.log(sums), -np.log1p(-2 * _TILTS) / 2) * 1.002)


def _stirling(counts: Array) -> Array:
    """Return the log probability of a Poisson count that equals its mean."""
    log = scipy.special.xlogy(counts, counts) - counts - scipy.special.gammaln(counts + 1)
    return np.asarray(log)
