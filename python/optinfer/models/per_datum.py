"""Checks an argument that has one value for all data, or one for each."""

from typing import Any

import numpy as np

from optinfer._checks import all_positive, as_array
from optinfer._labels import Labels, aligned
from optinfer._typing import Array


def one_or_each(
    name: str, value: Any, size: int | None, labels: Labels = None, each: str = "datum"
) -> Array:
    """Return a scalar or a vector of `size` values, in the order of `labels`."""
    values = as_array(name, aligned(name, value, labels), ndim=(0, 1))
    if values.ndim and size not in (None, len(values)):
        raise ValueError(
            f"{name} must be a scalar or have shape ({size},), one value for each {each}; "
            f"got {values.shape}"
        )
    return values


def per_bin(name: str, value: Any, size: int, labels: Labels, *, signed: bool = False) -> Array:
    """Return one value for each datum. Unless `signed`, none may be negative."""
    values = one_or_each(name, value, size, labels)
    return np.full(size, values if signed else all_positive(name, values, allow_zero=True))
