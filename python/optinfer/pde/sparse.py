"""Gauss-Newton steps with the sparse factor and conjugate gradients (Chen, Owhadi and Schäfer)."""

from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np

from optinfer._errors import ConvergenceError
from optinfer._resources import progress_bar
from optinfer._typing import Array
from optinfer.kernels import Measurements, SparseCholesky
from optinfer.pde.fields import Sites
from optinfer.pde.linear import LinearSolver, Recovered

_MAX_ITERATIONS = 1000
# Posterior draws behind a deviation, whose relative error is then about an eighth.
_DRAWS = 32
# The tolerance of the solves that only estimate the error.
_ROUGHLY = 0.1


@dataclass(frozen=True)
class _Constraints:
    """Conditions the approximate prior on rows of unit variance."""

    prior: SparseCholesky
    preconditioner: SparseCholesky
    rows: Array
    jacobian: Array
    deviations: Array

    def measure(self, state: Array) -> Array:
        return np.bincount(self.rows, self.jacobian * state) / self.deviations

    def represent(self, weights: Array) -> Array:
        return self.prior.multiply(self.jacobian * (weights / self.deviations)[self.rows])

    def weights(self, target: Array, start: Array | None, tolerance: float) -> Array:
        from scipy.sparse.linalg import LinearOperator, cg

        operator, unit = partial(LinearOperator, (len(target),) * 2, dtype=float), self.deviations
        gram = operator(lambda w: self.measure(self.represent(w)))
        guide = operator(lambda r: unit * self.preconditioner.solve(unit * r))
        weights, failed = cg(gram, target, start, rtol=tolerance, maxiter=_MAX_ITERATIONS, M=guide)
        if failed:
            raise ConvergenceError(
                f"conjugate gradients did not converge in {_MAX_ITERATIONS} iterations; use more "
                "neighbors, a rougher Matern kernel or a shorter length scale"
            )
        return np.asarray(weights)

    def draw_error(self, rng: np.random.Generator) -> Array:
        """Draw the state less its posterior mean: a prior draw less its own recovery."""
        draw = self.prior.color(rng.standard_normal(len(self.prior)))
        return draw - self.represent(self.weights(self.measure(draw), None, 1e-8))


@dataclass(frozen=True)
class SparseRecovered(Recovered):
    constraints: _Constraints
    state: Array
    squared_norm: float
    weights: Array
    n_draws = 2

    def evaluate(self, sites: Sites, name: str) -> Array:
        targets = Measurements.concatenate(list(sites.components(name)))
        return self.constraints.prior.predict(targets, self.state)[0].reshape(-1, len(sites)).T

    def std(self, points: Array) -> Array:
        errors, local = self.constraints.prior.predict(points, self._errors)
        scale = self.squared_norm / len(self.weights)
        return np.asarray(np.sqrt(scale * (local + np.mean(errors**2, axis=1))))

    @cached_property
    def _errors(self) -> Array:
        rng, errors = np.random.default_rng(0), []
        with progress_bar(_DRAWS, "posterior draws") as bar:
            for _ in range(_DRAWS):
                errors.append(self.constraints.draw_error(rng))
                bar.update()
        return np.stack(errors, axis=1)

    def held_out_misses(self, rng: np.random.Generator) -> Array:
        given = self.constraints
        return np.asarray(self.weights / given.deviations / given.preconditioner.inverse_diagonal())

    def responses(self, changes: Array, points: Array) -> Array:
        given = self.constraints
        weights = (given.weights(column / given.deviations, None, _ROUGHLY) for column in changes.T)
        return given.prior.predict(points, np.stack([*map(given.represent, weights)], axis=1))[0]


@dataclass
class SparseGaussNewton(LinearSolver):
    """The state's factor is the prior, and that of the linearized equations preconditions."""

    neighbors: int

    def __post_init__(self) -> None:
        components = self.system.components()
        self._prior = self._factor(components, self.neighbors)
        self._variances = self.kernel.diagonal(components, workers=self.workers)
        self._preconditioned = np.zeros(self.system.size)
        self._preconditioner: SparseCholesky | None = None
        self._weights = np.zeros(self.system.n_rows)

    def _factor(self, measurements: Measurements, neighbors: int) -> SparseCholesky:
        return SparseCholesky(
            self.kernel, measurements, neighbors=neighbors, nugget=self.nugget, warn=False,
            workers=self.workers,
        )  # fmt: skip

    def solve(self, jacobian: Array, target: Array) -> tuple[Array, Recovered]:
        system = self.system
        variances = system.times(jacobian**2, self._variances)
        if not variances.all():
            raise ConvergenceError("at some points the equation does not vary with u; give a guess")
        drift = system.times((jacobian - self._preconditioned) ** 2, self._variances) / variances
        if self._preconditioner is None or drift.max() > 0.01:
            self._preconditioner = self._factor(system.linearized(jacobian), self.neighbors)
            self._preconditioned, self._weights = jacobian, np.zeros(system.n_rows)
        deviations = np.sqrt(variances)
        given = _Constraints(self._prior, self._preconditioner, system.rows, jacobian, deviations)
        target = target / deviations
        weights = self._weights = given.weights(target, self._weights, 1e-8)
        state, squared_norm = given.represent(weights), float(weights @ target)
        return state, SparseRecovered(self._prior.nugget, given, state, squared_norm, weights)
