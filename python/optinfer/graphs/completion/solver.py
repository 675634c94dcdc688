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
from optinfer.graphs.completion.laplace import Laplace, Rows
from optinfer.graphs.table import Name
from optinfer.kernels import Measurements

# Relative to a variable's size: the noise at first and at least, and the width of the prior of a
# variable that is never measured.
FIRST_NOISE, _LEAST_NOISE, _VAGUE = 0.1, 1e-5, 100.0
_TUNING_STEPS, _MAX_STEPS = 60, 400
_REVIEWS = (3, 7, 12, 20, 35)
# The search skips the weights that cannot change the cost by this much: most of them.
_FAINT = 1e-3
# Each mode is charged up to this many more degrees of freedom, so that none stays to fit noise.
_ENTRY_FEE = 2.0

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
        self.noise = FIRST_NOISE * self.size[self.outputs]
        for edge, output, inputs, _ in self.equations:
            if isinstance(edge, Unknown) and edge not in self.functions:
                x = self.z[:, inputs]
                constant, *others = [
                    Mode.spanning(kernel, x, self.size[output] / 2 ** max(k - 3, 0))
                    for k, kernel in enumerate(prior_kernels(edge, self._spread(inputs)))
                ]
                level = self.z[:, output].mean()
                amplitude = abs(level) + self.size[output]
                constant = replace(constant, weights=np.array([level]), amplitude=amplitude)
                self.functions[edge] = [constant, *others]
        # Without gaps in any input the entries solve a linear problem, with no local minima.
        self.is_linear = not any(self.missing[:, e.inputs].any() for e in self.equations)
        count = len(_scaled_weights(self.functions)) + len(self.names)
        needed = 40 * len(self.z) * (len(self.equations) + len(self.names)) * count
        require_memory(needed, "the completion", "use fewer rows")
        self._fixed_features = {
            k: self._features(equation)
            for k, equation in enumerate(self.equations)
            if isinstance(equation.edge, Unknown) and not self.missing[:, equation.inputs].any()
        }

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

    def _features(self, equation: Equation) -> Array:
        assert isinstance(equation.edge, Unknown)
        sites = equation.sites(self.z[:, equation.inputs])
        return np.hstack([mode.features(sites) for mode in self.functions[equation.edge]])

    def _misfits(self, z: Array, functions: Functions) -> Array:
        fitted = [
            self._fixed_features[k] @ np.concatenate([m.weights for m in functions[equation.edge]])
            if k in self._fixed_features and isinstance(equation.edge, Unknown)
            else equation.evaluate(functions, z[:, equation.inputs])
            for k, equation in enumerate(self.equations)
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

    def _linearise(self, z: Array, functions: Functions) -> Rows:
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
        return Rows(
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
        design, start = np.zeros((len(self.z), len(self.equations), count)), 0
        for edge, modes in self.functions.items():
            amplitudes = np.repeat([m.amplitude for m in modes], [len(m.weights) for m in modes])
            columns = slice(start, start := start + len(amplitudes))
            for k, equation in enumerate(self.equations):
                if equation.edge == edge:
                    fixed = self._fixed_features.get(k)
                    features = self._features(equation) if fixed is None else fixed
                    design[:, k, columns] = features * (-amplitudes / self.noise[k])
        return design

    def posterior(self, faint: float = 0.0) -> Laplace:
        """Return the Gaussian approximation about the current estimate."""
        rows = self._linearise(self.z, self.functions)
        return Laplace(rows, self._design(), _scaled_weights(self.functions), faint)

    def _step(self, tune: bool) -> tuple[float, float]:
        """Take one step. Return the fall in the cost, and the largest change in a noise level."""
        posterior = self.posterior(_FAINT)
        rows, weights = posterior.rows, posterior.weights
        weight_step, row_step = posterior.steps()
        cost, gain = np.sum(rows.residuals**2) + weights @ weights, 0.0
        for length in 0.4 ** np.arange(8):
            trial = weights + length * weight_step
            functions = _with_weights(self.functions, trial)
            z, costs = self._refine(self.z + length * row_step, functions, int(not self.is_linear))
            if (fall := cost - costs.sum() - trial @ trial) > 0:
                self.z, self.functions, gain = z, functions, float(fall)
                break

        if not tune:
            return gain, 0.0
        return gain, self._tune(posterior.spare().sum(axis=0), posterior.determined())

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
                freedom += _ENTRY_FEE * min(freedom, 1)
                factor = _adjustment(np.sum((mode.weights / mode.amplitude) ** 2), freedom)
                if k > 0:
                    modes[k] = replace(mode, amplitude=max(float(mode.amplitude * factor), least))
        return change

    def _review(self, count: int) -> None:
        """Follow the inputs with the features, and let rows escape from local minima."""
        self._measure_latent()
        if self.is_linear:
            return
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
