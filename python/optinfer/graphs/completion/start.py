"""The first estimate of the missing entries, from which the search starts."""

import numpy as np

from optinfer._typing import Array
from optinfer.graphs.completion.edges import Known, Unknown
from optinfer.graphs.completion.model import Model
from optinfer.graphs.completion.solver import solve
from optinfer.graphs.completion.structure import Equation


def first_estimate(z: Array, equations: list[Equation]) -> Array:
    """Fill the gaps by passing values along the edges, and what is left with means."""
    z = z.copy()
    fits: dict[Known | Unknown, Model | None] = {}
    for last_resort in (False, True):
        if last_resort:
            # One rather than zero, so that a product of two unmeasured variables has a slope.
            for column in z.T:
                gaps = np.isnan(column)
                column[gaps] = 1.0 if gaps.all() else column[~gaps].mean()
        for equation in equations * len(equations):
            edge, output, inputs, _ = equation
            ready = np.isfinite(z[:, inputs].sum(axis=1))
            if (wanted := ready & np.isnan(z[:, output])).any():
                if isinstance(edge, Known):
                    values = edge(z[wanted][:, inputs])
                elif np.isnan(z[:, output]).all() or any(output in e.inputs for e in equations):
                    fit = fits[edge] = fits.get(edge) or _fit_alone(edge, equations, z)
                    if fit is None:
                        continue
                    values = fit.evaluate(equation, z[wanted][:, inputs])
                else:
                    continue  # Nothing depends on this variable, so any start will do.
                z[wanted, output] = np.where(np.isfinite(values), values, np.nan)
    return z


def _fit_alone(edge: Unknown, equations: list[Equation], z: Array) -> Model | None:
    """Fit an unknown function by itself to the rows that are complete, if there are enough."""
    _, output, inputs, _ = next(e for e in equations if e.edge == edge)
    rows = z[:, [*inputs, output]]
    rows = rows[np.isfinite(rows).all(axis=1)]
    if len(rows) < 3:
        return None
    alone = Equation(edge, len(inputs), list(range(len(inputs))))
    return solve(Model.starting_at([alone], rows, np.zeros(rows.shape, bool)))[0]
