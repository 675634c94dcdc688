"""Priors on finitely many states, for which conditioning is exact."""

import sys
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from optinfer._checks import all_positive, as_array, as_shaped
from optinfer._display import format_table
from optinfer._labels import Labels, aligned, labels_of
from optinfer._typing import Array, Seed
from optinfer.numerics.distributions import tail_probability
from optinfer.numerics.sizes import as_size


@dataclass(frozen=True, eq=False, repr=False, init=False)
class Discrete:
    """A distribution on finitely many values, as a prior or as the result of a method.

    Parameters
    ----------
    values : array_like, shape (n,) or (n, d)
        The possible values. They are numbers or, for a prior, may be labels such as strings.
    probabilities : array_like, shape (n,), optional
        The probability of each. They are scaled to sum to one, and are equal by default.

    Examples
    --------
    >>> from optinfer import numerics
    >>> die = numerics.Discrete([1, 2, 3, 4, 5, 6])
    >>> print(f"{die.mean:.2f} ± {die.std:.2f}")
    3.50 ± 1.71
    """

    values: Array
    probabilities: Array
    #: The names of the coordinates, if they came with pandas labels.
    labels: Labels = None

    def __init__(self, values: ArrayLike, probabilities: ArrayLike | None = None) -> None:
        states = as_states("values", values)
        given = np.ones(len(states)) if probabilities is None else probabilities
        given = aligned("probabilities", given, labels_of(values, 0), 0)
        mass = as_shaped("probabilities", given, (len(states),), "one for each of the values")
        if not all_positive("probabilities", mass, allow_zero=True).any():
            raise ValueError("probabilities must not all be 0")
        states, mass = states[mass > 0], mass[mass > 0] / mass.sum()
        vars(self).update(values=states, probabilities=mass, labels=labels_of(values, 1))

    @property
    def mean(self) -> Any:
        """The mean of each component."""
        return self.probabilities @ self.values

    @property
    def std(self) -> Any:
        """The standard deviation of each component."""
        return np.sqrt(self.probabilities @ (self.values - self.mean) ** 2)

    def interval(self, confidence_level: float = 0.95) -> tuple[Any, Any]:
        """Return the ends of a central interval of each component with at least this mass."""
        tail, order = tail_probability(confidence_level), np.argsort(self.values, axis=0)
        below = np.cumsum(self.probabilities[order], axis=0)
        ranks = np.array([(below < tail).sum(axis=0), (below[:-1] < 1 - tail).sum(axis=0)])
        low, high = np.take_along_axis(np.sort(self.values, axis=0), ranks, axis=0)
        return low, high

    def sample(self, n: int, *, rng: Seed = None) -> Array:
        """Return `n` independent draws."""
        generator, count = np.random.default_rng(rng), as_size("n", n, 24 * self.values[:1].size)
        return np.asarray(generator.choice(self.values, count, p=self.probabilities))

    def __repr__(self) -> str:
        rows = list(zip(self.values, self.probabilities, strict=True))
        return format_table("Discrete", ["value", "probability"], rows)


def as_states(name: str, value: Any) -> Array:
    """Return a copy of real numbers or of labels, one state in each row. Integers stay integers."""
    try:
        states = np.array(value)
    except ValueError:
        raise ValueError(f"{name} must have rows of one length") from None
    if states.ndim not in (1, 2) or not states.size:
        raise ValueError(f"{name} must have shape (n,) or (n, d); got {states.shape}")
    if states.dtype.kind in "fc" or np.ma.is_masked(value):
        return as_array(name, value).copy()
    return states


def tolerance(values: Array, typical: Array) -> Array:
    """Return how far rounding may have moved `values`, among numbers of a `typical` size."""
    return np.asarray(8 * sys.float_info.epsilon * (np.abs(values) + typical))


def cells(values: Array) -> Array:
    """Give the same label to rows that are equal up to rounding, as 0.1 + 0.2 and 0.3 are.

    Labels count from 0, in the order of the rows' values.
    """
    labels, middle = None, len(values) // 2
    for column in values.reshape(len(values), -1).T:
        order, ranks = column.argsort(), np.zeros(len(column), int)
        ordered, typical = column[order], np.partition(np.abs(column), middle)[middle]
        ranks[order[1:]] = (ordered[1:] - ordered[:-1] > tolerance(ordered[1:], typical)).cumsum()
        if labels is not None:
            ranks = np.unique(labels * len(column) + ranks, return_inverse=True)[1]
        labels = ranks
    return np.asarray(labels)


def merged(values: Array, probabilities: Array) -> Discrete:
    """Return the distribution with equal values merged. Both arguments are already checked."""
    labels = cells(values)
    mass = np.bincount(labels, probabilities)
    first = np.full(len(mass), len(labels))
    np.minimum.at(first, labels, np.arange(len(labels)))
    distribution = object.__new__(Discrete)
    vars(distribution).update(values=values[first], probabilities=mass / mass.sum())
    return distribution
