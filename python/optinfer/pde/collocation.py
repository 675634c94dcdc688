"""Residuals at collocation points, as one nonlinear system in the fields that they read."""

import itertools
from collections.abc import Callable, Iterator, Sequence

import numpy as np

from optinfer._resources import require_memory
from optinfer._typing import Array
from optinfer.kernels import Measurements
from optinfer.pde.fields import Components, Sites
from optinfer.pde.residuals import DIFFERENCE_STEP, Condition, Residual, rms


class Equation(Condition):
    """One residual of one field, at its own points."""

    several = False

    def __init__(self, name: str, part: str, residual: Residual, sites: Sites) -> None:
        super().__init__(name, part, residual, sites)
        self.sites, self.names = sites, [key for _, key in self.reads]
        # Values are always kept: they set the scale, and screen derivatives in the sparse factor.
        self.units = {key: sites.units(key) for key in ["value", *self.names]}

    def at(self, fields: Components) -> Array:
        """Return the residuals for these components."""
        return self(self.sites, {key: fields[key[1]] for key in self.reads}).ravel()

    def source(self, sites: Sites) -> Array:
        """Return the residuals of u = 0, at any points."""
        return self.call(sites, lambda _, key: sites.zeros(key)).ravel()


class System:
    """Equations in a state: a vector with each component of each field at each point.

    A residual depends on the state at its own point alone. So the Jacobian has one entry for each
    entry of the state, in the row that `rows` names, and is stored like a state.
    """

    def __init__(self, equations: Sequence[Equation]) -> None:
        self.equations, self.domain = equations, equations[0].sites.domain
        self.counts = [len(equation.sites) for equation in equations]
        self.starts = np.cumsum([0, *self.counts])
        self.n_rows = int(self.starts[-1])
        self.rows = np.concatenate([
            np.tile(np.arange(start, start + len(equation.sites)), len(units))
            for start, equation in zip(self.starts, equations, strict=False)
            for units in equation.units.values()
        ])  # fmt: skip
        self.size = len(self.rows)
        #: Which entries of a state are values. It is the Jacobian of equations that fix those.
        self.is_value = np.zeros(self.size, dtype=bool)
        for _, fields in self.split(self.is_value):
            fields["value"][:] = True
        #: Whether a value is read. If only derivatives are, the level of the solution is arbitrary.
        self.is_anchored = any("value" in equation.names for equation in equations)

    def split(self, state: Array) -> Iterator[tuple[Equation, dict[str, Array]]]:
        """Yield each equation with views of its fields."""
        start = 0
        for equation in self.equations:
            fields, n = {}, len(equation.sites)
            for name, units in equation.units.items():
                fields[name] = state[start : (start := start + n * len(units))].reshape(-1, n).T
            yield equation, fields

    def by_equation(self, rows: Array) -> list[Array]:
        return [rows[start:end] for start, end in itertools.pairwise(self.starts)]

    def state_of(self, evaluate: Callable[[Sites, str], Array]) -> Array:
        """Return the state of the function whose fields `evaluate` gives."""
        fields = (evaluate(eq.sites, name) for eq in self.equations for name in eq.units)
        return np.concatenate([field.T.ravel() for field in fields])

    def residuals(self, state: Array) -> Array:
        return np.concatenate([equation.at(fields) for equation, fields in self.split(state)])

    def times(self, jacobian: Array, state: Array) -> Array:
        return np.bincount(self.rows, jacobian * state)

    def amplitude(self, state: Array) -> float:
        values = state[self.is_value]
        return rms(values if self.is_anchored else values - values.mean())

    def typical(self, state: Array, amplitude: float) -> Array:
        """Return, for each entry, the size of its component, or that of a smooth function."""
        sizes = np.empty(self.size)
        for (equation, fields), (_, out) in zip(self.split(state), self.split(sizes), strict=True):
            for name, field in fields.items():
                smooth = amplitude * equation.units[name]
                out[name][:] = np.maximum(np.abs(field).mean(axis=0), smooth)
        return sizes

    def term_sizes(self, jacobian: Array, typical: Array) -> Array:
        """Return, for each row, the size of the terms that should cancel in its equation."""
        sizes = self.by_equation(self.times(np.abs(jacobian), typical))
        return np.repeat([rms(part) or 1.0 for part in sizes], self.counts)

    def jacobian(self, state: Array, residuals: Array, typical: Array) -> Array:
        """Differentiate at all points at once, with one call for each component."""
        moved, jacobian = state.copy(), np.zeros(self.size)
        steps = (state + DIFFERENCE_STEP * np.maximum(typical, np.abs(state))) - state
        for (equation, fields), (_, step), (_, slopes), base in zip(
            *map(self.split, (moved, steps, jacobian)), self.by_equation(residuals), strict=True
        ):
            for name in equation.names:
                for column, h, slope in zip(
                    fields[name].T, step[name].T, slopes[name].T, strict=True
                ):
                    kept = column.copy()
                    column += h
                    slope[:] = (equation.at(fields) - base) / h
                    column[:] = kept
        return jacobian

    def linearized(self, jacobian: Array) -> Measurements:
        """Return one measurement for each row: the linearized operator at its point."""
        return Measurements.concatenate([eq.sites.measure(c) for eq, c in self.split(jacobian)])

    def components(self) -> Measurements:
        """Return one measurement for each entry of the state."""
        n_bytes = 64 * self.size * self.domain.dimension
        require_memory(n_bytes, "this method", 'use method="linearize"')
        return Measurements.concatenate([
            component
            for equation in self.equations
            for name in equation.units
            for component in equation.sites.components(name)
        ])  # fmt: skip
