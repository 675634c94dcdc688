"""Damped Gauss-Newton on one mesh."""

from typing import NamedTuple

import numpy as np

from optinfer._typing import Array
from optinfer.pde.cells.conditions import Slopes
from optinfer.pde.cells.linearized import Linearized
from optinfer.pde.cells.system import Evaluation, System
from optinfer.pde.newton import Step
from optinfer.pde.residuals import natural_size, require_finite, rms

_SHORTEST_STEP = 1e-4
# A field counts as no smaller than this share of the size at which it would matter to the others.
_LEAST_SIZE = 1e-2


class Fit(NamedTuple):
    linearized: Linearized
    coefficients: Array
    residuals: Array
    #: The size of each field, and relative to that the step that remains.
    sizes: Array
    remaining: float
    converged: bool
    linear: bool
    history: list[Step]

    @property
    def system(self) -> System:
        return self.linearized.system

    @property
    def growth(self) -> float:
        """How much larger the fields are than when the rows were weighted."""
        return float(np.max(self.sizes / self.linearized.sizes))

    def misses(self) -> list[Array]:
        """Return the outputs of each condition, relative to the size of their terms."""
        terms = self.linearized.terms
        rows = self.residuals[: self.system.n_own] / self.linearized.row_weights / self.growth
        parts = np.split(rows, np.cumsum([t.size for t in terms])[:-1])
        return [part.reshape(t.shape) for part, t in zip(parts, terms, strict=True)]


def gauss_newton(
    system: System,
    coefficients: Array,
    sizes: Array | None,
    least: Array | float,
    tol: float,
    max_steps: int,
) -> Fit:
    """Iterate until the next step is small beside `tol`, or beside the error of this mesh.

    `sizes` are those of the fields, if known; none is taken to be under `least`.
    """
    at, history, linear = system.evaluate(coefficients), list[Step](), False
    for (condition, part), outputs in zip(system.pairs, at.outputs, strict=True):
        require_finite(condition.name, part.sites, outputs)
    sizes = _first_sizes(system, at) if sizes is None else sizes
    reuse, size, taken = False, np.inf, 0.0
    while True:
        if fresh := not reuse:
            linearized = Linearized(system, system.slopes(at, sizes), sizes)
            residuals = linearized.residuals(coefficients, at)
            step, converged = linearized.solve(-residuals), False
        found = _search(linearized, coefficients, residuals, step, _SHORTEST_STEP if fresh else 1)
        if found is None and (fresh or converged):
            break
        reuse = False
        if found is not None:
            length, coefficients, at, reached = found
            promised = residuals + length * linearized.times(step)
            history.append(Step(length, rms(reached - promised) / (rms(residuals) or 1)))
            linear, residuals = history[0].error < 1e-8, reached
            sizes = _field_sizes(linearized, np.maximum(system.norms(coefficients), least))
            taken = length * np.max(system.norms(step) / sizes)
            step = linearized.solve(-residuals)
            size, drift = np.max(system.norms(step) / sizes), sizes / linearized.sizes
            # About the error of this mesh, which a smaller step would not change.
            floor = np.linalg.norm(residuals) / np.linalg.norm(linearized.row_weights) / drift.max()
            floor = max(floor / system.mesh.degrees.mean() ** 2, 1e-12)
            sound = length == 1 and drift.max() < 4 * drift.min()
            converged = bool(sound and size <= max(0.02 * tol, min(10 * floor, 0.3 * taken)))
            if sound and linear and rms(linearized.times(step)) < 0.05 * rms(residuals):
                converged = True
            # The old factor serves while its steps shrink fast, and they cost little.
            reuse = bool(sound and (size < 0.15 * taken or (linear and not converged)))
            if len(history) >= max_steps or (converged and not (reuse and size**2 > floor * taken)):
                break
        if not reuse:
            del linearized  # so that two factors are never held
    if found is None and fresh:
        # No step lowers the residual: it is at its least, to rounding, unless the step is large.
        size = np.max(system.norms(step) / sizes)
        converged = bool(size <= 0.02 * tol)
    elif converged:
        # This step is free, and leaves an error that is smaller at about the rate just seen.
        coefficients, residuals = coefficients + step, residuals + linearized.times(step)
        size *= min(1.0, 2 * size / (taken or 1.0))
    linear = linear and converged
    return Fit(linearized, coefficients, residuals, sizes, float(size), converged, linear, history)


def _search(
    linearized: Linearized, start: Array, residuals: Array, step: Array, shortest: float
) -> tuple[float, Array, Evaluation, Array] | None:
    """Halve a step until it lowers the residuals. Return its length, and what is found there."""
    length, before = 1.0, rms(residuals)
    while length >= shortest:
        trial = linearized.centered(start + length * step)
        there = linearized.system.evaluate(trial)
        with np.errstate(all="ignore"):
            reached = linearized.residuals(trial, there)
        if rms(reached) <= before * (1 + 1e-9):
            return length, trial, there, reached
        length /= 2
    return None


def _smooth_terms(system: System, slopes: Slopes) -> Array:
    """Return, for each output and field, its terms if the field varies by one over the domain."""
    rates = 1 / system.region.domain.extents
    terms = np.zeros((len(next(iter(slopes.values()))), system.n_fields))
    for (f, order), slope in slopes.items():
        terms[:, f] += abs(slope).mean(axis=1) * np.prod(rates**order)
    return terms


def _first_sizes(system: System, at: Evaluation) -> Array:
    ones = np.ones(system.n_fields)
    sources = np.concatenate([abs(output).mean(axis=1) for output in at.outputs])

    def excess(size: float) -> float:
        slopes = system.slopes(at, size * ones)
        terms = size * np.concatenate([_smooth_terms(system, s).sum(axis=1) for s in slopes])
        return float(np.max(sources / np.fmax(terms, 1e-12 * sources + 1e-300)))

    return ones * (natural_size(excess) if sources.any() else 1.0)


def _field_sizes(linearized: Linearized, norms: Array) -> Array:
    """Return the norms, raised for a field that is nearly zero beside the others."""
    if len(norms) > 1:
        terms = np.concatenate([_smooth_terms(linearized.system, s) for s, _ in linearized.inner])
        others = (terms * norms) @ (1 - np.eye(len(norms)))
        coupled = (terms > 0) & (others > 0)
        matters = np.where(coupled, others / np.where(coupled, terms, 1), np.inf).min(axis=0)
        norms = np.maximum(norms, _LEAST_SIZE * np.where(np.isfinite(matters), matters, 0))
    return np.where(norms > 0, norms, linearized.sizes)
