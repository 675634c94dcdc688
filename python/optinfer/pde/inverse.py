"""From the numbers behind the unknowns to the measurements, and Gauss-Newton on that map."""

import functools
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
from scipy.linalg import block_diag

from optinfer._errors import ConvergenceError
from optinfer._typing import Array
from optinfer.kernels import Cholesky, Posterior
from optinfer.pde.cells.newton import Fit
from optinfer.pde.cells.solver import CellSolver
from optinfer.pde.cells.spans import joined
from optinfer.pde.fields import Field, Sites
from optinfer.pde.problem import Guess, Named, Problem
from optinfer.pde.residuals import DIFFERENCE_STEP, rms
from optinfer.pde.solution import Solution
from optinfer.pde.unknowns import FRACTIONS, Number, Surface

# A gain in χ² under this may be lost in the solver's own error.
_DOUBTFUL_GAIN = 3.0


class Measured(NamedTuple):
    """For each measurement: its point, its field, its value and the deviation of its noise."""

    points: Array
    fields: Array
    values: Array
    noise: Array


class Trial(NamedTuple):
    numbers: Array
    solution: Solution
    #: The measurements less the solution, and the solution's derivatives, in units of the noise.
    misfits: Array
    slopes: Array


class Law(NamedTuple):
    """The posterior of the linearized problem under one prior."""

    mean: Array
    covariance: Array
    evidence: float


class _Coefficients:
    """The unknowns at some numbers, as residuals see them. One component may be `moved`."""

    def __init__(self, forms: Sequence[tuple[Number | Surface, slice]], numbers: Array) -> None:
        self.forms, self.numbers = forms, numbers
        self.reads: set[tuple[int, str]] = set()
        self.moved: tuple[int, str, Array] | None = None
        self._known = functools.lru_cache(64)(self._compute)

    def _compute(self, sites: Sites, k: int, name: str) -> Array:
        form, part = self.forms[k]
        found = form.field(sites, name, self.numbers[part, None])[..., 0]
        return found + form.prior.mean * (name == "value")

    def _lookup(self, sites: Sites, k: int, name: str) -> Array:
        self.reads.add((k, name))
        found = self._known(sites, k, name)
        return found + self.moved[2] if self.moved and self.moved[:2] == (k, name) else found

    def bind(self, named: Named) -> Named:
        def residual(x: Array, *fields: Field) -> Any:
            sites = fields[0]._sites
            unknowns = [
                float(self._lookup(sites, k, "value")[0, 0])
                if isinstance(form, Number)
                else Field(sites, functools.partial(self._lookup, sites, k))
                for k, (form, _) in enumerate(self.forms)
            ]
            return named.residual(x, *fields, *unknowns)

        return named._replace(residual=residual)

    def nudges(self, fit: Fit) -> Iterator[list[Array]]:
        system, derivatives = fit.system, []
        at = system.evaluate(fit.coefficients)
        for (condition, part), state, base in zip(system.pairs, *at, strict=True):
            total, self.reads = np.zeros((len(self.numbers), *base.shape)), set()
            condition(part.sites, state)
            for k, name in sorted(self.reads):
                form, own = self.forms[k]
                features = form.field(part.sites, name, np.eye(form.size))
                least = 0.01 * form.prior.std * part.sites.units(name)
                size = abs(self._known(part.sites, k, name)).max(axis=0) + least
                for j, step in enumerate(np.diag(DIFFERENCE_STEP * size)):
                    self.moved = k, name, step
                    slope = (condition(part.sites, state) - base) / step[j]
                    total[own] += features[:, j].T[:, None] * slope
                self.moved = None
            derivatives.append(total)
        return (list(outputs) for outputs in zip(*derivatives, strict=True))


class Model:
    """The measurements as a function of the numbers, and the priors of those."""

    def __init__(self, problem: Problem, forms: list[Number | Surface], measured: Measured) -> None:
        self.problem, self.measured = problem, measured
        ends = np.cumsum([form.size for form in forms])
        self.forms = list(zip(forms, map(slice, [0, *ends], ends), strict=True))
        self.size = int(ends[-1])
        free = any(isinstance(form, Surface) and form.prior.length_scale is None for form in forms)
        fractions = FRACTIONS if free else FRACTIONS[:1]
        self.priors = [block_diag(*(form.covariance(f) for form in forms)) for f in fractions]
        # The solver's error is shared by the measurements, so it must be small beside their mean's.
        precision = rms(measured.values / measured.noise) * np.sqrt(len(measured.values))
        self.tol = float(np.clip(0.1 / (precision + 1), 1e-8, 1e-3))

    def at(self, numbers: Array, guess: Guess) -> Trial:
        coefficients, measured = _Coefficients(self.forms, numbers), self.measured
        solver = CellSolver(self.problem, [coefficients.bind(r) for r in self.problem.residuals])
        spans = solver.solve(guess, self.tol, coefficients.nudges)
        u, points = joined([span.function for span in spans]), measured.points
        cells, rows = u.mesh.basis.locate(points), (measured.fields, np.arange(len(points)))
        tangents = zip(*(span.tangents for span in spans), strict=True)
        slopes = np.array([joined(same, u.mesh).values(points, cells)[rows] for same in tangents])
        misfits = (measured.values - u.values(points, cells)[rows]) / measured.noise
        return Trial(numbers, solver.solution(spans), misfits, (slopes / measured.noise).T)

    def posteriors(self, trial: Trial) -> list[Law]:
        # However many the measurements, as many combinations as there are numbers say it all.
        basis, slopes = np.linalg.qr(trial.slopes)
        target, laws = basis.T @ trial.misfits + slopes @ trial.numbers, []
        for prior in self.priors:
            gram = (cross := slopes @ prior) @ slopes.T
            given = Posterior((gram + gram.T) / 2, target, noise=1.0, nugget=1e-15, warn=False)
            # As a sum of squares, the covariance survives measurements that leave very little.
            gains = given.project(cross.copy()).gains().T
            rest = np.eye(self.size) - gains @ slopes
            covariance = rest @ prior @ rest.T + gains @ gains.T
            laws.append(Law(gains @ target, covariance, given.log_marginal_likelihood()))
        return laws

    def descend(self, choice: int, start: Trial, step: Array, gain: float) -> Trial | None:
        """Halve a step until the cost falls by a fair part of the `gain` that it promises.

        Return None if it does not, and that is little.
        """

        def cost(trial: Trial) -> float:
            return float(trial.misfits @ trial.misfits) + self.penalty(choice, trial.numbers)

        # Far from the measurements, a linear model asks for many prior deviations at once.
        length = min(1.0, 2 / abs(step).max())
        for _ in range(12):
            try:
                trial = self.at(start.numbers + length * step, start.solution)
            except (ConvergenceError, ValueError):
                length /= 4
                continue
            if cost(trial) < cost(start) - 0.25 * length * gain:
                return trial
            if gain < _DOUBTFUL_GAIN:
                return None
            length /= 2
        raise ConvergenceError("no convergence: no step improves the fit; try other prior means")

    def penalty(self, choice: int, numbers: Array) -> float:
        whitened = Cholesky(self.priors[choice], nugget=0.0, warn=False).whiten(numbers)
        return float(whitened @ whitened)
