"""The Berger-Boos set of a linear Gaussian model, in the form that the samplers take."""

from typing import Any, NamedTuple

import numpy as np

from optinfer._calibration.plausible import PlausibleSet
from optinfer._checks import as_probability
from optinfer._typing import Array
from optinfer.models.base import structure_of
from optinfer.models.fitting.solvers import DenseSolver, solver_for
from optinfer.models.linear import LinearGaussian
from optinfer.sampling import Ellipsoid
from optinfer.sampling.region import Region
from optinfer.sampling.rounding import round_region

# The set reaches at least this far above the best fit's chi-square, so it always has an interior.
_LEAST_REACH = 1.0


class BergerBoosRegion(NamedTuple):
    """The result of `berger_boos_region`: the points in `ellipsoid` that satisfy ``A @ x <= b``."""

    A: Array
    b: Array
    ellipsoid: Ellipsoid


def berger_boos_region(model: LinearGaussian, y: Any, *, eta: float = 0.01) -> BergerBoosRegion:
    """Return the Berger-Boos set: the allowed parameters that are compatible with the data `y`.

    The set is bounded by a chi-square contour with as many degrees of freedom as the rank of `K`.
    If the fit is poor, it is enlarged to reach 1 above the best chi-square, so it is never empty.

    Parameters
    ----------
    model : LinearGaussian
        The model.
    y : array_like (m,)
        The observed data.
    eta : float
        The probability that the set misses the true parameters.

    Returns
    -------
    BergerBoosRegion
        The arguments for `optinfer.sampling.hit_and_run` and the other samplers.

    References
    ----------
    P. Batlle, *Optimization-based Statistical Inference*, PhD thesis, Caltech (2025), section 3.3.

    Examples
    --------
    >>> from optinfer import examples, intervals
    >>> model = examples.difference_of_means().model
    >>> A, b, ellipsoid = intervals.berger_boos_region(model, [3, 1], eta=0.01)
    >>> ellipsoid.contains([[4, 2], [9, 0]]).tolist()
    [True, False]
    """
    solver, observed = dense_solver(model), model.check_observation(y)
    return region_of(solver, solver.prepare(observed[None])[0], as_probability("eta", eta))


def dense_solver(model: Any) -> DenseSolver:
    structure = structure_of(model)
    if not (structure.linear and structure.noise.gaussian):
        raise TypeError(
            f"model must be a LinearGaussian to be sampled; got {type(model).__name__}. "
            'The method "calibrated" takes any model'
        )
    if not isinstance(solver := solver_for(structure), DenseSolver):
        raise ValueError(
            f"K, of shape {structure.mean.matrix.shape}, is too large to sample its Berger-Boos "
            'set; use the method "ssb"'
        )
    return solver


def region_of(
    solver: DenseSolver, data: Array, eta: float, reach: float = _LEAST_REACH
) -> BergerBoosRegion:
    best = float(solver.fit(data[None]).deviance[0])
    level = PlausibleSet.of(solver, data, best, eta, reach=max(reach, _LEAST_REACH)).level
    return BergerBoosRegion(*solver.space.inequalities(), Ellipsoid(solver.K, data, np.sqrt(level)))


def require_samplable(region: BergerBoosRegion) -> None:
    try:
        round_region(Region.parse(*region))
    except ValueError as error:
        raise ValueError(
            f'the Berger-Boos set cannot be sampled, as {error}, or use the method "calibrated"'
        ) from None
