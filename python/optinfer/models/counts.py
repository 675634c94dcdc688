"""The check of count data."""

import numpy as np

from optinfer._typing import Array


def check_counts(counts: Array) -> Array:
    """Return `counts` if they are whole and not negative, without a temporary of their size."""
    flat = counts.reshape(-1)
    for begin in range(0, len(flat), 1 << 16):
        part = flat[begin : begin + (1 << 16)]
        for wrong, expected in (
            (part < 0, "must not be negative"),
            (part != np.floor(part), "must be whole numbers, not fractions"),
        ):
            if wrong.any():
                raise ValueError(f"the counts y {expected}; got {part[wrong][0]:g}")
    return counts
