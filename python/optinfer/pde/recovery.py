"""Unknown coefficients of a PDE from noisy measurements of its solution."""

import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from optinfer._checks import as_array, as_choice, as_count
from optinfer._display import format_fields
from optinfer._errors import ConvergenceError
from optinfer._resources import progress_bar
from optinfer._typing import Array, Seed
from optinfer.pde.cells.adapt import MOST_STEPS
from optinfer.pde.cells.mesh import wrapped
from optinfer.pde.cells.outlines import outline_of
from optinfer.pde.checks import ResolutionWarning
from optinfer.pde.domains import Domain, factors
from optinfer.pde.inverse import Measured, Model
from optinfer.pde.problem import Guess, Problem, Residuals
from optinfer.pde.residuals import Residual
from optinfer.pde.solution import Solution
from optinfer.pde.unknowns import FRACTIONS, Number, Surface, UnknownConstant, UnknownFunction

# A step this long, in posterior deviations, ends the iteration.
_LAST_STEP = 0.3
# The length scale is chosen afresh in this many steps, and then kept so that the iteration ends.
_FREE_STEPS = 8


@dataclass(frozen=True, eq=False, repr=False)
class Recovery:
    """The posterior of unknown coefficients, as a Gaussian at its mode.

    Attributes
    ----------
    solution : Solution
        The solution of the PDE with the most probable coefficients.
    chi2, pvalue : float
        The sum of its squared misfits in units of the noise, and the chance of a larger one.
    n_measurements, iterations : int
    """

    solution: Solution
    chi2: float
    pvalue: float
    n_measurements: int
    iterations: int
    #: For each unknown: its form, and the mean and covariance of its numbers.
    _unknowns: dict[str, tuple[Number | Surface, Array, Array]]
    _fraction: float

    def mean(self, name: str, x: ArrayLike | None = None) -> Any:
        """Return the estimate of a constant, or of a function at points `x` of space."""
        form, points = self._at(name, x)
        values = form.prior.mean + form.prior.std * form.features(points) @ self._unknowns[name][1]
        return float(values[0]) if x is None else values

    def std(self, name: str, x: ArrayLike | None = None) -> Any:
        """Return the posterior deviation that goes with `mean`."""
        form, points = self._at(name, x)
        features = form.features(points)
        variance = np.einsum("ij,ij->i", features @ self._unknowns[name][2], features)
        values = form.prior.std * np.sqrt(variance + form.unseen(points, self._fraction))
        return float(values[0]) if x is None else values

    def _at(self, name: str, x: ArrayLike | None) -> tuple[Number | Surface, Array]:
        form = self._unknowns[as_choice("name", name, self._unknowns)][0]
        if x is None and isinstance(form, Surface):
            raise ValueError(f"{name} is a function: give the points x at which to evaluate it")
        space = factors(self.solution.domain)[0]
        return form, space.lower[None] if x is None else space._as_points("x", x)

    def __repr__(self) -> str:
        fields = {
            name: f"{self.mean(name):.6g} ± {self.std(name):.2g}"
            if isinstance(form, Number)
            else "a function"
            for name, (form, _, _) in self._unknowns.items()
        }
        fit = f"χ² {self.chi2:.1f} from {self.n_measurements} measurements, p = {self.pvalue:.2g}"
        return format_fields("Recovered coefficients", fields | {"fit": fit})


def recover(
    interior: Residual | Sequence[Residual],
    boundary: Residuals,
    domain: Domain,
    *,
    unknowns: Mapping[str, UnknownConstant | UnknownFunction],
    points: ArrayLike,
    values: ArrayLike,
    noise: ArrayLike,
    initial: Residuals = None,
    fields: int | Sequence[str] = 1,
    guess: Guess = None,
    max_iterations: int = 50,
    rng: Seed = None,
    workers: int | None = None,
) -> Recovery:
    """Return the unknown coefficients of a PDE, with their uncertainty, from measured values.

    Parameters
    ----------
    interior, boundary, domain, initial, fields, guess
        As in `solve`, but every residual takes the unknowns after the fields, in their order: a
        constant as a number, and a function as a `Field`.
    unknowns : dict of UnknownConstant or UnknownFunction
    points : array_like, shape (n, d)
        Where the solution was measured.
    values : array_like, shape (n,) or (n, fields)
        What was measured. For a system, NaN marks a field that was not.
    noise : float or array_like
        The deviation of the independent Gaussian errors of `values`.
    max_iterations : int
    rng : int or numpy.random.Generator, optional
    workers : int, optional

    Raises
    ------
    ConvergenceError
        If the PDE cannot be solved at the prior means, or the fit does not converge.

    Warns
    -----
    ResolutionWarning
        If the best fit misses the measurements by far more than their noise.

    Examples
    --------
    >>> from optinfer import pde
    >>> x = np.linspace(0.1, 0.9, 9)
    >>> result = pde.recover(
    ...     lambda x, u, k: k * u.laplacian + 1, lambda x, u, k: u.value, pde.Box(0, 1),
    ...     unknowns={"k": pde.UnknownConstant(1.0, std=5.0)},
    ...     points=x, values=x * (1 - x) / 4, noise=1e-3, rng=0,
    ... )
    >>> print(f"{result.mean('k'):.2f} ± {result.std('k'):.2f}")
    2.00 ± 0.01
    """
    from scipy.stats import chi2

    problem = Problem(domain, (interior, boundary, initial), fields, MOST_STEPS, rng, workers)
    data = _measurements(problem.domain, len(problem.names), points, values, noise)
    model = Model(problem, _forms(unknowns, problem.domain, problem.rng), data)
    here, choice = model.at(np.zeros(model.size), guess), 0
    with progress_bar(None, "fitting") as bar:
        for iteration in range(1, as_count("max_iterations", max_iterations) + 1):
            laws = model.posteriors(here)
            if iteration <= _FREE_STEPS:
                choice = int(np.argmax([law.evidence for law in laws]))
            step = laws[choice].mean - here.numbers
            gain = np.sum((here.slopes @ step) ** 2) + model.penalty(choice, step)
            if gain < _LAST_STEP**2 or not (better := model.descend(choice, here, step, gain)):
                break
            here = better
            bar.update()
        else:
            raise ConvergenceError(f"no convergence in {max_iterations} iterations of the fit")

    # The length scale is uncertain too, so the covariance is that of the mixture over all.
    chances = np.exp([law.evidence - max(other.evidence for other in laws) for law in laws])
    mode = laws[choice].mean
    spreads = [law.covariance + np.outer(law.mean - mode, law.mean - mode) for law in laws]
    covariance = np.average(spreads, axis=0, weights=chances)
    misfit, count = float(here.misfits @ here.misfits), len(here.misfits)
    fitted = np.einsum("ij,ij->", here.slopes @ laws[choice].covariance, here.slopes)
    pvalue = float(chi2.sf(misfit, max(count - fitted, 1)))
    if pvalue < 1e-4:
        warnings.warn(
            f"the best fit has χ² {misfit:.1f} from {count} measurements, so its error bars mean "
            "little. Check the equations, the noise and the priors",
            ResolutionWarning,
            stacklevel=2,
        )
    found = {
        name: (form, mode[part], covariance[part, part])
        for name, (form, part) in zip(unknowns, model.forms, strict=True)
    }
    return Recovery(here.solution, misfit, pvalue, count, iteration, found, FRACTIONS[choice])


def _forms(
    unknowns: Mapping[str, Any], domain: Domain, rng: np.random.Generator
) -> list[Number | Surface]:
    priors = list(unknowns.values()) if isinstance(unknowns, Mapping) else []
    if not priors or not all(isinstance(p, UnknownConstant | UnknownFunction) for p in priors):
        raise TypeError(
            "unknowns must map names to pde.UnknownConstant or pde.UnknownFunction; "
            f"got {unknowns!r}"
        )
    if outline_of(domain) is None:
        raise ValueError(
            "domain must be a Box, Ball or Polygon, with at most four coordinates in all; "
            f"got {domain}"
        )
    space = factors(domain)[0]
    return [Number(p) if isinstance(p, UnknownConstant) else Surface(p, space, rng) for p in priors]


def _measurements(
    domain: Domain, n_fields: int, points: ArrayLike, values: ArrayLike, noise: ArrayLike
) -> Measured:
    points = wrapped(domain, domain._as_points("points", points))
    # A point on a curved or slanted side may lie outside by the rounding of its coordinates.
    shifts = 1e-4 * domain.extents * np.r_[np.eye(domain.dimension), -np.eye(domain.dimension)]
    inside = np.any([domain._contains(points + shift) for shift in [0, *shifts]], axis=0)
    if not inside.all():
        raise ValueError(f"points must lie in the domain; got {points[np.argmin(inside)]}")
    shape, seen = (len(points), n_fields)[: 1 + (n_fields > 1)], np.array(True)
    if n_fields > 1:
        seen = ~np.isnan(values := np.asarray(values, dtype=float))
        values = np.where(seen, values, 0)
    if (table := as_array("values", values)).shape != shape or not seen.any():
        raise ValueError(f"values must hold numbers in shape {shape}; got shape {table.shape}")
    deviations = as_array("noise", noise)
    if deviations.shape not in ((), shape, shape[1:]) or deviations.min() <= 0:
        raise ValueError(
            f"noise must be positive, and one number or one for each value; got {deviations}"
        )
    seen = np.broadcast_to(seen, shape)
    rows, columns = np.nonzero(seen.reshape(len(points), -1))
    return Measured(points[rows], columns, table[seen], np.broadcast_to(deviations, shape)[seen])
