"""The global search for the best fit of one observation."""

from dataclasses import dataclass

import numpy as np
import scipy.special

from optinfer._errors import ConvergenceError
from optinfer._resources import progress_bar
from optinfer._typing import Array
from optinfer.models.base import Model
from optinfer.models.fitting import Fits, fit_batch, refuse_obstacles
from optinfer.models.functional import Quantity
from optinfer.models.smooth import MeanModel, describe_undefined, differentiate, evaluate
from optinfer.models.starts import sobol_points, typical_spread, widest_spread

# How dense each scan is, beside the first.
_GROWTH = (1, 4, 8, 8)
# So many minima are points of a flat valley, of which further scans would only find more.
_MOST_MODES = 100


@dataclass(frozen=True)
class GlobalFit:
    """What a global search found.

    Attributes
    ----------
    modes : Fits
        The distinct local minima within the margin, the best first.
    samples, sample_deviance : ndarray (n, p) and (n,)
        The points that were scanned.
    """

    modes: Fits
    samples: Array
    sample_deviance: Array

    @property
    def x(self) -> Array:
        return np.asarray(self.modes.x[0])

    @property
    def deviance(self) -> float:
        return float(self.modes.deviance[0])


def fit_global(
    model: Model,
    y: Array,
    rng: np.random.Generator,
    quantity: Quantity | None = None,
    mu: float = 0.0,
    *,
    starts: Array | None = None,
    margin: float = 30.0,
    effort: float = 1.0,
) -> GlobalFit:
    """Find the best fit of the observation `y` (m,), and other minima within `margin` of it.

    The space is scanned, and fits start from the points that are better than their neighbours.
    The scan is repeated, more densely, while it finds new minima or the fit is implausibly bad.
    `quantity` and `mu` confine the fit to a slice; `starts` (k, p) are tried too. `effort`
    multiplies the number of points.
    """
    given = [x for x in (starts, model.guess) if x is not None]
    samples, values, found = [], [], []
    known = 1
    bar = progress_bar(None, "starts of the best fit")
    for level, growth in enumerate(_GROWTH):
        size = effort * growth * min(model.n_parameters, 16)
        unit, points = sobol_points(model.space, int(96 * size) + 8, rng, linear=level % 2 == 1)
        deviance = evaluate(model, points, np.broadcast_to(y, (len(points), len(y))))[0]
        samples.append(points)
        values.append(deviance)
        chosen = _promising(unit, deviance, int(4 * size + 6 * effort * growth) + 1)
        begin = np.vstack([points[chosen], *([] if level else given)])
        if not len(begin):
            continue
        found.append(
            fit_batch(model, y, begin, quantity, mu, tolerance=3e-3, margin=margin, strict=False)
        )
        modes = _distinct(model, y, Fits.join(found), margin)
        found = [modes]
        bar.update(len(begin))
        plausible = quantity is not None or _plausible(model, modes.deviance[0])
        if len(modes.x) >= _MOST_MODES or (plausible and len(modes.x) <= known):
            break
        known = len(modes.x)
    bar.close()
    if not found:
        raise ValueError(
            f"the data have no likelihood at any of the {sum(map(len, samples))} points tried: "
            f"{describe_undefined(model, samples[0][0], y)}"
        )
    model.check_derivatives(found[0].x[0])
    modes = fit_batch(model, y, found[0].x, quantity, mu, tolerance=1e-12, strict=False)
    modes = modes[np.argsort(modes.deviance, kind="stable")]
    refuse_obstacles(model, y[None], modes[:1])
    if not modes.converged[0] and np.isfinite(modes.deviance[0]):
        modes = Fits.join(
            [fit_batch(model, y, modes.x[0], quantity, mu, tolerance=1e-6), modes[1:]]
        )
        if not modes.converged[0]:
            raise ConvergenceError(
                f"the best fit did not converge; it was last at x = {modes.x[0]}. If that is far "
                "out, the likelihood has no maximum: give finite bounds"
            )
    return GlobalFit(modes, np.vstack(samples), np.concatenate(values))


def _plausible(model: Model, deviance: float) -> bool:
    return not isinstance(model, MeanModel) or scipy.special.chdtrc(model.n_data, deviance) > 1e-4


def _promising(unit: Array, deviance: Array, count: int) -> Array:
    """Return the best points among those that beat their neighbours, then a few of the others."""
    from scipy.spatial import KDTree

    finite = np.flatnonzero(np.isfinite(deviance))
    order = finite[np.argsort(deviance[finite], kind="stable")][: 40 * count]
    if not len(order):
        return order
    neighbours = KDTree(unit).query(unit[order], k=min(unit.shape[1] + 3, len(unit)))[1]
    lowest = deviance[order] <= deviance[neighbours].min(axis=1)
    return np.concatenate([order[lowest], order[~lowest][:2]])[:count]


def _distinct(model: Model, y: Array, fits: Fits, margin: float) -> Fits:
    """Keep the fits within the margin that are not within a fifth of an error of a better one."""
    fits = fits[np.argsort(fits.deviance, kind="stable")]
    fits = fits[fits.deviance <= fits.deviance[0] + margin]
    if np.isinf(fits.deviance[0]):
        return fits[:1]
    kept, rest = [], np.arange(len(fits.x))
    while len(rest):
        kept.append(rest[0])
        best = fits[rest[:1]]
        spread = typical_spread(model.space, best.x)
        curvature = differentiate(model, best.x, y[None], best.deviance, best.mean, spread)[1][0]
        offsets = fits.x[rest] - best.x
        distance = np.einsum("ni,ij,nj->n", offsets, np.nan_to_num(curvature), offsets)
        distance += ((10 * offsets / widest_spread(model.space, best.x)) ** 2).sum(axis=1)
        rest = rest[distance > 0.1]
    return fits[np.array(kept)]
