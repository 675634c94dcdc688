"""Models whose mean is a user's function of the parameters."""

from typing import Any

import numpy as np

from optinfer._labels import aligned, first_labels
from optinfer._typing import Array
from optinfer.models.base import StructuredModel
from optinfer.models.callables import BatchFunction
from optinfer.models.calls import UserFunction
from optinfer.models.means import FunctionMean
from optinfer.models.noise import GaussianNoise, PoissonNoise, as_noise
from optinfer.models.noise.base import NoiseChoice
from optinfer.models.noise.gaussian import GaussianErrors
from optinfer.models.space import ParameterSpace
from optinfer.models.starts import probe_points
from optinfer.models.structure import Structure


class NonlinearModel(StructuredModel):
    """A nonlinear model: the expected data are ``response @ forward(x) + background``.

    It takes the noise of your choice. For Gaussian or Poisson noise, use `NonlinearGaussian` or
    `NonlinearPoisson`. If `forward` is linear, a `LinearModel` is much faster.

    Parameters
    ----------
    forward : callable
        Maps the parameters (p,) to a vector: the expected data, or the true spectrum if there is a
        `response`. Parameters at which it raises an exception or returns NaN count as impossible.
        If that could change a result, an error says so.
    noise : Noise
        The distribution of the data around their expected values, such as `NegativeBinomial`.
    response : array_like, DataFrame or sparse matrix (m, k), optional
        The detector's response, which folds the k values of `forward` into the m data bins.
    background : float or array_like (m,), optional
        A known background, which is added after the response.
    bounds : (lower, upper)
        Limits of the parameters, in any form that `LinearModel` takes. They, or the names, set the
        number of parameters. The global search for the best fit covers this box, so it is more
        reliable if the limits are finite and realistic.
    jacobian : callable, optional
        Returns the derivatives of `forward`, with one column for each parameter. The default is
        finite differences.
    constraints : scipy.optimize.LinearConstraint or list of them, optional
        Further linear constraints on the parameters.
    guess : array_like (p,), optional
        An extra starting point for the search for the best fit.
    vectorized : bool
        Whether `forward` and `jacobian` take a batch of points (n, p) and return one result for
        each row. This makes simulations faster.
    names : list of str, optional
        The names of the parameters.

    Examples
    --------
    >>> import numpy as np
    >>> from optinfer import models
    >>> t = np.arange(4.0)
    >>> noise, box = models.NegativeBinomial(0.05), ([1, 1], [99, 9])
    >>> model = models.NonlinearModel(lambda x: x[0] * x[1] ** t, noise=noise, bounds=box)
    >>> model.fit([10, 20, 40, 80]).x.round(3)
    array([10.,  2.])
    """

    def __init__(
        self,
        forward: UserFunction,
        *,
        noise: NoiseChoice,
        response: Any = None,
        background: Any = None,
        bounds: Any,
        jacobian: UserFunction | None = None,
        constraints: Any = None,
        guess: Any = None,
        vectorized: bool = False,
        names: Any = None,
    ) -> None:
        labels = first_labels(response, *as_noise(noise).arguments.values(), background)
        space, start = ParameterSpace.with_guess(guess, bounds, constraints, names)
        self.forward = BatchFunction(
            "forward", forward, space, jacobian=jacobian, vectorized=vectorized, guess=start
        )
        response = aligned("response", response, labels, 0)
        mean = FunctionMean(self.forward, response, aligned("background", background, labels))

        def means() -> Array:
            values = mean(probe_points(space, start))
            return np.asarray(values[np.isfinite(values).all(axis=1)])

        law = noise.for_data(mean.size, labels, means)
        super().__init__(Structure(space, mean, law, start), labels)


class NonlinearGaussian(NonlinearModel):
    """The model ``y = forward(x) + noise``, with Gaussian noise of known covariance.

    Use it for a chi-square fit of a curve to points with error bars.

    Parameters
    ----------
    forward : callable
        Maps the parameters (p,) to the expected data (m,), or to the true spectrum if there is a
        `response`.
    sigma : float or array_like (m,), optional
        The standard deviation of the noise in each datum. Give either this or `cov`.
    cov : array_like (m, m), optional
        The covariance of the noise. It may be singular.
    response, background, bounds, jacobian, constraints, guess, vectorized, names
        As for `NonlinearModel`.

    Examples
    --------
    >>> import numpy as np
    >>> from optinfer import models
    >>> t = np.linspace(0, 5, 20)
    >>> decay = models.NonlinearGaussian(
    ...     lambda x: x[0] * np.exp(-x[1] * t), sigma=0.1, bounds={"size": (0, 50), "rate": (0, 9)}
    ... )
    >>> round(decay.fit(10 * np.exp(-0.8 * t))["rate"], 4)
    0.8
    """

    noise: GaussianNoise

    def __init__(
        self,
        forward: UserFunction,
        *,
        sigma: Any = None,
        cov: Any = None,
        response: Any = None,
        background: Any = None,
        bounds: Any,
        jacobian: UserFunction | None = None,
        constraints: Any = None,
        guess: Any = None,
        vectorized: bool = False,
        names: Any = None,
    ) -> None:
        super().__init__(
            forward,
            noise=GaussianErrors(sigma, cov),
            response=response,
            background=background,
            bounds=bounds,
            jacobian=jacobian,
            constraints=constraints,
            guess=guess,
            vectorized=vectorized,
            names=names,
        )


class NonlinearPoisson(NonlinearModel):
    """Independent counts ``y ~ Poisson(response @ forward(x) + background)``.

    Use it to fit a histogram or a spectrum of counts with a nonlinear function. It stays valid in
    bins with few counts or none.

    Parameters
    ----------
    forward : callable
        Maps the parameters (p,) to the expected counts (m,), or to the true spectrum if there is a
        `response`.
    response, background, bounds, jacobian, constraints, guess, vectorized, names
        As for `NonlinearModel`.

    Examples
    --------
    >>> import numpy as np
    >>> from optinfer import models
    >>> energy = np.array([1.0, 2.0, 4.0])
    >>> model = models.NonlinearPoisson(
    ...     lambda x: x[0] * energy ** -x[1], bounds=([0, 0], [1e3, 5]), names=["norm", "index"]
    ... )
    >>> round(model.fit([160, 40, 10])["index"], 4)
    2.0
    """

    def __init__(
        self,
        forward: UserFunction,
        *,
        response: Any = None,
        background: Any = None,
        bounds: Any,
        jacobian: UserFunction | None = None,
        constraints: Any = None,
        guess: Any = None,
        vectorized: bool = False,
        names: Any = None,
    ) -> None:
        super().__init__(
            forward,
            noise=PoissonNoise(),
            response=response,
            background=background,
            bounds=bounds,
            jacobian=jacobian,
            constraints=constraints,
            guess=guess,
            vectorized=vectorized,
            names=names,
        )
