"""Plots of kernel regression."""

from typing import Any, Protocol

import numpy as np
from numpy.typing import ArrayLike

from optinfer._checks import as_array, as_count, as_shaped
from optinfer._labels import aligned, labels_of
from optinfer.plotting._axes import get_axes


class Regressor(Protocol):
    def predict(self, X: ArrayLike, return_std: bool = ...) -> Any: ...


def plot_regression(
    model: Regressor, X: ArrayLike, y: ArrayLike, *, output: int = 0, ax: Any = None
) -> Any:
    """Compare a regressor's predictions with the true values.

    The predictions are shown with two posterior standard deviations. With one input they are drawn
    against it, and with more inputs they are drawn against `y`.

    Parameters
    ----------
    model : KernelRegressor
        A fitted regressor.
    X : array_like (n, d)
        The inputs at which to predict.
    y : array_like (n,) or (n, k)
        The true values there.
    output : int
        Which output to draw, if there are several.
    ax : matplotlib.axes.Axes, optional
        Where to draw. The default is a new figure.

    Returns
    -------
    matplotlib.axes.Axes
        The axes that were drawn on.

    Examples
    --------
    >>> import numpy as np
    >>> from optinfer import kernels
    >>> from optinfer.plotting.kernels import plot_regression
    >>> X = np.linspace(0, 6, 60)[:, None]
    >>> y = np.sin(X[:, 0])
    >>> ax = plot_regression(kernels.KernelRegressor().fit(X[::6], y[::6]), X, y)
    """
    mean, std = model.predict(X, return_std=True)
    y = aligned("y", y, labels_of(X, 0), 0)
    points, values = as_array("X", X, ndim=2), as_shaped("y", y, mean.shape)
    if as_count("output", output, minimum=0) >= (count := mean[0].size):
        raise ValueError(f"output must be below {count}; got {output}")
    order, ax = np.argsort(points[:, 0]), get_axes(ax)
    truth, mean, std = (a.reshape(len(a), -1)[order, output] for a in (values, mean, std))
    if points.shape[1] == 1:
        x = points[order, 0]
        ax.fill_between(x, mean - 2 * std, mean + 2 * std, alpha=0.25, label="±2σ")
        ax.plot(x, mean, label="prediction")
        ax.plot(x, truth, "k.", markersize=3, label="truth")
        ax.set(xlabel="$x$", ylabel="$y$")
        ax.legend()
    else:
        ax.errorbar(truth, mean, 2 * std, fmt=".", elinewidth=0.6)
        ax.axline((truth[0], truth[0]), slope=1, color="k", linewidth=0.8)
        ax.set(xlabel="truth", ylabel="prediction ±2σ")
    return ax
