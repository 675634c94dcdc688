"""Whitened residuals of an inverse problem: whole, sketched, or from a probabilistic solver."""

import functools
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import scipy.sparse

from optinfer import kernels
from optinfer._checks import as_callable
from optinfer._resources import draw_seed
from optinfer._typing import Array
from optinfer.models.noise import GaussianNoise
from optinfer.numerics.distributions import Normal
from optinfer.numerics.inverse.sketches import Sketch
from optinfer.numerics.mcmc.charts import Charts
from optinfer.numerics.mcmc.target import Target, squared_norm
from optinfer.numerics.priors import Prior
from optinfer.numerics.user_functions import Operator, as_rows


@dataclass(frozen=True)
class ProbabilisticSolver:
    """A forward model whose output is uncertain, such as a probabilistic numerical method.

    Pass it as the `forward` of an `InverseProblem`. Its uncertainty then widens the posterior.

    Parameters
    ----------
    solve : callable
        ``solve(u, rng)`` takes one state, of shape (d,), and a NumPy generator. It returns a random
        draw of the prediction, of shape (J,), or its distribution as a `Normal`.

    Examples
    --------
    With an exact solver, the posterior's standard deviation would be 0.45:

    >>> from optinfer import numerics
    >>> solver = numerics.ProbabilisticSolver(lambda u, rng: numerics.Normal(2 * u[0], 1.25))
    >>> problem = numerics.InverseProblem(numerics.GaussianPrior(0, 1), solver, [1.0], sigma=1)
    >>> print(f"{problem.sample(1000, rng=0).std[0]:.1f}")
    0.6
    """

    solve: Callable[[Array, np.random.Generator], Any]

    def __post_init__(self) -> None:
        as_callable("solve", self.solve)


@dataclass(frozen=True, eq=False)
class Misfit:
    prior: Prior
    forward: Any
    data: Array
    noise: GaussianNoise
    rowwise: bool
    whitened_data: Array

    def draw(self, sketch: Sketch | None, rng: np.random.Generator) -> Target:
        """Return the posterior under one draw of the sketch, or of the solver."""
        target, n = functools.partial(Target, self.prior, name="forward"), len(self.data)
        if isinstance(self.forward, ProbabilisticSolver):
            return target(self._realised(draw_seed(rng)), np.zeros(n))
        matrix = None if sketch is None else sketch.draw(n, rng=rng)
        if callable(self.forward):
            if matrix is None:
                return target(self._whitened, self.whitened_data)
            return target(self._sketched(matrix), np.zeros(matrix.shape[0]))
        # Without a sketch, the d + 1 rows of a QR factor give a linear residual's norm exactly.
        rows = self.noise.whiten(np.vstack([self.forward.T, self.data])).T
        rows = np.asarray(np.linalg.qr(rows, mode="r") if matrix is None else matrix @ rows)
        return target(lambda u: u @ rows[:, :-1].T, rows[:, -1])

    def _whitened(self, u: Array) -> Array:
        return self.noise.whiten(self._predict(u, np.arange(len(self.data))))

    def _predict(self, u: Array, rows: Array) -> Array:
        output = self.forward(u, rows) if self.rowwise else self.forward(u)
        return as_rows("forward", output, u, len(rows))

    def _sketched(self, matrix: Any) -> Operator:
        """Return the sketched residual, which predicts only the data that it needs if it can."""
        if not (self.rowwise and scipy.sparse.issparse(matrix)) or self.noise.correlated:
            return lambda u: np.asarray(matrix @ (self._whitened(u) - self.whitened_data).T).T
        rows, columns = np.unique(matrix.indices, return_inverse=True)
        sigma = np.broadcast_to(self.noise.factor, len(self.data))[matrix.indices]
        parts = matrix.data / sigma, columns, matrix.indptr
        small, data = scipy.sparse.csr_array(parts, (matrix.shape[0], len(rows))), self.data[rows]
        return lambda u: np.asarray(small @ (self._predict(u, rows.copy()) - data).T).T

    def _solve(self, u: Array, rng: np.random.Generator) -> Normal | Array:
        output: Normal | Array = self.forward.solve(u.copy(), rng)
        if not isinstance(output, Normal):
            output = as_rows("solve", np.reshape(output, (1, -1)), u[None])[0]
        size = np.size(output.mean if isinstance(output, Normal) else output)
        if size != len(self.data):
            raise ValueError(f"solve must predict {len(self.data)} data; got {size}")
        return output

    def _realised(self, seed: int) -> Operator:
        """Return the residual of one realisation of the solver: each call gets the same stream."""

        def predict(u: Array) -> Array:
            output = self._solve(u, rng := np.random.default_rng(seed))
            return output.sample(1, rng=rng).ravel() if isinstance(output, Normal) else output

        return lambda u: self.noise.whiten(np.array([predict(row) for row in u]) - self.data)

    def solver_estimate(self, u: Array, rng: np.random.Generator) -> float:
        """Return −2 log of an unbiased estimate of the likelihood; exact for a `Normal`."""
        output = self._solve(u, rng)
        if not isinstance(output, Normal):
            return float(squared_norm(self.noise.whiten(output - self.data)))
        cov = self.noise.whiten(self.noise.whiten(np.atleast_2d(output.cov)).T)
        factor = kernels.Cholesky(cov, nugget=0, noise=1.0)
        white = factor.whiten(self.noise.whiten(output.mean - self.data))
        return float(white @ white + factor.log_determinant)


def corrected(sketch: Target, modes: Charts) -> tuple[Target, float]:
    """Return a sketched target, shifted to match the whole misfit at the modes, and an offset.

    A plain sketch of J noisy data moves the mode by about √(J/N) posterior standard deviations.
    The least shift of the sketched data that restores the gradient at each mode, and the
    differences between the modes, removes that error. `modes` are charts of the whole residual.
    """
    residual, jacobian = sketch.residual(modes.z), sketch.jacobian(modes.z)
    along = np.einsum("nk,nkr->nr", modes.residual, modes.U)
    gaps = np.einsum("ndr,nr->nd", modes.V, modes.S * along)
    gaps -= np.einsum("nk,nkd->nd", residual, jacobian)
    excess = (squared_norm(modes.residual) - squared_norm(residual)) / 2
    # Gradients are taken in posterior standard deviations, so every condition is in nats.
    slopes = np.concatenate([jacobian, gaps[:, None]], axis=1)
    scaled = [modes[j].stretch(rows, modes[j].cosines(1.0)).T for j, rows in enumerate(slopes)]
    values = np.column_stack([residual - residual[0], excess - excess[0]])
    values /= np.maximum(1, np.linalg.norm(values[:, :-1], axis=1))[:, None]
    system = np.vstack([*scaled, values])
    # Symmetric modes give the same conditions twice, up to the error in locating them.
    shift = np.linalg.lstsq(system[:, :-1], system[:, -1], rcond=1e-2)[0]
    offset = float(squared_norm(modes.residual[0]) - squared_norm(residual[0] + shift))
    return replace(sketch, observed=sketch.observed - shift), offset
