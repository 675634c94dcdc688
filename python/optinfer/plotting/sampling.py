"""Plots of samples."""

from typing import Any, Protocol

import numpy as np

from optinfer._checks import as_shaped
from optinfer._typing import Array
from optinfer.plotting._axes import get_axes

_MOST_POINTS = 2000


class Chains(Protocol):
    """What is drawn of an `optinfer.sampling.Samples`."""

    @property
    def points(self) -> Array: ...
    @property
    def effective_sample_size(self) -> Array: ...
    @property
    def sampler(self) -> str: ...


def plot_trace(samples: Chains, h: Any = None, ax: Any = None) -> Any:
    """Plot ``h @ x`` along each chain, and return the axes.

    Without `h` it shows the coordinate with the least effective sample size.
    """
    n, size = samples.points.shape[-2:]
    if h is None:
        worst = samples.effective_sample_size.argmin()
        weights, label = (np.arange(size) == worst).astype(float), f"x[{worst}]"
    else:
        weights, label = as_shaped("h", h, (size,)), "h·x"
    shown = np.arange(0, n, 1 + n // _MOST_POINTS)
    ax = get_axes(ax)
    ax.plot(shown, (samples.points[..., shown, :] @ weights).T, linewidth=0.7)
    ax.set(xlabel="point", ylabel=label, title=samples.sampler)
    return ax
