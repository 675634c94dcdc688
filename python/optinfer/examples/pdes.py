"""Partial differential equations with known solutions, for `optinfer.pde`."""

import functools
import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from optinfer import kernels, pde
from optinfer._checks import as_count, as_positive
from optinfer._resources import require_memory
from optinfer._typing import Array, Seed


@dataclass(frozen=True)
class PdeProblem:
    """An example for `optinfer.pde`: a differential equation and its true solution.

    Attributes
    ----------
    arguments : dict
        The keyword arguments of `optinfer.pde.solve`.
    truth : callable
        Maps points (n, d) to the true solution (n,).
    """

    arguments: dict[str, Any]
    truth: Callable[[Array], Array]

    def solve(self, **changes: Any) -> pde.Solution:
        """Call `pde.solve`, with any arguments changed."""
        return pde.solve(**{**self.arguments, **changes})

    def error(self, solution: pde.Solution, n: int = 2000, *, rng: Seed = 12345) -> float:
        """Return the RMS error at `n` uniform points."""
        x = solution.domain.sample(n, rng=rng).points
        return float(np.sqrt(np.mean((solution(x) - self.truth(x)) ** 2)))


def _cubic_on_square(frequencies: Array, amplitudes: Array, **options: Any) -> PdeProblem:
    def series(x: Array, weights: Array) -> Array:
        waves = np.sin(np.pi * x[:, :1] * frequencies) * np.sin(np.pi * x[:, 1:] * frequencies)
        return np.asarray(waves @ weights)

    # The source is costly, and the solver asks for it again and again at the same points.
    @functools.lru_cache(maxsize=1)
    def source(points: bytes) -> Array:
        x = np.frombuffer(points).reshape(-1, 2)
        both = series(x, np.c_[amplitudes, 2 * (np.pi * frequencies) ** 2 * amplitudes])
        return np.asarray(both[:, 1] + both[:, 0] ** 3)

    arguments = {
        "interior": lambda x, u: -u.laplacian + u.value**3 - source(np.asarray(x, float).tobytes()),
        "boundary": lambda x, u: u.value,
        "domain": pde.Box([0, 0], [1, 1]),
    }
    return PdeProblem(arguments | options, lambda x: series(x, amplitudes))


def elliptic_pde() -> PdeProblem:
    """Return the `PdeProblem` ``−Δu + u³ = f`` on the unit square, with a smooth solution.

    The solution is ``u = sin πx sin πy + 2 sin 4πx sin 4πy``.

    Examples
    --------
    >>> from optinfer import examples
    >>> problem = examples.elliptic_pde()
    >>> problem.error(problem.solve(rng=0)) < 1e-3
    True
    """
    options = {
        "kernel": kernels.Gaussian(0.2),
        "n_interior": 900,
        "n_boundary": 124,
        "nugget": 1e-13,
    }
    return _cubic_on_square(np.array([1, 4]), np.array([1, 2]), **options)


def rough_elliptic_pde(side: int = 99) -> PdeProblem:
    """Return the equation of `elliptic_pde` with a rough solution, on a grid of ``side²`` points.

    The solution is ``u = Σ sin kπx sin kπy / k⁶``, summed up to k = 600.

    Examples
    --------
    >>> import numpy as np
    >>> from optinfer import examples
    >>> examples.rough_elliptic_pde(side=20).truth(np.array([[0.5, 0.5]])).round(4)
    array([1.0014])
    """
    require_memory(64 * as_count("side", side) ** 2, f"a grid of side {side}", "use a smaller one")
    line = np.linspace(0, 1, side + 2)
    grid = np.stack(np.meshgrid(line, line), axis=-1).reshape(-1, 2)
    on_edge = ((grid == 0) | (grid == 1)).any(axis=1)
    k, domain = np.arange(1.0, 601), pde.PointCloud(grid[~on_edge], grid[on_edge])
    return _cubic_on_square(k, k**-6, domain=domain, kernel=kernels.Matern(3.5, 0.3))


def ball_pde(dimension: int, frequency: float = 1.0) -> PdeProblem:
    """Return the `PdeProblem` ``−∇·(A∇u) + u³ = f`` in the unit ball of any `dimension`.

    With ``s = Σ cos xⱼ``, the coefficient is ``A = exp(sin s)`` and the solution is ``u =
    exp(sin(frequency · s))``.

    References
    ----------
    P. Batlle, *Optimization-based Statistical Inference*, PhD thesis, Caltech (2025), chapter 6.

    Examples
    --------
    >>> import numpy as np
    >>> from optinfer import examples
    >>> examples.ball_pde(dimension=3).truth(np.zeros((1, 3))).round(3)
    array([1.152])
    """
    d, beta = as_count("dimension", dimension), as_positive("frequency", frequency)

    def truth(x: Array) -> Array:
        return np.asarray(np.exp(np.sin(beta * np.cos(x).sum(axis=1))))

    def interior(x: Array, u: pde.Field) -> Array:
        s, grad_s, exact = np.cos(x).sum(axis=1), -np.sin(x), truth(x)
        first = beta * np.cos(beta * s) * exact
        second = beta**2 * (np.cos(beta * s) ** 2 - np.sin(beta * s)) * exact
        drift = np.cos(s) * np.sum(grad_s * (u.gradient - first[:, None] * grad_s), axis=1)
        diffusion = u.laplacian - (second * np.sum(grad_s**2, axis=1) - first * s)
        return np.asarray(-np.exp(np.sin(s)) * (diffusion + drift) + u.value**3 - exact**3)

    arguments = {
        "interior": interior,
        "boundary": lambda x, u: u.value - truth(x),
        "domain": pde.Ball(np.zeros(d)),
        "kernel": kernels.Matern(3.5, 0.25 * math.sqrt(d)),
    }
    return PdeProblem(arguments, truth)


def parametric_darcy_pde(n_parameters: int, decay: float = 2.0) -> PdeProblem:
    """Return the `PdeProblem` ``−(A u′)′ = x`` on (0, 1), for all θ in the unit cube at once.

    u is zero at both ends. The coefficient is ``A = 2 + θ₀ + Σ θⱼ sin(πx + j) / j^decay``, where j
    runs from 1 to ``n_parameters − 1``. The kernel's length scales are longer for the parameters
    that matter less.

    References
    ----------
    P. Batlle, *Optimization-based Statistical Inference*, PhD thesis, Caltech (2025), chapter 6.

    Examples
    --------
    >>> from optinfer import examples
    >>> problem = examples.parametric_darcy_pde(n_parameters=1)
    >>> problem.error(problem.solve(n_interior=100, n_boundary=20, rng=0)) < 1e-3
    True
    """
    p = as_count("n_parameters", n_parameters)
    j = np.arange(1, p)
    weights = j ** -as_positive("decay", decay)

    def coefficient(x: Array, theta: Array) -> Array:
        waves = np.sin(np.pi * x[..., None] + j) * weights
        return np.asarray(2 + theta[..., 0] + np.sum(theta[..., 1:] * waves, axis=-1))

    def interior(s: Array, u: pde.Field) -> Array:
        x, theta = s[:, 0], s[:, 1:]
        slope = np.pi * (theta[:, 1:] * np.cos(np.pi * s[:, :1] + j)) @ weights
        return np.asarray(-coefficient(x, theta) * u.laplacian - slope * u.gradient[:, 0] - x)

    def truth(s: Array) -> Array:
        # A u′ = c − x²/2, and c makes u(1) vanish.
        nodes, masses = np.polynomial.legendre.leggauss(32)

        def integrals(ends: Array) -> tuple[Array, Array]:
            t = ends[:, None] * (nodes + 1) / 2
            inverse = ends[:, None] / (2 * coefficient(t, s[:, None, 1:]))
            return inverse @ masses, (inverse * t**2 / 2) @ masses

        (whole, whole_moment), (part, moment) = integrals(np.ones(len(s))), integrals(s[:, 0])
        return np.asarray(whole_moment / whole * part - moment)

    arguments = {
        "interior": interior,
        "boundary": lambda s, u: u.value,
        "domain": pde.Parametric(pde.Box(0, 1), pde.Box(np.zeros(p), np.ones(p))),
        "kernel": kernels.Gaussian(np.r_[0.4, 3.0, 3.0 / weights]),
    }
    return PdeProblem(arguments, truth)


def burgers_pde(viscosity: float = 0.02) -> PdeProblem:
    """Return the `PdeProblem` of Burgers's equation, ``uₜ + u uₓ = ν uₓₓ``, on (−1, 1) up to t = 1.

    ν is the `viscosity`. The solution starts from ``−sin πx``, and its true value comes from the
    Cole-Hopf transformation.

    Examples
    --------
    The solution at x = -0.5, at the start and at the end:

    >>> import numpy as np
    >>> from optinfer import examples
    >>> examples.burgers_pde().truth(np.array([[-0.5, 0], [-0.5, 1]])).round(2)
    array([1.  , 0.37])
    """
    nu = as_positive("viscosity", viscosity)

    def truth(s: Array) -> Array:
        nodes, masses = np.polynomial.hermite.hermgauss(120)
        y = np.pi * (s[:, :1] - np.sqrt(4 * nu * s[:, 1:]) * nodes)
        exponent = -np.cos(y) / (2 * np.pi * nu)
        heat = np.exp(exponent - exponent.max(axis=1, keepdims=True))
        return np.asarray(-((np.sin(y) * heat) @ masses) / (heat @ masses))

    arguments = {
        "interior": lambda x, u: u.dt + u.value * u.gradient[:, 0] - nu * u.laplacian,
        "boundary": lambda x, u: u.value,
        "initial": lambda x, u: u.value + np.sin(np.pi * x[:, 0]),
        "domain": pde.SpaceTime(pde.Box(-1, 1), (0, 1)),
        "kernel": kernels.Gaussian([0.05, 0.3]),
        "n_interior": 2000,
        "nugget": 1e-5,
    }
    return PdeProblem(arguments, truth)


def eikonal_pde(smoothing: float = 0.1) -> PdeProblem:
    """Return the `PdeProblem` ``|∇u|² = 1 + ε Δu`` on the unit square, with u = 0 on its sides.

    ε is the `smoothing`. The solution is a smoothed distance to the boundary.

    Examples
    --------
    >>> import numpy as np
    >>> from optinfer import examples
    >>> examples.eikonal_pde().truth(np.array([[0.5, 0.5]])).round(2)
    array([0.37])
    """
    eps = as_positive("smoothing", smoothing)

    def truth(x: Array) -> Array:
        # exp(−u/ε) solves ε² Δv = v with v = 1 on the boundary: a series for each pair of sides.
        k = np.pi * np.arange(1, 2000, 2)
        rate = np.sqrt(k**2 + eps**-2)

        def sides(along: Array, across: Array) -> Array:
            decay = (np.exp(-rate * across) + np.exp(-rate * (1 - across))) / (1 + np.exp(-rate))
            # Less its limit for ε → ∞ the series converges fast; both pairs' limits sum to one.
            limit = (np.exp(-k * across) + np.exp(-k * (1 - across))) / (1 + np.exp(-k))
            return np.asarray((np.sin(k * along) * (decay - limit)) @ (4 / k))

        return np.asarray(-eps * np.log1p(sides(x[:, :1], x[:, 1:]) + sides(x[:, 1:], x[:, :1])))

    arguments = {
        "interior": lambda x, u: np.sum(u.gradient**2, axis=1) - 1 - eps * u.laplacian,
        "boundary": lambda x, u: u.value,
        "domain": pde.Box([0, 0], [1, 1]),
        "kernel": kernels.Gaussian(0.2),
        "nugget": 1e-8,
    }
    return PdeProblem(arguments, truth)
