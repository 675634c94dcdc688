"""The picture behind a sampled interval."""

from typing import Any

from optinfer._typing import Array
from optinfer.plotting._axes import get_axes, legend_above


def plot_survey(values: Array, llr: Array, quantiles: Array, ax: Any = None) -> Any:
    """Draw each point's quantile and the observed LLR, and return the axes.

    The sliced inverted interval spans the points above the curve, and the global ones the part of
    the curve below the dashed line.
    """
    ax, top = get_axes(ax), quantiles.max()
    ax.plot(values, quantiles, ".", markersize=2, rasterized=True, label="quantiles")
    ax.plot(values, llr, color="black", label="observed LLR")
    ax.axhline(top, color="C1", linestyle="--", label="largest quantile")
    ax.set(xlabel="h·x", ylabel="log-likelihood ratio", ylim=(0, 1.5 * top or 1))
    legend_above(ax, columns=3, markerscale=4)
    return ax
