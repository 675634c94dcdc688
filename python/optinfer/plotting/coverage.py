"""The plot of a coverage study."""

from typing import Any

import numpy as np

from optinfer.plotting._axes import legend_above, literal, name_ticks, subplots

_MARKERS = "osD^v<>ph"


def plot_coverage(rows: list[dict[str, Any]], level: float, axes: Any = None) -> Any:
    """Draw each method's coverage with its 95% bounds, above its mean length if that was kept.

    `rows` is a study's table. `axes` is one Axes, for the coverage alone, or two. Returns them as
    an array.
    """
    if axes is None:
        panels = 2 if "mean_length" in rows[0] else 1
        axes = subplots(panels, 1, sharex=True, figsize=(7.2, 1.6 + 2 * panels))[1]
    axes = np.ravel(axes)
    methods = dict.fromkeys(row["method"] for row in rows)
    n_methods = len(methods)

    def column(name: str) -> Any:
        return np.reshape([row.get(name, np.nan) for row in rows], (n_methods, -1))

    coverage = column("coverage")
    errors = np.stack([coverage - column("coverage_low"), column("coverage_high") - coverage], 1)
    lengths = np.stack([column("mean_length"), column("mean_length_error")], 1)
    unbounded = np.isinf(lengths[:, 0]).any()
    lengths[np.isinf(lengths)] = np.nan
    places = np.arange(coverage.shape[1])
    for i, method in enumerate(methods):
        x = places + 0.6 * (i - (n_methods - 1) / 2) / n_methods
        style = {"fmt": _MARKERS[i % len(_MARKERS)], "color": f"C{i}", "capsize": 2, "ms": 5}
        axes[0].errorbar(x, coverage[i], errors[i], label=literal(method), **style)
        if len(axes) > 1:
            axes[1].errorbar(x, *lengths[i], **style)
    nominal = f"nominal {100 * level:g}%"
    axes[0].axhline(level, color="0.3", ls="--", lw=1, label=nominal)
    axes[0].set_ylabel("coverage")
    legend_above(axes[0], columns=min(n_methods + 1, 4))
    if len(axes) > 1:
        axes[1].set_ylabel("mean length" + (", where finite" if unbounded else ""))
        axes[1].set_ylim(0, 1.08 * axes[1].get_ylim()[1])
    varying = [name for name in ("truth", "functional") if len({row[name] for row in rows}) > 1]
    varying = varying or ["truth"]
    name_ticks(axes[-1], [", ".join(rows[i][name] for name in varying) for i in places])
    axes[-1].set(xlim=(-0.5, len(places) - 0.5), xlabel=", ".join(varying))
    return axes
