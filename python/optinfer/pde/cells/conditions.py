"""What users' residuals read of polynomials on cells, and their derivatives by that."""

from typing import TypeAlias

import numpy as np

from optinfer._typing import Array
from optinfer.pde.cells.mesh import Order, Piecewise, stencil
from optinfer.pde.fields import Sites
from optinfer.pde.residuals import DIFFERENCE_STEP, Condition, State

#: For a field and a derivative, the slope of each output at each point.
Slopes: TypeAlias = dict[tuple[int, Order], Array]


def orders_of(condition: Condition, sites: Sites) -> set[tuple[int, Order]]:
    """Return the derivatives of each field that a condition needs."""
    return {(f, o) for f, name in condition.reads for part in stencil(name, sites) for o, _ in part}


def state_of(condition: Condition, u: Piecewise, sites: Sites, cells: Array) -> State:
    """Return what a condition reads of a function."""
    return {(f, n): u.field(f, stencil(n, sites), sites.points, cells) for f, n in condition.reads}


def slopes_of(
    condition: Condition, sites: Sites, state: State, base: Array, sizes: Array
) -> Slopes:
    """Differentiate at all points at once, for fields of about these sizes."""
    slopes: Slopes = {}
    for (f, name), columns in state.items():
        for column, unit, terms in zip(
            columns.T, sites.units(name), stencil(name, sites), strict=True
        ):
            kept = column.copy()
            column += DIFFERENCE_STEP * np.maximum(abs(kept), sizes[f] * unit)
            with np.errstate(all="ignore"):
                slope = (condition(sites, state) - base) / (column - kept)
            column[:] = kept
            for order, factor in terms:
                slopes[f, order] = slopes.get((f, order), 0.0) + factor * slope
    return slopes
