"""The one place that imports matplotlib."""

import math
from collections.abc import Sequence
from typing import Any

from optinfer._errors import require

_MAX_TICKS = 30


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


def name_ticks(ax: Any, names: Sequence[str]) -> None:
    """Write the names at 0, 1, 2, ... of the x axis. Many are thinned, and long ones slanted."""
    step = math.ceil(len(names) / _MAX_TICKS)
    shown = names[::step]
    slant = {"rotation": 45, "ha": "right"} if len(shown) * max(map(len, shown)) > 60 else {}
    ax.set_xticks(range(0, len(names), step), shown, parse_math=False, **slant)
