"""Calls to users' vectorised functions, with errors that name the function and the state."""

from collections.abc import Callable
from typing import Any

import numpy as np

from optinfer._display import format_value
from optinfer._typing import Array

Operator = Callable[[Array], Any]


def as_rows(
    name: str, output: Any, states: Array, width: int | None = None, why: str = ""
) -> Array:
    """Return what the function `name` gave for `states` as one row of `width` numbers each."""
    values, n = np.asarray(output), len(states)
    if values.dtype.kind not in "biuf":
        got = "None" if output is None else f"dtype {values.dtype}"
        raise TypeError(f"{name} must return real numbers; got {got}")
    rows = values[:, None] if values.ndim == 1 else values
    if rows.ndim != 2 or len(rows) != n or width not in (None, rows.shape[1]):
        expected = f"({n},) or ({n}, 1)" if width == 1 else f"({n}, {width or 'k'})"
        raise ValueError(
            f"{name} must return shape {expected} for input of shape {states.shape}, "
            f"one row for each{why}; got shape {values.shape}"
        )
    return rows.astype(np.float64, copy=False)


def defined(name: str, values: Array, states: Array, *, allow_inf: bool = True) -> Array:
    """Return `values`, which have a row for each state, or name a state at which they are NaN."""
    if (bad := np.isnan(values) if allow_inf else ~np.isfinite(values)).any():
        what = "NaN" if np.isnan(values[bad][0]) else "an infinite value"
        raise ValueError(f"{name} returned {what} at {format_value(states[bad.nonzero()[0][0]])}")
    return values


def evaluate(name: str, function: Operator, states: Array, width: int | None = None) -> Array:
    """Return finite values, of shape (n,) or (n, k) as the function gave them."""
    output = function(states.copy())
    rows = as_rows(name, output, states, width)
    return defined(name, rows, states, allow_inf=False).reshape(np.shape(output))
