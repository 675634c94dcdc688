"""Plots of posterior paths, ladders and pipelines."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from optinfer._checks import as_array, as_count, as_shaped
from optinfer._typing import Array
from optinfer.plotting._axes import get_axes, legend_above


def plot_paths(t: ArrayLike, paths: ArrayLike, ax: Any = None, *, n_paths: int = 100) -> Any:
    """Draw samples of a function as faint curves.

    Parameters
    ----------
    t : array_like (m,)
        The points at which the function was sampled.
    paths : array_like (n, m)
        One sample in each row, such as ``series(result.samples, t)`` or ``normal.sample(n)``.
    ax : matplotlib.axes.Axes, optional
        Where to draw. The default is a new figure.
    n_paths : int
        The largest number of curves to draw.

    Returns
    -------
    matplotlib.axes.Axes
        The axes that were drawn on.

    Examples
    --------
    >>> import numpy as np
    >>> from optinfer.plotting.numerics import plot_paths
    >>> t = np.linspace(0, 1, 50)
    >>> ax = plot_paths(t, np.outer([0.9, 1.0, 1.2], t**2))
    """
    t = as_array("t", t, ndim=1)
    paths = as_shaped("paths", paths, ("n", len(t)), "a column for each t")
    count = min(as_count("n_paths", n_paths), len(paths))
    rows = np.linspace(0, len(paths) - 1, count).astype(int)
    ax = get_axes(ax)
    ax.plot(t, paths[rows].T, color="C0", linewidth=0.8, alpha=min(1, 1.5 / np.sqrt(count)))
    ax.set(xlabel="t", ylabel="u(t)", xlim=(t.min(), t.max()))
    return ax


def plot_ladder(
    deltas: Array, acceptance: Mapping[str, Array], swaps: Array | None, ax: Any = None
) -> Any:
    """Draw the acceptance rate of each move and of swaps against δ, and return the axes.

    The first rung is the prior's, at δ = ∞, and is left out.
    """
    ax = get_axes(ax)
    for move, rates in acceptance.items():
        if np.isfinite(rates[1:]).any():
            ax.plot(deltas[1:], rates[1:], ".-", linewidth=0.8, markersize=4, label=move)
    if swaps is not None:
        ax.plot(deltas[1:], swaps, color="0.4", linestyle="--", linewidth=1, label="swap")
    ax.set(xscale="log", xlabel="δ", ylabel="acceptance rate", ylim=(0, 1.03))
    ax.xaxis.set_inverted(True)
    if ax.lines:
        legend_above(ax, columns=5)
    return ax


def plot_pipeline(
    graph: Mapping[str, Sequence[str]], missing: Sequence[tuple[str, str]], ax: Any = None
) -> Any:
    """Draw information as open boxes and methods as black squares; return the axes.

    `graph` holds the parents of each node. The `missing` edges, from a node to one that depends on
    it although it is not its child, are dashed red arrows.
    """
    depths: dict[str, int] = {}
    for name, parents in graph.items():
        depths[name] = max((depths[parent] + 1 for parent in parents), default=0)
    places = {}
    for depth in set(depths.values()):
        layer = [name for name in depths if depths[name] == depth]
        places.update({name: (depth, (len(layer) - 1) / 2 - i) for i, name in enumerate(layer)})
    ax, failed = get_axes(ax), {end for _, end in missing}
    boxes = {}
    for name, place in places.items():
        frame = {"facecolor": "white", "edgecolor": "C3" if name in failed else "black", "pad": 5}
        label = ax.text(*place, name, ha="center", va="center", bbox=frame, parse_math=False)
        boxes[name] = label.get_bbox_patch()

    def arrow(start: Any, end: Any, **style: Any) -> None:
        ax.annotate("", end, start, arrowprops={"arrowstyle": "->", "color": "black", **style})

    for name, parents in graph.items():
        if parents:
            method = places[name][0] - 0.5, places[name][1]
            ax.plot(*method, "ks", markersize=11)
            arrow(method, places[name], patchB=boxes[name])
            for parent in parents:
                arrow(places[parent], method, patchA=boxes[parent], shrinkB=8)
    for start, end in missing:
        ends = {"patchA": boxes[start], "patchB": boxes[end]}
        arrow(places[start], places[end], color="C3", linestyle="--", **ends)
    height = max(y for _, y in places.values()) + 0.4
    ax.set(xlim=(-0.35, max(depths.values()) + 0.35), ylim=(-height, height))
    ax.set_axis_off()
    return ax
