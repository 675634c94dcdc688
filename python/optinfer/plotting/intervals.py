"""Plots of confidence intervals and of the LLR."""

from typing import Any, Protocol

import numpy as np
import scipy.special

from optinfer._checks import as_array, as_shaped
from optinfer._typing import Array
from optinfer.plotting._axes import get_axes, legend_above, name_ticks


class Intervals(Protocol):
    """What the plots read of an `intervals.ConfidenceInterval`."""

    @property
    def low(self) -> Any: ...
    @property
    def high(self) -> Any: ...
    @property
    def threshold(self) -> Array: ...
    @property
    def iterations(self) -> Any: ...
    @property
    def names(self) -> tuple[str, ...] | None: ...
    @property
    def title(self) -> str: ...


def plot_spectrum(ci: Intervals, ax: Any = None, *, truth: Any = None, edges: Any = None) -> Any:
    """Draw each interval as a band over its bin. Arrows mark infinite ends."""
    low, high = np.atleast_1d(np.squeeze(ci.low)), np.atleast_1d(np.squeeze(ci.high))
    if low.ndim > 1:
        raise ValueError(
            f"a plot shows one observation or one functional; got intervals of shape {low.shape}"
        )
    bins = np.arange(len(low) + 1) - 0.5
    bins = bins if edges is None else as_shaped("edges", edges, bins.shape)
    true = np.empty(0) if truth is None else as_array("truth", truth).ravel()
    if truth is not None:
        true = true.repeat(len(low)) if len(true) == 1 else as_shaped("truth", true, low.shape)
    ax = get_axes(ax)
    centres = (bins[1:] + bins[:-1]) / 2
    known = np.concatenate([low, high, true])
    known = known[np.isfinite(known)] if np.isfinite(known).any() else np.zeros(1)
    margin = 0.15 * (np.ptp(known) or 1)
    bottom, top = np.clip([low, high], known.min() - margin, known.max() + margin)
    ax.use_sticky_edges = False
    style = {"color": "#9ecae1", "edgecolor": "C0", "label": ci.title}
    ax.bar(centres, top - bottom, np.diff(bins), bottom, **style)
    for ends, drawn, marker in ((low, bottom, "v"), (high, top, "^")):
        ax.plot(centres[np.isinf(ends)], drawn[np.isinf(ends)], marker, color="C0")
    for centre in centres[np.isnan(low)]:
        ax.text(centre, known.mean(), "empty", rotation=90, ha="center", va="center")
    if len(true):
        ax.plot(centres, true, "o", color="black", markersize=4, label="truth")
    if edges is None:
        ax.set_xlabel("observation" if np.size(ci.iterations) > 1 else "functional")
        ax.locator_params(axis="x", integer=True)
        if ci.names and len(ci.names) == len(low):
            name_ticks(ax, ci.names)
    ax.set_ylabel("value")
    ax.legend()
    return ax


def plot_profile(ci: Intervals, mu: Array, llr: Array, ax: Any = None, *, truth: Any = None) -> Any:
    """Draw the LLR against the functional's value, with the threshold at each end."""
    ax, first, last = get_axes(ax), mu[0], mu[-1]
    ax.plot(mu, llr, color="black", label="LLR")
    if not np.isnan(ci.low):
        ends = np.clip([ci.low, ci.high], first, last)
        ax.axvspan(*ends, color="#9ecae1", alpha=0.6, label=ci.title)
        if np.isfinite(ci.threshold).any():
            spans = [first, ends.mean()], [ends.mean(), last]
            ax.hlines(ci.threshold, *spans, color="C3", linestyle="--", label="threshold")
    if truth is not None:
        ax.axvline(truth, color="C2", label="truth")
    ax.set_xlabel(ci.names[0] if ci.names else "value of the functional", parse_math=False)
    ax.set_ylabel("log-likelihood ratio")
    ax.set_ylim(bottom=0)
    legend_above(ax, columns=2)
    return ax


def plot_null_distribution(samples: Array, band: float, ax: Any = None) -> Any:
    """Draw the LLR's distribution function minus the chi-square's. Below zero, OSB undercovers."""
    ax = get_axes(ax)
    llr = np.linspace(0, max(np.quantile(samples, 0.999), 8), 400)
    gap = np.searchsorted(samples, llr, side="right") / len(samples) - scipy.special.chdtr(1, llr)
    ax.fill_between(llr, gap - band, gap + band, color="#9ecae1", label="Monte Carlo band")
    ax.plot(llr, gap, color="C0", label="simulated")
    ax.axhline(0, color="black", linewidth=0.8)
    ax.set(xlabel="threshold", ylabel="coverage minus the $\\chi^2_1$ prediction")
    ax.legend()
    return ax
