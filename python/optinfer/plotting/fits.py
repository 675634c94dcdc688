"""Plots of fits."""

from typing import Any

import numpy as np

from optinfer._checks import as_shaped
from optinfer._typing import Array
from optinfer.plotting._axes import subplots


def plot_fit(
    y: Array, expected: Array, residuals: Array, title: str, positions: Any = None, axes: Any = None
) -> Any:
    """Draw data and their fitted mean, above the residuals. Returns the two axes."""
    t = np.arange(len(y)) if positions is None else as_shaped("positions", positions, y.shape)
    if axes is None:
        axes = subplots(2, 1, sharex=True, height_ratios=[3, 1], figsize=(6.4, 4.8))[1]
    (top, bottom), order = axes, np.argsort(t, kind="stable")
    style = "steps-mid" if positions is None else "default"
    top.plot(t, y, "o", color="black", markersize=3, label="data")
    top.plot(t[order], expected[order], color="C0", drawstyle=style, label="fit")
    top.set(ylabel="value")
    top.set_title(title, fontsize="medium")
    top.legend()
    bottom.axhspan(-1, 1, color="#9ecae1", alpha=0.6, linewidth=0)
    bottom.plot(t, residuals, "o", color="black", markersize=3)
    reach = 1.15 * max(np.abs(residuals).max(), 2)
    bottom.set(
        xlabel="data point" if positions is None else "position",
        ylabel="residual / σ",
        ylim=(-reach, reach),
    )
    bottom.locator_params(axis="x", integer=positions is None)
    return axes
