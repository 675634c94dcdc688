"""The most probable functions and entries, by Gauss-Newton steps with the rows eliminated.

Each edge gives each row one equation, ``output = function(inputs) + noise``. Rows are tied only
through the weights of the unknown functions, so a step costs time in proportion to the rows. The
same linearisation gives the updates of MacKay (1992) for the noise levels and the amplitudes.
"""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from optinfer._errors import ConvergenceError
from optinfer._resources import progress_bar, require_memory
from optinfer._typing import Array
from optinfer.graphs.completion.edges import Known, Mode, Unknown, prior_kernels
from optinfer.graphs.table import Name
from optinfer.kernels import Cholesky, Measurements

# Relative to a variable's size: the noise at first and at least, and the width of the prior of a
# variable that is never measured.
_FIRST_NOISE, _LEAST_NOISE, _VAGUE = 0.1, 1e-5, 100.0
_TUNING_STEPS, _MAX_STEPS = 60, 400
_REVIEWS = (3, 7, 12, 20, 35)

Functions = dict[Unknown, list[Mode]]


class Equation(NamedTuple):
    edge: Known | Unknown
    output: int
    inputs: list[int]
    is_derivative: bool = False

    def sites(self, x: Array) -> Measurements:
        return Measurements(x, gradient=np.eye(x.shape[1])[0] if self.is_derivative else None)

    def evaluate(self, functions: Functions, x: Array) -> Array:
        if isinstance(self.edge, Known):
            return self.edge(x)
        sites = self.sites(x)
        return np.asarray(sum(mode(sites) for mode in functions[self.edge]))


class _Rows(NamedTuple):
    """Each row's residuals, and the QR factors of their derivatives by its missing entries."""

    residuals: Array
    span: Array
    complement: Array
    inverse: Array

    def step(self, residuals: Array) -> Array:
        step: Array = -(self.inverse @ (self.span.swapaxes(1, 2) @ residuals[..., None]))[..., 0]
        return step


@dataclass
class Solver:
    """Holds the current estimate: the table `z`, the functions and the noise of each equation."""

    names: list[Name]
    equations: list[Equation]
    z: Array
    missing: Array

    def __post_init__(self) -> None:
        self.latent = self.missing.all(axis=0)
        self.center, self.size = np.zeros(len(self.names)), np.ones(len(self.names))
        for j in np.flatnonzero(~self.latent):
            seen = self.z[~self.missing[:, j], j]
            self.center[j] = seen.mean()
            self.size[j] = seen.std() if np.ptp(seen) else abs(seen[0]) or 1
        self.outputs = [equation.output for equation in self.equations]
        self.functions: Functions = {}
        self._measure_latent()
        self.noise = _FIRST_NOISE * self.size[self.outputs]
        for edge, output, inputs, _ in self.equations:
            if isinstance(edge, Unknown) and edge not in self.functions:
                x = self.z[:, inputs]
                constant, *others = [
                    Mode.spanning(kernel, x, self.size[output] / 3 ** max(k - 2, 0))
                    for k, kernel in enumerate(prior_kernels(edge, self._spread(inputs)))
                ]
                level = self.z[:, output].mean()
                amplitude = abs(level) + self.size[output]
                constant = replace(constant, weights=np.array([level]), amplitude=amplitude)
                self.functions[edge] = [constant, *others]

    def solve(self) -> int:
        """Return the number of steps taken."""
        for equation, misfit in zip(
            self.equations, self._misfits(self.z, self.functions).T, strict=True
        ):
            if not np.isfinite(misfit).all():
                raise ValueError(
                    f"the function of {equation.edge.output!r} is not finite in row "
                    f"{np.argmin(np.isfinite(misfit))} at the start; pass a guess for its inputs"
                )
        with progress_bar(None, "steps") as bar:
            for count in range(1, _MAX_STEPS + 1):
                gain, change = self._step(tune=count <= _TUNING_STEPS)
                if count in _REVIEWS:
                    self._review(count)
                elif count > _REVIEWS[2] and gain < 0.01 and change < 0.01:
                    return count
                bar.update()
        raise ConvergenceError(
            f"the completion did not settle in {_MAX_STEPS} steps; pass a guess for the variables "
            "that are never measured, or check that the data can determine them"
        )

    def _measure_latent(self) -> None:
        sizes = np.sqrt(np.mean(self.z[:, self.latent] ** 2, axis=0))
        self.size[self.latent] = np.where(sizes > 0, sizes, 1)
        self.width = self.size * np.where(self.latent, _VAGUE, 1)

    def _spread(self, columns: list[int]) -> Array:
        spread = np.where(self.latent, self.z.std(axis=0), self.size)
        return np.where(spread > 1e-9 * self.size, spread, self.size)[columns]

    def _misfits(self, z: Array, functions: Functions) -> Array:
        fitted = [
            equation.evaluate(functions, z[:, equation.inputs]) for equation in self.equations
        ]
        misfits: Array = (z[:, self.outputs] - np.column_stack(fitted)) / self.noise
        return misfits

    def _residuals(self, z: Array, functions: Functions) -> Array:
        return np.hstack(
            [self._misfits(z, functions), self.missing * (z - self.center) / self.width]
        )

    def _costs(self, z: Array, functions: Functions) -> Array:
        with np.errstate(over="ignore"):
            costs: Array = np.nan_to_num(
                (self._residuals(z, functions) ** 2).sum(axis=1), nan=1e300
            )
        return np.minimum(costs, 1e290)

    def _linearise(self, z: Array, functions: Functions) -> _Rows:
        (n, d), e = z.shape, len(self.equations)
        jacobian = np.zeros((n, e + d, d))
        for k, equation in enumerate(self.equations):
            jacobian[:, k, equation.output] = 1
            for i, j in enumerate(equation.inputs):
                if self.missing[:, j].any():
                    x, shift = z[:, equation.inputs], np.zeros(len(equation.inputs))
                    shift[i] = 1e-4 * self._spread([j])[0]
                    rise = equation.evaluate(functions, x + shift)
                    fall = equation.evaluate(functions, x - shift)
                    with np.errstate(invalid="ignore"):
                        jacobian[:, k, j] = (fall - rise) / (2 * shift[i])
        jacobian[~np.isfinite(jacobian)] = 0
        jacobian[:, :e] *= self.missing[:, None] * self.width / self.noise[:, None]
        jacobian[:, e:] = np.eye(d)
        q, r = np.linalg.qr(jacobian, mode="complete")
        inverse = np.linalg.inv(r[:, :d]) * (self.missing * self.width)[..., None]
        return _Rows(
            np.nan_to_num(self._residuals(z, functions), posinf=0, neginf=0),
            q[..., :d],
            q[..., d:],
            inverse,
        )

    def _refine(self, z: Array, functions: Functions, n_steps: int) -> tuple[Array, Array]:
        """Improve each row by itself, for fixed functions. Return the rows and their costs."""
        costs = self._costs(z, functions)
        for _ in range(n_steps):
            rows = self._linearise(z, functions)
            step, start, waiting = rows.step(rows.residuals), z, np.ones(len(z), dtype=bool)
            for length in (1, 0.3, 0.05):
                trial = start + length * step
                trial_costs = self._costs(trial, functions)
                better = trial_costs < costs
                waiting &= trial_costs > costs + 1e-3
                z, costs = np.where(better[:, None], trial, z), np.minimum(trial_costs, costs)
                if not waiting.any():
                    break
        return z, costs

    def _design(self) -> Array:
        """Return the derivatives of the misfits by the weights, in units of their amplitudes."""
        count = sum(len(mode.weights) for mode in _modes(self.functions))
        shape = len(self.z), len(self.equations), count
        needed = 32 * shape[0] * (shape[1] + len(self.names)) * (count + len(self.names))
        require_memory(needed, "the completion", "use fewer rows")
        design, start = np.zeros(shape), 0
        for edge, modes in self.functions.items():
            for mode in modes:
                columns = slice(start, start := start + len(mode.weights))
                for k, equation in enumerate(self.equations):
                    if equation.edge == edge:
                        features = mode.features(equation.sites(self.z[:, equation.inputs]))
                        design[:, k, columns] = -mode.amplitude / self.noise[k] * features
        return design

    def _posterior(self) -> tuple[_Rows, Array, Array, Array]:
        """Linearise, and eliminate the missing entries.

        Return the rows, the design before and after that, and the covariance of the weights.
        """
        rows, design = self._linearise(self.z, self.functions), self._design()
        n, e, m = design.shape
        reduced = rows.complement[:, :e].swapaxes(1, 2) @ design
        flat = reduced.reshape(n * e, m)
        precision = flat.T @ flat + np.eye(m)
        covariance = Cholesky(precision, nugget=1e-15, warn=False).inverse() if m else precision
        return rows, design, reduced, covariance

    def standard_deviations(self) -> Array:
        """Return each entry's uncertainty: what it has given the functions, and through them."""
        rows, design, _, covariance = self._posterior()
        pull = rows.inverse @ (rows.span[:, : design.shape[1]].swapaxes(1, 2) @ design)
        variances = (rows.inverse**2).sum(axis=2) + _quadratic_forms(pull, covariance)
        return np.asarray(np.sqrt(np.maximum(variances, 0)))

    def _step(self, tune: bool) -> tuple[float, float]:
        """Take one step. Return the fall in the cost, and the largest change in a noise level."""
        rows, design, reduced, covariance = self._posterior()
        n, e, m = design.shape
        weights = _scaled_weights(self.functions)
        residuals = (rows.residuals[:, None] @ rows.complement).ravel()
        weight_step = -covariance @ (residuals @ reduced.reshape(n * e, m) + weights)
        moved = rows.residuals.copy()
        moved[:, :e] += design @ weight_step
        row_step = rows.step(moved)

        cost, gain = np.sum(rows.residuals**2) + weights @ weights, 0.0
        for length in 0.4 ** np.arange(8):
            trial = weights + length * weight_step
            functions = _with_weights(self.functions, trial)
            z, costs = self._refine(self.z + length * row_step, functions, 1)
            if (fall := cost - costs.sum() - trial @ trial) > 0:
                self.z, self.functions, gain = z, functions, float(fall)
                break

        if not tune:
            return gain, 0.0
        free = rows.complement[:, :e]
        spare = (free**2).sum(axis=(0, 2)) - _quadratic_forms(free @ reduced, covariance).sum(
            axis=0
        )
        return gain, self._tune(spare, 1 - covariance.diagonal())

    def _tune(self, spare: Array, determined: Array) -> float:
        """Match each level to its squares, given how many degrees of freedom they have."""
        squares = (self._misfits(self.z, self.functions) ** 2).sum(axis=0)
        noise = self.noise * _adjustment(squares, spare)
        noise = np.maximum(noise, _LEAST_NOISE * self.size[self.outputs])
        change = float(np.abs(np.log(noise / self.noise)).max())
        self.noise, start = noise, 0
        for modes in self.functions.values():
            least = 1e-6 * max(mode.amplitude for mode in modes[1:])
            for k, mode in enumerate(modes):
                freedom = determined[start : (start := start + len(mode.weights))].sum()
                factor = _adjustment(np.sum((mode.weights / mode.amplitude) ** 2), freedom)
                if k > 0:
                    modes[k] = replace(mode, amplitude=max(float(mode.amplitude * factor), least))
        return change

    def _review(self, count: int) -> None:
        """Follow the inputs with the features, and let rows escape from local minima."""
        self._measure_latent()
        for edge, _, inputs, is_derivative in self.equations:
            if isinstance(edge, Unknown) and not is_derivative and self.missing[:, inputs].any():
                pairs = zip(
                    self.functions[edge], prior_kernels(edge, self._spread(inputs)), strict=True
                )
                self.functions[edge] = [mode.moved(k, self.z[:, inputs]) for mode, k in pairs]
        z, costs = self._refine(self.z, self.functions, 1)
        for k in range(1, 5):
            # Start each row's missing entries from those of another row.
            start = np.where(self.missing, np.roll(z, count + k * len(z) // 5, axis=0), z)
            trial, trial_costs = self._refine(start, self.functions, 3)
            z = np.where((trial_costs < costs - 1)[:, None], trial, z)
            costs = np.where(trial_costs < costs - 1, trial_costs, costs)
        self.z = z


def _adjustment(squares: Array | float, freedom: Array | float) -> Array:
    """Return the factor for a standard deviation. Without any evidence it is one."""
    factor: Array = np.clip(np.sqrt((squares + 1e-6) / (np.maximum(freedom, 0) + 1e-6)), 0.5, 2)
    return factor


def _quadratic_forms(vectors: Array, matrix: Array) -> Array:
    flat = vectors.reshape(vectors.shape[0] * vectors.shape[1], len(matrix))
    forms: Array = np.einsum("ij,ij->i", flat @ matrix, flat).reshape(vectors.shape[:2])
    return forms


def _modes(functions: Functions) -> list[Mode]:
    return [mode for modes in functions.values() for mode in modes]


def _scaled_weights(functions: Functions) -> Array:
    return np.concatenate([[], *(mode.weights / mode.amplitude for mode in _modes(functions))])


def _with_weights(functions: Functions, scaled: Array) -> Functions:
    parts = iter(np.split(scaled, np.cumsum([len(m.weights) for m in _modes(functions)])))
    return {
        edge: [replace(mode, weights=mode.amplitude * next(parts)) for mode in modes]
        for edge, modes in functions.items()
    }
