"""A Bayesian numerical method: a prior, an information operator and a quantity of interest."""

import dataclasses
import functools
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from optinfer import kernels
from optinfer._checks import as_array, as_instance
from optinfer._display import format_value
from optinfer._labels import Labels, aligned, labels_of, only_count
from optinfer._typing import Array
from optinfer.numerics.decision.finite import Discrete, merged, tolerance
from optinfer.numerics.decision.linear import (
    Conditional,
    Integral,
    as_functionals,
    as_matrix,
    joins_operators,
)
from optinfer.numerics.disintegration.results import Disintegration
from optinfer.numerics.disintegration.sampler import disintegrate
from optinfer.numerics.distributions import Normal
from optinfer.numerics.priors import GaussianPrior, Prior
from optinfer.numerics.user_functions import evaluate


def read_operators(prior: Any, given: Mapping[str, Any]) -> tuple[bool, list[Any]]:
    """Return whether the problem is linear and Gaussian, and each of the `given` operators.

    They are then `Functionals`, and otherwise functions. Labelled coordinates are put in the order
    of the prior's, or else of an integral's domain, or else of the first operator's.
    """
    kinds = kernels.Kernel, Prior, Discrete
    as_instance("prior", prior, kinds, "a kernel, a Prior or a Discrete")
    # A Series holds points on a line for a process, and one row of a matrix otherwise.
    axis = 1 if isinstance(prior, kernels.Kernel) else -1
    values = sorted(given.values(), key=lambda value: not isinstance(value, Integral))
    found = getattr(prior, "labels", None), *_coordinates(values, axis)
    labels = min(filter(None, found), key=only_count, default=None)
    given = {name: _in_order(name, value, labels, axis) for name, value in given.items()}
    linear = not any(map(callable, values))
    if isinstance(prior, kernels.Kernel) or (isinstance(prior, GaussianPrior) and linear):
        return True, [as_functionals(name, value, prior) for name, value in given.items()]
    size = prior.values[:1].size if isinstance(prior, Discrete) else prior.dimension
    return False, [
        value if callable(value) else functools.partial(_multiply, as_matrix(name, value, size))
        for name, value in given.items()
    ]


def _coordinates(operators: Iterable[Any], axis: int) -> Iterator[Labels]:
    """Yield the labels that each operator, or each member of a list, gives to the coordinates."""
    for value in operators:
        if isinstance(value, Integral):
            yield value.domain.labels
        elif joins_operators(value):
            yield from _coordinates(value, axis)
        elif isinstance(value, list | tuple):
            yield from (labels_of(row, -1) for row in value)
        else:
            yield labels_of(value, axis)


def _in_order(name: str, value: Any, labels: Labels, axis: int) -> Any:
    """Reorder the coordinates of a table. Those of a list or an integral must be in order."""
    if labels and isinstance(value, Integral | list | tuple):
        for own in filter(None, _coordinates([value], axis)):
            if own != labels and (set(own) == set(labels) or not only_count(own)):
                raise ValueError(f"the coordinates of {name} must be {labels}, in order; got {own}")
    return aligned(name, value, labels, axis)


def _multiply(matrix: Array, states: Array) -> Array:
    return np.asarray(states.reshape(len(states), -1) @ matrix.T)


def as_observed(name: str, value: ArrayLike, size: int) -> Array:
    observed = np.atleast_1d(as_array(name, value, ndim=(0, 1)))
    if len(observed) != size:
        raise ValueError(f"{name} must hold {size} number(s); got {len(observed)}")
    return observed


def as_normal(mean: Array, cov: Array, scalar: bool) -> Normal:
    return Normal(mean[0], cov[0, 0]) if scalar else Normal._computed(mean, cov)


class BayesianMethod:
    """A Bayesian numerical method: it maps observed information to the posterior of a quantity.

    Calling it with a value ``a`` returns the distribution of ``Q(x)`` given ``A(x) = a``, where the
    state x follows the prior. What the arguments may be, and what comes back, depends on the prior:

    ==========================  ===================================  ==================
    prior                       information and quantity             result
    ==========================  ===================================  ==================
    a kernel (centred process)  points, `Measurements`, `Integral`,  exact `Normal`
                                or a list of them
    `GaussianPrior`             matrices                             exact `Normal`
    `Discrete`                  vectorised functions or matrices     exact `Discrete`
    any `Prior`                 vectorised functions or matrices     `Disintegration`
    ==========================  ===================================  ==================

    Parameters
    ----------
    prior : Kernel, Prior or Discrete
        The prior of the state.
    information
        A, the function of the state that is observed, in a form from the table.
    quantity
        Q, the function of the state that is wanted, in a form from the table.

    References
    ----------
    J. Cockayne, M. Girolami, H. C. Lie, C. Oates, T. J. Sullivan and A. Teckentrup, "Bayesian
    probabilistic numerical methods", slides (2018), part 1.

    Examples
    --------
    What the sum of two standard normal numbers says about the first:

    >>> from optinfer import numerics
    >>> method = numerics.BayesianMethod(numerics.GaussianPrior([0, 0], 1), [1, 1], [1, 0])
    >>> first = method(3.0)
    >>> print(f"{first.mean:.2f} ± {first.std:.2f}")
    1.50 ± 0.71
    """

    def __init__(self, prior: Any, information: Any, quantity: Any) -> None:
        self.prior, self.information, self.quantity = prior, information, quantity
        self._labels = labels_of(information, 0)
        self._conditional: Conditional | None = None
        named = {"information": information, "quantity": quantity}
        linear, operators = read_operators(prior, named)
        if linear:
            given, asked = operators
            self._given, self._scalar = given, asked.scalar
            blocks = given.cov(given), given.cov(asked), asked.cov(asked)
            self._conditional = Conditional(given.mean(), asked.mean(), *blocks)
        else:
            self.information, self.quantity = operators

    def __call__(self, observed: ArrayLike, **options: Any) -> Normal | Discrete | Disintegration:
        """Return the distribution of the quantity, given the `observed` information.

        The `options` are passed to `disintegrate`, which needs ``delta``. The exact cases ignore
        them.
        """
        observed = aligned("observed", observed, self._labels, 0)
        if self._conditional is not None:
            values = as_observed("observed", observed, len(self._given))
            self._conditional.require_attainable(values)
            return as_normal(self._conditional.mean(values), self._conditional.cov, self._scalar)
        if isinstance(self.prior, Discrete):
            return self._enumerate(observed)
        if "delta" not in options:
            raise TypeError("this method is not exact, so it needs a tolerance: give delta=")
        result = disintegrate(self.prior, self.information, observed, **options)
        samples = evaluate("quantity", self.quantity, result.samples)
        return dataclasses.replace(result, samples=samples)

    @functools.cached_property
    def _seen(self) -> tuple[Array, Array]:
        """The information of each state of a finite prior, and its typical size."""
        seen = evaluate("information", self.information, self.prior.values)
        return seen, np.median(np.abs(seen), axis=0)

    def _enumerate(self, observed: ArrayLike) -> Discrete:
        seen, typical = self._seen
        values = as_observed("observed", observed, seen[0].size)
        close = np.abs(seen - values) <= tolerance(values, typical)
        if not len(match := np.flatnonzero(close if close.ndim == 1 else close.all(axis=1))):
            raise ValueError(f"no state of the prior produces observed = {format_value(values)}")
        quantities = evaluate("quantity", self.quantity, self.prior.values[match])
        return merged(quantities, self.prior.probabilities[match])

    def __repr__(self) -> str:
        return f"BayesianMethod with the prior {self.prior!r}"
