"""The Jacobian of a system: how its rows are weighted, and solves with its factor."""

import functools
import itertools
from collections.abc import Iterator, Sequence

import numpy as np

from optinfer import _core
from optinfer._resources import require_memory
from optinfer._typing import Array
from optinfer.pde.cells.conditions import Slopes
from optinfer.pde.cells.mesh import order_of
from optinfer.pde.cells.system import Evaluation, System
from optinfer.pde.residuals import require_finite

# Above this Péclet number of a cell, an outflow condition is weakened.
_FAST_FLOW = 2.0


class Linearized:
    """The Jacobian of a system, factored. Its unknowns are coefficients over the fields' sizes."""

    def __init__(self, system: System, slopes: list[Slopes], sizes: Array) -> None:
        self.system, self.sizes = system, sizes
        orders, n = system.orders, len(system.cells)
        weights, start = np.zeros((system.n_fields, len(orders), n)), 0
        #: For each condition, the size of the terms of each output at each point.
        self.terms: list[Array] = []
        #: The slopes and the terms of the equations inside.
        self.inner: list[tuple[Slopes, Array]] = []
        for (condition, part), slope in zip(system.pairs, slopes, strict=True):
            each = [
                abs(s) * (sizes[f] * system.rates[o])[part.cells] for (f, o), s in slope.items()
            ]
            terms = np.sum(each, axis=0)
            require_finite(condition.name, part.sites, terms, derivative=True)
            for row in terms:
                if condition.part == "interior":
                    means = np.bincount(part.cells, row) / np.maximum(np.bincount(part.cells), 1)
                    np.maximum(row, 0.5 * means[part.cells], out=row)
                row[row == 0] = row.max() or 1.0
            self.terms.append(terms)
            if condition.part == "interior":
                self.inner.append((slope, terms))
            rows = slice(start, start + terms.size)
            for (f, order), s in slope.items():
                weights[f, orders.index(order), rows] = (s / terms).ravel() * sizes[f]
            start += terms.size
        #: The fields that the equations fix only up to a constant.
        self.floating = ~weights[:, 0].any(axis=1)
        # Small cells weigh as they do in the energy norm, or flux would leak through them.
        own = np.sqrt(system.volumes * self._stiffness())
        a, b = system.cells[start:], system.partners[start:]
        self.outflow = self._outflow()
        self.row_weights = system.row_weights * own[system.cells[:start]]
        self.row_weights *= np.concatenate(self.outflow, axis=None)
        weights[..., :start] *= self.row_weights
        jumps = system.jump_weights * np.sqrt(own[a] * own[b])
        weights[system.jump_fields, system.jump_orders, np.arange(start, n)] = jumps
        job = f"a solve on {len(system.mesh)} cells"
        require_memory(16 * system.entries, job, "raise tol")
        places = system.points, system.partner_points, system.cells, system.partners
        self.matrix = _core.pde.LeastSquares(
            system.mesh.basis, np.array(orders), weights.reshape(-1, n), *places, system.workers
        )
        self.factor = self.matrix.plan(system.mesh.sizes)
        require_memory(16 * self.factor.entries, job, "raise tol")
        self.ridge = self.matrix.factor(self.factor, system.workers)

    def _stiffness(self) -> Array:
        """Return how much larger the terms are on each cell's scale than on the domain's."""
        system, n = self.system, len(self.system.mesh)
        rates, ratios = 1 / (system.region.upper - system.region.lower), np.ones(n)
        counts = np.bincount(system.inside.cells, minlength=n)
        for slope, terms in self.inner:
            whole = sum(abs(s) * (self.sizes[f] * np.prod(rates**o)) for (f, o), s in slope.items())
            for sums in map(system.cell_sums, whole / terms):
                ratios = np.maximum(ratios, counts / np.where(sums > 0, sums, np.inf))
        return ratios

    def beside_curvature(self, degree: int) -> Iterator[tuple[int, Array, Array]]:
        """Yield an axis, and the slopes by the derivatives of this `degree` and of degree two.

        There is one for each equation, field and axis that has both.
        """
        d = self.system.region.domain.dimension
        for (slope, _), f, j in itertools.product(self.inner, range(len(self.sizes)), range(d)):
            lower, second = (slope.get((f, order_of(d, *[j] * k))) for k in (degree, 2))
            if lower is not None and second is not None:
                yield j, lower, second

    def _outflow(self) -> list[Array]:
        """Return weights for each condition's rows: small where a fast flow leaves the domain.

        Until the layer there is resolved, a solution should miss its boundary condition. Else least
        squares would spread the miss over the whole domain, and hide where the layer is.
        """
        system, d = self.system, self.system.region.domain.n_space
        # Speed over diffusivity, in each cell and along each axis.
        drift = np.zeros(system.mesh.low.shape)
        for j, first, second in self.beside_curvature(1):
            unit = abs(second).max() or 1.0
            products = ((s / unit * (second / unit)).sum(axis=0) for s in (first, second))
            flow, diffusion = map(system.cell_sums, products)
            found = -flow / np.where(diffusion > 0, diffusion, np.inf)
            drift[:, j] = np.where(abs(found) > abs(drift[:, j]), found, drift[:, j])
        weights = [np.ones(terms.shape) for terms in self.terms]
        for (condition, part), rows in zip(system.pairs, weights, strict=True):
            if condition.part == "boundary" and drift.any():
                normals = part.sites.normals()
                outward = (drift[part.cells, :d] * normals).sum(axis=1)
                peclet = outward / (abs(normals) / system.mesh.widths[part.cells, :d]).sum(axis=1)
                rows /= np.maximum(peclet / _FAST_FLOW, 1)
        return weights

    @functools.cached_property
    def rival(self) -> _core.pde.BlockCholesky:
        factor = self.matrix.plan(self.system.mesh.rival_sizes)
        self.matrix.factor(factor, self.system.workers)
        return factor

    def weigh(self, outputs: Sequence[Array]) -> Array:
        """Return the conditions' outputs as weighted rows, with zeros for the jumps."""
        rows = np.zeros(len(self.system.cells))
        scaled = [output / terms for output, terms in zip(outputs, self.terms, strict=True)]
        rows[: self.system.n_own] = np.concatenate(scaled, axis=None) * self.row_weights
        return rows

    def residuals(self, coefficients: Array, at: Evaluation) -> Array:
        rows, own = self.weigh(at.outputs), self.system.n_own
        if own < len(rows):
            rows[own:] = self.times(coefficients)[own:]
        return rows

    def times(self, coefficients: Array) -> Array:
        return self.matrix.times((coefficients / self.sizes).ravel())

    def solve(self, target: Array, rival: bool = False) -> Array:
        x = self.matrix.solve(self.rival if rival else self.factor, target)
        return self.centered(x.reshape(-1, len(self.sizes)) * self.sizes)

    def centered(self, coefficients: Array) -> Array:
        """Give each floating field a mean of zero, in place."""
        if self.floating.any():
            means = self.system.values(coefficients) @ self.system.quadrature
            coefficients[self.system.mesh.starts[:-1]] -= means * self.floating
        return coefficients

    def undetermined(self) -> float:
        """Return the share of a smooth trial function that the equations cannot see.

        It is zero but for rounding if the linearized problem has only one solution.
        """
        modes = self.system.mesh.modes
        signs = np.random.default_rng(0).standard_normal((len(modes), len(self.sizes)))
        trial = self.centered(signs * self.sizes / (1.0 + modes.sum(axis=1, keepdims=True)) ** 2)
        lost = trial - self.solve(self.times(trial))
        return float(np.max(self.system.norms(lost) / self.system.norms(trial)))

    def influence(self, coefficients: Array) -> Array:
        """Return how each row's target moves the solution along this function."""
        system = self.system
        values = system.values(coefficients / self.sizes) * system.quadrature
        moments = system.mesh.basis.moments(values, system.inside.sites.points, system.inside.cells)
        return self.matrix.times(self.matrix.solve_normal(self.factor, moments.ravel()))
