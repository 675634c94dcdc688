"""Whether a converged iteration has really solved its equations."""

import math
from typing import NamedTuple

import numpy as np

from optinfer._errors import ConvergenceError, OptinferWarning
from optinfer.pde.collocation import System
from optinfer.pde.domains import PointCloud
from optinfer.pde.fields import Sites
from optinfer.pde.newton import Converged
from optinfer.pde.residuals import rms

# Residuals, as fractions of their equations' terms, that earn a warning or an error.
_POOR_COLLOCATION, _WORST_COLLOCATION = 0.02, 0.3
_POOR_FRESH, _WORST_UNMET = 0.25, 0.75
_FRESH_POINTS = 200


class ResolutionWarning(OptinferWarning):
    """A solution has a large error, or meets its equations or its measurements only roughly."""


def check_collocation(system: System, result: Converged, method: str, doubts: list[str]) -> float:
    """Return the worst residual. Refuse a very large one, and add a large one to `doubts`."""
    # The state of Gauss-Newton includes the nugget's share, which the solution lacks.
    state = system.state_of(result.recovered.evaluate) if method == "gauss-newton" else result.state
    misses = [rms(part) for part in system.by_equation(system.residuals(state) / result.term_sizes)]
    worst = int(np.argmax(misses))
    message = (
        f"the {system.equations[worst].name} residual stays at {misses[worst]:.0%} of its terms. "
        "The equations may contradict each other, or the length scale or the nugget may be too "
        "large for the solution"
    )
    if not misses[worst] <= _WORST_COLLOCATION:
        raise ConvergenceError(f"no convergence: {message}")
    if misses[worst] > _POOR_COLLOCATION:
        doubts.append(message)
    return misses[worst]


class Fresh(NamedTuple):
    """Each equation's relative residual at new points, and the share of each source left unmet."""

    misses: dict[str, float]
    unmet: list[float]


def fresh_residuals(system: System, result: Converged, seed: int) -> Fresh:
    domain, fresh = system.domain, Fresh({}, [])
    if isinstance(domain, PointCloud):
        return fresh
    for equation, size in zip(system.equations, result.term_sizes[system.starts[:-1]], strict=True):
        sites = Sites(domain, domain.sample(_FRESH_POINTS, equation.part, rng=seed))
        state = {key: result.recovered.evaluate(sites, key[1]) for key in equation.reads}
        miss, source = equation(sites, state)[0] / size, equation.source(sites) / size
        fresh.misses[equation.name] = rms(miss)
        # A residual that merely oscillates does little harm; one shaped like the source does.
        if _POOR_FRESH < rms(source) < np.inf:
            fresh.unmet.append(miss @ source / (source @ source))
    return fresh


def check_fresh(fresh: Fresh, doubts: list[str]) -> float:
    misses, unmet = fresh
    if not misses:
        return math.nan
    advice = "Use more points or another length scale, or check that a solution exists"
    if unmet and min(unmet) > _WORST_UNMET:
        raise ConvergenceError(
            "no convergence: between the collocation points the solution meets its equations "
            f"hardly better than u = 0 does. {advice}"
        )
    name = list(misses)[int(np.argmax(list(misses.values())))]
    if not misses[name] <= _POOR_FRESH:
        doubts.append(
            f"between the collocation points the {name} residual is {misses[name]:.0%} of its "
            f"terms. {advice}"
        )
    return misses[name]
