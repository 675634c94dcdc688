"""Bayesian quadrature: the distribution of an integral given values of its integrand."""

import dataclasses
import functools
import math
import numbers
import sys
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from optinfer import kernels
from optinfer._checks import as_array, as_count, as_positive
from optinfer._display import format_value
from optinfer._labels import aligned, labels_of
from optinfer._resources import require_memory
from optinfer._typing import Array
from optinfer.kernels.base import as_kernel
from optinfer.kernels.measurements import as_points
from optinfer.numerics.quadrature.adaptive import allowed_error, integrate_adaptively, not_converged
from optinfer.numerics.quadrature.domains import Domain, as_domain
from optinfer.numerics.quadrature.fitting import fitted_rule, unresolved
from optinfer.numerics.quadrature.kernel_integrals import Wiener
from optinfer.numerics.quadrature.nodes import default_nodes
from optinfer.numerics.quadrature.result import Quadrature, warn_unresolved
from optinfer.numerics.quadrature.rules import quadrature_rule
from optinfer.numerics.user_functions import Operator, evaluate

# With a kernel of the user's, `tol` doubles the nodes from the first number up to the second.
_DOUBLING = 16, 4096


def bayesian_quadrature(
    x: "ArrayLike | Operator | None" = None,
    values: "ArrayLike | Operator | None" = None,
    *,
    kernel: kernels.Kernel | None = None,
    domain: Any,
    tol: float | None = None,
    atol: float = 0.0,
    max_evaluations: int = 10_000_000,
    tune: bool = True,
    trend: bool | None = None,
    fit: bool = True,
) -> Quadrature:
    """Integrate a function, and return a probability distribution for the integral.

    The integrand has a Gaussian process prior, and the spread of the result is the numerical error.
    There are three ways to call it:

    - ``bayesian_quadrature(f, domain=...)`` adds nodes adaptively until the error is below `tol`.
      Use this if `f` is cheap.
    - ``bayesian_quadrature(n, f, domain=...)`` makes the most of n evaluations. Use this if `f` is
      slow.
    - ``bayesian_quadrature(x, values, domain=...)`` integrates values that you already have.

    Parameters
    ----------
    x : array_like of shape (n,) or (n, d), int, or callable
        The nodes, their number, or the integrand. A number gives Gauss-Legendre nodes on an
        interval (midpoints for Brownian kernels), and Sobol points otherwise. If `tol` is given
        too, it is the smallest number of nodes.
    values : array_like, shape (n,), or callable
        The integrand at the nodes, or a vectorised function that maps an array of nodes to it.
    kernel : Kernel, optional
        The prior's kernel, from `optinfer.kernels`: ``Brownian``, ``IntegratedBrownian``,
        ``Gaussian`` or ``Matern``, or a sum of their multiples. By default the values choose among
        four Matérn kernels and the Gaussian. The mean is then that of the best, and the spread
        allows for all that are not ruled out.
    domain : (lower, upper), pairs, scipy.optimize.Bounds or GaussianMeasure
        Two numbers for an interval; for a box, two corners or a (low, high) pair for each axis.
    tol, atol : float, optional
        The relative and the absolute tolerance. Nodes are added until the half-width of the 95%
        interval is below `tol` times the integral, or below `atol`. For this purpose the integral
        counts as at least a thousandth of that of ``|f|``. For a function alone, `tol` is 1e-3 by
        default.
    max_evaluations : int
        The largest number of evaluations that adaptive nodes may use.
    tune : bool
        Whether to fit the kernel's amplitude, and a length scale for each coordinate. If false, the
        kernel is used as given.
    trend : bool, optional
        Whether the prior has an unknown constant mean (and a slope, for ``IntegratedBrownian``), or
        a mean of zero. By default the Brownian kernels have a trend, which turns them into the
        trapezoidal rule and the natural cubic spline's rule on any interval. Other kernels have one
        if `tune` is set, unless a zero mean predicts much better.
    fit : bool
        Another spelling of `tune`.

    Returns
    -------
    Quadrature
        The distribution of the integral, with its ``mean``, ``std`` and ``interval()``.

    Raises
    ------
    ConvergenceError
        If adaptive nodes cannot meet the tolerance.

    Warns
    -----
    ResolutionWarning
        If the values are all equal, or all but one or two. `std` is then infinite.

    References
    ----------
    J. Cockayne, M. Girolami, H. C. Lie, C. Oates, T. J. Sullivan and A. Teckentrup, "Bayesian
    probabilistic numerical methods", slides (2018), part 1.

    Examples
    --------
    >>> import numpy as np
    >>> from optinfer.numerics import bayesian_quadrature
    >>> integral = bayesian_quadrature(np.sqrt, domain=(0, 9), tol=1e-8)
    >>> round(integral.mean, 6)
    18.0
    """
    region, tune = as_domain(domain), tune and fit
    if kernel is not None:
        as_kernel("kernel", kernel)
    elif not tune:
        raise ValueError("tune=False (or fit=False) needs a kernel")
    if callable(x) and values is None:
        x, values = None, x
    if x is not None and tol is None and not atol:
        nodes, observed = _nodes_and_values(x, values, region, kernel)
        return _from_values(nodes, observed, region, kernel, tune, trend)
    if not callable(values) or not isinstance(x, numbers.Integral | None):
        raise TypeError("adaptive nodes need the integrand as a function, and x as a count or None")
    tol = as_positive("tol", 1e-3 * (not atol) if tol is None else tol, allow_zero=bool(atol))
    atol = as_positive("atol", atol, allow_zero=True)
    least, integrand = 1 if x is None else as_count("x", x), functools.partial(_evaluate, values)
    most = as_count("max_evaluations", max_evaluations, minimum=least)
    if kernel is None:
        return integrate_adaptively(integrand, region, least, most, tol, atol)
    n, spent, nodes, observed = max(least, min(_DOUBLING[0], most)), 0, np.empty(0), np.empty(0)
    while True:
        _require_room(n, region, kernel)
        known, nodes = nodes, default_nodes(n, region, kernel)
        kept = len(known) if np.array_equal(known, nodes[: len(known)]) else 0
        observed, spent = np.append(observed[:kept], integrand(nodes[kept:])), spent + n - kept
        n *= 2
        last = spent + n > most or (n > _DOUBLING[1] and not _is_markov(kernel, region))
        if last or not (tune and unresolved(observed, kernel)):
            result = _from_values(nodes, observed, region, kernel, tune, trend)
            error, magnitude = result.interval()[1] - result.mean, np.abs(observed).mean()
            if error <= allowed_error(result.mean, region.mass * magnitude, tol, atol):
                return dataclasses.replace(result, n_evaluations=spent)
            if last:
                raise not_converged(result.mean, error, spent)


def _from_values(
    nodes: Array,
    observed: Array,
    region: Domain,
    kernel: kernels.Kernel | None,
    tune: bool,
    trend: bool | None,
) -> Quadrature:
    first, group = _distinct(nodes, observed)
    trend = None if trend is None else bool(trend)
    if trend is None and (isinstance(kernel, Wiener) or not tune):
        trend = isinstance(kernel, Wiener)
    rows = _informative(kernel, nodes, observed, first, bool(trend))
    if not len(rows):
        raise ValueError(f"x needs a node at which {kernel} has some variance")
    # Dividing by the largest value keeps squares of tiny or huge integrands in range.
    size = float((magnitudes := np.abs(observed)).max()) or 1.0
    points, scaled = nodes[rows], observed[rows] / size
    if tune and not isinstance(kernel, Wiener) and len(rows) > 2 and np.ptp(scaled) > 1e-15:
        kernel, rule = fitted_rule(kernel, region, points, scaled, trend)
    else:
        kernel = kernel or kernels.Matern(0.5, region.widths)
        rule = quadrature_rule(kernel, region, points, scaled, trend is not False)
    weights = np.zeros(len(nodes))
    weights[rows] = rule.weights
    if len(first) < len(nodes):
        weights = weights[first][group] / np.bincount(group)[group]

    scale, freedom, std = 1.0, math.inf, math.sqrt(rule.variance)
    if tune:
        freedom, relative = rule.freedom, rule.squared_norm / max(rule.freedom, 1)
        scale = float(size * size * relative)
        std = size * std * math.sqrt(rule.squared_norm / (freedom - 2)) if freedom > 2 else math.inf
        if freedom > 2 and (cause := unresolved(scaled, kernel)):
            std = warn_unresolved(cause)
    rounding = 4 * sys.float_info.epsilon * float(np.abs(weights) @ magnitudes)
    return Quadrature(
        mean=float(weights @ observed),
        std=math.hypot(std, rounding),
        kernel=kernel,
        scale=scale,
        degrees_of_freedom=freedom,
        nodes=(nodes[:, 0] if region.dimension == 1 else nodes).copy(),
        values=observed.copy(),
        weights=weights,
        n_evaluations=len(nodes),
    )


def _evaluate(function: Operator, nodes: Array) -> Array:
    return evaluate("values", function, nodes[:, 0] if nodes.shape[1] == 1 else nodes, 1).ravel()


def _is_markov(kernel: kernels.Kernel | None, domain: Domain) -> bool:
    return isinstance(kernel, Wiener) and domain.dimension == 1


def _require_room(n: int, domain: Domain, kernel: kernels.Kernel | None) -> None:
    markov = _is_markov(kernel, domain)
    advice = "" if markov else ", tol, or a Brownian or IntegratedBrownian kernel on an interval"
    job = f"quadrature with {n} nodes"
    require_memory(8.0 * n * (16 if markov else n), job, "use fewer" + advice)


def _nodes_and_values(
    x: Any, values: Any, domain: Domain, kernel: kernels.Kernel | None
) -> tuple[Array, Array]:
    counted = isinstance(x, numbers.Integral)
    if counted and not callable(values):
        raise TypeError(f"x must hold the nodes, unless values is a function; got {x}")
    values = aligned("values", values, labels_of(x, 0), 0)
    x = aligned("x", x, domain.labels, 1)
    n = as_count("x", x) if counted else len(x := as_points("x", x))
    _require_room(n, domain, kernel)
    nodes = default_nodes(n, domain, kernel) if counted else x
    if nodes.shape[1] != domain.dimension:
        raise ValueError(f"x has {nodes.shape[1]} coordinates but domain has {domain.dimension}")
    if callable(values):
        values = _evaluate(values, nodes)
    observed = as_array("values", values, ndim=(1, 2))
    if observed.shape not in ((n,), (n, 1)):
        raise ValueError(f"values must have shape ({n},), one for each node; got {observed.shape}")
    return nodes, observed.ravel()


def _distinct(nodes: Array, values: Array) -> tuple[Array, Array]:
    """Return one row for each distinct node, in increasing order, and each row's place in that."""
    if (nodes[1:, -1] > nodes[:-1, -1]).all():
        return (rows := np.arange(len(nodes))), rows
    order = np.lexsort(nodes.T)
    new = np.append(True, np.diff(nodes[order], axis=0).any(axis=1))
    first, group = order[new], np.empty(len(nodes), int)
    group[order] = np.cumsum(new) - 1
    gaps = np.abs(values - values[first][group])
    if gaps.max() > 1e-12 * np.abs(values).max():
        node = format_value(nodes[gaps.argmax()])
        raise ValueError(f"no function has these values: they differ at the repeated node {node}")
    return first, group


def _informative(
    kernel: kernels.Kernel | None, nodes: Array, values: Array, rows: Array, trend: bool
) -> Array:
    """Drop the nodes at which the prior is pinned to zero, as Brownian motion is at its origin."""
    if not isinstance(kernel, Wiener) or (trend and nodes.shape[1] == 1):
        return rows
    pinned = kernel.diagonal(nodes[rows]) == 0
    if values[rows[pinned]].any():
        raise ValueError(
            f"no path of {kernel} has these values: it is zero at its origin; move the origin lower"
        )
    return np.asarray(rows[~pinned])
