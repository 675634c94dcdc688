"""The parameter space: bounds and linear constraints."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import scipy.sparse

from optinfer._checks import as_array
from optinfer._core import lsq
from optinfer._resources import require_memory
from optinfer._typing import Array


@dataclass(frozen=True, eq=False)
class ParameterSpace:
    """The set ``lower <= x <= upper``, ``row_lower <= rows @ x <= row_upper``.

    `rows` is a sparse matrix, with no rows when there are only bounds.
    """

    lower: Array
    upper: Array
    rows: Any
    row_lower: Array
    row_upper: Array

    @classmethod
    def parse(cls, size: int | None, bounds: Any, constraints: Any = None) -> "ParameterSpace":
        """Build it from a model's arguments. With no `size`, the bounds give it."""
        require_memory(32.0 * (size or 0), f"a model of {size} parameters", "use fewer")
        lower, upper = _parse_bounds(size, bounds)
        return cls(lower, upper, *_parse_constraints(len(lower), constraints))

    @property
    def size(self) -> int:
        return len(self.lower)

    @property
    def unconstrained(self) -> bool:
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

    def check_point(self, name: str, x: Any) -> Array:
        """Return `x` as a vector, or raise an error if it lies outside by more than rounding."""
        point = np.atleast_1d(as_array(name, x, ndim=(0, 1)))
        if len(point) != self.size:
            raise ValueError(f"{name} must have shape ({self.size},); got shape {np.shape(x)}")
        slack = 1e-7 * np.abs(point) + 1e-12 * np.abs(point).max()
        for what, values, lower, upper, tolerance in (
            ("entry", point, self.lower, self.upper, slack),
            (
                "constraint",
                self.rows @ point,
                self.row_lower,
                self.row_upper,
                abs(self.rows) @ slack,
            ),
        ):
            outside = (values < lower - tolerance) | (values > upper + tolerance)
            if outside.any():
                i = outside.argmax()
                raise ValueError(
                    f"{name} must lie in the model's parameter space; {what} {i} is "
                    f"{values[i]:g}, outside [{lower[i]:g}, {upper[i]:g}]"
                )
        return np.asarray(np.clip(point, self.lower, self.upper))

    def __str__(self) -> str:
        bounded = np.sum(np.isfinite(self.lower) | np.isfinite(self.upper))
        return f"{self.size} parameters, {bounded} bounded, {self.rows.shape[0]} linear constraints"


def _parse_bounds(size: int | None, bounds: Any) -> tuple[Array, Array]:
    if bounds is None:
        bounds = (-np.inf, np.inf)
    elif hasattr(bounds, "lb"):
        bounds = (bounds.lb, bounds.ub)
    try:
        lower, upper = bounds
    except (TypeError, ValueError):
        raise ValueError(
            f"bounds must be a pair (lower, upper) of scalars or arrays; got {bounds!r:.60}"
        ) from None
    lower = as_array("bounds[0]", -np.inf if lower is None else lower, ndim=(0, 1), allow_inf=True)
    upper = as_array("bounds[1]", np.inf if upper is None else upper, ndim=(0, 1), allow_inf=True)
    size = max(lower.size, upper.size) if size is None else size
    if {lower.size, upper.size} - {1, size}:
        raise ValueError(
            f"bounds must be scalars or have shape ({size},); got {lower.shape} and {upper.shape}"
        )
    lower, upper = np.full(size, lower), np.full(size, upper)
    _check_order("bounds", "parameter", lower, upper)
    return lower, upper


def _parse_constraints(size: int, constraints: Any) -> tuple[Any, Array, Array]:
    if not isinstance(constraints, list | tuple):
        constraints = [] if constraints is None else [constraints]
    blocks, lowers, uppers = [scipy.sparse.csr_array((0, size))], [np.empty(0)], [np.empty(0)]
    for constraint in constraints:
        if not all(hasattr(constraint, field) for field in ("A", "lb", "ub")):
            raise TypeError(
                "constraints must be a scipy.optimize.LinearConstraint or a list of them; "
                f"got {type(constraint).__name__}"
            )
        if scipy.sparse.issparse(constraint.A):
            block = scipy.sparse.csr_array(constraint.A)
            block.data = as_array("the matrix of constraints", block.data, allow_empty=True)
        else:
            matrix = as_array("the matrix of constraints", constraint.A, ndim=2, allow_empty=True)
            block = scipy.sparse.csr_array(matrix)
        if block.shape[1] != size:
            raise ValueError(f"constraints must have {size} columns; got shape {block.shape}")
        blocks.append(block)
        for limits, limit in ((lowers, constraint.lb), (uppers, constraint.ub)):
            values = as_array("the limits of constraints", limit, allow_inf=True, allow_empty=True)
            if values.shape not in ((), (1,), block.shape[:1]):
                raise ValueError(
                    f"constraints of {block.shape[0]} rows need as many limits; got {values.shape}"
                )
            limits.append(np.full(block.shape[0], values))
    lower, upper = np.concatenate(lowers), np.concatenate(uppers)
    _check_order("constraints", "row", lower, upper)
    return scipy.sparse.vstack(blocks, format="csr"), lower, upper


def _check_order(name: str, item: str, lower: Array, upper: Array) -> None:
    empty = (lower > upper) | (lower == np.inf) | (upper == -np.inf)
    if empty.any():
        i = empty.argmax()
        raise ValueError(
            f"{name} are contradictory: {item} {i} must lie in [{lower[i]:g}, {upper[i]:g}]"
        )
