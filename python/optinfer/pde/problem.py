"""The arguments that `solve` and `recover` share, checked."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from optinfer._checks import as_array, as_count, as_shaped
from optinfer._resources import resolve_workers
from optinfer._typing import Array, Seed
from optinfer.pde.domains import Domain, as_domain
from optinfer.pde.residuals import Residual

Residuals: TypeAlias = Residual | Sequence[Residual] | None
#: A first iterate: a constant, one for each field, or a function of the points.
Guess: TypeAlias = ArrayLike | Callable[[Array], ArrayLike] | None


class Named(NamedTuple):
    name: str
    #: "interior", "boundary" or "initial".
    part: str
    residual: Residual


class Problem:
    """Residuals of named fields on a domain, and what a solver may spend on them."""

    def __init__(
        self,
        domain: Domain,
        residuals: tuple[Residuals, Residuals, Residuals],
        fields: int | Sequence[str],
        max_iterations: int,
        rng: Seed,
        workers: int | None,
    ) -> None:
        self.domain = as_domain("domain", domain)
        self.residuals = list(_named_residuals(self.domain, *residuals))
        self.names = _field_names(fields)
        self.max_iterations = as_count("max_iterations", max_iterations)
        self.rng, self.workers = np.random.default_rng(rng), resolve_workers(workers)

    def guessed(self, guess: Guess, points: Array) -> Array:
        """Return the values of a guess at the points, with a row for each field."""
        count = len(self.names)
        if not callable(guess):
            levels = as_array("guess", guess, ndim=(0, 1) if count > 1 else 0)
            if levels.size not in (1, count):
                raise ValueError(f"guess must be 1 or {count} numbers; got {levels.size}")
            return np.full((count, len(points)), levels.reshape(-1, 1))
        found = as_shaped("guess(x)", guess(points), (len(points), count)[: 1 + (count > 1)])
        return found.reshape(len(points), count).T


def _named_residuals(
    domain: Domain, interior: Residuals, boundary: Residuals, initial: Residuals
) -> Iterator[Named]:
    """Yield each residual, having checked that the domain has the part where it holds."""
    if initial is not None and not domain.has_time:
        raise ValueError("initial needs a SpaceTime domain; to start the iteration, pass guess=")
    if domain.has_time and initial is None:
        raise ValueError("a SpaceTime domain needs initial=, such as lambda x, u: u.value - u0(x)")
    if boundary is not None and len(domain.periodic) == domain.n_space:
        raise ValueError("boundary must be None: the domain is periodic along every axis")
    for part, given in {"interior": interior, "boundary": boundary, "initial": initial}.items():
        if given is None and part != "interior":
            continue
        listed = isinstance(given, Sequence) and (given or part != "interior")
        residuals: Any = given if listed else [given]
        for k, residual in enumerate(residuals):
            name = part if len(residuals) == 1 else f"{part}[{k}]"
            if not callable(residual):
                raise TypeError(f"{name} must be a function of (x, u); got {residual!r}")
            yield Named(name, part, residual)


def _field_names(fields: int | Sequence[str]) -> list[str]:
    if isinstance(fields, str) or not isinstance(fields, Sequence):
        return [f"u{k}" for k in range(as_count("fields", fields))]
    if not fields or len(set(fields)) < len(fields) or not all(isinstance(n, str) for n in fields):
        raise ValueError(f"fields must be a number or different names; got {fields!r}")
    return list(fields)
