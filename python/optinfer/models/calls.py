"""Calls a user's function on many points, as fast as the function allows."""

import math
import warnings
from collections.abc import Callable
from typing import Any

import numpy as np

from optinfer._typing import Array

UserFunction = Callable[..., Any]

# Fewer points are quicker one by one.
_LEAST_BROADCAST = 4


def call_once(function: UserFunction, vectorized: bool, *arguments: Array) -> Array:
    with np.errstate(all="ignore"):
        if vectorized:
            return np.asarray(np.asarray(function(*(a[None].copy() for a in arguments)))[0])
        return np.asarray(function(*(a.copy() for a in arguments)))


def describe_failure(
    name: str, function: UserFunction, vectorized: bool, size: int | None, x: Array, *others: Array
) -> str | None:
    """Return how `function` fails at the point `x`, if it does."""
    try:
        value = call_once(function, vectorized, x, *others)
    except Exception as error:
        return f"{name} raised {error!r}"
    if size not in (None, value.size):
        return f"{name} returned {value.size} values, not {size}"
    if np.isfinite(value).all():
        return None
    return f"{name} returned {'NaN' if np.isnan(value).any() else 'inf'}"


def call_rows(
    name: str, function: UserFunction, vectorized: bool, size: int, *arguments: Array
) -> Array:
    """Return `function` of each row of the batches, shape (n, size), with NaN where it raises."""
    if not len(arguments[0]):
        return np.empty((0, size))
    with np.errstate(all="ignore"):
        if vectorized:
            return _real(_call_whole(name, function, size, arguments))
        return _real(_call_each(function, size, arguments))


def _copies(arguments: tuple[Array, ...]) -> list[Array]:
    """Users' functions may write into their arguments."""
    return [np.array(batch, dtype=float) for batch in arguments]


def _call_each(function: UserFunction, size: int, arguments: tuple[Array, ...]) -> Array:
    failure = np.nan if size == 1 else [np.nan] * size
    values: list[Any] = []
    for row in zip(*_copies(arguments), strict=True):
        try:
            value = function(*row)
            if size > 1 or not isinstance(value, float):
                # A copy, as the function may return one buffer every time.
                value = np.asarray(value).flatten()
                # An ODE solver that gives up returns fewer values, which is a failure like NaN.
                value = failure if len(value) != size else value[0] if size == 1 else value
        except MemoryError:
            raise
        except Exception:
            value = failure
        values.append(value)
    return np.array(values).reshape(-1, size)


def _call_whole(
    name: str, function: UserFunction, size: int, arguments: tuple[Array, ...]
) -> Array:
    n = len(arguments[0])
    try:
        values = np.array(function(*_copies(arguments)))
    except MemoryError:
        raise
    except Exception:
        if n == 1:
            return np.full((1, size), np.nan)
        halves = (tuple(batch[half] for batch in arguments) for half in np.s_[: n // 2, n // 2 :])
        return np.vstack([_call_whole(name, function, size, half) for half in halves])
    if values.size != n * size or values.shape[:1] != (n,):
        raise ValueError(
            f"{name} is vectorized, so for {n} points it must return shape ({n}, {size}); "
            f"got shape {values.shape}"
        )
    return values.reshape(n, size)


def broadcasts(function: UserFunction, size: int, points: Array) -> bool:
    """Return whether a function of one point gives the same values on columns of parameters.

    A formula such as ``x[0] * np.exp(-x[1] * t)`` does, and is then many times faster.
    """
    # A count that matches no other length keeps a wrong broadcast from passing.
    count = next(n for n in (7, 11, 13) if n not in (size, points.shape[1]))
    x = np.resize(points, (count, points.shape[1]))
    with np.errstate(all="ignore"), warnings.catch_warnings():
        warnings.simplefilter("ignore")
        together = _call_on_columns(function, size, x)
        if together is None or len(points) < 2:
            return False
        return all(map(_agree, together, _call_each(function, size, (points,))))


def call_broadcasting(function: UserFunction, size: int, x: Array) -> Array:
    """Like `call_rows`, for a function that `broadcasts`.

    One point is checked each time, and any that fail, as the function may branch on its input.
    The caller silences NumPy's floating-point warnings.
    """
    values = _call_on_columns(function, size, x) if len(x) >= _LEAST_BROADCAST else None
    try:
        trusted = values is not None and _agree(values[-1], np.ravel(function(x[-1].copy())))
    except Exception:
        trusted = False
    if values is None or not trusted:
        return _real(_call_each(function, size, (x,)))
    if not all_finite(values):
        failed = ~np.isfinite(values).all(axis=1)
        values[failed] = _real(_call_each(function, size, (x[failed],)))
    return values


def all_finite(values: Array) -> bool:
    """A quick test, which also fails for values past 1e150."""
    return math.isfinite(np.vdot(values, values))


def _call_on_columns(function: UserFunction, size: int, x: Array) -> Array | None:
    try:
        values = np.array(function(np.array(x.T[:, :, None], dtype=float, order="C")))
    except Exception:
        return None
    if values.shape == (size, len(x), 1):
        # A loop over the data gives one column for each datum.
        values = np.ascontiguousarray(values[..., 0].T)
    usable = values.shape == (len(x), size) and values.dtype.kind == "f"
    return values.astype(float, copy=False) if usable else None


def _agree(first: Array, second: Array) -> bool:
    if first.tobytes() == second.tobytes():
        return True
    return bool(np.allclose(first, second, 1e-13, 1e-15 * np.abs(second).max(), equal_nan=True))


def _real(values: Array) -> Array:
    if values.dtype.kind == "c":
        values = np.where(values.imag == 0, values.real, np.nan)
    return values.astype(float, copy=False)
