"""The linear problem inside each step: the function of least norm with ``J state = target``."""

import abc
from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np

from optinfer._resources import require_memory
from optinfer._typing import Array
from optinfer.kernels import Kernel, Measurements, Posterior
from optinfer.pde.collocation import System
from optinfer.pde.fields import Function, Sites

_N_PROBES = 16


@dataclass(frozen=True)
class Recovered(Function):
    """A Gaussian process given the linearized equations.

    `evaluate` gives its mean, and `std` its deviation under the most likely multiple of the kernel.
    """

    nugget: float
    #: The number of `responses` that cost only a small part of the solve.
    n_draws: ClassVar[int]

    @abc.abstractmethod
    def held_out_misses(self, rng: np.random.Generator) -> Array:
        """Return roughly by how much each equation would be missed if it were left out."""

    @abc.abstractmethod
    def responses(self, changes: Array, points: Array) -> Array:
        """Return how the values at the points move for each column of changes to the targets."""


@dataclass
class LinearSolver(abc.ABC):
    system: System
    kernel: Kernel
    nugget: float
    workers: int

    @abc.abstractmethod
    def solve(self, jacobian: Array, target: Array) -> tuple[Array, Recovered]:
        """Return the state of the solution, and the solution."""

    def solve_again(self, last: Recovered, target: Array) -> tuple[Array, Recovered] | None:
        """`solve` with the Jacobian behind `last`, if that is much cheaper than with a new one."""
        return None


@dataclass(frozen=True)
class DenseRecovered(Recovered):
    kernel: Kernel
    measured: Measurements
    posterior: Posterior
    workers: int
    n_draws = 8

    def evaluate(self, sites: Sites, name: str) -> Array:
        known = self.measured, self.posterior.weights
        if name == "gradient" and 1 < sites.domain.n_space == sites.domain.dimension:
            return self.kernel.apply_gradient(sites.points, *known, workers=self.workers)
        parts = sites.components(name)
        return np.stack([self.kernel.apply(c, *known, workers=self.workers) for c in parts], axis=1)

    def std(self, points: Array) -> Array:
        found = self.posterior.variance_at(self.kernel, points, self.measured, workers=self.workers)
        return np.asarray(np.sqrt(self.posterior.scale * found))

    def held_out_misses(self, rng: np.random.Generator) -> Array:
        # The exact diagonal of Θ⁻¹ would cost a second factorization, so it is sampled.
        draws = rng.standard_normal((len(self.measured), _N_PROBES))
        draws = self.posterior.factor.whiten(draws, transpose=True)
        precisions = np.einsum("ij,ij->i", draws, draws) / (_N_PROBES - 2)
        return np.asarray(self.posterior.weights / precisions)

    def responses(self, changes: Array, points: Array) -> Array:
        cross = self.kernel(points, self.measured, workers=self.workers)
        return np.asarray(cross @ self.posterior.factor.solve(changes))


_ADVICE = 'use fewer points, or a Matern kernel with method="sparse"'


class LinearizeThenOptimize(LinearSolver):
    """Assembles and factors the Gram matrix of the linearized equations, one row for each."""

    def solve(self, jacobian: Array, target: Array) -> tuple[Array, Recovered]:
        n = self.system.n_rows
        require_memory(8 * n**2, f"a dense solve of {n} equations", _ADVICE)
        measured = self.system.linearized(jacobian)
        gram = self.kernel(measured, workers=self.workers)
        posterior = Posterior(gram, target, nugget=self.nugget, overwrite=True, warn=False)
        recovered = DenseRecovered(posterior.nugget, self.kernel, measured, posterior, self.workers)
        self._jacobian = jacobian
        return self._state(recovered, target), recovered

    def solve_again(self, last: Recovered, target: Array) -> tuple[Array, Recovered]:
        assert isinstance(last, DenseRecovered)
        recovered = replace(last, posterior=Posterior(last.posterior.factor, target))
        return self._state(recovered, target), recovered

    def _state(self, recovered: DenseRecovered, target: Array) -> Array:
        """Return the fields at the points. One of them follows cheaply from the equations."""
        system, posterior = self.system, recovered.posterior
        variances = self.kernel.diagonal(recovered.measured, workers=1)
        met = system.by_equation(target - posterior.nugget * variances * posterior.weights)
        state = np.zeros(system.size)
        for (equation, fields), (_, slopes), rest in zip(
            system.split(state), system.split(self._jacobian), met, strict=True
        ):
            # Dividing by a slope is safe if it is about the same at every point.
            steady = (n for n, s in slopes.items() if s.shape[1] == 1 and np.ptp(s) < abs(s).min())
            free = max(steady, key="value".__ne__, default=None)
            for name in (name for name in fields if name != free):
                fields[name][:] = recovered.evaluate(equation.sites, name)
                rest -= np.einsum("ij,ij->i", slopes[name], fields[name])
            if free is not None:
                fields[free][:] = rest[:, None] / slopes[free]
        return state


@dataclass
class GaussNewton(LinearSolver):
    """Assembles the Gram matrix Θ of the whole state once, and minimises ``zᵀ Θ⁻¹ z`` each step.

    Lagrange multipliers eliminate the constraints, so Θ itself is never factored.
    """

    def __post_init__(self) -> None:
        size, n = self.system.size, self.system.n_rows
        require_memory(8 * (size + n) ** 2, f"Gauss-Newton on {size} measurements", _ADVICE)
        self._gram = self.kernel(self.system.components(), workers=self.workers)
        np.einsum("ii->i", self._gram)[:] *= 1 + self.nugget

    def solve(self, jacobian: Array, target: Array) -> tuple[Array, Recovered]:
        from scipy.sparse import csr_array

        matrix = csr_array((jacobian, (self.system.rows, np.arange(self.system.size))))
        cross = matrix @ self._gram
        posterior = Posterior(matrix @ cross.T, target, nugget=0.0, overwrite=True, warn=False)
        measured, nugget = self.system.linearized(jacobian), self.nugget + posterior.nugget
        recovered = DenseRecovered(nugget, self.kernel, measured, posterior, self.workers)
        return posterior.mean(cross.T), recovered
