"""All the conditions on a mesh, as weighted rows of one least-squares problem."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from optinfer import _core
from optinfer._typing import Array
from optinfer.pde.cells.conditions import Slopes, orders_of, slopes_of, state_of
from optinfer.pde.cells.grid import Region
from optinfer.pde.cells.mesh import Mesh, Piecewise, order_of
from optinfer.pde.residuals import Condition, State, rms

# The squared weights of rows beside those inside. A weak boundary keeps a singular corner from
# polluting the rest; a strong start keeps later times from bending earlier ones.
_WEIGHTS = {"interior": 1.0, "boundary": 0.1, "initial": 3.0, "anchor": 0.1}


class Evaluation(NamedTuple):
    """For each condition, what it reads of a function and what it returns."""

    states: list[State]
    outputs: list[Array]


class System:
    """The rows are each output of each condition at its points, and then the jumps at faces."""

    def __init__(
        self, region: Region, mesh: Mesh, conditions: Sequence[Condition], workers: int
    ) -> None:
        self.region, self.mesh, self.conditions, self.workers = region, mesh, conditions, workers
        self.n_fields, d = conditions[0].n_fields, region.domain.dimension
        parts = {name: region.part(mesh, name) for name in {c.part for c in conditions}}
        self.inside, self.parts = parts["interior"], [parts[c.part] for c in conditions]
        self.faces = faces = region.faces(mesh)
        #: Each condition with its points.
        self.pairs = list(zip(conditions, self.parts, strict=True))
        read = {o for c, part in self.pairs for _, o in orders_of(c, part.sites)}
        self.orders = sorted(read | {order_of(d), *(order_of(d, j) for j in range(d))})

        self.volumes = (mesh.widths / (region.upper - region.lower)).prod(axis=1)
        self.quadrature = self.inside.weights * self.volumes[self.inside.cells]
        self.quadrature /= self.quadrature.sum()
        # The size of each derivative for a function that varies by one over a cell.
        rates = 1 / mesh.widths
        self.rates = {order: (rates**order).prod(axis=1) for order in self.orders}

        # A field is continuous, and so is each derivative below the highest in the equations.
        highest = np.zeros((self.n_fields, d), dtype=int)
        inner = (orders_of(c, part.sites) for c, part in self.pairs if c.part == "interior")
        for f, order in set().union(*inner):
            highest[f] = np.maximum(highest[f], np.multiply(np.sign(order), sum(order)))
        face, self.jump_fields, slope = np.nonzero(highest.T[faces.axes, :, None] > np.arange(2))
        a, b, axes = faces.cells[face], faces.partners[face], faces.axes[face]
        first = np.array([self.orders.index(order_of(d, j)) for j in range(d)])
        self.jump_orders = slope * first[axes]
        self.jump_weights = np.sqrt(faces.weights[face])
        self.jump_weights /= np.sqrt(rates[a, axes] * rates[b, axes]) ** slope

        rows = [(c, part) for c, part in self.pairs for _ in range(c.n_outputs)]
        squares = [part.weights * _WEIGHTS[c.part] for c, part in rows]
        self.row_weights = np.sqrt(np.concatenate(squares))
        self.n_own = len(self.row_weights)
        points = [part.sites.points for _, part in rows]
        self.cells = np.concatenate([*(part.cells for _, part in rows), a])
        self.partners = np.concatenate([np.full(self.n_own, -1), b])
        self.points = np.concatenate([*points, faces.points[face]])
        self.partner_points = np.concatenate([*points, faces.partner_points[face]])
        counts = np.bincount(self.cells, minlength=len(mesh)) + np.bincount(b, minlength=len(mesh))
        #: The numbers in the matrix of the rows.
        self.entries = self.n_fields * int(counts @ mesh.sizes)

    def function(self, coefficients: Array) -> Piecewise:
        return Piecewise(self.mesh, coefficients, self.workers)

    def values(self, coefficients: Array) -> Array:
        return self.function(coefficients).values(self.inside.sites.points, self.inside.cells)

    def norms(self, coefficients: Array) -> Array:
        """Return the root mean square of each field."""
        scale = abs(coefficients).max(axis=0)
        scale[scale == 0] = 1
        return np.asarray(scale * np.sqrt(self.values(coefficients / scale) ** 2 @ self.quadrature))

    def evaluate(self, coefficients: Array) -> Evaluation:
        u = self.function(coefficients)
        states = [state_of(c, u, part.sites, part.cells) for c, part in self.pairs]
        outputs = [c(part.sites, s) for (c, part), s in zip(self.pairs, states, strict=True)]
        return Evaluation(states, outputs)

    def slopes(self, at: Evaluation, sizes: Array) -> list[Slopes]:
        rows = zip(self.pairs, *at, strict=True)
        return [slopes_of(c, part.sites, state, base, sizes) for (c, part), state, base in rows]

    def transfer(self, u: Piecewise) -> Array:
        """Return the coefficients of a function on another mesh."""
        old, new = u.mesh, self.mesh
        same = np.array_equal(old.low, new.low) and np.array_equal(old.high, new.high)
        if not same or (old.degrees > new.degrees).any():
            return self.project(u.values(self.inside.sites.points))
        shape = len(new), *new.degrees.max(axis=0) + 1
        keys = [
            np.ravel_multi_index((np.arange(len(m)).repeat(m.sizes), *m.modes.T), shape)
            for m in (old, new)
        ]
        order, coefficients = np.argsort(keys[1]), np.zeros((len(new.modes), self.n_fields))
        coefficients[order[np.searchsorted(keys[1], keys[0], sorter=order)]] = u.coefficients
        return coefficients

    def project(self, values: Array) -> Array:
        """Return the coefficients nearest to a row of values for each field at the inner points."""
        points, cells = self.inside.sites.points, self.inside.cells
        weights, value = np.sqrt(self.inside.weights), np.array(self.orders[:1])
        rows = value, weights[None], points, points, cells, np.full(len(cells), -1)
        matrix = _core.pde.LeastSquares(self.mesh.basis, *rows, self.workers)
        matrix.factor(factor := matrix.plan(self.mesh.sizes), self.workers)
        scales = np.array([rms(row) or 1.0 for row in values])
        columns = [matrix.solve(factor, weights * row) for row in values / scales[:, None]]
        return np.asarray(np.stack(columns, axis=1) * scales)

    def cell_sums(self, values: Array) -> Array:
        """Return the sum over each cell of values at the inner points."""
        return np.bincount(self.inside.cells, values, len(self.mesh))

    def by_cell(self, rows: Array) -> Array:
        """Return the norm of each cell's rows; two cells share those of their face."""
        squares, n = rows**2, len(self.mesh)
        squares[self.n_own :] /= 2
        shared = np.bincount(self.partners[self.n_own :], squares[self.n_own :], n)
        return np.asarray(np.sqrt(np.bincount(self.cells, squares, n) + shared))
