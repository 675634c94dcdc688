"""The parameter space: names, bounds and linear constraints."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import scipy.linalg
import scipy.sparse

from optinfer._checks import as_array, as_shaped
from optinfer._core import lsq
from optinfer._display import format_value
from optinfer._labels import aligned
from optinfer._resources import require_memory
from optinfer._typing import Array
from optinfer.models.limits import names_in_bounds, parse_bounds, parse_constraints
from optinfer.models.names import as_names, by_name, names_in


@dataclass(frozen=True, eq=False)
class ParameterSpace:
    """The allowed values of a model's parameters, as ``model.space``.

    They satisfy ``lower <= x <= upper`` and ``row_lower <= rows @ x <= row_upper``. Models build it
    from their `bounds`, `constraints` and `names`. A subclass of `Model` calls `parse`.

    Attributes
    ----------
    lower, upper : ndarray (p,)
        The bounds, which may be infinite.
    rows : sparse matrix (c, p)
        The linear constraints. It has no rows if there are only bounds.
    row_lower, row_upper : ndarray (c,)
        The limits of each constraint.
    given_names : tuple of str or None
        The names of the parameters, or None if the user gave none.
    reach : ndarray (p,) or None
        Typical sizes of unbounded parameters, which searches use until the data give better ones.

    Examples
    --------
    >>> from optinfer import models
    >>> print(models.ParameterSpace.parse(None, {"rate": (0, None), "offset": (None, None)}))
    2 parameters (rate, offset), 1 bounded, 0 linear constraints
    """

    lower: Array
    upper: Array
    rows: Any
    row_lower: Array
    row_upper: Array
    given_names: tuple[str, ...] | None = None
    reach: Array | None = None

    @classmethod
    def parse(
        cls, size: int | None, bounds: Any, constraints: Any = None, names: Any = None
    ) -> "ParameterSpace":
        """Build a space from a model's arguments. If `size` is None, the names or bounds set it."""
        require_memory(32.0 * (size or 0), f"a model of {size} parameters", "use fewer")
        names = names_in_bounds(bounds) if names is None else as_names(names)
        if names is not None and size not in (None, len(names)):
            raise ValueError(
                f"names must have one entry for each of {size} parameters; got {names}"
            )
        lower, upper = parse_bounds(size if names is None else len(names), bounds, names)
        space = cls(lower, upper, *parse_constraints(len(lower), constraints), names)
        space.check_order()
        return space

    @classmethod
    def with_guess(
        cls, guess: Any, bounds: Any, constraints: Any, names: Any
    ) -> tuple["ParameterSpace", Array | None]:
        """Return a space and the checked `guess`, which may supply its size and its names."""
        if guess is None:
            return cls.parse(None, bounds, constraints, names), None
        if names is None:
            names = list(guess) if isinstance(guess, Mapping) else names_in(guess)
        size = len(guess) if isinstance(guess, Mapping) else np.size(guess)
        space = cls.parse(size, bounds, constraints, names)
        return space, space.check_point("guess", guess)

    @property
    def size(self) -> int:
        """The number of parameters, p."""
        return len(self.lower)

    @property
    def names(self) -> tuple[str, ...]:
        """The names of the parameters; by default ``x0``, ``x1`` and so on."""
        return self.given_names or tuple(f"x{j}" for j in range(self.size))

    @property
    def units(self) -> Array:
        """A typical size for each parameter: `reach`, or else 1."""
        return np.ones(self.size) if self.reach is None else self.reach

    @property
    def unconstrained(self) -> bool:
        """Whether every bound and constraint is infinite."""
        limits = np.concatenate([self.lower, self.upper, self.row_lower, self.row_upper])
        return not np.isfinite(limits).any()

    def inequalities(self) -> tuple[Array, Array]:
        """Return dense `A` and `b` such that the space is ``A @ x <= b``."""
        rows = np.vstack([np.eye(self.size), self.rows.toarray()])
        b = np.concatenate([self.upper, self.row_upper, -self.lower, -self.row_lower])
        finite = np.isfinite(b)
        return np.vstack([rows, -rows])[finite], b[finite]

    def polyhedron(self) -> lsq.Polyhedron:
        """Return the space in the form that the compiled core takes."""
        rows = self.rows.toarray() if self.rows.shape[0] else np.empty((0, self.size))
        return lsq.Polyhedron(self.lower, self.upper, rows, self.row_lower, self.row_upper)

    @property
    def box(self) -> "ParameterSpace":
        """The space with its bounds alone."""
        return replace(self, rows=self.rows[:0], row_lower=np.empty(0), row_upper=np.empty(0))

    def with_rows(self, rows: Any, lower: Array, upper: Array) -> "ParameterSpace":
        """Return the space with further constraints, ``lower <= rows @ x <= upper``."""
        return replace(
            self,
            rows=scipy.sparse.vstack([self.rows, scipy.sparse.csr_array(rows)], "csr"),
            row_lower=np.concatenate([self.row_lower, lower]),
            row_upper=np.concatenate([self.row_upper, upper]),
        )

    def subspace(self, columns: Array) -> "ParameterSpace":
        """Return the space of some parameters, with the constraints on them alone."""
        others = np.ones(self.size)
        others[columns] = 0
        own = np.flatnonzero(abs(self.rows) @ others == 0)
        limits = self.rows[own][:, columns], self.row_lower[own], self.row_upper[own]
        names = self.given_names and tuple(self.given_names[j] for j in columns)
        return ParameterSpace(self.lower[columns], self.upper[columns], *limits, names)

    def leading(self, count: int) -> "ParameterSpace":
        """Return the space of the first `count` parameters."""
        return self if count == self.size else self.subspace(np.arange(count))

    def rows_about(self, origin: Array, bounded: Array) -> tuple[Array, Array, Array]:
        """Return dense rows and their limits on ``x - origin``, for a change of coordinates.

        They are the constraints, and the bounds of the parameters at the positions `bounded`.
        """
        units = scipy.sparse.eye_array(self.size, format="csr")[bounded]
        both = self.with_rows(units, self.lower[bounded], self.upper[bounded])
        shift = both.rows @ origin
        return both.rows.toarray(), both.row_lower - shift, both.row_upper - shift

    def free_directions(self, x: Array | None = None) -> Array:
        """Return a basis (p, f) of the directions that fixed parameters and equalities leave free.

        If a point `x` is given, the bounds and constraints that are active there count as
        equalities too.
        """
        moving, held = self.upper > self.lower, self.row_lower == self.row_upper
        if x is not None:
            moving &= (self.lower < x) & (x < self.upper)
        basis = np.eye(self.size)[:, moving]
        if not self.rows.shape[0] or not basis.size:
            return basis
        if x is not None:
            values, slack = self.rows @ x, 1e-11 * (abs(self.rows) @ np.abs(x))
            held = held | (values <= self.row_lower + slack) | (values >= self.row_upper - slack)
        if not held.any():
            return basis
        # Normalise the rows and columns, so that the rank does not depend on units.
        rows = self.rows.toarray()[held][:, moving]
        rows /= np.abs(rows).max(axis=1, keepdims=True).clip(1e-300)
        lengths = np.linalg.norm(rows, axis=0)
        lengths[lengths == 0] = 1
        null = scipy.linalg.null_space(rows / lengths)
        return np.asarray(basis / lengths @ np.where(np.abs(null) > 1e-14, null, 0))

    def check_point(self, name: str, x: Any) -> Array:
        """Return `x` as a vector, or raise an error if it lies outside by more than rounding."""
        if isinstance(x, Mapping):
            for missing in (key for key in self.names if key not in x):
                raise ValueError(
                    f"{name} must have a value for every parameter; got no {missing!r}"
                )
            x = by_name(name, x, self.names, None)
        point = np.atleast_1d(as_array(name, aligned(name, x, self.given_names), ndim=(0, 1)))
        as_shaped(name, point, (self.size,))
        size = np.minimum(np.abs(point), 1e4 * (self.upper - self.lower) + 1e-8 * np.abs(point))
        slack = 1e-7 * size + 1e-12 * size.max()
        tolerances = slack, abs(self.rows) @ slack
        for (label, lower, upper), values, tolerance in zip(
            self._limits(), (point, self.rows @ point), tolerances, strict=True
        ):
            for i in np.flatnonzero((values < lower - tolerance) | (values > upper + tolerance)):
                raise ValueError(
                    f"{name} must lie in the model's parameter space; {label(i)} is "
                    f"{values[i]:g}, outside [{lower[i]:g}, {upper[i]:g}]"
                )
        return np.asarray(np.clip(point, self.lower, self.upper))

    def check_order(self) -> None:
        """Raise an error if some lower limit lies above its upper one."""
        for kind, (label, lower, upper) in zip(
            ("bounds", "constraints"), self._limits(), strict=True
        ):
            for i in np.flatnonzero((lower > upper) | (lower == np.inf) | (upper == -np.inf)):
                raise ValueError(
                    f"{kind} are contradictory: {label(i)} must lie in [{lower[i]:g}, {upper[i]:g}]"
                )

    def describe(self, j: Any) -> str:
        """Return parameter `j` as an error message names it."""
        return f"parameter {repr(self.given_names[j]) if self.given_names else j}"

    def describe_point(self, x: Array) -> str:
        """Return the point `x` as an error message shows it."""
        if self.given_names is None or self.size > 8:
            return f"x = {format_value(x)}"
        return ", ".join(f"{name} = {value:.6g}" for name, value in zip(self.names, x, strict=True))

    def at_point(self, cause: str | None, x: Array) -> str | None:
        """Return the `cause` of a failure, if there is one, with the point where it happened."""
        return cause and f"{cause} at {self.describe_point(x)}"

    def _limits(self) -> list[tuple[Callable[[Any], str], Array, Array]]:
        return [
            (self.describe, self.lower, self.upper),
            ("constraint row {}".format, self.row_lower, self.row_upper),
        ]

    def __str__(self) -> str:
        bounded = np.sum(np.isfinite(self.lower) | np.isfinite(self.upper))
        names = f" ({', '.join(self.names)})" if self.given_names and self.size <= 8 else ""
        constraints = f"{self.rows.shape[0]} linear constraints"
        return f"{self.size} parameters{names}, {bounded} bounded, {constraints}"
