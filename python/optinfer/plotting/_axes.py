"""The one place that imports matplotlib."""

from typing import Any

from optinfer._errors import require


def subplots(*shape: int, **options: Any) -> tuple[Any, Any]:
    """Call `matplotlib.pyplot.subplots`, with a constrained layout."""
    pyplot = require("matplotlib.pyplot", "plot", "plotting")
    figure, axes = pyplot.subplots(*shape, layout="constrained", **options)
    return figure, axes


def get_axes(ax: Any = None) -> Any:
    """Return the user's axes, or those of a new figure."""
    return subplots(figsize=(6.4, 4.2))[1] if ax is None else ax


def literal(name: object) -> str:
    """Escape a user's name, so that matplotlib does not read it as a formula."""
    return str(name).replace("$", r"\$")


def legend_above(ax: Any, *, columns: int, **options: Any) -> None:
    """Put the legend above the axes, for a plot that leaves it no free corner."""
    ax.legend(loc="lower center", bbox_to_anchor=(0.5, 1), ncols=columns, frameon=False, **options)
