"""Where to evaluate an integrand."""

from typing import Any

import numpy as np
from scipy.special import roots_legendre

from optinfer import kernels
from optinfer._checks import as_count
from optinfer._errors import ConvergenceError
from optinfer._resources import require_memory
from optinfer._typing import Array
from optinfer.kernels.base import as_kernel
from optinfer.kernels.conditioning import Conditioning
from optinfer.kernels.measurements import as_measurements
from optinfer.numerics.quadrature.domains import Box, Domain, as_domain
from optinfer.numerics.quadrature.kernel_integrals import Wiener, kernel_mean
from optinfer.numerics.quadrature.rules import gram_factor, project_integral, trend_basis

# The search ends when this many steps lower the logarithm of the variance by less than this.
_PATIENCE, _LEAST_GAIN = 50, 0.05
# A second start is given up if it is still behind the first after this many steps.
_TRIAL = 400


def even_points(n: int, d: int) -> Array:
    """Return points that are evenly spread in the unit cube."""
    if d == 1:
        return (np.arange(n)[:, None] + 0.5) / n
    from scipy.stats import qmc

    return np.asarray(qmc.Sobol(d, seed=0).random_base2((n - 1).bit_length())[:n])


def default_nodes(n: int, domain: Domain, kernel: kernels.Kernel | None) -> Array:
    """Return Gauss-Legendre nodes on an interval, whose ends need the most; else even ones."""
    if isinstance(domain, Box) and domain.dimension == 1 and not isinstance(kernel, Wiener):
        return domain.from_unit((roots_legendre(n)[0][:, None] + 1) / 2)
    return domain.from_unit(even_points(n, domain.dimension))


def optimal_nodes(
    n: int, *, kernel: kernels.Kernel, domain: Any, trend: bool | None = None
) -> Array:
    """Return the `n` nodes that minimise the posterior variance of an integral.

    Use it to plan where to evaluate a costly integrand. For squared loss, these nodes are optimal
    in the average-case and in the Bayesian sense, and in the worst case over the kernel's unit
    ball. The search is local, and starts from evenly spread nodes. It stops at a minimum, or when
    50 steps lower the variance by less than 5%.

    Parameters
    ----------
    n : int
        The number of nodes.
    kernel, domain, trend
        As in `bayesian_quadrature` with ``tune=False``.

    Returns
    -------
    ndarray
        The nodes, of shape (n,) in one dimension and (n, d) otherwise.

    References
    ----------
    J. Cockayne, M. Girolami, H. C. Lie, C. Oates, T. J. Sullivan and A. Teckentrup, "Bayesian
    probabilistic numerical methods", slides (2018), part 3.

    Examples
    --------
    For Brownian motion, they are the nodes of the midpoint rule:

    >>> from optinfer import kernels, numerics
    >>> numerics.optimal_nodes(4, kernel=kernels.Brownian(), domain=(0, 8)).round(2)
    array([1., 3., 5., 7.])
    """
    from scipy.optimize import Bounds, minimize

    n, kernel, region = as_count("n", n), as_kernel("kernel", kernel), as_domain(domain)
    require_memory(8.0 * n * n, f"placing {n} nodes", "use fewer")
    d, step = region.dimension, 1e-6
    has_trend = isinstance(kernel, Wiener) if trend is None else bool(trend)
    # In units of the spacing, so that the optimizer's first step keeps the nodes in order.
    unit = region.widths / n ** (1 / d) / 4
    shifts = step * region.widths * np.vstack([np.eye(d), -np.eye(d)])

    def log_variance(flat: Array) -> tuple[float, Array]:
        nodes = region.center + flat.reshape(n, d) * unit
        known = as_measurements("x", nodes)
        basis = trend_basis(kernel, region, nodes) if has_trend else None
        given = Conditioning(gram_factor(kernel, known), basis)
        integral, variance = project_integral(given, kernel, region, known)
        weights = integral.gains()
        # Central differences also give the right one-sided mean at a rough kernel's kink.
        at = as_measurements("x", (nodes[:, None] + shifts).reshape(-1, d))
        error = kernel_mean(kernel, region, at) - kernel.apply(at, nodes, weights)
        if has_trend:
            error += trend_basis(kernel, region, at.points) @ integral.multipliers()
        error = error.reshape(n, 2, d)
        slopes = error[:, 0] - error[:, 1]
        gradient = -weights[:, None] * slopes * unit / (step * region.widths)
        return float(np.log(variance)), gradient.ravel() / variance

    reach = np.tile((0.5 - 2 * step) * region.widths / unit, n)
    bounds = Bounds(-reach, reach) if isinstance(region, Box) else None

    def descend(start: Array, record: float = np.inf) -> Any:
        history: list[float] = []

        def stop_if_stalled(intermediate_result: Any) -> None:
            history.append(intermediate_result.fun)
            if len(history) > _PATIENCE and history[-1 - _PATIENCE] - history[-1] < _LEAST_GAIN:
                raise StopIteration
            if len(history) > _TRIAL and history[-1] > record:
                raise StopIteration

        found = minimize(
            log_variance, ((start - region.center) / unit).ravel(), method="L-BFGS-B", jac=True,
            bounds=bounds, options={"ftol": 1e-12, "gtol": 1e-8}, callback=stop_if_stalled,
        )  # fmt: skip
        if found.status == 1 or not np.isfinite(found.fun):
            raise ConvergenceError(f"the search for {n} nodes did not converge: {found.message}")
        return found

    even, default = region.from_unit(even_points(n, d)), default_nodes(n, region, kernel)
    best = descend(even)
    if not np.array_equal(even, default):
        best = min(best, descend(default, best.fun), key=lambda found: found.fun)
    nodes = region.center + best.x.reshape(n, d) * unit
    return np.sort(nodes[:, 0]) if d == 1 else np.asarray(nodes)
