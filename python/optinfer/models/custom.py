"""Any likelihood, with its simulator."""

from typing import Any

import numpy as np

from optinfer._checks import as_array, as_callable
from optinfer._typing import Array
from optinfer.models.base import Model, as_vectors
from optinfer.models.callables import relative_noise
from optinfer.models.calls import UserFunction, call_once, call_rows, describe_failure
from optinfer.models.space import ParameterSpace
from optinfer.models.starts import probe_points


class Likelihood(Model):
    """A model given by any log-likelihood, together with a simulator of its data.

    Use it when no other class fits. Those are much faster, because they know the noise, and they
    can also give residuals and plots.

    Parameters
    ----------
    log_likelihood : callable
        ``log_likelihood(x, y)`` returns a number, for parameters (p,) and one observation (m,). It
        should be smooth in `x`. Terms that depend on `y` alone may be left out.
    simulate : callable
        ``simulate(x, rng)`` returns one observation (m,), and takes all its random numbers from the
        NumPy generator `rng`. Intervals are less noisy if, for a given state of `rng`, a small
        change of `x` changes the result only a little.
    bounds : (lower, upper)
        Limits of the parameters, in any form that `LinearModel` takes. They also set the number of
        parameters, p.
    constraints : scipy.optimize.LinearConstraint or list of them, optional
        Further linear constraints on the parameters.
    guess : array_like (p,), optional
        An extra starting point for the search for the best fit.
    vectorized : bool
        Whether `log_likelihood` takes batches (n, p) and (n, m) and returns (n,). This makes
        calibration by simulation much faster.
    names : list of str, optional
        The names of the parameters.

    Examples
    --------
    >>> import numpy as np
    >>> from optinfer import models
    >>> model = models.Likelihood(
    ...     lambda x, y: np.sum(np.log(x[0]) - x[0] * y),
    ...     lambda x, rng: rng.exponential(1 / x[0], 4),
    ...     bounds={"rate": (0.01, 100)},
    ... )
    >>> round(model.fit([0.5, 1.0, 2.5, 4.0])["rate"], 4)
    0.5
    """

    def __init__(
        self,
        log_likelihood: UserFunction,
        simulate: UserFunction,
        *,
        bounds: Any,
        constraints: Any = None,
        guess: Any = None,
        vectorized: bool = False,
        names: Any = None,
    ) -> None:
        self.log_likelihood = as_callable("log_likelihood", log_likelihood)
        self.simulator, self.vectorized = as_callable("simulate", simulate), vectorized
        self.space, self.guess = ParameterSpace.with_guess(guess, bounds, constraints, names)
        x, y = self._probe()
        self.n_data = len(y)
        self.rounding = relative_noise(lambda points: self.deviance(points, y), self.space, x[None])

    def deviance(self, x: Array, y: Array) -> Array:
        x, y = as_vectors("x", x, self.n_parameters), as_vectors("y", y, self.n_data)
        shape = np.broadcast_shapes(x.shape[:-1], y.shape[:-1])
        batches = (
            np.broadcast_to(values, (*shape, size)).reshape(-1, size)
            for values, size in ((x, self.n_parameters), (y, self.n_data))
        )
        values = call_rows("log_likelihood", self.log_likelihood, self.vectorized, 1, *batches)
        if (values == np.inf).any():
            point = np.broadcast_to(x, (*shape, self.n_parameters)).reshape(len(values), -1)
            place = self.space.describe_point(point[(values == np.inf).argmax()])
            raise ValueError(
                f"the likelihood has no maximum: log_likelihood is +inf at {place}; "
                "narrow the bounds"
            )
        return np.where(np.isnan(values), np.inf, -2 * values).reshape(shape)

    def draw(self, x: Array, n: int, rng: np.random.Generator) -> Array:
        draws = [self.simulator(x.copy(), rng) for _ in range(n)]
        name = f"the result of simulate at {self.space.describe_point(x)}"
        return as_array(name, draws, ndim=(1, 2)).reshape(n, -1)

    def failure(self, x: Array, y: Array) -> str | None:
        """Return how `log_likelihood` fails at the point `x`, or None if it does not."""
        cause = describe_failure("log_likelihood", self.log_likelihood, self.vectorized, 1, x, y)
        return None if cause == "log_likelihood returned inf" else self.space.at_point(cause, x)

    def _probe(self) -> tuple[Array, Array]:
        """Return the first point where both functions work, and an observation from there."""
        errors = []
        for x in probe_points(self.space, self.guess):
            try:
                y = self.draw(x, 1, np.random.default_rng(0))[0]
                value = call_once(self.log_likelihood, self.vectorized, x, y)
            except Exception as error:
                errors.append(error)
                continue
            if value.size != 1:
                raise ValueError(
                    "log_likelihood must return one number, the sum over the data; "
                    f"got shape {value.shape}"
                )
            return x, y
        raise ValueError(
            f"simulate(x, rng) or log_likelihood(x, y) failed at all {len(errors)} points tried in "
            f"the bounds, which give {self.space.size} parameter(s): {errors[0]!r}"
        ) from errors[0]
