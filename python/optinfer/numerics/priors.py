"""Priors on finitely many coordinates, and series priors on functions of one variable.

Each prior is the image of a standard normal vector, so one set of moves samples them all.
"""

import abc
from dataclasses import dataclass

import numpy as np
from numpy.polynomial import chebyshev
from numpy.typing import ArrayLike
from scipy.special import ndtr

from optinfer._checks import all_positive, as_array, as_count, as_instance, as_positive, as_shaped
from optinfer._labels import Labels, aligned, labels_of
from optinfer._resources import require_memory
from optinfer._typing import Array, Seed
from optinfer.models.noise import GaussianNoise
from optinfer.numerics.sizes import as_size


class Prior(abc.ABC):
    """The base class of priors: the distribution of ``transform(z)`` for a standard normal z.

    For a prior of your own, subclass it and define `dimension` and `transform`.

    Examples
    --------
    A log-normal prior, for a positive quantity:

    >>> import numpy as np
    >>> from optinfer import numerics
    >>> class LogNormal(numerics.Prior):
    ...     dimension = 1
    ...
    ...     def transform(self, z):
    ...         return np.exp(z)
    >>> bool(LogNormal().sample(100, rng=0).min() > 0)
    True
    """

    #: The names of the coordinates, if they came with pandas labels.
    labels: Labels = None

    @property
    @abc.abstractmethod
    def dimension(self) -> int:
        """The number of coordinates."""

    @abc.abstractmethod
    def transform(self, z: Array) -> Array:
        """Map standard normal rows, of shape (n, d), to a new array of states."""

    def pull_back(self, z: Array, jacobian: Array) -> Array:
        """Turn derivatives in the state, of shape (n, k, d), into derivatives in `z`."""
        raise TypeError(f"{type(self).__name__} must define pull_back to be used with a jacobian")

    def sample(self, n: int, *, rng: Seed = None) -> Array:
        """Return `n` independent states, as rows."""
        shape = as_size("n", n, 24 * self.dimension), self.dimension
        return self.transform(np.random.default_rng(rng).standard_normal(shape))

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self.dimension} coordinates)"


def as_prior(value: Prior) -> Prior:
    return as_instance("prior", value, Prior, "a GaussianPrior, CauchyPrior or other Prior")


def _location_and_scale(**arguments: ArrayLike) -> tuple[Array, Array]:
    names = list(arguments)
    location, scale = (np.atleast_1d(as_array(*item, ndim=(0, 1))) for item in arguments.items())
    if len({len(location), len(scale)} - {1}) > 1:
        got = f"{len(location)} and {len(scale)}"
        raise ValueError(f"{names[0]} and {names[1]} must have the same length; got {got}")
    location, scale = np.broadcast_arrays(location, all_positive(names[1], scale))
    return location.copy(), scale.copy()


class GaussianPrior(Prior):
    """A Gaussian prior on d coordinates.

    Parameters
    ----------
    mean : float or array_like, shape (d,)
        The mean of each coordinate.
    std : float or array_like, shape (d,), optional
        The standard deviations, if the coordinates are independent. Give either this or `cov`.
    cov : array_like, shape (d, d), optional
        The covariance matrix, which must be positive definite.

    Examples
    --------
    >>> from optinfer import numerics
    >>> numerics.GaussianPrior(mean=[0, 5], std=[1, 2]).cov
    array([[1., 0.],
           [0., 4.]])
    """

    def __init__(
        self, mean: ArrayLike, std: ArrayLike | None = None, *, cov: ArrayLike | None = None
    ) -> None:
        if (std is None) == (cov is None):
            raise ValueError(f"give either std or cov; got {'neither' if std is None else 'both'}")
        self.labels = labels_of(mean, 0) or labels_of(std, 0) or labels_of(cov, 0)
        std, cov = aligned("std", std, self.labels, 0), aligned("cov", cov, self.labels, 0, 1)
        if std is not None:
            self.mean, self._factor = _location_and_scale(mean=mean, std=std)
        else:
            self._factor = GaussianNoise(None, cov, None).factor
            self.mean, _ = _location_and_scale(mean=mean, cov=np.ones(len(self._factor)))
            if len(self.mean) != len(self._factor):
                raise ValueError(f"cov must have {len(self.mean)} rows; got {len(self._factor)}")

    @property
    def dimension(self) -> int:
        return len(self.mean)

    @property
    def cov(self) -> Array:
        """The covariance matrix."""
        return self.covariance(identity := np.eye(self.dimension), identity)

    def covariance(self, first: Array, second: Array) -> Array:
        """Return the covariance of ``first @ x`` with ``second @ x``."""
        return np.asarray(self.pull_back(self.mean, first) @ self.pull_back(self.mean, second).T)

    def transform(self, z: Array) -> Array:
        spread = z * self._factor if self._factor.ndim == 1 else z @ self._factor.T
        return np.asarray(self.mean + spread)

    def pull_back(self, z: Array, jacobian: Array) -> Array:
        independent = self._factor.ndim == 1
        return np.asarray(jacobian * self._factor if independent else jacobian @ self._factor)


class CauchyPrior(Prior):
    """A prior of independent Cauchy coordinates. Its heavy tails forgive a poor choice of scale.

    Parameters
    ----------
    location, scale : float or array_like, shape (d,)
        The median of each coordinate, and its half width at half maximum.

    Examples
    --------
    >>> from optinfer import numerics
    >>> numerics.CauchyPrior(location=[0, 5], scale=1).sample(100, rng=0).shape
    (100, 2)
    """

    def __init__(self, location: ArrayLike, scale: ArrayLike) -> None:
        self.labels = labels_of(location, 0) or labels_of(scale, 0)
        scale = aligned("scale", scale, self.labels, 0)
        self.location, self.scale = _location_and_scale(location=location, scale=scale)

    @property
    def dimension(self) -> int:
        return len(self.location)

    def transform(self, z: Array) -> Array:
        return np.asarray(self.location + self.scale * self._standard(z))

    def pull_back(self, z: Array, jacobian: Array) -> Array:
        slope = np.sqrt(np.pi / 2) * np.exp(-z * z / 2) * (1 + self._standard(z) ** 2)
        return np.asarray(jacobian * (self.scale * slope)[:, None])

    @staticmethod
    def _standard(z: Array) -> Array:
        # The lower tail keeps its relative precision, where 1 − Φ would round to zero.
        return np.asarray(np.sign(z) / np.tan(np.pi * ndtr(-np.abs(z))))


@dataclass(frozen=True)
class ChebyshevSeries:
    """Functions ``u(t) = Σ cᵢ φᵢ(t)`` on an interval, in the orthonormal Chebyshev basis.

    Use it to put a prior on a function for `disintegrate`: the state is the vector of coefficients.
    With s the image of t in [−1, 1], the basis is ``φ₀ = 1/√π`` and ``φᵢ = √(2/π) Tᵢ(s)``.

    Parameters
    ----------
    n_terms : int
        The number of coefficients.
    domain : (float, float)
        The ends of the interval.

    Examples
    --------
    Five random functions, each at three points:

    >>> from optinfer import numerics
    >>> series = numerics.ChebyshevSeries(20, domain=(0, 10))
    >>> series(series.gaussian_prior().sample(5, rng=0), [0, 5, 10]).shape
    (5, 3)
    """

    n_terms: int
    domain: tuple[float, float] = (-1.0, 1.0)

    def __post_init__(self) -> None:
        as_count("n_terms", self.n_terms)
        ends = as_array("domain", self.domain, ndim=1)
        if len(ends) != 2 or ends[0] >= ends[1]:
            raise ValueError(f"domain must be (a, b) with a < b; got {self.domain}")
        object.__setattr__(self, "domain", tuple(ends.tolist()))

    def basis(self, t: ArrayLike, *, derivative: int = 0) -> Array:
        """Return the basis functions or a derivative of them at `t`, with shape (..., n_terms)."""
        identity = np.eye(as_size("n_terms", self.n_terms, 24 * self.n_terms))
        return np.moveaxis(self(identity, t, derivative=derivative), 0, -1)

    def __call__(self, coefficients: ArrayLike, t: ArrayLike, *, derivative: int = 0) -> Array:
        """Return the functions with these `coefficients`, of shape (..., n_terms), at `t`."""
        rows = as_shaped("coefficients", coefficients, (..., self.n_terms), ndim=(1, 2))
        points, order = as_array("t", t, ndim=(0, 1)), as_count("derivative", derivative, minimum=0)
        (a, b), count = self.domain, rows.size // self.n_terms
        size = 16.0 * (count + points.size) * self.n_terms + 8.0 * count * points.size
        require_memory(size, f"evaluating {count} series at {points.size} points", "use fewer")
        norms = np.sqrt(np.where(np.arange(self.n_terms) > 0, 2, 1) / np.pi)
        series = chebyshev.chebder(rows * norms, order, scl=2 / (b - a), axis=-1)
        terms = chebyshev.chebvander((2 * points - a - b) / (b - a), series.shape[-1] - 1)
        return np.asarray((series @ terms.T).reshape(series.shape[:-1] + points.shape))

    def gaussian_prior(self, scale: float = 1.0, decay: float = 1.5) -> GaussianPrior:
        """Return the prior with centred Gaussian coefficients of spread ``scale / decay**i``."""
        return GaussianPrior(0.0, self._scales(scale, decay))

    def cauchy_prior(self, scale: float = 1.0, decay: float = 1.5) -> CauchyPrior:
        """Return the prior with centred Cauchy coefficients of scale ``scale / decay**i``."""
        return CauchyPrior(0.0, self._scales(scale, decay))

    def _scales(self, scale: float, decay: float) -> Array:
        powers = as_positive("decay", decay) ** -np.arange(self.n_terms)
        return np.asarray(as_positive("scale", scale) * powers)
