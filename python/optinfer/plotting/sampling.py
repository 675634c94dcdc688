"""Plots of samples."""

from typing import Any

import numpy as np

from optinfer._typing import Array
from optinfer.plotting._axes import get_axes

_MOST_POINTS = 2000


def plot_trace(values: Array, label: str, title: str, ax: Any = None) -> Any:
    """Plot the `values` along a chain, or along one chain in each row, and return the axes."""
    ax, n = get_axes(ax), values.shape[-1]
    shown = np.arange(0, n, 1 + n // _MOST_POINTS)
    ax.plot(shown, values[..., shown].T, linewidth=0.7)
    ax.set(xlabel="point", ylabel=label, title=title)
    return ax
