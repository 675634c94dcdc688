"""Checks of the arguments that the functions of this package share."""

from typing import Any

import numpy as np

from optinfer._checks import as_choice, as_count, as_probability
from optinfer._resources import require_memory, resolve_workers
from optinfer._typing import Array, Seed
from optinfer.intervals.method import SIDES, Request
from optinfer.models.base import Model, structure_of
from optinfer.models.fitting.solvers import solver_for
from optinfer.models.functional import Quantity


def as_draws(n_draws: Any) -> int:
    n = as_count("n_draws", n_draws)
    require_memory(40 * n, f"a sample of {n:,} draws", "lower n_draws")
    return n


def make_request(
    model: Model,
    h: Quantity,
    y: Array,
    confidence_level: float,
    alternative: str = "two-sided",
    rng: Seed = None,
    workers: int | None = None,
) -> Request:
    """Return the request for checked observations `y`, of shape (m,) or (n, m)."""
    level = as_probability("confidence_level", confidence_level)
    side = SIDES[as_choice("alternative", alternative, SIDES)]
    if side and level <= 0.5:
        raise ValueError(f"confidence_level of a one-sided limit must exceed 0.5; got {level}")
    rows = y.reshape(-1, y.shape[-1])
    # Making a generator takes a fifth of the time of an OSB interval, which needs none.
    generator = None if rng is None else np.random.default_rng(rng)
    drawn: list[Array] = []

    def seeds() -> Array:
        if not drawn:
            drawn.append(np.random.default_rng(generator).integers(2**63, size=len(rows)))
        return drawn[0]

    structure, threads = structure_of(model), resolve_workers(workers)
    solver = solver_for(structure, h, generator)
    return Request(model, structure, solver, h, rows, 1 - level, seeds, side, threads, True)


def single_request(
    model: Model, y: Any, h: Any, level: float, alternative: str, rng: Seed, workers: int | None
) -> Request:
    """Check a user's one observation and one functional, and return their request."""
    quantity, observed = structure_of(model).single_quantity(h), model.check_observation(y)
    return make_request(model, quantity, observed, level, alternative, rng, workers)
