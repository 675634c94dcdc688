"""Linear functionals of a Gaussian prior, and exact conditioning on them."""

import functools
import itertools
import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from optinfer import kernels
from optinfer._checks import as_shaped
from optinfer._resources import require_memory
from optinfer._typing import Array
from optinfer.kernels.conditioning import Conditioning
from optinfer.kernels.measurements import as_points
from optinfer.numerics.priors import GaussianPrior
from optinfer.numerics.quadrature.domains import as_domain
from optinfer.numerics.quadrature.kernel_integrals import double_integral, kernel_mean

NUGGET = 1e-14


class Integral:
    """The integral of the unknown function, as the information or quantity of a `BayesianMethod`.

    Parameters
    ----------
    domain : (lower, upper) or GaussianMeasure
        What to integrate over, as in `bayesian_quadrature`.

    Examples
    --------
    >>> from optinfer import kernels, numerics
    >>> method = numerics.BayesianMethod(kernels.Brownian(), [1.0], numerics.Integral((0, 1)))
    >>> area = method([4.0])
    >>> print(f"{area.mean:.2f} ± {area.std:.2f}")
    2.00 ± 0.29
    """

    def __init__(self, domain: Any) -> None:
        self.domain = as_domain(domain)

    def __len__(self) -> int:
        return 1

    def __repr__(self) -> str:
        return f"Integral({self.domain})"


_Part = Integral | kernels.Measurements


@dataclass(frozen=True, eq=False)
class Functionals:
    """Integrals and measurements of a process, or matrices that multiply a Gaussian vector."""

    prior: kernels.Kernel | GaussianPrior
    parts: tuple[Any, ...]
    scalar: bool = False

    def __len__(self) -> int:
        return sum(map(len, self.parts))

    def mean(self) -> Array:
        """Return the prior mean."""
        if isinstance(self.prior, GaussianPrior):
            return np.asarray(np.concatenate(self.parts) @ self.prior.mean)
        return np.zeros(len(self))

    def cov(self, other: "Functionals") -> Array:
        """Return the prior covariance with `other`."""
        n = max(len(self), len(other))
        require_memory(32.0 * n * n, f"the covariance of {n} functionals", "use fewer")
        blocks = [[_covariance(self.prior, a, b) for b in other.parts] for a in self.parts]
        return blocks[0][0] if len(self.parts) == len(other.parts) == 1 else np.block(blocks)

    @staticmethod
    def join(sets: "list[Functionals]") -> "Functionals":
        """Return them in order. Neighbouring values of a process merge, which saves calls."""
        parts: list[Any] = []
        given = (part for each in sets for part in each.parts)
        for plain, group in itertools.groupby(given, _are_values):
            run = list(group)
            parts += [kernels.Measurements.concatenate(run)] if plain and run[1:] else run
        return Functionals(sets[0].prior, tuple(parts))


def _are_values(part: Any) -> bool:
    return isinstance(part, kernels.Measurements) and not part.orders.any()


def joins_operators(value: Any) -> bool:
    """Return whether this is a list of operators on a process, as opposed to one of points."""
    return isinstance(value, list | tuple) and any(isinstance(each, _Part) for each in value)


def as_matrix(name: str, value: Any, size: int) -> Array:
    return as_shaped(name, value, (..., size), "to multiply the prior's states", ndim=(1, 2)).copy()


def as_functionals(name: str, value: Any, prior: kernels.Kernel | GaussianPrior) -> Functionals:
    if isinstance(prior, GaussianPrior):
        matrix = as_matrix(name, value, prior.dimension)
        return Functionals(prior, (np.atleast_2d(matrix),), matrix.ndim == 1)
    if isinstance(value, _Part):
        return Functionals(prior, (value,), isinstance(value, Integral))
    if joins_operators(value):
        return Functionals.join([as_functionals(name, each, prior) for each in value])
    if callable(value):
        raise TypeError(
            f"with a kernel as the prior, {name} must be points, Measurements, an Integral or a "
            "list of them; for a function, use a series prior"
        )
    points = as_points(name, np.atleast_1d(value))
    return Functionals(prior, (kernels.Measurements(points),), np.ndim(value) == 0)


def _covariance(prior: kernels.Kernel | GaussianPrior, first: Any, second: Any) -> Array:
    if isinstance(prior, GaussianPrior):
        return prior.covariance(first, second)
    if isinstance(first, Integral) and isinstance(second, Integral):
        return np.array([[double_integral(prior, first.domain, second.domain)]])
    if isinstance(first, Integral):
        return kernel_mean(prior, first.domain, second)[None]
    if isinstance(second, Integral):
        return kernel_mean(prior, second.domain, first)[:, None]
    return prior(first, None if second is first else second)


def submatrix(matrix: Array, rows: Array, columns: Array) -> Array:
    """Return a copy of these rows and columns. A slice is several times faster than indices."""

    def run(index: Array) -> Array | slice:
        consecutive = len(index) > 1 and (index[1:] - index[:-1] == 1).all()
        return slice(index[0], index[-1] + 1) if consecutive else index

    return np.array(matrix[run(rows)][:, run(columns)], order="C")


class Conditional:
    """The distribution of some Gaussian quantities (the "asked" ones) when others are given.

    `gram` is the covariance of the given quantities, `cov` is that of the asked ones, and `cross`
    is the covariance between the two. All three are overwritten.
    """

    def __init__(
        self, given_mean: Array, asked_mean: Array, gram: Array, cross: Array, cov: Array
    ) -> None:
        self._given_mean, self._asked_mean = given_mean, asked_mean
        self._std = np.sqrt(gram.diagonal())
        # A component without variance says nothing: it is made independent of all else.
        self._free = self._std > 0
        if not self._free.all():
            fixed = np.flatnonzero(~self._free)
            gram[fixed], gram[:, fixed], cross[fixed] = 0, 0, 0
            gram[fixed, fixed] = 1
        nugget = NUGGET * math.sqrt(len(gram))
        self._factor = kernels.Cholesky(gram, nugget=nugget, overwrite=True, warn=False)
        self._asked = Conditioning(self._factor).project(cross)
        self.cov = self._asked.covariance(cov)

    @classmethod
    def within(cls, mean: Array, cov: Array, given: Array, asked: Array) -> "Conditional":
        """Return the law of the components `asked` of a Gaussian vector, given others."""
        blocks = (given, given), (given, asked), (asked, asked)
        return cls(mean[given], mean[asked], *(submatrix(cov, *block) for block in blocks))

    @functools.cached_property
    def gain(self) -> Array:
        """The derivative of the mean in the given values."""
        return self._asked.gains().T

    def mean(self, observed: Array) -> Array:
        """Return the mean for one vector of given values, or for each row."""
        return np.asarray(self._asked_mean + self._asked.mean((observed - self._given_mean).T).T)

    def require_attainable(self, observed: Array) -> None:
        """Raise an error if the observed values are impossible under the prior without a nugget."""
        gaps = observed - self._given_mean
        free, std = self._free, self._std
        largest = np.abs(gaps[free] / std[free]).max(initial=1)
        size = np.where(free, std * largest, np.abs(observed))
        gaps = np.where(free, self._factor.nugget * std**2 * self._factor.solve(gaps), gaps)
        if (missed := np.abs(gaps) > 1e-5 * size).any():
            index = missed.argmax()
            raise ValueError(
                f"no state of the prior produces observed: the closest misses entry {index} "
                f"by {abs(gaps[index]):.3g}"
            )
