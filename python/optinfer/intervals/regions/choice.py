"""The constructions of a region, and the checks that they share."""

import functools
from dataclasses import replace
from typing import Any

import numpy as np

from optinfer._checks import as_choice
from optinfer.intervals.method import Method, Request
from optinfer.intervals.methods.calibrated import Calibrated
from optinfer.intervals.methods.conditional import Conditional
from optinfer.intervals.methods.fixed import OSB
from optinfer.intervals.methods.reduction.choice import is_simulable, part_in, pooled_for
from optinfer.intervals.regions.base import ChiSquareRegion
from optinfer.intervals.regions.calibrated import CalibratedRegion
from optinfer.intervals.regions.conditional import ConditionalRegion

_METHODS = {"calibrated": Calibrated(), "conditional": Conditional(), "chi-square": OSB()}
_OTHER_NAMES = {"osb": "chi-square", "chi2": "chi-square"}
# A contour costs about as much as this many intervals.
_INTERVALS = 10


def as_region_method(method: Any) -> tuple[str, Method]:
    """Return the name of a construction, and its options."""
    given = isinstance(method, Method)
    name = method.name if given else method
    name = _OTHER_NAMES.get(name, name) if isinstance(name, str) else name
    name = as_choice("method of a region", name, _METHODS)
    return name, method if given else _METHODS[name]


def check_request(request: Request, method: Method) -> None:
    H, space = request.h.matrix, request.structure.space
    if H is None:
        raise TypeError(
            "H of a region must be names or weights (k, p); got a callable. Make the quantities "
            "parameters of the model, or use confidence_interval(..., simultaneous=True)"
        )
    if request.side:
        raise ValueError("a region cannot be one-sided, so alternative must be 'two-sided'")
    if method.name == Conditional.name:
        request.require_linear_gaussian(method.name)
    # Normalise the rows and columns, so that the rank does not depend on units.
    held = (space.row_lower == space.row_upper).any()
    rows = H @ space.free_directions() if held else H * (space.lower < space.upper)
    terms = np.abs(H) @ np.abs(space.free_directions()) if held else np.abs(H)
    sizes = terms.max(axis=1, keepdims=True, initial=1e-300)
    rows = rows / sizes / (terms / sizes).max(axis=0, initial=1e-300)
    if not rows.size or np.linalg.matrix_rank(rows, 1e-11) < len(H):
        raise ValueError(
            f"the {len(H)} rows of H must vary independently within the model's constraints; "
            "leave out one that the others fix"
        )


def reduced(request: Request, method: Method) -> Request:
    """Return the request in a window around all the functionals, if the model is large."""
    H, wanted = request.h.weights, getattr(method, "reduce", not is_simulable(request))
    if request.is_classical or not wanted:
        return request
    # Two parameters have equal weights in this generic mixture only if they do in every row.
    mixture = np.exp(-np.arange(len(H)) / np.pi / len(H)) / np.abs(H).max(axis=1) @ H
    if (pooled := pooled_for(request.structure, mixture, _INTERVALS)) is None:
        return request
    smaller = part_in(request, 0, pooled).request
    return replace(smaller, h=pooled.structure.quantity(H[:, pooled.columns]))


def region_of(request: Request, i: int, method: Method) -> ChiSquareRegion:
    """Return the region of observation `i`."""
    simulates = isinstance(method, Calibrated) and not request.is_classical
    seeds = functools.partial(np.array, [request.seeds()[i] if simulates else 0])
    request = replace(request, y=request.y[i : i + 1].copy(), seeds=seeds)
    if simulates:
        assert isinstance(method, Calibrated)
        return CalibratedRegion(request, method)
    conditional = method.name == Conditional.name and not request.is_classical
    return ConditionalRegion(request) if conditional else ChiSquareRegion(request)
