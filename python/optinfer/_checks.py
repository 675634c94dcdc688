"""Checks of users' arguments. Each error names the argument, what it must be and what it was."""

import math
import numbers
from collections.abc import Collection
from typing import Any, TypeVar

import numpy as np

from optinfer._histograms import histogram_values, is_histogram
from optinfer._typing import Array

Given = TypeVar("Given")


def as_array(
    name: str,
    value: Any,
    *,
    ndim: int | tuple[int, ...] | None = None,
    allow_inf: bool = False,
    allow_empty: bool = False,
) -> Array:
    """Return `value` as a C-ordered float64 array. It may not be a copy, so never write to it."""
    if value is None:
        raise TypeError(f"{name} must be an array of real numbers; got None")
    if type(value) is not np.ndarray:
        if is_histogram(value):
            value = histogram_values(name, value)
        if np.ma.is_masked(value):
            raise ValueError(f"{name} has masked entries; remove or fill them")
    try:
        raw = np.asarray(value)
        if raw.dtype.kind not in "biufO":
            raise TypeError(f"got dtype {raw.dtype}")
        array = np.asarray(raw, dtype=np.float64, order="C")
    except (TypeError, ValueError) as error:
        raise TypeError(f"{name} must be an array of real numbers: {error}") from None
    allowed = (ndim,) if isinstance(ndim, int) else ndim
    if allowed is not None and array.ndim not in allowed:
        expected = " or ".join(map(str, allowed))
        raise ValueError(f"{name} must have {expected} dimension(s); got shape {array.shape}")
    if array.size == 0:
        if allow_empty:
            return array
        raise ValueError(f"{name} is empty; got shape {array.shape}")
    # A shortcut for small arrays, where the checks below would take longer than a fit.
    if array.size < 2000 and math.isfinite(np.vdot(array, array)):
        return array
    # The extremes show any NaN or infinity without a temporary the size of the input.
    low, high = array.min(), array.max()
    if np.isnan(low) or not (allow_inf or (np.isfinite(low) and np.isfinite(high))):
        bad = np.isnan(array) if allow_inf else ~np.isfinite(array)
        index = tuple(int(i) for i in np.argwhere(np.atleast_1d(bad))[0])
        place = f" at index {index[0] if len(index) == 1 else index}" if array.ndim else ""
        expected = "must not hold NaN" if allow_inf else "must be finite"
        raise ValueError(f"{name} {expected}; got {np.atleast_1d(array)[index]}{place}")
    return array


def as_shaped(
    name: str, value: Any, shape: tuple[Any, ...], reason: str = "", **options: Any
) -> Array:
    """Return `as_array`, after checking its `shape`. `reason` says where that shape comes from.

    In `shape`, a name such as "n" stands for any length, and a leading ``...`` for any more axes.
    """
    array = as_array(name, value, **options)
    if array.shape == shape:
        return array
    wanted, found = shape, array.shape
    if ... in shape:
        wanted, found = shape[1:], array.shape[1 - len(shape) :]
    pairs = zip(wanted, found, strict=False)
    if len(found) != len(wanted) or any(n != got for n, got in pairs if not isinstance(n, str)):
        sizes = ", ".join("..." if size is ... else str(size) for size in shape)
        comma, why = "," if len(shape) == 1 else "", f", {reason}" if reason else ""
        raise ValueError(f"{name} must have shape ({sizes}{comma}){why}; got {array.shape}")
    return array


def all_positive(name: str, values: Array, *, allow_zero: bool = False) -> Array:
    """Return `values`, or raise an error that points to the least of them."""
    if (least := values.min()) < 0 or (least == 0 and not allow_zero):
        expected = "not be negative" if allow_zero else "be positive"
        place = f" at index {values.argmin()}" if values.ndim == 1 else ""
        raise ValueError(f"{name} must {expected}; got {least:g}{place}")
    return values


def as_instance(name: str, value: Given, kinds: Any, description: str) -> Given:
    """Return `value` if it is of one of the classes `kinds`, which `description` names."""
    if not isinstance(value, kinds):
        raise TypeError(f"{name} must be {description}; got {value!r:.60}")
    return value


def as_callable(name: str, value: Given, *, optional: bool = False) -> Given:
    if not (callable(value) or (optional and value is None)):
        raise TypeError(f"{name} must be callable{' or None' * optional}; got {value!r:.60}")
    return value


def as_real(name: str, value: Any) -> float:
    if isinstance(value, bool) or not isinstance(value, (float, numbers.Real)):
        raise TypeError(f"{name} must be a real number; got {value!r}")
    if not math.isfinite(value):
        raise ValueError(f"{name} must be finite; got {value}")
    return float(value)


def as_positive(name: str, value: Any, *, allow_zero: bool = False) -> float:
    number = as_real(name, value)
    if number < 0 or (number == 0 and not allow_zero):
        expected = "non-negative" if allow_zero else "positive"
        raise ValueError(f"{name} must be {expected}; got {value}")
    return number


def as_count(name: str, value: Any, *, minimum: int = 1) -> int:
    if isinstance(value, bool) or not isinstance(value, (int, numbers.Integral)):
        raise TypeError(f"{name} must be an integer; got {value!r}")
    if int(value) < minimum:
        raise ValueError(f"{name} must be at least {minimum}; got {value}")
    return int(value)


def as_probability(name: str, value: Any) -> float:
    """Return a number strictly between 0 and 1, such as a confidence level."""
    number = as_real(name, value)
    if not 0 < number < 1:
        hint = f" (for {number:g}% write {number / 100:g})" if 1 < number < 100 else ""
        raise ValueError(f"{name} must lie strictly between 0 and 1; got {value}{hint}")
    return number


def as_choice(name: str, value: Any, choices: Collection[str]) -> str:
    if not isinstance(value, str) or value not in choices:
        raise ValueError(f"{name} must be one of {', '.join(map(repr, choices))}; got {value!r}")
    return value
