"""What every model provides."""

import functools
from abc import ABC, abstractmethod
from typing import Any

import numpy as np

from optinfer._checks import as_array, as_count, as_instance
from optinfer._histograms import is_histogram, refuse_weighted, require_same_bins
from optinfer._labels import Labels, aligned
from optinfer._resources import require_memory
from optinfer._typing import Array, Seed
from optinfer.models.fitting.result import FitResult, fit_result
from optinfer.models.means import LinearMean
from optinfer.models.noise import Noise
from optinfer.models.noise.opaque import OpaqueNoise
from optinfer.models.space import ParameterSpace
from optinfer.models.structure import Structure


class Model(ABC):
    """The base class of all models: a likelihood, a simulator and a parameter space.

    Use it only to write a model class of your own; `Likelihood` does the same with two functions. A
    subclass sets `space` and `n_data`, and defines `deviance` and `draw`.

    Attributes
    ----------
    space : ParameterSpace
        The allowed values of the parameters.
    n_data : int
        The number of values in one observation, m.
    guess : ndarray (p,) or None
        An extra starting point for the search for the best fit.
    rounding : float
        The relative rounding error of the deviance, which sets the steps of finite differences.

    Examples
    --------
    The mean lifetime of four decays:

    >>> import numpy as np
    >>> from optinfer import models
    >>> class Lifetime(models.Model):
    ...     space, n_data = models.ParameterSpace.parse(1, (0.1, 100)), 4
    ...
    ...     def deviance(self, x, y):
    ...         return 2 * np.sum(np.log(x) + y / x, axis=-1)
    ...
    ...     def draw(self, x, n, rng):
    ...         return rng.exponential(x, (n, 4))
    >>> Lifetime().fit([0.5, 1.0, 2.5, 4.0]).x.round(3)
    array([2.])
    """

    space: ParameterSpace
    n_data: int
    guess: Array | None = None
    rounding: float = 0.0
    _data_labels: Labels = None

    @property
    def n_parameters(self) -> int:
        """The length of the parameter vector."""
        return self.space.size

    @functools.cached_property
    def names(self) -> tuple[str, ...]:
        """The names of the parameters; by default ``x0``, ``x1`` and so on."""
        return self.space.names

    @abstractmethod
    def deviance(self, x: Array, y: Array) -> Array:
        """Return -2 times the log-likelihood, up to a term that depends on `y` alone.

        `x` has shape (..., p) and `y` has shape (..., m); their leading axes broadcast.
        """

    @abstractmethod
    def draw(self, x: Array, n: int, rng: np.random.Generator) -> Array:
        """Return `n` simulated observations (n, m). Unlike `simulate`, it does not check `x`."""

    def simulate(self, x: Any, n: int | None = None, *, rng: Seed = None) -> Array:
        """Simulate data at the true parameters `x`.

        Parameters
        ----------
        x : array_like (p,) or dict
            The true parameters, in order or by name.
        n : int, optional
            The number of observations. The default is a single one.
        rng : int or numpy.random.Generator, optional
            The seed of the random numbers.

        Returns
        -------
        ndarray (m,) or (n, m)
            The simulated observations.

        Examples
        --------
        >>> from optinfer import models
        >>> model = models.LinearPoisson([[1.0], [2.0]], background=3, names=["signal"])
        >>> model.simulate({"signal": 5}, 1000, rng=0).shape
        (1000, 2)
        """
        count = 1 if n is None else as_count("n", n)
        require_memory(24.0 * count * self.n_data, f"simulating {count:,} observations", "lower n")
        draws = self.draw(self.space.check_point("x", x), count, np.random.default_rng(rng))
        return draws[0] if n is None else draws

    def fit(self, y: Any, *, rng: Seed = None) -> FitResult:
        """Fit one observation by maximum likelihood, within the bounds and constraints.

        Parameters
        ----------
        y : array_like (m,)
            The observed data.
        rng : int or numpy.random.Generator, optional
            Seeds the global search of a nonlinear model. The default is a fixed seed, so that a fit
            is reproducible.

        Returns
        -------
        FitResult
            The best parameters, their errors and the goodness of fit.

        Examples
        --------
        >>> from optinfer import models
        >>> line = models.LinearGaussian([[1, 0], [1, 1], [1, 2]], sigma=1, names=["a", "b"])
        >>> fit = line.fit([1.0, 3.0, 5.0])
        >>> round(fit["b"], 6), fit.errors.round(3)
        (2.0, array([0.913, 0.707]))
        """
        return fit_result(self._parts(), self.check_observation(y), rng)

    def check_data(self, y: Any) -> Array:
        """Return `y` as an array of shape (m,) or (n, m), or raise an error that says why not."""
        return _as_data(y, self._data_labels, self.n_data, self.space.size)

    def check_observation(self, y: Any) -> Array:
        """Return `y` as one observation, shape (m,), or raise an error that says why not."""
        data = self.check_data(y)
        if data.ndim != 1:
            raise ValueError(f"y must be one observation, ({self.n_data},); got shape {data.shape}")
        return data

    def failure(self, x: Array, y: Array) -> str | None:
        """Return why the model is undefined at `x`, or None. A likelihood of 0 is not a failure."""
        with np.errstate(all="ignore"):
            undefined = np.isnan(self.deviance(x, y))
        return f"the deviance is NaN at {self.space.describe_point(x)}" if undefined else None

    def check_derivatives(self, x: Array) -> None:  # noqa: B027
        """Raise an error if the user's derivatives disagree with finite differences at `x`."""

    def _parts(self) -> Structure:
        identity = LinearMean(np.eye(self.space.size))
        return Structure(self.space, identity, OpaqueNoise(self), self.guess)

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self.n_data} data, {self.space})"


class StructuredModel(Model):
    """A model made of a parameter space, a mean and a noise, which its subclasses choose."""

    _data_edges: Array | None = None

    def __init__(self, structure: Structure, data_labels: Labels = None) -> None:
        self._structure, self._data_labels = structure, data_labels
        self._counts = bool(np.isfinite(np.ravel(structure.noise.least_mean)[0]))
        self.space, self.n_data = structure.space.leading(structure.n_parameters), structure.n_data
        self.guess = None if structure.guess is None else structure.guess[: self.space.size]

    @property
    def noise(self) -> Noise:
        """The distribution of the data around their expected values."""
        return self._structure.noise

    def predict(self, x: Array) -> Array:
        """Return the expected data (..., m) at the parameters (..., p); NaN where undefined."""
        if not self.noise.has_mean:
            raise ValueError(f"{self} has no mean to predict")
        return self._structure.predict(self._whole_points(x))[..., : self.n_data]

    def deviance(self, x: Array, y: Array) -> Array:
        y = as_vectors("y", y, self.n_data, self.noise.size)
        return self._structure.deviance(self._whole_points(x), self._structure.whole_data(y))

    def draw(self, x: Array, n: int, rng: np.random.Generator) -> Array:
        """Return `n` simulated observations, each followed by its auxiliary measurements."""
        return self._structure.draw(self._structure.whole_point(x), n, rng)

    def simulate(self, x: Any, n: int | None = None, *, rng: Seed = None) -> Array:
        return super().simulate(x, n, rng=rng)[..., : self.n_data]

    def check_data(self, y: Any) -> Array:
        if type(y) is not np.ndarray and is_histogram(y):
            self._check_histogram(y)
        sizes = self.n_data, self.space.size, self.noise.size
        data = self._structure.whole_data(_as_data(y, self._data_labels, *sizes))
        self._structure.check_data(data)
        return data

    def failure(self, x: Array, y: Array) -> str | None:
        return self._structure.failure(self._whole_points(x), self._structure.whole_data(y))

    def check_derivatives(self, x: Array) -> None:
        point = self._whole_points(x)
        self._structure.check_derivatives(point, self._structure.information_root(point)[1])

    def _check_histogram(self, y: Any) -> None:
        if len(y.axes) != 1:
            raise ValueError(
                f"y must be a histogram of one axis; got {len(y.axes)}. Flatten its values"
            )
        require_same_bins("y", y.axes[0], self._data_edges, "the response")
        if self._counts:
            refuse_weighted("y", y)

    def _whole_points(self, x: Array) -> Array:
        x = as_vectors("x", x, self.space.size, self._structure.space.size)
        return self._structure.whole_point(x)

    def _parts(self) -> Structure:
        return self._structure


def structure_of(model: Model) -> Structure:
    """Check a user's `model`, and return it as the fitting code sees it."""
    model = as_instance("model", model, Model, "a model such as models.LinearGaussian")
    return model._parts()


def data_labels_of(model: Model) -> Labels:
    return model._data_labels


def _as_data(y: Any, labels: Labels, m: int, p: int, whole: int | None = None) -> Array:
    data = np.atleast_1d(as_array("y", aligned("y", y, labels), ndim=(0, 1, 2)))
    if data.shape[-1] not in (m, whole):
        hint = ""
        if data.ndim == 2 and len(data) == m:
            hint = "; y fits if transposed"
        elif data.shape[-1] == p:
            hint = "; it fits if the response is transposed, which needs a row for each datum"
        raise ValueError(f"y must have shape ({m},) or (n, {m}); got shape {np.shape(y)}{hint}")
    return data


def as_vectors(name: str, value: Any, size: int, whole: int | None = None) -> Array:
    """Check that the last axis has length `size` or `whole`. NaN and empty batches are allowed."""
    if type(value) is not np.ndarray or value.dtype != float:
        value = as_array(name, value)
    if (value.shape[-1] if value.ndim else 1) not in (size, whole):
        raise ValueError(f"{name} must have shape (..., {size}); got shape {value.shape}")
    vectors: Array = value if value.ndim else value[None]
    return vectors
