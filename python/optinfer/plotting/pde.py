"""Plots of PDE solutions and of their convergence."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, Protocol

import numpy as np
from numpy.typing import ArrayLike

from optinfer._checks import as_array, as_choice, as_shaped
from optinfer._typing import Array
from optinfer.plotting._axes import get_axes


class _Domain(Protocol):
    lower: Array
    upper: Array
    n_space: int
    has_time: bool

    def contains(self, points: ArrayLike) -> Array: ...


class _Solution(Protocol):
    """What the plots read of a `pde.Solution`."""

    @property
    def domain(self) -> _Domain: ...

    @property
    def history(self) -> Sequence[tuple[float, float]]: ...

    def __call__(self, x: ArrayLike) -> Array: ...

    def std(self, x: ArrayLike) -> Array: ...

    def residual(self, x: ArrayLike) -> Array: ...


def plot_solution(
    solution: _Solution,
    *,
    show: str = "value",
    truth: Callable[[Array], ArrayLike] | None = None,
    axes: Sequence[int] | None = None,
    through: ArrayLike | None = None,
    ax: Any = None,
) -> Any:
    """Draw a solution along one coordinate or over two, and return the axes.

    Parameters
    ----------
    solution : pde.Solution
        The result of `optinfer.pde.solve`.
    show : {"value", "std", "residual", "error"}
        What to draw: the solution, its standard deviation, the equation's residual, or the
        difference from `truth`.
    truth : callable, optional
        The true solution. It is needed for ``show="error"``. In a plot along one coordinate, it is
        drawn beside the solution.
    axes : sequence of int, optional
        The indices of the one or two coordinates that vary. The default is the first two.
    through : array_like, optional
        A point that fixes the other coordinates. The default is the centre of the domain.
    ax : matplotlib.axes.Axes, optional
        Where to draw. The default is a new figure.

    Examples
    --------
    >>> from optinfer import examples
    >>> from optinfer.plotting.pde import plot_solution
    >>> problem = examples.parametric_darcy_pde(n_parameters=1)
    >>> solution = problem.solve(n_interior=100, n_boundary=20, rng=0)
    >>> ax = plot_solution(solution, truth=problem.truth, axes=[0])
    """
    domain, dimension = solution.domain, len(solution.domain.lower)
    if as_choice("show", show, ("value", "std", "residual", "error")) == "error" and truth is None:
        raise ValueError('show="error" needs truth')
    free = list(range(min(dimension, 2)) if axes is None else axes)
    if len(free) not in (1, 2) or len(set(free) & set(range(dimension))) < len(free):
        raise ValueError(f"axes must be one or two of the {dimension} coordinates; got {axes}")
    centre = (domain.lower + domain.upper) / 2
    centre = centre if through is None else as_shaped("through", through, (dimension,))
    count = 400 if len(free) == 1 else 120
    lines = [np.linspace(domain.lower[k], domain.upper[k], count) for k in free]
    grid = np.meshgrid(*lines)
    points = np.tile(centre, (grid[0].size, 1))
    points[:, free] = np.stack([coordinate.ravel() for coordinate in grid], axis=1)
    inside = domain.contains(points)
    if not inside.any():
        raise ValueError(f"the slice through {centre} misses the domain")

    def on_grid(function: Callable[[Array], ArrayLike]) -> Array:
        values = np.full(len(points), np.nan)
        values[inside] = np.ravel(function(points[inside]))
        return values.reshape(grid[0].shape)

    values = on_grid({"std": solution.std, "residual": solution.residual}.get(show, solution))
    if show == "error" and truth is not None:
        values -= on_grid(truth)
    names = [f"$x_{{{k + 1}}}$" for k in range(domain.n_space)] + ["$t$"] * domain.has_time
    names += [rf"$\theta_{{{k + 1}}}$" for k in range(dimension - len(names))]
    label, ax = "$u$" if show == "value" else show, get_axes(ax)
    if len(free) == 1:
        ax.plot(lines[0], values, label="solution")
        if show == "value" and truth is not None:
            ax.plot(lines[0], on_grid(truth), "k--", linewidth=1, label="truth")
            ax.legend()
        ax.set(xlabel=names[free[0]], ylabel=label)
        return ax
    limit = np.nanmax(np.abs(values))
    signed = show in ("residual", "error")
    style = {"cmap": "RdBu_r", "vmin": -limit, "vmax": limit} if signed else {}
    ax.figure.colorbar(ax.pcolormesh(*grid, values, rasterized=True, **style), ax=ax, label=label)
    ax.set(xlabel=names[free[0]], ylabel=names[free[1]])
    return ax


def plot_iterations(solution: _Solution, *, ax: Any = None) -> Any:
    """Draw the linearization error at each iteration of a solution, and return the axes.

    A step that the solver shortened is labelled with the fraction of it that was taken.

    Examples
    --------
    >>> from optinfer import examples
    >>> from optinfer.plotting.pde import plot_iterations
    >>> ax = plot_iterations(examples.elliptic_pde().solve(rng=0))
    """
    ax, numbers = get_axes(ax), np.arange(1, len(solution.history) + 1)
    errors = [max(error, 1e-17) for _, error in solution.history]
    ax.semilogy(numbers, errors, "o-")
    for number, error, (length, _) in zip(numbers, errors, solution.history, strict=True):
        if length < 1:
            label = f"×{length:g}"
            ax.annotate(label, (number, error), (0, -15), textcoords="offset points", ha="center")
    ax.set(xlabel="iteration", ylabel="relative error of linearizing")
    ax.locator_params(axis="x", integer=True)
    return ax


def plot_convergence(
    n_points: ArrayLike, errors: ArrayLike | Mapping[str, ArrayLike], *, ax: Any = None
) -> Any:
    """Draw errors against the number of collocation points, and return the axes.

    `errors` is one series, or a dictionary of named ones. The legend gives each fitted slope.

    Examples
    --------
    >>> from optinfer.plotting.pde import plot_convergence
    >>> ax = plot_convergence([100, 200, 400], {"L2": [1e-2, 2.5e-3, 6.25e-4]})
    >>> ax.lines[0].get_label()
    'L2, slope -2.00'
    """
    ax, counts = get_axes(ax), as_array("n_points", n_points, ndim=1)
    for name, series in (errors if isinstance(errors, Mapping) else {"": errors}).items():
        values = as_array("errors", series, ndim=1)
        if values.shape != counts.shape or len(counts) < 2 or min(values.min(), counts.min()) <= 0:
            raise ValueError(
                f"errors must be positive, one for each of two or more n_points; got {values}"
            )
        slope = np.polyfit(np.log(counts), np.log(values), 1)[0]
        ax.loglog(counts, values, "o-", label=f"{name}, slope {slope:.2f}".removeprefix(", "))
    ax.set_xticks(counts, [f"{count:g}" for count in counts])
    ax.set_xticks([], minor=True)
    ax.set(xlabel="collocation points", ylabel="error")
    ax.legend(fontsize="small")
    return ax
