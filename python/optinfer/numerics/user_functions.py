"""Calls to users' vectorised functions, with errors that name the function and the state."""

from collections.abc import Callable
from typing import Any

import numpy as np

from optinfer._display import format_value
from optinfer._typing import Array

Operator = Callable[[Array], Any]


def as_rows(
    name: str, output: Any, states: Array, width: int | None = None, *, allow_nan: bool = False
) -> Array:
    """Return what the function `name` gave for `states` as one row of `width` numbers each."""
    values = np.asarray(output)
    if values.dtype.kind not in "biuf":
        got = "None" if output is None else f"dtype {values.dtype}"
        raise TypeError(f"{name} must return real numbers; got {got}")
    n = len(states)
    rows = values[:, None] if values.ndim == 1 else values
    if rows.ndim != 2 or len(rows) != n or width not in (None, rows.shape[1]):
        expected = f"({n},) or ({n}, 1)" if width == 1 else f"({n}, {width or 'k'})"
        raise ValueError(
            f"{name} must return shape {expected} for input of shape {states.shape}, "
            f"one row for each; got shape {values.shape}"
        )
    if not allow_nan and rows.size and np.isnan(rows.min()):
        state = states[np.isnan(rows).any(axis=1).argmax()]
        raise ValueError(f"{name} returned NaN at {format_value(state)}")
    return rows.astype(np.float64, copy=False)


def evaluate(name: str, function: Operator, states: Array, width: int | None = None) -> Array:
    """Return finite values, of shape (n,) or (n, k) as the function gave them."""
    output = function(states.copy())
    rows = as_rows(name, output, states, width)
    if np.isinf(rows).any():
        state = states[np.isinf(rows).any(axis=1).argmax()]
        raise ValueError(f"{name} returned an infinite value at {format_value(state)}")
    return rows.reshape(np.shape(output))
