"""The value, gradient and curvature of any model's deviance, on batches of points."""

from abc import abstractmethod

import numpy as np

from optinfer._display import format_value
from optinfer._typing import Array
from optinfer.models.base import Model, as_vectors
from optinfer.models.callables import distinct_rows
from optinfer.models.starts import typical_spread


class MeanModel(Model):
    """A model whose likelihood depends on the parameters through the mean of the data.

    Fits then need first derivatives only, and observations at one point share a prediction.
    The deviance is zero when the data equal their mean.
    """

    @abstractmethod
    def predict(self, x: Array) -> Array:
        """Return the mean of the data, (..., m), at parameters (..., p); NaN where undefined."""

    @abstractmethod
    def misfit(self, mean: Array, y: Array) -> Array:
        """Return the deviance of `y` from `mean`."""

    @abstractmethod
    def misfit_derivatives(
        self, x: Array, y: Array, mean: Array, spread: Array
    ) -> tuple[Array, Array]:
        """Return the deviance's gradient (n, p) and Gauss-Newton curvature (n, p, p).

        `spread` (n, p) is each parameter's uncertainty, which sizes finite differences.
        """

    def deviance(self, x: Array, y: Array) -> Array:
        x, y = as_vectors("x", x, self.n_parameters), as_vectors("y", y, self.n_data)
        with np.errstate(all="ignore"):
            return _nan_to_inf(self.misfit(self.predict(x), y))


def evaluate(model: Model, x: Array, y: Array) -> tuple[Array, Array]:
    """Return the deviance (n,), infinite where undefined, and the means (n, m) or (n, 0)."""
    with np.errstate(all="ignore"):
        if not isinstance(model, MeanModel):
            return _nan_to_inf(model.deviance(x, y)), np.empty((len(x), 0))
        first, position = distinct_rows(x)
        mean = model.predict(x) if len(first) == len(x) else model.predict(x[first])[position]
        return _nan_to_inf(model.misfit(mean, y)), mean


def differentiate(
    model: Model, x: Array, y: Array, deviance: Array, mean: Array, spread: Array
) -> tuple[Array, Array]:
    """Return the gradient and a positive semidefinite curvature, given `evaluate`'s results."""
    with np.errstate(all="ignore"):
        if isinstance(model, MeanModel):
            return model.misfit_derivatives(x, y, mean, spread)
        gradient, hessian = _differences(model, x, y, deviance, spread)
        return gradient, _absolute(hessian, spread)


def information(model: Model, x: Array, rng: np.random.Generator | None = None) -> Array:
    """Return the Fisher information (p, p) at the point `x`.

    For a model without a mean it is the curvature averaged over 64 simulated observations.
    """
    if isinstance(model, MeanModel):
        y = model.predict(x[None])
    else:
        y = model.draw(x, 64, np.random.default_rng(rng or 0))
    points = np.tile(x, (len(y), 1))
    deviance, mean = evaluate(model, points, y)
    if not np.isfinite(deviance).all():
        raise ValueError(describe_undefined(model, x, y[0]))
    spread = typical_spread(model.space, points)
    if isinstance(model, MeanModel):
        return np.asarray(model.misfit_derivatives(points, y, mean, spread)[1][0] / 2)
    hessian = _differences(model, points, y, deviance, spread)[1].mean(axis=0, keepdims=True)
    return np.asarray(_absolute(hessian, spread[:1])[0] / 2)


def describe_undefined(model: Model, x: Array, y: Array) -> str:
    return model.failure(x, y) or f"the likelihood drops to zero at x = {format_value(x)}"


def _nan_to_inf(deviance: Array) -> Array:
    return np.where(np.isnan(deviance), np.inf, deviance)


def _differences(
    model: Model, x: Array, y: Array, deviance: Array, spread: Array
) -> tuple[Array, Array]:
    """Fit a parabola along each axis, through points on both sides where the bounds allow."""
    n, p = x.shape
    lower, upper = model.space.lower, model.space.upper
    noise = model.rounding * np.abs(deviance)[:, None]
    steps = np.minimum(np.clip(3 * noise**0.25, 1e-3, 0.3) * spread, (upper - lower) / 4)
    near = np.where(x + 2 * steps > upper, -steps, steps)
    far = np.where((x - near < lower) | (x - near > upper), 2 * near, -near)

    def rise(offset: Array, axes: list[int], rows: Array | slice = slice(None)) -> Array:
        moved = x[rows].copy()
        moved[:, axes] += offset[rows][:, axes]
        moved = np.clip(moved, lower, upper)
        return np.asarray(_nan_to_inf(model.deviance(moved, y[rows])) - deviance[rows])

    gradient, hessian, rises = np.zeros((n, p)), np.zeros((n, p, p)), np.zeros((n, p))
    free = np.flatnonzero(upper > lower).tolist()
    for k, j in enumerate(free):
        one, two = rise(near, [j]), rise(far, [j])
        # Beside a place where the likelihood ends, both points go on the other side.
        edge = np.flatnonzero(np.isinf(one) | np.isinf(two))
        if len(edge):
            near[edge, j] *= np.where(np.isinf(one[edge]), -1, 1)
            far[edge, j] = 2 * near[edge, j]
            one[edge], two[edge] = rise(near, [j], edge), rise(far, [j], edge)
        rises[:, j] = one
        hessian[:, j, j] = 2 * (two / far[:, j] - one / near[:, j]) / (far[:, j] - near[:, j])
        gradient[:, j] = one / near[:, j] - hessian[:, j, j] * near[:, j] / 2
        for i in free[:k]:
            mixed = (rise(near, [i, j]) - rises[:, i] - one) / (near[:, i] * near[:, j])
            hessian[:, i, j] = hessian[:, j, i] = mixed
    return gradient, np.where(np.isfinite(hessian), hessian, 0)


def _absolute(hessian: Array, spread: Array) -> Array:
    """Flip negative eigenvalues, so that Newton's step goes downhill."""
    units = spread[:, None] * spread[:, :, None]
    values, vectors = np.linalg.eigh(hessian * units)
    return np.asarray((vectors * np.abs(values)[:, None]) @ vectors.swapaxes(1, 2) / units)
