"""What is kept of a solve. A problem in time may take several, one for each span of it."""

from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple, TypeAlias

import numpy as np

from optinfer._typing import Array
from optinfer.pde.cells.adapt import Adapted
from optinfer.pde.cells.mesh import Mesh, Piecewise
from optinfer.pde.cells.newton import Fit
from optinfer.pde.newton import Step
from optinfer.pde.residuals import rms

#: For each parameter of a problem, the derivative by it of each condition's outputs at a fit.
Nudges: TypeAlias = Callable[[Fit], Iterable[list[Array]]]
#: From a function on the span before, to the initial values that it hands over.
Carry: TypeAlias = Callable[[Piecewise], Array]


class Span(NamedTuple):
    function: Piecewise
    #: A function about as large as the error, and in the same places.
    error_shape: Piecewise
    #: The derivative of the function by each parameter.
    tangents: list[Piecewise]
    #: For each field: its size, and the root mean square of its error, in all and in each cell.
    sizes: Array
    errors: Array
    cell_errors: Array
    #: Its share of the whole time.
    share: float
    points: dict[str, Array]
    history: list[Step]
    ridge: float
    collocation_residual: float
    fresh_residual: float


def summarize(
    adapted: Adapted,
    nudges: Nudges | None,
    share: float = 1.0,
    before: tuple[Span, Carry] | None = None,
) -> Span:
    """Keep a solve. If a span came `before`, the last condition is the handover from it."""
    fit, shape = adapted.fit, adapted.estimate.shape
    linearized, system = fit.linearized, fit.system
    # What the shape does not account for is taken to be spread evenly.
    rest = np.maximum(adapted.estimate.errors * fit.sizes - system.norms(shape), 0)
    tangents = []
    for k, outputs in enumerate(nudges(fit) if nudges else ()):
        if before:
            outputs[-1] = -before[1](before[0].tangents[k])
        tangents.append(system.function(linearized.solve(-linearized.weigh(outputs))))
    if before:
        outputs = [np.zeros_like(terms) for terms in linearized.terms[:-1]]
        inherited = linearized.solve(linearized.weigh([*outputs, before[1](before[0].error_shape)]))
        # The sign of the new error is unknown; take the one that adds.
        agreement = system.values(shape / fit.sizes) * system.values(inherited / fit.sizes)
        shape = inherited + np.copysign(1, (agreement @ system.quadrature).sum()) * shape
    squares = system.values(shape / fit.sizes) ** 2 * system.quadrature
    volumes = system.cell_sums(system.quadrature) + 1e-300
    local = np.sqrt([system.cell_sums(row) / volumes for row in squares]).T
    points = {condition.name: part.sites.points for condition, part in system.pairs}
    return Span(
        system.function(fit.coefficients), system.function(shape), tangents, fit.sizes,
        system.norms(shape) + rest, local * fit.sizes + rest, share, points, adapted.history,
        linearized.ridge, max(map(rms, fit.misses())), adapted.fresh_residual,
    )  # fmt: skip


def overall(spans: Sequence[Span], what: str) -> Array:
    """Return the root mean square over all time of each field's "sizes" or "errors"."""
    weighted = np.array([np.sqrt(span.share) * getattr(span, what) for span in spans])
    return np.asarray(np.hypot.reduce(weighted, axis=0))


def joined(functions: Sequence[Piecewise], mesh: Mesh | None = None) -> Piecewise:
    """Return the functions of several spans as one, on their joint `mesh` if that is known."""
    if len(functions) == 1:
        return functions[0]
    mesh = mesh or Mesh([cell for u in functions for cell in u.mesh.cells])
    coefficients = np.concatenate([u.coefficients for u in functions])
    return Piecewise(mesh, coefficients, functions[0].workers)
