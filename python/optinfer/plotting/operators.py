"""Predictions of a learned operator against the truth."""

from typing import Any, NamedTuple

import numpy as np

from optinfer._typing import Array
from optinfer.plotting._axes import subplots


class Sites(NamedTuple):
    """Where the values of a function lie: `points`, of shape (n, d), and the `axes` of a grid."""

    points: Array
    axes: list[Array] | None = None


def plot_predictions(
    inputs: Array,
    truth: Array,
    mean: Array,
    std: Array,
    errors: Array,
    input_mesh: Sites,
    output_mesh: Sites,
) -> Any:
    """Draw the best, the median and the worst prediction, a row each, and return the figure.

    Functions of one variable are curves, with a band of two deviations around the error; those of
    two are maps. Of several channels the first is drawn.
    """
    for mesh in (input_mesh, output_mesh):
        if (got := mesh.points.shape[1]) > 2:
            raise ValueError(f"only functions of one or two variables can be drawn; got {got}")
    order = np.argsort(errors)
    cases = {order[0]: "best", order[-1]: "worst"}
    cases.setdefault(order[len(order) // 2], "median")
    curves = output_mesh.points.shape[1] == 1
    titles = ["input", *(["output"] if curves else ["truth", "prediction"]), "prediction − truth"]
    size = (3.0 * len(titles), 2.3 * len(cases))
    figure, grid = subplots(len(cases), len(titles), figsize=size, squeeze=False)
    for axes, index in zip(grid, sorted(cases, key=lambda i: errors[i]), strict=True):
        given = _first_channel(inputs[index], input_mesh)
        true, predicted, band = (_first_channel(a[index], output_mesh) for a in (truth, mean, std))
        _draw(axes[0], input_mesh, given)
        axes[0].set_ylabel(f"{cases[index]}: {100 * errors[index]:.3g}%")
        if curves:
            _draw(axes[1], output_mesh, true, color="black", label="truth")
            _draw(axes[1], output_mesh, predicted, color="C1", linestyle="--", label="prediction")
            _draw(axes[2], output_mesh, predicted - true, color="C1")
            x, band = _sorted_curve(output_mesh, 2 * band)
            axes[2].fill_between(x, -band, band, color="C0", alpha=0.2, label="±2σ")
        else:
            limit = np.abs(predicted - true).max()
            for ax, values in zip(axes[1:3], (true, predicted), strict=True):
                _draw(ax, output_mesh, values, vmin=true.min(), vmax=true.max())
            _draw(axes[3], output_mesh, predicted - true, cmap="RdBu_r", vmin=-limit, vmax=limit)
    for ax, title in zip(grid[0], titles, strict=True):
        ax.set_title(title)
    if curves:
        for ax in grid[0, 1:]:
            ax.legend(fontsize="small", loc="upper right")
    return figure


def _first_channel(values: Array, mesh: Sites) -> Array:
    return values.reshape(len(mesh.points), -1)[:, 0]


def _sorted_curve(mesh: Sites, values: Array) -> tuple[Array, Array]:
    x = mesh.points[:, 0]
    order = np.argsort(x)
    return x[order], values[order]


def _draw(ax: Any, mesh: Sites, values: Array, **style: Any) -> None:
    if mesh.points.shape[1] == 1:
        ax.plot(*_sorted_curve(mesh, values), **style)
        return
    if mesh.axes is not None:
        image = ax.pcolormesh(*mesh.axes, values.reshape(len(mesh.axes[0]), -1).T, **style)
    else:
        image = ax.scatter(*mesh.points.T, c=values, s=12, **style)
    ax.figure.colorbar(image, ax=ax)
