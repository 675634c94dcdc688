"""Ways to spread points over the Berger-Boos set."""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass

import numpy as np

from optinfer import sampling
from optinfer._checks import as_count, as_positive
from optinfer._typing import Array
from optinfer.intervals.methods.sampled.region import BergerBoosRegion

_BURN_IN_SWEEPS = 100


class Sampler(ABC):
    """The base class of the samplers, which draw points from the Berger-Boos set.

    To write your own, subclass it as a frozen dataclass and define `draw`.
    """

    @abstractmethod
    def draw(
        self,
        region: BergerBoosRegion,
        ends: Array,
        n_sets: int,
        n_points: int,
        rng: np.random.Generator,
        workers: int,
    ) -> Array:
        """Return independent sets of allowed points, shape (n_sets, n_points, p).

        `ends` (2, p) are the points of the region where the functional is least and greatest.
        """


@dataclass(frozen=True)
class HitAndRunSampler(Sampler):
    """Sample the Berger-Boos set by hit-and-run. This is the default of the sampled methods.

    It works in any dimension, and every point lies in the set.

    Parameters
    ----------
    spread : float
        The fraction of the points that are afterwards moved a random part of the way toward the
        functional's minimum or maximum. In many dimensions, uniform points all have nearly the same
        value of the functional, and a value that is not sampled is never accepted. With 0 the
        points stay uniform.

    Examples
    --------
    >>> from optinfer import examples, intervals
    >>> sampler, quantiles = intervals.HitAndRunSampler(spread=0), intervals.DirectQuantiles(20)
    >>> method = intervals.SlicedInverted(sampler=sampler, quantiles=quantiles)
    >>> method.survey(examples.difference_of_means().model, [3, 1], [1, -1], rng=0).points.shape
    (20, 2)
    """

    spread: float = 0.5

    def __post_init__(self) -> None:
        if as_positive("spread", self.spread, allow_zero=True) > 1:
            raise ValueError(f"spread must be at most 1; got {self.spread}")

    def draw(
        self,
        region: BergerBoosRegion,
        ends: Array,
        n_sets: int,
        n_points: int,
        rng: np.random.Generator,
        workers: int,
    ) -> Array:
        points = _hit_and_run(region, None, 2, (n_sets, n_points), rng)
        shape = (n_sets, n_points, 1)
        fractions = rng.random(shape) * (rng.random(shape) < self.spread)
        return np.asarray(points + fractions * (ends[rng.integers(2, size=shape[:2])] - points))


@dataclass(frozen=True)
class BoundarySampler(sampling.BoundaryWeight, Sampler):
    """Sample the Berger-Boos set most densely near the bounds, where quantiles are largest.

    Parameters
    ----------
    rate, order : float
        As for `optinfer.sampling.BoundaryWeight`. The rate has the units of 1 / x, and its default
        suits the thesis's example with three parameters.

    References
    ----------
    P. Batlle, *Optimization-based Statistical Inference*, PhD thesis, Caltech (2025), Algorithm 6.

    Examples
    --------
    >>> from optinfer import examples, intervals
    >>> sampler, quantiles = intervals.BoundarySampler(rate=2), intervals.DirectQuantiles(20)
    >>> method = intervals.SlicedInverted(sampler=sampler, quantiles=quantiles)
    >>> method.survey(examples.difference_of_means().model, [3, 1], [1, -1], rng=0).points.shape
    (20, 2)
    """

    def draw(
        self,
        region: BergerBoosRegion,
        ends: Array,
        n_sets: int,
        n_points: int,
        rng: np.random.Generator,
        workers: int,
    ) -> Array:
        return _hit_and_run(region, self, 8, (n_sets, n_points), rng)


@dataclass(frozen=True)
class VGSSampler(Sampler):
    """Draw independent uniform points from the Berger-Boos set, by rejection from its ellipsoid.

    It needs a response of full column rank, and is practical only with a few parameters.

    References
    ----------
    P. Batlle, *Optimization-based Statistical Inference*, PhD thesis, Caltech (2025), Algorithm 4.

    Examples
    --------
    >>> from optinfer import examples, intervals
    >>> sampler, quantiles = intervals.VGSSampler(), intervals.DirectQuantiles(20)
    >>> method = intervals.SlicedInverted(sampler=sampler, quantiles=quantiles)
    >>> method.survey(examples.difference_of_means().model, [3, 1], [1, -1], rng=0).points.shape
    (20, 2)
    """

    def draw(
        self,
        region: BergerBoosRegion,
        ends: Array,
        n_sets: int,
        n_points: int,
        rng: np.random.Generator,
        workers: int,
    ) -> Array:
        A, b, ellipsoid = region
        samples = sampling.vgs_sample(ellipsoid, n_sets * n_points, A=A, b=b, rng=rng)
        return samples.points.reshape(n_sets, n_points, -1)


@dataclass(frozen=True)
class PolytopeSampler(Sampler):
    """Sample a polytope around the Berger-Boos set by Vaidya walks, with the thesis's defaults.

    The chains start on the segments from the polytope's Chebyshev centre to the functional's
    minimum and maximum. In many dimensions they do not mix, and most points lie outside the
    Berger-Boos set, so prefer `HitAndRunSampler` unless you are reproducing the thesis.

    Parameters
    ----------
    n_chains : int
        The number of chains, which must be even.
    n_random : int
        The number of randomly oriented faces that the polytope has in addition to its 4p others.
    radius : float
        The size of the walk's proposals.

    References
    ----------
    P. Batlle, *Optimization-based Statistical Inference*, PhD thesis, Caltech (2025), Algorithm 5.

    Examples
    --------
    >>> from optinfer import examples, intervals
    >>> sampler, quantiles = intervals.PolytopeSampler(n_chains=4), intervals.DirectQuantiles(20)
    >>> method = intervals.SlicedInverted(sampler=sampler, quantiles=quantiles)
    >>> method.survey(examples.difference_of_means().model, [3, 1], [1, -1], rng=0).points.shape
    (20, 2)
    """

    n_chains: int = 14
    n_random: int = 200
    radius: float = 0.5

    def __post_init__(self) -> None:
        as_count("n_chains", self.n_chains, minimum=2)
        as_count("n_random", self.n_random, minimum=0)
        as_positive("radius", self.radius)

    def draw(
        self,
        region: BergerBoosRegion,
        ends: Array,
        n_sets: int,
        n_points: int,
        rng: np.random.Generator,
        workers: int,
    ) -> Array:
        A, b = sampling.bounding_polytope(
            region.ellipsoid, A=region.A, b=region.b, n_random=self.n_random, rng=rng
        )
        starts = sampling.chain_starts(sampling.chebyshev_center(A, b).center, ends, self.n_chains)
        n_steps, starts = math.ceil(n_points / self.n_chains), np.tile(starts, (n_sets, 1))
        walks = sampling.vaidya_walk(
            A, b, starts, n_steps, radius=self.radius, rng=rng, workers=workers
        )
        by_step = walks.points.reshape(n_sets, self.n_chains, n_steps, -1).swapaxes(1, 2)
        return by_step.reshape(n_sets, self.n_chains * n_steps, -1)[:, :n_points]


def _hit_and_run(
    region: BergerBoosRegion,
    weight: sampling.BoundaryWeight | None,
    sweeps: int,
    shape: tuple[int, int],
    rng: np.random.Generator,
) -> Array:
    """The sets are consecutive parts of one chain, whose correlation lasts only a few points."""
    A, b, ellipsoid = region
    thin = sweeps * A.shape[1]
    steps, burn_in = math.prod(shape) * thin, _BURN_IN_SWEEPS * thin
    samples = sampling.hit_and_run(
        A, b, None, steps, ellipsoid=ellipsoid, weight=weight, thin=thin, burn_in=burn_in, rng=rng
    )
    return samples.points.reshape(*shape, -1)
