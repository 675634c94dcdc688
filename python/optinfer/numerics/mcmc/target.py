"""The relaxed conditional density, in the coordinates in which the prior is standard normal."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from optinfer._checks import as_array
from optinfer._typing import Array
from optinfer.numerics.priors import Prior
from optinfer.numerics.sizes import blocks
from optinfer.numerics.user_functions import Operator, as_rows, defined


def squared_norm(rows: Array) -> Array:
    return np.asarray(np.einsum("...i,...i->...", rows, rows))


@dataclass
class Batch:
    """Arrays with a row for each of some points z, which are indexed and joined together."""

    z: Array

    def __getitem__(self, rows: Any) -> Self:
        return type(self)(*[array[rows] for array in vars(self).values()])

    def __len__(self) -> int:
        return len(self.z)

    @classmethod
    def concatenate(cls, parts: list[Self]) -> Self:
        return cls(*map(np.concatenate, zip(*(vars(p).values() for p in parts), strict=True)))


@dataclass
class States(Batch):
    """Points z and their squared residuals. Storing a random one makes a chain pseudo-marginal."""

    misfit: Array

    def __setitem__(self, rows: Any, other: "States") -> None:
        self.z[rows], self.misfit[rows] = other.z, other.misfit


@dataclass
class Target:
    prior: Prior
    information: Operator
    observed: Array
    relaxation: str = "gaussian"
    derivative: Callable[[Array], Any] | None = None
    name: str = "information"
    n_evaluations: int = 0

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.observed), self.prior.dimension

    def _gaps(self, x: Array) -> Array:
        self.n_evaluations += len(x)
        why = " and a column for each observed value"
        return as_rows(self.name, self.information(x), x, len(self.observed), why) - self.observed

    def residual(self, z: Array) -> Array:
        """Return ``A(x) − a``. This probes states that may be far out, so NaN is not an error."""
        residual = np.empty((len(z), len(self.observed)))
        for block in blocks(len(z), sum(self.shape)):
            residual[block] = self._gaps(self.prior.transform(z[block]))
        return residual

    def misfit(self, x: Array) -> Array:
        """Return the squared residual of each state, without holding all the residuals."""
        parts = blocks(len(x), sum(self.shape))
        return np.concatenate([squared_norm(self._gaps(x[block])) for block in parts])

    def states(self, z: Array, *, probing: bool = False) -> States:
        """Return the points with their misfits. NaN is an error or, when `probing`, infinite."""
        misfit = self.misfit(x := self.prior.transform(z))
        return States(z, np.fmin(misfit, np.inf) if probing else defined(self.name, misfit, x))

    def starts(self, z: Array) -> States:
        """Return the states of some draws from the prior, if a search can start from any."""
        if np.isinf((draws := self.states(z)).misfit).all():
            raise ValueError(
                f"{self.name} returned an infinite value for every draw from the prior"
            )
        return draws

    def jacobian(self, z: Array, *, precise: bool = False) -> Array:
        """Return the derivatives of the residual, (n, k, d). `precise` ones cost twice as much."""
        if self.derivative is None:
            return self.differences(z, 1e-5 if precise else 2.0**-20, central=precise)
        jacobian = np.asarray(self.derivative(self.prior.transform(z)))
        if jacobian.shape != (expected := (len(z), *self.shape)):
            raise ValueError(f"jacobian must return shape {expected}; got {jacobian.shape}")
        return self.prior.pull_back(z, jacobian)

    def differences(self, z: Array, step: float, *, central: bool) -> Array:
        def shifted(shifts: Array) -> Array:
            points = (z[:, None] + shifts).reshape(-1, d)
            return self.residual(points).reshape(len(z), -1, k)

        k, d = self.shape
        jacobian = np.empty((len(z), d, k))
        base = None if central else self.residual(z)[:, None]
        for columns in blocks(d, len(z) * (d + k)):
            shifts = step * np.eye(min(columns.stop, d) - columns.start, d, columns.start)
            change = shifted(shifts) - (shifted(-shifts) if base is None else base)
            jacobian[:, columns] = change / (2 * step if central else step)
        return jacobian.transpose(0, 2, 1)

    def is_differentiable(self, z: Array) -> bool:
        """Say whether `jacobian` can be trusted, as it cannot for single-precision information."""
        jacobian = self.jacobian(z)

        def agrees(step: float, tolerance: float) -> bool:
            reference = self.differences(z, step, central=True)
            error = np.abs(jacobian - reference).max(axis=(1, 2))
            return bool(np.mean(error <= tolerance * np.abs(reference).max(axis=(1, 2))) >= 0.5)

        if (trusted := agrees(1e-5, 1e-3)) or self.derivative is None:
            return trusted
        as_array("the output of jacobian", jacobian)
        if not agrees(1e-2, 1e-2):
            raise ValueError(f"jacobian does not match finite differences of {self.name}")
        return True

    def log_relaxation(self, misfit: Array, delta: Any) -> Array:
        """Return ``log φ(|r|/δ)``, which is zero on the prior's rung, δ = ∞."""
        scaled = np.where(np.isinf(delta), 0.0, misfit / np.square(delta))
        return -scaled if self.relaxation == "gaussian" else np.where(scaled < 1, 0.0, -np.inf)

    def log_density(self, states: States, delta: Any) -> Array:
        return self.log_relaxation(states.misfit, delta) - squared_norm(states.z) / 2

    def width(self, delta: Any) -> Array:
        """Return the standard deviation of each component of the residual under φ."""
        return np.asarray(
            delta / np.sqrt(2 if self.relaxation == "gaussian" else self.shape[0] + 2)
        )
