"""Coordinates for a nonlinear fit whose parameters nearly cancel, as in ``a + b * julian_day``.

Finite differences along the parameters cannot resolve the direction in which they cancel, and
normal equations square the loss. Along axes of unit information nothing is lost.
"""

from dataclasses import dataclass, replace

import numpy as np
import scipy.linalg
import scipy.sparse

from optinfer._typing import Array
from optinfer.models.callables import BatchFunction, relative_noise
from optinfer.models.fitting.local import Fits
from optinfer.models.means import FunctionMean, LinearMean
from optinfer.models.noise.opaque import OpaqueNoise
from optinfer.models.space import ParameterSpace
from optinfer.models.structure import Chart, Structure

# The share of a parameter's effect that others cannot mimic, below which a chart is tried. Second
# differences of a deviance lose digits much sooner than first differences of a mean.
_WEAK, _WEAK_WITHOUT_MEAN = 1e-3, 3e-2
# Terms of this many standard deviations may cancel, whatever the descent's rounded curvature says.
_LARGE = 1e4
# Below this share a fit is wrong without a chart.
_HOPELESS = 1e-5
# Each round measures the axes anew along the last ones, and stretches none more than this.
_ROUNDS, _MOST_STRETCH = 8, 1e5


def with_chart(structure: Structure, y: Array, best: Fits) -> Structure | None:
    """Return the structure with a chart around its `best` fit, if it needs one."""
    weak = _WEAK if structure.noise.has_mean else _WEAK_WITHOUT_MEAN
    space, x, spread = structure.space, best.x[0], best.spread[0]
    suspect = best.independence.min() < weak**2 or (np.abs(x) > _LARGE * spread).any()
    if structure.chart is not None or not suspect or np.isinf(best.deviance[0]):
        return None
    root = _root(structure, x, spread)
    felt = np.linalg.norm(root, axis=1) * spread > 0.5
    moving = np.flatnonzero((space.upper > space.lower) & felt)
    if not 1 < len(moving) <= root.shape[1]:
        return None
    axes = np.diag(spread)
    root = spread[:, None] * root
    if np.linalg.cond(root[moving]) < 1 / weak:
        return None
    for _ in range(_ROUNDS):
        r = np.asarray(np.linalg.qr(root[moving].T, mode="r"))
        lost = np.flatnonzero(np.abs(np.diag(r)) < 1 / _MOST_STRETCH)
        r[lost, lost] = 1 / _MOST_STRETCH
        axes[:, moving] = scipy.linalg.solve_triangular(r, axes[:, moving].T, trans="T").T
        chart = _chart(structure, x, axes.copy(), spread, y)
        if np.linalg.cond(r) < 3:
            break
        root = _root(chart.structure, np.zeros(space.size), np.ones(space.size))
    shares = 1 / np.abs(axes / spread[:, None]).max(axis=0)
    real = _is_quadratic(chart.structure, y)
    if real[shares < weak].all():
        reach = np.maximum(space.units, np.linalg.norm(axes, axis=1))
        return replace(structure, space=replace(space, reach=reach), chart=chart)
    # An axis fails if the data do not identify it, or it bends, or it is lost to rounding.
    for j in np.flatnonzero(real & (shares < _HOPELESS)):
        first, second = np.sort(np.argsort(-np.abs(axes[:, j] / spread))[:2])
        raise ValueError(
            f"{space.describe(first)} and {space.describe(second)} are too nearly collinear for "
            "double precision. Centre the variable that they multiply, as in a + b * (t - t0)"
        )
    return None


def _root(structure: Structure, x: Array, spread: Array) -> Array:
    """Return a root (p, r) of the information that keeps the digits of its weak directions."""
    if structure.noise.has_mean:
        return structure.information_root(x)[0]
    # The information is the variance of the slope, which unlike a curvature needs no squaring.
    y = structure.draw(x, 32 + 4 * len(x), np.random.default_rng(0))
    points = np.tile(x, (len(y), 1))
    slopes = structure.differentiate(
        points, y, *structure.evaluate(points, y), np.tile(spread, (len(y), 1))
    )[0]
    return np.asarray(np.nan_to_num(slopes.T, posinf=0, neginf=0) / np.sqrt(4 * len(y)))


def _is_quadratic(structure: Structure, y: Array) -> Array:
    """Return along which axes the deviance rises as it should for a unit Fisher information."""
    p = structure.space.size
    y = structure.predict(np.zeros(p)) if structure.noise.has_mean else y
    steps = np.array([0.0, 0.5, -0.5, 1.5, -1.5])
    deviance = structure.deviance(steps[:, None, None] * np.eye(p), y)
    with np.errstate(all="ignore"):
        short, long = ((deviance[i] + deviance[i + 1]) / 2 - deviance[0] for i in (1, 3))
        return np.asarray(
            (np.abs(np.log(4 * short)) < 1) & (np.abs(np.log(long / short / 9)) < 0.4)
        )


def _chart(structure: Structure, origin: Array, axes: Array, spread: Array, y: Array) -> Chart:
    space, p = structure.space, structure.space.size
    fixed = space.upper == space.lower
    bounded = ~fixed & (np.isfinite(space.lower) | np.isfinite(space.upper))
    rows, low, high = space.rows_about(origin, np.flatnonzero(bounded))
    reach = np.where(fixed, 0.0, np.inf)
    inner = ParameterSpace(-reach, reach, scipy.sparse.csr_array(rows @ axes), low, high)
    source = _Charted(structure, origin, axes, inner, structure.noise.size)
    if structure.noise.has_mean:
        forward = BatchFunction(
            "forward", source.mean, inner.box, vectorized=True, guess=np.zeros(p)
        )
        charted = Structure(inner, FunctionMean(forward, None, None), structure.noise)
    else:
        near = np.ones((1, p)) * ~fixed
        source.rounding = relative_noise(lambda z: source.deviance(z, y), inner, near)
        charted = Structure(inner, LinearMean(np.eye(p)), OpaqueNoise(source))
    return Chart(charted, space, origin, axes, spread)


@dataclass
class _Charted:
    """A model as a function of a chart's coordinates."""

    structure: Structure
    origin: Array
    axes: Array
    space: ParameterSpace
    n_data: int
    rounding: float = 0.0

    def mean(self, z: Array) -> Array:
        return self.structure.mean(self._points(z))

    def deviance(self, x: Array, y: Array) -> Array:
        return self.structure.deviance(self._points(x), y)

    def draw(self, x: Array, n: int, rng: np.random.Generator) -> Array:
        return self.structure.draw(self._points(x), n, rng)

    def failure(self, x: Array, y: Array) -> str | None:
        return self.structure.failure(self._points(x), y)

    def _points(self, z: Array) -> Array:
        return np.asarray(self.origin + z @ self.axes.T)
