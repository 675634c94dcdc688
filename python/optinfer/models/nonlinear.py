"""A nonlinear forward model with Gaussian noise."""

from typing import Any

import numpy as np

from optinfer._typing import Array
from optinfer.models.base import as_vectors
from optinfer.models.callables import BatchFunction, UserFunction, distinct_rows
from optinfer.models.noise import GaussianNoise
from optinfer.models.quadratic import apply
from optinfer.models.smooth import MeanModel
from optinfer.models.space import ParameterSpace


class NonlinearGaussian(MeanModel):
    """The model ``y = forward(x) + noise``, with Gaussian noise of known covariance.

    Parameters
    ----------
    forward : callable
        Maps parameters (p,) to the mean of the data (m,). Where it raises or returns NaN the
        parameters count as impossible; if that could change an answer, an error says so.
    sigma : float or array_like (m,), optional
        The standard deviation of the noise. Give this or `cov`.
    cov : array_like (m, m), optional
        The covariance of the noise.
    bounds : (lower, upper)
        Limits of the parameters. Their length gives p. Searches for the best fit cover this box,
        so finite and honest limits make them more reliable.
    jacobian : callable, optional
        The derivatives of `forward`, (m, p). By default they are finite differences.
    constraints : scipy.optimize.LinearConstraint or list of them, optional
        Further limits on the parameters.
    guess : array_like (p,), optional
        A point that searches try besides their own.
    vectorized : bool
        Whether `forward` and `jacobian` take a batch (n, p) and return one result for each row.
        This makes calibration by simulation much faster.
    """

    def __init__(
        self,
        forward: UserFunction,
        *,
        sigma: Any = None,
        cov: Any = None,
        bounds: Any,
        jacobian: UserFunction | None = None,
        constraints: Any = None,
        guess: Any = None,
        vectorized: bool = False,
    ) -> None:
        self.space = ParameterSpace.parse(
            None if guess is None else np.size(guess), bounds, constraints
        )
        self.guess = None if guess is None else self.space.check_point("guess", guess)
        self.forward = BatchFunction(
            "forward",
            forward,
            self.space,
            jacobian=jacobian,
            vectorized=vectorized,
            guess=self.guess,
        )
        if len(self.forward.shape) > 1:
            raise ValueError(
                f"forward must return a vector; got shape {self.forward.shape}. "
                "Flatten it, and the data likewise, with ravel()"
            )
        self.n_data = self.forward.size
        self.noise = GaussianNoise(sigma, cov, self.n_data)

    def predict(self, x: Array) -> Array:
        x = as_vectors("x", x, self.n_parameters)
        points = x.reshape(-1, self.n_parameters)
        return self.forward(points).reshape(*x.shape[:-1], self.n_data)

    def misfit(self, mean: Array, y: Array) -> Array:
        white = self.noise.whiten(y - mean)
        return np.asarray(np.einsum("...i,...i->...", white, white))

    def misfit_derivatives(
        self, x: Array, y: Array, mean: Array, spread: Array
    ) -> tuple[Array, Array]:
        first, position = distinct_rows(x)
        slopes = self.forward.jacobian(x[first], mean[first], spread[first])
        white = self.noise.whiten(slopes.swapaxes(1, 2))
        gradient = 2 * apply(white[position], self.noise.whiten(mean - y))
        return gradient, 2 * (white @ white.swapaxes(1, 2))[position]

    def draw(self, x: Array, n: int, rng: np.random.Generator) -> Array:
        mean = self.predict(x)
        if not np.isfinite(mean).all():
            raise ValueError(f"cannot simulate: {self.forward.failure(x)}")
        return np.asarray(mean + self.noise.colour(rng.standard_normal((n, self.n_data))))

    def failure(self, x: Array, y: Array) -> str | None:
        """Say how `forward` fails at the point `x`, if it does."""
        return self.forward.failure(x)

    def check_derivatives(self, x: Array) -> None:
        self.forward.check_jacobian(x)
