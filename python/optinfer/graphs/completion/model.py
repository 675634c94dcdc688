"""The statistical model of a graph, at one estimate of its entries, functions and noise levels.

Each equation says of each row that ``output = function(inputs) + noise``, between true values. That
noise is part of the output and passes along its edges. A measurement is the true value plus an
error, which passes nowhere. Rows are tied only through the weights of the unknown functions.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from optinfer._resources import require_memory
from optinfer._typing import Array
from optinfer.graphs.completion.edges import Known, Unknown
from optinfer.graphs.completion.laplace import Laplace, Rows
from optinfer.graphs.completion.process import Process, Scales
from optinfer.graphs.completion.structure import Equation, Roles

# Relative to a variable's size: a noise level at first and at least, and the width of the prior of
# a variable that is never measured.
FIRST_NOISE, _LEAST_NOISE, _VAGUE = 0.1, 1e-6, 100.0


def require_room(n_rows: int, n_variables: int, n_equations: int, n_weights: int) -> None:
    kinds = n_equations + n_variables
    require_memory(50 * n_rows * kinds * (n_weights + kinds), "the completion", "use fewer rows")


@dataclass(frozen=True, eq=False)
class Model:
    """A row has one residual for each equation, then one for each variable.

    The latter compare a true value with `anchors`: its measurement, or else the mean of its prior.
    `noise` has a level for each of these kinds, zero for a variable that is taken as exact.
    """

    equations: list[Equation]
    roles: Roles
    missing: Array
    anchors: Array
    size: Array
    z: Array
    noise: Array
    processes: dict[Unknown, Process]
    #: The weights of all processes, end to end.
    weights: Array

    @classmethod
    def starting_at(cls, equations: list[Equation], z: Array, missing: Array) -> "Model":
        latent = np.asarray(missing.all(axis=0))
        center, size = np.zeros(len(latent)), np.ones(len(latent))
        for j in np.flatnonzero(~latent):
            seen = z[~missing[:, j], j]
            center[j], size[j] = seen.mean(), seen.std() if np.ptp(seen) else abs(seen[0]) or 1
        roles, anchors = Roles(equations, latent), np.where(missing, center, z)
        processes, weights = {}, np.empty(0)
        model = cls(equations, roles, missing, anchors, size, z, np.empty(0), {}, weights).resized()
        for edge, output, inputs, is_derivative in equations:
            if isinstance(edge, Unknown) and not is_derivative:
                scales = Scales(edge, z[:, inputs], model.spread[inputs])
                level, unit = z[:, output].mean(), model.size[output]
                amplitudes = unit / 2.0 ** np.maximum(np.arange(len(scales.kernels)) - 2, 0)
                prior = Process(scales, abs(level) + unit, amplitudes, 1e-6 * unit**2)
                constant = level / prior.height * np.eye(1, prior.n_weights)
                processes[edge], weights = prior, np.append(weights, constant)
        errors = np.where(roles.checked, FIRST_NOISE, _LEAST_NOISE * roles.shared)
        noise = np.append(np.full(len(equations), FIRST_NOISE), errors) * model.units
        return replace(model, noise=noise, processes=processes, weights=weights)

    def resized(self, determined: Array | bool = True) -> "Model":
        """Take the size of each variable that is never measured from its estimate."""
        sizes = np.sqrt(np.mean(self.z**2, axis=0))
        changes = self.roles.latent & determined & (sizes > 0)
        return replace(self, size=np.where(changes, sizes, self.size))

    @cached_property
    def units(self) -> Array:
        """The size of the variable of each kind of residual."""
        return np.append(self.size[[equation.output for equation in self.equations]], self.size)

    @cached_property
    def least_noise(self) -> Array:
        return np.asarray(_LEAST_NOISE * self.units)

    @cached_property
    def free(self) -> Array:
        """Which entries of `z` are estimated."""
        return np.asarray(self.missing | (self.noise[len(self.equations) :] > 0))

    @cached_property
    def noisy(self) -> Array:
        """Which residuals have the level that `noise` gives."""
        equations = np.ones((len(self.z), len(self.equations)), dtype=bool)
        return np.hstack([equations, self.free & ~self.missing])

    @cached_property
    def is_linear(self) -> bool:
        """Whether every input is fixed, so that there are no local minima."""
        return not any(self.free[:, equation.inputs].any() for equation in self.equations)

    def equation_of(self, edge: Known | Unknown) -> Equation:
        return next(equation for equation in self.equations if equation.edge == edge)

    @cached_property
    def blocks(self) -> dict[Unknown, slice]:
        """Where each function's weights lie among all."""
        end = 0
        return {e: slice(end, end := end + p.n_weights) for e, p in self.processes.items()}

    @cached_property
    def spread(self) -> Array:
        spread = np.where(self.roles.latent, self.z.std(axis=0), self.size)
        return np.where(spread > 1e-9 * self.size, spread, self.size)

    @cached_property
    def deviations(self) -> Array:
        """The standard deviation of each residual of each row."""
        # An output has a prior through its equation. A second, in every row, would pass for data.
        widths = self.size * np.where(self.roles.latent | self.roles.derived, _VAGUE, 1)
        return np.where(self.noisy, self.noise, np.append(np.ones(len(self.equations)), widths))

    def evaluate(self, equation: Equation, x: Array) -> Array:
        if isinstance(equation.edge, Known):
            return equation.edge(x)
        weights = self.weights[self.blocks[equation.edge]]
        return self.processes[equation.edge].evaluate(weights, x, equation.is_derivative)

    def misfits(self, z: Array) -> Array:
        """Return the residuals in their variables' units."""
        misfits = [z[:, e.output] - self.evaluate(e, z[:, e.inputs]) for e in self.equations]
        return np.column_stack([*misfits, z - self.anchors])

    def linearise(self, z: Array, deviations: Array, misfits: Array) -> Rows:
        slopes = np.zeros((len(z), len(self.equations), len(self.size)))
        for k, equation in enumerate(self.equations):
            slopes[:, k, equation.output] = 1
            for i in np.flatnonzero(self.free[:, equation.inputs].any(axis=0)):
                x, shift = z[:, equation.inputs], np.zeros(len(equation.inputs))
                shift[i] = 1e-4 * self.spread[j := equation.inputs[i]]
                rise, fall = np.split(self.evaluate(equation, np.vstack([x + shift, x - shift])), 2)
                with np.errstate(invalid="ignore"):
                    slopes[:, k, j] = (fall - rise) / (2 * shift[i])
        return Rows(misfits, np.where(np.isfinite(slopes), slopes, 0), deviations, self.free)

    def posterior(self, deviations: Array | None = None) -> Laplace:
        """Return the Gaussian approximation here. The processes must span the rows of `z`."""
        deviations = self.deviations if deviations is None else deviations
        require_room(len(self.z), len(self.size), len(self.equations), len(self.weights))
        design = np.zeros((len(self.z), len(self.equations), len(self.weights)))
        for k, (edge, _, _, is_derivative) in enumerate(self.equations):
            if isinstance(edge, Unknown):
                features = self.processes[edge].features[int(is_derivative)]
                design[:, k, self.blocks[edge]] = features / -deviations[:, k, None]
        rows = self.linearise(self.z, deviations, self.misfits(self.z))
        return Laplace(rows, design, self.weights - self._gradient_bias(rows, deviations))

    def _gradient_bias(self, rows: Rows, deviations: Array) -> Array:
        """Return the mean, at the truth, of half the cost's gradient by the weights.

        Noise that passes into a function's input moves the input and the residual together, which
        would pass for a steeper function. Centering the weights' prior here cancels that.
        """
        e, bias = len(self.equations), np.zeros(len(self.weights))
        outputs = np.flatnonzero(self.roles.derived)
        fed = [
            (k, edge, inputs, is_derivative)
            for k, (edge, _, inputs, is_derivative) in enumerate(self.equations)
            if isinstance(edge, Unknown) and self.roles.derived[inputs].any()
        ]
        if not fed:
            return bias
        projection = rows.complement[:, :e] @ rows.complement[:, :e].swapaxes(1, 2)
        # An equation that is exact, and only held slack, has no noise to pass on.
        real = (rows.residuals[:, :e] ** 2).sum(axis=0) / (np.einsum("nkk->k", projection) + 1e-6)
        scaled = rows.slopes[..., outputs] * self.size[outputs] / deviations[:, :e, None]
        scaled[:, [not self.roles.derived[equation.output] for equation in self.equations]] = 0
        passed = np.linalg.pinv(scaled) * np.minimum(real, 1)
        together = np.zeros((len(self.z), len(self.size), e))
        together[:, outputs] = self.size[outputs, None] * (passed @ projection)
        for k, edge, inputs, is_derivative in fed:
            directions = together[:, inputs, k] / deviations[:, k, None]
            slopes = self.processes[edge].summed_slopes(directions, is_derivative)
            bias[self.blocks[edge]] -= slopes
        return bias

    def respanned(self, priors: dict[Unknown, tuple[Array, float]]) -> "Model":
        """Let the features follow their inputs. `priors` has any new amplitudes and tolerances."""
        processes, weights = {}, np.empty(0)
        for edge, old in self.processes.items():
            amplitudes, tolerance = priors.get(edge, (old.amplitudes, old.tolerance))
            inputs, scales, count = self.equation_of(edge).inputs, old.scales, len(amplitudes)
            if count != len(scales.kernels) or not np.array_equal(self.z[:, inputs], scales.x):
                scales = Scales(edge, self.z[:, inputs], self.spread[inputs], count)
            processes[edge] = new = Process(scales, old.height, amplitudes, tolerance)
            weights = np.append(weights, new.carried_over(old, self.weights[self.blocks[edge]]))
        return replace(self, processes=processes, weights=weights)
