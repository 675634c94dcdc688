"""Linear functionals of a Gaussian prior, and exact conditioning on them."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from optinfer import kernels
from optinfer._checks import as_array
from optinfer._resources import require_memory
from optinfer._typing import Array
from optinfer.kernels.measurements import as_points
from optinfer.numerics.integration.domains import as_domain
from optinfer.numerics.integration.integrals import double_integral, kernel_mean
from optinfer.numerics.priors import GaussianPrior

NUGGET = 1e-14


class Integral:
    """The integral of a function, as information or as a quantity of interest.

    Parameters
    ----------
    domain : (lower, upper) or GaussianMeasure
    """

    def __init__(self, domain: Any) -> None:
        self.domain = as_domain(domain)

    def __len__(self) -> int:
        return 1

    def __repr__(self) -> str:
        return f"Integral({self.domain})"


@dataclass(frozen=True, eq=False)
class Functionals:
    """Integrals and measurements of a process, or matrices that multiply a Gaussian vector."""

    parts: tuple[Any, ...]
    scalar: bool = False

    def __len__(self) -> int:
        return sum(map(len, self.parts))

    @staticmethod
    def join(sets: "list[Functionals]") -> "Functionals":
        return Functionals(tuple(part for each in sets for part in each.parts))


def as_functionals(name: str, value: Any, prior: kernels.Kernel | GaussianPrior) -> Functionals:
    if isinstance(prior, GaussianPrior):
        matrix = as_array(name, value, ndim=(1, 2))
        if matrix.shape[-1] != prior.dimension:
            raise ValueError(f"{name} must have {prior.dimension} columns; got {matrix.shape}")
        return Functionals((np.array(matrix, ndmin=2),), matrix.ndim == 1)
    if isinstance(value, Integral | kernels.Measurements):
        return Functionals((value,), isinstance(value, Integral))
    if isinstance(value, list | tuple) and any(
        isinstance(part, Integral | kernels.Measurements) for part in value
    ):
        return Functionals.join([as_functionals(name, part, prior) for part in value])
    if callable(value):
        raise TypeError(
            f"with a kernel as the prior, {name} must be points, Measurements, an Integral or a "
            "list of them; for a function, use a series prior"
        )
    points = as_points(name, np.atleast_1d(value)).copy()
    return Functionals((kernels.Measurements(points),), np.ndim(value) == 0)


def _covariance(prior: kernels.Kernel | GaussianPrior, first: Any, second: Any) -> Array:
    if isinstance(prior, GaussianPrior):
        return prior.covariance(first, second)
    if not isinstance(first, Integral):
        if isinstance(second, Integral):
            return kernel_mean(prior, second.domain, first)[:, None]
        return prior(first, None if second is first else second)
    if isinstance(second, Integral):
        return np.array([[double_integral(prior, first.domain, second.domain)]])
    return kernel_mean(prior, first.domain, second)[None]


def moments(prior: kernels.Kernel | GaussianPrior, functionals: Functionals) -> tuple[Array, Array]:
    """Return the prior mean and covariance of the functionals."""
    parts, n = functionals.parts, len(functionals)
    require_memory(24.0 * n * n, f"the covariance of {n} functionals", "use fewer")
    cov = np.block([[_covariance(prior, first, second) for second in parts] for first in parts])
    mean = np.vstack(parts) @ prior.mean if isinstance(prior, GaussianPrior) else np.zeros(n)
    return mean, cov


class Conditional:
    """The components `asked` of a Gaussian vector, given the components `given`."""

    def __init__(self, mean: Array, cov: Array, given: Array, asked: Array) -> None:
        self._given_mean, self._asked_mean = mean[given], mean[asked]
        self._std = np.sqrt(cov.diagonal()[given])
        # A component without variance says nothing, and a relative nugget cannot mend it.
        self._free = self._std > 0
        free = given[self._free]
        self.gain, self.cov = np.zeros((len(asked), len(given))), cov[np.ix_(asked, asked)]
        if len(free):
            cross, nugget = cov[np.ix_(asked, free)], NUGGET * np.sqrt(len(free))
            posterior = kernels.Posterior(
                cov[np.ix_(free, free)], cross.T, nugget=nugget, overwrite=True, warn=False
            )
            self._factor, self.gain[:, self._free] = posterior.factor, posterior.weights.T
            self.cov = posterior.covariance(cross, self.cov)
            np.fill_diagonal(self.cov, np.maximum(self.cov.diagonal(), 0))

    def mean(self, observed: Array) -> Array:
        return np.asarray(self._asked_mean + self.gain @ (observed - self._given_mean))

    def require_attainable(self, observed: Array) -> None:
        """Raise an error if the nugget alone explains the observed values."""
        gaps = observed - self._given_mean
        size = np.maximum(self._std, np.abs(observed))
        if self._free.any():
            std, free = self._std[self._free], gaps[self._free]
            size[self._free] = std * max(1, np.abs(free / std).max())
            gaps[self._free] = self._factor.nugget * std**2 * self._factor.solve(free)
        if (missed := np.abs(gaps) > 1e-5 * size).any():
            index = missed.argmax()
            raise ValueError(
                f"no state of the prior produces observed: the closest misses entry {index} "
                f"by {abs(gaps[index]):.3g}"
            )
