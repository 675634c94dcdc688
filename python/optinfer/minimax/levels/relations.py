"""The relation between the relative likelihood α and the chance β that its region misses.

Inside the package α is held as the threshold ``-2 log α`` on the deviance above the best.
"""

import copy
from dataclasses import dataclass
from typing import Protocol

import numpy as np
import scipy.special

from optinfer._checks import as_choice, as_count
from optinfer._typing import Array
from optinfer.minimax.levels.enumeration import MOST_OUTCOMES, Enumeration, few_trials
from optinfer.minimax.levels.simulation import Simulation
from optinfer.minimax.problem import Problem
from optinfer.minimax.regions.general import GeneralRegion
from optinfer.models.functional import Quantity
from optinfer.models.noise.counts import require_whole
from optinfer.models.structure import Structure

CALIBRATIONS = ("auto", "exact", "chi2", "monte-carlo", "asymptotic", "surrogate")
_MOST_DRAWS = 2_000_000


class Relation(Protocol):
    def threshold(self, beta: float) -> tuple[float, float]:
        """Return the threshold, and its error."""

    def significance(self, threshold: float) -> float: ...


@dataclass(frozen=True)
class ChiSquare:
    dof: int

    def threshold(self, beta: float) -> tuple[float, float]:
        return float(scipy.special.chdtri(self.dof, beta)) if self.dof else 0.0, 0.0

    def significance(self, threshold: float) -> float:
        return float(scipy.special.chdtrc(self.dof, threshold)) if self.dof else 0.0


@dataclass(frozen=True)
class Capped:
    """A Monte Carlo relation, replaced by a proven bound wherever that is tighter."""

    simulated: Relation
    proven: Relation

    def threshold(self, beta: float) -> tuple[float, float]:
        return min(self.simulated.threshold(beta), self.proven.threshold(beta))

    def significance(self, threshold: float) -> float:
        return min(self.simulated.significance(threshold), self.proven.significance(threshold))


def choose_calibration(problem: Problem, calibration: str, n_draws: int | None) -> str:
    """Return the calibration that "auto" stands for, or check that the one asked for applies."""
    as_choice("calibration", calibration, CALIBRATIONS)
    if n_draws is not None:
        as_count("n_draws", n_draws)
    model, structure = problem.model, problem.structure
    gaussian, listable = structure.noise.gaussian, few_trials(structure) is not None
    if calibration == "auto":
        # With no more data than parameters, simulation could gain little on the bound.
        few_data = structure.noise.dof <= structure.space.free_directions().shape[1]
        tight = gaussian and (structure.linear or few_data)
        calibration = "exact" if listable else "chi2" if tight else "monte-carlo"
    if calibration == "exact" and not listable:
        raise ValueError(
            "calibration 'exact' needs a small Binomial model (coins: most outcomes "
            f"{MOST_OUTCOMES}); got {model}. Use 'auto'"
        )
    if calibration in ("chi2", "surrogate") and not gaussian:
        raise ValueError(
            f"calibration {calibration!r} is valid for Gaussian noise only; got {model}. Use 'auto'"
        )
    if calibration == "exact":
        require_whole(problem.y, "the exact calibration", "calibration='asymptotic'")
    return calibration


def proven_law(structure: Structure) -> ChiSquare:
    """With Gaussian noise the LLR is at most the squared noise in the span of the means."""
    return asymptotic_law(structure) if structure.linear else ChiSquare(structure.noise.dof)


def asymptotic_law(structure: Structure) -> ChiSquare:
    free, noise = structure.space.free_directions(), structure.noise
    if not structure.linear or not free.size:
        return ChiSquare(min(free.shape[1], noise.dof) if noise.has_mean else free.shape[1])
    response = (structure.mean.matrix @ free).T
    if noise.gaussian:
        response = noise.information_root(structure.mean.offset, response, np.ones(len(response)))
    norms = np.linalg.norm(response, axis=1, keepdims=True)
    return ChiSquare(int(np.linalg.matrix_rank(response / np.where(norms > 0, norms, 1))))


def make_relation(
    problem: Problem, calibration: str, rarest: float, n_draws: int | None
) -> Relation:
    """Return the relation, good for significances down to about `rarest`."""
    structure = problem.structure
    m, p = structure.noise.dof, structure.space.size
    if calibration == "exact" and (trials := few_trials(structure)) is not None:
        return Enumeration(structure, trials)
    if calibration == "asymptotic":
        return asymptotic_law(structure)
    if calibration == "chi2":
        return proven_law(structure)
    if calibration == "surrogate":
        return ChiSquare(m)
    cheap = problem.convex or structure.mean.invert(problem.y) is not None
    if n_draws is None:
        spare = min(100_000 / (m * p), 10_000) if cheap else 0
        n_draws = int(max(1000, spare, 50 / rarest))
        if n_draws > _MOST_DRAWS:
            raise ValueError(
                f"a significance of {rarest:.2g} needs about {n_draws:,} simulated fits at each of "
                "several points. Set n_draws to accept that, or use calibration='asymptotic'"
            )
    threshold = asymptotic_law(structure).threshold(rarest)[0]
    for _ in range(3):
        # Parameters somewhat outside the region could still pass their own test.
        reach = 1.25 * threshold + 2
        count = 64 if cheap else min(9 + 2 * p, 24)
        relation: Relation = Simulation(problem, _candidates(problem, reach, count), n_draws)
        if structure.noise.gaussian:
            relation = Capped(relation, proven_law(structure))
        threshold = relation.threshold(max(rarest, 1 / n_draws))[0]
        if threshold <= reach:
            break
    return relation


def _candidates(problem: Problem, reach: float, count: int) -> Array:
    """Return the best fit and points far from one another, on the edge of a region and inside."""
    space, rng = problem.structure.space, problem.rng
    if problem.convex:
        directions = rng.normal(size=(count // 4, space.size))
        x = np.vstack([problem.modes, problem.extreme_points(directions, reach)])
        # The ends are sparse, but the law of the LLR is widest where no bound is near.
        mixtures = rng.dirichlet(np.full(len(x), 3 / len(x)), count // 2 - 2)
        return np.unique(np.vstack([x, x.mean(axis=0), mixtures @ x]), axis=0)
    search = copy.copy(problem)
    search.quantity, search.effort = Quantity(np.eye(space.size), space), 4 if count > 24 else 1
    return GeneralRegion(search, reach).spread_out(count)
